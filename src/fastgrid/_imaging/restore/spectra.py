"""Estimate, from a blurred picture alone, the power spectra of the sharp picture and the noise.

Each Fourier coefficient of the blurred picture is taken as Gaussian, with variance S²·P + N: S is
the blur's transfer function, P the sharp picture's power and N the noise's. P and N are smooth
while S keeps passing through zero, which is what tells them apart, and tells one blur from
another. With u the log of a frequency's magnitude and θ its direction,

    log P = f(u) + g₁(u)·cos 2θ + g₂(u)·sin 2θ + g₃(u)·cos 4θ        log N = n(u)

The five curves are piecewise linear in u, with a value at each of a few knots. They are fitted by
maximising Whittle's likelihood, less a penalty on their roughness. The fit works on bins of similar
coefficients, which periodogram.py gathers and likelihood.pyx scores.

N need not be flat, because the error of rounding a very smooth picture gathers in bands, at low
frequencies, and would otherwise be taken for detail. For the same reason a noise level that is
known is only a floor under N.
"""

import math
from typing import NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore import likelihood
from fastgrid._imaging.restore.planes import Frequencies, Plane

CURVES = 5  # f, g₁, g₂, g₃ and n, in that order
# The least noise power, for a picture scaled to ±1: some ten times float32's round-off in size.
LEAST_NOISE_POWER = 1e-12
TYPICAL_SLOPE = -1.1  # of log P from knot to knot, in photographs

# These were chosen by a search on the tuning pictures of bench/photographs.py.
BEND_PENALTY = 1.25  # on f's departure from a straight line, which is a power law
DIRECTION_PENALTY = 600.0  # on the slopes of each g, and a tenth of it on their sizes
COLOUR_PENALTY = 1e4  # on the slope of n for a blur of radius 1; it falls as 1 / radius²
NOISE_LIFT = 0.5  # the share of the way to its peak by which n is raised after the fit
FLOOR_SHARE = 0.1  # of a known noise's power, which the fit may not take for the scene
MAX_RISE = 0.1  # of f from knot to knot
MAX_SAMPLES = 120_000  # a tuning picture's size: a larger one must not outvote the penalties

# These only need to be fine enough, weak enough or strong enough not to matter.
KNOTS = 12
LOWEST_FREQUENCY = 0.01  # Knots below it would be wasted on what every blur passes intact.
TABLE_STEPS = 128  # from knot to knot, in the table that the curves are read from
ANCHOR_PENALTY = 0.01  # on leaving the first guess, which settles what the data leave open
RISE_PENALTY = 1e6  # on a rise of f beyond MAX_RISE
MAX_STEPS = 30
MAX_STEP = 1.5  # in log power, as the likelihood is far from quadratic
TOLERANCE = 2e-5  # The fit ends when a step adds less to twice the log-likelihood of a coefficient.

SLOPES = np.diff(np.eye(KNOTS), axis=0)  # the matrix that takes a curve to its slopes
BENDS = np.diff(SLOPES, axis=0)  # and to its second differences


class Coordinates(NamedTuple):
    """The model's variables at each frequency."""

    knot: Plane  # u, scaled so that the knots lie at 0, 1, 2 and so on
    cos2: Plane
    sin2: Plane
    cos4: Plane


class Powers(NamedTuple):
    """P and N at each frequency, in units of a pixel's variance."""

    signal: Plane
    noise: Plane


class Fit(NamedTuple):
    curves: Floats  # a row each, with a value at each knot
    score: float  # the mean log-likelihood of a coefficient

    @property
    def noise_colour(self) -> float:
        """How far the noise is from white: the range of n."""
        return float(np.ptp(self.curves[-1]))

    def powers(self, frequencies: Frequencies, floor: float = 0) -> Powers:
        """`floor` is the least deviation of the noise."""
        knot, *harmonics = coordinates_of(frequencies)
        index = (knot * TABLE_STEPS + 0.5).astype(np.intp)
        places = np.arange(index.max() + 1) / TABLE_STEPS
        tables = [np.interp(places, range(KNOTS), curve) for curve in self.curves]
        f, *g, n = np.array(tables, np.float32)

        log_signal = f.take(index)
        for curve, harmonic in zip(g, harmonics, strict=True):
            log_signal += curve.take(index) * harmonic

        # An n that is not flat betrays banding, whose steps are far stronger than its mean power.
        peak = n[index.min() :].max()
        n += NOISE_LIFT * (peak - n)
        noise = np.maximum(np.exp(n) + _fixed_noise_power(floor), floor**2)
        return Powers(np.exp(log_signal), noise.take(index))


def coordinates_of(frequencies: Frequencies) -> Coordinates:
    down, across = frequencies
    lowest = LOWEST_FREQUENCY**2
    squared = down * down + (across * across + lowest)
    # The last knot lies at the spectrum's corner, where the squared frequency is 2.
    knots_per_log = (KNOTS - 1) / math.log(2 / lowest + 1)
    knot = np.maximum(np.log(squared / lowest) * knots_per_log, 0)
    cos2 = (down * down - across * across) / squared
    sin2 = 2 * down * across / squared
    return Coordinates(knot, cos2, sin2, 2 * cos2 * cos2 - 1)


def fit_bins(
    bins: Floats, radius: float, floor: float = 0, start: Fit | None = None, steps: int = MAX_STEPS
) -> Fit:
    """Fit the curves by Fisher scoring, which is Newton's method with the expected curvature.

    `bins` is as `likelihood.gather` gives it, and its counts are rescaled in place. `radius` is the
    blur's, and `floor` is the deviation of the noise that is known.
    """
    counts = bins[:, 0]
    samples = min(counts.sum(), MAX_SAMPLES)
    counts *= samples / counts.sum()
    guess = _first_guess(bins)
    penalty = _penalty(radius)
    curves = (start.curves if start else guess).copy()
    for _ in range(steps):
        gradient = np.einsum("ij,j", penalty, (guess - curves).ravel())
        information = penalty.copy()
        score = likelihood.score(bins, curves, _fixed_noise_power(floor), gradient, information)
        step = _step_without_rise(curves[0], gradient, information)
        shortening = max(1.0, abs(step).max() / MAX_STEP)
        curves += step.reshape(curves.shape) / shortening
        if gradient @ step < TOLERANCE * samples:
            break
    return Fit(curves, score / 2 / samples)


def _step_without_rise(f: Floats, gradient: Floats, information: Floats) -> Floats:
    """Newton's step, but that f may not climb with frequency, which would let any blur fit.

    This is an active-set method. Each slope that the step would make too steep is held by a stiff
    penalty, which is added to `gradient` and `information`, and the step is found again.
    """
    excess = SLOPES @ f - MAX_RISE
    is_held = np.zeros(KNOTS - 1, bool)
    while True:
        step: Floats = np.linalg.solve(information, gradient).astype(np.float64, copy=False)
        is_rising = ~is_held & (excess + SLOPES @ step[:KNOTS] > 0)
        if not is_rising.any():
            return step
        is_held |= is_rising
        slopes = SLOPES[is_rising]
        information[:KNOTS, :KNOTS] += RISE_PENALTY * slopes.T @ slopes
        gradient[:KNOTS] -= RISE_PENALTY * excess[is_rising] @ slopes


def _fixed_noise_power(floor: float) -> float:
    """The part of N that is not fitted."""
    return FLOOR_SHARE * floor**2 + LEAST_NOISE_POWER


def _first_guess(bins: Floats) -> Floats:
    """A power law with the picture's variance, over white noise as strong as the quietest bins."""
    counts, power, knot, *_, squared_transfer = bins.T
    law = np.exp(TYPICAL_SLOPE * knot) * squared_transfer
    level = (np.sum(counts * power) + LEAST_NOISE_POWER) / np.sum(counts * law)
    is_quiet = law <= np.sort(law)[len(law) // 10]
    guess = np.zeros((CURVES, KNOTS))
    guess[0] = np.log(level) + TYPICAL_SLOPE * np.arange(KNOTS)
    guess[-1] = np.log(np.median(power[is_quiet]) + LEAST_NOISE_POWER)
    return guess


def _penalty(radius: float) -> Floats:
    """The quadratic form that keeps the curves smooth. It has a diagonal block for each."""
    squared_slopes = SLOPES.T @ SLOPES
    on_f = BEND_PENALTY * (BENDS.T @ BENDS)
    on_g = DIRECTION_PENALTY * (squared_slopes + np.eye(KNOTS) / 10)
    on_n = COLOUR_PENALTY / radius**2 * squared_slopes
    penalty = ANCHOR_PENALTY * np.eye(CURVES * KNOTS)
    for k, block in enumerate([on_f, on_g, on_g, on_g, on_n]):
        curve = slice(k * KNOTS, (k + 1) * KNOTS)
        penalty[curve, curve] += block
    return penalty
