"""The Fourier transforms of a canvas, which repeats across, and down with its sign changed."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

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

    def transfer(self, kernel: Floats | Plane) -> Waves:
        """The spectrum of a kernel that is centred at half its shape."""
        down, across = _offsets(kernel.shape)
        pixels = np.zeros(self.shape, np.float32)
        pixels[down, across] = np.where(down < 0, -kernel, kernel)
        return self.waves(pixels)

    def window(self, transfer: Waves, shape: Sequence[int]) -> Plane:
        """The inverse of `transfer`, cut to a shape."""
        down, across = _offsets(shape)
        kernel = self.pixels(transfer)[down, across]
        return np.where(down < 0, -kernel, kernel)

    def dot(self, a: Waves, b: Waves) -> float:
        """That of their pixels."""
        return dot(a.view(np.float32), b.view(np.float32)) / a.size


class Convolution:
    """The blur of a picture that has only darkness around it."""

    def __init__(self, shape: tuple[int, ...], kernel: Floats, workers: int) -> None:
        self.torus = Torus(np.add(shape, np.array(kernel.shape) // 2).tolist(), workers)
        self.transfer = self.torus.transfer(kernel)
        self.frame = np.s_[: shape[0], : shape[1]]
        self.canvas = np.zeros(self.torus.shape, np.float32)

    def forward(self, pixels: Plane) -> Plane:
        return self._filtered(pixels, self.transfer)

    def adjoint(self, pixels: Plane) -> Plane:
        return self._filtered(pixels, self.transfer.conj())

    def _filtered(self, pixels: Plane, transfer: Waves) -> Plane:
        self.canvas[self.frame] = pixels
        return self.torus.pixels(self.torus.waves(self.canvas) * transfer)[self.frame]


def _offsets(shape: Sequence[int]) -> tuple[NDArray[np.intp], ...]:
    return np.ix_(*(np.arange(side) - side // 2 for side in shape))


def dot(a: Plane, b: Plane) -> float:
    """Summed without BLAS, whose threads would compete with ours."""
    return float(np.einsum("...j,...j", a, b).sum(dtype=np.float64))
