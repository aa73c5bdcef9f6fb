"""Half spectra of any shape, for the fit. `numpy.fft` serves: SciPy's takes longer to import than
a small picture does to restore."""

import numpy as np
from numpy import fft
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats

Plane = NDArray[np.float32]
Waves = NDArray[np.complex64]


def power_of(pixels: Plane) -> Plane:
    waves = fft.rfft2(pixels, norm="ortho")  # With no norm, NumPy takes a path 8 times as slow.
    power: Plane = ((waves.real**2 + waves.imag**2) * pixels.size).astype(np.float32, copy=False)
    return power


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
    np.add.at(spectra, down, fft.rfft(rows))
    transfer: NDArray[np.complex128] = fft.fft(spectra, axis=0)
    return transfer


def autocorrelation(kernel: Floats) -> Floats:
    """Of odd sides, with lag 0 at the centre."""
    shape, axes = [2 * side - 1 for side in kernel.shape], range(kernel.ndim)
    power = abs(fft.rfftn(kernel, shape, axes)) ** 2
    lags: Floats = fft.fftshift(fft.irfftn(power, shape, axes))
    return lags
