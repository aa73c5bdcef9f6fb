"""The disk's work on Dask arrays. Only a caller who already has one imports this."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from dask.base import compute
from dask.delayed import delayed

from fastgrid._convolve import blocks
from fastgrid._sites import by_blocks
from fastgrid._sites.disk import DiskSpec, weighted
from fastgrid._validation import Floats, Raster, as_array


def _chunk_field(disk: DiskSpec, mean: bool, workers: int | None, chunk: Any) -> Floats:
    out = np.empty(chunk.shape)
    if out.size:
        blocks.write(as_array(chunk, "grid"), weighted(disk, chunk.shape), out, mean, workers)
    return out


def field(array: Any, disk: DiskSpec, mean: bool, workers: int | None) -> Floats:
    # Dask merges chunks that are thinner than the halo.
    lazy: Floats = array.map_overlap(
        partial(_chunk_field, disk, mean, workers),
        depth=weighted(disk, array.shape).reach,
        boundary="none",
        dtype=np.float64,
        meta=np.empty((0, 0)),
    )
    return lazy


def choose(
    request: by_blocks.Request, array: Any, allowed: Raster | None, count: int
) -> list[by_blocks.Site]:
    def evaluate(queries: Sequence[by_blocks.Query]) -> Sequence[by_blocks.Candidate | None]:
        # `partial` keeps Dask from taking the tuples apart in search of tasks.
        tasks = [
            delayed(partial(by_blocks.best_of_block, request, array.shape, query))(
                *by_blocks.windows(query, array, allowed)
            )
            for query in queries
        ]
        candidates: Sequence[by_blocks.Candidate | None] = compute(*tasks)
        return candidates

    return by_blocks.choose_by_blocks(request, array.shape, evaluate, count, array.chunksize)
