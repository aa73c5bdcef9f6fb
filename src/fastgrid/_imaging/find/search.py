"""Find a picture's blur: propose discs, motions and a shake, and take the one of most merit.

judge.py defines the merit and the effects of restoring. A blur that does not pass the tests here
is no better than no blur.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import with_nan
from fastgrid._imaging.background import background_map
from fastgrid._imaging.find import judge, shake, zeros
from fastgrid._imaging.find.evidence import Evidence
from fastgrid._imaging.find.patches import busiest_patch, prepare_patch, without_overlay
from fastgrid._imaging.psf import Defocus, Motion, Shake, radius_of
from fastgrid._imaging.restore.frames import inside_frame
from fastgrid._imaging.restore.noise import shake_noise

SIDE = 1024  # of the part of a picture that is searched, so that the time does not grow with it

# These were fitted with the weights in judge.py.
LEAST_MERIT = 1.4
LEAST_SUPPORT = 0.15  # Without it, a good score may come from smoothing noise away.
MOST_MISFIT = 1.5  # A pattern of blocks has the zeros of a motion, but leaves a larger misfit.

# A disc or a motion is plain if it is wide enough to have several zeros, and leaves only noise. No
# scene mimics that, so it needs less merit.
PLAIN_LEAST_RADIUS = 2.3
PLAIN_MOST_MISFIT = 0.2
PLAIN_LEAST_MERIT = 0.25

# A shake is free to fit anything, so it loses some merit, and it must clearly sharpen the picture.
SHAKE_HANDICAP = 0.5
SHAKE_MOST_DENSITY = -0.03
SHAKE_MOST_OVERSHOOT = 0.15


class Candidate(NamedTuple):
    blur: Defocus | Motion | Shake
    merit: float


def find_blur(planes: NDArray[Any], workers: int) -> Defocus | Motion | Shake | None:
    picture = planes[inside_frame(planes)]
    pixels = with_nan(picture[busiest_patch(picture, SIDE)])
    patch = prepare_patch(without_overlay(pixels))
    if patch is None:
        return None
    evidence = Evidence(patch)
    if not evidence.reductions:
        return None

    def disc_or_motion(reduction: int) -> Candidate | None:
        return _judged(zeros.likeliest(evidence.periodogram(reduction)), evidence, noise=0)

    with background_map(workers - 1) as run:
        pending = run(disc_or_motion, evidence.reductions)
        kernel = shake.estimate(patch.pixels)
        # The margin keeps Shake from taking weight in a corner for a misplaced origin.
        estimated = Shake(np.pad(kernel, max(kernel.shape)))
        judged_shake = _judged(estimated, evidence, shake_noise(planes))
        passed = [candidate for candidate in (*pending, judged_shake) if candidate is not None]
    if not passed:
        return None
    return max(passed, key=lambda candidate: candidate.merit).blur


def _judged(blur: Defocus | Motion | Shake, evidence: Evidence, noise: float) -> Candidate | None:
    """The blur with its merit, or None if it does not pass."""
    kernel = blur.kernel()
    support = evidence.support(kernel)
    if support < LEAST_SUPPORT:
        return None
    effects = judge.trial(evidence.patch, kernel, noise)
    if effects.misfit > MOST_MISFIT:
        return None

    merit = support + effects.score
    if isinstance(blur, Shake):
        merit -= SHAKE_HANDICAP
        sharpens = effects.density < SHAKE_MOST_DENSITY and effects.overshoot < SHAKE_MOST_OVERSHOOT
        passes = sharpens and merit > LEAST_MERIT
    elif radius_of(kernel) > PLAIN_LEAST_RADIUS and effects.misfit < PLAIN_MOST_MISFIT:
        passes = merit > PLAIN_LEAST_MERIT
    else:
        passes = effects.density < 0 and merit > LEAST_MERIT
    return Candidate(blur, merit) if passes else None
