"""A large case of each function."""

import answers
import numpy as np
import pytest
from families import scattered
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal
from towns import towns

import fastgrid

RASTER = (2000, 2000)
MAP = (1000, 1000)


def group(name):
    return pytest.mark.benchmark(group=name)


@group("disk_sum, 2000×2000, radius 3")
def time_small_disk(benchmark, rng):
    grid = rng.random(RASTER)
    assert_sums(benchmark(fastgrid.disk_sum, grid, 3), grid, 3)


@group("disk_sum, 2000×2000, radius 100")
def time_large_disk(benchmark, rng):
    grid = rng.random(RASTER)
    assert_sums(benchmark(fastgrid.disk_sum, grid, 100), grid, 100)


def assert_sums(found, grid, radius):
    assert_allclose(found, answers.sums(grid, answers.disk(grid.shape, radius)), rtol=1e-9)


@group("disk_sum, 2000×2000, 20 km on the globe")
def time_globe(benchmark, rng):
    grid = rng.random(RASTER)
    lonlat = (5, 37, 22, 54)
    found = benchmark(fastgrid.disk_sum, grid, 20_000, decay="uniform", lonlat=lonlat)
    for cell in answers.some_cells(RASTER)[::4]:
        assert_allclose(found[cell], answers.ground_sum(grid, lonlat, cell, 20_000), rtol=1e-9)


@group("disk_mean, 2000×2000 with nodata, radius 30")
def time_disk_mean(benchmark, rng):
    grid = np.where(rng.random(RASTER) < 0.1, np.nan, rng.random(RASTER))
    found = benchmark(fastgrid.disk_mean, grid, 30)
    weights = answers.disk(RASTER, 30)
    cells = answers.some_cells(RASTER)
    means = answers.sums_at(grid, weights, cells) / answers.sums_at(grid == grid, weights, cells)
    assert_allclose([found[cell] for cell in cells], means, rtol=1e-9)


@group("best_sites, 2000×2000, 100 sites")
def time_best_sites(benchmark, rng):
    grid = rng.random(RASTER)
    sites = benchmark(fastgrid.best_sites, grid, 30, 100)
    assert answers.are_best_sites(sites, answers.sums(grid, answers.disk(RASTER, 30)), 60)
    assert len(sites) == 100


@group("cover, 1000×1000, 30 sites")
def time_cover(benchmark, rng):
    people = towns(MAP, rng)
    plan = benchmark(fastgrid.cover, people, 25, 30)
    assert_allclose(plan.covered, answers.covered(people, 25, plan.sites))
    assert len(plan.sites) == 30


@group("blur, 1080×1920 RGB, distance 3")
def time_blur(benchmark, rng):
    image = rng.integers(256, size=(1080, 1920, 3), dtype=np.uint8)
    found = benchmark(fastgrid.blur, image, 3, channel_axis=-1, dtype=np.float32)
    assert_allclose(found[..., 1], answers.blurred(image[..., 1], 3), rtol=1e-5)


@group("deblur, 480×643, distance 3, factored")
def time_deblur(benchmark, rng):
    image = rng.integers(256, size=(480, 643))
    blurred = answers.blurred(image, 3)
    fastgrid.deblur(blurred, 3)
    assert_allclose(benchmark(fastgrid.deblur, blurred, 3), image, rtol=0, atol=1e-3)


def defocused(rng):
    """A scene of flat patches, and its photograph."""
    patches = ndimage.label(ndimage.gaussian_filter(rng.normal(size=(522, 522)), 4) > 0)[0]
    scene = rng.uniform(20, 235, patches.max() + 1)[patches]
    kernel = fastgrid.Defocus(4.5).kernel()
    blurred = signal.fftconvolve(scene, kernel, "valid")
    edge = len(kernel) // 2
    return scene[edge:-edge, edge:-edge], np.round(blurred + rng.normal(size=blurred.shape))


@group("restore, 512×512")
def time_restore(benchmark, rng):
    sharp, blurred = defocused(rng)
    found = benchmark(fastgrid.restore, blurred, psf=fastgrid.Defocus(4.5))
    assert np.std(found - sharp) < np.std(blurred - sharp) / 2


@group("find_blur, 512×512")
def time_find_blur(benchmark, rng):
    # A call takes seconds, so repeats would double the length of the whole run.
    found = benchmark.pedantic(fastgrid.find_blur, [defocused(rng)[1]], rounds=1)
    assert found.radius == pytest.approx(4.5, abs=0.2)


@group("removal_costs, 1000×1000")
def time_removal_costs(benchmark, rng):
    obstacles = scattered(0.5, MAP, rng)
    found = benchmark(fastgrid.removal_costs, obstacles, (0, 0))
    assert_array_equal(found, answers.removals(obstacles, (0, 0))[0])


@group("removal_route, 1000×1000")
def time_removal_route(benchmark, rng):
    obstacles = scattered(0.5, MAP, rng)
    goal = (999, 999)
    route = benchmark(fastgrid.removal_route, obstacles, (0, 0), goal)
    assert answers.is_best_route(route, obstacles, (0, 0), goal)


@group("farthest_pair, 700×700, T = 30")
def time_farthest_pair(benchmark, rng):
    obstacles = scattered(0.7, (700, 700), rng)
    pair = benchmark(fastgrid.farthest_pair, obstacles, 30)
    assert answers.is_farthest_from_its_start(pair, obstacles, 30)
