"""Choose sites. A regular raster is searched by its cells, and all else among a list of places.

Any other raster is binned onto a regular one, only to propose some of its own cells for that list.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._convolve.stencil import DECAYS
from fastgrid._earth import EARTH_RADIUS
from fastgrid._geo.binning import binned
from fastgrid._geo.people import Grid, People, Points
from fastgrid._geo.regions import Region
from fastgrid._geo.ruler import Length, convert
from fastgrid._io.dataset import Array, gathered
from fastgrid._sites import choice, points
from fastgrid._sites.cover import solve
from fastgrid._sites.runs import Tree

AROUND = 2  # cells to each side of a proposal on binned cells, that are tried in its place


class Siting:
    """Where sites may stand: at `listed` places, and on the `flags` of a grid that is `searched`.

    A place is a column of x, y and the index of the region's feature that it stands on.
    """

    def __init__(self, people: People, region: Region | None) -> None:
        self.people, self.region = people, region
        self.listed = region.places(people) if region else np.empty((3, 0))
        self.is_free = not region or region.has_area
        self.searched: Grid | None = None
        if self.is_free and isinstance(people, Points):
            heaviest = np.argsort(-np.nan_to_num(people.weights), kind="stable")
            own, others = points.free_places(
                people.tree.points[heaviest], people.reach, people.step, not people.ruler.unit
            )
            free = self._placed(np.c_[people.xy[:, heaviest[own]], people.from_space(others)])
            self.listed = np.c_[free[:, free[2] >= 0], self.listed]
        if self.is_free and isinstance(people, Grid):
            self.own_flags = region.cells(people) if region else None
            is_regular = people.geometry is not None
            self.searched, self.flags = (
                (people, self.own_flags) if is_regular else binned(people, self.own_flags)
            )
        self.listed = self.listed[:, np.isfinite(people.to_space(self.listed[:2])[:, 0])]
        self.is_on_cells = self.searched is people and not self.listed.size

    def _placed(self, xy: Floats) -> Floats:
        """The index is -1 where a site may not stand."""
        return np.vstack([xy, self.region.holders(xy) if self.region else np.zeros(xy.shape[1])])

    def _proposed(self, sites: Iterable[Any]) -> Floats:
        """The people's own cells, for some of the searched ones."""
        people, cells = self.people, np.array([site[:2] for site in sites], np.intp).reshape(-1, 2)
        if isinstance(people, Grid) and people.geometry is None and self.flags is not None:
            found = [cells[:0]]
            for cell in np.c_[np.divmod(self.flags[*cells.T] - 1, people.shape[1])]:
                corner = np.maximum(cell - AROUND, 0)
                rows, cols = map(slice, corner, cell + AROUND + 1)
                has_data = ~np.isnan(people.cells[rows, cols])
                flags = has_data if self.own_flags is None else self.own_flags[rows, cols]
                found.append(np.argwhere(flags) + corner)
            cells = np.concatenate(found)
        return self._placed(people.georeference.centres(*cells.T))

    def best(self, count: int, spacing: Length, decay: str) -> tuple[Floats, Floats]:
        """The best places, at least `spacing` apart, and their values."""
        people = self.people
        places = self.listed[:, people.has_data_near(self.listed[:2])]
        if grid := self.searched:
            # Listed places, and the true distances, may rule out some that the search proposes.
            wanted = min(count if self.is_on_cells else 3 * count, math.prod(grid.shape))
            sites = choice.choose(
                grid.disk(decay), grid.cells, self.flags, wanted, spacing.inside, None
            )
            places = np.c_[places, self._proposed(sites)]
            if self.is_on_cells:
                return places, np.array([site.value for site in sites])
        (reached, weights), centres = people.reached(places[:2]), people.to_space(places[:2])
        diameter = 0 if people.ruler.unit else 2 * EARTH_RADIUS
        rule = reached, centres, DECAYS.index(decay), people.unit, people.radius.inside, diameter
        disks = Tree(reached).runs(centres, people.reach)
        values = disks.totals(weights, None if decay == "uniform" else rule)
        apart = max(people.ruler.straight(spacing), 1e-9 * people.step)  # no place is taken twice
        chosen = points.best_apart(centres, values, count, apart)
        return places[:, chosen], values[chosen]

    def coverer(self, existing: Floats) -> Callable[[int], Floats]:
        """A function that finds so many places, to cover the most beside the existing ones."""
        people, grid = self.people, self.searched
        if grid is None:
            among = self._among(self.listed, existing)
            return lambda count: self._centred(among(count), existing)
        solve.check_size(grid.shape)
        cells, flags = gathered(grid.cells), None if self.flags is None else gathered(self.flags)
        there = grid.locate(convert(existing, people.ruler.crs, grid.ruler.crs)).T

        def place(count: int) -> Floats:
            places = self._proposed(
                solve.on_cells(grid.disk(), cells, flags, there, count, None)[0]
            )
            if self.is_on_cells:
                return places
            return self._among(np.c_[self.listed, places], existing)(count)

        return place

    def _among(self, places: Floats, existing: Floats) -> Callable[[int], Floats]:
        people = self.people
        candidates, there = people.to_space(places[:2]), people.to_space(existing)
        among = solve.AmongPoints(*people.reached(places[:2]), candidates, there, people.reach)
        return lambda count: places[:, among.choose(count)]

    def _centred(self, places: Floats, existing: Floats) -> Floats:
        """Move each site to the middle of the points that it alone serves, if that loses none."""
        people = self.people
        if not (self.is_free and isinstance(people, Points)):
            return places

        def disk_of(place: Floats) -> Array:
            return next(people.parts(place[:2, None])).disks.indices()

        covering = next(people.parts(np.c_[existing, places[:2]])).disks.counts(len(people.weights))
        for place in places.T:
            disk = disk_of(place)
            covering[disk] -= 1
            served = disk[(covering[disk] == 0) & (people.weights[disk] > 0)]
            if len(served):
                middle = self._placed(_middle_of(people, served)[:, None])[:, 0]
                if middle[2] >= 0 and np.isin(served, disk_of(middle)).all():
                    place[...] = middle
            covering[disk_of(place)] += 1
        return places


def _middle_of(people: Points, indices: Array) -> Floats:
    """The centre of the smallest circle around some of the points."""
    import shapely

    spread = people.tree.points[indices] - people.tree.points[indices[0]]
    if not spread.any():
        return people.xy[:, indices[0]]
    plane = np.linalg.eigh(spread.T @ spread)[1][:, 1:]
    circle = shapely.minimum_bounding_circle(shapely.multipoints(spread @ plane))
    centre = np.reshape(circle.bounds, (2, 2)).mean(axis=0)
    return people.from_space(people.tree.points[indices[0]] + plane @ centre)
