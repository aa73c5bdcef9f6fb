"""What a camera adds that no blur explains: stuck pixels, clipping, rounding and JPEG's blocks."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore import outliers
from fastgrid._imaging.restore.fourier import Plane
from fastgrid._imaging.restore.holes import fill
from fastgrid._runtime.buffer import Buffer

Mask = NDArray[np.bool_]

STUCK = 6.0  # deviations of the noise by which a stuck pixel stands out
WIDE = 0.1  # a blur with no larger weight leaves no detail that looks stuck
CLIPPED = 1e-4  # the least share of the pixels at the highest value that is taken for clipping
JPEG_BLOCK = 8
JPEG_RUN = 16  # pixels along a border that are averaged
# The noise that stands for JPEG's error, over the jump at its blocks' borders. The error gathers
# at low frequencies, where the spectral fit cannot see it. Chosen on the tuning pictures.
JPEG_NOISE = 3.7


class Prepared(NamedTuple):
    """A picture that is scaled to ±1, with a first guess for each pixel that is not known."""

    pixels: Plane
    missing: Mask
    clipped: Mask
    noise: float  # a floor, for a JPEG
    rounding: float  # the variance of its error
    offset: float
    scale: float


def prepare(picture: Floats, kernel: Floats | None) -> Prepared | None:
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
    errors = _jpeg_noise(pixels), _rounding(picture) / spread**2
    return Prepared(pixels, missing, clipped, *errors, mean * peak, spread * peak)


def _rounding(picture: Floats) -> float:
    """0 unless the values are evenly spaced. A flat area has no error to speak of."""
    samples = (lines[:: 1 + len(lines) // 32] for lines in (picture, picture.T))
    rises = np.concatenate([abs(np.diff(lines)).ravel() for lines in samples])
    steps = np.sort(rises[rises > 1e-12])
    gaps = np.diff(steps, prepend=0)
    step = float(gaps.min(initial=1, where=gaps > 1e-12))
    is_even = abs(steps / step - (steps / step).round()).max(initial=0) < 0.01
    return float(is_even * min(2 * steps.size / max(rises.size, 1), 1) * step**2 / 12)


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
        leeways = (0.4, 1.5, 3, 6) if kernel.max() < WIDE else (1.5, 3, 6)
        leeway = next((k for k in leeways if _prominence(point, k / 3).max() < 0.02), math.inf)
    if leeway == math.inf or min(picture.shape) < JPEG_BLOCK:
        return np.zeros(picture.shape, bool)
    bends = abs(np.diff(np.diff(picture[:: 1 + len(picture) // 64], 2), 1)).ravel()
    bends = bends[bends > 0]  # Neither NaN nor a flat area tells of the noise.
    noise = np.median(bends) / 0.6745 / math.sqrt(20) if bends.size else 0
    stuck: Mask = _prominence(picture, leeway) > STUCK * noise + 1e-9
    return stuck


def _jpeg_noise(pixels: Plane) -> float:
    """From how much more the picture jumps at every eighth pixel, down and across alike."""
    if min(pixels.shape) < 8 * JPEG_BLOCK:
        return 0
    views = pixels, pixels.T
    if not all(_block_jump(lines[:: 1 + len(lines) // 128]) for lines in views):
        return 0
    # Means along the borders keep the errors of the lowest frequencies, which every block has.
    runs = (lines[len(lines) % JPEG_RUN :].reshape(-1, JPEG_RUN, lines.shape[1]) for lines in views)
    return JPEG_NOISE * min(_block_jump(each.mean(axis=1)) for each in runs)


def _block_jump(lines: Plane) -> float:
    jumps = abs(np.diff(lines, 3)).mean(axis=0, dtype=float) / 2
    phases = np.median(jumps[len(jumps) % JPEG_BLOCK :].reshape(-1, JPEG_BLOCK), axis=0)
    # A picture that was enlarged jumps at every second or fourth pixel, so in a block's middle too.
    usual = max(np.median(phases), phases[phases.argmax() - JPEG_BLOCK // 2])
    return math.sqrt(max(phases.max() ** 2 - (1.15 * usual) ** 2, 0))
