"""The fast Fourier transforms that the solver spends its time in, around transform.pyx.

A Fourier transform takes its picture to repeat, as on a torus. These take it to repeat across as
usual, but down with its sign changed (a skew-circular convolution). That lets the lower half of
the picture serve as the imaginary part of the upper half, so a real picture costs one complex
transform of half its size. Each coefficient stands for itself and its conjugate.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats
from fastgrid._fft.schedule import next_fast_length
from fastgrid._imaging.restore.fourier import centred_offsets
from fastgrid._imaging.restore.planes import Frequencies, Plane, Spectrum, dot
from fastgrid._runtime.dispatch import Kernel

if TYPE_CHECKING:
    from fastgrid._imaging.restore import transform
else:
    transform = Kernel("fastgrid._imaging.restore.transform")

LENGTH_UNIT = 16  # A transform takes whole vectors, and the widest has so many lanes.


class Torus:
    """The transforms of the smallest fast shape that has at least the given sides.

    A spectrum has a row for each frequency across and a column for each frequency down. They are
    in no simple order, so `frequencies` tells which is which.
    """

    def __init__(self, least_shape: Sequence[int], workers: int) -> None:
        least_rows, least_cols = least_shape
        half_rows = next_fast_length((least_rows + 1) // 2, LENGTH_UNIT)
        cols = next_fast_length(least_cols, LENGTH_UNIT)
        self.shape = 2 * half_rows, cols
        self.workers = workers
        down = _signed_frequencies(transform.frequencies(half_rows, True))
        across = _signed_frequencies(transform.frequencies(cols, False))
        self.frequencies = Frequencies(down, across[:, None])

    def spectrum(self, pixels: Plane) -> Spectrum:
        rows, cols = self.shape
        spectrum = np.empty((cols, rows // 2), np.complex64)
        transform.forward(pixels, spectrum.view(np.float32), self.workers)
        return spectrum

    def pixels(self, spectrum: Spectrum) -> Plane:
        pixels = np.empty(self.shape, np.float32)
        transform.inverse(spectrum.view(np.float32), pixels, self.workers)
        return pixels

    def filtered(self, pixels: Plane, gains: Plane) -> Plane:
        """The pixels, with each frequency multiplied by its real gain."""
        out = np.empty_like(pixels)
        transform.filter(pixels, gains, out, self.workers)
        return out

    def transfer(self, kernel: Floats | Plane) -> Spectrum:
        """The transfer function of a kernel that is centred at half its shape."""
        down, across = _offsets(kernel.shape)
        pixels = np.zeros(self.shape, np.float32)
        pixels[down, across] = np.where(down < 0, -kernel, kernel)
        return self.spectrum(pixels)

    def kernel(self, transfer: Spectrum, shape: Sequence[int]) -> Plane:
        """The kernel of a transfer function, cut to a shape."""
        down, across = _offsets(shape)
        kernel = self.pixels(transfer)[down, across]
        return np.where(down < 0, -kernel, kernel)

    def dot(self, a: Spectrum, b: Spectrum) -> float:
        """The inner product of two pictures, from their spectra."""
        return dot(a.view(np.float32), b.view(np.float32)) / a.size


class Convolution:
    """The blur of pictures of one shape that have only darkness around them."""

    def __init__(self, shape: tuple[int, ...], kernel: Floats, workers: int) -> None:
        rows, cols = shape
        kernel_rows, kernel_cols = kernel.shape
        self._torus = Torus((rows + kernel_rows // 2, cols + kernel_cols // 2), workers)
        self._transfer = self._torus.transfer(kernel)
        self._frame = np.s_[:rows, :cols]
        self._padded = np.zeros(self._torus.shape, np.float32)

    def forward(self, pixels: Plane) -> Plane:
        return self._filtered(pixels, self._transfer)

    def adjoint(self, pixels: Plane) -> Plane:
        return self._filtered(pixels, self._transfer.conj())

    def _filtered(self, pixels: Plane, transfer: Spectrum) -> Plane:
        self._padded[self._frame] = pixels
        spectrum = self._torus.spectrum(self._padded) * transfer
        return self._torus.pixels(spectrum)[self._frame]


def _signed_frequencies(cycles: list[float]) -> Plane:
    """From cycles a pixel, between 0 and 1, to units of Nyquist's frequency, between -1 and 1."""
    return np.array((2 * np.array(cycles) + 1) % 2 - 1, np.float32)


def _offsets(shape: Sequence[int]) -> tuple[NDArray[np.intp], ...]:
    rows, cols = shape
    return np.ix_(centred_offsets(rows), centred_offsets(cols))
