"""Fill missing pixels smoothly, from ever coarser means of the others.

Each step takes a band of rows at a time, so that scratch memory stays small and Ctrl-C gets in.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

BAND_PIXELS = 2**20
SMOOTHINGS = 3


def bands(shape: tuple[int, ...]) -> Iterator[slice]:
    """Each starts on an even row."""
    height = 2 * max(BAND_PIXELS // (2 * shape[1]), 1)
    return (slice(top, top + height) for top in range(0, shape[0], height))


def fill(pixels: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    """In place. With no known pixel, all are 0."""
    if missing.all():
        pixels[...] = 0
    elif missing.any():
        coarse = fill(*_halved(pixels, missing))
        for band in bands(pixels.shape):
            rows, cols = np.nonzero(missing[band])
            pixels[band][rows, cols] = coarse[(band.start + rows) // 2, cols // 2]
        for band in bands(pixels.shape):
            _smooth(pixels, band.start, missing[band])
    return pixels


def _halved(pixels: NDArray[Any], missing: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The mean of the known pixels in each square of four, and where there is none."""
    shape = [(side + 1) // 2 for side in pixels.shape]
    means, is_empty = np.empty(shape, pixels.dtype), np.empty(shape, bool)
    for band in bands(pixels.shape):
        both = np.stack([np.where(missing[band], 0, pixels[band]), ~missing[band]])
        both = np.pad(both, [(0, 0), *((0, side % 2) for side in both.shape[1:])])
        pairs = both[:, ::2] + both[:, 1::2]
        sums, counts = pairs[..., ::2] + pairs[..., 1::2]
        half = slice(band.start // 2, band.stop // 2)
        means[half], is_empty[half] = sums / np.maximum(counts, 1), counts == 0
    return means, is_empty


def _smooth(pixels: NDArray[Any], top: int, missing: NDArray[np.bool_]) -> None:
    """Give each missing pixel of a band the mean of its four neighbours, a few times."""
    rows, cols = np.nonzero(missing)
    rows += top
    up, down = np.maximum(rows - 1, 0), np.minimum(rows + 1, pixels.shape[0] - 1)
    left, right = np.maximum(cols - 1, 0), np.minimum(cols + 1, pixels.shape[1] - 1)
    for _ in range(SMOOTHINGS):
        around = pixels[up, cols] + pixels[down, cols] + pixels[rows, left] + pixels[rows, right]
        pixels[rows, cols] = around / 4
