"""Restore a picture of any size in overlapping tiles, so that memory follows a tile.

The solver takes the scene to go on beyond its frame, so a tile is a picture like any other.
"""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, with_nan
from fastgrid._imaging.restore.canvas import OPEN
from fastgrid._imaging.restore.holes import bands, fill
from fastgrid._imaging.restore.solve import restore_plane

SIDE = 768  # the most that a tile adds to its neighbours; one of this size stays in cache
KERNELS = 16  # and at least so many widths of the kernel, so that overlaps stay a minor part
RIM = 64
OVERLAP = 16  # beyond a kernel's width, to each side of a seam
THREAD_PIXELS = 128 * 128  # in a plane, that repay a thread
FADE = 8  # to each side of a seam
TILE_BYTES = 52  # for a pixel: a whole tile then has just under the most that glibc heeds

Progress = Callable[[float], object] | None


class Problem(NamedTuple):
    kernel: Floats
    noise: float
    may_end: bool  # the picture may be `blur`'s own output


@contextmanager
def mapper(threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` that runs on so many new threads, or on this one. Ctrl-C does not wait for them."""
    if not threads:
        yield map
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool.map
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def copy_filled(planes: NDArray[Any], out: Floats) -> None:
    for plane, copy in zip(planes, out, strict=True):
        for rows in bands(plane.shape):
            copy[rows] = with_nan(plane[rows])
        fill(copy, np.isnan(copy))


def _spans(side: int, breadth: int, width: int, may_end: bool) -> Iterator[tuple[slice, Floats]]:
    """Each tile's extent along an axis, and the share that it has of each pixel. `breadth` is the
    picture's other side, and `width` the kernel's along this one."""
    # A thin picture takes longer tiles, so that each still repays its fit.
    stretch = max(SIDE // (4 * breadth + RIM), 1)
    longest = max(stretch * SIDE, KERNELS * width)
    # A scene that ends takes many more steps, so the tiles along the frame are thin.
    rim = max(RIM, 4 * width) * (may_end and side > longest)
    count = -(-(side - 2 * rim) // longest)
    seams = sorted({0, side, *(rim + (side - 2 * rim) * k // count for k in range(count + 1))})
    for first, last in itertools.pairwise(seams):
        span = slice(max(first - width - OVERLAP, 0), min(last + width + OVERLAP, side))
        places = np.arange(span.start, span.stop) + 0.5
        rising, falling = (
            np.clip((places - seam) / (2 * FADE) + 0.5, 0, 1) for seam in (first, last)
        )
        yield span, (rising if first else np.ones(len(places))) - falling * (last < side)


def restore_planes(
    planes: NDArray[Any], problem: Problem, out: Floats, workers: int, progress: Progress
) -> None:
    """Add each plane's estimate to `out`, which starts as zeros."""
    # glibc keeps freed memory in proportion to the largest block that it has seen freed: see
    # mallopt(3). Otherwise each step's arrays are fresh pages, which take a fifth of the time.
    np.empty(TILE_BYTES * SIDE**2, np.uint8)

    kernel, noise, may_end = problem
    height, width = planes.shape[1:]
    row_spans = _spans(height, width, kernel.shape[0], may_end)
    col_spans = _spans(width, height, kernel.shape[1], may_end)
    tiles = list(itertools.product(range(len(planes)), row_spans, col_spans))
    left_over = len(tiles) % workers

    def restore(number: int) -> Floats:
        index, (rows, down), (cols, across) = tiles[number]
        # The last few tiles are too few to fill the threads, so they share them.
        threads = workers // left_over if number >= len(tiles) - left_over else 1
        edges = rows.start == 0, rows.stop == height, cols.start == 0, cols.stop == width
        ends = edges if may_end else OPEN
        sharp = restore_plane(with_nan(planes[index, rows, cols]), kernel, noise, threads, ends)
        return sharp if all(edges) else sharp * np.outer(down, across)

    is_worth_threads = len(tiles) > 1 and workers > 1 and height * width >= THREAD_PIXELS
    with mapper(workers if is_worth_threads else 0) as run:
        results = run(restore, range(len(tiles)))
        for done, (index, (rows, _), (cols, _)) in enumerate(tiles, 1):
            out[index, rows, cols] += next(results)
            if progress:
                progress(done / len(tiles))
    for plane in out:  # A tile with no data at all takes the mean of the rest.
        if np.isnan(plane.min()):
            plane[np.isnan(plane)] = np.nanmean(plane)
