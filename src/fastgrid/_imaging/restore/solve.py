"""Undo a known blur on one rounded or noisy picture.

Let A be the blur and y the blurred picture.

1. Fit the spectra P of the sharp picture and N of the noise (spectra.py), and let R = N / P.
2. Find the x that minimises |Ax − y|² + (x − z)ᵀR(x − z) (canvas.py). With z = 0 this is Wiener's
   estimate, the best linear one. It treats edges and flat areas alike, so it rings and is grainy.
3. Denoise x by rules that adapt to each place (denoise.py). The result is the next z: going back
   to step 2 returns whatever the data show was wrongly removed.

It runs in float32 on a picture scaled to ±1, which halves the time and the memory.
"""

from typing import NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore.canvas import Canvas, Ends
from fastgrid._imaging.restore.denoise import Denoiser
from fastgrid._imaging.restore.flaws import prepare
from fastgrid._imaging.restore.fourier import Waves


class Round(NamedTuple):
    stiffness: float  # multiplies R
    push: float  # z goes on from the denoised picture, by this share of what denoising changed
    threshold: float  # of the shrinkage, in noise variances


# These were chosen on the tuning pictures of bench/photographs.py. The networks are fitted to them.
# The first threshold is high because the noisy picture has to be its own pilot.
ROUNDS = (Round(0.8, 0, 6.0), Round(0.4, 1.0, 0.6), Round(2.0, 0.4, 0.6))
TRUST = 27.0  # frequencies with a higher ratio of signal to noise bypass the shrinkage
REFITS = 2  # The plainest outliers raise the fitted noise, and so hide the rest.
MAX_NOISE = 1e4  # which float32 can still hold the products of


def restore_plane(
    blurred: Floats, kernel: Floats, noise: float, workers: int, ends: Ends = (False,) * 4
) -> Floats:
    """Estimate the sharp picture behind one plane, in which NaN is missing."""
    picture = prepare(blurred, kernel)
    if picture is None:
        known = blurred[blurred == blurred]
        return np.full(blurred.shape, np.sort(known)[known.size // 2] if known.size else np.nan)
    noise = max(noise / picture.scale, picture.noise)
    canvas = Canvas(picture, kernel, min(noise, MAX_NOISE), workers)
    torus, denoiser = canvas.torus, Denoiser(*canvas.frequencies, canvas.seen, workers)

    def solve_linear() -> Waves:
        return canvas.solve(None, ROUNDS[0].stiffness * canvas.ratio)

    wiener, is_guessed = solve_linear(), bool((picture.missing | picture.clipped).any())
    for _ in range(REFITS):
        if canvas.drop_outliers(wiener):
            solve_linear()
        elif not is_guessed:
            break
        canvas.fit()  # Those pixels misled it, before they were solved for.
        wiener, is_guessed = solve_linear(), False
    if any(ends):
        wiener = canvas.try_ends(ends, wiener, ROUNDS[0].stiffness)

    squared = canvas.squared
    clean = noisy = torus.pixels(wiener)
    # Small blocks cannot tell faint, broad detail from noise, though the whole picture can.
    trusted = torus.filtered(noisy, squared / (squared + TRUST * canvas.ratio))
    earlier = [trusted, noisy]
    for number, (stiffness, push, threshold) in enumerate(ROUNDS):
        ratio = stiffness * canvas.ratio
        if number:
            noisy = torus.pixels(canvas.solve(torus.waves(clean + push * (clean - noisy)), ratio))
            earlier += [clean, noisy]
        variances = denoiser.block_variances(canvas.noise * squared / (squared + ratio) ** 2)
        shrunk = denoiser.shrink(noisy - trusted, clean - trusted, threshold * variances) + trusted
        clean = denoiser.correct([shrunk, *earlier], variances.mean() ** 0.5, number)
    sharp: Floats = clean[canvas.frame].astype(np.float64) * picture.scale + picture.offset
    return sharp
