"""The disk's work on Dask arrays. Only a caller who already has one imports this."""

from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from fastgrid._arguments.arrays import Floats
from fastgrid._convolve.blocks import cut, with_halo
from fastgrid._sites.disk import Disk
from fastgrid._sites.plane.disk import PlaneDisk


def field(array: Any, disk: Disk, mean: bool, workers: int | None) -> Any:
    """The lazy sums or means of a grid or a stack."""
    if array.ndim > 2:
        return dask.array.stack([field(part, disk, mean, workers) for part in array])
    if isinstance(disk, PlaneDisk):
        # Dask merges chunks that are thinner than the halo.
        work = partial(_chunk_field, disk, mean, workers)
        return array.map_overlap(work, disk.reach, "none", dtype=float, meta=np.empty((0, 0)))
    bands = [
        dask.array.from_delayed(
            delayed(partial(disk.block_field, block, mean, workers))(array[block.outer]),
            block.window[2:],
            meta=np.empty((0, 0)),
        )
        for block in cut(disk.shape, disk.reach, array.chunksize)
    ]
    return dask.array.concatenate(bands)


def _chunk_field(disk: PlaneDisk, mean: bool, workers: int | None, chunk: Any) -> Floats:
    if not chunk.size:
        return np.empty(chunk.shape)
    whole = slice(0, chunk.shape[0]), slice(0, chunk.shape[1])
    return disk.block_field(with_halo(whole, chunk.shape, (0, 0)), mean, workers, chunk)


def run_tasks(tasks: list[Any]) -> Any:
    """Each task is a function, a window, and the rasters whose windows it takes."""
    return compute(
        *(
            delayed(function)(*(None if raster is None else raster[window] for raster in rasters))
            for function, window, *rasters in tasks
        )
    )
