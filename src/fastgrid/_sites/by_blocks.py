"""The greedy choice of sites, in memory or block by block."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgrid._convolve.blocks import Block, cut
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.dispatch import Kernel
from fastgrid._sites import in_memory
from fastgrid._sites.disk import DiskSpec, weighted
from fastgrid._validation import Raster, as_buffer, as_flags, as_native, is_native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fastgrid._convolve import float64
else:
    float64 = Kernel("fastgrid._convolve.float64")


class Site(NamedTuple):
    """A cell, and the sum over the disk around it."""

    row: int
    col: int
    value: float


class Request(NamedTuple):
    disk: DiskSpec
    spacing: float
    workers: int | None


class Candidate(NamedTuple):
    """A block's maximum, and its first site that ties with it."""

    maximum: float
    site: Site


Query = tuple[Block, Sequence[Site], float]  # a block, the sites taken near it, and a floor
Evaluate = Callable[[Sequence[Query]], Sequence[Candidate | None]]

FLAG_CELLS = 2**24  # the most cells of `allowed` that are turned into booleans at once


def choose(request: Request, raster: Raster, allowed: Raster | None, count: int) -> list[Site]:
    if is_native(raster) and (
        allowed is None
        or (
            isinstance(allowed, np.ndarray)
            and (allowed.dtype == bool or allowed.size <= FLAG_CELLS)
        )
    ):
        disk, shape = request.disk, raster.shape
        spacing = disk.outline(shape, request.spacing) if count > 1 else None
        grid, stencil, flags = as_buffer(raster), weighted(disk, shape), _flags(allowed)
        return in_memory.choose(grid, stencil, request.workers, None, flags, count, spacing).sites(
            Site
        )

    def evaluate(queries: Sequence[Query]) -> list[Candidate | None]:
        return [
            best_of_block(request, raster.shape, q, *windows(q, raster, allowed)) for q in queries
        ]

    return choose_by_blocks(request, raster.shape, evaluate, count)


def _flags(allowed: Any) -> Buffer | None:
    return None if allowed is None else Buffer(as_flags(allowed, "allowed"))


def windows(query: Query, raster: Raster, allowed: Raster | None) -> tuple[Any, Any]:
    outer = query[0].outer
    return raster[outer], None if allowed is None else allowed[outer]


def best_of_block(
    request: Request, shape: tuple[int, ...], query: Query, cells: Any, allowed: Any
) -> Candidate | None:
    """What one block of a grid has left, given its `windows`."""
    block, taken, floor = query
    top, left = (span.start for span in block.outer)
    found = in_memory.choose(
        as_buffer(as_native(cells)),
        weighted(request.disk, cells.shape),
        request.workers,
        block.window,
        _flags(allowed),
        spacing=request.disk.outline(shape, request.spacing),
        taken=[(site.row - top, site.col - left) for site in taken],
        floor=floor,
    ).last()
    if found is None:
        return None
    row, col, value, _, maximum = found
    return Candidate(maximum, Site(top + row, left + col, value))


def choose_by_blocks(
    request: Request,
    shape: tuple[int, ...],
    evaluate: Evaluate,
    count: int,
    least: tuple[int, ...] = (0, 0),
) -> list[Site]:
    """Choose among the candidates of blocks with sides of at least `least`.

    Taking a site can only lower the candidates near it, so those are asked for again only once they
    would win.
    """
    blocks = list(cut(shape, request.disk.outline(shape, request.disk.radius).reach, least))
    near: list[list[Site]] = [[] for _ in blocks]
    candidates = dict(enumerate(evaluate([(block, (), -math.inf) for block in blocks])))
    stale: set[int] = set()
    sites: list[Site] = []
    while len(sites) < count:
        live = {k: candidate for k, candidate in candidates.items() if candidate is not None}
        if not live:
            break
        floor = float64.tie_floor(max(candidate.maximum for candidate in live.values()))
        tied = [k for k, candidate in live.items() if candidate.maximum >= floor]
        if outdated := [k for k in tied if k in stale]:
            fresh = evaluate([(blocks[k], near[k], -math.inf) for k in outdated])
            candidates.update(zip(outdated, fresh, strict=True))
            stale.difference_update(outdated)
            continue

        # A site that ties with its own block's maximum may fall short of the overall one.
        short = [(blocks[k], near[k], floor) for k in tied if live[k].site.value < floor]
        finalists = [*(live[k] for k in tied), *filter(None, evaluate(short))]
        sites.append(
            min(candidate.site for candidate in finalists if candidate.site.value >= floor)
        )
        for k in live:
            if _may_touch(request, sites[-1], blocks[k]):
                near[k].append(sites[-1])
                stale.add(k)
    return sites


def _may_touch(request: Request, site: Site, block: Block) -> bool:
    rows, cols = block.inner
    down = max(rows.start - site.row, site.row - rows.stop + 1, 0) * request.disk.height
    across = max(cols.start - site.col, site.col - cols.stop + 1, 0) * request.disk.width
    return math.hypot(down, across) <= request.spacing
