"""Scale a picture for the solver, and find the pixels that are no data: stuck or clipped."""

import math
from typing import NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore import outliers
from fastgrid._imaging.restore.holes import fill
from fastgrid._imaging.restore.noise import MEDIAN_OF_NORMAL, Noise, jpeg_noise, rounding_of
from fastgrid._imaging.restore.planes import Mask, Plane, some_rows
from fastgrid._runtime.buffer import Buffer

# A stuck pixel lies beyond its neighbours by a multiple of their range, which is called the leeway,
# and by some deviations of the noise on top. A sharper blur needs a larger leeway, since a true
# point of light stands out more under it.
LEEWAYS = (1.5, 3, 6)
STUCK_DEVIATIONS = 6.0
POINT_PROMINENCE = 0.02  # A point of height 1 must stand out less, at a third of the leeway.

# The highest value is taken for clipping only if this share and this count of the pixels have it.
LEAST_CLIPPED_SHARE = 1e-4
LEAST_CLIPPED_COUNT = 8

# A second blur moves a blurred edge by about a twelfth of its height. With more levels than this,
# that is over a step, so the solver will not take the edge for a rounded gradient.
FEW_LEVELS = 16

MAX_NOISE = 1e4  # float32 can still hold the products of so large a deviation
PROMINENCE_WIDTH = 8  # The widest vector of doubles. outliers.pyx needs rows of whole vectors.


class Prepared(NamedTuple):
    """A picture that is scaled to ±1, with a first guess for each pixel that is missing."""

    pixels: Plane
    missing: Mask  # NaN in the input, or stuck
    clipped: Mask
    noise: Noise
    step: float  # between the levels that the pixels were rounded to, or 0
    offset: float
    scale: float

    def scaled(self, values: Floats) -> Plane:
        return ((values - self.offset) / self.scale).astype(np.float32)

    def unscaled(self, pixels: Plane) -> Floats:
        values = np.multiply(pixels, self.scale, dtype=np.float64)
        values += self.offset
        return values


def prepare(picture: Floats, kernel: Floats | None, stated_noise: float = 0) -> Prepared | None:
    """Prepare a picture in which NaN is missing. Return None if it is flat.

    With no kernel the picture may be sharp, so only the plainest stuck pixels are found.
    """
    peak = float(np.fmax.reduce(abs(picture), axis=None))
    if not peak > 0:
        return None
    # Dividing first keeps every sum finite for values near the ends of float64's range.
    picture = picture / peak
    missing = np.isnan(picture)
    missing |= _stuck(picture, kernel)
    known = picture[~missing] if missing.any() else picture
    low, high = float(known.min()), float(known.max())
    if low == high:
        return None

    mean = float(known.mean())
    spread = max(high - mean, mean - low)
    pixels = ((picture - mean) / spread).astype(np.float32)
    fill(pixels, missing)

    highest = (picture == high) & ~missing
    if _piles_up(highest, known, high) and _is_ceiling(high * peak, pixels, highest):
        clipped = highest
    else:
        clipped = np.zeros_like(highest)

    rounding = rounding_of(picture)
    noise = Noise(
        stated=min(stated_noise / spread / peak, MAX_NOISE),
        rounding=rounding.deviation / spread,
        jpeg=jpeg_noise(pixels),
    )
    step = rounding.step / spread if _is_rounded(rounding.step * peak, (high - low) * peak) else 0
    return Prepared(pixels, missing, clipped, noise, step, offset=mean * peak, scale=spread * peak)


def _is_rounded(spacing: float, span: float) -> bool:
    """Whether evenly spaced values come from rounding. Both arguments are in the input's units.

    The exact blur of a two-tone picture has such values too, but few of them under a small blur.
    """
    return math.isclose(spacing, 1, rel_tol=1e-6) or span > FEW_LEVELS * spacing


def _piles_up(highest: Mask, known: Floats, high: float) -> bool:
    """Whether many pixels have the highest value, and far more than have the next."""
    next_value = known.max(initial=-math.inf, where=known < high)
    next_count = np.count_nonzero(known == next_value)
    least = max(LEAST_CLIPPED_SHARE * highest.size, LEAST_CLIPPED_COUNT, 2 * int(next_count))
    return bool(np.count_nonzero(highest) > least)


def _is_ceiling(value: float, pixels: Plane, highest: Mask) -> bool:
    """Whether a flat top is the sensor's limit. With no noise around, it may be the scene's."""
    is_full_scale = math.log2(abs(value) + 1).is_integer()  # such as 255 or 4095
    if is_full_scale:
        return True
    roughness = abs(np.diff(pixels, 3))[~highest[:, 3:]]
    noisy_count = np.count_nonzero(roughness > 1e-5)  # above float32's round-off
    return bool(2 * noisy_count > roughness.size)


def _stuck(picture: Floats, kernel: Floats | None) -> Mask:
    """Pixels that stand out from their neighbours more sharply than a point of light would."""
    leeway = max(LEEWAYS) if kernel is None else _leeway_for(kernel)
    if leeway is None or min(picture.shape) < 8:
        return np.zeros(picture.shape, bool)
    threshold = STUCK_DEVIATIONS * _white_noise(picture) + 1e-9
    stuck: Mask = _prominence(picture, leeway) > threshold
    return stuck


def _leeway_for(kernel: Floats) -> float | None:
    """The least leeway under which a blurred point of light does not look stuck, if any."""
    point = np.pad(kernel / kernel.max(), 1)
    for leeway in LEEWAYS:
        if _prominence(point, leeway / 3).max() < POINT_PROMINENCE:
            return leeway
    return None


def _white_noise(picture: Floats) -> float:
    """A rough deviation of the noise, from third differences, which have 20 times its variance."""
    roughness = abs(np.diff(some_rows(picture, 64), 3)).ravel()
    roughness = roughness[roughness > 0]  # Neither NaN nor a flat area tells of the noise.
    if not roughness.size:
        return 0
    return float(np.median(roughness)) / MEDIAN_OF_NORMAL / math.sqrt(20)


def _prominence(picture: Floats, leeway: float) -> Floats:
    """`outliers.prominence` for every pixel of a picture, which is mirrored at its border."""
    rows, cols = picture.shape
    spare_cols = -cols % PROMINENCE_WIDTH
    padded = np.pad(picture, [(1, 1), (1, 1 + spare_cols)], "reflect")
    out = np.empty((rows, cols + spare_cols))
    outliers.prominence(Buffer(np.ascontiguousarray(padded)), leeway, Buffer(out))
    return out[:, :cols]
