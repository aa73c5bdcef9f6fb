"""Find a picture's blur: propose discs, motions and a shake, and let the judge choose."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import with_nan
from fastgrid._imaging.find import judge, shake, zeros
from fastgrid._imaging.find.evidence import Evidence
from fastgrid._imaging.find.patches import as_sample, grey_patch, without_overlay
from fastgrid._imaging.psf import Defocus, Motion, Shake
from fastgrid._imaging.restore.frames import inside_frame
from fastgrid._imaging.restore.noise import shake_noise
from fastgrid._imaging.restore.picture import Prepared
from fastgrid._imaging.restore.spectra import radius_of
from fastgrid._imaging.restore.tiles import mapper

SIDE = 1024  # of the part of a picture that is searched, so that the time does not grow with it

# These were fitted with the weights in judge.py.
LEAST_SUPPORT = 0.15  # Smoothing noise away also makes gradients sparse, whatever the blur.
MOST_MISFIT = 1.5  # A pattern of blocks has the zeros of a motion, which fits it no better than so.
FOUND = 1.4  # the merit that a blur needs
# No scene mimics a disc or a motion that has several zeros and leaves only noise, so it needs less.
PLAINLY_FOUND, PLAIN_RADIUS, PLAIN_MISFIT = 0.25, 2.3, 0.2
# A shake is free to fit anything, so it is held to more.
SHAKE_HANDICAP, SHAKE_DENSITY, SHAKE_OVERSHOOT = 0.5, -0.03, 0.15

Found = Defocus | Motion | Shake


def find_blur(planes: NDArray[Any], workers: int) -> Found | None:
    picture = planes[inside_frame(planes)]
    sample = as_sample(without_overlay(with_nan(picture[grey_patch(picture, SIDE)])))
    if sample is None:
        return None
    evidence = Evidence(sample)
    if not evidence.reductions:
        return None

    noise = shake_noise(planes)

    def by_zeros(reduction: int) -> tuple[float, Found]:
        blur = zeros.likeliest(evidence.periodogram(reduction))
        return _merit(blur, sample, evidence, 0), blur

    with mapper(workers - 1) as run:
        others = run(by_zeros, evidence.reductions)
        kernel = shake.estimate(sample.pixels)
        estimated = Shake(np.pad(kernel, max(kernel.shape)))  # so that no weight is in a corner
        last = _merit(estimated, sample, evidence, noise), estimated
        merit, best = max([*others, last], key=lambda candidate: candidate[0])
    return best if merit > 0 else None


def _merit(blur: Found, sample: Prepared, evidence: Evidence, noise: float) -> float:
    """0 if it is no better than no blur."""
    kernel = blur.kernel()
    support = evidence.support(kernel)
    if support < LEAST_SUPPORT:
        return 0
    effects = judge.trial(sample, kernel, noise)
    merit = support + effects.merit
    if effects.misfit > MOST_MISFIT:
        return 0
    if isinstance(blur, Shake):
        merit -= SHAKE_HANDICAP
        is_sharpened = effects.density < SHAKE_DENSITY and effects.overshoot < SHAKE_OVERSHOOT
        return merit if is_sharpened and merit > FOUND else 0
    if radius_of(kernel) > PLAIN_RADIUS and effects.misfit < PLAIN_MISFIT:
        return merit if merit > PLAINLY_FOUND else 0
    return merit if merit > FOUND and effects.density < 0 else 0
