"""Find what was drawn on a picture after it was blurred, such as a time stamp or a logo.

It is too sharp for the blur, so solving for it would ring across the whole picture.
"""

import numpy as np

from fastgrid._imaging.restore.fourier import Plane
from fastgrid._imaging.restore.picture import Mask

# Strengths of what the blur does not explain, from `relative`. The tuning pictures reached 6.
PLAINEST = 9.0
FAINTEST = 4.0
LEAST_USUAL = 0.003  # as in a clean 8-bit picture that is scaled to ±1
MARGIN = 2  # pixels
GAP = 12  # that is closed: a stroke along a motion looks like part of the scene


def relative(detail: Plane, least: float = 0) -> Plane:
    """The size of some detail, over its 90th percentile or a least value."""
    strength = abs(detail)
    strength /= max(float(np.quantile(strength[::5, ::3], 0.9)), least, LEAST_USUAL)
    return strength


def find_specks(strength: Plane) -> Mask:
    """Lone pixels that are too faint to look stuck. They are errors, so they are filled in."""
    specks: Mask = strength > FAINTEST
    rows, cols = np.divmod(np.flatnonzero(specks), strength.shape[1])
    down, across = np.delete(np.mgrid[-2:3, -2:3].reshape(2, -1, 1), 12, axis=1)
    around = strength.take((rows + down) * strength.shape[1] + cols + across, mode="clip")
    specks[rows, cols] = strength[rows, cols] > np.maximum(1.2 * around.max(0), 4 * around.mean(0))
    return specks


def find_overlay(strength: Plane) -> Mask:
    if not strength.max() > PLAINEST:
        return np.zeros(strength.shape, bool)
    from scipy import ndimage

    # Beside a strong edge the filter rings, which is no overlay.
    is_edge = strength > np.maximum(FAINTEST, ndimage.maximum_filter(strength, 31) / 3)
    islands, _ = ndimage.label(ndimage.maximum_filter(is_edge, GAP + 1))
    is_drawn = np.isin(islands, islands[is_edge & (strength > PLAINEST)])
    overlay: Mask = ndimage.minimum_filter(
        ndimage.binary_fill_holes(is_drawn), GAP + 1 - 2 * MARGIN
    )
    return overlay
