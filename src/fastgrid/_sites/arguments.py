"""Check the arguments that the site functions share."""

import math
from typing import Any

import numpy as np

from fastgrid._arguments.arrays import Raster, as_layer
from fastgrid._arguments.scalars import as_length
from fastgrid._convolve.stencil import DECAYS
from fastgrid._sites.disk import Decay, Disk
from fastgrid._sites.plane.disk import PlaneDisk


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
    """`grid` is the argument as the user gave it, since a DataArray knows its own edges."""
    is_decay = decay in DECAYS if isinstance(decay, str) else callable(decay)
    if not is_decay:
        raise ValueError(f"decay must be a function or one of {', '.join(DECAYS)}, not {decay!r}")
    length = as_length(radius, "radius")
    sides = _as_sides(cell_size)
    if lonlat is None or lonlat is False:
        return PlaneDisk(shape, length, decay, sides)
    if sides != (1, 1):
        raise ValueError("give cell_size or lonlat, not both")

    # A caller on the plane is spared these imports.
    from fastgrid._sites.globe.disk import GlobeDisk
    from fastgrid._sites.globe.lonlat import as_bounds

    return GlobeDisk(shape, length, decay, as_bounds(lonlat, shape, grid))


def _as_sides(cell_size: Any) -> tuple[float, float]:
    """A cell's height and width."""
    if type(cell_size) is int and cell_size == 1:  # The checks would be much of a small call.
        return 1.0, 1.0
    if np.shape(cell_size) not in ((), (2,)):
        raise ValueError(f"cell_size must be a number or (height, width), not {cell_size!r}")
    pair = (cell_size, cell_size) if np.ndim(cell_size) == 0 else cell_size
    height, width = (as_length(side, "cell_size") for side in pair)
    if not (height > 0 and width > 0 and math.isfinite(height / width + width / height)):
        raise ValueError(f"cell_size must be finite and above 0, not {cell_size!r}")
    return height, width
