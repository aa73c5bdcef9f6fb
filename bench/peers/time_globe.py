"""Sites on the round Earth, against the same work on the plane."""

import math
from functools import cache, partial

import answers
import numpy as np
import plain
import pytest
from optional import Optional
from points import sweep
from towns import towns

from fastgrid import best_site, best_sites, disk_sum

valeriepieris = Optional("valeriepieris")

METRES_PER_DEGREE = 111_195
COUNTRY = (5, 37, 5 + 2003 / 120, 37 + 1999 / 120)  # cells of 30″
MIDDLE = (COUNTRY[1] + COUNTRY[3]) / 2
WORLD = (-180, -90, 180, 90)


def on_the_ground(grid, reach, decay):
    return partial(disk_sum, grid, reach * METRES_PER_DEGREE / 120, decay=decay, lonlat=COUNTRY)


def is_right(sums, grid, reach, decay):
    """At a few cells. A decay counts in widths of a cell at the middle latitude."""
    unit = plain.ground_distance(0, MIDDLE, 1 / 120, MIDDLE)
    weights = np.ones_like if decay == "uniform" else lambda metres: 1 / (1 + metres / unit)
    radius = reach * METRES_PER_DEGREE / 120
    cells = answers.some_cells(grid.shape)[::10]
    expected = [answers.ground_sum(grid, COUNTRY, cell, radius, weights) for cell in cells]
    return np.allclose([sums[cell] for cell in cells], expected, rtol=1e-7)


@sweep(case=[("uniform", 5, 3), ("uniform", 20, 4), ("uniform", 50, 8), ("inverse", 20, 8)])
def time_disk_sum(race, rng, case):
    decay, reach, at_most = case
    grid = rng.random((1999, 2003))

    def agree(ours, _):
        return is_right(ours, grid, reach + 0.3, decay)

    ours = on_the_ground(grid, reach + 0.3, decay)
    peers = {"the plane": partial(disk_sum, grid, reach + 0.3, decay=decay)}
    race(f"lonlat disk_sum, {decay}, reach {reach}", ours, peers, agree, at_most=at_most)


@sweep(lambda *point: False, decay=["uniform", "inverse"], reach=[60, 200])
def time_reach(race, rng, decay, reach):
    grid = rng.random((1999, 2003))
    race(
        "lonlat disk_sum, per row of reach",
        on_the_ground(grid, reach, decay),
        {"a reach of 20": on_the_ground(grid, 20, decay)},
        lambda wide, narrow: (
            is_right(wide, grid, reach, decay) and is_right(narrow, grid, 20, decay)
        ),
        at_most=1,
        scale=reach / 20,
    )


def half_of_the_people(people):
    half = np.nansum(people, dtype=float) / 2
    (low, high) = (0, 16_384)
    while high - low > 1:
        middle = (low + high) // 2
        enough = best_site(people, 1000 * middle, decay="uniform", lonlat=WORLD).value >= half
        low, high = (low, middle) if enough else (middle, high)
    return high


@pytest.mark.full
def time_smallest_circle(race, rng):
    people = np.nan_to_num(towns((720, 1440), rng)).astype(float)
    race(
        "the smallest circle with half of a world",
        partial(half_of_the_people, people),
        {
            "valeriepieris": partial(
                valeriepieris.valeriepieris, people, [-90, 90, -180, 180], [0.5]
            )
        },
        lambda ours, theirs: abs(ours / theirs[0][0] - 1) < 0.01,
        at_least=20,
    )


@cache
def world(seed):
    return towns((4320, 8640), np.random.default_rng(seed))


@sweep(lambda km: False, km=[10, 50, 300, 1000, 3000])
def time_world(race, seed, km):
    best = partial(best_site, world(seed), decay="uniform")

    def agree(ours, plane):
        """Our sum is true, and no less than the true one at the plane's site."""
        here, there = (
            answers.ground_sum(world(seed), WORLD, site[:2], 1000 * km) for site in (ours, plane)
        )
        return math.isclose(ours.value, here, rel_tol=1e-7) and here >= there

    race(
        "lonlat best_site, 4320×8640",
        partial(best, 1000 * km, lonlat=WORLD),
        {"the plane": partial(best, 1000 * km / METRES_PER_DEGREE * 24)},
        agree,
        at_most=10,
    )


def time_many_sites(race, rng):
    grid = rng.random((720, 1440))

    def agree(sites, sums):
        rows, cols, values = zip(*sites, strict=True)
        return len(sites) == 2000 and np.allclose(values, sums[rows, cols], rtol=1e-8)

    ours = partial(best_sites, grid, 1e5, 2000, lonlat=WORLD)
    peers = {"disk_sum": partial(disk_sum, grid, 1e5, lonlat=WORLD)}
    race("lonlat best_sites, 2,000 of them", ours, peers, agree, at_most=10)
