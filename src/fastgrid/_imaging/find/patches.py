"""The part of a picture that says the most about its blur."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, with_nan
from fastgrid._imaging.restore.overlays import find_overlay, relative
from fastgrid._imaging.restore.picture import Prepared, prepare

SAMPLES = 32  # along a side of the window
LEAST_SIDE = 32
LEAST_BEND = 0.03  # so that the edges of a clean picture do not pass for an overlay
MOST_OVERLAID = 0.025  # share of a patch; more than that is a sharp subject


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


def as_sample(patch: Floats) -> Prepared | None:
    """None if it is too small or too flat to tell anything, or is mostly missing."""
    picture = prepare(patch, None) if min(patch.shape) >= LEAST_SIDE else None
    return picture if picture and picture.missing.mean() < 0.5 else None


def without_overlay(patch: Floats) -> Floats:
    """With NaN for a time stamp, whose edges are the strongest, and say that there is no blur."""
    if not (picture := as_sample(patch)):
        return patch
    bends = np.zeros_like(picture.pixels)
    bends[1:-1] = np.diff(picture.pixels, 2, axis=0)
    bends[:, 1:-1] += np.diff(picture.pixels, 2, axis=1)
    overlay = find_overlay(relative(bends, LEAST_BEND))
    return np.where(overlay, np.nan, patch) if overlay.mean() < MOST_OVERLAID else patch
