"""One measure of how well a blur suits a picture: its merit.

The merit adds what the spectrum says of the blur (evidence.py) to three effects of restoring with
it. The same figure chooses among the blurs that are found, and refuses one that is given.
"""

import math
from typing import NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.find.patches import busiest
from fastgrid._imaging.restore.fourier import Plane
from fastgrid._imaging.restore.picture import Prepared
from fastgrid._imaging.restore.solve import restore_plane
from fastgrid._imaging.restore.torus import Convolution

SIDE = 384  # of the patch that a trial restores, or so many widths of the kernel:
KERNELS = 4
SMOOTHINGS = 6  # means of neighbours, which make a Gaussian of about 1.2 pixels
LEAST_NOISE = 0.003  # of a picture that is scaled to ±1

# These were fitted to 2,400 restorations of the tuning pictures, of text, textures and charts.
WRONG = -1.8  # A given blur with less merit is refused,
DOUBTFUL = -0.8  # and so is one with less than this, if another is found.
MISFIT_WEIGHT = 1.0
DENSITY_WEIGHT, LEAST_DENSITY, MOST_DENSITY = 14.0, -0.15, 0.05
# Text, fine texture and stars rightly overshoot, so this alone never reaches WRONG.
OVERSHOOT_WEIGHT, SLIGHT_OVERSHOOT, MOST_OVERSHOOT = 0.5, 0.003, 0.03


class Effects(NamedTuple):
    """For each, less is better."""

    misfit: float  # the log of how far the result, blurred again, is off, over the noise
    density: float  # the log of the result's density of gradients, over that of its blur
    overshoot: float  # the share of the pixels that leave the picture's range by a tenth of it

    @property
    def merit(self) -> float:
        density = min(max(self.density, LEAST_DENSITY), MOST_DENSITY)
        # Smoothing detail away also makes gradients sparse, but it shows as misfit.
        if density < 0:
            density *= math.exp(-self.misfit)
        overshoot = math.log1p(min(self.overshoot, MOST_OVERSHOOT) / SLIGHT_OVERSHOOT)
        return -(
            MISFIT_WEIGHT * self.misfit + DENSITY_WEIGHT * density + OVERSHOOT_WEIGHT * overshoot
        )


def trial(sample: Prepared, kernel: Floats, noise: float = 0) -> Effects:
    """Restore a patch."""
    window = busiest(sample.pixels, max(SIDE, KERNELS * max(kernel.shape)))
    patch = sample._replace(pixels=sample.pixels[window], clipped=sample.clipped[window])
    sharp = restore_plane(patch.unscaled(patch.pixels), kernel, noise, 1)
    return effects(patch, sharp, kernel)


def effects(picture: Prepared, sharp: Floats, kernel: Floats) -> Effects:
    blurred = picture.pixels
    restored = picture.scaled(sharp)
    inner = tuple(slice(side // 2, -(side // 2) or None) for side in kernel.shape)
    reblurred = Convolution(restored.shape, kernel, 1).forward(restored)[inner]
    low, high = blurred.min(), blurred.max()
    is_outside = abs(restored - (low + high) / 2) > 0.6 * (high - low)
    return Effects(
        _misfit(picture, blurred[inner] - reblurred),
        math.log(_density(restored[inner]) / _density(reblurred)),
        float(np.mean(is_outside & ~picture.clipped)),
    )


def _misfit(picture: Prepared, residual: Plane) -> float:
    """A wrong blur can fit the spectrum by calling the scene noise."""
    bends = np.diff(np.diff(picture.pixels, 2, axis=0)[::4], 2, axis=1)
    grain = float(np.median(abs(bends))) / 0.6745 / 6
    noise = max(grain, picture.noise.jpeg, LEAST_NOISE)
    # A quantile, since a time stamp or a bright star rightly does not fit.
    deviation = float(np.quantile(abs(residual[::2, ::2]), 0.95)) / 1.96
    return math.log(max(deviation / noise, 1))


def _density(pixels: Plane) -> float:
    """The mean of the gradients over their RMS. Sharp edges lower it, and ringing raises it."""
    for _ in range(SMOOTHINGS):
        pixels = pixels[1:] + pixels[:-1]
        pixels = pixels[:, 1:] + pixels[:, :-1]
    squares = np.diff(pixels[:, 1:], axis=0) ** 2 + np.diff(pixels[1:], axis=1) ** 2 + 1e-6
    return float(np.sqrt(squares).mean() / np.sqrt(squares.mean()))
