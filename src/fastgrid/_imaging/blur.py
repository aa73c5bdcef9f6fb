"""The means over a diamond: by running sums where they serve, or else by convolution."""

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
    if _suits_running_sums(planes, distance):
        _write_by_running_sums(planes, distance, out, workers)
    else:
        _write_by_stencil(planes, Diamond(planes.shape[1:], distance), out, workers)


def _suits_running_sums(planes: NDArray[Any], distance: int) -> bool:
    if planes.dtype.kind != "u" or planes.itemsize > 2 or not planes.dtype.isnative:
        return False
    largest_sum = 2 * (distance + 2) ** 2 * (1 << 8 * planes.itemsize)
    return largest_sum < 2**31 and LEAST_RUNNING_DISTANCE <= distance <= min(planes.shape[1:])


def _write_by_running_sums(
    planes: NDArray[Any], distance: int, out: Floats, workers: int | None
) -> None:
    if _are_interleaved(planes, out):
        pixels, means = _whole_rows(planes), _whole_rows(out)
        running_sums.write_means(Buffer(pixels), len(planes), distance, Buffer(means), workers)
        return
    for plane, means in zip(planes, out, strict=True):
        pixels = np.require(plane, requirements=["C", "ALIGNED"])
        running_sums.write_means(Buffer(pixels), 1, distance, Buffer(means), workers)


def _write_by_stencil(
    planes: NDArray[Any], stencil: Diamond, out: Floats, workers: int | None
) -> None:
    if _are_interleaved(planes, out):
        pixels, means = _whole_rows(planes), _whole_rows(out)
        outcome = blocks.write_native(pixels, stencil, means, True, workers, None, len(planes))
        if outcome is not None:  # The engine takes several channels at once only for some stencils.
            return
    for plane, means in zip(planes, out, strict=True):
        try:
            has_missing = blocks.write(plane, stencil, means, True, workers)
        except ValueError:
            check_finite(plane, "image")  # If infinity is the cause, this names the argument.
            raise
        if has_missing:
            check_finite(plane, "image")


def _are_interleaved(planes: NDArray[Any], out: Floats) -> bool:
    """Whether the channels of each pixel lie side by side, and can be blurred as they lie."""
    if len(planes) == 1 or planes.dtype.kind == "f":  # Floats are checked for NaN plane by plane.
        return False
    return (
        is_native(planes)
        and planes.transpose(1, 2, 0).flags.c_contiguous
        and out.transpose(1, 2, 0).flags.c_contiguous
    )


def _whole_rows(planes: NDArray[Any]) -> NDArray[Any]:
    """A 2-D view of interleaved planes, in which a row holds all the channels of its pixels."""
    return planes.transpose(1, 2, 0).reshape(planes.shape[1], -1)
