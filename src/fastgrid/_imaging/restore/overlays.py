"""Find what was drawn on a picture after it was blurred, such as a time stamp or a logo.

It is too sharp for the blur, so solving for it would ring across the whole picture.
"""

import numpy as np

from fastgrid._imaging.restore.fourier import Plane
from fastgrid._imaging.restore.picture import Mask, Prepared

# Over the 90th percentile of what the blur does not explain. The tuning pictures reached 6.
PLAINEST = 9.0
FAINTEST = 4.0
MARGIN = 2  # pixels, which also close the strokes of letters


def find_overlay(unexplained: Plane, picture: Prepared) -> Mask:
    strength = abs(unexplained)
    usual = max(float(np.quantile(strength[::3, ::3], 0.9)), picture.noise.rounding, 1e-4)
    if not strength.max() > PLAINEST * usual:
        return np.zeros(strength.shape, bool)
    from scipy import ndimage

    # Beside a strong edge the filter rings, which is no overlay.
    is_edge = strength > np.maximum(FAINTEST * usual, ndimage.maximum_filter(strength, 31) / 3)
    islands, _ = ndimage.label(ndimage.maximum_filter(is_edge, 2 * MARGIN + 1))
    is_drawn = np.isin(islands, islands[is_edge & (strength > PLAINEST * usual)])
    overlay: Mask = ndimage.binary_fill_holes(is_drawn)
    return overlay
