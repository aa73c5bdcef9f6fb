"""Undo the blur at picture sizes, on BLAS and LAPACK: fold, solve four blocks, and refine."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.deblur.capacitance import framed_blocks
from fastgrid._imaging.deblur.dense import dense_block
from fastgrid._imaging.deblur.symmetry import SIGNS, fold, half_side, unfold
from fastgrid._imaging.diamond import cell_counts, diamond_sum
from fastgrid._runtime.buffer import Buffer

# Solving must leave less than this share of a known picture, or refinement cannot be trusted.
LEFT_OVER = 1e-3


class LargeInverse:
    """The inverse for one shape, by method "frame" or "dense". It works with the long side down."""

    def __init__(
        self, method: str, shape: tuple[int, int], distance: int, workers: int | None
    ) -> None:
        self.shape, self.distance = shape, distance
        shape = max(shape), min(shape)
        signs = [
            pair for pair in SIGNS if half_side(shape[1], pair[1])
        ]  # one column has no odd part
        try:
            blocks: Sequence[Callable[[Floats], Floats]] = (
                framed_blocks(shape, distance, signs)
                if method == "frame"
                else [dense_block(shape, distance, pair) for pair in signs]
            )
            self.blocks = dict(zip(signs, blocks, strict=True))
            self.growth = self._growth(workers)
        except ZeroDivisionError:
            self.growth = math.inf

    def _invert(self, sums: Floats) -> Floats:
        is_wide = self.shape[0] < self.shape[1]
        halves = {sign: fold(sums.T if is_wide else sums, sign) for sign in (1, -1)}
        parts = [self.blocks.get((a, b), np.asarray)(fold(halves[a], b)) for a, b in SIGNS]
        whole = unfold(unfold(*parts[:2]), unfold(*parts[2:]))
        return np.ascontiguousarray(whole.T if is_wide else whole)

    def _growth(self, workers: int | None) -> float:
        """A small residual proves nothing, so solve for a known picture too."""
        noise = np.random.default_rng(0).standard_normal(self.shape)
        with np.errstate(all="ignore"):
            first = self._invert(noise)
            second = self._invert(first) / math.sqrt(np.einsum("ij,ij->", first, first))
            left = self._invert(diamond_sum(noise, self.distance, workers)) - noise
        if not abs(left).max() < LEFT_OVER:
            return math.inf
        most = cell_counts(self.shape, self.distance, workers).max()
        return float(most * max(abs(first).max(), abs(second).max()))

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
