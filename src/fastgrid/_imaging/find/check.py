"""Refuse a result that shows its blur to be wrong, and say why."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, with_nan
from fastgrid._imaging.find import judge
from fastgrid._imaging.find.evidence import Evidence
from fastgrid._imaging.find.patches import LEAST_SIDE, as_sample, grey_patch
from fastgrid._imaging.psf import Defocus, Motion, Shake
from fastgrid._imaging.restore.picture import Prepared
from fastgrid._imaging.restore.tiles import mapper
from fastgrid._imaging.restore.torus import Convolution

SIDE = 448  # of the patch that is judged, or so many widths of the kernel:
KERNELS = 5
NO_BLUR_FOUND = (
    "no blur found: the picture is sharp, or no defocus, motion or shake would sharpen it; "
    "if you know the blur, give it"
)
GO_ON = "To go on all the same, state a noise above 0"

# These were chosen on the tuning pictures of bench/photographs.py.
ROOM = 2.5  # widths of the kernel in a picture's side; with less, a tenth of results were worse
SHARPENED = -0.05  # change of density, which no kernel reached when it was turned round
TURN_MARGIN = 0.3  # of merit
BACKGROUND_MARGIN = 1.0
DOUBTFUL_SUPPORT = -0.5  # Too wide a Gaussian sharpens edges, so only the spectrum tells.
ENOUGH = 1.5  # support, that the lower frequencies would only add to
LEAST_FLAWED, MOST_OVERLAID = 1e-4, 0.04  # shares of a patch; more is a sharp subject
ALIKE = 0.9  # as two discs are whose radii differ by a tenth


def required_blur(planes: NDArray[Any], workers: int) -> Defocus | Motion | Shake:
    if blur := _found(planes, workers):
        return blur
    raise ValueError(NO_BLUR_FOUND)


def has_room(shape: tuple[int, ...], kernel: Floats) -> bool:
    """Whether a picture holds enough to fit its scene and its noise. A blur that is too large for
    a fair picture is an error."""
    sides = zip(kernel.shape, shape, strict=True)
    is_cramped = any(width > 1 and ROOM * width > side for width, side in sides)
    if is_cramped and min(shape) >= LEAST_SIDE:
        raise ValueError(
            f"the blur has shape {kernel.shape}, which is too large for a picture of {shape}: "
            f"restoring it could do harm. {GO_ON}"
        )
    return not is_cramped and math.prod(shape) >= LEAST_SIDE**2


@contextmanager
def checking(
    planes: NDArray[Any], restored: Floats, kernel: Floats, workers: int
) -> Iterator[None]:
    """Judge what is written to `restored` inside the block. The spectrum is weighed meanwhile."""
    patch = grey_patch(planes, max(SIDE, KERNELS * max(kernel.shape)))
    blurred = with_nan(planes[patch])

    def weigh(pixels: Floats) -> tuple[Evidence, float] | None:
        if not (sample := as_sample(pixels)):
            return None
        evidence = Evidence(sample)
        return evidence, evidence.support(kernel, ENOUGH)

    with mapper(1 if workers > 1 else 0) as run:
        pending = run(weigh, [blurred])
        yield
        weighed = next(pending)
    sharp = restored[patch]
    if weighed and (sharp != blurred).any():
        repaired = _repaired(blurred, sharp, kernel, weighed[0].picture)
        if repaired is not blurred:
            weighed = weigh(repaired) or weighed
        evidence, support = weighed
        _check(planes, sharp, kernel, evidence, support, workers)


def _repaired(blurred: Floats, sharp: Floats, kernel: Floats, sample: Prepared) -> Floats:
    """Without the overlay or the clipping that the result shows. Both fill a true blur's zeros."""
    is_unchanged = sharp == blurred
    if LEAST_FLAWED < is_unchanged.mean() < MOST_OVERLAID:
        blurred = np.where(is_unchanged, np.nan, blurred)
    if sample.clipped.mean() > LEAST_FLAWED:
        light = sample.unscaled(Convolution(sharp.shape, kernel, 1).forward(sample.scaled(sharp)))
        blurred = np.where(sample.clipped, np.maximum(blurred, light), blurred)
    return blurred


def _check(
    planes: NDArray[Any],
    restored: Floats,
    kernel: Floats,
    evidence: Evidence,
    support: float,
    workers: int,
) -> None:
    sample = evidence.picture
    effects = judge.effects(sample, restored, kernel)
    merit = support + effects.merit
    for cause, variant, margin in _variants(kernel, effects):
        other = evidence.support(variant, ENOUGH) + judge.trial(sample, variant).merit
        if other > max(merit + margin, judge.DOUBTFUL):
            raise _refusal(cause)
    if merit >= judge.DOUBTFUL and support >= DOUBTFUL_SUPPORT:
        return
    better = _found(planes, workers)
    if better is None:
        if merit < judge.WRONG:
            raise _refusal("no other blur was found")
    elif _likeness(kernel, better.kernel()) < ALIKE:
        raise _refusal(f"{better} fits better")


def _likeness(first: Floats, second: Floats) -> float:
    """The highest correlation of two kernels, at any shift."""
    shape, axes = np.add(first.shape, second.shape).tolist(), (0, 1)
    product = np.fft.rfft2(first, shape) * np.fft.rfft2(second, shape).conj()
    highest = np.fft.irfft2(product, shape, axes).max()
    return float(highest / np.sqrt(np.sum(first**2) * np.sum(second**2)))


def _found(planes: NDArray[Any], workers: int) -> Defocus | Motion | Shake | None:
    from fastgrid._imaging.find.search import find_blur  # SciPy takes long to import

    return find_blur(planes, workers)


def _variants(kernel: Floats, effects: judge.Effects) -> Iterator[tuple[str, Floats, float]]:
    """What a measured kernel may have been meant to be. Its spectrum is much the same."""
    turned = kernel[::-1, ::-1]
    if effects.density > SHARPENED and not np.allclose(kernel, turned):
        yield "it fits better when turned by 180°, as psf[::-1, ::-1]", turned, TURN_MARGIN
    border = np.concatenate([kernel[0], kernel[-1], kernel[:, 0], kernel[:, -1]])
    low, background = np.quantile(border, [0.25, 0.5])
    if min(kernel.shape) > 5 and background / 2 < low and background < kernel.max() / 2:
        cleared = np.maximum(kernel - (3 * background - 2 * low), 0)
        cause = (
            f"it fits better without its background, {background / kernel.max():.1%} of its peak"
        )
        yield cause, cleared / cleared.sum(), BACKGROUND_MARGIN


def _refusal(cause: str) -> ValueError:
    return ValueError(
        f"the picture contradicts this blur, so restoring it would do harm; {cause}. {GO_ON}"
    )
