"""The blur as a matrix: K sums each cell's diamond, and c counts its cells."""

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats
from fastgrid._convolve import blocks
from fastgrid._convolve.stencil import Diamond


def quadrant(shape: tuple[int, ...], distance: int) -> Floats:
    """1 for each offset, down and across from 0, that lies in the diamond, cut to a picture."""
    weights = Diamond(shape, distance).weights
    return np.frombuffer(weights.memory()).reshape(weights.shape).copy()


def kernel_of(shape: tuple[int, ...], distance: int) -> Floats:
    """The whole diamond, cut to a picture, with a sum of 1."""
    part = quadrant(shape, distance)
    whole = np.pad(part, [(side - 1, 0) for side in part.shape], "reflect")
    kernel: Floats = whole / whole.sum()
    return kernel


def diamond_sum(plane: NDArray[np.floating], distance: int, workers: int | None) -> Floats:
    """K times a picture."""
    out = np.empty(plane.shape)
    blocks.write(plane, Diamond(plane.shape, distance), out, False, workers)
    return out


def cell_counts(shape: tuple[int, ...], distance: int, workers: int | None) -> Floats:
    """c, which is K times a picture of ones."""
    counts = diamond_sum(np.broadcast_to(1.0, shape), distance, workers)
    return np.rint(counts, out=counts)
