"""`fastgrid.geo`, against proved optima and against exactextract."""

from functools import partial

import numpy as np
import pytest
from optimum import best_among
from optional import Optional
from points import sweep
from scipy import sparse
from scipy.spatial import KDTree
from time_memory import peak
from towns import clustered, towns

from fastgrid import geo

gpd = Optional("geopandas")
rasterio = Optional("rasterio")
exactextract = Optional("exactextract")

UTM = 32636
CORNER = np.array([400_000, 1_000_000])


def as_frame(metres, **columns):
    """Given east and south of the corner."""
    return gpd.GeoDataFrame(
        columns, geometry=gpd.points_from_xy(*(CORNER + metres * (1, -1)).T), crs=UTM
    )


def as_metres(plan):
    return (np.array([[site["x"], site["y"]] for site in plan.sites]) - CORNER) * (1, -1)


def as_raster(path, cells, side):
    transform = rasterio.Affine(side, 0, CORNER[0], 0, -side, CORNER[1])
    layout = {"crs": UTM, "transform": transform, "dtype": cells.dtype, "nodata": np.nan}
    with rasterio.open(path, "w", "GTiff", *cells.shape[::-1], 1, **layout) as file:
        file.write(cells, 1)
    return path


def reached(sites, points, radius):
    """A sparse matrix with a row for each point."""
    near = KDTree(points).sparse_distance_matrix(
        KDTree(sites), radius - 1e-3, output_type="ndarray"
    )
    return sparse.csr_array((np.ones(len(near)), (near["i"], near["j"])), (len(points), len(sites)))


def recounted(plan, points, weights, radius):
    covered = weights[reached(as_metres(plan), points, radius).sum(axis=1) > 0].sum()
    assert covered == pytest.approx(plan.covered)
    return covered


def weigh_share(weigh, group, ours, near, weights, count, **targets):
    if (best := best_among(near, weights, count, seconds=60)) is None:
        pytest.skip("no optimum was proved in time")
    weigh(group, lambda: 100 * ours() / best, "%", **targets)


@sweep(
    lambda world, case: world == 0,
    world=range(5),
    case=[(220, 30, 10), (220, 30, 15), (100, 10, 20), (500, 60, 7)],
)
def time_given_candidates(weigh, seed, tmp_path, world, case):
    (offered, count, km) = case
    rng = np.random.default_rng([seed, world, *case])
    cells = towns((190, 230), rng).astype(float)
    points = 1000 * (np.argwhere(cells > 0)[:, ::-1] + 0.5)
    weights = cells[cells > 0]
    likely = weights**0.5 / np.sum(weights**0.5)
    candidates = rng.choice(points, offered, p=likely) + rng.uniform(-500, 500, (offered, 2))
    path = as_raster(tmp_path / "people.tif", cells, 1000)

    def ours():
        plan = geo.cover(path, f"{km}km", count, allowed=as_frame(candidates))
        return recounted(plan, points, weights, 1000 * km)

    group = "geo.cover among candidates, share of the optimum"
    near = reached(candidates, points, 1000 * km)
    weigh_share(weigh, group, ours, near, weights, count, at_least=99, mean=99.7)


def crossings(points, radius):
    first, second = points[KDTree(points).query_pairs(2 * radius, output_type="ndarray").T]
    halves = (second - first) / 2
    across = (
        halves[:, ::-1]
        * (1, -1)
        * np.sqrt(radius**2 / np.sum(halves**2, axis=1, keepdims=True) - 1)
    )
    return np.concatenate([points, first + halves + across, first + halves - across])


@sweep(
    lambda world, case: world == 0,
    world=range(6),
    case=[(30, 4, 8), (80, 8, 6), (150, 12, 5), (150, 6, 10), (150, 25, 3)],
)
def time_free_sites(weigh, seed, world, case):
    (size, count, km) = case
    rng = np.random.default_rng([seed, world, *case])
    points = clustered(size, 60_000, rng) if world % 2 else rng.uniform(0, 60_000, (size, 2))
    weights = rng.lognormal(5, world % 3 / 2, size)

    def ours():
        plan = geo.cover(as_frame(points, people=weights), f"{km}km", count)
        return recounted(plan, points, weights, 1000 * km)

    near = reached(crossings(points, 1000 * km - 2e-3), points, 1000 * km)
    weigh_share(
        weigh,
        "geo.cover with free sites, share of the optimum",
        ours,
        near,
        weights,
        count,
        at_least=97,
        mean=99,
    )


@sweep(lambda km: km == 5, km=[1, 5, 15])
def time_many_points(race, rng, km):
    points = clustered(100_000, 300_000, rng)
    many = as_frame(points)
    few = as_frame(points[:10_000])

    def agree(ours, theirs):
        counts = [
            recounted(plan, points[:size], np.ones(size), 1000 * km)
            for plan, size in ((ours, 100_000), (theirs, 10_000))
        ]
        return counts[0] > counts[1]

    ours = partial(geo.cover, many, f"{km}km", 100)
    peers = {"10,000 points": partial(geo.cover, few, f"{km}km", 100)}
    race("geo.cover, 100,000 points", ours, peers, agree, at_most=13)


@sweep(lambda km: False, km=[1, 5, 15])
def time_memory_of_points(weigh, rng, tmp_path, km):
    as_frame(clustered(100_000, 300_000, rng)).to_file(path := tmp_path / "people.gpkg")
    call = f"geo.cover({str(path)!r}, '{km}km', 100)"
    group = "memory: geo.cover, 100,000 points, whole process"
    weigh(group, lambda: peak("from fastgrid import geo", call, 0, 1e6), "MB", 1000)


@sweep(lambda cells: cells == 5, cells=[5, 10, 20, 50])
def time_within(race, rng, tmp_path, cells):
    """Both read the file. exactextract weighs the cells on the rim by area, so only sums agree."""
    people = towns((2000, 2000), rng)
    path = as_raster(tmp_path / "people.tif", people, 100)
    metres = rng.uniform(0, 200_000, (10_000, 2))
    places = as_frame(metres, name=np.arange(10_000).astype(str))
    buffers = places.set_geometry(places.buffer(100 * cells))
    points = 100 * (np.argwhere(people > 0)[:, ::-1] + 0.5)
    weights = people[people > 0].astype(float)
    expected = weights @ reached(metres[:100], points, 100 * cells)

    def agree(plan, table):
        ours = np.array([site["within"] for site in plan.sites])
        return np.allclose(ours[:100], expected, rtol=1e-9) and ours.sum() == pytest.approx(
            table["sum"].sum(), 0.03
        )

    peers = {
        f"exactextract, {order}": partial(
            exactextract.exact_extract,
            path,
            buffers,
            "sum",
            output="pandas",
            strategy=f"{order}-sequential",
        )
        for order in ("feature", "raster")
    }
    race(
        "geo.within, 10,000 places",
        partial(geo.within, path, f"{100 * cells}m", places),
        peers,
        agree,
        at_least=10,
    )
