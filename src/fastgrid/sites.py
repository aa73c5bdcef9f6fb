"""Sites: where does a disk collect the most?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastgrid._arguments import xarray
from fastgrid._arguments.arrays import (
    Floats,
    Raster,
    as_float_type,
    as_grid,
    as_output,
    as_raster,
    as_stack,
    is_dask,
)
from fastgrid._arguments.scalars import as_count, as_length, as_workers
from fastgrid._sites.arguments import as_disk, as_mask
from fastgrid._sites.cover.solve import Cover, as_existing, check_size, on_grid
from fastgrid._sites.disk import Bounds, Decay, Disk, Site

__all__ = ["Cover", "Site", "best_site", "best_sites", "cover", "disk_mean", "disk_sum"]

CellSize = float | tuple[float, float]


def disk_sum(
    grid: ArrayLike | Raster,
    radius: float,
    *,
    decay: Decay = "inverse",
    cell_size: CellSize = 1,
    lonlat: Bounds | bool | None = None,
    dtype: DTypeLike = np.float64,
    out: NDArray[Any] | None = None,
    workers: int | None = None,
) -> Floats:
    """The weighted sum over the disk around each cell.

    Each sum is within 1e-9 of the sum of ``|value * weight|`` over its own disk, whatever lies
    elsewhere.

    Parameters
    ----------
    grid : array_like
        Any real dtype. NaN and masked cells are missing; infinity is an error. In a stack, the last
        two axes are the grid. A Dask array gives a lazy Dask array, and a DataArray a DataArray.
    radius : float
        A cell counts if its distance is strictly less. Nothing lies outside the grid.
    decay : {"inverse", "uniform", "linear", "gaussian"} or callable
        The weight at distance d: 1/(1+d), 1, 1 - d/r, or a Gaussian with sigma r/3, with d and
        r in cells of the shorter side. A callable gets an array of distances in the unit of
        `cell_size`, and returns finite weights of 0 or more.
    cell_size : float or (height, width)
        The size of a cell, in the unit of `radius`.
    lonlat : (west, south, east, north) or True, optional
        The outer edges, in degrees, of a grid on the round Earth with row 0 at the north. True
        takes them from a DataArray's coordinates. Distances are then in metres on the ground.
    dtype : {float64, float32}
        The type of the result. In float32, the accuracy is 1e-5 rather than 1e-9.
    out : ndarray, optional
        Takes the result, and sets its type. It may not overlap the grid.
    workers : int, optional
        Threads; by default, the CPUs that the process may use. The result does not depend on it.

    Returns
    -------
    ndarray
        NaN only where the disk has cells and all are missing.

    Raises
    ------
    ValueError
        If the grid holds infinity, or an argument is out of its range.
    TypeError
        If an argument is not made of real numbers.

    Examples
    --------
    >>> disk_sum([[np.nan, 2, 0, 0, 4]], 1.2)
    array([[1., 2., 1., 2., 4.]])
    """
    stack = as_stack(grid, "grid")
    disk = as_disk(stack.shape[-2:], radius, decay, cell_size, lonlat, grid)
    return _field(grid, stack, disk, as_workers(workers), mean=False, dtype=dtype, out=out)


def disk_mean(
    grid: ArrayLike | Raster,
    radius: float,
    *,
    decay: Decay = "inverse",
    cell_size: CellSize = 1,
    lonlat: Bounds | bool | None = None,
    dtype: DTypeLike = np.float64,
    out: NDArray[Any] | None = None,
    workers: int | None = None,
) -> Floats:
    """`disk_sum`, divided by the weights of the cells with data; NaN where those total zero.

    Parameters
    ----------
    grid, radius, decay, cell_size, lonlat, dtype, out, workers
        As for `disk_sum`.

    Returns
    -------
    ndarray
        The weighted means. On the round Earth, each cell also weighs as its area.

    Raises
    ------
    ValueError, TypeError
        As for `disk_sum`, and if a sum is too large for float64.

    Examples
    --------
    >>> disk_mean([[np.nan, 2, 8]], 1.2)
    array([[2., 4., 6.]])
    """
    stack = as_stack(grid, "grid")
    disk = as_disk(stack.shape[-2:], radius, decay, cell_size, lonlat, grid)
    return _field(grid, stack, disk, as_workers(workers), mean=True, dtype=dtype, out=out)


def best_site(
    grid: ArrayLike | Raster,
    radius: float,
    *,
    allowed: ArrayLike | Raster | None = None,
    decay: Decay = "inverse",
    cell_size: CellSize = 1,
    lonlat: Bounds | bool | None = None,
    workers: int | None = None,
) -> Site:
    """The cell with the largest `disk_sum`, to that function's accuracy.

    Sums within 1e-12 of each other, relatively, are a tie, which goes to the first in row order.
    No full-size array is made.

    Parameters
    ----------
    grid, radius, decay, cell_size, lonlat, workers
        As for `disk_sum`.
    allowed : array_like, optional
        Not zero where a site may stand. By default, it may stand on any cell with data.

    Returns
    -------
    Site
        The row, the column and the sum.

    Raises
    ------
    ValueError
        If a site can stand nowhere, and as for `disk_mean`.

    Examples
    --------
    >>> best_site(np.ones((8, 8)), 1.2)
    Site(row=1, col=1, value=3.0)
    """
    raster = as_grid(grid, "grid")
    disk = as_disk(raster.shape, radius, decay, cell_size, lonlat, grid)
    mask = as_mask(allowed, grid, raster.shape)
    sites = disk.best_sites(raster, mask, count=1, spacing=0, workers=as_workers(workers))
    if sites:
        return sites[0]
    if allowed is None:
        raise ValueError("grid has no cell with data")
    raise ValueError("no allowed cell has data in reach")


def best_sites(
    grid: ArrayLike | Raster,
    radius: float,
    count: int,
    *,
    spacing: float | None = None,
    allowed: ArrayLike | Raster | None = None,
    decay: Decay = "inverse",
    cell_size: CellSize = 1,
    lonlat: Bounds | bool | None = None,
    workers: int | None = None,
) -> list[Site]:
    """The `best_site`, then the best at least `spacing` from those taken, up to `count` of them.

    Parameters
    ----------
    grid, radius, allowed, decay, cell_size, lonlat, workers
        As for `best_site`.
    count : int
        The most sites to take.
    spacing : float, optional
        The least distance between sites, in the unit of `radius`. The default is twice the radius,
        so that no cell counts twice.

    Returns
    -------
    list of Site
        Best first. No cell is taken twice, and fewer are returned when no more fit.

    Raises
    ------
    ValueError, TypeError
        As for `disk_mean`.

    Examples
    --------
    >>> best_sites([[1, 9, 8, 0, 0, 4]], 1.2, 3)
    [Site(row=0, col=1, value=13.5), Site(row=0, col=5, value=4.0)]
    """
    raster = as_grid(grid, "grid")
    disk = as_disk(raster.shape, radius, decay, cell_size, lonlat, grid)
    spacing = 2 * disk.radius if spacing is None else as_length(spacing, "spacing")
    mask = as_mask(allowed, grid, raster.shape)
    workers = as_workers(workers)
    count = min(as_count(count, "count"), raster.shape[0] * raster.shape[1])
    if count == 0:
        return []
    return disk.best_sites(raster, mask, count, spacing, workers)


def cover(
    grid: ArrayLike | Raster,
    radius: float,
    count: int,
    *,
    existing: ArrayLike | None = None,
    allowed: ArrayLike | Raster | None = None,
    cell_size: CellSize = 1,
    lonlat: Bounds | bool | None = None,
    workers: int | None = None,
) -> Cover:
    """Place up to `count` sites, so that much of the grid lies within `radius` of some site.

    Each cell counts once and in full, and disks may overlap. This is a heuristic: it comes near
    the optimum, but proves nothing. The same input always gives the same sites.

    Parameters
    ----------
    grid, radius, allowed, cell_size, lonlat, workers
        As for `best_site`. The grid is held in memory.
    count : int
        The most sites to add.
    existing : sequence of (row, col), optional
        Sites that are there already. They may be fractional, or off the grid.

    Returns
    -------
    Cover
        `sites` are the new sites. A site's value is what it adds to those before it, and the one
        that adds most comes next. A site that would add nothing is left out. `before` is what the
        existing sites cover, `covered` is what all the sites cover, and `total` is the grid's sum.

    Raises
    ------
    ValueError
        If the grid holds a negative value or is past the size limit, and as for `disk_sum`.

    Examples
    --------
    >>> cover([[1, 5, 1, 0, 2, 2, 9]], 1.5, 1, existing=[(0, 7)])
    Cover(sites=[Site(row=0, col=1, value=7.0)], before=9.0, covered=16.0, total=20.0)
    """
    raster = as_grid(grid, "grid")
    check_size(raster.shape)
    disk = as_disk(raster.shape, radius, "uniform", cell_size, lonlat, grid)
    mask = as_mask(allowed, grid, raster.shape)
    points = as_existing(existing)
    return on_grid(disk, raster, mask, points, as_count(count, "count"), as_workers(workers))


def _field(
    grid: object, stack: Any, disk: Disk, workers: int | None, mean: bool, dtype: Any, out: Any
) -> Floats:
    """The sums or the means, in the form that suits `grid`, which is as the user gave it."""
    if is_dask(stack):
        from fastgrid._sites import dask

        result = dask.field(stack, disk, mean, workers)
        if out is None:
            result = result.astype(as_float_type(dtype))
        else:
            result.store(as_output(out, dtype, stack, grid), scheduler="threads")
    else:
        result = as_output(out, dtype, stack, grid)
        _write_stack(stack, disk, result, mean, workers)

    if out is not None:
        result = out
    elif xarray.is_data_array(grid):
        result = xarray.wrap(result, grid)
    return result  # type: ignore[no-any-return]


def _write_stack(stack: Any, disk: Disk, out: Floats, mean: bool, workers: int | None) -> None:
    if out.ndim == 2:
        disk.write(stack, out, mean, workers)
        return
    for index in np.ndindex(out.shape[:-2]):
        disk.write(as_raster(stack[index], "grid"), out[index], mean, workers)
