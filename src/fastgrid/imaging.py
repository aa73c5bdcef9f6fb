"""Blur: which image gave this blurred one?"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastgrid._convolve import blocks
from fastgrid._convolve.stencil import Diamond
from fastgrid._imaging.deblur.select import NotUniqueError, inverse_for
from fastgrid._imaging.diamond import kernel_of
from fastgrid._imaging.restore.psf import Defocus, Gaussian, Motion, as_kernel
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.threads import thread_count
from fastgrid._validation import (
    Floats,
    any_array,
    as_array,
    as_count,
    as_length,
    as_output,
    as_workers,
    is_native,
)

__all__ = [
    "Defocus",
    "Gaussian",
    "Motion",
    "NotUniqueError",
    "blur",
    "deblur",
    "find_blur",
    "restore",
]


def blur(
    image: ArrayLike,
    distance: int,
    *,
    channel_axis: int | None = None,
    dtype: DTypeLike = np.float64,
    out: NDArray[Any] | None = None,
    workers: int | None = None,
) -> Floats:
    """The mean over the cells of the image within a Manhattan distance.

    Parameters
    ----------
    image : array_like, 2-D or 3-D
        Any real dtype. NaN, infinity and masked cells are errors.
    distance : int
        0 or more.
    channel_axis : int, optional
        Needed for 3-D input: -1 for RGB, 0 for a stack.
    dtype, out
        As for `disk_sum`.
    workers : int, optional
        Threads; by default, the CPUs that the process may use. The result does not depend on it.

    Returns
    -------
    ndarray
        The means, in the image's shape.

    Raises
    ------
    ValueError
        If a cell is not finite, or an argument is out of its range.

    Examples
    --------
    >>> blur([[6, 0, 3]], 1)
    array([[3. , 3. , 1.5]])
    """
    array, distance = any_array(image, "image"), as_count(distance, "distance")
    planes, workers = _planes(array, "image", channel_axis), as_workers(workers)
    stencil, result = Diamond(planes.shape[1:], distance), as_output(out, dtype, array)
    # A photograph's colours can be blurred as they lie, and integers need no check.
    if channel_axis in (-1, 2) and array.dtype.kind != "f" and _packed(array) and _packed(result):
        lines, means = array.reshape(len(array), -1), result.reshape(len(array), -1)
        if blocks.write_native(lines, stencil, means, True, workers, None, len(planes)) is not None:
            return result
    for plane, means in zip(planes, _planes(result, "out", channel_axis), strict=True):
        try:
            missing = blocks.write(plane, stencil, means, True, workers)
        except ValueError:
            _check_finite(plane, "image")
            raise
        if missing:
            _check_finite(plane, "image")
    return result


def _packed(array: NDArray[Any]) -> bool:
    return is_native(array) and array.flags.c_contiguous


def deblur(
    blurred: ArrayLike,
    distance: int,
    *,
    channel_axis: int | None = None,
    workers: int | None = None,
) -> Floats:
    """The exact inverse of `blur`, for exact data.

    It amplifies any error in the input, so use `restore` on rounded or noisy pictures. The first
    call on a shape factors it, and later calls reuse the factors.

    Parameters
    ----------
    blurred : array_like, 2-D or 3-D
        What `blur` gave.
    distance, channel_axis, workers
        As for `blur`.

    Returns
    -------
    ndarray of float64
        The image with that blur.

    Raises
    ------
    NotUniqueError
        If different images of this shape have the same blur.
    ValueError
        If the shape's factors would pass the size limit.

    Examples
    --------
    >>> deblur([[3, 3, 1.5]], 1)
    array([[6., 0., 3.]])
    """
    planes = _planes(blurred, "blurred", channel_axis)
    _, rows, cols = planes.shape
    workers = as_workers(workers)
    inverse = inverse_for(rows, cols, as_count(distance, "distance"), workers)
    if planes.dtype == np.float64 and planes.flags.c_contiguous and planes.flags.aligned:
        packed, out = planes, np.empty(planes.shape)
    else:
        packed = out = planes.astype(np.float64, order="C")
    stacks = Buffer(packed.reshape(-1, cols)), Buffer(out.reshape(-1, cols))
    if math.isnan(inverse.solve(*stacks, workers)):
        _check_finite(planes, "blurred")
        raise ValueError("blurred is so large that its inverse overflows float64")
    return _in_layout(out, channel_axis)


def restore(
    blurred: ArrayLike,
    distance: int | None = None,
    *,
    psf: Defocus | Gaussian | Motion | ArrayLike | None = None,
    noise: float | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
) -> Floats:
    """Estimate the sharp picture behind a blurred and noisy one.

    With neither `distance` nor `psf`, the blur is the one that `find_blur` finds. The scene is
    taken to go on beyond the frame.

    Parameters
    ----------
    blurred : array_like, 2-D or 3-D
        Any real dtype. NaN and masked pixels are missing, and are filled in.
    distance : int, optional
        Of the diamond of `blur`.
    psf : Defocus, Gaussian, Motion or 2-D array_like, optional
        An array is as for `scipy.signal.convolve`, centred at ``shape // 2``, at any scale.
    noise : float, optional
        The least standard deviation of the noise, in the picture's units. It is estimated. A
        value above 0 also turns off the check that the blur fits the picture.
    channel_axis, workers
        As for `blur`.

    Returns
    -------
    ndarray of float64
        On the input's scale, and not clipped.

    Raises
    ------
    ValueError
        If no blur is given or found, or the picture plainly contradicts the one given. Also if
        `psf` is empty, not finite, larger than the picture or has no positive sum.

    Examples
    --------
    >>> restore(np.full((3, 3), 100), psf=Defocus(1))[0]
    array([100., 100., 100.])
    """
    from fastgrid._imaging.restore import find, tiles

    planes, threads = _photograph(blurred, channel_axis), thread_count(as_workers(workers))
    if (noise := 0 if noise is None else as_length(noise, "noise")) == math.inf:
        raise ValueError("noise must be finite")
    if distance is not None and psf is not None:
        raise ValueError("give distance or psf, not both")
    if distance is not None:
        distance = as_count(distance, "distance")
        # A diamond that covers the picture from every cell leaves only the mean to recover.
        kernel = kernel_of(planes.shape[1:], distance * (distance < sum(planes.shape[1:]) - 2))
    else:
        if (chosen := psf) is None:
            tiles.observer.get()(chosen := find.required_blur(planes))
        kernel = as_kernel(chosen, planes.shape[1:])

    def check() -> None:
        if not noise and (distance is not None or psf is not None):
            find.check_blur(planes, kernel)

    shape = list(planes.shape[1:])
    if channel_axis is not None:
        shape.insert(int(channel_axis) % 3, len(planes))
    result = np.zeros(shape)
    out = _planes(result, "", channel_axis)
    # Without a blur, nothing but the caller's word tells noise from detail.
    if kernel.size == 1 and (distance or not noise):
        for plane, copy in zip(planes, out, strict=True):
            tiles.copy_filled(plane, copy)
    else:
        tiles.restore_planes(
            planes, tiles.Problem(kernel, noise, bool(distance)), out, threads, check
        )
    return result


def find_blur(
    blurred: ArrayLike, *, channel_axis: int | None = None, workers: int | None = None
) -> Defocus | Motion | None:
    """Find the defocus or the straight motion that blurred a picture, from its spectrum.

    Parameters
    ----------
    blurred, channel_axis, workers
        As for `restore`. The channels share one blur.

    Returns
    -------
    Defocus, Motion or None
        None for a sharp picture, and for one whose blur is neither of those.

    Raises
    ------
    ValueError
        If the picture holds infinity, or has no pixel with data.

    Examples
    --------
    >>> from scipy.signal import convolve
    >>> scene = np.random.default_rng(0).random((200, 200))
    >>> round(find_blur(convolve(scene, Defocus(4).kernel(), "valid")).radius)
    4
    """
    from fastgrid._imaging.restore import find

    as_workers(workers)
    return find.find_blur(_photograph(blurred, channel_axis))


def _photograph(blurred: object, channel_axis: int | None) -> NDArray[Any]:
    planes = _planes(blurred, "blurred", channel_axis, may_miss=True)
    for plane in planes if planes.dtype.kind == "f" or type(planes) is not np.ndarray else ():
        if np.isinf(plane).any():
            raise ValueError("blurred holds infinity")
        if not np.ma.filled(plane == plane, False).any():
            raise ValueError("blurred has no pixel with data")
    return planes


def _planes(
    image: object, name: str, channel_axis: int | None, may_miss: bool = False
) -> NDArray[Any]:
    """A view with the channels first."""
    array = any_array(image, name)
    if type(array) is not np.ndarray and not may_miss:
        raise ValueError(f"{name} has masked cells; fill them first")
    if channel_axis is None:
        if array.ndim == 3:
            raise ValueError(f"{name} is 3-D, so give channel_axis: -1 for RGB, 0 for a stack")
        return as_array(array, name)[None]
    if as_count(channel_axis, "channel_axis", -3) > 2:
        raise ValueError(f"channel_axis must be an axis of a 3-D array, not {channel_axis}")
    return np.moveaxis(as_array(array, f"{name}, given channel_axis,", 3), int(channel_axis), 0)


def _in_layout(planes: Floats, channel_axis: int | None) -> Floats:
    if channel_axis is None:
        return planes[0]  # type: ignore[no-any-return]
    return np.ascontiguousarray(np.moveaxis(planes, 0, int(channel_axis)))


def _check_finite(array: NDArray[Any], name: str) -> None:
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds {'NaN' if np.isnan(array).any() else 'infinity'}") from None
