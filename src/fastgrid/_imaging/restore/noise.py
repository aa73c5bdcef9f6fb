"""What is known of a picture's noise before its spectrum is fitted: rounding, JPEG's errors, and
those of an estimated kernel."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, with_nan
from fastgrid._imaging.restore.fourier import Plane
from fastgrid._imaging.restore.spectra import Periodogram

JPEG_BLOCK = 8
JPEG_RUN = 16  # pixels along a block's border that are averaged

# These were chosen on the tuning pictures of bench/photographs.py.
# JPEG's error gathers at low frequencies, where the fit cannot see it. This is the noise that
# stands for it, over the jump at the blocks' borders.
JPEG_NOISE = 3.7
# The most of P times the frequency squared. Under a wide blur, JPEG's finest errors would pass for
# a scene that is all grain.
JPEG_DETAIL = 0.1
MOST_JUMP = 0.1  # Larger blocks are the picture's own.
SHAKE_NOISE = 0.007  # of the picture's range
GATHERED = 2.0  # times its variance: white noise has half of its power under 0.7


class Noise(NamedTuple):
    """Deviations, for a picture that is scaled to ±1. Each is 0 if there is no sign of it."""

    stated: float
    rounding: float
    jpeg: float

    def spectra(
        self, periodogram: Periodogram, kernel: Floats, down: Plane, across: Plane
    ) -> tuple[Plane, Plane]:
        """P and N of spectra.py, at some frequencies."""
        known = float(max(self.stated, self.jpeg, self.gathered(periodogram)))
        fit = periodogram.fit(kernel, known)
        signal, noise = fit.spectra(down, across, max(known, self.rounding))
        if self.jpeg:
            signal /= 1 + signal * (down**2 + across**2) / JPEG_DETAIL
        return signal, noise

    def gathered(self, periodogram: Periodogram) -> float:
        """The noise to assume if the rounding error is far from white; otherwise 0.

        A chart with no noise rounds alike all along an edge, so the error lies on a few
        coefficients. Those are the weakest that hold half of its power between them.
        """
        variance, power = self.rounding**2, periodogram.power
        level = GATHERED * variance
        while np.minimum(power, level).mean() < variance / 2 and level < power.max():
            level *= 2
        return math.sqrt(2 * level) if level > GATHERED * variance else 0


def shake_noise(planes: NDArray[Any]) -> float:
    """The noise that stands for the errors of an estimated kernel. They follow the contrast."""
    step = 1 + math.isqrt(planes.size) // 256
    sample = with_nan(planes[:, ::step, ::step]).ravel()
    known = sample[~np.isnan(sample)]
    low, high = np.quantile(known * SHAKE_NOISE, [0.001, 0.999]) if known.size else (0, 0)
    return float(f"{high - low:.2g}")  # so that the command can print it


def rounding_noise(picture: Floats) -> float:
    """0 unless the values are evenly spaced. A flat area has no error to speak of."""
    samples = (lines[:: 1 + len(lines) // 32] for lines in (picture, picture.T))
    rises = np.concatenate([abs(np.diff(lines)).ravel() for lines in samples])
    steps = np.sort(rises[rises > 1e-12])
    gaps = np.diff(steps, prepend=0)
    step = float(gaps.min(initial=1, where=gaps > 1e-12))
    if abs(steps / step - (steps / step).round()).max(initial=0) > 0.01:
        return 0
    uneven_share = min(2 * steps.size / max(rises.size, 1), 1)
    return step * math.sqrt(uneven_share / 12)


def jpeg_noise(pixels: Plane) -> float:
    """From how much more the picture jumps at every eighth pixel, down and across alike."""
    if min(pixels.shape) < 8 * JPEG_BLOCK:
        return 0
    views = pixels, pixels.T
    if not all(_block_jump(lines[:: 1 + len(lines) // 128]) for lines in views):
        return 0
    # Means along the borders keep the errors of the lowest frequencies, which every block has.
    runs = (lines[len(lines) % JPEG_RUN :].reshape(-1, JPEG_RUN, lines.shape[1]) for lines in views)
    jump = min(_block_jump(each.mean(axis=1)) for each in runs)
    return JPEG_NOISE * jump if jump < MOST_JUMP else 0


def _block_jump(lines: Plane) -> float:
    jumps = abs(np.diff(lines, 3)).mean(axis=0, dtype=float) / 2
    phases = np.median(jumps[len(jumps) % JPEG_BLOCK :].reshape(-1, JPEG_BLOCK), axis=0)
    # A picture that was enlarged jumps at every second or fourth pixel, so in a block's middle too.
    usual = max(np.median(phases), phases[phases.argmax() - JPEG_BLOCK // 2])
    return math.sqrt(max(phases.max() ** 2 - (1.15 * usual) ** 2, 0))
