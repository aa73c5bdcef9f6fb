"""What a picture's spectrum says of a blur, under the model of restore/spectra.py.

A blur is supported if it makes the coefficients likelier than its own trend with no zeros does.
A smooth trend proves nothing, since the scene itself may be soft.
"""

import math

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.find.patches import LEAST_SIDE, busiest
from fastgrid._imaging.restore.picture import Prepared
from fastgrid._imaging.restore.spectra import Periodogram, radius_of

SIDE = 512  # of the patch, times the root of the reduction
REDUCTIONS = (1, 2, 4)
TREND_STEPS = 8  # Later ones only lower the last knot, for next to no gain.

# These were fitted with the weights in judge.py.
RESOLVED = 1.5  # radius, in reduced pixels, under which a blur has no zeros to show
UNIT = 0.004  # of the gain in log-likelihood, for a coefficient
CHANCE = 30.0  # of that gain in all: a small picture reaches this by luck
COLOUR_WEIGHT = 0.45
LEAST_EVENNESS = 0.3  # Photographs had 0.47 and more.


class Evidence:
    """A wide blur shows best in the low frequencies, and JPEG's errors spoil the highest. So there
    is a periodogram for each of a few reductions."""

    def __init__(self, picture: Prepared) -> None:
        self.picture = picture
        self._periodograms: dict[int, Periodogram] = {}
        usable = REDUCTIONS[1:] if picture.noise.jpeg else REDUCTIONS
        self.reductions = [
            each for each in usable if min(picture.pixels.shape) >= LEAST_SIDE * each
        ]
        if self.reductions and picture.noise.gathered(self.periodogram(self.reductions[0])):
            self.reductions = []  # The model cannot fit a chart whose only noise is rounding.

    def periodogram(self, reduction: int) -> Periodogram:
        if reduction not in self._periodograms:
            pixels = self.picture.pixels
            patch = pixels[busiest(pixels, int(SIDE * reduction**0.5))]
            self._periodograms[reduction] = Periodogram(patch, reduction)
        return self._periodograms[reduction]

    def support(self, kernel: Floats, enough: float = math.inf) -> float:
        """About 0 if the spectrum cannot tell, and a few units either way if it can. It stops
        looking once it has `enough`."""
        total = 0.0
        for reduction in self.reductions:
            is_finest = reduction == self.reductions[0]
            if total > enough or (not is_finest and radius_of(kernel) < RESOLVED * reduction):
                break
            periodogram = self.periodogram(reduction)
            transfer = periodogram.squared_transfer(kernel)
            smooth = periodogram.squared_transfer(kernel, smoothed=True)
            fit = periodogram.fit(kernel, transfer=transfer)
            trend = periodogram.fit(kernel, start=fit, steps=TREND_STEPS, transfer=smooth)
            models = (fit, transfer), (trend, smooth)
            if all(periodogram.evenness(*model) < LEAST_EVENNESS for model in models):
                continue  # a chart, which neither model suits
            unit = UNIT * reduction + CHANCE / math.prod(periodogram.shape)
            total += math.asinh((fit.score - trend.score) / unit)
            # A wrong blur can fit by calling the scene noise, which is then not white.
            if is_finest:
                total -= COLOUR_WEIGHT * math.log1p(np.ptp(fit.curves[-1]))
        return total
