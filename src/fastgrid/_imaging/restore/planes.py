"""The solver's kinds of array, and the small operations on them that its modules share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, Slices

Plane = NDArray[np.float32]  # a real value for each pixel, or for each frequency
Mask = NDArray[np.bool_]
Spectrum = NDArray[np.complex64]  # Fourier coefficients


class Frequencies(NamedTuple):
    """The frequency of each coefficient of a spectrum, with Nyquist's as the unit.

    One of the two is a row and the other a column, so together they broadcast over the spectrum.
    """

    down: Plane
    across: Plane


def power(spectrum: Spectrum) -> Plane:
    squares: Plane = spectrum.real**2 + spectrum.imag**2
    return squares


def dot(a: Plane, b: Plane) -> float:
    """The inner product. It avoids BLAS, whose threads would compete with ours."""
    return float(np.einsum("...j,...j", a, b).sum(dtype=np.float64))


def interior(shape: tuple[int, ...], kernel: Floats) -> Slices:
    """The pixels of a picture whose blur takes in nothing from beyond it."""
    rows, cols = shape
    down, across = (side // 2 for side in kernel.shape)
    return slice(down, rows - down), slice(across, cols - across)


def sums_of_four(pixels: NDArray[Any]) -> NDArray[Any]:
    """The sum of each square of 2×2 pixels. An odd last row or column is left out."""
    pairs = pixels[:-1:2] + pixels[1::2]
    sums: NDArray[Any] = pairs[:, :-1:2] + pairs[:, 1::2]
    return sums


def some_rows(pixels: NDArray[Any], most: int) -> NDArray[Any]:
    """A view of evenly spaced rows, for a statistic that does not need them all."""
    return pixels[:: 1 + len(pixels) // most]
