"""Prepare the cells of a grid, or candidates among points, for the coverage search."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import (
    Floats,
    Raster,
    as_allowed,
    as_array,
    as_places,
    loaded,
    with_nan,
)
from fastgrid._convolve.blocks import cut
from fastgrid._limits import MAX_COVER_CELLS
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.dispatch import Kernel
from fastgrid._sites import runs
from fastgrid._sites.disk import Cell, Disk, Site

if TYPE_CHECKING:
    from fastgrid._sites.cover import coverage
else:
    coverage = Kernel("fastgrid._sites.cover.coverage")

ROUNDING = 1e-4  # the most that rounded weights may add to a site's gain
NARROW = 32  # columns
COARSE_REACH = 1.6  # coarse cells in a radius, over the root of the fine ones: both then cost alike
LEAST_SAVING = 9  # places, for each coarse cell, that repay a coarse search
LEAST_SHARING = 3  # cells, that share the weight of a coarse one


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


def as_points(existing: object) -> Floats:
    points = as_places(() if existing is None else existing, "existing").astype(float)
    if not np.isfinite(points).all():
        raise ValueError("existing must hold a finite (row, col) for each site")
    return points


def total_of(weights: Floats) -> float:
    if (weights < 0).any():
        raise ValueError("grid holds negative values; use NaN for a missing cell")
    with np.errstate(over="ignore"):
        total = float(np.nansum(weights))
    if total == math.inf:
        raise ValueError("grid holds infinity, or its total is too large for float64")
    return total


def on_grid(
    disk: Disk, raster: Raster, allowed: Any, existing: Floats, count: int, workers: int | None
) -> Cover:
    """Each row has some 90 cells of padding, so a narrow grid is searched on its side."""
    rows, cols = disk.shape
    turned = disk.transposed() if cols < min(rows, NARROW) else None
    if turned is None:
        return on_cells(disk, raster, allowed, existing, count, workers)
    mask = None if allowed is None else loaded(allowed, "allowed").T
    plan = on_cells(turned, loaded(raster, "grid").T, mask, existing[:, ::-1], count, workers)
    return plan._replace(sites=[Site(col, row, value) for row, col, value in plan.sites])


def on_cells(
    disk: Disk, raster: Raster, allowed: Any, existing: Floats, count: int, workers: int | None
) -> Cover:
    weights, flags, totals = np.empty(disk.shape), np.empty(disk.shape, bool), []
    for block in cut(disk.shape, (0, disk.shape[1])):
        part = with_nan(as_array(raster[block.inner], "grid"))
        flags[block.inner] = part == part if allowed is None else as_allowed(allowed[block.inner])
        totals.append(total_of(part))
        np.fmax(part, 0, out=weights[block.inner])
    total = total_of(np.array(totals))

    taken: list[float] = []
    for window, _, disks in runs.on_grid(disk, *existing.T):
        part = weights[window].copy()
        taken.extend(disks.take(part.ravel()))
        weights[window] = part
    before = min(math.fsum(taken), total) if weights.any() else total
    sites = []
    if disk.radius:
        starts = _coarse_sites(disk, weights, flags, count, workers)
        places = coverage.Cells(Buffer(weights), Buffer(flags), disk.geometry)
        sites = _search(places, weights, min(count, weights.size), workers, starts)
    covered = min(math.fsum([before, *(site.value for site in sites)]), total)
    return Cover(sites, before, covered, total)


def _coarse_sites(
    disk: Disk, weights: Floats, allowed: NDArray[np.bool_], count: int, workers: int | None
) -> list[Cell]:
    """A move costs the radius squared, so the search for a wide disk starts on coarser cells. There
    are no starts if that would save little, and one site is found exactly without them."""
    coarse = disk.coarsened(COARSE_REACH * math.sqrt(max(disk.reach[0], 16)))
    if count < 2 or LEAST_SAVING * math.prod(coarse.shape) > allowed.size:
        return []
    sides = zip(disk.shape, coarse.shape, strict=True)
    down, across = (np.arange(fewer + 1) * side // fewer for side, fewer in sides)

    def binned(cells: NDArray[Any], join: np.ufunc) -> NDArray[Any]:
        rows = np.array([join.reduce(band) for band in np.split(cells, down[1:-1])])
        return join.reduceat(rows, across[:-1], axis=1)

    any_allowed = binned(allowed, np.logical_or)
    if LEAST_SAVING * np.count_nonzero(any_allowed) > np.count_nonzero(allowed):
        return []
    sums = binned(weights, np.add)
    # Among lone villages, a plan depends on just where each is.
    with np.errstate(over="ignore"):
        coarse_power, fine_power = (np.einsum("ij,ij", each, each) for each in (sums, weights))
        is_shared = coarse_power > LEAST_SHARING * fine_power
    if not is_shared:
        return []
    places = coverage.Cells(Buffer(sums), Buffer(any_allowed), coarse.geometry)
    starts = []
    for row, col, _ in _search(places, sums, min(count, sums.size), workers):
        block = np.argwhere(allowed[down[row] : down[row + 1], across[col] : across[col + 1]])
        middle = block[np.square(block - block.mean(axis=0)).sum(axis=1).argmin()]
        starts.append((int(down[row] + middle[0]), int(across[col] + middle[1])))
    return starts


class AmongPoints:
    """Candidates for covering weighted points, beside `existing` sites, all in space."""

    def __init__(
        self, points: Floats, weights: Floats, candidates: Floats, existing: Floats, radius: float
    ) -> None:
        order, self.order = runs.tree_order(points), runs.tree_order(candidates)
        points, candidates = points[order], candidates[self.order]
        tree = runs.Tree(points)
        self.given = np.pad(weights[order], (0, -len(points) % coverage.ROW_SIZE))
        tree.runs(existing, radius).take(self.given)
        self.weights = np.empty_like(self.given)
        if not self.given.any():
            return

        starts = np.arange(0, len(candidates), coverage.TILE_SIZE)
        low, high = (extreme.reduceat(candidates, starts) for extreme in (np.minimum, np.maximum))
        centres = (low + high) / 2
        offsets = candidates - centres[np.arange(len(candidates)) // coverage.TILE_SIZE]
        spreads = np.maximum.reduceat(np.linalg.norm(offsets, axis=1), starts)
        spreads += 1e-9 * (radius + abs(centres).max(axis=1))  # for round-off
        self.places = coverage.Candidates(
            Buffer(self.weights.reshape(-1, coverage.ROW_SIZE)),
            Buffer(points),
            Buffer(candidates),
            radius,
            tree.runs(candidates, radius),
            tree.runs(centres, radius + spreads),
            runs.Tree(candidates).runs(centres, 2 * radius + spreads),
        )

    def choose(self, count: int) -> runs.Indices:
        """Up to so many candidates, each adding most to those before it."""
        if not self.given.any():
            return self.order[:0]
        self.weights[...] = self.given
        sites = _search(self.places, self.weights, min(count, len(self.order)), None)
        return self.order[[site.col for site in sites]]


def fewest(
    place: Callable[[int], Floats], gains_of: Callable[[Floats], Floats], wanted: float
) -> Floats:
    """The fewest sites that are found to add so much, or else as many as add anything.

    `place` finds up to so many, as columns, and `gains_of` tells what each adds to those before it.
    """

    def attempt(count: int) -> tuple[Floats, bool]:
        sites = place(count)
        needed = int(np.searchsorted(np.r_[0, gains_of(sites).cumsum()], wanted))
        return sites[:, :needed], needed <= sites.shape[1]

    too_few, count = 0, 1
    sites, is_enough = attempt(count)
    while not is_enough:
        if sites.shape[1] < count:
            return sites
        too_few, count = count, 4 * count
        sites, is_enough = attempt(count)
    step = 1  # The first sites of a larger plan are seldom many more than are needed.
    while too_few + 1 < sites.shape[1]:
        count = max(sites.shape[1] - step, too_few + 1)
        fewer, is_enough = attempt(count)
        if is_enough:
            sites, step = fewer, 2 * step
        else:
            too_few, step = count, 1
    return sites


def _search(
    places: "coverage.Places",
    weights: Floats,
    count: int,
    workers: int | None,
    starts: Sequence[Cell] = (),
) -> list[Site]:
    """The search rounds weights up, to whole parts of their total. Beside a huge weight, that
    hides the small ones, so sites whose gains show rounding are sought again without it."""
    sites: list[Site] = []
    left = float(weights.sum())
    while left and len(sites) < count:
        scale = math.ldexp(1, min(51 - math.frexp(left)[1], 1023))
        found = coverage.place_sites(places, scale, count - len(sites), starts, workers)
        starts = ()
        sure = list(itertools.takewhile(lambda site: site[3] <= site[2] * (1 + ROUNDING), found))
        if len(sure) == len(found):
            return sites + [Site(*site[:3]) for site in found]
        for row, col, _, _ in sure:
            places.remove(row, col)
        weights[weights > 2 * found[len(sure)][3]] = 0  # no place reaches them
        if weights.sum() > left / 2:  # the rounding would be no finer
            return sites + [Site(*site[:3]) for site in found]
        sites += [Site(*site[:3]) for site in sure]
        left = float(weights.sum())
    return sites
