"""`sites` and `cover` on the ground: projections, points, polygons and what they write."""

import csv
import json
from pathlib import Path

import numpy as np
import pyproj
import pytest
from files import GRID, UTM, assert_sites, load, save, save_raster
from rasterio.transform import Affine

import fastgrid

TOWNS = "Name,Lat,Lon,People\nAsh,60.00,10.00,500\nElm,60.00,10.25,400\nOak,60.50,10.00,800\n"
GEOD = pyproj.Geod(ellps="WGS84")


def lonlat_of(crs, transform, rows, cols):
    x, y = transform @ (np.add(cols, 0.5), np.add(rows, 0.5))
    return pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)


def write_geojson(name, kind, coordinates):
    geometry = {"type": kind, "coordinates": coordinates}
    feature = {"type": "Feature", "geometry": geometry, "properties": {}}
    Path(name).write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))


@pytest.mark.parametrize("transform", [(1, 0, -180, 0, -1, 62), (1, 0, 0, 0, 1, 57)])
def test_disks_cross_the_date_line(run, transform):
    cells = np.zeros((5, 360), "f4")
    cells[2, [0, 359, 100]] = 60, 60, 100
    save_raster("a.tif", cells, crs="EPSG:4326", transform=Affine(*transform))
    assert_sites(run("sites a.tif --radius 40mi --decay uniform --json"), [(2, 0, 120)])
    assert run("sites a.tif --radius 60km --count 2 --plot a.png --json")[1]["within"] == 120
    assert run("cover a.tif --radius 60km --plot b.png --json")["covered"] == 120


@pytest.mark.parametrize(
    ("crs", "lon", "lat"),
    [
        ("ESRI:54009", 139.7, 35.7),
        ("ESRI:54008", -120, -50),
        ("EPSG:6933", 20, 60),
        ("EPSG:3857", 10, 60),
        ("EPSG:3832", 180, 60),
        ("EPSG:3995", 0, 90),
        ("EPSG:32633", 15, 60),
    ],
)
def test_any_projection_measures_on_the_ground(run, crs, lon, lat):
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(lon, lat)
    transform = Affine(1000, 0, x - 60_500, 0, -1000, y + 60_500)
    rows, cols = np.indices((121, 121))
    cells = 1 + 9 * np.exp(-(np.hypot(rows - 60, cols - 60) ** 2) / 200)
    save_raster("a.tif", cells, crs=crs, transform=transform)
    (site,) = run("sites a.tif --radius 15km --decay uniform --field f.tif --plot a.png --json")
    assert np.hypot(site["row"] - 60, site["col"] - 60) < 3
    assert (site["x"], site["y"]) == pytest.approx(
        transform @ (site["col"] + 0.5, site["row"] + 0.5)
    )
    centre = np.full_like(cells, lon), np.full_like(cells, lat)
    near = GEOD.inv(*centre, *lonlat_of(crs, transform, rows, cols))[2] < 15_000
    assert site["value"] == pytest.approx(cells[near].sum(), 0.01)
    assert run("cover a.tif --radius 15km --json")["total"] == pytest.approx(cells.sum())


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("ESRI:54009", (100_000, 0, -18_050_000, 0, -100_000, 9_050_000)),
        ("EPSG:4326", (1, 0, -180.5, 0, -1, 90.5)),
    ],
)
def test_a_whole_world_keeps_its_people(run, crs, transform):
    cells = np.full((181, 361), np.nan)
    cells[40:140, 60:300] = 1
    save_raster("a.tif", cells, crs=crs, transform=Affine(*transform))
    assert run("cover a.tif --radius 900km --json")["total"] == 24_000


def test_metres_are_never_guessed(run, refuse):
    degrees = Affine(0.5, 0, 10, 0, -0.5, 60)
    save("a.csv", GRID)
    save_raster("world.asc", GRID, transform=degrees)
    save_raster("mars.tif", GRID, crs="ESRI:104905", transform=degrees)
    assert "in cells" in refuse("sites a.csv --radius 2km")
    assert "--crs" in refuse("sites world.asc --radius 2km")
    assert "Mars" in refuse("sites mars.tif --radius 2km")
    assert "of its own" in refuse("sites mars.tif --radius 2km --crs EPSG:4326")
    assert "no known" in refuse("sites world.asc --radius 2km --crs nonsense")
    expected = fastgrid.best_sites(GRID, 9e4, 1, lonlat=(10, 54, 17.5, 60))
    assert_sites(run("sites world.asc --radius 90km --crs EPSG:4326 --json"), expected)
    assert run("sites mars.tif --radius 2 --json")


@pytest.mark.parametrize(
    "text",
    [
        TOWNS,
        TOWNS.replace(",", ";").replace(".", ","),
        "Survey of 2024\n\n" + TOWNS.replace("Ash", '"Ash, upper; # 1"').replace("\n", "\r\n"),
        "id,LATITUDE,lng,pop\n1,60,179.9,500\n2,60,-179.85,400\n3,60.5,179.9,800\n",
    ],
)
def test_a_table_of_towns(run, text):
    Path("a.csv").write_text(text)
    result = run("cover a.csv --radius 8km --count 1 --json --plot a.png")
    assert (result["before"], result["covered"], result["total"]) == (0, 900, 1700)
    assert "counts as its '" in run("sites a.csv --radius 8km")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TOWNS.replace("60.50", "95"), "line 4: the latitude cannot be 95"),
        (TOWNS.replace("10.25", "10E"), "line 3: '10E' is not a number"),
        (TOWNS.replace("400", "many"), "line 3: 'many' is not a number"),
        (TOWNS.replace("400", "1.400"), "thousands"),
        (TOWNS.replace(",400", ""), "line 3 has 3 cells"),
        ("lon,lat,a,b\n1,2,3,4\n", "--weight"),
        ("x,y\n1,2\n", "--crs"),
    ],
)
def test_faults_in_points_are_named(refuse, text, cause):
    Path("a.csv").write_text(text)
    assert cause in refuse("cover a.csv --radius 1km")


def test_weights_and_plain_coordinates(run):
    Path("a.csv").write_text("x,y,a,b\n500000,0,1,5\n500150,0,1,7\n509000,70,3,9\n")
    assert run("cover a.csv --radius 100 --weight B --json")["covered"] == 12
    assert run("cover a.csv --radius 0.1km --crs EPSG:32633 --weight a --json")["covered"] == 3


def test_a_lattice_is_a_raster(run):
    lines = [f"{10 + c / 120:.4f},{50 - r / 120:.4f},{v}" for (r, c), v in np.ndenumerate(GRID)]
    Path("a.csv").write_text("\n".join(["X,Y,Z", *lines[:20:-1], *lines[:19]]))
    cells = np.where(np.isin(np.arange(GRID.size), (19, 20)).reshape(GRID.shape), np.nan, GRID)
    assert_sites(run("sites a.csv --radius 2.2 --json"), fastgrid.best_sites(cells, 2.2, 1))


@pytest.mark.parametrize("name", ["sites.csv", "sites.geojson"])
def test_written_sites_come_back_as_existing_ones(run, name):
    save("a.tif", GRID)
    first = run(f"cover a.tif --radius 330m --count 2 --out {name} --json")
    second = run(f"cover a.tif --radius 330m --count 2 --existing {name} --plot a.png --json")
    assert second["before"] == first["covered"] < second["covered"]
    if name == "sites.csv":
        place = [
            float(next(csv.DictReader(Path(name).read_text().split()))[key])
            for key in ("lon", "lat")
        ]
    else:
        place = json.loads(Path(name).read_text())["features"][0]["geometry"]["coordinates"]
    site = first["sites"][0]
    assert place == pytest.approx(lonlat_of(*UTM.values(), site["row"], site["col"]))
    assert "covered after " in run("cover a.tif --radius 3") and load("a.png").ndim == 3


def test_a_plain_grid_takes_rows_and_columns(run, refuse):
    save("a.npy", GRID)
    first = run("cover a.npy --radius 3 --count 2 --out s.csv --json")
    assert run("cover a.npy --radius 3 --existing s.csv --json")["before"] == first["covered"]
    Path("towns.csv").write_text(TOWNS)
    assert "grid has none" in refuse("cover a.npy --radius 3 --existing towns.csv")
    assert "GeoJSON needs" in refuse("sites a.npy --radius 3 --out s.geojson")
    assert "is an input" in refuse("cover a.npy --radius 3 --existing s.csv --out s.csv")


@pytest.mark.parametrize("command", ["sites", "cover"])
@pytest.mark.parametrize("name", ["area.geojson", "point.geojson", "point.csv", "other.tif"])
def test_allowed_in_any_form(run, command, name):
    save("a.tif", GRID)
    lon, lat = lonlat_of(*UTM.values(), 3, 4)
    ring = [
        [lon + 3e-4 * x, lat + 3e-4 * y] for x, y in [(1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1)]
    ]
    write_geojson("area.geojson", "MultiPolygon", [[ring]])
    write_geojson("point.geojson", "Point", [lon, lat, 5])
    Path("point.csv").write_text("x,y\n500450,3999650\n")
    transform = Affine(6e-4, 0, lon - 9e-4, 0, -6e-4, lat + 9e-4)
    save_raster("other.tif", np.pad([[1.0]], 1), crs="EPSG:4326", transform=transform)
    result = run(f"{command} a.tif --radius 250m --count 3 --allowed {name} --plot a.png --json")
    (site,) = result if command == "sites" else result["sites"]
    assert (site["row"], site["col"]) == (3, 4)


def test_allowed_in_another_zone_allows_nothing(refuse):
    save("a.tif", GRID)
    save_raster("next.tif", GRID, **UTM | {"crs": "EPSG:32634"})
    assert "no cell is allowed" in refuse("sites a.tif --radius 2 --allowed next.tif")


def test_a_polygon_with_a_hole_on_a_grid_from_0_to_360(run):
    save_raster("a.tif", np.ones((2, 36)), crs="EPSG:4326", transform=Affine(10, 0, 0, 0, -10, 10))
    boxes = [[[w, 1], [e, 1], [e, 9], [w, 9], [w, 1]] for w, e in ((-30, 20), (-19, -11))]
    write_geojson("a.geojson", "Polygon", boxes)
    sites = run("sites a.tif --radius 1 --count 9 --spacing 0 --allowed a.geojson --json")
    assert [site["col"] for site in sites] == [0, 1, 33, 35]


@pytest.mark.parametrize(
    ("kind", "coordinates", "cause"),
    [("Point", [5, 99], "feature 1"), ("Point", [5], "missing"), ("Dot", [5, 5], "not GeoJSON")],
)
def test_faults_in_geojson_are_named(refuse, kind, coordinates, cause):
    save("a.tif", GRID)
    write_geojson("b.geojson", kind, coordinates)
    assert cause in refuse("cover a.tif --radius 2 --existing b.geojson")


def test_within_prints_each_place_with_its_columns(run):
    save("a.tif", np.ones((9, 9)))
    Path("at.csv").write_text("name,x,y\nA\x1b[2J,500450,3999550\nFar,0,0\n")
    assert run("within a.tif --at at.csv --radius 200m --plot a.png").splitlines() == [
        "site       x        y  within   name",
        "   1  500450  3999550       9  A [2J",
        "   2       0        0       0    Far",
        "fastgrid within: note: --at: 1 out of reach of the data; the first is line 3",
    ]
    assert run("within a.tif --at at.csv --radius 200m --json")[1] == {
        "x": 0,
        "y": 0,
        "within": 0,
        "place": {"name": "Far"},
    }


def test_a_second_only_is_refused(run, capsys):
    with pytest.raises(SystemExit, match="2"):
        run("cover a.tif --radius 2 --area b.gpkg --only name=W --only name=E")
    assert "give --only once" in capsys.readouterr().err


def test_a_share(run, refuse):
    save("a.tif", np.ones((3, 9)))
    assert len(run("cover a.tif --radius 1.5 --share 60% --json")["sites"]) == 2
    Path("one.csv").write_text("row,col\n1,1\n")
    assert "most found is 33.33%" in refuse(
        "cover a.tif --radius 1.5 --share 0.5 --allowed one.csv"
    )
    assert run("cover a.tif --radius 1.5 --share 30% --existing one.csv --json")["sites"] == []
