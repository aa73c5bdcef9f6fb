"""Real transforms of whole pictures, each on one thread: `scipy.fft`'s pool fails after a fork."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from fastgrid._validation import Floats

Plane = NDArray[np.float32]
Waves = NDArray[np.complex64]


def to_waves(pixels: Plane) -> Waves:
    waves: Waves = fft.rfft2(pixels, workers=1)
    return waves


def to_pixels(waves: Waves | Plane, shape: tuple[int, ...]) -> Plane:
    """It may overwrite `waves`."""
    columns = fft.ifft(waves, axis=0, overwrite_x=True, workers=1)
    pixels: Plane = fft.irfft(columns, shape[1], overwrite_x=True, workers=1)
    return pixels


def fast_side(least: int) -> int:
    return int(fft.next_fast_len(least, real=True))


def frequencies(shape: tuple[int, ...]) -> tuple[Plane, Plane]:
    """Down and across, of each coefficient, with Nyquist's frequency as the unit."""
    down, across = fft.fftfreq(shape[0], 0.5), fft.rfftfreq(shape[1], 0.5)
    return down.astype(np.float32)[:, None], across.astype(np.float32)


def multiplicities(cols: int) -> Plane:
    """How many of a picture's coefficients each column of its half spectrum stands for."""
    counts = np.full(cols // 2 + 1, 2, np.float32)
    counts[0], counts[(cols + 1) // 2 :] = 1, 1
    return counts


def transfer_of(kernel: Floats, shape: tuple[int, ...]) -> NDArray[np.complex128]:
    """The spectrum of a kernel that is centred at half its shape, wrapped onto a canvas."""
    down, across = (
        (np.arange(size) - size // 2) % side for size, side in zip(kernel.shape, shape, strict=True)
    )
    rows, spectra = (
        np.zeros((len(kernel), shape[1])),
        np.zeros((shape[0], shape[1] // 2 + 1), complex),
    )
    np.add.at(rows.T, across, kernel.T)
    np.add.at(spectra, down, fft.rfft(rows, workers=1))
    transfer: NDArray[np.complex128] = fft.fft(spectra, axis=0, overwrite_x=True, workers=1)
    return transfer


def autocorrelation(kernel: Floats) -> Floats:
    """Of odd sides, with lag 0 at the centre."""
    shape = [2 * side - 1 for side in kernel.shape]
    power = abs(fft.rfftn(kernel, shape, workers=1)) ** 2
    lags: Floats = fft.fftshift(fft.irfftn(power, shape, workers=1))
    return lags
