"""The whole of `restore`: settle the blur, set a frame aside, solve, and check the result.

The solver is in restore/. The search for a blur, and the check, are in find/.
"""

import math
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.diamond import kernel_of
from fastgrid._imaging.find import check
from fastgrid._imaging.find.patches import LEAST_SIDE
from fastgrid._imaging.psf import Shake, as_kernel
from fastgrid._imaging.restore.frames import inside_frame
from fastgrid._imaging.restore.holes import copy_filled
from fastgrid._imaging.restore.noise import shake_noise
from fastgrid._imaging.restore.tiles import Problem, Progress, restore_planes

# A picture's side must hold so many widths of the kernel. With fewer, a tenth of the results on the
# tuning pictures of bench/photographs.py were worse than their inputs.
LEAST_KERNEL_WIDTHS = 2.5


class Request(NamedTuple):
    problem: Problem
    is_forced: bool  # The caller stated a noise, so the picture is restored whatever its size.
    is_checked: bool  # The result must not contradict the blur.


def for_diamond(planes: NDArray[Any], distance: int, noise: float) -> Request:
    rows, cols = planes.shape[1:]
    is_forced = noise > 0
    if distance >= rows + cols - 2:
        # The diamond covers the picture from every cell, so only the mean is left to recover.
        distance = 0
        is_forced = False
    problem = Problem(kernel_of((rows, cols), distance), noise, may_end=distance > 0)
    return Request(problem, is_forced, is_checked=not is_forced)


def for_psf(planes: NDArray[Any], psf: object, noise: float) -> Request:
    kernel = as_kernel(psf, planes.shape[1:])
    is_forced = noise > 0
    if isinstance(psf, Shake):
        noise = max(noise, shake_noise(planes))
    return Request(Problem(kernel, noise, may_end=False), is_forced, is_checked=not is_forced)


def for_unknown_blur(planes: NDArray[Any], noise: float, workers: int) -> Request:
    blur = check.find_blur(planes, workers)
    if blur is None:
        raise ValueError(check.NO_BLUR_FOUND)
    request = for_psf(planes, blur, noise)
    if isinstance(blur, Shake):  # The check may show that it was estimated the wrong way round.
        return request
    return request._replace(is_checked=False)  # The check could only find the same blur again.


def write_restored(
    planes: NDArray[Any], request: Request, out: Floats, workers: int, progress: Progress | None
) -> None:
    """Both arrays have their channels first, and `out` starts as zeros."""
    kernel = request.problem.kernel
    inside = inside_frame(planes)
    picture = planes[inside]
    has_work = request.is_forced or _can_restore(picture.shape[1:], kernel)
    has_frame = picture.shape != planes.shape
    if has_frame or not has_work:
        for plane, copy in zip(planes, out, strict=True):
            copy_filled(plane, copy)
    if not has_work:
        return
    restored = out[inside]
    if has_frame:
        restored[...] = 0

    if request.is_checked:
        with check.checking(picture, restored, kernel, workers):
            restore_planes(picture, request.problem, restored, workers, progress)
    else:
        restore_planes(picture, request.problem, restored, workers, progress)


def _can_restore(shape: tuple[int, ...], kernel: Floats) -> bool:
    """Whether there is a blur, and enough of a picture to fit its scene and its noise.

    A tiny or thin picture is quietly left as it is. For any other, too large a blur is an error.
    """
    if kernel.size == 1:  # Without a blur, only the caller's word can tell noise from detail.
        return False
    sides = zip(kernel.shape, shape, strict=True)
    is_cramped = any(width > 1 and LEAST_KERNEL_WIDTHS * width > side for width, side in sides)
    if is_cramped and min(shape) >= LEAST_SIDE:
        raise ValueError(
            f"the blur has shape {kernel.shape}, which is too large for a picture of {shape}: "
            f"restoring it could do harm. {check.HOW_TO_GO_ON}"
        )
    return not is_cramped and math.prod(shape) >= LEAST_SIDE**2
