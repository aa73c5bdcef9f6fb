"""DataArrays and stacks."""

import numpy as np
import plain
import pytest
import rasterio
import rioxarray
import xarray as xr
from files import GRID, UTM, save_raster
from numpy.testing import assert_allclose, assert_array_equal

from fastgrid import best_site, disk_mean, disk_sum
from fastgrid._arguments import xarray

CELLS = np.where(GRID < 60, np.nan, GRID * 0.5 + 3)


@pytest.fixture(params=[{}, {"chunks": 7}, {"masked": True}, {"mask_and_scale": True}, "windows"])
def array(request, tmp_path, monkeypatch):
    save_raster(tmp_path / "a.tif", np.where(GRID < 60, -99, GRID.astype("i2")), nodata=-99, **UTM)
    with rasterio.open(tmp_path / "a.tif", "r+") as raster:
        raster.scales, raster.offsets = [0.5], [3]
    if request.param == "windows":
        monkeypatch.setattr(xarray, "WHOLE_CELLS", 0)
    options = {} if request.param == "windows" else request.param
    return rioxarray.open_rasterio(tmp_path / "a.tif", **options)


@pytest.mark.parametrize("function", [disk_sum, disk_mean])
def test_a_field_keeps_the_coordinates(array, function):
    field = function(array, 2.5)
    assert (field.dims, field.rio.crs) == (array.dims, array.rio.crs)
    assert field.coords.equals(array.coords) and (field.chunks is None) == (array.chunks is None)
    assert_allclose(field[0], function(CELLS, 2.5))


def test_allowed_is_aligned_or_refused(array):
    assert best_site(array, 2.5) == best_site(CELLS, 2.5)
    flags = np.where(GRID % 3 == 0, GRID % 2, np.nan)
    allowed = xr.DataArray(flags, {"y": array.y + 0.01, "x": array.x}, ("y", "x"))
    expected = best_site(CELLS, 2.5, allowed=flags == 1)
    for given in allowed, allowed[::-1].T, allowed.fillna(9).assign_attrs(nodata=9):
        assert best_site(array, 2.5, allowed=given) == expected
    with pytest.raises(ValueError, match="x coordinates"):
        best_site(array, 2.5, allowed=allowed.assign_coords(x=allowed.x + 50))
    with pytest.raises(ValueError, match="another coordinate system"):
        best_site(array, 2.5, allowed=array.rio.write_crs(32634))


EDGES = (170, 40, 194, 60)


def on_the_earth(cells, edges=EDGES):
    west, south, east, north = edges
    rows, cols = (np.arange(0.5, side) / side for side in cells.shape)
    places = {"latitude": north - rows * (north - south), "longitude": west + cols * (east - west)}
    return xr.DataArray(cells, places, tuple(places))


@pytest.mark.parametrize("lonlat", [True, EDGES])
@pytest.mark.parametrize(
    "stored",
    [
        lambda array: array,
        lambda array: array[::-1].assign_coords(latitude=np.arange(41, 60, 2)),
        lambda array: array[:, ::-1].T,
        lambda array: array.assign_coords(longitude=(array.longitude + 180) % 360 - 180),
        lambda array: array.expand_dims(time=1, axis=2).chunk(4),
    ],
)
def test_coordinates_give_the_geometry(stored, lonlat, rng):
    cells = rng.random((10, 12))
    array = stored(on_the_earth(cells))
    sums = disk_sum(cells, 5e5, lonlat=EDGES)
    xr.testing.assert_allclose(disk_sum(array, 5e5, lonlat=lonlat), stored(on_the_earth(sums)))
    row, col, value = best_site(array, 5e5, lonlat=lonlat)
    there = stored(on_the_earth(sums)).isel(latitude=row, longitude=col)
    assert value == pytest.approx(sums.max()) == there.values.item()


def test_coordinates_must_agree_with_the_edges():
    array = on_the_earth(np.ones((10, 12)))
    with pytest.raises(ValueError, match=r"latitude coordinates.*do not fill 40 to 60"):
        disk_sum(array[1:], 5e5, lonlat=EDGES)
    with pytest.raises(ValueError, match=r"longitude coordinates.*uneven"):
        disk_sum(array[:, [0, 1, 2, 4]], 5e5, lonlat=True)
    with pytest.raises(ValueError, match="one coordinate"):
        disk_sum(array[:1], 5e5, lonlat=True)
    with pytest.raises(ValueError, match="needs a DataArray"):
        disk_sum(array.values, 5e5, lonlat=True)


def test_rows_centred_on_the_poles(rng):
    edges = (0, -105, 360, 105)
    cells = rng.random((7, 12))
    near = plain.ground_distances(cells.shape, edges) < 4e6
    areas = plain.cell_areas(cells.shape, edges)
    options = {"radius": 4e6, "decay": "uniform", "lonlat": edges}
    assert_allclose(disk_sum(cells, **options).ravel(), near @ cells.ravel())
    means = near @ (areas * cells.ravel()) / (near @ areas)
    assert_allclose(disk_mean(on_the_earth(cells, edges), **options).values.ravel(), means)


def test_stacks(rng):
    stack = rng.random((2, 3, 9, 8))
    assert_array_equal(disk_sum(stack, 2)[1, 2], disk_sum(stack[1, 2], 2))
    assert best_site(stack[:1, :1], 2) == best_site(stack[0, 0], 2)
    with pytest.raises(ValueError, match="2 dimensions"):
        best_site(stack, 2)


def test_xarray_is_not_imported(python):
    script = "import sys, fastgrid; fastgrid.disk_sum([[1]], 1); print('xarray' in sys.modules)"
    assert python("-c", script).stdout.strip() == b"False"
