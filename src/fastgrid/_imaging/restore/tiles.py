"""Restore a picture of any size in overlapping tiles, so that memory follows a tile.

The solver takes the scene to go on beyond its frame, so a tile is a picture like any other. Where
two tiles meet, one fades into the other. The seams follow from the shapes alone, and the tiles are
added in a fixed order, so the result does not depend on the threads.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, with_nan
from fastgrid._convolve.blocks import Block, with_halo
from fastgrid._imaging.background import background_map
from fastgrid._imaging.restore.bounded import OPEN, Ends
from fastgrid._imaging.restore.solve import restore_plane

SIDE = 768  # The most pixels from seam to seam. A tile of this size stays in cache.
KERNEL_WIDTHS = 16  # Under a wide blur, tiles grow to so many, so that halos stay a minor part.
OVERLAP = 16  # A tile's halo is so many pixels more than the kernel's width.
FADE = 8  # pixels to each side of a seam, over which two tiles are mixed
# A scene that ends takes many more steps, so the tiles along the frame are then thin: so many
# pixels, or so many widths of the kernel.
RIM = 64
RIM_KERNEL_WIDTHS = 4
THREAD_PIXELS = 128 * 128  # A smaller plane does not repay a thread.
HEAP_HINT_BYTES = 52  # for each pixel of a tile, which makes just under the 32 MB that glibc heeds

Progress = Callable[[float], object]


class Problem(NamedTuple):
    """What is known of how a picture was blurred."""

    kernel: Floats
    noise: float  # its least deviation
    may_end: bool  # whether the scene may end at the frame, as it does for `blur`


def restore_planes(
    planes: NDArray[Any], problem: Problem, out: Floats, workers: int, progress: Progress | None
) -> None:
    """Add each plane's estimate to `out`, which starts as zeros."""
    _keep_freed_memory()
    shape = planes.shape[1:]
    jobs = list(itertools.product(range(len(planes)), _tiles(shape, problem)))
    left_over = len(jobs) % workers

    def restore_job(number: int) -> Floats:
        channel, tile = jobs[number]
        # The last few tiles are too few to fill the threads, so each uses several.
        is_left_over = number >= len(jobs) - left_over
        threads = workers // left_over if is_left_over else 1
        return _restore_tile(planes[channel], tile, problem, threads)

    repays_threads = len(jobs) > 1 and workers > 1 and math.prod(shape) >= THREAD_PIXELS
    with background_map(workers if repays_threads else 0) as run:
        results = run(restore_job, range(len(jobs)))
        for done, (channel, tile) in enumerate(jobs, 1):
            out[channel][tile.outer] += next(results)
            if progress:
                progress(done / len(jobs))

    for plane in out:
        if np.isnan(plane.min()):  # A tile with no data at all takes the mean of the rest.
            plane[np.isnan(plane)] = np.nanmean(plane)


def _keep_freed_memory() -> None:
    """Allocate and free one large block, so that glibc reuses the solver's arrays.

    It keeps freed memory in proportion to the largest block that it has seen freed: see mallopt(3).
    Otherwise each step's arrays are fresh pages, which take a fifth of the time.
    """
    np.empty(HEAP_HINT_BYTES * SIDE**2, np.uint8)


def _tiles(shape: tuple[int, ...], problem: Problem) -> list[Block]:
    """In reading order. A tile's inner part runs from seam to seam."""
    rows, cols = shape
    kernel_rows, kernel_cols = problem.kernel.shape
    row_spans = _spans(rows, cols, kernel_rows, problem.may_end)
    col_spans = _spans(cols, rows, kernel_cols, problem.may_end)
    halo = kernel_rows + OVERLAP, kernel_cols + OVERLAP
    return [with_halo(inner, shape, halo) for inner in itertools.product(row_spans, col_spans)]


def _spans(side: int, other_side: int, kernel_width: int, may_end: bool) -> list[slice]:
    """Divide one side of the picture at its seams."""
    # A thin picture takes longer tiles, so that each has enough pixels to repay its fit.
    stretch = max(SIDE // (4 * other_side + RIM), 1)
    longest = max(stretch * SIDE, KERNEL_WIDTHS * kernel_width)
    if side <= longest:
        return [slice(0, side)]
    rim = max(RIM, RIM_KERNEL_WIDTHS * kernel_width) if may_end else 0
    middle = side - 2 * rim
    count = math.ceil(middle / longest)
    seams = [rim + middle * k // count for k in range(count + 1)]
    if rim:
        seams = [0, *seams, side]
    return [slice(start, stop) for start, stop in itertools.pairwise(seams)]


def _restore_tile(plane: NDArray[Any], tile: Block, problem: Problem, workers: int) -> Floats:
    """A tile's estimate, times the share that it has in each of its pixels."""
    height, width = plane.shape
    rows, cols = tile.outer
    at_frame = Ends(rows.start == 0, rows.stop == height, cols.start == 0, cols.stop == width)
    ends = at_frame if problem.may_end else OPEN
    sharp = restore_plane(with_nan(plane[rows, cols]), problem.kernel, problem.noise, workers, ends)
    if tile.inner != tile.outer:
        down, across = map(_shares, tile.inner, tile.outer)
        sharp *= np.outer(down, across)
    return sharp


def _shares(inner: slice, outer: slice) -> Floats:
    """A tile's share of each pixel along one side. It fades in and out across the seams."""
    centres = np.arange(outer.start, outer.stop) + 0.5

    def past(seam: int) -> Floats:
        return np.clip((centres - seam) / (2 * FADE) + 0.5, 0, 1)

    shares = past(inner.start) if inner.start > outer.start else np.ones(len(centres))
    if inner.stop < outer.stop:
        shares -= past(inner.stop)
    return shares
