"""Estimate, from a blurred picture alone, the power spectra of the sharp picture and the noise.

Each Fourier coefficient of the blurred picture is taken as Gaussian, with variance S²·P + N: S is
the blur's transfer function, P the sharp picture's power and N the noise's. P and N are smooth
while S keeps passing through zero, which is what tells them apart, and tells one blur from
another. With u the log of a frequency's magnitude and θ its direction,

    log P = f(u) + g₁(u)·cos 2θ + g₂(u)·sin 2θ + g₃(u)·cos 4θ        log N = n(u)

The five curves are piecewise linear, and are fitted by penalised maximum likelihood. N need not be
flat, because the error of rounding a very smooth picture gathers in bands, at low frequencies, and
would otherwise be taken for detail. For the same reason a stated noise level is only N's floor.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore import likelihood
from fastgrid._imaging.restore.fourier import (
    Plane,
    autocorrelation,
    even_transfer,
    frequencies,
    multiplicities,
    power_of,
)

# The least noise power, for a picture scaled to ±1: some ten times float32's round-off in size.
NOISE_FLOOR = 1e-12

# These were chosen by a search on the tuning pictures of bench/photographs.py.
TAPER = 0.25  # the share of each side that fades out, to hide the border from the fit
BEND_PENALTY = 1.25  # on f's departure from a power law
DIRECTION_PENALTY = 600.0  # on the slopes of each g, and a tenth of it on their sizes
COLOUR_PENALTY = 1e4  # on the slope of n for a blur of radius 1; it falls as 1 / radius²
LIFT = 0.5  # how far n is raised towards its peak
TREND = 1.2  # in radii of the blur: the lags that shape S² but for its zeros
FLOOR_SHARE = 0.1  # of a known noise's power, that the fit may not take for the scene
MAX_RISE = 0.1  # of f from knot to knot
MAX_SAMPLES = 120_000  # a tuning picture's size: a larger one must not outvote the penalties

# These only need to be fine enough, or weak enough, not to matter.
KNOTS = 12
LOWEST = 0.01  # frequency; knots below it would be wasted on what passes intact
CELLS_PER_KNOT = 4
TABLE_STEPS = 128  # from knot to knot
DIRECTION_CELLS = 12
ANCHOR_PENALTY = 0.01  # on leaving the first guess, which settles what the data leave open
RISE_PENALTY = 1e6
MAX_STEPS = 30
MAX_STEP = 1.5  # in log power, as the likelihood is far from quadratic
TOLERANCE = 2e-5  # of a step's gain in twice the log-likelihood, for a coefficient

FIRST_SLOPE = -1.1  # of log P from knot to knot: typical of photographs
SLOPES = np.diff(np.eye(KNOTS), axis=0)  # of a curve, as a matrix


class Fit(NamedTuple):
    curves: Floats  # a row each, with a value at each knot
    score: float  # the log-likelihood of a coefficient

    def spectra(self, down: Plane, across: Plane, floor: float) -> tuple[Plane, Plane]:
        """P and N at some frequencies, as variances of a pixel. `floor` is the least noise."""
        knot, *harmonics = _coordinates(down, across)
        index = (knot * TABLE_STEPS + 0.5).astype(np.intp)
        places = np.arange(index.max() + 1) / TABLE_STEPS
        f, *g, n = (
            np.interp(places, range(KNOTS), each).astype(np.float32) for each in self.curves
        )
        logs = f.take(index)
        for curve, harmonic in zip(g, harmonics, strict=True):
            logs += curve.take(index) * harmonic
        # An n that is not flat betrays banding, whose steps are far stronger than its mean power.
        n += LIFT * (n[index.min() :].max() - n)
        return np.exp(logs), np.maximum(np.exp(n) + _least_power(floor), floor**2).take(index)


def _coordinates(down: Plane, across: Plane) -> tuple[Plane, Plane, Plane, Plane]:
    """Each coefficient's place among the knots, and its cos 2θ, sin 2θ and cos 4θ."""
    squared = down * down + (across * across + LOWEST**2)
    knot = np.log(squared / LOWEST**2) * ((KNOTS - 1) / math.log(2 / LOWEST**2 + 1))
    cosine = (down * down - across * across) / squared
    return np.maximum(knot, 0), cosine, 2 * down * across / squared, 2 * cosine * cosine - 1


def tukey(side: int, taper: float) -> Plane:
    """A window that fades out over this share of each end."""
    position = (np.arange(side, dtype=np.float32) + 0.5) / side
    depth = np.minimum(position, 1 - position) / taper
    window: Plane = np.sin(np.pi / 2 * np.minimum(depth, 1)) ** 2
    return window


def _overlaps(window: Plane, lags: int) -> Floats:
    """The middle lags of a window's autocorrelation."""
    padded = np.zeros(len(window) + lags - 1)
    padded[lags // 2 :][: len(window)] = window
    return np.correlate(padded, window)


class Periodogram:
    """The power of a patch whose values lie within about ±1. With a reduction, it holds only the
    frequencies of a picture that is so many times as coarse."""

    def __init__(self, patch: Plane, reduction: int = 1) -> None:
        self.whole, self.reduction = patch.shape, reduction
        self.shape = tuple(side // reduction for side in patch.shape)
        windows = [tukey(side, TAPER) for side in patch.shape]
        self.windows = [each / np.sqrt(np.sum(each**2)) for each in windows]  # to keep the power
        self.power = power_of((patch - patch.mean()) * np.outer(*self.windows), self.shape)
        knot, cosine, sine, fourth = _coordinates(*frequencies(self.shape))
        samples = np.broadcast_to(multiplicities(self.shape[1]), knot.shape)
        self.columns = np.array([samples, self.power, knot, cosine, sine, fourth]).reshape(6, -1)
        # This goes from -2 to 2 as 2θ goes round, nearly evenly.
        turn = np.copysign(1 - cosine / (abs(cosine) + abs(sine) + 1e-30), sine)
        self.cells = (knot * CELLS_PER_KNOT).astype(np.int32) * (DIRECTION_CELLS + 1)
        self.cells += ((turn + 2) * (DIRECTION_CELLS / 4) + 0.5).astype(np.int32)

    def squared_transfer(self, kernel: Floats, smoothed: bool = False) -> Plane:
        """S² as the windows show it: with its zeros a little filled; or only its trend."""
        lags = autocorrelation(kernel)
        if smoothed:
            down, across = (np.arange(size) - size // 2 for size in lags.shape)
            lags *= np.exp(-(down[:, None] ** 2 + across**2) / (TREND * radius_of(kernel)) ** 2)
        overlaps = map(_overlaps, self.windows, lags.shape)
        transfer = even_transfer(lags * np.outer(*overlaps), self.whole, self.shape)
        return np.maximum(transfer, 1e-14).astype(np.float32, order="C")

    def fit(
        self,
        kernel: Floats,
        floor: float = 0,
        start: Fit | None = None,
        steps: int = MAX_STEPS,
        transfer: Plane | None = None,
    ) -> Fit:
        """`floor` is the noise that is known. `transfer` is S², by default the kernel's."""
        transfer = self.squared_transfer(kernel) if transfer is None else transfer
        bins = likelihood.gather(self.cells.ravel(), self.columns, transfer.ravel())
        return fit_bins(bins, max(radius_of(kernel) / self.reduction, 1), floor, start, steps)

    def evenness(self, fit: Fit, transfer: Plane) -> float:
        """How evenly the scene's power is spread: 0.63 if as the model says, and near 0 if a few
        coefficients hold it all."""
        down, across = frequencies(self.shape)
        signal, noise = fit.spectra(down[::3], across[::3], 0)
        signal *= transfer[::3, ::3]
        shares = np.minimum(self.power[::3, ::3] / (signal + noise), 1)
        return float(np.average(shares, weights=signal / (signal + noise) + 1e-20))


def radius_of(kernel: Floats) -> float:
    """About that of a disc or a diamond with the same spread."""
    variance = 0.0
    for axis in 0, 1:
        weights = abs(kernel).sum(axis=axis) / abs(kernel).sum()
        places = np.arange(len(weights))
        variance += np.sum(weights * places**2) - np.sum(weights * places) ** 2
    return max(math.sqrt(max(3 * variance, 0) + 0.25) - 0.5, 1)


def fit_bins(
    bins: Floats, radius: float, floor: float = 0, start: Fit | None = None, steps: int = MAX_STEPS
) -> Fit:
    """By Fisher scoring."""
    samples = min(bins[:, 0].sum(), MAX_SAMPLES)
    bins[:, 0] *= samples / bins[:, 0].sum()
    guess = _first_guess(bins)
    penalty = _penalty(radius)
    curves = (start.curves if start else guess).copy()
    for _ in range(steps):
        gradient = np.einsum("ij,j", penalty, (guess - curves).ravel())
        information = penalty.copy()
        score = likelihood.score(bins, curves, _least_power(floor), gradient, information)
        step = _falling_step(curves[0], gradient, information)
        curves += step.reshape(curves.shape) / max(1.0, np.abs(step).max() / MAX_STEP)
        if gradient @ step < TOLERANCE * samples:
            break
    return Fit(curves, score / 2 / samples)


def _falling_step(scene: Floats, gradient: Floats, information: Floats) -> Floats:
    """Newton's step, but that f may not climb with frequency, which would let any blur fit.
    The penalty that holds it down is added to `gradient` and `information`."""
    excess = SLOPES @ scene - MAX_RISE
    is_held = np.zeros(KNOTS - 1, bool)
    while True:
        step = np.linalg.solve(information, gradient)
        is_rising = ~is_held & (excess + SLOPES @ step[:KNOTS] > 0)
        if not is_rising.any():
            return cast(Floats, step)
        is_held |= is_rising
        slopes = SLOPES[is_rising]
        information[:KNOTS, :KNOTS] += RISE_PENALTY * slopes.T @ slopes
        gradient[:KNOTS] -= RISE_PENALTY * excess[is_rising] @ slopes


def _least_power(floor: float) -> float:
    return FLOOR_SHARE * floor**2 + NOISE_FLOOR


def _first_guess(bins: Floats) -> Floats:
    """A power law with the picture's variance, over white noise as strong as the quietest bins."""
    samples, power, knot, *_, transfer = bins.T
    law = np.exp(FIRST_SLOPE * knot) * transfer
    level = (np.sum(samples * power) + NOISE_FLOOR) / np.sum(samples * law)
    quiet = np.median(power[law <= np.sort(law)[len(law) // 10]])
    guess = np.zeros((5, KNOTS))
    guess[0] = np.log(level) + FIRST_SLOPE * np.arange(KNOTS)
    guess[-1] = np.log(quiet + NOISE_FLOOR)
    return guess


def _penalty(radius: float) -> Floats:
    """The quadratic form that keeps the curves smooth."""
    size = np.eye(KNOTS)
    slope, bend = (rows.T @ rows for rows in (np.diff(size, n, axis=0) for n in (1, 2)))
    directional = DIRECTION_PENALTY * (slope + size / 10)
    colour = COLOUR_PENALTY / radius**2 * slope
    penalty = ANCHOR_PENALTY * np.eye(5 * KNOTS)
    for k, block in enumerate([BEND_PENALTY * bend, *[directional] * 3, colour]):
        curve = slice(k * KNOTS, (k + 1) * KNOTS)
        penalty[curve, curve] += block
    return penalty
