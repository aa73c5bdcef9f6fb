"""Undo the blur at picture sizes, on BLAS and LAPACK: fold, solve four blocks, and refine."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from fastgrid._imaging.deblur.capacitance import framed_blocks
from fastgrid._imaging.deblur.dense import dense_block
from fastgrid._imaging.deblur.symmetry import SIGNS, fold, unfold
from fastgrid._imaging.diamond import cell_counts, diamond_sum
from fastgrid._runtime.buffer import Buffer
from fastgrid._validation import Floats

# Refinement shrinks an error to nothing, unless it has a part that the blur cannot see.
VANISHED = 1e-9
TEST_STEPS = 5


class LargeInverse:
    """The inverse for one shape with both sides above 1, by method "frame" or "dense"."""

    def __init__(
        self, method: str, shape: tuple[int, int], distance: int, workers: int | None
    ) -> None:
        self.shape, self.distance = shape, distance
        try:
            self.blocks: Sequence[Callable[[Floats], Floats]] = (
                framed_blocks(shape, distance)
                if method == "frame"
                else [dense_block(shape, distance, signs) for signs in SIGNS]
            )
            self.growth = 1.0 if self._is_regular(workers) else -1.0
        except ZeroDivisionError:
            self.growth = -1.0

    def _invert(self, sums: Floats) -> Floats:
        halves = {sign: fold(sums, sign) for sign in (1, -1)}
        parts = [
            block(fold(halves[a], b)) for block, (a, b) in zip(self.blocks, SIGNS, strict=True)
        ]
        return np.ascontiguousarray(unfold(unfold(*parts[:2]), unfold(*parts[2:])))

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
