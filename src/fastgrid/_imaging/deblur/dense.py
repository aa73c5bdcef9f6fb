"""Factor a block of the blur as it is, where a frame would have more cells than the picture."""

import math

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.deblur.symmetry import LU, half_side
from fastgrid._imaging.diamond import quadrant


def dense_block(shape: tuple[int, int], distance: int, signs: tuple[int, ...]) -> LU:
    """For a shape with the long side down, so that no temporary is larger than the matrix."""
    count, width = map(half_side, shape, signs)
    diamond = quadrant(shape, distance)
    inside = np.zeros((len(diamond) + 1, shape[1]))
    inside[:-1, : diamond.shape[1]] = diamond
    # For each gap down, what a row of the block gathers.
    across = _gaps(shape[1], signs[1], np.arange(width)[:, None])
    rows = sum(weights * inside[:, gap] for gap, weights in across)
    matrix = np.zeros((count, width, count, width))
    for i in range(count):
        for gap, weights in _gaps(shape[0], signs[0], np.array(i)):
            parts = np.take(rows, gap, axis=0, mode="clip")
            matrix[i] += (parts * weights[:, None, None]).transpose(1, 0, 2)
    return LU(matrix.reshape(count * width, -1))


def _gaps(side: int, sign: int, origins: NDArray[np.intp]) -> list[tuple[NDArray[np.intp], Floats]]:
    """From cells of a half to each of its cells, and to their mirror images, with weights."""
    cells = np.arange(half_side(side, sign))
    scale = np.where(2 * cells + 1 == side, math.sqrt(0.5), 1.0)
    weights = scale[origins] * scale
    return [(abs(origins - cells), weights), (side - 1 - origins - cells, sign * weights)]
