"""Propose the disc or the straight motion that best explains a spectrum.

A disc leaves rings of zeros in the spectrum, and a motion leaves stripes. A Gaussian has no zeros,
so it cannot be told from a soft scene.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from fastgrid._imaging.psf import Defocus, Motion
from fastgrid._imaging.restore.fourier import frequencies
from fastgrid._imaging.restore.spectra import Fit, Periodogram, fit_bins

LEAST_RADIUS, LEAST_LENGTH = 1.4, 4.0
WIDEST = 0.25  # blur, as a share of a patch's side
RADIUS_STEP = 1.035  # near enough for the first ten rings to line up


def likeliest(periodogram: Periodogram) -> Defocus | Motion:
    starts = [*_likely_discs(periodogram), *_likely_motions(periodogram)]
    fits = {blur: periodogram.fit(blur.kernel()) for blur in starts}
    # A disc of half the radius shares many rings, and may lead until both are refined.
    leaders = sorted(fits, key=lambda blur: -fits[blur].score)[:2]
    results = dict(_refined(periodogram, blur, fits[blur]) for blur in leaders)
    best = max(results, key=lambda blur: results[blur].score)
    if isinstance(best, Defocus):
        return Defocus(round(best.radius, 2))
    return Motion(round(best.length, 2), round(best.angle % 180, 2))


def _likely_discs(periodogram: Periodogram) -> list[Defocus | Motion]:
    """Try every radius on the spectrum's rings alone."""
    samples, power, knot = periodogram.columns[:3]
    side = min(periodogram.shape)
    magnitude = np.hypot(*frequencies(periodogram.shape)).ravel()
    ring = np.rint(magnitude * side / 2).astype(np.intp)
    counts = np.bincount(ring, samples)
    used = counts > 0
    power, knot, magnitude = (
        np.bincount(ring, samples * values)[used] / counts[used]
        for values in (power, knot, magnitude)
    )
    steps = np.arange(math.log(WIDEST * side / 2 / LEAST_RADIUS, RADIUS_STEP))
    radii = LEAST_RADIUS * RADIUS_STEP**steps
    # The window spreads each ring over its neighbours.
    phases = np.pi * np.maximum(abs(magnitude + np.array([[-1.2], [0], [1.2]]) / side), 1e-6)
    scores, fit = [], None
    for radius in radii:
        transfer = ((2 * special.j1(radius * phases) / (radius * phases)) ** 2).mean(axis=0)
        bins = np.column_stack([counts[used], power, knot, np.zeros((len(knot), 3)), transfer])
        fit = fit_bins(bins, radius, start=fit, steps=4 if fit else 30)
        scores.append(fit.score)
    padded = np.pad(scores, 1, constant_values=-math.inf)
    peaks = np.flatnonzero((padded[1:-1] >= padded[:-2]) & (padded[1:-1] >= padded[2:]))
    highest = sorted(peaks, key=lambda k: -scores[k])[:2]
    return [Defocus(float(radii[k]) * periodogram.reduction) for k in highest]


def _likely_motions(periodogram: Periodogram) -> list[Defocus | Motion]:
    """The stripes make a dip in the cepstrum, one length from its origin."""
    shape, power = periodogram.shape, periodogram.power
    signal, noise = periodogram.fit(np.ones((1, 1))).spectra(*frequencies(shape), 0)
    excess = np.log(power / (signal + noise) + 0.02) * (signal / (signal + noise))
    reach = int(WIDEST * min(shape))
    down, across = np.ogrid[-reach : reach + 1, : reach + 1]
    cepstrum = np.fft.irfft2(excess, shape)[down, across] * (np.hypot(down, across) >= LEAST_LENGTH)
    motions: list[Defocus | Motion] = []
    for _ in range(3):
        row, col = np.unravel_index(cepstrum.argmin(), cepstrum.shape)
        y, x = int(down[row, 0]), int(across[0, col])
        length = max(math.hypot(x, y), LEAST_LENGTH) * periodogram.reduction
        motions.append(Motion(length, math.degrees(math.atan2(-y, x))))
        cepstrum[np.hypot(down - y, across - x) < 2] = 0
        cepstrum[np.hypot(down + y, across + x) < 2] = 0
    return motions


def _refined(
    periodogram: Periodogram, blur: Defocus | Motion, fit: Fit
) -> tuple[Defocus | Motion, Fit]:
    """Climb in ever smaller steps of the disc's rim, or of the line's end."""
    moves: list[Callable[[Any, float], Defocus | Motion]]
    moves = [_widened] if isinstance(blur, Defocus) else [_lengthened, _turned]
    fits = {blur: fit}
    for step, move in itertools.product((1, 0.5, 0.25, 0.12), moves):
        for sign, _ in itertools.product((1, -1), range(3)):
            other = move(blur, sign * step * periodogram.reduction)
            if other not in fits:
                fits[other] = periodogram.fit(other.kernel(), start=fits[blur], steps=3)
                blur = max(blur, other, key=lambda each: fits[each].score)
    return blur, fits[blur]


def _widened(disc: Defocus, step: float) -> Defocus:
    return Defocus(round(disc.radius + step * 0.04 * disc.radius**0.5, 2))


def _lengthened(line: Motion, step: float) -> Motion:
    return Motion(round(line.length + step / 2, 2), line.angle)


def _turned(line: Motion, step: float) -> Motion:
    return Motion(line.length, round(line.angle + math.degrees(step / 2 / line.length), 2))
