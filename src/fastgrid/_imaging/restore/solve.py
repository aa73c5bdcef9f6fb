"""Undo a known blur on one rounded or noisy picture.

Let A be the blur and y the blurred picture.

1. Fit the spectra P of the sharp picture and N of the noise (spectra.py), and let R = N / P.
2. Find the x that minimises |Ax − y|² + (x − z)ᵀR(x − z) (canvas.py). With z = 0 this is Wiener's
   estimate, the best linear one. It treats edges and flat areas alike, so it rings and is grainy.
3. Denoise x by rules that adapt to each place (denoise.py). The result is the next z: going back
   to step 2 returns whatever the data show was wrongly removed.

It runs in float32 on a picture scaled to ±1, which halves the time and the memory.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore.canvas import OPEN, Canvas, Ends
from fastgrid._imaging.restore.denoise import Shrinkage, correct, weights
from fastgrid._imaging.restore.fourier import Plane, Waves
from fastgrid._imaging.restore.picture import Prepared, prepare
from fastgrid._imaging.restore.stars import split_stars


class Round(NamedTuple):
    stiffness: float  # multiplies R
    push: float  # z goes on from the denoised picture, by this share of what denoising changed
    threshold: float  # of the shrinkage, in noise variances


# These were chosen on the tuning pictures of bench/photographs.py. The networks are fitted to them.
# The first threshold is high because the noisy picture has to be its own pilot.
ROUNDS = (Round(0.8, 0, 6.0), Round(0.4, 1.0, 0.6), Round(2.0, 0.4, 0.6))
TRUST = 27.0  # frequencies with a higher ratio of signal to noise bypass the shrinkage


class Lesson(NamedTuple):
    """What a round's network is given, in the solver's scale."""

    estimates: list[Plane]  # on the canvas; the first is to be corrected
    deviation: float  # of their noise


def restore_plane(
    blurred: Floats, kernel: Floats, noise: float, workers: int, ends: Ends = OPEN
) -> Floats:
    """Estimate the sharp picture behind one plane, in which NaN is missing."""
    picture = prepare(blurred, kernel, noise)
    if picture is None:
        return _level_of(blurred)
    if parts := split_stars(picture, kernel, workers):
        sky = np.where(np.isnan(blurred), np.nan, picture.unscaled(parts.sky))
        rest = prepare(sky, kernel, noise)
        sharp = _solve(sky, rest, kernel, workers, ends) if rest else _level_of(sky)
        return sharp + parts.stars * np.float64(picture.scale)
    return _solve(blurred, picture, kernel, workers, ends)


def _level_of(flat: Floats) -> Floats:
    known = flat[~np.isnan(flat)]
    return np.full(flat.shape, np.sort(known)[known.size // 2] if known.size else np.nan)


def _solve(blurred: Floats, picture: Prepared, kernel: Floats, workers: int, ends: Ends) -> Floats:
    canvas = Canvas(picture, kernel, workers)
    for number, (estimates, deviation) in enumerate(rounds(canvas, ends)):
        correct(estimates, deviation, weights()[number], canvas.seen, workers)
    pixels = estimates[0][canvas.frame]
    # If the blur changed less than rounding did, rounding has put most pixels right already.
    if np.std(pixels[::2, ::2] - picture.pixels[::2, ::2]) < picture.noise.rounding:
        is_kept = ~picture.missing
    elif canvas.overlay.any():
        is_kept = canvas.overlay & ~np.isnan(blurred)
    else:
        return picture.unscaled(pixels)
    return np.where(is_kept, blurred, picture.unscaled(pixels))


def rounds(canvas: Canvas, ends: Ends = OPEN) -> Iterator[Lesson]:
    """Each round's estimates. The caller corrects the first in place, before it takes the next."""
    torus, squared = canvas.torus, canvas.squared
    shrinkage = Shrinkage(*canvas.frequencies, canvas.seen, torus.workers)
    clean = noisy = torus.pixels(_wiener(canvas, ends))
    # Small blocks cannot tell faint, broad detail from noise, though the whole picture can.
    trusted = torus.filtered(noisy, squared / (squared + TRUST * canvas.ratio))
    earlier = [trusted, noisy]
    for number, (stiffness, push, threshold) in enumerate(ROUNDS):
        ratio = stiffness * canvas.ratio
        if number:
            noisy = torus.pixels(canvas.solve(torus.waves(clean + push * (clean - noisy)), ratio))
            earlier += [clean, noisy]
        variances = shrinkage.block_variances(canvas.noise * squared / (squared + ratio) ** 2)
        clean = shrinkage.shrunk(noisy - trusted, clean - trusted, threshold * variances) + trusted
        yield Lesson([clean, *earlier], variances.mean() ** 0.5)


def _wiener(canvas: Canvas, ends: Ends) -> Waves:
    stiffness = ROUNDS[0].stiffness
    wiener = canvas.solve(None, stiffness * canvas.ratio)
    if canvas.unknown[canvas.frame].any():
        canvas.fit()  # Those pixels misled it, before they were solved for.
        wiener = canvas.solve(None, stiffness * canvas.ratio)
    return canvas.try_ends(ends, wiener, stiffness) if any(ends) else wiener
