"""Keep an estimated kernel like the path of a shake: one thin, unbroken line.

The roughness of a kernel k is ‖∇k‖² / ‖k‖². It is less for a smear than for a thin line, and more
for a row of dots.
"""

import numpy as np
from scipy import ndimage

from fastgrid._imaging.restore.planes import Plane

# These were chosen on the tuning pictures of bench/photographs.py and on half of Levin's.
LEAST_ROUGHNESS = 1.0  # A thin line's lies between these two.
MOST_ROUGHNESS = 1.4
HAZE = 3.0  # Weights under so many times the window's median are noise.
LEAST_ISLAND = 0.05  # A part of the kernel must have this share of the largest part's mass.

ROUGHNESS_STEPS = 6  # the most steps of diffusion, forwards or backwards, in one call
DOT_ROUGHNESS = 4  # that of a single pixel
BINOMIAL = np.outer([1, 2, 1], [1, 2, 1]) / 16


def pruned(kernel: Plane, faint: float) -> Plane:
    """The kernel without its small islands, or what is below a share `faint` of a typical weight.

    A path's fast stretches are faint too. So weights are judged after smoothing, and against their
    geometric mean rather than their peak.
    """
    smooth = ndimage.convolve(kernel, BINOMIAL, mode="constant")
    typical = np.exp(np.average(np.log(smooth + 1e-12), weights=smooth))
    haze = min(HAZE * np.median(smooth), smooth.max() / 2)
    islands, _ = ndimage.label(smooth > max(faint * typical, haze), np.ones((3, 3)))
    masses = np.bincount(islands.ravel(), kernel.ravel())
    masses[0] = 0  # Label 0 is the background.
    is_kept = masses > LEAST_ISLAND * masses.max()
    return np.where(is_kept[islands], kernel, 0)


def thinned(kernel: Plane) -> Plane:
    """Undo the smear of enlarging a kernel, by backward diffusion."""
    for _ in range(ROUGHNESS_STEPS):
        ridges, roughness = _ridges(kernel)
        if roughness >= LEAST_ROUGHNESS:
            break
        # The steps shorten as the roughness nears its goal, but stay long enough to pass it.
        step = min(0.15, 0.53 - roughness / LEAST_ROUGHNESS / 2)
        kernel = np.maximum(kernel + step / roughness * ridges, 0)
    return kernel


def despeckled(kernel: Plane) -> Plane:
    """Join, by diffusion, the dots that noise breaks a path into, before a cartoon fits them."""
    for _ in range(ROUGHNESS_STEPS):
        ridges, roughness = _ridges(kernel)
        # A short path is rightly rougher, as its ends count for more.
        length = np.count_nonzero(kernel > 0.2 * kernel.max())
        if roughness <= MOST_ROUGHNESS + DOT_ROUGHNESS / length:
            break
        kernel = kernel - 0.05 * ridges
    return kernel


def _ridges(kernel: Plane) -> tuple[Plane, float]:
    """Minus the kernel's Laplacian, and its roughness."""
    ridges = -ndimage.laplace(kernel, mode="constant")
    return ridges, float(np.sum(ridges * kernel) / np.sum(kernel**2))


def framed(kernel: Plane, margin: int, widest: int) -> Plane:
    """The kernel with a margin of zeros, odd sides of at most about `widest`, and a sum of 1."""
    kernel = _framed_rows(kernel, margin, widest)
    kernel = _framed_rows(kernel.T, margin, widest).T
    return np.ascontiguousarray(kernel / kernel.sum())


def _framed_rows(kernel: Plane, margin: int, widest: int) -> Plane:
    used = np.flatnonzero(kernel.any(axis=1))
    kernel = kernel[used[0] : used[-1] + 1]
    margin_below = margin if len(kernel) % 2 else margin + 1
    kernel = np.pad(kernel, [(margin, margin_below), (0, 0)])
    # If there are too many rows, keep the run of them that has the most mass.
    count = min(len(kernel), widest // 2 * 2 + 1)
    top = np.convolve(kernel.sum(axis=1), np.ones(count), "valid").argmax()
    return kernel[top : top + count]
