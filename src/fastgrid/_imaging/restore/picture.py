"""Scale a picture for the solver, and find the pixels that are no data: stuck or clipped."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore import outliers
from fastgrid._imaging.restore.fourier import Plane
from fastgrid._imaging.restore.holes import fill
from fastgrid._imaging.restore.noise import Noise, jpeg_noise, rounding_noise
from fastgrid._runtime.buffer import Buffer

Mask = NDArray[np.bool_]

STUCK = 6.0  # deviations of the noise by which a stuck pixel stands out
LEEWAYS = (1.5, 3, 6)  # times its neighbours' range: the least under which no point looks stuck
CLIPPED = 1e-4  # the least share of the pixels at the highest value that is taken for clipping
MAX_NOISE = 1e4  # which float32 can still hold the products of


class Prepared(NamedTuple):
    """A picture that is scaled to ±1, with a first guess for each pixel that is not known."""

    pixels: Plane
    missing: Mask
    clipped: Mask
    noise: Noise
    offset: float
    scale: float

    def scaled(self, values: Floats) -> Plane:
        return ((values - self.offset) / self.scale).astype(np.float32)

    def unscaled(self, pixels: Plane) -> Floats:
        values = np.multiply(pixels, self.scale, dtype=np.float64)
        values += self.offset
        return values


def prepare(picture: Floats, kernel: Floats | None, stated_noise: float = 0) -> Prepared | None:
    """NaN is missing. None if the picture has fewer than two values. With no kernel, it may be
    sharp, so only the plainest stuck pixels are found."""
    peak = float(np.fmax.reduce(abs(picture), axis=None))
    if not peak > 0:
        return None
    # Dividing first keeps every sum finite for values near the ends of float64's range.
    picture = picture / peak
    missing = np.isnan(picture)
    missing |= _stuck(picture, kernel)
    known = picture[~missing] if missing.any() else picture
    low, high, mean = float(known.min()), float(known.max()), float(known.mean())
    if low == high:
        return None
    spread = max(high - mean, mean - low)
    pixels = fill(((picture - mean) / spread).astype(np.float32), missing)
    clipped = (picture == high) & ~missing
    below = float(known.max(initial=low, where=known < high))
    piles_up = clipped.sum() > max(CLIPPED * picture.size, 2 * int(np.sum(known == below)), 8)
    # With no noise, a flat top may be the scene's own, unless it is a full scale.
    clipped &= piles_up and (
        math.log2(abs(high) * peak + 1).is_integer() or _is_noisy(pixels, clipped)
    )
    stated = min(stated_noise / spread / peak, MAX_NOISE)
    noise = Noise(stated, rounding_noise(picture) / spread, jpeg_noise(pixels))
    return Prepared(pixels, missing, clipped, noise, mean * peak, spread * peak)


def _is_noisy(pixels: Plane, clipped: Mask) -> bool:
    bends = abs(np.diff(pixels, 3))[~clipped[:, 3:]]
    return bool(2 * np.count_nonzero(bends > 1e-5) > bends.size)


def _prominence(picture: Floats, leeway: float) -> Floats:
    rows, cols = picture.shape
    out = np.empty((rows, cols + -cols % 8))
    padded = np.pad(picture, [(1, 1), (1, 1 + -cols % 8)], "reflect")
    outliers.prominence(Buffer(np.ascontiguousarray(padded)), leeway, Buffer(out))
    return out[:, :cols]


def _stuck(picture: Floats, kernel: Floats | None) -> Mask:
    """Pixels that stand out from their neighbours more sharply than a point of light would."""
    leeway = 6.0
    if kernel is not None:
        point = np.pad(kernel / kernel.max(), 1)
        leeway = next((k for k in LEEWAYS if _prominence(point, k / 3).max() < 0.02), math.inf)
    if leeway == math.inf or min(picture.shape) < 8:
        return np.zeros(picture.shape, bool)
    bends = abs(np.diff(np.diff(picture[:: 1 + len(picture) // 64], 2), 1)).ravel()
    bends = bends[bends > 0]  # Neither NaN nor a flat area tells of the noise.
    noise = np.median(bends) / 0.6745 / math.sqrt(20) if bends.size else 0
    stuck: Mask = _prominence(picture, leeway) > STUCK * noise + 1e-9
    return stuck
