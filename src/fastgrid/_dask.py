"""The disk's work on Dask arrays. Only a caller who already has one imports this."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from dask.base import compute
from dask.delayed import delayed

from fastgrid import _blocks, _choice
from fastgrid._disk import DiskSpec, weighted
from fastgrid._validation import Floats, Raster, as_array


def _chunk_field(disk: DiskSpec, mean: bool, workers: int | None, chunk: Any) -> Floats:
    out = np.empty(chunk.shape)
    if out.size:
        _blocks.write(as_array(chunk, "grid"), weighted(disk, chunk.shape), out, mean, workers)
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
    request: _choice.Request, array: Any, allowed: Raster | None, count: int
) -> list[_choice.Site]:
    def ask(questions: Sequence[_choice.Question]) -> Sequence[_choice.Offer | None]:
        # `partial` keeps Dask from taking the tuples apart in search of tasks.
        tasks = [
            delayed(partial(_choice.offer, request, array.shape, question))(
                *_choice.windows(question, array, allowed)
            )
            for question in questions
        ]
        offers: Sequence[_choice.Offer | None] = compute(*tasks)
        return offers

    return _choice.choose_by_blocks(request, array.shape, ask, count, array.chunksize)
