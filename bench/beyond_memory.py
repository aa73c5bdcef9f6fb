"""Run the disk on a Dask array that is several times its two workers' memory."""

import math
import time

import dask.array as da
from distributed import Client, LocalCluster

from fastgrid import best_sites, disk_sum

SIDE, RADIUS, WORKER_BYTES = 24_000, 50, 500_000_000


def main():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", memory_limit=WORKER_BYTES, **options) as cluster,
        Client(cluster),
    ):
        grid = da.random.default_rng(0).random((SIDE, SIDE), chunks=1000)
        print(f"{grid.nbytes / 1e9:.1f} GB on two workers of {WORKER_BYTES / 1e9:.1f} GB")
        start = time.perf_counter()
        peak = disk_sum(grid, RADIUS, workers=1).max().compute()
        middle = time.perf_counter()
        sites = best_sites(grid, RADIUS, 3, workers=1)
        print(f"disk_sum(...).max() is {peak:.6f}, in {middle - start:.0f} s")
        print(f"best_sites gives {sites}, in {time.perf_counter() - middle:.0f} s")
        assert math.isclose(peak, sites[0].value)


if __name__ == "__main__":
    main()
