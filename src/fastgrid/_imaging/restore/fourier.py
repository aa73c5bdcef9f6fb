"""Fourier transforms of any shape, for the periodogram.

A real picture's spectrum is symmetric, so these work on the half that `numpy.fft.rfft2` gives.
They use `numpy.fft` because SciPy's takes longer to import than a small picture does to restore.

Some take a `reduced` shape as well as the picture's. They then give only the lowest frequencies:
as many as a picture of the reduced shape has.
"""

from typing import Any

import numpy as np
from numpy import fft
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore.planes import Frequencies, Plane, power


def frequencies_of(shape: tuple[int, ...]) -> Frequencies:
    rows, cols = shape
    down = fft.fftfreq(rows, 0.5).astype(np.float32)
    across = fft.rfftfreq(cols, 0.5).astype(np.float32)
    return Frequencies(down[:, None], across)


def multiplicities(cols: int) -> Plane:
    """How many of a picture's coefficients each column of its half spectrum stands for."""
    counts = np.ones(cols // 2 + 1, np.float32)
    counts[1 : (cols + 1) // 2] = 2  # Only frequency 0 and Nyquist's have no mirror image.
    return counts


def power_spectrum(pixels: Plane, reduced: tuple[int, ...]) -> Plane:
    rows, cols = reduced
    # With no norm, NumPy takes a path 8 times as slow. The last line undoes the norm.
    along_rows = fft.rfft(pixels, norm="ortho")[:, : cols // 2 + 1]
    spectrum = _lowest_rows(fft.fft(along_rows, axis=0, norm="ortho"), rows)
    return power(spectrum.astype(np.complex64, copy=False)) * float(pixels.size)


def autocorrelation(kernel: Floats) -> Floats:
    """It has odd sides, with lag 0 at the centre."""
    shape = [2 * side - 1 for side in kernel.shape]
    squared = abs(fft.rfft2(kernel, shape)) ** 2
    lags: Floats = fft.fftshift(fft.irfft2(squared, shape))
    return lags


def spectrum_of_lags(lags: Floats, shape: tuple[int, ...], reduced: tuple[int, ...]) -> Floats:
    """The spectrum of an autocorrelation that is wrapped onto a picture of this shape."""
    rows, cols = shape
    lag_rows, lag_cols = lags.shape
    # Only a few rows hold lags, so they are transformed before the rest are put in.
    wrapped_rows = np.zeros((lag_rows, cols))
    np.add.at(wrapped_rows.T, centred_offsets(lag_cols) % cols, lags.T)
    along_rows = fft.rfft(wrapped_rows)[:, : reduced[1] // 2 + 1]

    wrapped_cols = np.zeros((along_rows.shape[1], rows), complex)
    np.add.at(wrapped_cols.T, centred_offsets(lag_rows) % rows, along_rows)
    # The spectrum is real, so half of the lags determine it.
    spectrum = fft.hfft(wrapped_cols[:, : rows // 2 + 1], rows)
    return _lowest_rows(spectrum.T, reduced[0])


def centred_offsets(side: int) -> NDArray[np.intp]:
    """The offset of each place along a kernel's side from its centre."""
    return np.arange(side) - side // 2


def tukey(side: int, taper: float) -> Plane:
    """Tukey's window, which fades out over the share `taper` of each end."""
    position = (np.arange(side, dtype=np.float32) + 0.5) / side
    depth = np.minimum(position, 1 - position) / taper
    window: Plane = np.sin(np.pi / 2 * np.minimum(depth, 1)) ** 2
    return window


def _lowest_rows(spectrum: NDArray[Any], count: int) -> NDArray[Any]:
    if count == len(spectrum):
        return spectrum
    return spectrum.take(fft.ifftshift(centred_offsets(count)), axis=0)
