"""Find what was drawn on a picture after it was blurred, such as a time stamp or a logo.

It is too sharp for the blur, so solving for it would ring across the whole picture. The caller
filters the picture to keep only detail that the blur should have removed. The strength of a pixel
is the size of that detail, in multiples of its usual size.
"""

import numpy as np

from fastgrid._imaging.restore.planes import Mask, Plane

# An overlay has a pixel of the first strength, and takes in nearby pixels of the second. The tuning
# pictures of bench/photographs.py, which have no overlay, reached 6.
SEED_STRENGTH = 9.0
LEAST_STRENGTH = 4.0
LEAST_USUAL_SIZE = 0.003  # as in a clean 8-bit picture that is scaled to ±1

# Beside a strong edge the filter rings. So a pixel counts only if it has a third of the greatest
# strength in a square of this side.
RINGING_SIDE = 31
GAP = 12  # Gaps of so many pixels are closed: a stroke along a motion looks like part of the scene.
MARGIN = 2  # pixels around an overlay that are left out with it

# A speck is so many times as strong as the strongest of the 24 pixels around it, and as their mean.
SPECK_OVER_STRONGEST = 1.2
SPECK_OVER_MEAN = 4


def strength_of(detail: Plane, least_usual_size: float = 0) -> Plane:
    """The size of some detail over its usual size, which is its 90th percentile."""
    strength = abs(detail)
    usual_size = float(np.quantile(strength[::5, ::3], 0.9))
    strength /= max(usual_size, least_usual_size, LEAST_USUAL_SIZE)
    return strength


def find_specks(strength: Plane) -> Mask:
    """Lone pixels that are too faint to look stuck. They are errors, so they are filled in."""
    width = strength.shape[1]
    offsets = [i * width + j for i in range(-2, 3) for j in range(-2, 3) if i or j]
    specks: Mask = strength > LEAST_STRENGTH
    places = np.flatnonzero(specks)
    around = strength.take(np.add.outer(offsets, places), mode="clip")
    threshold = np.maximum(
        SPECK_OVER_STRONGEST * around.max(axis=0), SPECK_OVER_MEAN * around.mean(axis=0)
    )
    specks.put(places, strength.take(places) > threshold)
    return specks


def find_overlay(strength: Plane) -> Mask:
    """The overlay's edges are found by two thresholds, and then closed and filled."""
    if not strength.max() > SEED_STRENGTH:
        return np.zeros(strength.shape, bool)
    from scipy import ndimage  # It is slow to import, and most pictures never get here.

    ringing = ndimage.maximum_filter(strength, RINGING_SIDE) / 3
    is_edge = strength > np.maximum(LEAST_STRENGTH, ringing)
    islands, _ = ndimage.label(ndimage.maximum_filter(is_edge, GAP + 1))
    seeded_islands = islands[is_edge & (strength > SEED_STRENGTH)]
    filled = ndimage.binary_fill_holes(np.isin(islands, seeded_islands))
    overlay: Mask = ndimage.minimum_filter(filled, GAP + 1 - 2 * MARGIN)
    return overlay
