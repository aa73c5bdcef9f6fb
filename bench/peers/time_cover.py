"""`cover`, against an integer program and against a user's loop.

FASTGRID_RASTERS may name population rasters, between the system's path separators. Parts of each
then join the generated towns.
"""

import math
import os
from functools import cache, partial
from pathlib import Path

import answers
import numpy as np
import pytest
from optimum import optimum
from optional import Optional
from points import sweep
from towns import towns

from fastgrid import best_site, cover, disk_sum
from fastgrid._sites.cover import coarse

rasterio = Optional("rasterio")

RASTERS = {
    Path(name).stem: name
    for name in os.environ.get("FASTGRID_RASTERS", "").split(os.pathsep)
    if name
}
SMALL = {
    "source": [f"{name} {k}" for name in ["towns", *RASTERS] for k in range(3)],
    "disks": [(2.6, 25), (3.3, 11), (4.4, 6), (6.1, 3)],
}


def small_grid(source, seed):
    """Up to 1,500 cells with data."""
    name, part = source.rsplit(" ", 1)
    rng = np.random.default_rng([seed, int(part)])
    if name == "towns":
        return towns((38, 39), rng).astype(float)
    with rasterio.open(RASTERS[name]) as raster:
        whole = raster.read(1, masked=True).astype(float)
    if whole.count() < 20_000:  # an island is coarsened, and a continent cropped
        side = 5 + int(part)
        rows, cols = np.array(whole.shape) // side
        return (
            whole[: rows * side, : cols * side]
            .reshape(rows, side, cols, side)
            .sum((1, 3))
            .filled(np.nan)
        )
    row, col = rng.choice(np.argwhere(whole.filled(0)[:-38, :-39] > whole.mean()))
    return whole[row : row + 38, col : col + 39].filled(np.nan)


@cache
def proved(source, seed, radius, count):
    return optimum(small_grid(source, seed), radius, count, seconds=20)


def recounted(plan, grid, radius):
    """What a plan covers, once that is shown to be what it claims."""
    assert math.isclose(plan.covered, answers.covered(grid, radius, plan.sites))
    return plan.covered


def is_quick(source, disks):
    return source == "towns 0" and disks[1] < 10


@sweep(is_quick, **SMALL)
def time_quality(weigh, seed, source, disks):
    if (best := proved(source, seed, *disks)) is None:
        pytest.skip("no optimum was proved in time")
    grid = small_grid(source, seed)

    def share():
        return 100 * recounted(cover(grid, *disks), grid, disks[0]) / best

    weigh("cover, share of the proved optimum", share, "%", at_least=99, mean=99.7)


@sweep(is_quick, **SMALL)
def time_small(race, seed, source, disks):
    if proved(source, seed, *disks) is None:
        pytest.skip("no optimum was proved in time")
    grid = small_grid(source, seed)
    ours = partial(cover, grid, *disks)
    peers = {"milp": partial(optimum, grid, *disks)}

    def agree(result, best):
        return 0.98 * best < recounted(result, grid, disks[0]) < 1.0002 * best

    race("cover, up to 1,500 cells", ours, peers, agree, at_least=1, mean=20)


def users_loop(grid, radius, count):
    """Take the best site of what is uncovered, and then move each site four times."""
    reach = int(radius)
    disk = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) < radius
    people = np.pad(grid, reach, constant_values=np.nan)
    left = people.copy()
    covering = np.zeros(people.shape, np.int16)

    def change(site, step):
        window = np.s_[site.row : site.row + len(disk), site.col : site.col + len(disk)]
        covering[window] += step * disk
        left[window] = people[window] * (covering[window] == 0)

    sites = [None] * count
    for k in list(range(count)) * 5:
        if sites[k]:
            change(sites[k], np.int16(-1))
        sites[k] = best_site(left[reach:-reach, reach:-reach], radius, decay="uniform")
        change(sites[k], np.int16(1))
    return np.nansum(people[covering > 0], dtype=float)


@sweep(lambda world: world == 0, world=[0, 1, 2])
def time_country(race, seed, world):
    grid = towns((1500, 1700), np.random.default_rng([seed, world]))
    ours = partial(cover, grid, 40, 60)
    peers = {"a loop of best_site": partial(users_loop, grid, 40, 60)}

    def agree(plan, covered):
        return recounted(plan, grid, 40) >= covered

    race("cover, 1500×1700, 60 sites", ours, peers, agree, at_least=5)


@pytest.mark.full
def time_fine_raster(race, rng, monkeypatch):
    grid = towns((5208, 4956), rng)
    with monkeypatch.context() as patch:
        patch.setattr(coarse, "LEAST_SAVING", math.inf)
        without_coarse_start = cover(grid, 300, 20).covered

    def agree(plan, _):
        return recounted(plan, grid, 300) >= 0.999 * without_coarse_start

    ours = partial(cover, grid, 300, 20)
    peers = {"disk_sum": partial(disk_sum, grid, 300)}
    race("cover, 5208×4956, radius 300", ours, peers, agree, at_most=5)


@sweep(lambda more: False, more=["cells", "sites"])
def time_scaling(race, rng, more):
    grid = towns((1500, 1700), rng)
    large, count = (towns((4743, 5376), rng), 60) if more == "cells" else (grid, 600)

    def agree(ours, smaller):
        return recounted(ours, large, 40) > recounted(smaller, grid, 40)

    ours = partial(cover, large, 40, count)
    peers = {"the smaller job": partial(cover, grid, 40, 60)}
    race("cover, ten times the work", ours, peers, agree, at_most=13)
