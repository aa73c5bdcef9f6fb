"""Seeded families of obstacle maps, for the tests and the benchmarks."""

from functools import partial

import numpy as np


def scattered(density, shape, rng):
    return rng.random(shape) < density


def checkerboard(shape, rng):
    return np.indices(shape).sum(axis=0) % 2 == 1


def stripes(shape, rng):
    return np.indices(shape)[1] % 3 == 1


def rooms(shape, rng):
    """Rooms with walls two thick, and a few doors."""
    rows, cols = np.indices(shape)
    return ((rows % 9 < 2) | (cols % 9 < 2)) & (rng.random(shape) > 0.02)


def maze(shape, rng):
    """A perfect maze: each junction opens up or left."""
    blocked = np.ones(shape, bool)
    blocked[::2, ::2] = False
    up = rng.random(blocked[::2, ::2].shape) < 0.5
    up[:, 0], up[0] = True, False
    rows, cols = np.indices(up.shape).reshape(2, -1)[:, 1:]
    blocked[2 * rows - up[rows, cols], 2 * cols - ~up[rows, cols]] = False
    return blocked


def spiral(shape, rng):
    rows, cols = np.indices(shape)
    ring = np.minimum.reduce([rows, cols, shape[0] - 1 - rows, shape[1] - 1 - cols])
    return (ring % 2 == 1) ^ ((rows == cols + 1) & (cols == ring))


def round_room(shape, rng):
    rows, cols = np.indices(shape)
    return np.hypot(rows - shape[0] / 2, cols - shape[1] / 2) > 0.35 * min(shape)


def rings(shape, rng):
    rows, cols = np.indices(shape)
    return np.hypot(rows - shape[0] / 2, cols - shape[1] / 2) % 8 < 2


FAMILIES = {
    **{f"random {p}": partial(scattered, p) for p in (0.1, 0.3, 0.45, 0.6, 0.8, 0.95)},
    "solid": partial(scattered, 1),
    "open": partial(scattered, 0),
    "checkerboard": checkerboard,
    "stripes": stripes,
    "rooms": rooms,
    "maze": maze,
    "spiral": spiral,
    "round room": round_room,
    "rings": rings,
}
