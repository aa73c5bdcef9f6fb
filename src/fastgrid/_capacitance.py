"""Undo the diamond blur at picture sizes, on BLAS and LAPACK.

K x = c b splits into four blocks, even or odd along each axis, and each is solved on a quarter of
the picture. Put the picture in a frame of zeros at least distance // 2 thick, and K is the inner
part of a matrix A that the sine transform diagonalises. So x is A's inverse times c b plus unknown
loads on the frame, and those loads solve a dense system that holds the frame at zero. This is the
capacitance method, and its system is singular exactly when K is. Where the frame would have more
cells than the picture, a block of K is factored as it is.
"""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dgetrf, dgetrs

from fastgrid._diamond import cell_counts, diamond_sum
from fastgrid._runtime.buffer import Buffer
from fastgrid._validation import Floats

SIGNS = list(itertools.product((1, -1), repeat=2))
# A's eigenvalues come about this near zero, times the cells, by chance. Nearer, it is thickened.
CLEARANCE = 0.02
THICKENINGS = 6  # the most that is tried along each axis
# Refinement shrinks an error to nothing, unless it has a part that the blur cannot see.
VANISHED = 1e-9
TEST_STEPS = 5


def _times(a: Floats, b: Floats) -> Floats:
    """a @ b. NumPy's wheels bring a second BLAS, whose threads would fight with SciPy's."""
    a_flipped, b_flipped = not a.flags.c_contiguous, not b.flags.c_contiguous
    product: Floats = dgemm(
        1.0, b if b_flipped else b.T, a if a_flipped else a.T, trans_a=b_flipped, trans_b=a_flipped
    )
    return product.T


def _half(side: int, sign: int) -> int:
    return (side + (sign > 0)) // 2


def _fold(array: Floats, sign: int) -> Floats:
    """The even or odd part of the rows, in an orthonormal basis, transposed."""
    half = _half(len(array), sign)
    folded = (np.add if sign > 0 else np.subtract)(array[:half], array[::-1][:half])
    folded *= math.sqrt(0.5)
    folded[len(array) // 2 :] *= math.sqrt(0.5)
    return folded.T


def _unfold(even: Floats, odd: Floats) -> Floats:
    """Undo `_fold`."""
    even, odd = even.T, odd.T
    pairs = len(odd)
    array = np.empty_like(even, shape=(len(even) + pairs, even.shape[1]))
    np.add(even[:pairs], odd, out=array[:pairs])
    np.subtract(even[:pairs], odd, out=array[::-1][:pairs])
    array[pairs : len(even)] = even[pairs:] * math.sqrt(2)
    array *= math.sqrt(0.5)
    return array


def _sines(side: int, sign: int) -> Floats:
    """The folded sine basis: a row for each cell of the half, a column for each frequency."""
    half = _half(side, sign)
    wave = np.sin(np.arange(2 * side + 2) * (math.pi / (side + 1))) * (2 / math.sqrt(side + 1))
    basis: Floats = wave[
        np.outer(np.arange(1, half + 1), np.arange(1 + (sign < 0), side + 1, 2)) % len(wave)
    ]
    basis[side // 2 :] *= math.sqrt(0.5)
    return basis


def _eigenvalues(rows: int, cols: int, distance: int) -> Floats:
    """The diamond's spectrum at the sine transform's frequencies."""

    def waves(side: int) -> Floats:
        phases = np.outer(np.arange(distance + 1), np.arange(1, side + 1)) % (2 * side + 2)
        pairs: Floats = 2 * np.cos(phases * (math.pi / (side + 1)))
        pairs[0] = 1
        return pairs

    return _times(waves(rows).T, waves(cols).cumsum(axis=0)[::-1].copy())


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


class _Dense:
    """The LU factors of a symmetric matrix, which they overwrite."""

    def __init__(self, matrix: Floats) -> None:
        self.lu, self.pivots, zero_pivot = dgetrf(matrix.T, overwrite_a=True)
        if zero_pivot:
            raise ZeroDivisionError

    def __call__(self, sums: Floats) -> Floats:
        solution: Floats = dgetrs(self.lu, self.pivots, sums.ravel())[0]
        return solution.reshape(sums.shape)


def _dense_block(shape: tuple[int, int], distance: int, signs: tuple[int, ...]) -> _Dense:
    def gaps(side: int, sign: int) -> list[tuple[NDArray[np.intp], Floats]]:
        """From each cell of a half to each cell, and to its mirror image, with their weights."""
        cells = np.arange(_half(side, sign))
        scale = np.where(2 * cells + 1 == side, math.sqrt(0.5), 1.0)
        weights = np.outer(scale, scale)
        return [
            (abs(cells[:, None] - cells), weights),
            (side - 1 - cells[:, None] - cells, sign * weights),
        ]

    down, across = map(gaps, shape, signs)
    # For each distance left after going down, what a row of the block gathers; nothing at 0.
    left = np.arange(-1, distance + 1)[:, None, None]
    rows = sum(weights * (gap <= left) for gap, weights in across)
    count, width = len(down[0][0]), len(across[0][0])
    matrix = np.zeros((count, width, count, width))
    for (gap, weights), i in itertools.product(down, range(count)):
        parts = np.take(rows, np.maximum(distance + 1 - gap[i], 0), axis=0)
        matrix[i] += (parts * weights[i][:, None, None]).transpose(1, 0, 2)
    return _Dense(matrix.reshape(count * width, -1))


class _Framed:
    """One block's inverse by the capacitance method.

    The loads on the frame's top rows are taken by frequency along them, and those on its left
    columns by cell, from below the corner.
    """

    def __init__(self, down: Floats, across: Floats, top: int, left: int, spectrum: Floats) -> None:
        self.top, self.rows = down[:top], down[top:]
        self.left, self.cols = across[:left], across[left:]
        self.gains = 1 / spectrum
        self.loads = _Dense(self._capacitance()) if top or left else None

    def _capacitance(self) -> Floats:
        height, width = len(self.rows), self.gains.shape[1]
        split = len(self.top) * width
        tops = [slice(k * width, (k + 1) * width) for k in range(len(self.top))]
        lefts = [slice(split + k * height, split + (k + 1) * height) for k in range(len(self.left))]
        matrix = np.zeros((split + len(self.left) * height,) * 2)
        for here, wave in zip(tops, self.top, strict=True):
            response = wave[:, None] * self.gains
            for there, diagonal in zip(tops, _times(self.top, response), strict=True):
                np.fill_diagonal(matrix[there, here], diagonal)
            response = _times(self.rows, response)
            for there, other in zip(lefts, self.left, strict=True):
                matrix[there, here] = response * other
        matrix[:split, split:] = matrix[split:, :split].T
        for k, (here, wave) in enumerate(zip(lefts, self.left, strict=True)):
            diagonals = _times(self.left[k:] * wave, self.gains.T)
            for there, diagonal in zip(lefts[k:], diagonals, strict=True):
                matrix[there, here] = matrix[here, there] = _times(
                    self.rows * diagonal, self.rows.T
                )
        return matrix

    def __call__(self, sums: Floats) -> Floats:
        waves = _times(_times(self.rows.T, sums), self.cols)
        waves *= self.gains
        if self.loads is not None:
            on_top = np.einsum("ai,ij->aj", self.top, waves)
            on_left = np.einsum("bi,ki->bk", np.einsum("bj,ij->bi", self.left, waves), self.rows)
            loads = self.loads(np.concatenate([on_top.ravel(), on_left.ravel()]))
            on_top = loads[: on_top.size].reshape(on_top.shape)
            on_left = np.einsum("bk,ki->bi", loads[on_top.size :].reshape(on_left.shape), self.rows)
            spread = _times(np.vstack([self.top, on_left]).T, np.vstack([on_top, self.left]))
            waves -= spread * self.gains
        return _times(_times(self.rows, waves), self.cols.T)


def _framed_blocks(shape: tuple[int, int], distance: int) -> list[_Framed]:
    top, left, spectrum = _frame(shape, distance)
    down, across = ({sign: _sines(side, sign) for sign in (1, -1)} for side in spectrum.shape)
    return [
        _Framed(down[a], across[b], top, left, spectrum[a < 0 :: 2, b < 0 :: 2]) for a, b in SIGNS
    ]


class LargeInverse:
    """The inverse for one shape with both sides above 1, by method "frame" or "dense"."""

    def __init__(
        self, method: str, shape: tuple[int, int], distance: int, workers: int | None
    ) -> None:
        self.shape, self.distance = shape, distance
        try:
            self.blocks: Sequence[Callable[[Floats], Floats]] = (
                _framed_blocks(shape, distance)
                if method == "frame"
                else [_dense_block(shape, distance, signs) for signs in SIGNS]
            )
            self.growth = 1.0 if self._is_regular(workers) else -1.0
        except ZeroDivisionError:
            self.growth = -1.0

    def _invert(self, sums: Floats) -> Floats:
        halves = {sign: _fold(sums, sign) for sign in (1, -1)}
        parts = [
            block(_fold(halves[a], b)) for block, (a, b) in zip(self.blocks, SIGNS, strict=True)
        ]
        return np.ascontiguousarray(_unfold(_unfold(*parts[:2]), _unfold(*parts[2:])))

    def _is_regular(self, workers: int | None) -> bool:
        """A small residual proves nothing, so follow the error of a known, random picture."""
        error = np.random.default_rng(0).random(self.shape) - 0.5
        for _ in range(TEST_STEPS):
            error -= self._invert(diamond_sum(error, self.distance, workers))
            size = math.sqrt(np.einsum("ij,ij->", error, error))
            if size < VANISHED or not size < 1 / VANISHED:
                break
        return size < VANISHED

    def solve(self, blurred: Buffer, out: Buffer, workers: int | None, unit: float = 0) -> float:
        """As `Factors.solve` in the elimination kernel. It always refines, whatever the unit."""
        pictures, results = (
            np.frombuffer(grid.memory()).reshape(-1, *self.shape) for grid in (blurred, out)
        )
        peak = float(max(pictures.max(), -pictures.min()))
        if not peak < math.inf:
            return math.nan
        # Scaling by a power of two is exact, and keeps every sum in range.
        exponent = math.frexp(peak)[1]
        counts = cell_counts(self.shape, self.distance, workers)
        for picture, result in zip(pictures, results, strict=True):
            sums = np.ldexp(picture, -exponent) * counts
            sharp = self._invert(sums)
            sharp += self._invert(sums - diamond_sum(sharp, self.distance, workers))
            with np.errstate(over="ignore"):
                np.ldexp(sharp, exponent, out=result)
        return peak if np.isfinite(results).all() else math.nan
