"""`cover`, against plain recounts and small proved optima."""

import itertools

import dask.array as da
import numpy as np
import plain
import pytest
from grids import sparse
from levels import using
from scipy import ndimage

from fastgrid import Cover, Site, best_site, cover
from fastgrid._runtime import dispatch
from fastgrid._sites.cover import coarse

WORLD = (-180, -90, 180, 90)
# A shape, a radius and the rest of the geometry.
DISKS = [
    ((23, 71), 4.5, {}),
    ((40, 9), 5, {"cell_size": (1, 2)}),
    ((1, 90), 7, {}),
    ((18, 70), 2.5e6, {"lonlat": WORLD}),
    ((20, 45), 9e5, {"lonlat": (-170, 40, 175, 90)}),
]


def reach_matrix(shape, radius, cell_size=(1, 1), lonlat=None):
    """For each pair of cells, whether one is in the other's disk."""
    if lonlat:
        return plain.ground_distances(shape, lonlat) < radius
    cells = np.indices(shape).reshape(2, -1).T * cell_size
    return plain.is_nearer(np.hypot(*(cells[:, None] - cells).T), radius)


@pytest.mark.parametrize(("shape", "radius", "geometry"), DISKS)
@pytest.mark.parametrize("count", [1, 7, 400])
@pytest.mark.parametrize("restricted", [False, True])
def test_the_contract(level, shape, radius, geometry, count, restricted, rng):
    grid = np.where(rng.random(shape) < 0.2, np.nan, rng.lognormal(0, 2, shape))
    allowed = rng.random(shape) < 0.1
    existing = rng.integers(shape, size=(2, 2))
    options = geometry | ({"allowed": allowed, "existing": existing} if restricted else {})
    result = cover(grid, radius, count, **options, workers=1)
    assert result == cover(da.from_array(grid, 16), radius, count, **options, workers=3)

    near = reach_matrix(shape, radius, **geometry)
    weights = np.nan_to_num(grid).ravel()
    places = (allowed if restricted else ~np.isnan(grid)).ravel()
    given = near[np.ravel_multi_index(existing.T, shape)].any(axis=0) & restricted
    assert (result.before, result.total) == pytest.approx((weights @ given, weights.sum()))
    chosen = [row * shape[1] + col for row, col, _ in result.sites]
    assert places[chosen].all() and len(set(chosen)) == len(chosen) <= count

    done = given.copy()
    for site, index in zip(result.sites, chosen, strict=True):
        gains = near[chosen] @ (weights * ~done)
        assert site.value > 0
        assert site.value == pytest.approx(gains.max())
        assert site.value == pytest.approx(gains[chosen.index(index)])
        done |= near[index]
    assert result.covered == pytest.approx(weights @ done)

    if len(chosen) < count:  # Another site would add nothing.
        assert not (near[places] @ (weights * ~done)).any()
        return
    for site in chosen[:7]:  # No one site could do better elsewhere.
        others = [index for index in chosen if index != site]
        left = weights * ~(given | near[others].any(axis=0))
        assert (near[places] @ left).max() <= near[site] @ left + 1e-4 * result.covered


@pytest.mark.parametrize(
    ("radius", "geometry"), [(45, {}), (70, {"cell_size": (1, 2)}), (2.5e6, {"lonlat": WORLD})]
)
@pytest.mark.parametrize("kind", ["towns", "roads", "villages"])
def test_a_coarse_start_loses_little(radius, geometry, kind, rng, monkeypatch):
    shape = (331, 407)
    grid = np.exp(60 * ndimage.gaussian_filter(rng.normal(size=shape), 12)) * rng.random(shape)
    if kind == "roads":
        geometry = geometry | {"allowed": np.indices(shape).sum(axis=0) % 40 < 12}
    elif kind == "villages":
        grid *= rng.random(shape) < 0.001
    plan = cover(grid, radius, 6, **geometry)
    cells = [site[:2] for site in plan.sites]
    assert len(set(cells)) == 6
    assert geometry.get("allowed", grid >= 0)[*np.transpose(cells)].all()
    assert plan.covered == pytest.approx(cover(grid, radius, 0, existing=cells, **geometry).before)
    monkeypatch.setattr(coarse, "LEAST_SAVING", np.inf)
    assert plan.covered > 0.995 * cover(grid, radius, 6, **geometry).covered


def test_a_tall_grid_is_searched_as_its_transpose(rng):
    grid = rng.random((5000, 2))
    tall = cover(grid, 100, 4, existing=[(70, 1)], cell_size=(1, 30))
    wide = cover(grid.T, 100, 4, existing=[(1, 70)], cell_size=(30, 1))
    assert [(col, row, value) for row, col, value in tall.sites] == wide.sites


def test_small_cases_reach_the_optimum(rng):
    near = reach_matrix((5, 7), 1.9)
    triples = near[np.array(list(itertools.combinations(range(35), 3)))].any(axis=1)
    for _ in range(20):
        grid = rng.lognormal(size=(5, 7))
        assert cover(grid, 1.9, 3).covered == pytest.approx((triples @ grid.ravel()).max(), 0.01)


def test_it_beats_the_greedy_choice():
    assert cover([[4, 0, 5, 0, 5, 0, 4]], 1.5, 2).covered == 18


def test_one_site_is_the_best_site(rng):
    grid = sparse((200, 300), rng)
    (site,) = cover(grid, 30, 1).sites
    assert site.value == pytest.approx(best_site(grid, 30, decay="uniform").value)


@pytest.mark.parametrize("seed", range(205, 225))
def test_every_level_gives_the_same_sites(seed):
    rng = np.random.default_rng(seed)
    grid = rng.integers(0, 10, rng.integers(10, 50, 2))
    plans = []
    for level in dispatch.AVAILABLE:
        with using(level):
            plans.append(cover(grid, 7, 3))
    assert plans == plans[:1] * len(plans)


@pytest.mark.parametrize("huge", [1e15, 1e16, 1e30, 1e300])
def test_a_huge_cell_hides_no_small_one(huge, rng):
    assert cover([[huge, 1, 2, 3]], 1, 1, allowed=[[0, 1, 1, 1]]).sites == [Site(0, 3, 3)]
    assert [site.col for site in cover([[huge, 1, 2, 3]], 1, 3).sites] == [0, 3, 2]
    for _ in range(20):
        grid = rng.random((30, 40))
        grid[15, rng.integers(40)] = huge
        first, *sites = cover(grid, 6, 8).sites
        rest = cover(grid, 6, 7, existing=[first[:2]])
        assert len({site[:2] for site in sites}) == 7
        assert sum(site.value for site in sites) > 0.97 * sum(site.value for site in rest.sites)


def test_existing_sites_anywhere():
    ones = np.ones((9, 9))
    assert cover(ones, 5, 0, existing=[(4, 4)]).before == 69
    assert cover(ones, 1, 0, existing=[(0.5, 0.5), (-0.5, 8), (99, 1e30)]).before == 5
    assert cover(ones, 1e400, 3, existing=(-50, 0)) == Cover([], 81, 81, 81)
    assert cover(ones, 0, 3, existing=(1, 1)) == Cover([], 0, 0, 81)
    strip = {"lonlat": (-180, -0.5, 180, 0.5), "existing": [(0, -0.5)]}
    assert cover(np.ones((1, 360)), 2e5, 0, **strip).before == 4
    assert cover([[0, 5e-324]], 1, 9).sites == [Site(0, 1, 5e-324)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"grid": [[1, -1]]}, "negative"),
        ({"grid": [[1, np.inf]]}, "infinity"),
        ({"grid": np.broadcast_to(1.0, (10**5, 10**5))}, "limit for cover"),
        ({"existing": [(0, np.nan)]}, "finite"),
        ({"existing": [(0, 1, 2)]}, "row, col"),
        ({"existing": [(-9, 0)], "lonlat": WORLD}, "past a pole"),
        ({"count": -1}, "count must be"),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises(ValueError, match=words):
        cover(**{"grid": np.ones((3, 3)), "radius": 2, "count": 1} | arguments)
