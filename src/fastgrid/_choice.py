"""The greedy choice of sites, in memory or block by block."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgrid._blocks import Block, cut
from fastgrid._core import best
from fastgrid._disk import DiskSpec, weighted
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.dispatch import Kernel
from fastgrid._validation import Raster, as_buffer, as_flags, in_memory, is_native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fastgrid._core import convolve
else:
    convolve = Kernel("fastgrid._core.convolve")


class Site(NamedTuple):
    """A cell, and the sum over the disk around it."""

    row: int
    col: int
    value: float


class Request(NamedTuple):
    disk: DiskSpec
    spacing: float
    workers: int | None


class Offer(NamedTuple):
    """A block's maximum, and its first site that ties with it."""

    maximum: float
    site: Site


Question = tuple[Block, Sequence[Site], float]  # a block, the sites taken near it, and a floor
Ask = Callable[[Sequence[Question]], Sequence[Offer | None]]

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
        return best.choose(grid, stencil, request.workers, None, flags, count, spacing).sites(Site)

    def ask(questions: Sequence[Question]) -> list[Offer | None]:
        return [offer(request, raster.shape, q, *windows(q, raster, allowed)) for q in questions]

    return choose_by_blocks(request, raster.shape, ask, count)


def _flags(allowed: Any) -> Buffer | None:
    return None if allowed is None else Buffer(as_flags(allowed, "allowed"))


def windows(question: Question, raster: Raster, allowed: Raster | None) -> tuple[Any, Any]:
    outer = question[0].outer
    return raster[outer], None if allowed is None else allowed[outer]


def offer(
    request: Request, shape: tuple[int, ...], question: Question, cells: Any, allowed: Any
) -> Offer | None:
    """What one block of a grid has left, given its `windows`."""
    block, taken, floor = question
    top, left = (span.start for span in block.outer)
    found = best.choose(
        as_buffer(in_memory(cells)),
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
    return Offer(maximum, Site(top + row, left + col, value))


def choose_by_blocks(
    request: Request, shape: tuple[int, ...], ask: Ask, count: int, least: tuple[int, ...] = (0, 0)
) -> list[Site]:
    """Choose among the offers of blocks with sides of at least `least`.

    Taking a site can only lower the offers near it, so those are asked for again only once they
    would win.
    """
    blocks = list(cut(shape, request.disk.outline(shape, request.disk.radius).reach, least))
    near: list[list[Site]] = [[] for _ in blocks]
    offers = dict(enumerate(ask([(block, (), -math.inf) for block in blocks])))
    stale: set[int] = set()
    sites: list[Site] = []
    while len(sites) < count:
        standing = {k: offer for k, offer in offers.items() if offer is not None}
        if not standing:
            break
        floor = convolve.tie_floor(max(offer.maximum for offer in standing.values()))
        rivals = [k for k, offer in standing.items() if offer.maximum >= floor]
        if outdated := [k for k in rivals if k in stale]:
            fresh = ask([(blocks[k], near[k], -math.inf) for k in outdated])
            offers.update(zip(outdated, fresh, strict=True))
            stale.difference_update(outdated)
            continue

        # A site that ties with its own block's maximum may fall short of the overall one.
        short = [(blocks[k], near[k], floor) for k in rivals if standing[k].site.value < floor]
        finalists = [*(standing[k] for k in rivals), *filter(None, ask(short))]
        sites.append(min(offer.site for offer in finalists if offer.site.value >= floor))
        for k in standing:
            if _may_touch(request, sites[-1], blocks[k]):
                near[k].append(sites[-1])
                stale.add(k)
    return sites


def _may_touch(request: Request, site: Site, block: Block) -> bool:
    rows, cols = block.inner
    down = max(rows.start - site.row, site.row - rows.stop + 1, 0) * request.disk.height
    across = max(cols.start - site.col, site.col - cols.stop + 1, 0) * request.disk.width
    return math.hypot(down, across) <= request.spacing
