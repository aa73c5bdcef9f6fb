"""Choose and prepare the part of a picture that says the most about its blur."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, Slices, with_nan
from fastgrid._imaging.restore.overlays import find_overlay, strength_of
from fastgrid._imaging.restore.picture import Prepared, prepare

SAMPLES = 32  # pixels along a side of a window, by which its detail is measured
LEAST_SIDE = 32  # A smaller patch has too few frequencies to fit its scene and its noise.
LEAST_LAPLACIAN = 0.03  # taken as usual, so that a clean picture's edges do not pass for an overlay
MOST_OVERLAID = 0.025  # If more than this share of a patch is sharp, that is its subject.


def busiest(plane: NDArray[Any], side: int) -> Slices:
    """The window with the most detail, of those that have at most this side."""
    if max(plane.shape) <= side:
        return np.s_[:, :]
    step = max(side // SAMPLES, 1)
    halved = with_nan(plane[::step, ::step]) / 2  # Differences of halves cannot overflow.
    differences = abs(np.diff(halved, prepend=np.nan))
    # Square roots keep a few bright lights from outvoting many edges.
    detail = np.nan_to_num(np.sqrt(differences))

    tops, lefts = (max(length - side, 0) // step + 1 for length in plane.shape)
    totals = _sliding_sums(_sliding_sums(detail, tops).T, lefts).T
    row, col = np.unravel_index(totals.argmax(), totals.shape)
    top = int(row) * step
    left = int(col) * step
    return np.s_[top : top + side, left : left + side]


def _sliding_sums(values: Floats, count: int) -> Floats:
    """The sums of consecutive rows, in a window whose length lets it take `count` positions."""
    totals = np.pad(values.cumsum(axis=0), [(1, 0), (0, 0)])
    sums: Floats = totals[-count:] - totals[:count]
    return sums


def busiest_patch(planes: NDArray[Any], side: int) -> tuple[int, slice, slice]:
    """The index of the busiest window of the middle plane.

    The colours' focus differs a little, so one stands for all, and in RGB the middle one is green.
    """
    middle = (len(planes) - 1) // 2
    rows, cols = busiest(planes[middle], side)
    return middle, rows, cols


def prepare_patch(patch: Floats) -> Prepared | None:
    """Return None if it is too small or too flat to tell anything, or is mostly missing."""
    if min(patch.shape) < LEAST_SIDE:
        return None
    prepared = prepare(patch, None)
    if prepared is None or prepared.missing.mean() >= 0.5:
        return None
    return prepared


def without_overlay(patch: Floats) -> Floats:
    """The patch with NaN for a time stamp, whose strong edges would say that there is no blur."""
    prepared = prepare_patch(patch)
    if prepared is None:
        return patch
    laplacian = np.zeros_like(prepared.pixels)
    laplacian[1:-1] = np.diff(prepared.pixels, 2, axis=0)
    laplacian[:, 1:-1] += np.diff(prepared.pixels, 2, axis=1)
    overlay = find_overlay(strength_of(laplacian, LEAST_LAPLACIAN))
    if overlay.mean() >= MOST_OVERLAID:
        return patch
    return np.where(overlay, np.nan, patch)
