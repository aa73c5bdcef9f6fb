import os

import dask
import dask.array as da
import numpy as np
import plain
import pytest
from distributed import Client, LocalCluster
from grids import assert_local, sparse
from numpy.testing import assert_array_equal

from fastgrid import best_site, best_sites, disk_mean, disk_sum
from fastgrid._convolve import blocks


@pytest.fixture(scope="module", autouse=True)
def cluster():
    if "WINEPREFIX" in os.environ:  # A cluster would wait for ever for two clocks to agree.
        with dask.config.set(scheduler="processes"):
            yield
        return
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):
        yield


def test_no_seam_and_no_reflected_border():
    sums = disk_sum(da.ones((1, 6), chunks=3), 1.2)
    assert isinstance(sums, da.Array)
    assert_array_equal(sums.compute(), [[1.5, 2, 2, 2, 2, 1.5]])


@pytest.mark.parametrize(("radius", "chunks"), [(0, 30), (2.5, 25), (11, (4, 30)), (1e9, 20)])
def test_fields_match_the_definition(radius, chunks, rng):
    grid = sparse((50, 61), rng)
    total, magnitudes, weights = plain.sums(grid, plain.disk(grid.shape, radius))
    lazy = da.from_array(np.ma.masked_equal(np.nan_to_num(grid, nan=-1), -1), chunks)
    assert_local(disk_sum(lazy, radius).compute(), total, magnitudes)
    with np.errstate(invalid="ignore"):
        assert_local(disk_mean(lazy, radius).compute(), total / weights, magnitudes / weights)


def test_nothing_runs_until_it_is_asked_for():
    sums = disk_sum(da.full((9, 9), np.inf, chunks=4), 2)
    with pytest.raises(ValueError, match="infinity"):
        sums.compute()


def test_sites_match_those_in_memory(rng, monkeypatch):
    monkeypatch.setattr(blocks, "SIDE", 16)
    grid, allowed = sparse((90, 100), rng), rng.random((90, 100)) < 0.5
    lazy, options = da.from_array(grid, (7, 40)), {"decay": lambda d: 0.5**d, "spacing": 9}
    assert best_site(lazy, 8) == best_site(grid, 8)
    expected = best_sites(grid, 3, 6, allowed=allowed, **options)
    assert best_sites(lazy, 3, 6, allowed=da.from_array(allowed, 33), **options) == expected
    assert best_site(da.ones((90, 100), chunks=20), 3) == best_site(np.ones((90, 100)), 3)


def test_unknown_chunk_sizes_are_named():
    grid = da.ones((9, 9), chunks=4)
    with pytest.raises(ValueError, match="unknown chunk sizes"):
        disk_sum(grid[grid[:, 0] > 0], 2)
