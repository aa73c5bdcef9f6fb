"""The Fourier transforms of a canvas, which repeats across, and down with its sign changed."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore.fourier import Plane, Waves
from fastgrid._runtime.dispatch import Kernel

if TYPE_CHECKING:
    from fastgrid._imaging.restore import transform
else:
    transform = Kernel("fastgrid._imaging.restore.transform")


class Torus:
    """The smallest fast canvas with at least these sides. Each wave stands for two of its own."""

    def __init__(self, least: list[int], workers: int) -> None:
        half, cols = (
            next(filter(transform.is_fast, itertools.count(side)))
            for side in (-(-least[0] // 2), least[1])
        )
        self.shape, self.workers = (2 * half, cols), workers
        # With Nyquist's frequency as the unit, and shaped to broadcast over the waves.
        self.down, across = (
            ((2 * np.array(transform.turns(*axis)) + 1) % 2 - 1).astype(np.float32)
            for axis in ((half, True), (cols, False))
        )
        self.across = across[:, None]

    def waves(self, pixels: Plane) -> Waves:
        waves = np.empty((len(self.across), len(self.down)), np.complex64)
        transform.forward(pixels, waves.view(np.float32), self.workers)
        return waves

    def pixels(self, waves: Waves) -> Plane:
        pixels = np.empty(self.shape, np.float32)
        transform.inverse(waves.view(np.float32), pixels, self.workers)
        return pixels

    def filtered(self, pixels: Plane, gains: Plane) -> Plane:
        out = np.empty_like(pixels)
        transform.filter(pixels, gains, out, self.workers)
        return out

    def transfer(self, kernel: Floats) -> Waves:
        """The spectrum of a kernel that is centred at half its shape."""
        down, across = (np.arange(side) - side // 2 for side in kernel.shape)
        pixels = np.zeros(self.shape, np.float32)
        pixels[down[:, None], across] = np.where(down[:, None] < 0, -kernel, kernel)
        return self.waves(pixels)

    def dot(self, a: Waves, b: Waves) -> float:
        """That of their pixels."""
        return dot(a.view(np.float32), b.view(np.float32)) / a.size


def dot(a: Plane, b: Plane) -> float:
    """Summed without BLAS, whose threads would compete with ours."""
    return float(np.einsum("...j,...j", a, b).sum(dtype=np.float64))
