"""The type and the place of a result."""

from functools import partial

import dask.array as da
import numpy as np
import plain
import pytest
from grids import KINDS
from numpy.testing import assert_allclose, assert_array_equal

from fastgrid import blur, disk_mean, disk_sum


@pytest.mark.parametrize("kind", KINDS[:4])
@pytest.mark.parametrize("radius", [1.5, 3.5, 4.9, 6.5, 9])
@pytest.mark.parametrize("scale", [1, 1e-28])
def test_float32_is_locally_accurate(level, kind, radius, scale, rng):
    grid = (kind((70, 531), rng) * scale).clip(-1e37, 1e37).astype("f4")
    for decay in "inverse", lambda d: 1e-30 / (1 + d):
        total, magnitudes, weights = plain.sums(grid, plain.disk(grid.shape, radius, decay))
        sums, means = (f(grid, radius, decay=decay, dtype="f4") for f in (disk_sum, disk_mean))
        assert sums.dtype == means.dtype == np.float32
        assert_array_equal(np.isnan(sums), np.isnan(total))
        assert not (abs(sums - total) > 1e-5 * magnitudes + 1e-44).any()
        assert not (abs(means * weights - total) > 1e-5 * magnitudes + 1e-44 * weights).any()


def test_float32_overflows_only_where_the_result_does(level):
    grid = np.array([[3e38, -3e38, 3e38, 0, 0, 1]] * 3, "f4")
    assert_allclose(disk_mean(grid, 2, dtype="f4"), disk_mean(grid, 2), 1e-6)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("distance", [0, 1, 2, 3, 4, 5, 6, 7])
@pytest.mark.parametrize("shape", [(1, 1, 3), (9, 2, 3), (70, 401, 3), (9, 30, 4)])
def test_a_colour_photograph(level, dtype, distance, shape, rng):
    image = rng.integers(256, size=shape, dtype="u1")
    expected = np.dstack([plain.blur(plane, distance) for plane in np.moveaxis(image, 2, 0)])
    assert_allclose(blur(image, distance, channel_axis=-1, dtype=dtype), expected, 1e-6)


@pytest.mark.parametrize(
    "function", [disk_sum, disk_mean, blur, partial(disk_sum, lonlat=(0, 0, 1e-4, 1e-4))]
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("radius", [2, 9])
def test_out_in_any_layout(function, dtype, radius, rng, tmp_path):
    grid = rng.random((40, 50))
    mapped = np.memmap(tmp_path / "out", dtype, "w+", shape=grid.shape)
    for out in mapped, np.empty((50, 40), dtype).T, np.empty((40, 100), dtype)[::-1, ::2]:
        for given in grid, np.asfortranarray(grid), grid.astype(">f8"):
            out[...] = 0
            assert function(given, radius, out=out) is out
            assert_allclose(out, function(grid, radius), 1e-5)


def test_dask(rng):
    grid, out = rng.random((2, 20, 30)), np.empty((2, 20, 30), "f4")
    lazy = disk_sum(da.from_array(grid, 9), 3, dtype="f4")
    assert lazy.dtype == np.float32 and disk_sum(da.from_array(grid, 9), 3, out=out) is out
    assert_allclose([lazy.compute(), out], [disk_sum(grid, 3)] * 2, 1e-6)


@pytest.mark.parametrize("function", [disk_sum, blur])
def test_bad_outputs(function):
    grid = np.ones((4, 4))
    for options, words in [
        ({"dtype": int}, "float64 or float32"),
        ({"out": np.empty((4, 4), ">f8")}, "float64 or float32"),
        ({"out": np.empty((4, 5))}, "out has shape"),
        ({"out": np.broadcast_to(0.0, (4, 4))}, "writable"),
        ({"out": grid.T}, "overlap"),
    ]:
        with pytest.raises(ValueError, match=words):
            function(grid, 2, **options)
