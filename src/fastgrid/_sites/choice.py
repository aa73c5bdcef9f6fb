"""Take the way to the best sites that suits where the grid lies."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastgrid._arguments.arrays import Raster, as_allowed, as_buffer, is_dask, is_native
from fastgrid._convolve import blocks
from fastgrid._runtime.buffer import Buffer
from fastgrid._sites import by_blocks
from fastgrid._sites.disk import Candidate, Disk, Query, Site
from fastgrid._sites.plane import in_memory
from fastgrid._sites.plane.disk import PlaneDisk

FLAG_CELLS = 2**24  # the most cells of `allowed` that are turned into booleans at once
WINDOWS_PER_SITE = 4  # With fewer, the sites have every bounded window searched, and some often.


def choose(
    disk: Disk, raster: Raster, allowed: Any, count: int, spacing: float, workers: int | None
) -> list[Site]:
    if isinstance(disk, PlaneDisk) and is_native(raster) and _fits(allowed):
        flags = None if allowed is None else Buffer(as_allowed(allowed))
        apart = disk.outline(spacing).stencil if count > 1 else None
        search = in_memory.choose(
            as_buffer(raster), disk.stencil, workers, None, flags, count, apart
        )
        return search.sites(Site)

    outline = disk.outline(spacing)
    run: Callable[[list[Any]], Sequence[list[Candidate]]] = _run_here
    if is_dask(raster):
        from fastgrid._sites.dask import run_tasks as run

        windows, least = None, raster.chunksize
    else:
        # Fewer borders between blocks make fewer sites to list again.
        windows, least = disk.bounded_windows(raster, workers), (2 * blocks.SIDE * (count > 1),) * 2
    if windows is None or (count - 1) * WINDOWS_PER_SITE > len(windows):
        windows = [(block.inner, math.inf) for block in blocks.cut(disk.shape, disk.reach, least)]

    def evaluate(queries: Sequence[Query]) -> Sequence[list[Candidate]]:
        return run(
            [
                (
                    partial(disk.best_of_block, query, outline, workers),
                    query.block.outer,
                    raster,
                    allowed,
                )
                for query in queries
            ]
        )

    return by_blocks.choose(disk, outline, windows, evaluate, count)


def _fits(allowed: Any) -> bool:
    return allowed is None or (
        isinstance(allowed, np.ndarray) and (allowed.dtype == bool or allowed.size <= FLAG_CELLS)
    )


def _run_here(tasks: list[Any]) -> list[Any]:
    """Each task is a function, a window, and the rasters whose windows it takes."""
    return [
        function(*(None if raster is None else raster[window] for raster in rasters))
        for function, window, *rasters in tasks
    ]
