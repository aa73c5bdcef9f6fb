"""What a picture's spectrum says of a blur, under the model of restore/spectra.py.

The model is fitted twice: with the blur's S², and with only its smooth trend, which has no zeros.
The blur's support is how much likelier the first makes the coefficients. The trend is no evidence
by itself, since the scene may be soft.

A wide blur shows best in the low frequencies, and JPEG's errors spoil the highest. So the support
is summed over a few reductions of the picture, each of which keeps only its lower frequencies.
"""

import math

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.find.patches import LEAST_SIDE, busiest
from fastgrid._imaging.psf import radius_of
from fastgrid._imaging.restore.periodogram import Periodogram
from fastgrid._imaging.restore.picture import Prepared

REDUCTIONS = (1, 2, 4)
SIDE = 512  # of the window that is transformed, times the square root of the reduction
TREND_STEPS = 8  # of the second fit. Later ones only lower the last knot, for next to no gain.

# These were fitted with the weights in judge.py.
LEAST_RADIUS = 1.5  # in reduced pixels. A smaller blur has no zeros to show.
# Support is measured in units of log-likelihood. For each coefficient the unit is UNIT_GAIN times
# the reduction, plus its share of CHANCE_GAIN, which a small picture reaches by luck.
UNIT_GAIN = 0.004
CHANCE_GAIN = 30.0
COLOUR_WEIGHT = 0.45  # of the penalty on noise that is not white
LEAST_EVENNESS = 0.3  # Below it, the picture is a chart. Photographs had 0.47 and more.


class Evidence:
    """The periodograms of a patch. If it has no `reductions`, its spectrum can tell nothing."""

    def __init__(self, patch: Prepared) -> None:
        self.patch = patch
        self._periodograms: dict[int, Periodogram] = {}
        self.reductions = self._usable_reductions()

    def _usable_reductions(self) -> list[int]:
        noise = self.patch.noise
        side = min(self.patch.pixels.shape)
        reductions = REDUCTIONS[1:] if noise.jpeg else REDUCTIONS
        usable = [reduction for reduction in reductions if side >= LEAST_SIDE * reduction]
        if usable and noise.concentrated_rounding(self.periodogram(usable[0])):
            return []  # The model cannot fit a chart whose only noise is rounding.
        return usable

    def periodogram(self, reduction: int) -> Periodogram:
        if reduction not in self._periodograms:
            pixels = self.patch.pixels
            window = busiest(pixels, int(SIDE * reduction**0.5))
            self._periodograms[reduction] = Periodogram(pixels[window], reduction)
        return self._periodograms[reduction]

    def support(self, kernel: Floats, enough: float = math.inf) -> float:
        """It is about 0 if the spectrum cannot tell, and a few units either way if it can.

        The coarser reductions are left out once the sum has passed `enough`.
        """
        total = 0.0
        for reduction in self.reductions:
            is_finest = reduction == self.reductions[0]
            if not is_finest and radius_of(kernel) < LEAST_RADIUS * reduction:
                break
            total += _support(self.periodogram(reduction), kernel, is_finest)
            if total > enough:
                break
        return total


def _support(periodogram: Periodogram, kernel: Floats, is_finest: bool) -> float:
    with_zeros = periodogram.squared_transfer(kernel)
    trend = periodogram.transfer_trend(kernel)
    fit = periodogram.fit(kernel, squared_transfer=with_zeros)
    trend_fit = periodogram.fit(kernel, start=fit, steps=TREND_STEPS, squared_transfer=trend)
    if (
        periodogram.evenness(fit, with_zeros) < LEAST_EVENNESS
        and periodogram.evenness(trend_fit, trend) < LEAST_EVENNESS
    ):
        return 0  # Neither model suits a chart.

    unit = UNIT_GAIN * periodogram.reduction + CHANCE_GAIN / math.prod(periodogram.shape)
    support = math.asinh((fit.score - trend_fit.score) / unit)
    if is_finest:  # A wrong blur can fit by calling the scene noise, which is then not white.
        support -= COLOUR_WEIGHT * math.log1p(fit.noise_colour)
    return support
