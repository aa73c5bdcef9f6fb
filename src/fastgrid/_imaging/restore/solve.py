"""Undo a known blur on one rounded or noisy picture.

Let A be the blur and y the blurred picture.

1. Fit the spectra P of the sharp picture and N of the noise (spectra.py), and let R = N / P.
2. Find the x that minimises |Ax − y|² + (x − z)ᵀR(x − z) (canvas.py). With z = 0 this is Wiener's
   estimate, the best linear one. It treats edges and flat areas alike, so it rings and is grainy.
3. Denoise x by rules that adapt to each place (denoise.py). The result is the next z: going back
   to step 2 returns whatever the data show was wrongly removed.
4. Take the lowest frequencies from Wiener's estimate, since no small window can judge them.

It runs in float32 on a picture scaled to ±1, which halves the time and the memory.
"""

from typing import NamedTuple

import numpy as np

from fastgrid._imaging.restore.canvas import Canvas, Ends
from fastgrid._imaging.restore.denoise import block_variances, guided_filter, shrink_blocks
from fastgrid._imaging.restore.flaws import prepare
from fastgrid._imaging.restore.fourier import (
    Plane,
    Waves,
    frequencies,
    to_pixels,
    to_waves,
)
from fastgrid._validation import Floats


class Round(NamedTuple):
    stiffness: float  # multiplies R
    threshold: float  # of the shrinkage, in noise variances
    trust: float  # frequencies with a higher ratio of signal to noise bypass the shrinkage


# These were chosen by a search on the tuning pictures of bench/photographs.py.
# The first threshold is high because the noisy picture has to be its own pilot.
ROUNDS = (Round(1.3, 5.0, 27.0), Round(0.55, 0.8, 27.0), Round(1.1, 0.5, 1e4))
GUIDED_SHARE = 0.5  # of each round's result; the two denoisers err in different ways
MAX_NOISE = 1e4  # which float32 can still hold the products of
LOW_BAND = 0.13  # the width of step 4's Gaussian, as a share of Nyquist's frequency


def restore_plane(
    blurred: Floats, kernel: Floats, noise: float, workers: int, ends: Ends = (False,) * 4
) -> Floats:
    """Estimate the sharp picture behind one plane, in which NaN is missing."""
    picture = prepare(blurred, kernel)
    if picture is None:
        known = blurred[blurred == blurred]
        return np.full(blurred.shape, np.sort(known)[known.size // 2] if known.size else np.nan)
    noise = max(noise / picture.scale, picture.noise)
    canvas = Canvas(picture, kernel, min(noise, MAX_NOISE))

    wiener = canvas.solve(None, ROUNDS[0].stiffness)
    if canvas.drop_outliers(wiener) | picture.missing.any() | picture.clipped.any():
        canvas.fit()  # The first guess of those pixels misled it.
        wiener = canvas.solve(None, ROUNDS[0].stiffness)
    if any(ends):
        wiener = canvas.try_ends(ends, wiener, ROUNDS[0].stiffness)
    clean = _denoise(canvas, wiener, None, wiener, ROUNDS[0], workers)
    for settings in ROUNDS[1:]:
        estimate = canvas.solve(to_waves(clean), settings.stiffness)
        clean = _denoise(canvas, estimate, clean, wiener, settings, workers)

    down, across = (np.exp(-((each / LOW_BAND) ** 2)) for each in frequencies(canvas.shape))
    clean += to_pixels((wiener - to_waves(clean)) * (down * across), canvas.shape)
    sharp: Floats = clean[canvas.frame].astype(np.float64) * picture.scale + picture.offset
    return sharp


def _denoise(
    canvas: Canvas,
    estimate: Waves,
    pilot: Plane | None,
    wiener: Waves,
    settings: Round,
    workers: int,
) -> Plane:
    """Step 3. With no pilot, the estimate is its own."""
    squared, shape = canvas.squared, canvas.shape
    noise = block_variances(
        canvas.noise * squared / (squared + settings.stiffness * canvas.ratio) ** 2, shape
    )
    # Small blocks cannot tell faint, broad detail from noise, though the whole picture can.
    trusted = to_pixels(wiener * (squared / (squared + settings.trust * canvas.ratio)), shape)
    noisy = to_pixels(estimate.copy(), shape)
    rest = noisy - trusted
    guide = rest if pilot is None else pilot - trusted
    shrunk = trusted + shrink_blocks(rest, guide, settings.threshold * noise, workers)
    guided = guided_filter(noisy, shrunk, float(noise.mean()))
    return shrunk + GUIDED_SHARE * (guided - shrunk)
