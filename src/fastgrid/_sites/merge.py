"""Choose sites greedily over a whole grid, from searches that each see only one window of it.

Each window lists the sites that it would take if it were alone, and the lists are merged by value
through a heap. A listed site may turn out to be too near one that was taken from another window.
It is then dropped. The cells that it had ruled out in its own list are free again, so a small
window around it joins the merge.

A window starts with only a bound on its sums, and is searched when that bound comes to the top.
"""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fastgrid._arguments.arrays import Slices
from fastgrid._convolve.blocks import with_halo
from fastgrid._sites.disk import Candidate, Cell, Outline, Query, Site
from fastgrid._sites.ties import Tie

# Queries are answered several at a time, so that Dask can run them in parallel.
Answer = Callable[[Sequence[Query]], Sequence[list[Candidate]]]

SPARE_SITES = 4  # A window lists twice its share and so many more, so few are searched again.
GROWTH = 4  # One that is searched again lists so many times as many.


class BoundedWindow(NamedTuple):
    window: Slices
    bound: float  # No sum in the window is higher.


def choose(
    disk: Outline, spacing: Outline, windows: Sequence[BoundedWindow], answer: Answer, count: int
) -> list[Site]:
    """Up to `count` sites, best first, from windows that tile the grid."""
    merge = _Merge(disk, spacing, answer, count)
    if len(windows) == 1:
        (candidates,) = answer([merge.query(windows[0].window, count)])
        return [candidate.site for candidate in candidates]

    wanted = 2 * count // len(windows) + SPARE_SITES
    merge.push(_Listing(window, bound, wanted) for window, bound in windows)
    while merge.heap and len(merge.sites) < count:
        merge.step()
    return merge.sites


@dataclass(eq=False)
class _Listing:
    """A window, and the sites that it has listed and that are still to be merged."""

    window: Slices
    bound: float  # on the sums of the sites that it has not listed
    wanted: int  # by its next search
    candidates: list[Candidate] = field(default_factory=list)  # with the best last

    @property
    def best(self) -> Candidate:
        return self.candidates[-1]

    @property
    def maximum(self) -> float:
        return self.best.maximum if self.candidates else self.bound


class _Taken:
    """The cells of the sites so far, filed in bands of rows as tall as the spacing."""

    def __init__(self, spacing: Outline) -> None:
        self.spacing = spacing
        self.band_rows = spacing.reach[0] + 1
        self.bands: defaultdict[int, set[Cell]] = defaultdict(set)

    def add(self, cell: Cell) -> None:
        self.bands[cell[0] // self.band_rows].add(cell)

    def __contains__(self, cell: Cell) -> bool:
        return cell in self.bands[cell[0] // self.band_rows]

    def near_rows(self, first: int, last: int) -> list[Cell]:
        """All the sites whose spacing may reach these rows, and some others."""
        bands = range(first // self.band_rows - 1, last // self.band_rows + 2)
        return [cell for band in bands for cell in self.bands.get(band, ())]

    def rules_out(self, cell: Cell) -> bool:
        others = self.near_rows(cell[0], cell[0])
        return any(map(self.spacing.holds, others, itertools.repeat(cell)))


class _Merge:
    def __init__(self, disk: Outline, spacing: Outline, answer: Answer, count: int) -> None:
        self.disk = disk
        self.spacing = spacing
        self.answer = answer
        self.count = count
        self.sites: list[Site] = []
        self.taken = _Taken(spacing)
        self.heap: list[tuple[float, int, _Listing]] = []  # with the highest maximum on top
        self.pushes = itertools.count()  # orders listings whose maxima are equal

    def push(self, listings: Iterable[_Listing]) -> None:
        for listing in listings:
            if listing.maximum > -math.inf:
                heapq.heappush(self.heap, (-listing.maximum, next(self.pushes), listing))

    def step(self) -> None:
        """Bring the leading listings up to date or, if they already are, take a site from them."""
        tie = Tie(-self.heap[0][0])
        leaders = []
        while self.heap and -self.heap[0][0] >= tie.floor:
            leaders.append(heapq.heappop(self.heap)[2])

        if unlisted := [listing for listing in leaders if not listing.candidates]:
            self.search(unlisted)
        elif outdated := [listing for listing in leaders if self.is_outdated(listing.best)]:
            for listing in outdated:
                self.drop_best(listing)
        else:
            self.take_winner(leaders, tie)
        self.push(leaders)

    def query(self, window: Slices, wanted: int, least_tie: float = -math.inf) -> Query:
        block = with_halo(window, self.disk.shape, self.disk.reach)
        wanted = min(wanted, self.count - len(self.sites))
        near = self.taken.near_rows(window[0].start, window[0].stop)
        return Query(block, wanted, near, least_tie)

    def search(self, listings: list[_Listing]) -> None:
        queries = [self.query(listing.window, listing.wanted) for listing in listings]
        for listing, query, found in zip(listings, queries, self.answer(queries), strict=True):
            may_have_more = len(found) == query.wanted
            listing.candidates = found[::-1]
            listing.bound = found[-1].maximum if may_have_more else -math.inf
            listing.wanted = GROWTH * query.wanted

    def is_outdated(self, candidate: Candidate) -> bool:
        """Whether the sites so far rule out a candidate, or the maximum that it ties with."""
        cell = candidate.cell
        if self.taken.rules_out(cell):
            return True
        return candidate.highest != cell and self.taken.rules_out(candidate.highest)

    def drop_best(self, listing: _Listing) -> None:
        """Drop a listing's best site, and open a window on the cells that it had ruled out."""
        dropped = listing.candidates.pop()
        if dropped.cell in self.taken:  # from a window that overlaps, so it rules them out still
            return
        row, col = dropped.cell
        rows = _around(row, self.spacing.reach[0], listing.window[0])
        cols = _around(col, self.spacing.reach[1], listing.window[1])
        if (rows, cols) == listing.window:  # The new window replaces the old one.
            listing.candidates = []
            listing.bound = -math.inf
        self.push([_Listing((rows, cols), dropped.maximum, SPARE_SITES)])

    def take_winner(self, leaders: list[_Listing], tie: Tie) -> None:
        rivals = [listing.best.site for listing in leaders]
        # A site that ties with its own window's maximum may fall short of the overall one. A later
        # cell of that window may not, so the window is asked again.
        short = [listing for listing in leaders if listing.best.site.value < tie.floor]
        if short:
            for found in self.answer([self.query(each.window, 1, tie.floor) for each in short]):
                rivals += [candidate.site for candidate in found]

        winner = tie.winner(rivals)
        self.sites.append(winner)
        self.taken.add((winner.row, winner.col))
        for listing in leaders:
            if listing.best.site == winner:
                listing.candidates.pop()


def _around(centre: int, reach: int, within: slice) -> slice:
    return slice(max(centre - reach, within.start), min(centre + reach + 1, within.stop))
