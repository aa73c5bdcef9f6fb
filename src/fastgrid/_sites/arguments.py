"""Check the arguments that the site functions share."""

from typing import Any

from fastgrid._arguments.arrays import Raster, as_layer
from fastgrid._arguments.scalars import as_length
from fastgrid._convolve.stencil import DECAYS
from fastgrid._sites.disk import Decay, Disk
from fastgrid._sites.plane.disk import PlaneDisk, cell_sides


def as_mask(allowed: Any, grid: Any, shape: tuple[int, ...]) -> Raster | None:
    return None if allowed is None else as_layer(allowed, "allowed", grid, shape)


def as_disk(
    shape: tuple[int, ...],
    radius: object,
    decay: Decay,
    cell_size: object = 1,
    lonlat: object = None,
    grid: object = None,
) -> Disk:
    """`grid` is as the user gave it, and may know its own edges."""
    if not (decay in DECAYS if isinstance(decay, str) else callable(decay)):
        raise ValueError(f"decay must be a function or one of {', '.join(DECAYS)}, not {decay!r}")
    length, sides = as_length(radius, "radius"), cell_sides(cell_size)
    if lonlat is None or lonlat is False:
        return PlaneDisk(shape, length, decay, sides)
    if sides != (1, 1):
        raise ValueError("give cell_size or lonlat, not both")
    from fastgrid._sites.globe.disk import GlobeDisk
    from fastgrid._sites.globe.lonlat import as_bounds

    return GlobeDisk(shape, length, decay, as_bounds(lonlat, shape, grid))
