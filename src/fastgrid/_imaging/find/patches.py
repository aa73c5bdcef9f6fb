"""The part of a picture that says the most about its blur."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import with_nan
from fastgrid._imaging.restore.overlays import find_overlay, relative
from fastgrid._imaging.restore.picture import Prepared, prepare

SAMPLES = 32  # along a side of the window
MOST_OVERLAID = 0.04  # share of a patch; more than that is a sharp subject


def busiest(plane: NDArray[Any], side: int) -> tuple[slice, ...]:
    """The window with the most detail, of those that have at most this side."""
    if max(plane.shape) <= side:
        return np.s_[:, :]
    step = max(side // SAMPLES, 1)
    roots = np.sqrt(abs(np.diff(with_nan(plane[::step, ::step]) / 2, prepend=np.nan)))
    detail = np.nan_to_num(roots)  # Roots keep a few bright lights from outvoting many edges.
    for length in plane.shape:
        totals = np.pad(detail.cumsum(axis=0), [(1, 0), (0, 0)])
        starts = max(length - side, 0) // step + 1
        detail = (totals[-starts:] - totals[:starts]).T
    corner = np.unravel_index(detail.argmax(), detail.shape)
    return tuple(slice(start * step, start * step + side) for start in map(int, corner))


def grey_patch(planes: NDArray[Any], side: int) -> tuple[Any, ...]:
    """The index of a picture's busiest window. The middle plane stands for all: of colours that is
    green, as their focus differs a little."""
    middle = (len(planes) - 1) // 2
    return middle, *busiest(planes[middle], side)


def as_sample(patch: NDArray[Any]) -> Prepared | None:
    """Without its stuck pixels or its time stamp. None if it is flat, or mostly missing."""
    picture = prepare(with_nan(patch), None)
    if picture is None or min(patch.shape) < 3 or picture.missing.mean() > 0.5:
        return None
    bends = np.zeros_like(picture.pixels)
    bends[1:-1] = np.diff(picture.pixels, 2, axis=0)
    bends[:, 1:-1] += np.diff(picture.pixels, 2, axis=1)
    overlay = find_overlay(relative(bends))
    if 0 < overlay.mean() < MOST_OVERLAID:
        return prepare(np.where(overlay, np.nan, with_nan(patch)), None)
    return picture
