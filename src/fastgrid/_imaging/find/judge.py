"""One measure of how well a blur suits a picture: its merit.

The merit is the sum of the blur's support in the spectrum (evidence.py) and a score for three
effects of restoring with it. search.py chooses among blurs by it, and check.py refuses by it.
"""

import math
from typing import NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.find.patches import busiest
from fastgrid._imaging.restore.noise import MEDIAN_OF_NORMAL
from fastgrid._imaging.restore.picture import Prepared
from fastgrid._imaging.restore.planes import Plane, interior
from fastgrid._imaging.restore.solve import restore_plane
from fastgrid._imaging.restore.torus import Convolution

# A trial restores a window of this side, or of so many widths of the kernel if that is more.
TRIAL_SIDE = 384
TRIAL_KERNEL_WIDTHS = 4
SMOOTHINGS = 6  # sums of neighbours, which together make a Gaussian of about 1.2 pixels
LEAST_NOISE = 0.003  # as in a clean 8-bit picture that is scaled to ±1

# These were fitted to 2,400 restorations of the tuning pictures, of text, textures and charts.
WRONG = -1.8  # A given blur with less merit is refused.
DOUBTFUL = -0.8  # So is one with less than this, if another blur is found.
MISFIT_WEIGHT = 1.0
DENSITY_WEIGHT = 14.0
DENSITY_RANGE = (-0.15, 0.05)  # A change beyond it counts for no more.
OVERSHOOT_WEIGHT = 0.5
SLIGHT_OVERSHOOT = 0.003  # Beyond this share, the penalty grows only as its logarithm.
MOST_OVERSHOOT = 0.03  # Text, texture and stars rightly overshoot, so this alone cannot be WRONG.


class Effects(NamedTuple):
    """What restoring did to a patch. For each, less is better."""

    misfit: float  # the log of how far the result, blurred again, is off, over the noise
    density: float  # the log of the result's density of gradients, over that of its blur
    overshoot: float  # the share of the pixels that leave the picture's range by a tenth of it

    @property
    def score(self) -> float:
        least, most = DENSITY_RANGE
        density = min(max(self.density, least), most)
        if density < 0:  # Smoothing detail away also lowers the density, but it shows as misfit.
            density *= math.exp(-self.misfit)
        overshoot = math.log1p(min(self.overshoot, MOST_OVERSHOOT) / SLIGHT_OVERSHOOT)
        return -(
            MISFIT_WEIGHT * self.misfit + DENSITY_WEIGHT * density + OVERSHOOT_WEIGHT * overshoot
        )


def trial(patch: Prepared, kernel: Floats, noise: float = 0) -> Effects:
    """Restore the busiest part of a patch, and measure the effects."""
    window = busiest(patch.pixels, max(TRIAL_SIDE, TRIAL_KERNEL_WIDTHS * max(kernel.shape)))
    part = patch._replace(
        pixels=patch.pixels[window], missing=patch.missing[window], clipped=patch.clipped[window]
    )
    sharp = restore_plane(part.unscaled(part.pixels), kernel, noise, workers=1)
    return effects_of(part, sharp, kernel)


def effects_of(patch: Prepared, sharp: Floats, kernel: Floats) -> Effects:
    """Measure how a restored patch differs from the blurred one."""
    blurred = patch.pixels
    restored = patch.scaled(sharp)
    inner = interior(blurred.shape, kernel)
    reblurred = Convolution(restored.shape, kernel, workers=1).forward(restored)[inner]

    low, high = blurred.min(), blurred.max()
    is_outside = abs(restored - (low + high) / 2) > 0.6 * (high - low)
    return Effects(
        misfit=_misfit(patch, blurred[inner] - reblurred),
        density=math.log(_density(restored[inner]) / _density(reblurred)),
        overshoot=float(np.mean(is_outside & ~patch.clipped)),
    )


def _misfit(patch: Prepared, residual: Plane) -> float:
    """Compare the residual with noise that is measured without the blur.

    The fitted noise would not do, since a wrong blur can fit by calling the scene noise.
    """
    # Second differences both ways remove a smooth scene, and multiply white noise by 6.
    roughness = np.diff(np.diff(patch.pixels, 2, axis=0)[::4], 2, axis=1)
    white_noise = float(np.median(abs(roughness))) / MEDIAN_OF_NORMAL / 6
    noise = max(white_noise, patch.noise.jpeg, LEAST_NOISE)
    # A time stamp or a bright star rightly does not fit, so this is from the 95th percentile.
    deviation = float(np.quantile(abs(residual[::2, ::2]), 0.95)) / 1.96
    return math.log(max(deviation / noise, 1))


def _density(pixels: Plane) -> float:
    """The mean of the gradients over their RMS. Sharp edges lower it, and ringing raises it."""
    for _ in range(SMOOTHINGS):
        pixels = pixels[1:] + pixels[:-1]
        pixels = pixels[:, 1:] + pixels[:, :-1]
    down = np.diff(pixels[:, 1:], axis=0)
    across = np.diff(pixels[1:], axis=1)
    squares = down**2 + across**2 + 1e-6  # A flat patch then has a density too.
    return float(np.sqrt(squares).mean() / np.sqrt(squares.mean()))
