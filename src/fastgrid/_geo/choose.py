"""Choose sites among the cells of a raster, and among a list of places.

The array functions search a regular raster's cells. An irregular raster is first summed into
regular bins, and a search of those proposes its own cells nearby. Everything else is listed: the
places that a region offers, and those that are worth trying among scattered points. Unless a
regular raster's cells are all there is, the final choice is made by true distances, among the
listed places and the proposed ones.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._arguments.lengths import Length
from fastgrid._convolve.stencil import DECAYS
from fastgrid._earth import EARTH_RADIUS
from fastgrid._geo.binning import Bins
from fastgrid._geo.people import Grid, People, Points, RegularGrid
from fastgrid._geo.regions import OUTSIDE, Places, Region, places_on
from fastgrid._geo.ruler import GlobeRuler, convert
from fastgrid._io.dataset import Array, Cells, gathered
from fastgrid._sites import points
from fastgrid._sites.cover import solve
from fastgrid._sites.disk import Site
from fastgrid._sites.runs import PointDecay, Tree

AROUND = 2  # A bin that is found proposes the raster's cells up to this far from one in it.
# Cells are proposed so many times over, as listed places and true distances may rule some out.
SURPLUS = 3

Coverer = Callable[[int], Places]  # It finds up to so many sites.


class OwnCells:
    """A regular raster, which is searched as it is, on the cells where `flags` allow it."""

    def __init__(self, people: RegularGrid, allowed: Cells | None) -> None:
        self.grid = people
        self.flags = allowed

    def proposals(self, sites: Sequence[Site]) -> Floats:
        return self.grid.georeference.centres(*_cells_of(sites))


class BinnedCells:
    """An irregular raster, whose bins are searched in its place."""

    def __init__(self, people: Grid, allowed: Cells | None) -> None:
        self._people = people
        self._allowed = allowed
        bins = Bins(people, allowed)
        self.grid = bins.grid
        self.flags = bins.origins

    def proposals(self, sites: Sequence[Site]) -> Floats:
        """The raster's own cells around some of the bins."""
        people = self._people
        origins = self.flags[*_cells_of(sites)] - 1
        found = [np.empty((0, 2), np.intp)]
        for row, col in zip(*np.divmod(origins, people.shape[1]), strict=True):
            top, left = max(row - AROUND, 0), max(col - AROUND, 0)
            window = slice(top, row + AROUND + 1), slice(left, col + AROUND + 1)
            if self._allowed is None:
                may_stand = ~np.isnan(people.cells[window])
            else:
                may_stand = self._allowed[window]
            found.append(np.argwhere(may_stand) + np.array([top, left]))
        return people.georeference.centres(*np.concatenate(found).T)


def _cells_of(sites: Sequence[Site]) -> Array:
    """Their rows, and their columns."""
    return np.array([(site.row, site.col) for site in sites], np.intp).reshape(-1, 2).T


class Siting:
    """Where sites may stand: at the `listed` places, and on a raster's `cells`."""

    def __init__(self, people: People, region: Region | None) -> None:
        self.people = people
        self.region = region
        self.cells: OwnCells | BinnedCells | None = None
        # Free sites may stand anywhere on some land, and not only at points and along lines.
        self.is_free = region is None or region.has_area

        listed = region.places(people) if region else places_on(None, np.empty((2, 0)))
        if self.is_free and isinstance(people, Points):
            listed = self._worth_trying(people).followed_by(listed)
        elif self.is_free and isinstance(people, Grid):
            allowed = region.cells(people) if region else None
            if isinstance(people, RegularGrid):
                self.cells = OwnCells(people, allowed)
            else:
                self.cells = BinnedCells(people, allowed)
        is_mapped = np.isfinite(people.to_space(listed.xy)[:, 0])
        self.listed = listed.take(is_mapped)
        self.has_only_cells = isinstance(self.cells, OwnCells) and self.listed.size == 0

    def _worth_trying(self, people: Points) -> Places:
        heaviest_first = np.argsort(-np.nan_to_num(people.weights), kind="stable")
        is_round = isinstance(people.ruler, GlobeRuler)
        kept, others = points.free_places(
            people.tree.points[heaviest_first], people.reach, people.step, is_round
        )
        xy = np.hstack([people.xy[:, heaviest_first[kept]], people.from_space(others)])
        places = places_on(self.region, xy)
        return places.take(places.features != OUTSIDE)

    def best(self, count: int, spacing: Length, decay: str) -> tuple[Places, Floats]:
        """The best places, at least `spacing` apart, and their values."""
        people = self.people
        places = self.listed.take(people.has_data_near(self.listed.xy))
        if self.cells:
            grid, flags = self.cells.grid, self.cells.flags
            wanted = count if self.has_only_cells else SURPLUS * count
            wanted = min(wanted, math.prod(grid.shape))
            sites = grid.disk(decay).best_sites(grid.cells, flags, wanted, spacing.inside, None)
            places = places.followed_by(places_on(self.region, self.cells.proposals(sites)))
            if self.has_only_cells:
                return places, np.array([site.value for site in sites])
        values = _values_at(people, places.xy, decay)
        apart = max(people.ruler.straight(spacing), 1e-9 * people.step)  # No place is taken twice.
        chosen = points.best_apart(people.to_space(places.xy), values, count, apart)
        return places.take(chosen), values[chosen]

    def coverer(self, existing: Floats) -> Coverer:
        """Prepare to cover the most beside the existing sites, with any number of new ones."""
        if self.cells:
            return self._coverer_with_cells(self.cells, existing)
        people = self.people
        cover = _coverer_among(people, self.listed, existing)
        if self.is_free and isinstance(people, Points):
            return lambda count: _centred(people, self.region, cover(count), existing)
        return cover

    def _coverer_with_cells(self, cells: OwnCells | BinnedCells, existing: Floats) -> Coverer:
        grid = cells.grid
        solve.check_size(grid.shape)
        weights = gathered(grid.cells)
        flags = None if cells.flags is None else gathered(cells.flags)
        existing_cells = grid.locate(convert(existing, self.people.ruler.crs, grid.ruler.crs)).T

        def cover(count: int) -> Places:
            sites = solve.on_cells(grid.disk(), weights, flags, existing_cells, count, None).sites
            proposed = places_on(self.region, cells.proposals(sites))
            if self.has_only_cells:
                return proposed
            return _coverer_among(self.people, self.listed.followed_by(proposed), existing)(count)

        return cover


def _values_at(people: People, xy: Floats, decay: str) -> Floats:
    """The sum around each place, under a decay."""
    reached, weights = people.reached(xy)
    centres = people.to_space(xy)
    disks = Tree(reached).runs(centres, people.reach)
    if decay == "uniform":
        return disks.totals(weights)
    diameter = 2 * EARTH_RADIUS if isinstance(people.ruler, GlobeRuler) else 0
    rule = PointDecay(
        reached, centres, DECAYS.index(decay), people.cell_side, people.radius.inside, diameter
    )
    return disks.totals(weights, rule)


def _coverer_among(people: People, places: Places, existing: Floats) -> Coverer:
    reached, weights = people.reached(places.xy)
    search = solve.AmongPoints(
        reached, weights, people.to_space(places.xy), people.to_space(existing), people.reach
    )
    return lambda count: places.take(search.choose(count))


def _centred(people: Points, region: Region | None, sites: Places, existing: Floats) -> Places:
    """Move each site to the middle of the points that it alone serves, if that loses none."""
    xy, features = sites.xy.copy(), sites.features.copy()
    sites_near = people.disks(np.hstack([existing, xy])).counts(len(people.weights))
    for k in range(sites.size):
        disk = people.disks(xy[:, [k]]).indices()
        sites_near[disk] -= 1
        served = disk[(sites_near[disk] == 0) & (people.weights[disk] > 0)]
        if len(served):
            middle = places_on(region, _middle_of(people, served)[:, None])
            middle_disk = people.disks(middle.xy).indices()
            if middle.features[0] != OUTSIDE and np.isin(served, middle_disk).all():
                xy[:, [k]], features[[k]] = middle
                disk = middle_disk
        sites_near[disk] += 1
    return Places(xy, features)


def _middle_of(people: Points, indices: Array) -> Floats:
    """The centre of the smallest circle around some of the points."""
    import shapely

    origin = people.tree.points[indices[0]]
    offsets = people.tree.points[indices] - origin
    if not offsets.any():
        return people.xy[:, indices[0]]
    # The circle is found in the plane of the points' two principal axes.
    _, axes = np.linalg.eigh(offsets.T @ offsets)
    plane = axes[:, 1:]
    circle = shapely.minimum_bounding_circle(shapely.multipoints(offsets @ plane))
    centre = np.reshape(circle.bounds, (2, 2)).mean(axis=0)
    return people.from_space(origin + plane @ centre)
