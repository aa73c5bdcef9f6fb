"""Factor a block of the blur as it is, where a frame would have more cells than the picture."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from fastgrid._imaging.deblur.symmetry import LU, half_side
from fastgrid._imaging.diamond import quadrant
from fastgrid._validation import Floats


def dense_block(shape: tuple[int, int], distance: int, signs: tuple[int, ...]) -> LU:
    def gaps(side: int, sign: int) -> list[tuple[NDArray[np.intp], Floats]]:
        """From each cell of a half to each cell, and to its mirror image, with their weights."""
        cells = np.arange(half_side(side, sign))
        scale = np.where(2 * cells + 1 == side, math.sqrt(0.5), 1.0)
        weights = np.outer(scale, scale)
        return [
            (abs(cells[:, None] - cells), weights),
            (side - 1 - cells[:, None] - cells, sign * weights),
        ]

    down, across = map(gaps, shape, signs)
    # For each gap down, what a row of the block gathers.
    inside = np.zeros(shape)
    diamond = quadrant(shape, distance)
    inside[: diamond.shape[0], : diamond.shape[1]] = diamond
    rows = sum(weights * inside[: len(diamond) + 1, gap] for gap, weights in across)
    count, width = len(down[0][0]), len(across[0][0])
    matrix = np.zeros((count, width, count, width))
    for (gap, weights), i in itertools.product(down, range(count)):
        parts = np.take(rows, gap[i], axis=0, mode="clip")
        matrix[i] += (parts * weights[i][:, None, None]).transpose(1, 0, 2)
    return LU(matrix.reshape(count * width, -1))
