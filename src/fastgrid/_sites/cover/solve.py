"""Set up a covering problem for the search: on the cells of a grid, or among points."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import (
    Floats,
    Raster,
    as_allowed,
    as_array,
    as_pairs,
    loaded,
    with_nan,
)
from fastgrid._convolve.blocks import cut
from fastgrid._limits import MAX_COVER_CELLS
from fastgrid._runtime.buffer import Buffer
from fastgrid._sites import runs
from fastgrid._sites.cover.coarse import coarse_starts
from fastgrid._sites.cover.rounding import coverage, search
from fastgrid._sites.disk import Outline, Site

# The search pads each row with some 90 cells, so a grid with fewer columns than this is transposed.
NARROW = 32
ROUND_OFF = 1e-9  # a generous bound on the relative error of a distance
GROWTH = 4  # of the count of sites, from one attempt to the next, until there are enough


class Cover(NamedTuple):
    """New sites, each with what it adds; what was covered, what now is, and all there is."""

    sites: list[Site]
    before: float
    covered: float
    total: float


def check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_COVER_CELLS:
        raise ValueError(
            f"grid has {math.prod(shape):,} cells, and the limit for cover is {MAX_COVER_CELLS:,}; "
            "crop it, or sum it into larger cells"
        )


def as_existing(existing: object) -> Floats:
    """The `existing` argument, as a fractional (row, col) for each site."""
    pairs = as_pairs(() if existing is None else existing, "existing").astype(float)
    if not np.isfinite(pairs).all():
        raise ValueError("existing must hold a finite (row, col) for each site")
    return pairs


def checked_total(weights: Floats) -> float:
    """The sum of some weights, which must be fit to cover. NaN adds nothing."""
    if (weights < 0).any():
        raise ValueError("grid holds negative values; use NaN for a missing cell")
    with np.errstate(over="ignore"):
        total = float(np.nansum(weights))
    if total == math.inf:
        raise ValueError("grid holds infinity, or its total is too large for float64")
    return total


def on_grid(
    disk: Outline, raster: Raster, allowed: Any, existing: Floats, count: int, workers: int | None
) -> Cover:
    """Do as `on_cells` does, but search a narrow grid as its transpose."""
    rows, cols = disk.shape
    transposed = disk.transposed() if cols < min(rows, NARROW) else None
    if transposed is None:
        return on_cells(disk, raster, allowed, existing, count, workers)
    if allowed is not None:
        allowed = loaded(allowed, "allowed").T
    raster = loaded(raster, "grid").T
    plan = on_cells(transposed, raster, allowed, existing[:, ::-1], count, workers)
    return plan._replace(sites=[Site(site.col, site.row, site.value) for site in plan.sites])


def on_cells(
    disk: Outline, raster: Raster, allowed: Any, existing: Floats, count: int, workers: int | None
) -> Cover:
    """Cover a grid from its `allowed` cells, or if that is None from the cells that have data."""
    weights, is_allowed, total = _read(raster, allowed)
    # Sums in different orders may differ in their last bits, but no part may exceed the whole.
    before = min(_take_disks(disk, weights, existing), total)
    if not weights.any():
        before = total

    sites = []
    if disk.radius > 0:
        starts = coarse_starts(disk, weights, is_allowed, count, workers)
        places = coverage.Cells(Buffer(weights), Buffer(is_allowed), disk.geometry)
        sites = search(places, weights, min(count, weights.size), workers, starts)
    gains = [site.value for site in sites]
    covered = min(math.fsum([before, *gains]), total)
    return Cover(sites, before, covered, total)


def _read(raster: Raster, allowed: Any) -> tuple[Floats, NDArray[np.bool_], float]:
    """The weights, with 0 for a missing cell; where a site may stand; and the total weight."""
    weights = np.empty(raster.shape)
    is_allowed = np.empty(raster.shape, bool)
    totals = []
    for block in cut(raster.shape, (0, raster.shape[1])):  # strips of whole rows
        window = block.inner
        cells = with_nan(as_array(raster[window], "grid"))
        if allowed is None:
            is_allowed[window] = cells == cells  # false only for NaN
        else:
            is_allowed[window] = as_allowed(allowed[window])
        totals.append(checked_total(cells))
        np.fmax(cells, 0, out=weights[window])
    return weights, is_allowed, checked_total(np.array(totals))


def _take_disks(disk: Outline, weights: Floats, sites: Floats) -> float:
    """Set the weights that some sites cover to 0, and return what they came to."""
    taken: list[float] = []
    for window, _, disks in runs.on_grid(disk, sites[:, 0], sites[:, 1]):
        block = weights[window].copy()
        taken.extend(disks.take(block.ravel()))
        weights[window] = block
    return math.fsum(taken)


class AmongPoints:
    """The problem of covering weighted points from a list of candidates, beside `existing` sites.

    All of them have three coordinates. Their runs are found once, and serve for any count of sites.
    """

    def __init__(
        self, points: Floats, weights: Floats, candidates: Floats, existing: Floats, radius: float
    ) -> None:
        point_order = runs.tree_order(points)
        tree = runs.Tree(points[point_order])
        self.candidate_order = runs.tree_order(candidates)

        padding = -len(points) % coverage.ROW_SIZE
        self.uncovered = np.pad(weights[point_order], (0, padding))
        tree.runs(existing, radius).take(self.uncovered)
        self.weights = np.empty_like(self.uncovered)  # the copy that a search overwrites
        self.places = None
        if self.uncovered.any():
            self.places = _as_places(tree, self.weights, candidates[self.candidate_order], radius)

    def choose(self, count: int) -> runs.Indices:
        """The indices of up to so many candidates, each adding most to those before it."""
        if self.places is None:
            return np.empty(0, np.intp)
        self.weights[...] = self.uncovered
        sites = search(self.places, self.weights, min(count, len(self.candidate_order)), None)
        return self.candidate_order[[site.col for site in sites]]


def _as_places(
    tree: runs.Tree, weights: Floats, candidates: Floats, radius: float
) -> "coverage.Candidates":
    # Each tile of candidates lies within a ball, which has a centre and a spread.
    firsts = np.arange(0, len(candidates), coverage.TILE_SIZE)
    tiles = np.arange(len(candidates)) // coverage.TILE_SIZE
    low = np.minimum.reduceat(candidates, firsts)
    high = np.maximum.reduceat(candidates, firsts)
    centres = (low + high) / 2
    spreads = np.maximum.reduceat(np.linalg.norm(candidates - centres[tiles], axis=1), firsts)
    spreads += ROUND_OFF * (radius + abs(centres).max(axis=1))
    return coverage.Candidates(
        Buffer(weights.reshape(-1, coverage.ROW_SIZE)),
        tree.points,
        candidates,
        radius,
        disks=tree.runs(candidates, radius),
        unions=tree.runs(centres, radius + spreads),
        neighbours=runs.Tree(candidates).runs(centres, 2 * radius + spreads),
    )


def fewest(
    place: Callable[[int], Floats], gains_of: Callable[[Floats], Floats], wanted: float
) -> Floats:
    """The fewest sites that are found to add the `wanted` weight, or else all that add anything.

    `place` finds up to so many sites, as the columns of an array. `gains_of` tells what each of
    them adds to those before it.
    """

    def attempt(count: int) -> tuple[Floats, bool]:
        """Place so many sites, and keep those that are needed. Tell whether they are enough."""
        sites = place(count)
        added = np.r_[0, gains_of(sites).cumsum()]
        needed = int(np.searchsorted(added, wanted))
        return sites[:, :needed], needed <= sites.shape[1]

    too_few = 0
    count = 1
    sites, is_enough = attempt(count)
    while not is_enough:
        if sites.shape[1] < count:  # Another site would add nothing.
            return sites
        too_few = count
        count *= GROWTH
        sites, is_enough = attempt(count)

    # The first sites of a larger plan are seldom many more than are needed, so gallop down from
    # there rather than bisect.
    step = 1
    while too_few + 1 < sites.shape[1]:
        count = max(sites.shape[1] - step, too_few + 1)
        fewer, is_enough = attempt(count)
        if is_enough:
            sites = fewer
            step *= 2
        else:
            too_few = count
            step = 1
    return sites
