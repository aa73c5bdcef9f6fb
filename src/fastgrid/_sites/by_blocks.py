"""The best sites of a raster that is read a block at a time, here or on Dask's workers."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from fastgrid._arguments.arrays import Raster, is_dask
from fastgrid._convolve import blocks
from fastgrid._sites import merge
from fastgrid._sites.disk import Candidate, Disk, Query, Site
from fastgrid._sites.merge import BoundedWindow


def choose(
    disk: Disk,
    raster: Raster,
    allowed: Any,
    count: int,
    spacing: float,
    workers: int | None,
    windows: Sequence[BoundedWindow] | None = None,
) -> list[Site]:
    """As `Disk.best_sites`. Without `windows` that bound the sums, every block is searched."""
    outline = disk.outline(spacing)

    def answer_one(query: Query) -> Any:
        search = partial(disk.best_of_block, query, outline, workers)
        if is_dask(raster):
            from dask.delayed import delayed

            search = delayed(search)
        outer = query.block.outer
        return search(raster[outer], None if allowed is None else allowed[outer])

    def answer(queries: Sequence[Query]) -> Sequence[list[Candidate]]:
        answers = [answer_one(query) for query in queries]
        if is_dask(raster):
            from dask.base import compute

            return list(compute(*answers))
        return answers

    if windows is None:
        cut = blocks.cut(disk.shape, disk.reach, _least_block(raster, count))
        windows = [BoundedWindow(block.inner, math.inf) for block in cut]
    return merge.choose(disk, outline, windows, answer, count)


def _least_block(raster: Raster, count: int) -> tuple[int, ...]:
    if is_dask(raster):
        return tuple(raster.chunksize)
    if count > 1:  # With fewer borders between blocks, fewer sites must be listed again.
        return 2 * blocks.SIDE, 2 * blocks.SIDE
    return 0, 0
