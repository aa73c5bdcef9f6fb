"""Propose the disc or the straight motion that best explains a spectrum.

A disc leaves rings of zeros in the spectrum, and a motion leaves stripes. A Gaussian has no zeros,
so it cannot be told from a soft scene.

Quick tests give a few starting points of each kind. The two under which restore/spectra.py finds
the spectrum likeliest are then refined by a pattern search on that likelihood.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.psf import Defocus, Motion
from fastgrid._imaging.restore.periodogram import Periodogram
from fastgrid._imaging.restore.spectra import MAX_STEPS, Fit, fit_bins

# Sizes are in the periodogram's reduced pixels. A smaller blur has next to no zeros in view.
LEAST_RADIUS = 1.4
LEAST_LENGTH = 4.0
WIDEST = 0.25  # the share of a patch's side that a blur may span
RADIUS_RATIO = 1.035  # from one radius to the next: near enough for the first ten rings to line up
RING_SMEAR = 1.2  # about how far the periodogram's fade spreads a ring, in half rings to each side

DISCS = 2  # starting points of each kind
MOTIONS = 3
REFINED = 2  # A disc of half the radius shares many rings, and may lead until both are refined.
STEP_SIZES = (1, 0.5, 0.25, 0.12)  # of the pattern search
MOVES = 3  # the most steps of one size in one direction

# A fit that starts from that of a similar blur needs only a few steps.
SCAN_FIT_STEPS = 4
REFINING_FIT_STEPS = 3


class Proposal(NamedTuple):
    blur: Defocus | Motion
    fit: Fit


def likeliest(periodogram: Periodogram) -> Defocus | Motion:
    blurs: list[Defocus | Motion] = [*_likely_discs(periodogram), *_likely_motions(periodogram)]
    starts = [Proposal(blur, periodogram.fit(blur.kernel())) for blur in dict.fromkeys(blurs)]
    starts.sort(key=_score, reverse=True)
    refined = [_refined(periodogram, start) for start in starts[:REFINED]]
    best = max(refined, key=_score).blur
    if isinstance(best, Defocus):
        return Defocus(round(best.radius, 2))
    return Motion(round(best.length, 2), round(best.angle % 180, 2))


def _score(proposal: Proposal) -> float:
    return proposal.fit.score


def _likely_discs(periodogram: Periodogram) -> list[Defocus]:
    """Try every radius on the mean power of each ring, and take the best local peaks."""
    side = min(periodogram.shape)
    counts, power, knot, magnitude = _ring_means(periodogram)
    no_direction = np.zeros((len(counts), 3))
    shifts = np.array([[-RING_SMEAR], [0], [RING_SMEAR]]) / side
    phases = np.pi * np.maximum(abs(magnitude + shifts), 1e-6)

    radius_count = math.log(WIDEST * side / 2 / LEAST_RADIUS, RADIUS_RATIO)
    radii = LEAST_RADIUS * RADIUS_RATIO ** np.arange(radius_count)
    scores = []
    fit = None
    for radius in radii:
        airy = (2 * special.j1(radius * phases) / (radius * phases)) ** 2  # a disc's S²
        bins = np.column_stack([counts, power, knot, no_direction, airy.mean(axis=0)])
        fit = fit_bins(bins, radius, start=fit, steps=SCAN_FIT_STEPS if fit else MAX_STEPS)
        scores.append(fit.score)

    padded = np.pad(scores, 1, constant_values=-math.inf)
    peaks = np.flatnonzero((padded[1:-1] >= padded[:-2]) & (padded[1:-1] >= padded[2:]))
    highest = sorted(peaks, key=lambda k: -scores[k])[:DISCS]
    return [Defocus(float(radii[k]) * periodogram.reduction) for k in highest]


def _ring_means(periodogram: Periodogram) -> list[Floats]:
    """The count of each ring's coefficients, and their mean power, knot and frequency."""
    magnitude = np.hypot(*periodogram.frequencies)
    rings = np.rint(magnitude * min(periodogram.shape) / 2).astype(np.intp).ravel()
    counts = np.bincount(rings, periodogram.counts.ravel()).astype(np.float64)
    is_used = counts > 0
    columns = [counts[is_used]]
    for values in periodogram.power, periodogram.knot, magnitude:
        sums = np.bincount(rings, (periodogram.counts * values).ravel())
        columns.append(sums[is_used] / counts[is_used])
    return columns


def _likely_motions(periodogram: Periodogram) -> list[Motion]:
    """A motion's stripes make a dip in the cepstrum, as far from its origin as the line is long."""
    reach = int(WIDEST * min(periodogram.shape))
    down, across = np.ogrid[-reach : reach + 1, : reach + 1]
    cepstrum = _cepstrum(periodogram)[down, across]
    cepstrum[np.hypot(down, across) < LEAST_LENGTH] = 0
    motions = []
    for _ in range(MOTIONS):
        row, col = np.unravel_index(cepstrum.argmin(), cepstrum.shape)
        y = int(row) - reach
        x = int(col)
        length = max(math.hypot(x, y), LEAST_LENGTH) * periodogram.reduction
        motions.append(Motion(length, math.degrees(math.atan2(-y, x))))
        # Erase this dip and its mirror image, so that the next is a different one.
        cepstrum[np.hypot(down - y, across - x) < 2] = 0
        cepstrum[np.hypot(down + y, across + x) < 2] = 0
    return motions


def _cepstrum(periodogram: Periodogram) -> Floats:
    """The transform of the log spectrum, less its smooth part and where it is not mostly noise."""
    no_blur = np.ones((1, 1))
    signal, noise = periodogram.fit(no_blur).powers(periodogram.frequencies)
    expected = signal + noise
    # The small constant keeps a coefficient that is near 0 by chance from ruling the logarithm.
    log_ratio = np.log(periodogram.power / expected + 0.02)
    return np.fft.irfft2(log_ratio * (signal / expected), periodogram.shape)


def _refined(periodogram: Periodogram, start: Proposal) -> Proposal:
    """Climb in ever smaller steps of the disc's rim, or of the line's end."""
    changes: list[Callable[[Any, float], Defocus | Motion]]
    changes = [_widened] if isinstance(start.blur, Defocus) else [_lengthened, _turned]
    best = start
    tried = {start.blur}
    for size, change, sign in itertools.product(STEP_SIZES, changes, (1, -1)):
        for _ in range(MOVES):
            blur = change(best.blur, sign * size * periodogram.reduction)
            if blur in tried:
                break
            tried.add(blur)
            fit = periodogram.fit(blur.kernel(), start=best.fit, steps=REFINING_FIT_STEPS)
            if fit.score > best.fit.score:
                best = Proposal(blur, fit)
    return best


def _widened(disc: Defocus, step: float) -> Defocus:
    return Defocus(round(disc.radius + step * 0.04 * disc.radius**0.5, 2))


def _lengthened(line: Motion, step: float) -> Motion:
    return Motion(round(line.length + step / 2, 2), line.angle)


def _turned(line: Motion, step: float) -> Motion:
    return Motion(line.length, round(line.angle + math.degrees(step / 2 / line.length), 2))
