"""The four properties of `geo`, against a plain recount, on every kind of people and of region."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import plain
import pyproj
import pytest
import rioxarray  # noqa: F401  (for its accessor)
import shapely
import xarray as xr
from files import save_raster
from rasterio.transform import Affine

import fastgrid
from fastgrid import geo
from fastgrid._convolve import blocks
from fastgrid._sites import runs

RADIUS = 5000
# A system, the longitude and the latitude of the middle, and whether its own lengths serve.
SYSTEMS = {
    "UTM": ("EPSG:32636", 33, -14, True),
    "feet": ("EPSG:2263", -73.9, 40.7, True),
    "degrees": ("EPSG:4326", 10, 60, False),
    "date line": ("EPSG:4326", 180, -17, False),
    "Mercator": ("EPSG:3857", 180, 50, False),
    "Mollweide": ("ESRI:54009", 120, 35, False),
}


class World(NamedTuple):
    path: str
    crs: str
    is_plane: bool
    xy: np.ndarray
    weights: np.ndarray
    corner: np.ndarray
    cell: np.ndarray

    def at(self, across, down):
        """In cells from the corner."""
        return self.corner + np.c_[across, down] * self.cell

    def distances(self, sites):
        """From each site to each person."""
        there = np.array([[site["x"], site["y"]] for site in sites]).reshape(-1, 2)
        if self.is_plane:
            unit = pyproj.CRS(self.crs).axis_info[0].unit_conversion_factor
            return unit * np.hypot(*(there[:, None] - self.xy).T).T
        to_degrees = pyproj.Transformer.from_crs(self.crs, 4326, always_xy=True).transform
        lon, lat = to_degrees(*there.T)
        return plain.ground_distance(lon[:, None], lat[:, None], *to_degrees(*self.xy.T))

    def near(self, sites):
        return self.distances(sites) < RADIUS - 1e-3

    def frame(self, shapes):
        names = [f"place {k}" for k in range(len(shapes))]
        return gpd.GeoDataFrame({"name": names}, geometry=list(shapes), crs=self.crs)


@pytest.fixture(params=[(name, kind) for name in SYSTEMS for kind in ("raster", "points")], ids=str)
def world(request, tmp_path, monkeypatch, rng):
    monkeypatch.setattr(runs, "BLOCK", 16)
    monkeypatch.setattr(blocks, "SIDE", 24)
    system, kind = request.param
    crs, lon, lat, is_plane = SYSTEMS[system]
    side = 0.01 if crs == "EPSG:4326" else 1000
    middle = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(lon, lat)
    cell = np.array([side, -side])
    corner = middle - np.array([25, 20]) * cell
    if kind == "raster":
        cells = rng.lognormal(0, 2, (40, 50)) * (rng.random((40, 50)) < 0.4)
        cells[rng.random(cells.shape) < 0.1] = np.nan
        path = tmp_path / "people.tif"
        transform = Affine(side, 0, corner[0], 0, -side, corner[1])
        save_raster(path, cells, crs=crs, transform=transform)
        has_data = ~np.isnan(cells)
        places = np.argwhere(has_data)[:, ::-1] + 0.5
        weights = cells[has_data]
    else:
        path = tmp_path / "people.gpkg"
        places = rng.uniform(0, (50, 40), (120, 2))
        weights = rng.lognormal(0, 2, 120)
        points = shapely.points(corner + places * cell)
        gpd.GeoDataFrame({"pop": weights}, geometry=points, crs=crs).to_file(path)
    return World(path, crs, is_plane, corner + places * cell, weights, corner, cell)


def shapes_of(kind, world, rng):
    corners = world.at(*rng.uniform(-1, (51, 41), (14, 2)).T)
    lots = shapely.box(*corners.T, *(corners + 0.2 * world.cell).T)
    roads = shapely.linestrings(corners[:6].reshape(2, 3, 2))
    district = shapely.polygons(world.at([3.3, 30.1, 21.7], [4.2, 9.9, 33.4]))
    return {
        "points": shapely.points(corners),
        "lots": lots,
        "roads": roads,
        "district": [district],
        "all": [district, *lots[:4], roads[0], shapely.points(corners[-1])],
    }[kind]


def assert_recounts(plan, world, existing=(), counted=True):
    weights = np.where(counted, world.weights, 0)
    done = world.near(existing).any(axis=0)
    assert (plan.total, plan.before) == pytest.approx((weights.sum(), weights @ done))
    for site, near in zip(plan.sites, world.near(plan.sites), strict=True):
        assert 0 < site["value"] == pytest.approx(weights @ (near & ~done))
        done |= near
    assert plan.covered == pytest.approx(weights @ done)


@pytest.mark.parametrize("kind", [None, "points", "lots", "roads", "district", "all"])
def test_counts_are_true_and_sites_are_allowed(world, kind, rng):
    allowed = kind and world.frame(shapes_of(kind, world, rng))
    existing = world.frame(shapely.points(world.at([7.3, 52], [8.1, 20])))
    there = geo.within(world.path, "5km", existing).sites
    assert [site["within"] for site in there] == pytest.approx(world.near(there) @ world.weights)

    plan = geo.cover(world.path, "5km", 4, existing=existing, allowed=allowed)
    assert_recounts(plan, world, there)
    best = geo.sites(world.path, "5km", 3, spacing="4km", decay="linear", allowed=allowed).sites
    distances = world.distances(best)
    assert [site["within"] for site in best] == pytest.approx(world.near(best) @ world.weights)
    values = (1 - distances / RADIUS).clip(0) @ world.weights
    assert [site["value"] for site in best] == pytest.approx(values, 1e-5)
    gaps = world._replace(xy=np.array([[site["x"], site["y"]] for site in best])).distances(best)
    assert len(best) == 3 and len(plan.sites) > 1 and np.sort(gaps)[:, 1].min() > 3999.99

    if kind:
        for site in plan.sites + best:
            shape = allowed.set_index("name").geometry[site["place"]["name"]]
            assert distance_to(shape, site, world) < 1e-6


def distance_to(shape, site, world):
    """In cells. A longitude may have gone round the world."""
    turn = 360 if world.crs == "EPSG:4326" else 2 * np.pi * plain.EQUATOR
    places = shapely.points(site["x"] + turn * np.arange(-1, 2), site["y"])
    return shapely.distance(shape, places).min() / world.cell[0]


@pytest.mark.parametrize("suffix", [".csv", ".gpkg", ".geojson"])
def test_a_written_plan_comes_back(world, suffix, tmp_path):
    plan = geo.cover(world.path, "5km", 5)
    plan.save(tmp_path / f"plan{suffix}")
    assert geo.cover(world.path, "5km", existing=tmp_path / f"plan{suffix}").before == plan.covered


def test_only_those_in_the_area_count(world, rng):
    area = world.frame(
        [*shapes_of("district", world, rng), shapely.box(*world.at([40, 45], [1, 5]).flat)]
    )
    inside = shapely.contains_xy(area.geometry[0], *world.xy.T)
    options = {"area": area, "only": "NAME = place 0"}
    plan = geo.cover(world.path, "5km", 3, **options)
    assert_recounts(plan, world, counted=inside)
    assert all(distance_to(area.geometry[0], site, world) == 0 for site in plan.sites)
    beside = world.frame([shapely.box(*world.at([0, 3], [0, 4]).flat)])
    assert_recounts(geo.cover(world.path, "5km", allowed=beside, **options), world, counted=inside)


def test_a_mask_on_another_grid(world):
    x, y = world.at([7.5, 10.5, 13.5], [7.5, 10.5, 13.5]).T
    mask = xr.DataArray(np.eye(3, dtype=bool), {"y": y, "x": x}, ("y", "x")).rio.write_crs(
        world.crs
    )
    plan = geo.cover(world.path, "5km", 2, allowed=mask.T)
    assert_recounts(plan, world)
    squares = shapely.union_all(
        [shapely.box(*world.at([k, k + 3], [k, k + 3]).flat) for k in (6, 9, 12)]
    )
    assert plan.sites and all(distance_to(squares, site, world) == 0 for site in plan.sites)


def test_a_share_takes_few_sites(world, rng):
    plan = geo.cover(world.path, "5km", share=0.7)
    assert_recounts(plan, world)
    assert plan.covered >= 0.7 * plan.total
    if len(plan.sites) > 1:
        assert geo.cover(world.path, "5km", len(plan.sites) - 1).covered < 0.7 * plan.total
    with pytest.raises(ValueError, match=r"out of reach; the most found is \d"):
        geo.cover(
            world.path, "5km", share=1, allowed=world.frame(shapes_of("points", world, rng)[:2])
        )


def test_a_lone_village_gets_its_site(world, tmp_path):
    village = world.at([30.5], [12.5])
    cells = np.zeros((40, 50))
    cells[12, 30] = 9
    if world.path.suffix == ".tif":
        transform = Affine(world.cell[0], 0, world.corner[0], 0, world.cell[1], world.corner[1])
        people = tmp_path / "village.tif"
        save_raster(people, cells, crs=world.crs, transform=transform)
    else:
        people = world.frame(shapely.points(village))
    candidates = world.frame(shapely.points(world.at([28, 30.7, 33, 32], [12, 12.4, 13, 14])))
    (site,) = geo.cover(people, "5km", 3).sites
    assert (site["x"], site["y"]) == pytest.approx(village[0], 1e-12)
    assert geo.cover(people, "5km", allowed=candidates).sites[0]["place"] == {"name": "place 1"}


@pytest.mark.parametrize("geometry", [{}, {"cell_size": (1, 3)}, {"lonlat": (-180, -9, 180, 9)}])
@pytest.mark.parametrize("village", [(0, 0), (9, 200), (17, 359)])
def test_on_arrays_too(level, geometry, village):
    grid = np.zeros((18, 360))
    grid[village] = 9
    grid[5, [100, 104]] = 2
    sites = fastgrid.cover(grid, 7.5 * (1e5 if "lonlat" in geometry else 1), 2, **geometry).sites
    assert sites == [(*village, 9), (5, 102, 4)]


@pytest.mark.parametrize("name", ["UTM", "degrees"])
def test_three_villages_just_within_one_disk(name):
    crs, lon, lat, _ = SYSTEMS[name]
    ends = pyproj.Geod(ellps="WGS84").fwd([lon] * 3, [lat] * 3, [10, 130, 250], [4995] * 3)[:2]
    people = gpd.GeoDataFrame(geometry=gpd.points_from_xy(*ends), crs=4326).to_crs(crs)
    assert geo.cover(people, "5km").covered == 3
    assert geo.sites(people, "5km", decay="uniform").sites[0]["value"] == 3
