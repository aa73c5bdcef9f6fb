"""The people: scattered points or the cells of a raster, and exact counts around any place.

A count is taken part by part, so a raster may be larger than memory. In each part, the disk of a
place is a list of runs over the part's weights.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats, as_native
from fastgrid._arguments.lengths import Length
from fastgrid._convolve.blocks import cut, with_halo
from fastgrid._geo.ruler import PlaneRuler, Ruler, ruler_for
from fastgrid._io.dataset import WHOLE, Array, Cells, LazyCells, Window, clipped
from fastgrid._io.georeference import Georeference, full_turn
from fastgrid._sites.arguments import as_disk
from fastgrid._sites.cover.solve import checked_total
from fastgrid._sites.disk import Disk
from fastgrid._sites.globe.lonlat import as_bounds
from fastgrid._sites.runs import Indices, Runs, Tree, on_grid, tree_order

STEPS = 20  # in a radius: of the nominal grid for points, and of the places along a line
SNAP = 1e-6  # in cells; a centre that has been through a file is still a centre
PAST_THE_POLES = "has latitudes past 90, so its coordinate system is not the one given"


class Part(NamedTuple):
    """Some of the people, and the disks that may reach them."""

    weights: Array
    near: Indices | slice  # which of the places those disks belong to
    disks: Runs
    points_at: Callable[[Indices], Floats]  # where the weights at some indices lie in space


class People(ABC):
    """Weighted places, with the ruler and the radius by which they are counted."""

    # These three describe a raster's cells, or for points a nominal grid.
    georeference: Georeference
    shape: tuple[int, ...]
    cell_side: float

    def __init__(self, ruler: Ruler, radius: Length) -> None:
        self.ruler = ruler
        self.radius = radius
        self.reach = ruler.straight(radius)  # the radius in space
        self.step = radius.size / STEPS  # Places that are nearer need not be told apart.

    @abstractmethod
    def parts(self, xy: Floats) -> Iterator[Part]:
        """The parts that the disks around some places reach."""

    @abstractmethod
    def total(self) -> float: ...

    def to_space(self, xy: Floats) -> Floats:
        return self.ruler.to_space(xy)

    def from_space(self, points: Floats) -> Floats:
        return self.ruler.from_space(points)

    def within(self, xy: Floats, *, refuse_negative: bool = False) -> Floats:
        """The total in the disk around each place."""
        counts = np.zeros(xy.shape[1])
        for part in self.parts(xy):
            if refuse_negative:
                _check_not_negative(part.weights)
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
        """The points in space, and the weights, of those whom any of the places reaches."""
        points, weights = [np.empty((0, 3))], [np.empty(0)]
        for part in self.parts(xy):
            is_reached = part.disks.counts(len(part.weights)) > 0
            indices = np.flatnonzero(is_reached & (np.nan_to_num(part.weights) != 0))
            points.append(part.points_at(indices))
            weights.append(part.weights[indices])
        return np.concatenate(points), np.concatenate(weights)


def _check_not_negative(weights: Array) -> None:
    least = np.fmin.reduce(weights, initial=0)
    if least < 0:
        raise ValueError(f"holds {least:g} people; if that means missing, give --nodata")


class Points(People):
    """Scattered points, which are kept in the order of a k-d tree."""

    def __init__(
        self, ruler: Ruler, radius: Length, xy: Floats, weights: Floats, cell_side: float | None
    ) -> None:
        super().__init__(ruler, radius)
        points = ruler.to_space(xy)
        if not np.isfinite(points).all():
            raise ValueError("has points off the map of its coordinate system")
        order = tree_order(points)
        self.xy = xy[:, order]
        self.weights = weights[order]
        self.tree = Tree(points[order])
        self.cell_side = cell_side or self.step
        # The nominal grid has room for the disks, unless its cells are much finer than usual.
        margin = min(radius.size, 2 * STEPS * self.cell_side) + self.cell_side
        self.georeference, self.shape = ruler.grid_around(xy, self.cell_side, margin)

    def disks(self, xy: Floats) -> Runs:
        return self.tree.runs(self.to_space(xy), self.reach)

    def parts(self, xy: Floats) -> Iterator[Part]:
        yield Part(self.weights, slice(None), self.disks(xy), self.tree.points.__getitem__)

    def total(self) -> float:
        return checked_total(self.weights)


class Grid(People):
    """The cells of a raster. Each counts as a point at its centre."""

    def __init__(
        self, ruler: Ruler, radius: Length, cells: Cells, georeference: Georeference
    ) -> None:
        super().__init__(ruler, radius)
        self.cells = cells
        self.georeference = georeference
        self.shape = cells.shape
        self.windows = [block.inner for block in cut(self.shape, (0, 0))]
        self.cell_side = self._measure_cell()
        self.step = max(self.step, self.cell_side / 4)  # The data show nothing much finer.

    @abstractmethod
    def _measure_cell(self) -> float: ...

    def mesh(self, count: int, window: Window = WHOLE) -> Floats:
        """`count` by `count` places, evenly spaced between the outer edges of a window."""
        return _mesh(self.georeference, clipped(window, self.shape), count)

    def centres(self, window: Window, indices: Array) -> Floats:
        """x and y of the cells at some flat indices in a window."""
        rows, cols = window
        down, across = np.divmod(indices, cols.stop - cols.start)
        return self.georeference.centres(down + rows.start, across + cols.start)

    def locate(self, xy: Floats) -> Floats:
        """Fractional rows and columns."""
        cells = self.georeference.cells(xy, self.shape)
        return np.where(abs(cells - cells.round()) < SNAP, cells.round(), cells)

    def total(self) -> float:
        totals = [checked_total(self.cells[window].astype(float)) for window in self.windows]
        return checked_total(np.array(totals))

    def _points_at(self, window: Window, indices: Indices) -> Floats:
        return self.to_space(self.centres(window, indices))


class Geometry(NamedTuple):
    """The arguments by which the array functions measure a grid. By default they count cells."""

    cell_size: tuple[float, float] = (1, 1)
    lonlat: tuple[float, ...] | None = None


class RegularGrid(Grid):
    """A raster that the array functions can measure, and so search."""

    def __init__(
        self,
        ruler: Ruler,
        radius: Length,
        cells: Cells,
        georeference: Georeference,
        geometry: Geometry,
    ) -> None:
        self._geometry = geometry._asdict()
        super().__init__(ruler, radius, cells, georeference)

    def _measure_cell(self) -> float:
        return as_disk(self.shape, 0, "uniform", **self._geometry).unit

    def disk(self, decay: str = "uniform") -> Disk:
        return as_disk(self.shape, self.radius.inside, decay, **self._geometry)

    def to_space(self, xy: Floats) -> Floats:
        """A bare radius is in cells, so its space is that of the rows and columns."""
        return self.ruler.to_space(xy if self.radius.in_metres else self.locate(xy))

    def from_space(self, points: Floats) -> Floats:
        places = self.ruler.from_space(points)
        return places if self.radius.in_metres else self.georeference.centres(*places)

    def parts(self, xy: Floats) -> Iterator[Part]:
        for window, near, disks in on_grid(self.disk(), *self.locate(xy)):
            weights = as_native(self.cells[window]).ravel()
            yield Part(weights, near, disks, partial(self._points_at, window))

    def field(self, decay: str) -> LazyCells:
        """The sum around every cell."""
        disk = self.disk(decay)

        def read(window: Window) -> Array:
            block = with_halo(window, self.shape, disk.reach)
            return disk.block_field(block, False, None, self.cells[block.outer])

        windows = [block.inner for block in cut(self.shape, disk.reach)]
        return LazyCells(self.shape, float, read, windows)


class IrregularGrid(Grid):
    """Any other raster, such as one in a distorting projection. Its cells are taken as points."""

    def _measure_cell(self) -> float:
        """The side of a square of the median area."""
        divisions = 32
        points = self.to_space(self.mesh(divisions + 1))
        normals = np.cross(np.diff(points, axis=0)[:, 1:], np.diff(points, axis=1)[1:])
        if np.isnan(normals).all():
            raise ValueError("does not lie on the map of its coordinate system")
        area = np.nanmedian(np.linalg.norm(normals, axis=2))
        return divisions * math.sqrt(area / math.prod(self.shape))

    def parts(self, xy: Floats) -> Iterator[Part]:
        centres = self.to_space(xy)
        for window in self.windows:
            if not self._may_reach(centres, window):
                continue
            weights = as_native(self.cells[window]).ravel()
            known = np.flatnonzero(~np.isnan(weights))
            points = self._points_at(window, known)
            is_mapped = np.isfinite(points[:, 0])
            tree = Tree(points[is_mapped])
            disks = tree.runs(centres, self.reach)
            yield Part(weights[known[is_mapped]], slice(None), disks, tree.points.__getitem__)

    def _may_reach(self, centres: Floats, window: Window) -> bool:
        """False if a coarse mesh over the window shows that no disk reaches it."""
        mesh = self.to_space(self.mesh(17, window))
        near = Tree(mesh.reshape(-1, 3)).runs(centres, self.reach + 2 * widest_gap(mesh))
        return len(near.spans) > 0 or bool(np.isnan(mesh).any())


def grid_of(
    cells: Cells, georeference: Georeference, radius: Length, ruler: Ruler | None = None
) -> Grid:
    """The people of a raster. With no ruler given, the raster's system and extent choose one."""
    if ruler is None:
        mesh = _mesh(georeference, clipped(WHOLE, cells.shape), 9)
        ruler = ruler_for(radius, georeference.crs, mesh.reshape(2, -1))
    geometry: Geometry | None
    if not radius.in_metres:
        geometry = Geometry()
    elif isinstance(ruler, PlaneRuler):
        geometry = _plane_geometry(georeference, ruler.scale)
    else:
        geometry = _globe_geometry(georeference, cells.shape)
    if geometry is None:
        return IrregularGrid(ruler, radius, cells, georeference)
    return RegularGrid(ruler, radius, cells, georeference, geometry)


def _plane_geometry(georeference: Georeference, scale: float) -> Geometry | None:
    """None unless the cells are rectangles."""
    a, b, _, d, e, _ = georeference.transform
    height, width = math.hypot(b, e), math.hypot(a, d)
    is_skewed = abs(a * b + d * e) > 1e-9 * height * width
    return None if is_skewed else Geometry(cell_size=(height * scale, width * scale))


def _globe_geometry(georeference: Georeference, shape: tuple[int, ...]) -> Geometry | None:
    """None unless the rows are parallels and the columns are meridians."""
    a, b, _, d, e, f = georeference.transform
    turn = full_turn(georeference.crs)
    if b or d or not turn:
        return None
    degrees_per_unit = 360 / turn
    height, width = degrees_per_unit * abs(e), degrees_per_unit * abs(a)
    # A raster whose first row is the southern one has the same distances as its mirror image.
    north = degrees_per_unit * (f if e < 0 else -f)
    south = north - height * shape[0]
    if max(north, -south) > 90 + max(height, 1):
        raise ValueError(PAST_THE_POLES)
    try:
        return Geometry(lonlat=as_bounds((0, south, width * shape[1], north), shape, None))
    except ValueError:  # Its cells overlap round the Earth, or pass a pole.
        return None


def _mesh(georeference: Georeference, window: Window, count: int) -> Floats:
    rows, cols = (np.linspace(span.start, span.stop, count) for span in window)
    return georeference.centres(rows[:, None] - 0.5, cols - 0.5)


def widest_gap(mesh: Floats) -> float:
    """The greatest distance between neighbours in a mesh of points in space."""
    gaps = [np.linalg.norm(np.diff(mesh, axis=axis), axis=2).ravel() for axis in (0, 1)]
    return float(np.fmax.reduce(np.concatenate(gaps)))
