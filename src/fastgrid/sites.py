"""Sites: where does a disk collect the most?"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastgrid._convolve import blocks
from fastgrid._limits import MAX_RASTER_CELLS
from fastgrid._sites import by_blocks
from fastgrid._sites.by_blocks import Site
from fastgrid._sites.disk import CellSize, Decay, DiskSpec, describe, weighted
from fastgrid._validation import (
    Floats,
    Raster,
    Slices,
    as_count,
    as_length,
    as_raster,
    as_workers,
    same_shape,
)

__all__ = ["Site", "best_site", "best_sites", "disk_mean", "disk_sum", "sums_by_block"]


def disk_sum(
    grid: ArrayLike | Raster,
    radius: float,
    *,
    decay: Decay = "inverse",
    cell_size: CellSize = 1,
    workers: int | None = None,
) -> Floats:
    """The weighted sum over the disk around each cell.

    Each sum is within 1e-9 of the sum of ``|value * weight|`` over its own disk, whatever lies
    elsewhere. The time for a cell grows only with the logarithm of the radius.

    Parameters
    ----------
    grid : array_like, 2-D
        Any real dtype. NaN and masked cells are missing; infinity is an error. A Dask array
        gives a lazy Dask array.
    radius : float
        A cell counts if its distance is strictly less. Nothing lies outside the grid.
    decay : {"inverse", "uniform", "linear", "gaussian"} or callable
        The weight at distance d: 1/(1+d), 1, 1 - d/r, or a Gaussian with sigma r/3, with d and
        r in cells of the shorter side. A callable gets an array of distances in the unit of
        `cell_size`, and returns finite weights of 0 or more.
    cell_size : float or (height, width)
        In the unit of `radius`.
    workers : int, optional
        Threads; by default, the CPUs that the process may use. The result does not depend on it.

    Returns
    -------
    ndarray of float64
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
    return _field(grid, describe(radius, decay, cell_size), False, workers)


def disk_mean(
    grid: ArrayLike | Raster,
    radius: float,
    *,
    decay: Decay = "inverse",
    cell_size: CellSize = 1,
    workers: int | None = None,
) -> Floats:
    """`disk_sum`, divided by the weights of the cells with data; NaN where those total zero.

    Parameters
    ----------
    grid, radius, decay, cell_size, workers
        As for `disk_sum`.

    Returns
    -------
    ndarray of float64
        The weighted means.

    Raises
    ------
    ValueError, TypeError
        As for `disk_sum`, and if a sum is too large for float64.

    Examples
    --------
    >>> disk_mean([[np.nan, 2, 8]], 1.2)
    array([[2., 4., 6.]])
    """
    return _field(grid, describe(radius, decay, cell_size), True, workers)


def best_site(
    grid: ArrayLike | Raster,
    radius: float,
    *,
    allowed: ArrayLike | Raster | None = None,
    decay: Decay = "inverse",
    cell_size: CellSize = 1,
    workers: int | None = None,
) -> Site:
    """The first cell in row order whose `disk_sum` is within 1e-12, relatively, of the largest.

    No full-size array is made.

    Parameters
    ----------
    grid, radius, decay, cell_size, workers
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
    request = by_blocks.Request(describe(radius, decay, cell_size), 0.0, as_workers(workers))
    sites = _choose(request, as_raster(grid, "grid"), allowed, 1)
    if not sites:
        raise ValueError(
            "grid has no cell with data" if allowed is None else "no allowed cell has data in reach"
        )
    return sites[0]


def best_sites(
    grid: ArrayLike | Raster,
    radius: float,
    count: int,
    *,
    spacing: float | None = None,
    allowed: ArrayLike | Raster | None = None,
    decay: Decay = "inverse",
    cell_size: CellSize = 1,
    workers: int | None = None,
) -> list[Site]:
    """The `best_site`, then the best at least `spacing` from those taken, up to `count` of them.

    Parameters
    ----------
    grid, radius, allowed, decay, cell_size, workers
        As for `best_site`.
    count : int
        The most sites to take.
    spacing : float, optional
        In the unit of `radius`. The default is twice the radius, so that no cell counts twice.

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
    disk = describe(radius, decay, cell_size)
    spacing = 2 * disk.radius if spacing is None else as_length(spacing, "spacing")
    request = by_blocks.Request(disk, spacing, as_workers(workers))
    return _choose(request, as_raster(grid, "grid"), allowed, as_count(count, "count"))


def sums_by_block(
    grid: ArrayLike | Raster, radius: float, *, decay: Decay, cell_size: CellSize
) -> tuple[list[Slices], Callable[[Slices], Floats]]:
    """`disk_sum` for a writer that cannot hold the whole: windows, and the sums in any one."""
    raster = as_raster(grid, "grid")
    stencil = weighted(describe(radius, decay, cell_size), raster.shape)

    def sums_in(window: Slices) -> Floats:
        block = blocks.with_halo(window, raster.shape, stencil.reach)
        sums = np.empty(block.window[2:])
        blocks.write_block(raster, block, stencil, sums, False, None)
        return sums

    return [block.inner for block in blocks.cut(raster.shape, stencil.reach)], sums_in


def _is_dask(raster: object) -> bool:
    return hasattr(raster, "map_overlap")


def _field(grid: object, disk: DiskSpec, mean: bool, workers: int | None) -> Floats:
    raster, workers = as_raster(grid, "grid"), as_workers(workers)
    if type(raster) is not np.ndarray and _is_dask(raster):
        from fastgrid._sites import dask

        return dask.field(raster, disk, mean, workers)
    shape = raster.shape
    stencil, out = weighted(disk, shape), np.empty(shape)
    blocks.write(raster, stencil, out, mean, workers)
    return out


def _choose(request: by_blocks.Request, raster: Raster, allowed: Any, count: int) -> list[Site]:
    rows, cols = raster.shape
    if rows * cols > MAX_RASTER_CELLS:
        raise ValueError(f"grid has {rows * cols:,} cells; the limit is {MAX_RASTER_CELLS:,}")
    if allowed is not None:
        allowed = as_raster(allowed, "allowed")
        same_shape(allowed, "allowed", raster.shape)
    count = min(count, rows * cols)
    if count == 0:
        return []
    if _is_dask(raster):
        from fastgrid._sites import dask

        return dask.choose(request, raster, allowed, count)
    return by_blocks.choose(request, raster, allowed, count)
