"""Half spectra of any shape, for the fit. `numpy.fft` serves: SciPy's takes longer to import than
a small picture does to restore."""

from typing import Any

import numpy as np
from numpy import fft
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats

Plane = NDArray[np.float32]
Waves = NDArray[np.complex64]


def power(waves: Waves) -> Plane:
    squares: Plane = waves.real**2 + waves.imag**2
    return squares


def power_of(pixels: Plane, band: tuple[int, ...]) -> Plane:
    """At the lowest frequencies: as many as a picture of the band's shape has."""
    # With no norm, NumPy takes a path 8 times as slow.
    across = fft.rfft(pixels, norm="ortho")[:, : band[1] // 2 + 1]
    waves = _lowest(fft.fft(across, axis=0, norm="ortho"), band[0])
    return power(waves.astype(np.complex64, copy=False)) * float(pixels.size)


def _lowest(waves: NDArray[Any], count: int) -> NDArray[Any]:
    if count == len(waves):
        return waves
    return waves.take(fft.ifftshift(np.arange(count) - count // 2), axis=0)


def frequencies(shape: tuple[int, ...]) -> tuple[Plane, Plane]:
    """Down and across, of each coefficient, with Nyquist's frequency as the unit."""
    down, across = fft.fftfreq(shape[0], 0.5), fft.rfftfreq(shape[1], 0.5)
    return down.astype(np.float32)[:, None], across.astype(np.float32)


def multiplicities(cols: int) -> Plane:
    """How many of a picture's coefficients each column of its half spectrum stands for."""
    counts = np.full(cols // 2 + 1, 2, np.float32)
    counts[0], counts[(cols + 1) // 2 :] = 1, 1
    return counts


def even_transfer(lags: Floats, shape: tuple[int, ...], band: tuple[int, ...]) -> Floats:
    """The spectrum of an autocorrelation that is wrapped onto a picture, within a band."""
    down, across = (
        (np.arange(size) - size // 2) % side for size, side in zip(lags.shape, shape, strict=True)
    )
    rows = np.zeros((len(lags), shape[1]))
    np.add.at(rows.T, across, lags.T)
    columns = np.zeros((band[1] // 2 + 1, shape[0]), complex)
    np.add.at(columns.T, down, fft.rfft(rows)[:, : len(columns)])
    # A real spectrum needs only half of the lags.
    transfer = fft.hfft(columns[:, : shape[0] // 2 + 1], shape[0])
    return _lowest(transfer.T, band[0])


def autocorrelation(kernel: Floats) -> Floats:
    """Of odd sides, with lag 0 at the centre."""
    shape, axes = [2 * side - 1 for side in kernel.shape], range(kernel.ndim)
    squared = abs(fft.rfftn(kernel, shape, axes)) ** 2
    lags: Floats = fft.fftshift(fft.irfftn(squared, shape, axes))
    return lags
