"""Check the arguments that the site functions share."""

from typing import Any

from fastgrid._convolve.stencil import DECAYS
from fastgrid._limits import MAX_RASTER_CELLS
from fastgrid._sites import xarray
from fastgrid._sites.disk import Decay, Disk
from fastgrid._sites.plane import PlaneDisk, cell_sides
from fastgrid._validation import Raster, as_length, as_raster, same_shape


def as_stack(grid: Any, name: str, lonlat: object = None) -> Raster:
    """A grid, or a stack whose last two axes are grids."""
    if xarray.is_data_array(grid):
        if lonlat is not None:
            xarray.check_north_up(grid)
        grid = xarray.unwrap(grid)
    return as_raster(grid, name, stacks=True)


def as_grid(grid: Any, name: str, lonlat: object = None) -> Raster:
    """One grid, which may have leading axes of length 1."""
    raster: Any = as_stack(grid, name, lonlat)
    *leading, rows, cols = raster.shape
    if leading and max(leading) > 1:
        raise ValueError(f"{name} must have 2 dimensions, but has shape {raster.shape}")
    if rows * cols > MAX_RASTER_CELLS:
        raise ValueError(f"{name} has {rows * cols:,} cells; the limit is {MAX_RASTER_CELLS:,}")
    one: Raster = raster[(0,) * len(leading)] if leading else raster
    return one


def as_mask(allowed: Any, grid: Any, shape: tuple[int, ...]) -> Raster | None:
    if allowed is None:
        return None
    if xarray.is_data_array(allowed) and xarray.is_data_array(grid):
        allowed = xarray.aligned(allowed, grid)
    mask = as_grid(allowed, "allowed")
    same_shape(mask, "allowed", shape)
    return mask


def as_disk(
    shape: tuple[int, ...],
    radius: object,
    decay: Decay,
    cell_size: object = 1,
    lonlat: object = None,
) -> Disk:
    if not (decay in DECAYS if isinstance(decay, str) else callable(decay)):
        raise ValueError(f"decay must be a function or one of {', '.join(DECAYS)}, not {decay!r}")
    length, sides = as_length(radius, "radius"), cell_sides(cell_size)
    if lonlat is None:
        return PlaneDisk(shape, length, decay, sides)
    if sides != (1, 1):
        raise ValueError("give cell_size or lonlat, not both")
    from fastgrid._sites.globe import GlobeDisk, as_bounds

    return GlobeDisk(shape, length, decay, as_bounds(lonlat, shape))
