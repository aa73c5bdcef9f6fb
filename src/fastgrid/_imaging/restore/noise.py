"""What is known of a picture's noise before its spectrum is fitted.

The fit in spectra.py sees noise only where the blur has removed the scene. It would miss the errors
of rounding a chart, of JPEG and of an estimated kernel, so each of those sets a floor instead.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, with_nan
from fastgrid._imaging.restore.periodogram import Periodogram
from fastgrid._imaging.restore.planes import Frequencies, Plane, some_rows
from fastgrid._imaging.restore.spectra import Powers

MEDIAN_OF_NORMAL = 0.6745  # half of a normal variable's values lie within so many deviations
ROUND_OFF = 1e-12  # Values that are scaled to ±1 and differ by less count as equal.
JPEG_BLOCK = 8  # the side of JPEG's blocks
JPEG_RUN = 16  # pixels along a block's border that are averaged

# These were chosen on the tuning pictures of bench/photographs.py.
# JPEG's error gathers at low frequencies, where the fit cannot see it. The noise that stands for it
# is this multiple of the jump at the blocks' borders.
JPEG_NOISE = 3.7
# In a JPEG, P times the squared frequency is held below this. Under a wide blur, JPEG's finest
# errors would otherwise pass for a scene that is all grain.
JPEG_MOST_DETAIL = 0.1
JPEG_LEAST_CONTRAST = 1.15  # The jumps at the borders are at least this multiple of the others.
JPEG_MOST_JUMP = 0.1  # Blocks with larger jumps are the scene's own.
SHAKE_NOISE = 0.007  # the share of the picture's range that stands for a kernel's errors
# White noise has half of its power in coefficients cut off at 0.7 times its variance. Noise that
# needs a cut-off above this multiple is taken to be concentrated on a few coefficients.
WHITE_CUTOFF = 2.0


class Noise(NamedTuple):
    """Deviations, for a picture that is scaled to ±1. Each is 0 if there is no sign of it."""

    stated: float
    rounding: float
    jpeg: float

    def fit(self, periodogram: Periodogram, kernel: Floats, frequencies: Frequencies) -> Powers:
        """The powers of the scene and the noise at some frequencies, given what is known."""
        floor = float(max(self.stated, self.jpeg, self.concentrated_rounding(periodogram)))
        fit = periodogram.fit(kernel, floor)
        signal, noise = fit.powers(frequencies, max(floor, self.rounding))
        if self.jpeg:
            down, across = frequencies
            signal /= 1 + signal * (down**2 + across**2) / JPEG_MOST_DETAIL
        return Powers(signal, noise)

    def concentrated_rounding(self, periodogram: Periodogram) -> float:
        """The deviation to assume if the rounding error is far from white, and otherwise 0.

        A chart with no noise rounds alike all along an edge, so the error lies on a few
        coefficients, and is strong there. How strong shows in the least cut-off at which the
        periodogram has room for half of the error's power.
        """
        variance = self.rounding**2
        power = periodogram.power
        cutoff = WHITE_CUTOFF * variance
        while np.minimum(power, cutoff).mean() < variance / 2 and cutoff < power.max():
            cutoff *= 2
        return math.sqrt(2 * cutoff) if cutoff > WHITE_CUTOFF * variance else 0


def shake_noise(planes: NDArray[Any]) -> float:
    """The noise that stands for the errors of an estimated kernel. They follow the contrast."""
    step = 1 + math.isqrt(planes.size) // 256
    sample = with_nan(planes[:, ::step, ::step]).ravel()
    known = sample[~np.isnan(sample)]
    if not known.size:
        return 0.0
    low, high = np.quantile(known * SHAKE_NOISE, [0.001, 0.999])
    return float(f"{high - low:.2g}")  # Two digits let the command print it exactly.


class Rounding(NamedTuple):
    step: float = 0
    deviation: float = 0


def rounding_of(picture: Floats) -> Rounding:
    """The spacing of a picture's values and the error of rounding to it, if the spacing is even."""
    across = np.diff(some_rows(picture, 32)).ravel()
    down = np.diff(some_rows(picture.T, 32)).ravel()
    differences = abs(np.concatenate([across, down]))
    jumps = np.sort(differences[differences > ROUND_OFF])
    gaps = np.diff(jumps, prepend=0)
    spacing = float(gaps.min(initial=1, where=gaps > ROUND_OFF))
    multiples = jumps / spacing
    if not jumps.size or abs(multiples - multiples.round()).max() > 0.01:
        return Rounding()
    # A flat area has no error to speak of. Elsewhere it is uniform, with a variance of 1/12.
    uneven_share = min(2 * jumps.size / differences.size, 1)
    return Rounding(spacing, spacing * math.sqrt(uneven_share / 12))


def jpeg_noise(pixels: Plane) -> float:
    """The noise that stands for JPEG's errors, if the picture jumps at every eighth pixel."""
    if min(pixels.shape) < 8 * JPEG_BLOCK:
        return 0
    both_ways = pixels, pixels.T
    if not all(_block_jump(some_rows(lines, 128)) for lines in both_ways):
        return 0
    # Means along the borders keep the errors of the lowest frequencies, which every block has.
    jump = min(_block_jump(_in_groups(lines, JPEG_RUN).mean(axis=1)) for lines in both_ways)
    return JPEG_NOISE * jump if jump < JPEG_MOST_JUMP else 0


def _block_jump(lines: Plane) -> float:
    """How much more the lines jump at one place in each block than at the others."""
    # A third difference ignores a smooth scene, and is twice the height of a step.
    jumps = abs(np.diff(lines, 3)).mean(axis=0, dtype=float) / 2
    by_place = np.median(_in_groups(jumps, JPEG_BLOCK), axis=0)
    border = by_place.argmax()
    # A picture that was enlarged jumps at every second or fourth pixel, so in a block's middle too.
    usual = max(np.median(by_place), by_place[border - JPEG_BLOCK // 2])
    return math.sqrt(max(by_place[border] ** 2 - (JPEG_LEAST_CONTRAST * usual) ** 2, 0))


def _in_groups(values: NDArray[Any], size: int) -> NDArray[Any]:
    """Split the first axis into whole groups. What is left over is dropped from the start."""
    return values[len(values) % size :].reshape(-1, size, *values.shape[1:])
