"""Disks on the round Earth, against the distance between every two cells."""

import dask.array as da
import numpy as np
import plain
import pyproj
import pytest
from grids import KINDS, assert_local, dense, signed, sparse
from numpy.testing import assert_array_equal

from fastgrid import best_site, best_sites, disk_mean, disk_sum
from fastgrid._convolve import blocks

WORLD = (-180, -90, 180, 90)
# A shape, its edges, and radii from a few cells to all of them.
PLACES = [
    ((18, 36), WORLD, [1.3e6, 4e6, 1.2e7, 2.0011e7, 1e9]),
    ((15, 45), (0, -80, 360, 85), [2e6, 1.7e7]),
    ((9, 70), (-178, 60, 177.5, 90), [5e5, 2.5e6]),
    ((12, 51), (100, -90, 305, -70), [4e5, 3e6]),
    ((70, 21), (10, 50, 10.2, 50.5), [100, 2500, 3e4]),
    ((3, 700), (170, -1, 190, 1), [5e4, 6e5]),
    ((1, 1), (0, 0, 360, 1), [1e9]),
    ((2, 2), WORLD, [1.1e7]),
]
every_place = pytest.mark.parametrize(("shape", "lonlat", "radii"), PLACES)


def plain_sums(grid, lonlat, radius, decay, areas=1):
    weights, inside = plain.ground_weights(grid.shape, lonlat, radius, decay)
    present, values = ~np.isnan(grid).ravel(), np.nan_to_num(grid).ravel() * areas
    total = np.where(inside @ present, weights @ values, np.nan)
    sums = total, weights @ abs(values), weights @ (present * areas)
    return [each.reshape(grid.shape) for each in sums]


def check(grid, lonlat, radius, decay, given=None):
    given, options = grid if given is None else given, {"lonlat": lonlat, "decay": decay}
    total, magnitudes, _ = plain_sums(grid, lonlat, radius, decay)
    assert_local(np.asarray(disk_sum(given, radius, **options)), total, magnitudes)
    areas = plain.cell_areas(grid.shape, lonlat)
    total, magnitudes, weights = plain_sums(grid, lonlat, radius, decay, areas / areas.max())
    with np.errstate(invalid="ignore"):
        means = np.asarray(disk_mean(given, radius, **options))
        assert_local(means, total / weights, magnitudes / weights)


def test_the_definition_is_near_the_geodesic():
    for lonlat, most in ((5, 41, 13, 49), 1.2e-5), ((-30, -5, 30, 60), 1.2e-3):
        west, south, east, north = lonlat
        rows, cols = np.indices((9, 9)).reshape(2, -1) + 0.5
        lon, lat = west + cols * (east - west) / 9, north - rows * (north - south) / 9
        ends = np.broadcast_arrays(lon, lat, lon[:, None], lat[:, None])
        geodesics = pyproj.Geod(ellps="WGS84").inv(*map(np.array, ends))[2]
        np.testing.assert_allclose(plain.ground_distances((9, 9), lonlat), geodesics, most, 1e-6)


@every_place
@pytest.mark.parametrize("decay", [*plain.DECAYS, lambda d: 0.5 ** (d / 2e5) * (d > 1000)])
def test_every_decay(level, shape, lonlat, radii, decay, rng):
    for radius in radii:
        check(sparse(shape, rng), lonlat, radius, decay)
    check(dense(shape, rng), lonlat, radii[-1], decay)


@pytest.mark.parametrize("kind", KINDS[:-1])
@pytest.mark.parametrize("decay", ["uniform", "inverse"])
def test_accuracy_is_local(kind, decay, rng):
    for shape, lonlat, radii in PLACES[:6]:
        check(kind(shape, rng), lonlat, radii[0], decay)


@pytest.mark.parametrize("decay", ["uniform", "inverse"])
def test_tiles_and_bands_have_no_seams(level, decay, rng):
    grid, lonlat = sparse((300, 1500), rng), (-180, 15, 180, 90)
    sums = disk_sum(grid, 2e5, lonlat=lonlat, decay=decay, workers=1)
    assert_array_equal(disk_sum(grid, 2e5, lonlat=lonlat, decay=decay, workers=3), sums)
    turned = disk_sum(np.roll(grid, 333, 1), 2e5, lonlat=lonlat, decay=decay)
    assert_local(np.roll(turned, -333, 1), sums, 2 * sums)
    if decay == "uniform":
        part = disk_sum(grid[100:200], 2e5, lonlat=(-180, 40, 180, 65), decay=decay)
        assert_local(part[10:-10], sums[110:190], sums[110:190])


@pytest.mark.parametrize("decay", ["uniform", "linear"])
def test_windows_and_dask(decay, rng, monkeypatch):
    monkeypatch.setattr(blocks, "SIDE", 4)
    grid = sparse((60, 24), rng)
    for given in grid.astype(">f8"), da.from_array(grid, 7), np.ma.masked_invalid(grid).T.copy().T:
        check(grid, WORLD, 7e5, decay, given)


def test_whole_numbers_zero_radius_and_the_date_line():
    grid = np.zeros((5, 360), "u1")
    grid[2, [0, 359, 100]] = 60, 60, 100
    options = {"lonlat": (-180, -2.5, 180, 2.5), "decay": "uniform"}
    assert best_site(grid, 150e3, **options) == (2, 0, 120)
    assert not disk_sum(grid, 0, **options).any()
    assert (disk_sum(grid, np.inf, **options) == 220).all()


@every_place
@pytest.mark.parametrize("decay", ["uniform", "inverse", lambda d: 1 + d])
@pytest.mark.parametrize("kind", [sparse, signed, lambda shape, rng: np.full(shape, 3.0)])
def test_sites(shape, lonlat, radii, decay, kind, rng, monkeypatch):
    monkeypatch.setattr(blocks, "SIDE", 4)
    grid, distances = kind(shape, rng), plain.ground_distances(shape, lonlat)
    for radius, allowed in (radii[0], None), (radii[-1], rng.random(shape) < 0.5):
        total = plain_sums(grid, lonlat, radius, decay)[0].ravel()
        total[(np.isnan(grid) if allowed is None else ~allowed).ravel()] = np.nan
        expected = []
        while len(expected) < 9 and not np.isnan(total).all():
            first = np.flatnonzero(total >= np.nanmax(total) - 1e-12 * abs(np.nanmax(total)))[0]
            expected.append((*divmod(first, shape[1]), pytest.approx(total[first], 1e-11)))
            total[distances[first] < radii[0]] = np.nan
        options = {"lonlat": lonlat, "decay": decay, "allowed": allowed, "spacing": radii[0]}
        for given in grid, grid.astype(">f8"):
            assert best_sites(given, radius, 9, **options) == expected


@pytest.mark.parametrize("decay", ["uniform", "gaussian"])
@pytest.mark.parametrize("radius", [6e4, 9e5, 6e6])
def test_bounds_never_hide_the_best_site(decay, radius, rng):
    grid, options = rng.lognormal(0, 5, (301, 1203)), {"lonlat": WORLD, "decay": decay}
    sums = disk_sum(grid, radius, **options)
    for given in grid, da.from_array(grid, 200):
        assert best_site(given, radius, **options).value == pytest.approx(sums.max(), 1e-11)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"lonlat": (0, 0, 10, 91)}, "past 90"),
        ({"lonlat": (-180, 0, 181, 10)}, "over 360"),
        ({"lonlat": (0, np.nan, 1, 1)}, "finite"),
        ({"lonlat": (0, 0, 1)}, "four"),
        ({"lonlat": (170, 0, -170, 1)}, "add 360"),
        ({"cell_size": 30}, "not both"),
        ({"grid": [[1, np.inf]]}, "infinity"),
        ({"decay": lambda d: -d - 1}, "decay must return finite"),
    ],
)
@pytest.mark.parametrize("function", [disk_sum, disk_mean, best_site])
def test_bad_arguments(function, arguments, words):
    with pytest.raises(ValueError, match=words):
        function(**{"grid": np.ones((3, 3)), "radius": 2, "lonlat": (0, 0, 1, 1)} | arguments)
