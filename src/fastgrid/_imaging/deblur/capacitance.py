"""Invert a block of the blur by the capacitance method.

Put the picture in a frame of zeros at least distance // 2 thick. The blur's matrix K is then the
inner part of a matrix A that the sine transform diagonalises. So the solution of K x = c b is A's
inverse times c b plus some unknown loads on the frame. Those loads solve a small dense system, the
capacitance matrix, which holds the frame at zero. It is singular exactly when K is.
"""

import itertools
import math

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.deblur.symmetry import LU, Signs, half_side, matmul
from fastgrid._imaging.diamond import quadrant

# By chance, A's least eigenvalue times its count of cells is about this. If it is less, a thicker
# frame is tried.
CLEARANCE = 0.02
THICKENINGS = 6  # the most that is tried along each axis


def _frequencies(sign: int) -> slice:
    """The sines are even and odd about the middle by turns."""
    return slice(0 if sign > 0 else 1, None, 2)


def _sines(side: int, sign: int) -> Floats:
    """The folded sine basis: a row for each cell of the half, a column for each frequency."""
    period = 2 * side + 2
    sine = np.sin(np.arange(period) * (math.pi / (side + 1))) * (2 / math.sqrt(side + 1))
    counting = np.arange(1, side + 1)
    phases = np.outer(counting[: half_side(side, sign)], counting[_frequencies(sign)])
    basis: Floats = sine[phases % period]
    basis[side // 2 :] *= math.sqrt(0.5)  # the middle cell, if there is one
    return basis


def _cosines(side: int, distance: int) -> Floats:
    """For each offset up to `distance`, what it and its opposite make of each frequency."""
    phases = np.outer(np.arange(distance + 1), np.arange(1, side + 1)) % (2 * side + 2)
    cosines: Floats = 2 * np.cos(phases * (math.pi / (side + 1)))
    cosines[0] = 1
    return cosines


def _eigenvalues(rows: int, cols: int, distance: int) -> Floats:
    """The diamond's spectrum at the sine transform's frequencies."""
    diamond = quadrant((distance + 1, distance + 1), distance)
    return matmul(_cosines(rows, distance).T, matmul(diamond, _cosines(cols, distance)))


def _frame(shape: tuple[int, int], distance: int) -> tuple[int, int, Floats]:
    """The smallest frame that keeps A well away from singular, or else the one that does best.

    Returns its thickness at the top and at the left, and A's eigenvalues.
    """
    rows, cols = shape
    thicknesses = range(distance // 2, distance // 2 + THICKENINGS)
    frames = itertools.product(thicknesses, thicknesses)
    best_clearance = -1.0
    for top, left in sorted(frames, key=lambda frame: frame[0] * cols + frame[1] * rows):
        eigenvalues = _eigenvalues(rows + 2 * top, cols + 2 * left, distance)
        clearance = float(np.abs(eigenvalues).min()) * eigenvalues.size
        if clearance > best_clearance:
            best_clearance = clearance
            best = (top, left, eigenvalues)
        if clearance > CLEARANCE:
            break
    return best


class FramedBlock:
    """One block's inverse. A block is a quarter of the picture, so its frame has two sides.

    The loads on each top row of the frame are taken by frequency along it. Those on each left
    column are taken by cell, from below the corner.
    """

    def __init__(
        self, down: Floats, across: Floats, top: int, left: int, eigenvalues: Floats
    ) -> None:
        # The sine bases, split into the frame's cells and the picture's.
        self.top, self.rows = down[:top], down[top:]
        self.left, self.cols = across[:left], across[left:]
        self.gains = 1 / eigenvalues
        self.loads = LU(self._capacitance()) if top or left else None

    def _capacitance(self) -> Floats:
        """What each load does to each part of the frame. The top rows come first."""
        height = len(self.rows)
        width = self.gains.shape[1]
        split = len(self.top) * width
        size = split + len(self.left) * height
        tops = [slice(start, start + width) for start in range(0, split, width)]
        lefts = [slice(start, start + height) for start in range(split, size, height)]
        matrix = np.zeros((size, size))
        for loaded, sines in zip(tops, self.top, strict=True):
            response = sines[:, None] * self.gains
            for held, diagonal in zip(tops, matmul(self.top, response), strict=True):
                np.fill_diagonal(matrix[held, loaded], diagonal)
            by_row = matmul(self.rows, response)
            for held, left_sines in zip(lefts, self.left, strict=True):
                matrix[held, loaded] = by_row * left_sines
        matrix[:split, split:] = matrix[split:, :split].T
        for k, loaded in enumerate(lefts):
            diagonals = matmul(self.left[k:] * self.left[k], self.gains.T)
            for held, diagonal in zip(lefts[k:], diagonals, strict=True):
                matrix[held, loaded] = matmul(self.rows * diagonal, self.rows.T)
                matrix[loaded, held] = matrix[held, loaded]
        return matrix

    def __call__(self, sums: Floats) -> Floats:
        spectrum = matmul(matmul(self.rows.T, sums), self.cols)
        spectrum *= self.gains
        if self.loads is not None:
            spectrum -= self._spectrum_of_loads(self.loads, spectrum) * self.gains
        return matmul(matmul(self.rows, spectrum), self.cols.T)

    def _spectrum_of_loads(self, solve: LU, spectrum: Floats) -> Floats:
        """Of the loads that give the frame the values that `spectrum` gives it."""
        on_top = np.einsum("ai,ij->aj", self.top, spectrum)
        on_left = np.einsum("bj,ij->bi", self.left, spectrum)
        on_left = np.einsum("bi,ki->bk", on_left, self.rows)
        loads = solve(np.concatenate([on_top.ravel(), on_left.ravel()]))
        top_loads = loads[: on_top.size].reshape(on_top.shape)
        left_loads = loads[on_top.size :].reshape(on_left.shape)
        left_loads = np.einsum("bk,ki->bi", left_loads, self.rows)
        return matmul(np.vstack([self.top, left_loads]).T, np.vstack([top_loads, self.left]))


def framed_blocks(
    shape: tuple[int, int], distance: int, signs: list[Signs]
) -> dict[Signs, FramedBlock]:
    top, left, eigenvalues = _frame(shape, distance)
    rows, cols = eigenvalues.shape
    row_sines = {sign: _sines(rows, sign) for sign in (1, -1)}
    col_sines = {sign: _sines(cols, sign) for sign in (1, -1)}
    blocks = {}
    for down, across in signs:
        own = eigenvalues[_frequencies(down), _frequencies(across)]
        blocks[down, across] = FramedBlock(row_sines[down], col_sines[across], top, left, own)
    return blocks
