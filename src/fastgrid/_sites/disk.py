"""A checked description of the disk, from which any process can build its offset table."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastgrid._convolve.stencil import DECAYS, Disk
from fastgrid._validation import Floats, as_length

Decay = str | Callable[[Floats], ArrayLike]
CellSize = float | tuple[float, float]


class DiskSpec(NamedTuple):
    radius: float
    decay: Decay
    height: float
    width: float

    def outline(self, shape: tuple[int, ...], radius: float) -> Disk:
        """The cells within some radius, with no weights."""
        return Disk(shape, radius, self.height, self.width)


def describe(radius: object, decay: Decay, cell_size: Any) -> DiskSpec:
    if not (decay in DECAYS if isinstance(decay, str) else callable(decay)):
        raise ValueError(f"decay must be a function or one of {', '.join(DECAYS)}, not {decay!r}")
    height, width = (1.0, 1.0) if type(cell_size) is int and cell_size == 1 else _sides(cell_size)
    return DiskSpec(as_length(radius, "radius"), decay, height, width)


def _sides(cell_size: Any) -> tuple[float, float]:
    if np.shape(cell_size) not in ((), (2,)):
        raise ValueError(f"cell_size must be a number or (height, width), not {cell_size!r}")
    pair = cell_size if np.ndim(cell_size) else (cell_size, cell_size)
    height, width = (as_length(side, "cell_size") for side in pair)
    if not (height > 0 and width > 0 and height / width + width / height < math.inf):
        raise ValueError(f"cell_size must be finite and above 0, not {cell_size!r}")
    return height, width


def weighted(spec: DiskSpec, shape: tuple[int, ...]) -> Disk:
    """The disk's offset table, cut to a grid of this shape."""
    radius, decay, height, width = spec
    disk = Disk(shape, radius, height, width)
    if isinstance(decay, str):
        disk.weigh(decay)
    else:
        disk.weigh("uniform")
        quadrant = np.frombuffer(disk.weights.memory()).reshape(disk.weights.shape)
        rows, cols = inside = quadrant.nonzero()
        weights = np.asarray(decay(np.hypot(rows * height, cols * width)))
        if weights.dtype.kind not in "fiub" or weights.shape not in ((), rows.shape):
            raise ValueError("decay must return one real weight for each distance")
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError("decay must return finite weights of 0 or more")
        quadrant[inside] = weights
        disk.measure()
    return disk
