"""Lazy sums and means of Dask arrays. Only a caller who already has one imports this."""

from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.delayed import delayed

from fastgrid._arguments.arrays import Floats
from fastgrid._convolve.blocks import Block, cut
from fastgrid._sites.disk import Disk

_META = np.empty((0, 0))  # tells Dask the type of a chunk, so that it need not compute one


def field(array: Any, disk: Disk, mean: bool, workers: int | None) -> Any:
    """The sums or the means of a grid, or of each grid in a stack."""
    if array.ndim > 2:
        return dask.array.stack([field(grid, disk, mean, workers) for grid in array])
    if disk.is_same_everywhere:
        # A chunk and its halo can pass for a grid. Dask merges chunks that are thinner than that.
        work = partial(_chunk_field, disk, mean, workers)
        return array.map_overlap(work, disk.reach, "none", dtype=float, meta=_META)

    # Each task must know where it lies. Such a disk reaches along whole rows, so blocks are bands.
    bands = []
    for block in cut(disk.shape, disk.reach, array.chunksize):
        task = delayed(partial(disk.block_field, block, mean, workers))(array[block.outer])
        bands.append(dask.array.from_delayed(task, block.shape, meta=_META))
    return dask.array.concatenate(bands)


def _chunk_field(disk: Disk, mean: bool, workers: int | None, chunk: Any) -> Floats:
    if chunk.size == 0:
        return np.empty(chunk.shape)
    whole = slice(0, chunk.shape[0]), slice(0, chunk.shape[1])
    return disk.block_field(Block(whole, whole), mean, workers, chunk)
