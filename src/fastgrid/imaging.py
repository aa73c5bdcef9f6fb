"""Blur: which image gave this diamond-mean blur?"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgrid._convolve import blocks
from fastgrid._convolve.stencil import Diamond
from fastgrid._imaging.deblur.select import NotUniqueError, inverse_for
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.threads import thread_count
from fastgrid._validation import Floats, any_array, as_array, as_count, as_length, as_workers

__all__ = ["NotUniqueError", "blur", "deblur", "restore"]


def blur(
    image: ArrayLike, distance: int, *, channel_axis: int | None = None, workers: int | None = None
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
    workers : int, optional
        Threads; by default, the CPUs that the process may use. The result does not depend on it.

    Returns
    -------
    ndarray of float64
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
    planes = _planes(image, "image", channel_axis)
    stencil, workers = (
        Diamond(planes.shape[1:], as_count(distance, "distance")),
        as_workers(workers),
    )
    out = np.empty(planes.shape)
    for plane, result in zip(planes, out, strict=True):
        try:
            missing = blocks.write(plane, stencil, result, True, workers)
        except ValueError:
            _check_finite(plane, "image")
            raise
        if missing:
            _check_finite(plane, "image")
    return _in_layout(out, channel_axis)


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
    distance: int,
    *,
    noise: float | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
) -> Floats:
    """Estimate the picture behind a rounded or noisy `blur`, of any shape.

    Parameters
    ----------
    blurred, distance, channel_axis, workers
        As for `deblur`.
    noise : float, optional
        The least standard deviation of the noise, in the image's units. It is estimated.

    Returns
    -------
    ndarray of float64
        On the input's scale, and not clipped.

    Raises
    ------
    ValueError
        As for `blur`.

    Examples
    --------
    >>> restore(np.full((2, 3), 100), 1)
    array([[100., 100., 100.],
           [100., 100., 100.]])
    """
    from fastgrid._imaging.restore.solve import restore_plane

    planes = _planes(blurred, "blurred", channel_axis)
    distance, threads = as_count(distance, "distance"), thread_count(as_workers(workers))
    if noise is not None and (noise := as_length(noise, "noise")) == math.inf:
        raise ValueError("noise must be finite")
    _check_finite(planes, "blurred")
    out = planes.astype(np.float64, order="C")
    for plane in out:
        plane[...] = restore_plane(plane, distance, noise, threads)
    return _in_layout(out, channel_axis)


def _planes(image: object, name: str, channel_axis: int | None) -> NDArray[Any]:
    """A view with the channels first."""
    array = any_array(image, name)
    if type(array) is not np.ndarray:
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
