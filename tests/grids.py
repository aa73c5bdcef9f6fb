"""Seeded families of grids, and the check of local accuracy."""

import numpy as np
from numpy import nan
from numpy.testing import assert_array_equal


def dense(shape, rng):
    return rng.random(shape)


def signed(shape, rng):
    return rng.standard_normal(shape)


def sparse(shape, rng):
    """Heavy tails, true zeros, scattered holes and a sea of missing cells."""
    grid = rng.lognormal(0, 4, shape) * (rng.random(shape) < 0.02)
    grid[rng.random(shape) < 0.1] = nan
    grid[: shape[0] // 2, : shape[1] // 2] = nan
    return grid


def spiked(shape, rng):
    grid = rng.random(shape)
    grid.flat[rng.integers(grid.size, size=3)] = 1e20, -1e40, 1e9
    return grid


def ramp(shape, rng):
    return rng.standard_normal(shape) * 10.0 ** np.linspace(-200, 200, shape[1])


def cancelling(shape, rng):
    grid = np.zeros(shape)
    grid[::7, ::2], grid[::7, 1::2] = 1e6, -1e6
    return grid


def extreme(shape, rng):
    grid = rng.random(shape) * 1e-290
    grid[-1, -1] = 1e308
    return grid


KINDS = [dense, signed, sparse, spiked, ramp, cancelling, extreme]


def assert_local(found, expected, magnitudes):
    assert_array_equal(np.isnan(found), np.isnan(expected))
    assert not (abs(found - expected) > 1e-9 * magnitudes).any()
