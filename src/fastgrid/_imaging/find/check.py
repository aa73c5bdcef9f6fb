"""Refuse a result that shows its blur to be wrong, and say why.

judge.py defines the merit. A blur is refused in three cases:

1. Its kernel has more merit once a common slip of measurement is undone.
2. Its merit is doubtful, and the search finds a different blur.
3. Its merit is plainly too low, and the search finds no blur.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, with_nan
from fastgrid._imaging.background import background_map
from fastgrid._imaging.find import judge
from fastgrid._imaging.find.evidence import Evidence
from fastgrid._imaging.find.patches import busiest_patch, prepare_patch
from fastgrid._imaging.psf import Defocus, Motion, Shake
from fastgrid._imaging.restore.picture import Prepared
from fastgrid._imaging.restore.torus import Convolution

NO_BLUR_FOUND = (
    "no blur found: the picture is sharp, or no defocus, motion or shake would sharpen it; "
    "if you know the blur, give it"
)
HOW_TO_GO_ON = "To go on all the same, state a noise above 0"

# The patch that is judged has this side, or so many widths of the kernel if that is more.
SIDE = 448
KERNEL_WIDTHS = 5

# These were chosen on the tuning pictures of bench/photographs.py.
SHARPENED_DENSITY = -0.05  # No kernel that was the wrong way round lowered the density so far.
TURNED_MARGIN = 0.3  # the merit that a kernel must gain by being turned round
BACKGROUND_MARGIN = 1.0  # or by losing its background
DOUBTFUL_SUPPORT = -0.5  # Too wide a Gaussian sharpens edges, so only the spectrum tells.
ENOUGH_SUPPORT = 1.5  # The lower frequencies would only add to it.
LEAST_FLAWED = 1e-4  # A smaller share of clipped or overlaid pixels does the spectrum no harm.
MOST_OVERLAID = 0.04  # If a larger share of a patch was left as it was, that is a sharp subject.
ALIKE = 0.9  # the correlation of two discs whose radii differ by a tenth


class Weighed(NamedTuple):
    """A patch's spectrum, and the support that it gives the blur."""

    evidence: Evidence
    support: float


def find_blur(planes: NDArray[Any], workers: int) -> Defocus | Motion | Shake | None:
    """`search.find_blur`, loaded only when it is needed, because SciPy takes long to import."""
    from fastgrid._imaging.find import search

    return search.find_blur(planes, workers)


@contextmanager
def checking(
    planes: NDArray[Any], restored: Floats, kernel: Floats, workers: int
) -> Iterator[None]:
    """Raise ValueError after the block, if what it wrote to `restored` contradicts the blur.

    The spectrum needs only the input, so it is weighed on another thread while the block runs.
    """
    window = busiest_patch(planes, max(SIDE, KERNEL_WIDTHS * max(kernel.shape)))
    blurred = with_nan(planes[window])
    with background_map(1 if workers > 1 else 0) as run:
        pending = run(_weigh, [blurred], [kernel])
        yield
        weighed = next(pending)
    sharp = restored[window]
    if weighed is None or _is_unchanged(sharp, blurred, weighed.evidence.patch):
        return
    repaired = _repaired(blurred, sharp, kernel, weighed.evidence.patch)
    if repaired is not blurred:
        weighed = _weigh(repaired, kernel) or weighed

    effects = judge.effects_of(weighed.evidence.patch, sharp, kernel)
    merit = weighed.support + effects.score
    if effects.density > SHARPENED_DENSITY:
        _check_orientation(kernel, merit, weighed)
    _check_background(kernel, merit, weighed.evidence)
    if merit < judge.DOUBTFUL or weighed.support < DOUBTFUL_SUPPORT:
        _check_against_search(kernel, merit, find_blur(planes, workers))


def _weigh(blurred: Floats, kernel: Floats) -> Weighed | None:
    """Return None if the patch is flat, or flat but for its border, which the merit leaves out."""
    patch = prepare_patch(blurred)
    if patch is None:
        return None
    evidence = Evidence(patch)
    if evidence.reductions and evidence.periodogram(evidence.reductions[0]).hides_detail:
        return None
    return Weighed(evidence, evidence.support(kernel, ENOUGH_SUPPORT))


def _is_unchanged(sharp: Floats, blurred: Floats, patch: Prepared) -> bool:
    """Whether the solver did no more than fill holes. Mixing two tiles leaves some round-off."""
    known = ~patch.missing
    return bool(np.allclose(sharp[known], blurred[known], rtol=1e-14, atol=0))


def _repaired(blurred: Floats, sharp: Floats, kernel: Floats, patch: Prepared) -> Floats:
    """The blurred patch without the overlay and the clipping that the result shows, if any.

    Both fill the zeros of a true blur's spectrum, and so count against it.
    """
    is_overlay = sharp == blurred  # The solver left those pixels as they were.
    if LEAST_FLAWED < is_overlay.mean() < MOST_OVERLAID:
        blurred = np.where(is_overlay, np.nan, blurred)
    if patch.clipped.mean() > LEAST_FLAWED:
        blur = Convolution(sharp.shape, kernel, workers=1)
        unclipped = patch.unscaled(blur.forward(patch.scaled(sharp)))
        blurred = np.where(patch.clipped, np.maximum(blurred, unclipped), blurred)
    return blurred


def _check_orientation(kernel: Floats, merit: float, weighed: Weighed) -> None:
    """A kernel for correlation is one for convolution turned round. Both have the same support."""
    turned = kernel[::-1, ::-1]
    if np.allclose(kernel, turned):
        return
    turned_merit = weighed.support + judge.trial(weighed.evidence.patch, turned).score
    if turned_merit > max(merit + TURNED_MARGIN, judge.DOUBTFUL):
        raise _refusal("it fits better when turned by 180°, as psf[::-1, ::-1]")


def _check_background(kernel: Floats, merit: float, evidence: Evidence) -> None:
    """A kernel that was photographed may stand on a level background, which its border shows."""
    border = np.concatenate([kernel[0], kernel[-1], kernel[:, 0], kernel[:, -1]])
    quartile, background = np.quantile(border, [0.25, 0.5])
    is_level = quartile > background / 2
    if min(kernel.shape) <= 5 or not is_level or background >= kernel.max() / 2:
        return
    # The cut lies above the background by twice its spread, so that its noise goes too.
    cleared = np.maximum(kernel - (3 * background - 2 * quartile), 0)
    cleared /= cleared.sum()
    support = evidence.support(cleared, ENOUGH_SUPPORT)
    cleared_merit = support + judge.trial(evidence.patch, cleared).score
    if cleared_merit > max(merit + BACKGROUND_MARGIN, judge.DOUBTFUL):
        share = background / kernel.max()
        raise _refusal(f"it fits better without its background, {share:.1%} of its peak")


def _check_against_search(
    kernel: Floats, merit: float, found: Defocus | Motion | Shake | None
) -> None:
    if found is None:
        if merit < judge.WRONG:
            raise _refusal("no other blur was found")
    elif _correlation(kernel, found.kernel()) < ALIKE:
        raise _refusal(f"{found} fits better")


def _correlation(first: Floats, second: Floats) -> float:
    """The highest correlation of two kernels, at any shift."""
    shape = np.add(first.shape, second.shape).tolist()
    product = np.fft.rfft2(first, shape) * np.fft.rfft2(second, shape).conj()
    highest = np.fft.irfft2(product, shape).max()
    return float(highest / np.sqrt(np.sum(first**2) * np.sum(second**2)))


def _refusal(cause: str) -> ValueError:
    return ValueError(
        f"the picture contradicts this blur, so restoring it would do harm; {cause}. {HOW_TO_GO_ON}"
    )
