"""Blur: which image gave this blurred one?"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastgrid._arguments import xarray
from fastgrid._arguments.arrays import (
    Floats,
    Raster,
    as_output,
    as_raster,
    check_finite,
    check_shape,
    check_unmasked,
    loaded,
)
from fastgrid._arguments.scalars import as_count, as_length, as_workers
from fastgrid._imaging.blur import write_blur
from fastgrid._imaging.deblur.select import NotUniqueError, inverse_for
from fastgrid._imaging.psf import Defocus, Gaussian, Motion, Shake
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.threads import thread_count

__all__ = [
    "Defocus",
    "Gaussian",
    "Motion",
    "NotUniqueError",
    "Shake",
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
    raster, axis = _as_image(image, "image", channel_axis)
    distance = as_count(distance, "distance")
    workers = as_workers(workers)
    array = loaded(raster, "image")
    check_unmasked(array, "image")
    result = as_output(out, dtype, array, image)
    write_blur(_planes(array, axis), distance, _planes(result, axis), workers)
    return xarray.in_order_of(image, result) if out is None else out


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
    raster, axis = _as_image(blurred, "blurred", channel_axis)
    rows, cols = _plane_shape(raster, axis)
    workers = as_workers(workers)
    inverse = inverse_for(rows, cols, as_count(distance, "distance"), workers)
    planes = _planes(loaded(raster, "blurred"), axis)
    check_unmasked(planes, "blurred")
    if planes.dtype == np.float64 and planes.flags.c_contiguous and planes.flags.aligned:
        packed = planes
        out = np.empty(planes.shape)
    else:
        packed = planes.astype(np.float64, order="C")
        out = packed  # The copy is ours, so it is solved in place.
    stacks = Buffer(packed.reshape(-1, cols)), Buffer(out.reshape(-1, cols))
    if not inverse.solve(*stacks, workers):
        check_finite(planes, "blurred")
        raise ValueError("blurred is so large that its inverse overflows float64")
    image = out[0] if axis is None else np.ascontiguousarray(np.moveaxis(out, 0, axis))
    return xarray.in_order_of(blurred, image)


def restore(
    blurred: ArrayLike,
    distance: int | None = None,
    *,
    psf: Defocus | Gaussian | Motion | Shake | ArrayLike | None = None,
    noise: float | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
    progress: Callable[[float], object] | None = None,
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
    psf : Defocus, Gaussian, Motion, Shake or 2-D array_like, optional
        An array is as for ``scipy.signal.convolve(scene, psf, "same")``, at any scale.
    noise : float, optional
        A floor under the noise's standard deviation, which is estimated from the picture, in
        the picture's units. A value above 0 also turns off the check that the blur fits.
    channel_axis, workers
        As for `blur`.
    progress : callable, optional
        Is called, as the work goes on, with the share of it that is done.

    Returns
    -------
    ndarray of float64
        On the input's scale, and not clipped.

    Raises
    ------
    ValueError
        If no blur is given or found, or if it proves wrong or too large for the picture. Also if
        `psf` is empty, not finite, larger than the picture or has no positive sum.

    Examples
    --------
    >>> restore(np.full((3, 3), 100), psf=Defocus(1))[0]
    array([100., 100., 100.])
    """
    from fastgrid._imaging import restoration  # It is slow to import, and `blur` needs none of it.

    raster, axis = _as_image(blurred, "blurred", channel_axis)
    planes = _photograph(raster, axis)
    threads = thread_count(as_workers(workers))
    noise = 0 if noise is None else as_length(noise, "noise")
    if noise == math.inf:
        raise ValueError("noise must be finite")
    if distance is not None and psf is not None:
        raise ValueError("give distance or psf, not both")

    if distance is not None:
        request = restoration.for_diamond(planes, as_count(distance, "distance"), noise)
    elif psf is not None:
        request = restoration.for_psf(planes, psf, noise)
    else:
        request = restoration.for_unknown_blur(planes, noise, threads)
    result = np.zeros(raster.shape)
    restoration.write_restored(planes, request, _planes(result, axis), threads, progress)
    return xarray.in_order_of(blurred, result)


def find_blur(
    blurred: ArrayLike, *, channel_axis: int | None = None, workers: int | None = None
) -> Defocus | Motion | Shake | None:
    """Find the defocus, the straight motion or the camera shake that blurred a picture.

    Parameters
    ----------
    blurred, channel_axis, workers
        As for `restore`. The channels share one blur.

    Returns
    -------
    Defocus, Motion, Shake or None
        None for a sharp picture, and for one that no blur of those kinds would sharpen.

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
    from fastgrid._imaging.find import search  # It imports SciPy, which is slow to load.

    threads = thread_count(as_workers(workers))
    raster, axis = _as_image(blurred, "blurred", channel_axis)
    return search.find_blur(_photograph(raster, axis), threads)


def _photograph(raster: Raster, axis: int | None) -> NDArray[Any]:
    """The planes of a picture that may have missing pixels, though not a whole plane of them."""
    planes = _planes(loaded(raster, "blurred"), axis)
    is_masked = type(planes) is not np.ndarray
    if is_masked or planes.dtype.kind == "f":
        for plane in planes:
            if np.isinf(plane).any():
                raise ValueError("blurred holds infinity")
            if np.ma.filled(np.isnan(plane), True).all():
                raise ValueError("blurred has no pixel with data")
    return planes


def _as_image(image: object, name: str, channel_axis: int | None) -> tuple[Raster, int | None]:
    """The checked image, and the axis of its channels if it has one."""
    raster = as_raster(image, name)
    if channel_axis is None and len(raster.shape) != 3:
        check_shape(raster, name, 2)
        return raster, None

    # A DataArray may name its y and x axes. `as_raster` has then moved its channels to the front.
    order = xarray.grid_order(image)
    if channel_axis is None:
        if order is None:
            raise ValueError(f"{name} is 3-D, so give channel_axis: -1 for RGB, 0 for a stack")
        channel_axis = order[0]
    axis = as_count(channel_axis, "channel_axis", -3)
    if axis > 2:
        raise ValueError(f"channel_axis must be an axis of a 3-D array, not {channel_axis}")
    check_shape(raster, f"{name}, given channel_axis,", 3)
    if order is None:
        return raster, axis % 3
    if axis % 3 != order[0]:
        raise ValueError(f"channel_axis is {axis}, but {name} names that axis as y or x")
    return raster, 0


def _plane_shape(raster: Raster, axis: int | None) -> tuple[int, ...]:
    return raster.shape if axis is None else raster.shape[:axis] + raster.shape[axis + 1 :]


def _planes(image: NDArray[Any], axis: int | None) -> NDArray[Any]:
    """A view with the channels first."""
    return image[None] if axis is None else np.moveaxis(image, axis, 0)
