"""Parts of the map: a study area, or where sites are allowed.

Places are given in the system `crs`, and tested in a region's own, since a far polygon may have no
outline in another. `places` gives columns of x, y and the index of a feature.
"""

from typing import Any

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._convolve.blocks import cut
from fastgrid._geo.people import Grid, People
from fastgrid._geo.ruler import convert
from fastgrid._io.dataset import Array, Cells, LazyCells, Window
from fastgrid._io.georeference import Georeference, System, full_turn
from fastgrid._limits import MAX_PLACES
from fastgrid._sites.points import thinned

TILE = 16  # cells a side, that are first tested together


class Mask:
    """The true cells of a raster."""

    noun, frame, has_area = "cell", None, True

    def __init__(self, flags: Cells, place: Georeference, crs: System) -> None:
        self.flags, self.place, self.crs = flags, place, crs

    def holders(self, xy: Floats) -> Array:
        """0 for a place inside, and -1 for one outside."""
        own = convert(xy, self.crs, self.place.crs)
        cells = np.floor(self.place.cells(own, self.flags.shape) + 0.5)
        rows, cols = self.flags.shape
        is_held = (cells.min(axis=0) >= 0) & (cells[0] < rows) & (cells[1] < cols)
        if is_held.any():
            rows, cols = cells[:, is_held].astype(np.intp)
            flags = self.flags[rows.min() : rows.max() + 1, cols.min() : cols.max() + 1]
            is_held[is_held] = flags[rows - rows.min(), cols - cols.min()]
        return np.where(is_held, 0, -1)

    def cells(self, grid: Grid) -> Cells:
        def read(window: Window) -> Array:
            centres = grid.georeference.centres(*np.mgrid[window])
            return self.holders(centres.reshape(2, -1)).reshape(centres.shape[1:]) >= 0

        return (
            self.flags if self._lies_on(grid) else LazyCells(grid.shape, bool, read, grid.windows)
        )

    def _lies_on(self, people: People) -> bool:
        is_alike = isinstance(people, Grid) and self.flags.shape == people.shape
        return is_alike and self.place.matches(people.georeference, people.shape)

    def places(self, people: People) -> Floats:
        """The centres of its cells."""
        found = [np.empty((2, 0))]
        for window, _ in [] if self._lies_on(people) else cut(self.flags.shape, (0, 0)):
            centres = self.place.centres(*np.mgrid[window][:, self.flags[window]])
            xy = convert(centres, self.place.crs, self.crs)
            found.append(xy[:, thinned(people.to_space(xy), people.step)])
        return _off_cells(self, people, np.pad(np.hstack(found), [(0, 1), (0, 0)]))


class Shapes:
    """Points, lines and polygons."""

    noun = "place"

    def __init__(self, frame: Any, own: System, crs: System) -> None:
        import shapely

        self.frame, self.own, self.crs = frame, own or crs, crs
        shapes = shapely.make_valid(
            frame.geometry.to_numpy(), method="structure", keep_collapsed=False
        )
        self.features = np.arange(len(frame))
        while (shapely.get_type_id(shapes) > 3).any():  # a collection
            shapes, parents = shapely.get_parts(shapes, return_index=True)
            self.features = self.features[parents]
        shapes, self.features = (
            each[~shapely.is_empty(shapes)] for each in (shapes, self.features)
        )
        if not len(shapes):
            raise ValueError("holds no features")
        self.shapes, self.dimensions = shapes, shapely.get_dimensions(shapes)
        self.polygons = np.flatnonzero(self.dimensions == 2)
        self.has_area, self.west = len(self.polygons) > 0, shapely.total_bounds(shapes)[0]
        self.tree = shapely.STRtree(shapes[self.polygons])
        shapely.prepare(self.tree.geometries)

    def _to_own(self, xy: Floats) -> Floats:
        xy = convert(xy, self.crs, self.own)
        if turn := full_turn(self.own):
            xy[0] -= turn * np.floor((xy[0] - self.west) / turn)
        return xy

    def _passing(self, predicate: Any, probes: Array) -> Array:
        """For each probe, the feature of a polygon that passes with it, or -1."""
        asked, near = self.tree.query(probes)
        passes = predicate(self.tree.geometries[near], probes[asked])
        found = np.full(len(probes), -1)
        np.maximum.at(found, asked[passes], self.features[self.polygons[near[passes]]])
        return found

    def holders(self, xy: Floats) -> Array:
        """For each place, the feature whose polygon holds it, or -1."""
        import shapely

        return self._passing(shapely.intersects, shapely.points(*self._to_own(xy)))

    def tiles(self, grid: Grid, window: Window, side: int) -> tuple[Array, Array]:
        """Which squares of cells surely lie inside a polygon, and which may touch one."""
        import shapely

        rows, cols = (np.arange(span.start, span.stop + side, side) - 0.5 for span in window)
        nodes = self._to_own(grid.georeference.centres(rows[:, None], cols))
        corners = np.lib.stride_tricks.sliding_window_view(nodes, (2, 2), (1, 2))
        corners, turn = corners.reshape(*corners.shape[:3], 4).copy(), full_turn(self.own)
        if turn:
            corners[0] = np.unwrap(corners[0], period=turn)
        low, high = corners.min(axis=3), corners.max(axis=3)
        margin = (high - low).max(axis=0) / 4  # for sides that bend
        (west, south), (east, north) = low - margin, high + margin

        def passing(predicate: Any, shift: float) -> Array:
            boxes = shapely.box(west + shift, south, east + shift, north)
            return self._passing(predicate, boxes.ravel()).reshape(boxes.shape) >= 0

        inside = passing(shapely.contains, 0)
        touched = np.any([passing(shapely.intersects, k) for k in {-turn, 0, turn}], axis=0)
        return inside, touched | np.isnan(margin)

    def cells(self, grid: Grid) -> Cells:
        """Those whose centres lie in a polygon."""

        def read(window: Window) -> Array:
            side = min(TILE, grid.shape[1] // 4 + 1)  # well under half-way round the Earth
            rows, cols = (np.arange(span.stop - span.start) // side for span in window)
            flags, touched = (tiles[rows][:, cols] for tiles in self.tiles(grid, window, side))
            doubtful = np.flatnonzero(touched & ~flags)
            flags.flat[doubtful] = self.holders(grid.centres(window, doubtful)) >= 0
            return np.asarray(flags)

        return LazyCells(grid.shape, bool, read, grid.windows)

    def places(self, people: People) -> Floats:
        """Each point, and places along lines and just inside the edges of polygons."""
        import shapely

        middles = shapely.get_coordinates(shapely.point_on_surface(self.shapes)).T
        xy = convert(middles, self.own, self.crs)
        is_offered = np.isfinite(xy[0])
        long = np.flatnonzero(is_offered & (self.dimensions > 0))
        nudge = 1e-6 if full_turn(self.own) else 1e-2  # to learn what its own unit measures
        nudged = middles[:, None, long] + nudge * np.eye(2, 3)[..., None]
        *moved, start = people.to_space(convert(nudged, self.own, self.crs))
        steps = people.step * nudge / np.linalg.norm(moved - start, axis=2).max(axis=0)
        lines, is_polygon = self.shapes[long], self.dimensions[long] == 2
        inner = shapely.buffer(lines[is_polygon], -steps[is_polygon] / 1000, join_style="mitre")
        lines[is_polygon] = shapely.boundary(inner)
        if np.nansum(shapely.length(lines) / steps) > MAX_PLACES:
            raise ValueError(f"the lines offer over {MAX_PLACES:,} places, which is the limit")
        along, parents = shapely.get_coordinates(
            shapely.segmentize(lines, steps), return_index=True
        )
        along = convert(along.T, self.own, self.crs)
        kept = thinned(people.to_space(along), people.step / 2)
        shapes = np.r_[np.flatnonzero(is_offered), long[parents[kept]]]
        places: Floats = np.vstack(
            [np.c_[xy[:, is_offered], along[:, kept]], self.features[shapes]]
        )
        return _off_cells(self, people, places)


Region = Mask | Shapes


def _off_cells(region: Region, people: People, places: Floats) -> Floats:
    """A raster offers its own cells, so drop each place whose feature holds a centre beside it."""
    if isinstance(people, Grid) and region.has_area:
        for down, across in np.ndindex(2, 2):
            rows, cols = np.floor(people.locate(places[:2]))
            centres = people.georeference.centres(rows + down, cols + across)
            places = places[:, region.holders(centres) != places[2]]
    return places


def cropped(grid: Grid, area: Shapes, beyond: bool) -> Grid:
    """The cells in an area, and none elsewhere. With `beyond`, it keeps room for their disks."""
    side = max(grid.shape) // 256 + 1
    touched = area.tiles(grid, (slice(0, grid.shape[0]), slice(0, grid.shape[1])), side)[1]
    if not touched.any():
        raise ValueError("lies outside the data")
    reach = grid.shape if grid.geometry is None else grid.disk().reach
    tiles, margin = np.argwhere(touched), np.array(reach if beyond else (0, 0))
    first = np.maximum(tiles.min(axis=0) * side - margin, 0)
    end = np.minimum((tiles.max(axis=0) + 1) * side + margin, grid.shape)
    (top, left), inside = first.tolist(), area.cells(grid)

    def read(window: Window) -> Array:
        rows, cols = window
        moved = slice(rows.start + top, rows.stop + top), slice(cols.start + left, cols.stop + left)
        return np.where(inside[moved], grid.cells[moved], np.float32("nan"))

    a, b, c, d, e, f = grid.georeference.transform
    place = Georeference(
        (a, b, c + a * left + b * top, d, e, f + d * left + e * top), grid.ruler.crs
    )
    dtype = np.promote_types(grid.cells.dtype, np.float32)
    part = Grid(
        LazyCells(tuple((end - first).tolist()), dtype, read), place, grid.radius, grid.ruler
    )
    if all(np.isnan(part.cells[window]).all() for window in part.windows):
        raise ValueError("holds the centre of no cell with data")
    return part
