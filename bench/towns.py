"""Generated populations."""

import numpy as np
from scipy.interpolate import CubicSpline


def hills(shape, knots, rng):
    """A smooth field, through so many random heights from 0 to 1."""
    field = rng.random(knots)
    for axis, side in enumerate(shape):
        field = CubicSpline(np.linspace(0, side, knots[axis]), field, axis)(np.arange(side))
    return field


def towns(shape, rng, count=None):
    """Towns of Zipf's sizes on continents, with a thin countryside, and NaN for the sea."""
    rows, cols = shape
    land = hills(shape, (7, 13), rng) > 0.45
    people = 0.05 * rng.lognormal(0, 1, shape)
    homes = np.argwhere(land[::4, ::4]) * 4
    for rank, (row, col) in enumerate(rng.choice(homes, count or rows * cols // 2000 + 8), 1):
        width = max(min(shape) / 40 / rank**0.4, 1)
        down, across = (
            np.arange(max(at - int(4 * width), 0), min(at + int(4 * width) + 1, side))
            for at, side in ((row, rows), (col, cols))
        )
        distances = np.hypot(down[:, None] - row, across - col)
        people[np.ix_(down, across)] += 3000 / rank**0.2 * np.exp(-2 * distances / width)
    people *= rng.lognormal(0, 0.5, shape)
    return np.where(land, people, np.nan).astype(np.float32)


def clustered(count, side, rng):
    """Points in a square: a tenth anywhere, and the rest in towns of Zipf's sizes."""
    ranks = np.arange(1, min(count // 10, 200) + 1)
    centres = rng.uniform(0, side, (len(ranks), 2))
    widths = 6000 / ranks**0.4
    homes = rng.choice(len(ranks), count, p=1 / ranks / np.sum(1 / ranks))
    points = centres[homes] + widths[homes, None] * rng.normal(size=(count, 2))
    return np.where(rng.random((count, 1)) < 0.1, rng.uniform(0, side, (count, 2)), points)
