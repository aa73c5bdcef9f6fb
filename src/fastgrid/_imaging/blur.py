"""The means over a diamond: by running sums where they serve, and else by the disk's kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, check_finite, is_native
from fastgrid._convolve import blocks
from fastgrid._convolve.stencil import Diamond
from fastgrid._imaging import running_sums
from fastgrid._runtime.buffer import Buffer

LEAST_RUNNING_DISTANCE = 6  # Below it, sliding the offset table is as fast.


def write_blur(planes: NDArray[Any], distance: int, out: Floats, workers: int | None) -> None:
    """Both arrays have their channels first, however they lie in memory."""
    if _write_interleaved(planes, distance, out, workers):
        return
    if _suits_running_sums(planes, distance):
        for plane, means in zip(planes, out, strict=True):
            pixels = np.require(plane, requirements=["C", "ALIGNED"])
            running_sums.write_means(Buffer(pixels), 1, distance, Buffer(means), workers)
        return
    stencil = Diamond(planes.shape[1:], distance)
    for plane, means in zip(planes, out, strict=True):
        try:
            missing = blocks.write(plane, stencil, means, True, workers)
        except ValueError:
            check_finite(plane, "image")
            raise
        if missing:
            check_finite(plane, "image")


def _write_interleaved(
    planes: NDArray[Any], distance: int, out: Floats, workers: int | None
) -> bool:
    """Blur a photograph's colours as they lie, side by side. False if that cannot be done."""
    channels, rows, cols = planes.shape
    if channels == 1 or planes.dtype.kind == "f":  # Only integers need no check for NaN.
        return False
    image, means = planes.transpose(1, 2, 0), out.transpose(1, 2, 0)
    if not (is_native(image) and image.flags.c_contiguous and means.flags.c_contiguous):
        return False
    image, means = image.reshape(rows, -1), means.reshape(rows, -1)
    if _suits_running_sums(planes, distance):
        running_sums.write_means(Buffer(image), channels, distance, Buffer(means), workers)
        return True
    stencil = Diamond((rows, cols), distance)
    return blocks.write_native(image, stencil, means, True, workers, None, channels) is not None


def _suits_running_sums(planes: NDArray[Any], distance: int) -> bool:
    if planes.dtype.kind != "u" or planes.itemsize > 2 or not planes.dtype.isnative:
        return False
    fits_int32 = 2 * (distance + 2) ** 2 * 256**planes.itemsize < 2**31
    return bool(fits_int32 and LEAST_RUNNING_DISTANCE <= distance <= min(planes.shape[1:]))
