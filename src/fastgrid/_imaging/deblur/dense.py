"""Factor a block of the blur as it is, where a frame would have more cells than the picture."""

import math

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.deblur.symmetry import LU, Signs, half_side
from fastgrid._imaging.diamond import quadrant


def dense_block(shape: tuple[int, int], distance: int, signs: Signs) -> LU:
    """For a shape with the long side down, so that no temporary is larger than the matrix."""
    rows = half_side(shape[0], signs[0])
    cols = half_side(shape[1], signs[1])
    diamond = quadrant(shape, distance)
    inside = np.zeros((len(diamond) + 1, shape[1]))  # Its last row stands for all beyond.
    inside[:-1, : diamond.shape[1]] = diamond

    # couplings[k] is the part of the matrix that joins two rows of cells k apart.
    across = _gaps(shape[1], signs[1], np.arange(cols)[:, None])
    couplings = sum(weights * inside[:, gaps] for gaps, weights in across)
    matrix = np.zeros((rows, cols, rows, cols))
    for row in range(rows):
        for gaps, weights in _gaps(shape[0], signs[0], np.array(row)):
            parts = np.take(couplings, gaps, axis=0, mode="clip") * weights[:, None, None]
            matrix[row] += parts.transpose(1, 0, 2)
    return LU(matrix.reshape(rows * cols, -1))


def _gaps(side: int, sign: int, origins: NDArray[np.intp]) -> list[tuple[NDArray[np.intp], Floats]]:
    """Along one axis, the distances from `origins` to each cell of the half, and then to each
    cell's mirror image. Each comes with its weight in the folded basis."""
    cells = np.arange(half_side(side, sign))
    is_middle = 2 * cells + 1 == side
    scale = np.where(is_middle, math.sqrt(0.5), 1.0)
    weights = scale[origins] * scale
    mirror_images = side - 1 - cells
    return [(abs(cells - origins), weights), (mirror_images - origins, sign * weights)]
