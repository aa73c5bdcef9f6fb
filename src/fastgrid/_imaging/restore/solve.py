"""Undo a known blur on one rounded or noisy plane.

Let A be the blur and y the blurred picture.

1. Fit the power spectra P of the sharp picture and N of the noise (spectra.py), and let R = N / P.
2. Find the x that minimises |Ax − y|² + (x − z)ᵀR(x − z) (canvas.py). With z = 0 this is Wiener's
   estimate, the best linear one. It treats edges and flat areas alike, so it rings and is grainy.
3. Denoise x by rules that adapt to each place (denoise.py). The result is the next z: going back
   to step 2 returns whatever the data show was wrongly removed.

Taking turns between the data and a denoiser in this way is known as plug-and-play restoration. It
runs in float32 on a picture scaled to ±1, which halves the time and the memory.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore.bounded import OPEN, BoundedScene, Ends
from fastgrid._imaging.restore.canvas import OPEN_NOISE, Canvas
from fastgrid._imaging.restore.denoise import Shrinkage, correct, network_weights
from fastgrid._imaging.restore.picture import prepare
from fastgrid._imaging.restore.planes import Plane, Spectrum, interior
from fastgrid._imaging.restore.stars import split_stars

Solver = Callable[[Spectrum, Plane], Spectrum]  # Step 2: it takes z and R, and gives x.


class Round(NamedTuple):
    """The settings for one pass through steps 2 and 3."""

    stiffness: float  # multiplies R
    overshoot: float  # z lies beyond the last denoised x, by this share of what denoising changed
    threshold: float  # of the shrinkage, in noise variances


# These were chosen on the tuning pictures of bench/photographs.py. The networks are fitted to them.
# The first threshold is high because the noisy picture has to be its own pilot.
ROUNDS = (
    Round(stiffness=0.8, overshoot=0.0, threshold=6.0),
    Round(stiffness=0.4, overshoot=1.0, threshold=0.6),
    Round(stiffness=2.0, overshoot=0.4, threshold=0.6),
)
TRUSTED_RATIO = 27.0  # Frequencies with a higher ratio of signal to noise bypass the shrinkage.


class NetworkInput(NamedTuple):
    estimates: list[Plane]  # of the scene, on the canvas; the first is the one to be corrected
    deviation: float  # of their noise


def restore_plane(
    blurred: Floats, kernel: Floats, noise: float, workers: int, ends: Ends = OPEN
) -> Floats:
    """Estimate the sharp picture behind one plane, in which NaN is missing."""
    picture = prepare(blurred, kernel, noise)
    if picture is None:
        return _flat(blurred)
    field = split_stars(picture, kernel, workers)
    if field is None:
        return _restored(blurred, Canvas(picture, kernel, workers), ends)

    stars = field.stars * np.float64(picture.scale)
    blurred_sky = np.where(np.isnan(blurred), np.nan, picture.unscaled(field.sky))
    sky = prepare(blurred_sky, kernel, noise)
    if sky is None:
        return _flat(blurred_sky) + stars
    return _restored(blurred_sky, Canvas(sky, kernel, workers), ends) + stars


def _flat(blurred: Floats) -> Floats:
    """The result for a plane of one value but for its stuck pixels. With no data it is all NaN."""
    known = np.sort(blurred[~np.isnan(blurred)])
    median = known[known.size // 2] if known.size else np.nan
    return np.full(blurred.shape, median)


def _restored(blurred: Floats, canvas: Canvas, ends: Ends) -> Floats:
    """Run the rounds, and then put back the pixels that are better left as they were."""
    picture = canvas.picture
    if _is_own_blur(canvas):
        return np.where(picture.missing, picture.unscaled(picture.pixels), blurred)

    for number, (estimates, deviation) in enumerate(rounds(canvas, ends)):
        correct(estimates, deviation, network_weights(number), canvas.seen, canvas.torus.workers)
    pixels = estimates[0][canvas.frame]
    sharp = picture.unscaled(pixels)

    # If the blur changed less than rounding did, rounding has put most pixels right already.
    change = np.std(pixels[::2, ::2] - picture.pixels[::2, ::2])
    if change < picture.noise.rounding:
        np.copyto(sharp, blurred, where=~picture.missing)
    elif canvas.overlay.any():
        np.copyto(sharp, blurred, where=canvas.overlay & ~np.isnan(blurred))
    return sharp


def _is_own_blur(canvas: Canvas) -> bool:
    """Whether blurring the picture again would move no pixel by a step of its rounding.

    The picture itself is then a scene that fits the data, as a smooth gradient is. Its only detail
    is the pattern of its rounding, which the solver would take for a scene, and sharpen.
    """
    picture = canvas.picture
    if picture.noise.stated > 0 or picture.step == 0:
        return False
    again = canvas.torus.pixels(canvas.spectrum * canvas.transfer)
    change = (again - canvas.blurred)[canvas.frame]
    inner = change[interior(change.shape, canvas.kernel)]
    return bool(inner.size and abs(inner).max() < picture.step)


def rounds(canvas: Canvas, ends: Ends = OPEN) -> Iterator[NetworkInput]:
    """Run each round as far as its network, which the caller must apply before the next round.

    The caller is left to do that so that bench/train.py can fit the networks to these very inputs.
    """
    torus = canvas.torus
    squared_transfer = canvas.squared_transfer
    shrinkage = Shrinkage(canvas.frequencies, canvas.seen, torus.workers)
    wiener, solve = _wiener(canvas, ends)
    clean = noisy = torus.pixels(wiener)
    # Small blocks cannot tell faint, broad detail from noise, though the whole picture can.
    trust = np.divide(squared_transfer, squared_transfer + TRUSTED_RATIO * canvas.ratio)
    trusted = torus.filtered(noisy, trust)
    earlier = [trusted, noisy]
    for number, settings in enumerate(ROUNDS):
        ratio = settings.stiffness * canvas.ratio
        if number > 0:
            guess = clean + settings.overshoot * (clean - noisy)
            noisy = torus.pixels(solve(torus.spectrum(guess), ratio))
            earlier += [clean, noisy]
        noise_in_x = canvas.noise_power * squared_transfer / (squared_transfer + ratio) ** 2
        variances = shrinkage.block_variances(noise_in_x)
        thresholds = settings.threshold * variances
        clean = trusted + shrinkage.shrunk(noisy - trusted, clean - trusted, thresholds)
        yield NetworkInput([clean, *earlier], variances.mean() ** 0.5)


def _wiener(canvas: Canvas, ends: Ends) -> tuple[Spectrum, Solver]:
    """Wiener's estimate and the solver for the later rounds, for an open or a bounded scene."""
    stiffness = ROUNDS[0].stiffness
    open_estimate = canvas.solve(None, stiffness * canvas.ratio)
    if canvas.unknown[canvas.frame].any():
        canvas.fit_powers()  # Those pixels misled the first fit, before they were solved for.
        open_estimate = canvas.solve(None, stiffness * canvas.ratio)
    if ends == OPEN:
        return open_estimate, canvas.solve

    scene = BoundedScene(canvas, ends)
    estimate = scene.wiener_if_likely(open_estimate, stiffness * canvas.ratio)
    if estimate is None:
        return open_estimate, canvas.solve
    if canvas.fitted_noise_power.min() < OPEN_NOISE**2:  # That floor is for open scenes only.
        canvas.assume_noise(canvas.fitted_noise_power)
        estimate = scene.wiener(estimate, stiffness * canvas.ratio)
    return estimate, scene.solve
