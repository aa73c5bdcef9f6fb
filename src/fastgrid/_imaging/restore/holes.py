"""Fill missing pixels smoothly, by the pull–push method.

The picture is halved again and again, by means of its known pixels, until no hole is left. On the
way back up, each missing pixel takes its value from the coarser picture, and is then smoothed.

Each step takes a few rows at a time, so that scratch memory stays small and Ctrl-C gets in.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, with_nan
from fastgrid._imaging.restore.planes import Mask, sums_of_four

CHUNK_PIXELS = 2**20  # in the rows that are taken at a time: 8 MB of doubles
SMOOTHINGS = 3  # at each size, to soften the steps that doubling leaves


def fill(pixels: NDArray[Any], missing: Mask) -> None:
    """Fill the missing pixels in place. If no pixel is known, all become 0."""
    if missing.all():
        pixels[...] = 0
    elif missing.any():
        coarse, coarse_missing = _halved(pixels, missing)
        fill(coarse, coarse_missing)
        for chunk in _row_chunks(pixels.shape):
            rows, cols = np.nonzero(missing[chunk])
            rows += chunk.start
            pixels[rows, cols] = coarse[rows // 2, cols // 2]
        for chunk in _row_chunks(pixels.shape):
            _smooth(pixels, missing, chunk)


def copy_filled(plane: NDArray[Any], out: Floats) -> None:
    """Copy a plane of any type, and fill its NaN and masked pixels."""
    for chunk in _row_chunks(plane.shape):
        out[chunk] = with_nan(plane[chunk])
    fill(out, np.isnan(out))


def _row_chunks(shape: tuple[int, ...]) -> Iterator[slice]:
    """Slices of rows, each of which starts on an even row."""
    rows, cols = shape
    height = 2 * max(CHUNK_PIXELS // (2 * cols), 1)
    return (slice(top, top + height) for top in range(0, rows, height))


def _halved(pixels: NDArray[Any], missing: Mask) -> tuple[NDArray[Any], Mask]:
    """The mean of the known pixels in each square of four, and the squares that have none."""
    shape = [(side + 1) // 2 for side in pixels.shape]
    means = np.empty(shape, pixels.dtype)
    is_empty = np.empty(shape, bool)
    for chunk in _row_chunks(pixels.shape):
        is_known = ~missing[chunk]
        to_even_sides = [(0, side % 2) for side in is_known.shape]
        sums = sums_of_four(np.pad(np.where(is_known, pixels[chunk], 0), to_even_sides))
        counts = sums_of_four(np.pad(is_known.astype(np.uint8), to_even_sides))
        half = slice(chunk.start // 2, chunk.stop // 2)
        means[half] = sums / np.maximum(counts, 1)
        is_empty[half] = counts == 0
    return means, is_empty


def _smooth(pixels: NDArray[Any], missing: Mask, chunk: slice) -> None:
    """Give each missing pixel of some rows the mean of its four neighbours, a few times."""
    rows, cols = np.nonzero(missing[chunk])
    rows += chunk.start
    up = np.maximum(rows - 1, 0)
    down = np.minimum(rows + 1, pixels.shape[0] - 1)
    left = np.maximum(cols - 1, 0)
    right = np.minimum(cols + 1, pixels.shape[1] - 1)
    for _ in range(SMOOTHINGS):
        around = pixels[up, cols] + pixels[down, cols] + pixels[rows, left] + pixels[rows, right]
        pixels[rows, cols] = around / 4
