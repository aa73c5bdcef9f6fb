"""Restore a picture of any size in overlapping tiles, so that memory follows a tile.

The solver takes the scene to go on beyond its frame, so a tile is a picture like any other.
"""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, with_nan
from fastgrid._imaging.restore.holes import bands, fill
from fastgrid._imaging.restore.solve import restore_plane

SIDE = 768  # the most that a tile adds to its neighbours; one of this size stays in cache
KERNELS = 16  # and at least so many widths of the kernel, so that overlaps stay a minor part
RIM = 64
OVERLAP = 16  # beyond a kernel's width, to each side of a seam
THREAD_PIXELS = 128 * 128  # in a plane, that repay a thread
FADE = 8  # to each side of a seam

# Is told of a blur that is found, and then of the share of the work that is done.
observer: ContextVar[Callable[[Any], None]] = ContextVar("observer", default=lambda news: None)


class Problem(NamedTuple):
    kernel: Floats
    noise: float
    may_end: bool  # the picture may be `blur`'s own output


def copy_filled(plane: NDArray[Any], out: Floats) -> None:
    for rows in bands(plane.shape):
        out[rows] = with_nan(plane[rows])
    fill(out, np.isnan(out))


def _spans(side: int, width: int, may_end: bool) -> Iterator[tuple[slice, Floats]]:
    """Each tile's extent along an axis, and the share that it has of each pixel."""
    # A scene that ends takes many more steps, so the tiles along the frame are thin.
    rim = max(RIM, 4 * width) * (may_end and side > max(SIDE, KERNELS * width))
    count = -(-(side - 2 * rim) // max(SIDE, KERNELS * width))
    seams = sorted({0, side, *(rim + (side - 2 * rim) * k // count for k in range(count + 1))})
    for first, last in itertools.pairwise(seams):
        span = slice(max(first - width - OVERLAP, 0), min(last + width + OVERLAP, side))
        places = np.arange(span.start, span.stop) + 0.5
        rising, falling = (
            np.clip((places - seam) / (2 * FADE) + 0.5, 0, 1) for seam in (first, last)
        )
        yield span, (rising if first else np.ones(len(places))) - falling * (last < side)


def restore_planes(
    planes: NDArray[Any], problem: Problem, out: Floats, workers: int, check: Callable[[], None]
) -> None:
    """Add each plane's estimate to `out`, which starts as zeros. `check` runs meanwhile, and may
    raise."""
    kernel, noise, may_end = problem
    spans = map(_spans, planes.shape[1:], kernel.shape, [may_end] * 2)
    jobs = list(itertools.product(range(len(planes)), *spans))

    def restore(job: Any) -> Floats:
        index, (rows, down), (cols, across) = job
        threads = max(workers // len(jobs), 1)
        edges = not rows.start, rows.stop == out.shape[1], not cols.start, cols.stop == out.shape[2]
        ends = tuple(may_end and edge for edge in edges)
        sharp = restore_plane(with_nan(planes[index, rows, cols]), kernel, noise, threads, ends)
        return sharp if sharp.shape == planes.shape[1:] else sharp * np.outer(down, across)

    with ExitStack() as stack:
        results: Iterator[Floats] = map(restore, jobs)
        if workers > 1 and planes[0].size >= THREAD_PIXELS:
            pool = ThreadPoolExecutor(workers)
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            if len(jobs) > 1:
                results = pool.map(restore, jobs)
            else:  # This thread's memory is warm, so it takes the longer part.
                check, results = pool.submit(check).result, iter(list(results))
        check()
        for done, ((index, (rows, _), (cols, _)), sharp) in enumerate(
            zip(jobs, results, strict=True), 1
        ):
            out[index, rows, cols] += sharp
            observer.get()(done / len(jobs))
    for plane in out:  # A tile with no data at all takes the mean of the rest.
        if np.isnan(plane.min()):
            plane[np.isnan(plane)] = np.nanmean(plane)
