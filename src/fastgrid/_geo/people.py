"""The people: the cells of a raster or scattered points, and exact counts around any place.

A count is taken part by part, so a raster may be larger than memory. A part's disks are runs over
its weights.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats, as_native
from fastgrid._convolve.blocks import cut, with_halo
from fastgrid._geo.regrid import grid_around
from fastgrid._geo.ruler import Length, Ruler, ruler_for
from fastgrid._io.dataset import WHOLE, Array, Cells, LazyCells, Window
from fastgrid._io.georeference import Georeference, full_turn
from fastgrid._sites.arguments import as_disk
from fastgrid._sites.cover.solve import total_of
from fastgrid._sites.disk import Disk
from fastgrid._sites.globe.lonlat import as_bounds
from fastgrid._sites.runs import Indices, Runs, Tree, on_grid, tree_order

STEPS = 20  # to a radius: of the nominal grid, and of places along a line
SNAP = 1e-6  # cells; a centre that has been through a file is still a centre


class Part(NamedTuple):
    weights: Array
    near: Indices | slice  # the places that may reach it
    disks: Runs  # of those
    points: Callable[[Indices], Floats]  # where some of the weights lie in space


class People:
    georeference: Georeference  # of the cells, or for points of a nominal grid
    shape: tuple[int, ...]
    unit: float  # the side of a cell

    def __init__(self, ruler: Ruler, radius: Length) -> None:
        self.ruler, self.radius, self.reach = ruler, radius, ruler.straight(radius)
        self.step = radius.size / STEPS  # between places that need not be told apart

    def to_space(self, xy: Floats) -> Floats:
        return self.ruler.to_space(xy)

    def from_space(self, points: Floats) -> Floats:
        return self.ruler.from_space(points)

    def parts(self, xy: Floats) -> Iterator[Part]:
        raise NotImplementedError

    def total(self) -> float:
        raise NotImplementedError

    def within(self, xy: Floats, signed: bool = True) -> Floats:
        counts = np.zeros(xy.shape[1])
        for part in self.parts(xy):
            if not signed and (least := np.fmin.reduce(part.weights, initial=0)) < 0:
                raise ValueError(f"holds {least:g} people; if that means missing, give --nodata")
            counts[part.near] += part.disks.totals(part.weights)
        if not np.isfinite(counts).all():
            raise ValueError("holds infinity, or a sum is too large for float64")
        return counts

    def added(self, xy: Floats) -> Floats:
        """What each place adds to those before it."""
        counts = np.zeros(xy.shape[1])
        for part in self.parts(xy):
            counts[part.near] += part.disks.take(part.weights.astype(float))
        return counts

    def has_data_near(self, xy: Floats) -> Array:
        found = np.zeros(xy.shape[1], bool)
        for part in self.parts(xy):
            found[part.near] |= part.disks.totals(~np.isnan(part.weights)) > 0
        return found

    def reached(self, xy: Floats) -> tuple[Floats, Floats]:
        """The points in space, and the weights, that any of the places reaches."""
        points, weights = [np.empty((0, 3))], [np.empty(0)]
        for part in self.parts(xy):
            held = np.flatnonzero(
                part.disks.counts(len(part.weights)) * np.nan_to_num(part.weights)
            )
            points.append(part.points(held))
            weights.append(part.weights[held])
        return np.concatenate(points), np.concatenate(weights)


class Points(People):
    def __init__(
        self, ruler: Ruler, radius: Length, xy: Floats, weights: Floats, cell: float
    ) -> None:
        super().__init__(ruler, radius)
        points = ruler.to_space(xy)
        if not np.isfinite(points).all():
            raise ValueError("has points off the map of its coordinate system")
        order = tree_order(points)
        self.xy, self.weights, self.tree = xy[:, order], weights[order], Tree(points[order])
        self.unit = cell or self.step
        margin = min(radius.size, 2 * STEPS * self.unit) + self.unit
        self.georeference, self.shape = grid_around(ruler, xy, self.unit, margin)

    def parts(self, xy: Floats) -> Iterator[Part]:
        disks = self.tree.runs(self.to_space(xy), self.reach)
        yield Part(self.weights, slice(None), disks, self.tree.points.__getitem__)

    def total(self) -> float:
        return total_of(self.weights)


class Grid(People):
    """`geometry` is the `cell_size` or the `lonlat` that measures it, or None if neither can."""

    def __init__(
        self, cells: Cells, place: Georeference, radius: Length, ruler: Ruler | None = None
    ) -> None:
        self.cells, self.georeference, self.shape = cells, place, cells.shape
        self.windows = [block.inner for block in cut(self.shape, (0, 0))]
        outermost = self.samples(9).reshape(2, -1)
        super().__init__(ruler or ruler_for(radius, place.crs, outermost), radius)
        self.geometry = _geometry_of(place, self.shape, self.ruler) if radius.in_metres else {}
        if self.geometry is None:
            points = self.to_space(self.samples(33))
            areas = np.cross(np.diff(points, axis=0)[:, 1:], np.diff(points, axis=1)[1:])
            if np.isnan(areas).all():
                raise ValueError("does not lie on the map of its coordinate system")
            area = np.nanmedian(np.linalg.norm(areas, axis=2))
            self.unit = 32 * math.sqrt(area / math.prod(self.shape))
        else:
            self.unit = as_disk(self.shape, 0, "uniform", **self.geometry).unit
        self.step = max(self.step, self.unit / 4)

    def disk(self, decay: str = "uniform") -> Disk:
        return as_disk(self.shape, self.radius.inside, decay, **self.geometry)

    def field(self, decay: str) -> LazyCells:
        """The sum around every cell."""
        disk = self.disk(decay)

        def read(window: Window) -> Array:
            block = with_halo(window, self.shape, disk.reach)
            return disk.block_field(block, False, None, self.cells[block.outer])

        windows = [block.inner for block in cut(self.shape, disk.reach)]
        return LazyCells(self.shape, float, read, windows)

    def samples(self, count: int, window: Window = WHOLE) -> Floats:
        """A lattice of places from one outer edge to the other."""
        rows, cols = (np.linspace(*window[k].indices(self.shape[k])[:2], count) for k in (0, 1))
        return self.georeference.centres(rows[:, None] - 0.5, cols - 0.5)

    def centres(self, window: Window, indices: Array) -> Floats:
        rows, cols = np.divmod(indices, window[1].stop - window[1].start)
        return self.georeference.centres(rows + window[0].start, cols + window[1].start)

    def locate(self, xy: Floats) -> Floats:
        """Fractional rows and columns."""
        places = self.georeference.cells(xy, self.shape)
        return np.where(abs(places - places.round()) < SNAP, places.round(), places)

    def to_space(self, xy: Floats) -> Floats:
        return self.ruler.to_space(xy if self.radius.in_metres else self.locate(xy))

    def from_space(self, points: Floats) -> Floats:
        places = self.ruler.from_space(points)
        return places if self.radius.in_metres else self.georeference.centres(*places)

    def total(self) -> float:
        totals = [total_of(self.cells[window].astype(float)) for window in self.windows]
        return total_of(np.array(totals))

    def parts(self, xy: Floats) -> Iterator[Part]:
        if self.geometry is None:
            yield from self._scattered_parts(self.to_space(xy))
            return
        for window, near, disks in on_grid(self.disk(), *self.locate(xy)):

            def points(indices: Array, window: Window = window) -> Floats:
                return self.to_space(self.centres(window, indices))

            yield Part(as_native(self.cells[window]).ravel(), near, disks, points)

    def _scattered_parts(self, places: Floats) -> Iterator[Part]:
        """Each block's cells as points, unless a few of them show that it is out of reach."""
        for window in self.windows:
            samples = self.to_space(self.samples(17, window))
            near = Tree(samples.reshape(-1, 3)).runs(places, self.reach + 2 * widest_gap(samples))
            if len(near.spans) or np.isnan(samples).any():
                weights = as_native(self.cells[window]).ravel()
                known = np.flatnonzero(weights == weights)
                points = self.to_space(self.centres(window, known))
                is_mapped = np.isfinite(points[:, 0])
                weights, tree = weights[known[is_mapped]], Tree(points[is_mapped])
                disks = tree.runs(places, self.reach)
                yield Part(weights, slice(None), disks, tree.points.__getitem__)


def widest_gap(lattice: Floats) -> float:
    gaps = [np.linalg.norm(np.diff(lattice, axis=k), axis=2).ravel() for k in (0, 1)]
    return float(np.fmax.reduce(np.concatenate(gaps)))


def _geometry_of(georeference: Georeference, shape: tuple[int, ...], ruler: Ruler) -> Any:
    a, b, _, d, e, top = georeference.transform
    if ruler.unit:
        height, width = math.hypot(b, e), math.hypot(a, d)
        is_skewed = abs(a * b + d * e) > 1e-9 * height * width
        return None if is_skewed else {"cell_size": (height * ruler.unit, width * ruler.unit)}
    if b or d or not (turn := full_turn(georeference.crs)):
        return None
    height, width, top = (360 / turn * side for side in (abs(e), abs(a), top))
    north = top if e < 0 else -top  # A mirror image has the same distances.
    south = north - height * shape[0]
    if max(north, -south) > 90 + max(height, 1):
        raise ValueError("has latitudes past 90, so its coordinate system is not the one given")
    try:
        return {"lonlat": as_bounds((0, south, width * shape[1], north), shape, None)}
    except ValueError:  # Its cells overlap round the Earth, or pass a pole.
        return None
