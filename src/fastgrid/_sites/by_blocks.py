"""The greedy choice of sites, block by block.

Each block lists the sites that it would take if it were alone, and the lists are merged by value.
A listed site that is too near one taken from another block is dropped. The cells that it had ruled
out are then free again, so a window around it joins the merge. A window is searched only when a
bound on its sums shows that it could win.
"""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from fastgrid._arguments.arrays import Slices
from fastgrid._convolve.blocks import with_halo
from fastgrid._convolve.stencil import tie_floor
from fastgrid._sites.disk import Candidate, Cell, Disk, Query, Site

Evaluate = Callable[[Sequence[Query]], Sequence[list[Candidate]]]

SPARE_SITES = 4  # that a window lists beyond twice its share, so that few are searched again


@dataclass(eq=False)
class _Listing:
    window: Slices
    bound: float  # on the sums that are not listed
    wanted: int  # in the next search
    candidates: list[Candidate] = field(default_factory=list)  # the best last

    @property
    def maximum(self) -> float:
        return self.candidates[-1].maximum if self.candidates else self.bound


class _Taken:
    """The sites so far, in bands of rows as tall as the spacing."""

    def __init__(self, spacing: Disk) -> None:
        self.spacing, self.height = spacing, spacing.reach[0] + 1
        self.bands: defaultdict[int, set[Cell]] = defaultdict(set)

    def add(self, cell: Cell) -> None:
        self.bands[cell[0] // self.height].add(cell)

    def __contains__(self, cell: Cell) -> bool:
        return cell in self.bands[cell[0] // self.height]

    def near_rows(self, first: int, last: int) -> list[Cell]:
        bands = range(first // self.height - 1, last // self.height + 2)
        return [cell for band in bands for cell in self.bands.get(band, ())]

    def rule_out(self, cell: Cell) -> bool:
        others = self.near_rows(cell[0], cell[0])
        return any(map(self.spacing.holds, others, itertools.repeat(cell)))


def choose(
    disk: Disk,
    spacing: Disk,
    windows: Sequence[tuple[Slices, float]],
    evaluate: Evaluate,
    count: int,
) -> list[Site]:
    """Choose among windows that tile the grid, each with a bound on its sums."""
    sites: list[Site] = []
    taken, order = _Taken(spacing), itertools.count()
    heap: list[tuple[float, int, _Listing]] = []

    def push(listings: Iterable[_Listing]) -> None:
        for listing in listings:
            if listing.maximum > -math.inf:
                heapq.heappush(heap, (-listing.maximum, next(order), listing))

    def query(listing: _Listing, wanted: int, floor: float = -math.inf) -> Query:
        rows = listing.window[0]
        block = with_halo(listing.window, disk.shape, disk.reach)
        wanted = min(wanted, count - len(sites))
        return Query(block, wanted, taken.near_rows(rows.start, rows.stop), floor)

    def search(listings: list[_Listing]) -> None:
        queries = [query(listing, listing.wanted) for listing in listings]
        for listing, asked, found in zip(listings, queries, evaluate(queries), strict=True):
            listing.candidates, listing.wanted = found[::-1], 4 * asked.wanted
            listing.bound = found[-1].maximum if len(found) == asked.wanted else -math.inf

    def is_outdated(listing: _Listing) -> bool:
        site, _, highest = listing.candidates[-1]
        return taken.rule_out(site[:2]) or (highest != site[:2] and taken.rule_out(highest))

    def drop_first(listing: _Listing) -> list[_Listing]:
        site, maximum, _ = listing.candidates.pop()
        if site[:2] in taken:
            return []
        rows, cols = (
            slice(max(at - reach, span.start), min(at + reach + 1, span.stop))
            for at, reach, span in zip(site[:2], spacing.reach, listing.window, strict=True)
        )
        if (rows, cols) == listing.window:
            listing.candidates, listing.bound = [], -math.inf
        return [_Listing((rows, cols), maximum, SPARE_SITES)]

    share = 2 * count // len(windows) + SPARE_SITES
    if len(windows) == 1:
        return [each.site for each in evaluate([query(_Listing(*windows[0], count), count)])[0]]
    push(_Listing(window, bound, share) for window, bound in windows)
    while heap and len(sites) < count:
        tied = [heapq.heappop(heap)[2]]
        floor = tie_floor(tied[0].maximum)
        while heap and -heap[0][0] >= floor:
            tied.append(heapq.heappop(heap)[2])
        if unlisted := [listing for listing in tied if not listing.candidates]:
            search(unlisted)
        elif outdated := list(filter(is_outdated, tied)):
            push(patch for listing in outdated for patch in drop_first(listing))
        else:
            firsts = [listing.candidates[-1].site for listing in tied]
            # A site that ties with its own block's maximum may fall short of the overall one.
            if short := [each for each in tied if each.candidates[-1].site.value < floor]:
                again = evaluate([query(listing, 1, floor) for listing in short])
                firsts += [found[0].site for found in again if found]
            sites.append(min(site for site in firsts if site.value >= floor))
            taken.add(sites[-1][:2])
            for listing in tied:
                if listing.candidates[-1].site == sites[-1]:
                    listing.candidates.pop()
        push(tied)
    return sites
