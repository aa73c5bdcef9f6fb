"""People and places as they come: objects, and files as they are downloaded."""

import csv
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import shapely
from files import GRID, UTM, save, save_raster

from fastgrid import geo

PLACES = pd.DataFrame(
    {"name": ["Ash, upper # 1", "Élm\nEnd"], "code": ["007", "012"], "beds": [0, 12]}
)
LON, LAT = [15.00351, 15.01212], [36.14022, 36.13631]


@pytest.fixture(autouse=True)
def people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("people.tif", GRID)


def frame():
    return gpd.GeoDataFrame(PLACES, geometry=gpd.points_from_xy(LON, LAT), crs=4326)


def within(at, **options):
    return geo.within("people.tif", "330m", at, **options)


def counts(plan):
    return [(round(site["x"], 3), site["within"], site["place"]) for site in plan.sites]


WRITERS = {
    "a.gpkg": lambda name: frame().to_crs(3857).to_file(name),
    "a.shp": lambda name: frame().to_crs(32633).to_file(name),
    "a.geojson": lambda name: frame().to_crs(32633).to_file(name),
    "wkt.csv": lambda name: frame().to_csv(name, index=False),
    "gbif.csv": lambda name: PLACES.assign(decimalLatitude=LAT, decimalLongitude=LON).to_csv(name),
    "de.csv": lambda name: PLACES.assign(lon_deg=LON, lat_deg=LAT).to_csv(
        name, sep=";", decimal=","
    ),
    "arc.txt": lambda name: PLACES.assign(
        POINT_X=frame().to_crs(32633).geometry.x, POINT_Y=frame().to_crs(32633).geometry.y
    ).to_csv(name, sep="\t"),
    "a.xlsx": lambda name: PLACES.assign(Longitude=LON, Latitude=LAT).to_excel(name, startrow=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_places(name):
    WRITERS[name](name)
    assert counts(within(name)) == counts(within(frame()))
    assert within(name).sites[1]["place"] == {"name": "Élm\nEnd", "code": "012", "beds": 12}


def test_columns_that_no_word_names():
    Path("a.csv").write_text("label,across,along\nA,500450,3999650\n")
    with pytest.raises(ValueError, match=r"a\.csv: line 1 names the columns.*--columns.*delete"):
        within("a.csv")
    assert within("a.csv", columns="Across,along").sites[0]["y"] == 3999650
    for header in "V1,V2,V3", "A,B,C":
        Path("a.csv").write_text(f"{header}\n1,7,3\n")
        assert geo.sites("a.csv", 1).sites[0]["col"] == 1


def test_a_mistyped_column_is_not_replaced_by_another():
    Path("a.csv").write_text("x,y,new_e,new_n\n500450,3999650,500550,3999550\n")
    assert within("a.csv", columns="new_e,new_n").sites[0]["x"] == 500550
    with pytest.raises(ValueError, match=r"^a\.csv: lacks one of the columns"):
        within("a.csv", columns="new_e,newn")
    with pytest.raises(ValueError, match=r"^a\.csv: lacks one of the columns"):
        geo.cover("people.tif", "330m", allowed="a.csv", columns="new_e,newn")


def test_rows_with_no_coordinates_are_skipped_and_named():
    Path("a.csv").write_text(f"name,lat,lon\nA,,\nB,{LAT[0]},{LON[0]}\nC,NA,15\nD,-30,99\n")
    plan = within("a.csv")
    assert [site["place"]["name"] for site in plan.sites] == ["B", "D"]
    assert plan.sites[1]["within"] == 0 < plan.sites[0]["within"]
    assert plan.notes == [
        "a.csv: skipped 2 with no coordinates; the first is line 2",
        "--at: 1 out of reach of the data; the first is line 5",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"X,Y\n{LON[0]},{LAT[0]}\n", "none of its places is within reach.*lon and lat"),
        (
            "name,x,y\nA,500450,3999650\nB,500550,3999650\nTotal,1001000,7999300\n",
            "line 4 holds the totals",
        ),
        ("lat_from,lat_to,lon\n1,2,3\n", "lat_from and lat_to name one axis"),
        ("wkt,n\nPOINT (1),2\n", "line 2: .* is not WKT"),
    ],
)
def test_faults_in_places_are_named(text, cause):
    Path("a.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        within("a.csv")


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.xlsx", "a.geojson"])
def test_a_file_is_only_what_its_name_says(name):
    """GDAL would take this for a link to another file."""
    frame().to_file("real.gpkg")
    source = f"<SrcDataSource>{Path('real.gpkg').absolute()}</SrcDataSource>"
    Path(name).write_text(
        f'<OGRVRTDataSource><OGRVRTLayer name="real">{source}</OGRVRTLayer></OGRVRTDataSource>'
    )
    with pytest.raises(ValueError, match=f"{name}: .*not"):
        within(name)


def test_layers_are_never_guessed_or_lost():
    for layer in "clinics", "schools":
        frame().to_file("all.gpkg", layer=layer)
    with pytest.raises(ValueError, match=r"layers \['clinics', 'schools'\]"):
        within("all.gpkg")
    with pytest.raises(ValueError, match="other layers"):
        within(frame()).save("all.gpkg")


def test_an_outline_stands_for_a_point_inside_it():
    ring = shapely.box(500200, 3999200, 501200, 3999800).exterior.buffer(20)
    (site,) = within(gpd.GeoSeries([ring], crs=32633)).sites
    assert ring.contains(shapely.Point(site["x"], site["y"]))


@pytest.mark.parametrize(
    ("columns", "weight", "total"),
    [
        ({"POP2000": [5, 7], "osm_id": [1, 2]}, None, 12),
        ({"osm_id": [1, 2]}, 1, 2),
        ({"name": ["a", "b"]}, None, 2),
        ({"pop_2000": [1, 2], "pop_2010": ["30", None]}, "POP_2010", 30),
        ({"osm_id": [1, 2]}, None, None),
        ({"pop_2000": [1, 2], "pop_2010": [3, 4]}, None, None),
        ({"popularity": [1, 2]}, None, None),
    ],
)
def test_the_weight_is_never_guessed(columns, weight, total):
    people = gpd.GeoDataFrame(columns, geometry=frame().geometry)
    if total is None:
        with pytest.raises(ValueError, match="--weight NAME, or --weight 1"):
            geo.cover(people, "1km")
    else:
        assert geo.cover(people, "1km", weight=weight).total == total


def test_only_a_lattice_of_zeros_and_ones_is_a_mask():
    cells = [(500050 + 400 * col, 3999950 - 400 * row) for row in range(3) for col in range(3)]
    Path("ids.csv").write_text(
        "id,x,y\n" + "".join(f"{k},{x},{y}\n" for k, (x, y) in enumerate(cells))
    )
    (site,) = geo.cover("people.tif", "330m", allowed="ids.csv").sites
    assert cells[site["place"]["id"]] == (site["x"], site["y"])
    Path("ok.csv").write_text(
        "ok,x,y\n" + "".join(f"{k == 8:d},{x},{y}\n" for k, (x, y) in enumerate(cells))
    )
    (site,) = geo.cover("people.tif", "330m", allowed="ok.csv").sites
    assert "place" not in site and abs(site["row"] - 8) <= 2 and abs(site["col"] - 8) <= 2


def test_a_datum_is_shifted():
    Path("a.csv").write_text("lon,lat\n139.7,35.7\n")
    geo.cover("a.csv", "1km", crs="EPSG:4301").save("a.geojson")
    (place,) = gpd.read_file("a.geojson").geometry
    assert (place.x, place.y) == pytest.approx((139.6968, 35.7032), abs=1e-4)


def test_nodata_is_a_stored_value():
    save_raster("a.tif", np.array([[10, 32767, 90]], "i2"), **UTM)
    with rasterio.open("a.tif", "r+") as raster:
        raster.scales = [0.1]
    assert geo.sites("a.tif", 1, nodata=32767).sites[0]["value"] == 9


@pytest.mark.parametrize("stored", [lambda a: a, lambda a: a[0, ::-1].T, lambda a: a.chunk(5)])
def test_a_data_array_brings_its_geometry(stored):
    array = stored(rioxarray.open_rasterio("people.tif"))
    assert counts(geo.within(array, "330m", frame())) == counts(within(frame()))


def test_notes_on_a_doubtful_radius():
    assert "for metres" in geo.cover("people.tif", 5000).notes[0]
    assert "too coarse" in geo.cover("people.tif", "30m").notes[0]
    assert geo.cover("people.tif", 3).notes == geo.cover("people.tif", "300m").notes == []


def test_a_round_bare_radius_survives_a_file():
    plan = geo.cover("people.tif", 5, 2)
    plan.save("plan.geojson")
    assert geo.cover("people.tif", 5, existing="plan.geojson").before == plan.covered


def test_written_columns_stay_text_and_apart_from_ours():
    places = (
        frame()
        .assign(name=["=1+1", "@A1"], X=[-1.5, 2], fid=[7, 7])
        .rename(columns={"code": "+code"})
    )
    plan = within(places)
    plan.save("a.csv")
    plan.save("a.gpkg")
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert [(row["name"], row["'+code"], row["place_X"]) for row in rows] == [
        ("'=1+1", "007", "-1.5"),
        ("'@A1", "012", "2.0"),
    ]
    pd.testing.assert_frame_equal(gpd.read_file("a.gpkg"), plan.to_geopandas())
    assert list(plan.to_geopandas()["name"]) == ["=1+1", "@A1"]


def test_a_map_shows_the_area():
    area = gpd.GeoSeries([shapely.box(500200, 3999400, 500800, 3999800)], crs=32633)
    axes = geo.cover("people.tif", "150m", area=area, existing=frame()).plot().axes[0]
    assert 500000 < axes.get_xlim()[0] <= 500200 and 500800 <= axes.get_xlim()[1] < 501000


def test_a_plain_raster_needs_no_vector_library(python):
    script = (
        "import sys; from fastgrid import geo; geo.cover('people.tif', '1km'); print(*sys.modules)"
    )
    loaded = set(python("-c", script).stdout.decode().split())
    assert "rasterio" in loaded and not loaded & {"pandas", "pyproj", "scipy", "shapely"}


@pytest.mark.parametrize(
    "text",
    [
        'name\tlon\tlat\n"Big rock\t{0}\t{2}\nat 5"\t{1}\t{3}\n',
        "name,lon,lat\n#loc+name,#geo+lon,#geo+lat\nA,{0},{2}\nB,{1},{3}\n",
        '"a;b",lon,lat\nA\u2028Z,{0},{2}\nB,{1},{3}\n',
    ],
)
def test_stray_quotes_and_tags_lose_no_row(text):
    Path("a.csv").write_text(text.format(*LON, *LAT), encoding="utf-8")
    expected = [site["within"] for site in within(frame()).sites]
    assert [site["within"] for site in within("a.csv").sites] == expected


def test_a_feature_keeps_its_id():
    Path("a.geojson").write_text(frame().set_axis(["node/1", "node/2"]).to_json())
    assert [site["place"]["id"] for site in within("a.geojson").sites] == ["node/1", "node/2"]


def test_a_plain_table_of_coordinates_is_no_grid():
    with pytest.raises(ValueError, match="GeoDataFrame"):
        geo.sites(pd.DataFrame({"lon": LON, "lat": LAT, "pop": [5, 6]}), 2)


@pytest.mark.parametrize("role", ["allowed", "area"])
def test_a_region_with_no_features(role):
    with pytest.raises(ValueError, match="holds no features"):
        geo.cover("people.tif", "330m", **{role: frame()[:0]})


def test_sites_leave_out_candidates_that_reach_no_data():
    offered = gpd.GeoSeries(gpd.points_from_xy([LON[0], 16, 17], [LAT[0], 30, 31]), crs=4326)
    plan = geo.sites("people.tif", "330m", 3, allowed=offered)
    assert len(plan.sites) == 1 and "found 1 of 3" in plan.notes[0]


def test_allowed_land_that_is_thinner_than_a_cell():
    def write(name, cells, side):
        place = {"crs": 32633, "transform": rasterio.Affine(side, 0, 5e5, 0, -side, 4e6)}
        with rasterio.open(name, "w", "GTiff", *cells.shape, 1, dtype="float64", **place) as file:
            file.write(cells, 1)
        return name

    village = np.pad([[100.0]], 20)
    patches = np.zeros((410, 410))
    patches[201:203, 201:203] = patches[:20, :20] = 1
    x, y = 5e5 + 20_500, 4e6 - 20_500
    arm = shapely.box(x - 18_000, y + 200, x, y + 400)
    blob = shapely.box(x - 19_000, y - 5000, x - 15_000, y + 2200)
    for allowed in gpd.GeoSeries([arm | blob], crs=32633), write("mask.tif", patches, 100):
        assert geo.cover(write("v.tif", village, 1000), "3km", allowed=allowed).covered == 100


def test_a_marker_of_missing_people_is_not_counted():
    people = frame().assign(pop=[500, -9999])
    with pytest.raises(ValueError, match=r"holds -9999 people.*--nodata"):
        geo.within(people, "5km", frame())
    assert geo.within(people, "5km", frame(), nodata=-9999).sites[0]["within"] == 500


def test_a_named_index_is_a_column():
    assert counts(within(frame().set_index("name"))) == counts(within(frame()))


def test_a_heading_may_hold_a_newline():
    Path("a.csv").write_text(f'lon,lat,"Beds\nin 2020"\n{LON[0]},{LAT[0]},7\n')
    assert [site["place"] for site in within("a.csv").sites] == [{"Beds\nin 2020": 7}]


@pytest.mark.parametrize("source", ["a.gpkg", "a.shp", "a.geojson", "a.csv"])
@pytest.mark.parametrize("output", ["b.gpkg", "b.geojson", "b.csv"])
def test_whole_numbers_with_gaps_stay_whole(source, output):
    long_id = 2**53 + 1
    places = frame()[["geometry"]].assign(osm=pd.array([None, long_id]), beds=pd.array([3, None]))
    if source == "a.csv":
        places.to_csv(source, index=False)
    else:
        places.to_file(source)
    within(source).save(output)
    for name in source, output:
        found = [(site["place"]["osm"], site["place"]["beds"]) for site in within(name).sites]
        assert repr(found) == repr([(None, 3), (long_id, None)])


@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson"])
def test_booleans_with_gaps_stay_booleans(name):
    within(frame().assign(open=[None, True])).save(name)
    assert repr([site["place"]["open"] for site in within(name).sites]) == "[None, True]"


def test_an_integer_past_64_bits_keeps_its_digits():
    big = np.array([None, 10**30 + 1], object)  # pandas 3.0 would round a list to floats.
    within(frame().assign(big=big)).save("a.geojson")
    assert within("a.geojson").sites[1]["place"]["big"] == 10**30 + 1


@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson", "a.csv"])
@pytest.mark.parametrize(
    "value", [pd.Timedelta("90min"), pd.Period("2020Q1"), pd.Interval(0.5, 2.5), 1 + 2j], ids=str
)
def test_a_type_that_a_format_lacks_is_written_as_text(name, value):
    within(frame().assign(extra=pd.Series([value, None], dtype=object))).save(name)
    assert [site["place"]["extra"] for site in within(name).sites] == [str(value), None]


def test_points_near_a_lattice_are_counted_where_they_are():
    x, y = 1000.0 * np.indices((4, 4)).reshape(2, -1)
    x[x == 1000] = 1012
    people = gpd.GeoDataFrame({"pop": np.ones(16)}, geometry=gpd.points_from_xy(x, y), crs=3857)
    plan = geo.within(people, "1005m", people[:1])
    assert plan.sites[0]["within"] == 2 and "lattice" not in " ".join(plan.notes)


@pytest.mark.parametrize("saved", ["{:.4f}".format, "{:g}".format, np.float32, float])
def test_a_lattice_survives_the_rounding_of_its_coordinates(saved):
    lines = [f"{saved(9.95 + c / 120)},{saved(-49.9 - r / 120)},1" for r, c in np.ndindex(9, 14)]
    Path("a.csv").write_text("\n".join(["lon,lat,z", *lines]))
    assert "lie on a lattice" in " ".join(geo.sites("a.csv", "3km").notes)


def test_nodata_is_scaled_as_its_own_band_is():
    save_raster("a.tif", np.array([[[1, 1, 1]], [[1, 1, 1]], [[10, 32767, 90]]], "i2"), **UTM)
    with rasterio.open("a.tif", "r+") as raster:
        raster.colorinterp = [rasterio.enums.ColorInterp[k] for k in ("gray", "alpha", "undefined")]
        raster.scales = [1, 1, 0.1]
    assert geo.sites("a.tif", 1, band=2, nodata=32767).sites[0]["value"] == 9


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp"])
def test_gaps_under_any_heading_and_any_feature_ids(name):
    columns = {
        "fid": [2**33, 2**34],
        'a "b': pd.array([None, 4]),
        "c": pd.array([None] * 2, "Int8"),
    }
    frame()[["geometry"]].assign(**columns).to_file(name)
    found = [(site["place"]['a "b'], site["place"]["c"]) for site in within(name).sites]
    assert repr(found) == "[(None, None), (4, None)]"


def test_gaps_in_a_shapefile_that_names_no_encoding():
    frame()[["geometry"]].assign(Größe=pd.array([None, 4])).to_file("a.shp", encoding="latin1")
    Path("a.cpg").unlink()
    assert repr([site["place"]["Größe"] for site in within("a.shp").sites]) == "[None, 4]"
