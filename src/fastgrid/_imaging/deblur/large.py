"""Undo the blur at picture sizes, on BLAS and LAPACK: fold, solve four blocks, and refine."""

import math
from collections.abc import Callable

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.deblur.capacitance import framed_blocks
from fastgrid._imaging.deblur.dense import dense_block
from fastgrid._imaging.deblur.symmetry import SIGNS, Signs, fold, half_side, unfold
from fastgrid._imaging.diamond import cell_counts, diamond_sum
from fastgrid._runtime.buffer import Buffer

# In one solve for a picture of unit noise. With more, refinement cannot be trusted.
MAX_ERROR = 1e-3


class LargeInverse:
    """An `Inverse` by the method "frame" or "dense". It works with the long side down."""

    def __init__(
        self, method: str, shape: tuple[int, int], distance: int, workers: int | None
    ) -> None:
        self.shape = shape
        self.distance = distance
        self.blocks: dict[Signs, Callable[[Floats], Floats]] = {}
        tall = (max(shape), min(shape))
        # A single column has no part that is odd across.
        signs = [(down, across) for down, across in SIGNS if half_side(tall[1], across)]
        try:
            if method == "frame":
                self.blocks.update(framed_blocks(tall, distance, signs))
            else:
                self.blocks.update({pair: dense_block(tall, distance, pair) for pair in signs})
            self.growth = self._growth(workers)
        except ZeroDivisionError:
            self.growth = math.inf

    def _invert(self, sums: Floats) -> Floats:
        """K's inverse times a picture."""
        is_wide = self.shape[0] < self.shape[1]
        tall = sums.T if is_wide else sums
        whole = unfold(self._invert_half(tall, 1), self._invert_half(tall, -1))
        return np.ascontiguousarray(whole.T if is_wide else whole)

    def _invert_half(self, sums: Floats, down: int) -> Floats:
        half = fold(sums, down)
        even = self.blocks[down, 1](fold(half, 1))
        odd = fold(half, -1)
        if odd.size:
            odd = self.blocks[down, -1](odd)
        return unfold(even, odd)

    def _growth(self, workers: int | None) -> float:
        """Two steps of inverse iteration from noise, or infinity if the matrix seems singular.

        A small residual would prove nothing, so the test is to recover a known picture.
        """
        noise = np.random.default_rng(0).standard_normal(self.shape)
        with np.errstate(all="ignore"):
            first = self._invert(noise)
            second = self._invert(first) / math.sqrt(np.einsum("ij,ij->", first, first))
            error = self._invert(diamond_sum(noise, self.distance, workers)) - noise
        if not abs(error).max() < MAX_ERROR:
            return math.inf
        largest_count = cell_counts(self.shape, self.distance, workers).max()
        return float(largest_count * max(abs(first).max(), abs(second).max()))

    def solve(self, blurred: Buffer, out: Buffer, workers: int | None, unit: float = 0) -> bool:
        """It always refines, whatever the unit."""
        pictures = np.frombuffer(blurred.memory()).reshape(-1, *self.shape)
        results = np.frombuffer(out.memory()).reshape(-1, *self.shape)
        peak = float(max(pictures.max(), -pictures.min()))
        if not math.isfinite(peak):
            return False
        # Scaling by a power of two is exact, and keeps every sum in range.
        _, exponent = math.frexp(peak)
        counts = cell_counts(self.shape, self.distance, workers)
        for picture, result in zip(pictures, results, strict=True):
            sums = np.ldexp(picture, -exponent) * counts
            sharp = self._invert(sums)
            sharp += self._invert(sums - diamond_sum(sharp, self.distance, workers))
            with np.errstate(over="ignore"):
                np.ldexp(sharp, exponent, out=result)
        return bool(np.isfinite(results).all())
