"""Find a picture's blur: propose discs, motions and a shake, and let the judge choose."""

import math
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
from fastgrid._imaging.restore.spectra import Periodogram
from fastgrid._imaging.restore.tiles import mapper

SIDE = 1024  # of the part of a picture that is searched, so that the time does not grow with it
LEAST_SUPPORT = 0.3  # Smoothing noise away also makes gradients sparse, whatever the blur.
MOST_MISFIT = 1.5  # A pattern of blocks has the zeros of a motion, which fits it no better than so.
# A shake is free to fit anything, so it is held to more than a disc or a motion is.
SHAKE_HANDICAP, SHAKE_OVERSHOOT = 0.5, 0.15

Found = Defocus | Motion | Shake


def find_blur(planes: NDArray[Any], workers: int) -> Found | None:
    planes = planes[inside_frame(planes)]
    sample = as_sample(without_overlay(with_nan(planes[grey_patch(planes, SIDE)])))
    if sample is None:
        return None
    evidence = Evidence(sample)
    if not evidence.periodograms:
        return None

    def merit_of(blur: Found) -> float:
        kernel = blur.kernel()
        support = evidence.support(kernel)
        if support < LEAST_SUPPORT:
            return -math.inf
        is_shake = isinstance(blur, Shake)
        effects = judge.trial(sample, kernel, shake_noise(planes) if is_shake else 0)
        if effects.misfit > MOST_MISFIT:
            return -math.inf
        if not is_shake:
            return support + effects.merit
        is_sharpened = effects.density < 0 and effects.overshoot < SHAKE_OVERSHOOT
        return support + effects.merit - SHAKE_HANDICAP if is_sharpened else -math.inf

    def by_zeros(periodogram: Periodogram) -> tuple[float, Found]:
        blur = zeros.likeliest(periodogram)
        return merit_of(blur), blur

    with mapper(workers - 1) as run:
        others = run(by_zeros, evidence.periodograms)
        estimated = Shake(np.pad(shake.estimate(sample.pixels), 1))
        last = merit_of(estimated), estimated
        merit, best = max([*others, last], key=lambda candidate: candidate[0])
    return best if merit > judge.FOUND else None
