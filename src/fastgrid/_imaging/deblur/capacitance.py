"""Invert a block of the blur by the capacitance method.

Put the picture in a frame of zeros at least distance // 2 thick, and K is the inner part of a
matrix A that the sine transform diagonalises. So x is A's inverse times c b plus unknown loads on
the frame, and those loads solve a dense system that holds the frame at zero. That system is
singular exactly when K is.
"""

import itertools
import math

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.deblur.symmetry import LU, half_side, matmul
from fastgrid._imaging.diamond import quadrant

# A's eigenvalues come about this near zero, times the cells, by chance. Nearer, it is thickened.
CLEARANCE = 0.02
THICKENINGS = 6  # the most that is tried along each axis


def _sines(side: int, sign: int) -> Floats:
    """The folded sine basis: a row for each cell of the half, a column for each frequency."""
    half = half_side(side, sign)
    wave = np.sin(np.arange(2 * side + 2) * (math.pi / (side + 1))) * (2 / math.sqrt(side + 1))
    basis: Floats = wave[
        np.outer(np.arange(1, half + 1), np.arange(1 + (sign < 0), side + 1, 2)) % len(wave)
    ]
    basis[side // 2 :] *= math.sqrt(0.5)
    return basis


def _eigenvalues(rows: int, cols: int, distance: int) -> Floats:
    """The diamond's spectrum at the sine transform's frequencies."""

    diamond = quadrant((distance + 1, distance + 1), distance)

    def waves(side: int) -> Floats:
        phases = np.outer(np.arange(distance + 1), np.arange(1, side + 1)) % (2 * side + 2)
        pairs: Floats = 2 * np.cos(phases * (math.pi / (side + 1)))
        pairs[0] = 1
        return pairs

    return matmul(waves(rows).T, matmul(diamond, waves(cols)))


def _frame(shape: tuple[int, int], distance: int) -> tuple[int, int, Floats]:
    """The smallest frame that keeps A well away from singular: its thicknesses, A's spectrum."""
    rows, cols = shape
    choices = range(distance // 2, distance // 2 + THICKENINGS)
    best = -1.0, (0, 0, np.empty(0))
    for top, left in sorted(
        itertools.product(choices, choices), key=lambda frame: frame[0] * cols + frame[1] * rows
    ):
        spectrum = _eigenvalues(rows + 2 * top, cols + 2 * left, distance)
        clearance = float(np.abs(spectrum).min()) * spectrum.size
        if clearance > best[0]:
            best = clearance, (top, left, spectrum)
        if clearance > CLEARANCE:
            break
    return best[1]


class _Framed:
    """One block's inverse by the capacitance method.

    The loads on the frame's top rows are taken by frequency along them, and those on its left
    columns by cell, from below the corner.
    """

    def __init__(self, down: Floats, across: Floats, top: int, left: int, spectrum: Floats) -> None:
        self.top, self.rows = down[:top], down[top:]
        self.left, self.cols = across[:left], across[left:]
        self.gains = 1 / spectrum
        self.loads = LU(self._capacitance()) if top or left else None

    def _capacitance(self) -> Floats:
        height, width = len(self.rows), self.gains.shape[1]
        split = len(self.top) * width
        tops = [slice(k * width, (k + 1) * width) for k in range(len(self.top))]
        lefts = [slice(split + k * height, split + (k + 1) * height) for k in range(len(self.left))]
        matrix = np.zeros((split + len(self.left) * height,) * 2)
        for here, wave in zip(tops, self.top, strict=True):
            response = wave[:, None] * self.gains
            for there, diagonal in zip(tops, matmul(self.top, response), strict=True):
                np.fill_diagonal(matrix[there, here], diagonal)
            response = matmul(self.rows, response)
            for there, other in zip(lefts, self.left, strict=True):
                matrix[there, here] = response * other
        matrix[:split, split:] = matrix[split:, :split].T
        for k, (here, wave) in enumerate(zip(lefts, self.left, strict=True)):
            diagonals = matmul(self.left[k:] * wave, self.gains.T)
            for there, diagonal in zip(lefts[k:], diagonals, strict=True):
                matrix[there, here] = matrix[here, there] = matmul(
                    self.rows * diagonal, self.rows.T
                )
        return matrix

    def __call__(self, sums: Floats) -> Floats:
        waves = matmul(matmul(self.rows.T, sums), self.cols)
        waves *= self.gains
        if self.loads is not None:
            on_top = np.einsum("ai,ij->aj", self.top, waves)
            on_left = np.einsum("bi,ki->bk", np.einsum("bj,ij->bi", self.left, waves), self.rows)
            loads = self.loads(np.concatenate([on_top.ravel(), on_left.ravel()]))
            on_top = loads[: on_top.size].reshape(on_top.shape)
            on_left = np.einsum("bk,ki->bi", loads[on_top.size :].reshape(on_left.shape), self.rows)
            spread = matmul(np.vstack([self.top, on_left]).T, np.vstack([on_top, self.left]))
            waves -= spread * self.gains
        return matmul(matmul(self.rows, waves), self.cols.T)


def framed_blocks(
    shape: tuple[int, int], distance: int, signs: list[tuple[int, ...]]
) -> list[_Framed]:
    top, left, spectrum = _frame(shape, distance)
    down, across = ({sign: _sines(side, sign) for sign in (1, -1)} for side in spectrum.shape)
    return [
        _Framed(down[a], across[b], top, left, spectrum[a < 0 :: 2, b < 0 :: 2]) for a, b in signs
    ]
