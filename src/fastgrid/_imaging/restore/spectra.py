"""Estimate, from a blurred picture alone, the power spectra of the sharp picture and the noise.

Each cosine coefficient of the blurred picture is taken as Gaussian, with variance S²·P + N: S is
the blur's transfer function, P the sharp picture's power and N the noise's. P and N are smooth
while S keeps passing through zero, which is what tells them apart. With u the log of a frequency's
magnitude and θ its direction,

    log P = f(u) + g(u)·cos 2θ + h(u)·cos 4θ        log N = n(u)

The four curves are piecewise linear, and are fitted by penalised maximum likelihood. N need not be
flat, because the error of rounding a very smooth picture gathers in bands, at low frequencies, and
would otherwise be taken for detail. For the same reason a stated noise level is only N's floor.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

Plane = NDArray[np.float32]
Array = NDArray[np.float64]

# The least noise power, for a picture scaled to ±1: some ten times float32's round-off in size.
NOISE_FLOOR = 1e-12

# These were chosen by a search on the tuning pictures of bench/quality.py.
TAPER = 0.25  # the share of each side that fades out, to hide the border from the fit
BEND_PENALTY = 1.25  # on f's departure from a power law
DIRECTION_PENALTY = 600.0  # on the slopes of g and h, and a tenth of it on their sizes
COLOUR_PENALTY = 1e4  # on the slope of n at distance 1; it falls as 1 / distance²
LIFT = 0.5  # how far n is raised towards its peak
MAX_SAMPLES = 120_000  # a tuning picture's size: a larger one must not outvote the penalties

# These only need to be fine enough, or weak enough, not to matter.
KNOTS = 12
BINS_PER_E_FOLD = 10  # of frequency
TRANSFER_BINS = 32  # over S² from 1 down to 1e-9
DIRECTION_BINS = 8
ANCHOR_PENALTY = 0.01  # on leaving the first guess, which settles what the data leave open
STATED_PENALTY = 1.0  # on leaving a stated noise level: it rules on tiny pictures only
MAX_STEPS = 30
MAX_STEP = 1.5  # in log power, as the likelihood is far from quadratic
TOLERANCE = 0.02  # in log power

FIRST_SLOPE = -2.5  # of log P against u: typical of photographs


class Spectra(NamedTuple):
    """The variance of each orthonormal cosine coefficient."""

    signal: Plane
    noise: Plane


class Bins(NamedTuple):
    """Means over groups of coefficients that the model cannot tell apart."""

    samples: Array
    power: Array
    transfer_squared: Array
    log_frequency: Array
    direction: Array


def fit_spectra(
    blurred: Plane, transfer: Plane, distance: int, noise: float, workers: int
) -> Spectra:
    """Fit P and N to a picture of mean 0 that is scaled to ±1. `noise` is 0 if it is unknown."""
    log_frequency, direction = _polar_frequencies(blurred.shape, distance)
    power = _periodogram(blurred, workers)
    bins = _gather_bins(power, transfer * transfer, log_frequency, direction)
    knots = np.linspace(log_frequency[0, 0], log_frequency[-1, -1], KNOTS)
    curves = _fit_curves(bins, knots, distance, noise)

    f, g, h, n = (np.interp(log_frequency, knots, curve).astype(np.float32) for curve in curves)
    signal = np.exp(f + g * direction + h * (2 * direction * direction - 1))
    # An n that is not flat betrays banding, whose steps are far stronger than its mean power.
    n += LIFT * (n.max() - n)
    return Spectra(signal, np.maximum(np.exp(n), noise**2 + NOISE_FLOOR))


def _polar_frequencies(shape: tuple[int, ...], distance: int) -> tuple[Plane, Plane]:
    """u and cos 2θ of each coefficient, with Nyquist's frequency as the unit."""
    down, across = (np.square(np.arange(side, dtype=np.float32) / side) for side in shape)
    # Knots are wasted on frequencies so far below the blur's first zero that they pass intact.
    lowest = 0.1 / max(distance, 10)
    squared = down[:, None] + across + lowest**2
    return np.log(squared) / 2, (down[:, None] - across) / squared


def _periodogram(blurred: Plane, workers: int) -> Plane:
    down, across = (_window(side) for side in blurred.shape)
    power: Plane = fft.dctn(blurred * down[:, None] * across, norm="ortho", workers=workers) ** 2
    return power


def _window(side: int) -> Plane:
    """A Tukey window that keeps the power of white noise."""
    position = (np.arange(side) + 0.5) / side
    inset = np.minimum(position, 1 - position)
    window = np.sin(np.pi / 2 * np.minimum(inset / TAPER, 1)) ** 2
    return np.asarray(window / np.sqrt(np.mean(window**2)), np.float32)


def _gather_bins(
    power: Plane, transfer_squared: Plane, log_frequency: Plane, direction: Plane
) -> Bins:
    """Reduce the coefficients to a few thousand bins, so the fit costs the same at any size."""
    depth = np.log10(np.maximum(transfer_squared, 1e-9)) / -9
    index = ((log_frequency - log_frequency[0, 0]) * BINS_PER_E_FOLD).astype(np.intp)
    for share, levels in (depth, TRANSFER_BINS), ((direction + 1) / 2, DIRECTION_BINS):
        index *= levels
        index += np.minimum(share * levels, levels - 1).astype(np.int8)

    count = np.bincount(index.ravel())
    used = count > 0
    means = (
        np.bincount(index.ravel(), values.ravel())[used] / count[used]
        for values in (power, transfer_squared, log_frequency, direction)
    )
    samples = count[used].astype(np.float64) * min(1.0, MAX_SAMPLES / power.size)
    return Bins(samples, *means)


def _fit_curves(bins: Bins, knots: Array, distance: int, noise: float) -> Array:
    """The values of f, g, h and n at the knots, a row each, by Fisher scoring."""
    hats = np.column_stack([np.interp(bins.log_frequency, knots, row) for row in np.eye(KNOTS)])
    cosine = bins.direction[:, None]
    signal_basis = np.hstack([hats, hats * cosine, hats * (2 * cosine**2 - 1)])

    guess = _first_guess(bins, knots, noise).ravel()
    penalty = _penalty(distance, noise)
    curves = guess.copy()
    for _ in range(MAX_STEPS):
        signal_power = bins.transfer_squared * np.exp(signal_basis @ curves[:-KNOTS])
        noise_power = np.exp(hats @ curves[-KNOTS:])
        variance = signal_power + noise_power + NOISE_FLOOR
        # The derivatives of log(variance). The factor ½ of the log-likelihood is left out.
        slopes = np.hstack([signal_basis * signal_power[:, None], hats * noise_power[:, None]])
        slopes /= variance[:, None]
        weighted = slopes.T * bins.samples
        score = weighted @ (bins.power / variance - 1) - penalty @ (curves - guess)
        information = weighted @ slopes + penalty
        step = np.linalg.solve(information, score)
        longest = np.abs(step).max()
        curves += step / max(1.0, longest / MAX_STEP)
        if longest < TOLERANCE:
            break
    return curves.reshape(4, KNOTS)


def _first_guess(bins: Bins, knots: Array, noise: float) -> Array:
    """A power law with the picture's variance, over white noise as strong as the quietest bins."""
    law = np.exp(FIRST_SLOPE * bins.log_frequency) * bins.transfer_squared
    level = (bins.samples @ bins.power + NOISE_FLOOR) / (bins.samples @ law)
    quietest = law <= np.quantile(law, 0.1)
    noise_power = noise**2 if noise else np.median(bins.power[quietest])

    guess = np.zeros((4, KNOTS))
    guess[0] = np.log(level) + FIRST_SLOPE * knots
    guess[3] = np.log(noise_power + NOISE_FLOOR)
    return guess


def _penalty(distance: int, noise: float) -> Array:
    """The quadratic form that keeps the four curves smooth."""
    size = np.eye(KNOTS)
    slope, bend = (rows.T @ rows for rows in (np.diff(size, n, axis=0) for n in (1, 2)))
    directional = DIRECTION_PENALTY * (slope + size / 10)
    colour = COLOUR_PENALTY / max(distance, 1) ** 2 * slope
    if noise:
        colour += STATED_PENALTY * size

    penalty = ANCHOR_PENALTY * np.eye(4 * KNOTS)
    for k, block in enumerate([BEND_PENALTY * bend, directional, directional, colour]):
        curve = slice(k * KNOTS, (k + 1) * KNOTS)
        penalty[curve, curve] += block
    return penalty
