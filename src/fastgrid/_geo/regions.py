"""Parts of the map: a study area, or where sites are allowed.

Places come and go in the people's coordinate system. They are tested in the region's own, since a
far polygon may have no outline in any other.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastgrid._arguments.arrays import Floats
from fastgrid._convolve.blocks import cut
from fastgrid._geo.people import Grid, People, RegularGrid, grid_of
from fastgrid._geo.ruler import convert
from fastgrid._io.dataset import WHOLE, Array, Cells, LazyCells, Window, clipped
from fastgrid._io.georeference import Georeference, System, full_turn
from fastgrid._limits import MAX_PLACES
from fastgrid._sites.points import thinned

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

OUTSIDE = -1  # the feature of a place that no feature holds
TILE = 16  # Squares of cells of this side are tested together, and only the doubtful ones by cell.
CROP_TILES = 256  # along the longer side of a raster, when it is cropped to an area


class Places(NamedTuple):
    """Places for sites, and the index of the region's feature that each one stands on."""

    xy: Floats
    features: Array

    @property
    def size(self) -> int:
        return len(self.features)

    def take(self, selection: Array | list[int]) -> "Places":
        return Places(self.xy[:, selection], self.features[selection])

    def followed_by(self, others: "Places") -> "Places":
        return Places(np.hstack([self.xy, others.xy]), np.hstack([self.features, others.features]))


def places_on(region: "Region | None", xy: Floats) -> Places:
    """With no region, the whole map is one feature."""
    return Places(xy, region.holders(xy) if region else np.zeros(xy.shape[1], np.intp))


class Mask:
    """The true cells of a raster, which make one feature."""

    has_area = True  # as opposed to only points and lines

    def __init__(self, flags: Cells, georeference: Georeference, people_crs: System) -> None:
        self.flags = flags
        self.georeference = georeference
        self.people_crs = people_crs

    def holders(self, xy: Floats) -> Array:
        """For each place, 0 or OUTSIDE."""
        own_xy = convert(xy, self.people_crs, self.georeference.crs)
        rows, cols = np.floor(self.georeference.cells(own_xy, self.flags.shape) + 0.5)
        height, width = self.flags.shape
        is_held = (rows >= 0) & (rows < height) & (cols >= 0) & (cols < width)
        if is_held.any():
            rows, cols = rows[is_held].astype(np.intp), cols[is_held].astype(np.intp)
            top, left = rows.min(), cols.min()
            flags = self.flags[top : rows.max() + 1, left : cols.max() + 1]
            is_held[is_held] = flags[rows - top, cols - left]
        return np.where(is_held, 0, OUTSIDE)

    def cells(self, grid: Grid) -> Cells:
        """Which of the grid's cells have their centres inside."""
        if self._lies_on(grid):
            return self.flags

        def read(window: Window) -> Array:
            centres = grid.georeference.centres(*np.mgrid[window])
            is_held: Array = self.holders(centres.reshape(2, -1)) != OUTSIDE
            return is_held.reshape(centres.shape[1:])

        return LazyCells(grid.shape, bool, read, grid.windows)

    def places(self, people: People) -> Places:
        """The centres of its cells, where the people's own cells cannot stand for them."""
        found = [np.empty((2, 0))]
        if not self._lies_on(people):
            for block in cut(self.flags.shape, (0, 0)):
                rows, cols = np.mgrid[block.inner][:, self.flags[block.inner]]
                centres = self.georeference.centres(rows, cols)
                xy = convert(centres, self.georeference.crs, self.people_crs)
                found.append(xy[:, thinned(people.to_space(xy), people.step)])
        xy = np.hstack(found)
        return _off_cells(self, people, Places(xy, np.zeros(xy.shape[1], np.intp)))

    def _lies_on(self, people: People) -> bool:
        is_alike = isinstance(people, Grid) and self.flags.shape == people.shape
        return is_alike and self.georeference.matches(people.georeference, people.shape)


class Shapes:
    """Points, lines and polygons. A feature of several parts has a shape for each."""

    def __init__(self, frame: "GeoDataFrame", crs: System, people_crs: System) -> None:
        import shapely

        self.frame = frame
        self.crs = crs or people_crs
        self.people_crs = people_crs
        self.shapes, self.features = _simple_shapes(frame)
        if not len(self.shapes):
            raise ValueError("holds no features")
        self.dimensions = shapely.get_dimensions(self.shapes)
        self.polygons = np.flatnonzero(self.dimensions == 2)
        self.has_area = len(self.polygons) > 0
        self._west = shapely.total_bounds(self.shapes)[0]
        self._tree = shapely.STRtree(self.shapes[self.polygons])
        shapely.prepare(self._tree.geometries)

    def holders(self, xy: Floats) -> Array:
        """For each place, the feature whose polygon holds it, or OUTSIDE."""
        import shapely

        return self._features_where(shapely.intersects, shapely.points(*self._to_own(xy)))

    def _to_own(self, xy: Floats) -> Floats:
        """A longitude is taken within one turn to the east of the westernmost shape."""
        xy = convert(xy, self.people_crs, self.crs)
        if turn := full_turn(self.crs):
            xy[0] -= turn * np.floor((xy[0] - self._west) / turn)
        return xy

    def _features_where(self, predicate: Callable[[Array, Array], Array], probes: Array) -> Array:
        """For each probe, the last feature with `predicate(polygon, probe)`, or OUTSIDE."""
        asked, near = self._tree.query(probes)
        passes = predicate(self._tree.geometries[near], probes[asked])
        found = np.full(len(probes), OUTSIDE)
        np.maximum.at(found, asked[passes], self.features[self.polygons[near[passes]]])
        return found

    def cells(self, grid: Grid) -> Cells:
        """Which of the grid's cells have their centres in a polygon."""
        side = min(TILE, grid.shape[1] // 4 + 1)  # far less than half-way round the Earth

        def read(window: Window) -> Array:
            is_inside, may_touch = self.tiles(grid, window, side)
            tile_rows, tile_cols = (np.arange(span.stop - span.start) // side for span in window)
            flags: Array = is_inside[tile_rows][:, tile_cols]
            doubtful = np.flatnonzero(may_touch[tile_rows][:, tile_cols] & ~flags)
            flags.flat[doubtful] = self.holders(grid.centres(window, doubtful)) != OUTSIDE
            return flags

        return LazyCells(grid.shape, bool, read, grid.windows)

    def tiles(self, grid: Grid, window: Window, side: int) -> tuple[Array, Array]:
        """Which squares of cells surely lie inside a polygon, and which may touch one."""
        import shapely

        west, south, east, north = self._tile_bounds(grid, window, side)

        def passes(predicate: Callable[[Array, Array], Array], shift: float) -> Array:
            boxes = shapely.box(west + shift, south, east + shift, north)
            found: Array = self._features_where(predicate, boxes.ravel()) != OUTSIDE
            return found.reshape(boxes.shape)

        turn = full_turn(self.crs)
        may_touch = np.isnan(west)  # A corner is off the map.
        for shift in {-turn, 0, turn}:
            may_touch |= passes(shapely.intersects, shift)
        return passes(shapely.contains, 0), may_touch

    def _tile_bounds(self, grid: Grid, window: Window, side: int) -> list[Floats]:
        """West, south, east and north of a box around each square of cells."""
        rows, cols = (np.arange(span.start, span.stop + side, side) - 0.5 for span in window)
        nodes = self._to_own(grid.georeference.centres(rows[:, None], cols))
        corners = sliding_window_view(nodes, (2, 2), axis=(1, 2))
        corners = corners.reshape(*corners.shape[:3], 4).copy()
        if turn := full_turn(self.crs):
            corners[0] = np.unwrap(corners[0], period=turn)
        low, high = corners.min(axis=3), corners.max(axis=3)
        margin = (high - low).max(axis=0) / 4  # The sides may bend between the corners.
        return [*(low - margin), *(high + margin)]

    def places(self, people: People) -> Places:
        """A place on each shape, and more along lines and just inside the edges of polygons."""
        import shapely

        middles = shapely.get_coordinates(shapely.point_on_surface(self.shapes)).T
        xy = convert(middles, self.crs, self.people_crs)
        is_mapped = np.isfinite(xy[0])
        places = Places(xy, self.features).take(is_mapped)

        extended = np.flatnonzero(is_mapped & (self.dimensions > 0))
        steps = self._steps_at(middles[:, extended], people)
        return _off_cells(self, people, places.followed_by(self._along(extended, steps, people)))

    def _steps_at(self, own_xy: Floats, people: People) -> Floats:
        """The people's step in the region's own unit, which is measured by nudging each place."""
        nudge = 1e-6 if full_turn(self.crs) else 1e-2
        nudges = np.array([[nudge, 0, 0], [0, nudge, 0]])  # along x, along y, and not at all
        nudged = convert(own_xy[:, None] + nudges[..., None], self.crs, self.people_crs)
        points = people.to_space(nudged)
        moves = np.linalg.norm(points[:2] - points[2], axis=2)
        steps: Floats = people.step * nudge / moves.max(axis=0)
        return steps

    def _along(self, indices: Array, steps: Floats, people: People) -> Places:
        """Places a step apart along some of the shapes, which are lines and polygons."""
        import shapely

        lines = self.shapes[indices]
        is_polygon = self.dimensions[indices] == 2
        shrunk = shapely.buffer(lines[is_polygon], -steps[is_polygon] / 1000, join_style="mitre")
        lines[is_polygon] = shapely.boundary(shrunk)
        if np.nansum(shapely.length(lines) / steps) > MAX_PLACES:
            raise ValueError(f"the lines offer over {MAX_PLACES:,} places, which is the limit")
        lines = shapely.segmentize(lines, steps)
        coordinates, parents = shapely.get_coordinates(lines, return_index=True)
        xy = convert(coordinates.T, self.crs, self.people_crs)
        places = Places(xy, self.features[indices[parents]])
        return places.take(thinned(people.to_space(xy), people.step / 2))


Region = Mask | Shapes


def _simple_shapes(frame: "GeoDataFrame") -> tuple[Array, Array]:
    """Valid shapes of one part each, and the index of the feature that each belongs to."""
    import shapely

    shapes = shapely.make_valid(frame.geometry.to_numpy(), method="structure", keep_collapsed=False)
    features = np.arange(len(frame))
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes, parents = shapely.get_parts(shapes, return_index=True)
        features = features[parents]
    is_kept = ~shapely.is_empty(shapes)
    return shapes[is_kept], features[is_kept]


def _off_cells(region: Region, people: People, places: Places) -> Places:
    """A raster offers its own cells, so drop each place whose feature holds a centre beside it."""
    if isinstance(people, Grid) and region.has_area:
        for down, across in np.ndindex(2, 2):
            rows, cols = np.floor(people.locate(places.xy))
            centres = people.georeference.centres(rows + down, cols + across)
            places = places.take(region.holders(centres) != places.features)
    return places


def cropped(grid: Grid, area: Shapes, with_margin: bool) -> Grid:
    """The part of a raster around an area, with no data outside that area.

    `with_margin` also keeps the cells whose disks can reach into it.
    """
    side = max(grid.shape) // CROP_TILES + 1
    _, may_touch = area.tiles(grid, clipped(WHOLE, grid.shape), side)
    if not may_touch.any():
        raise ValueError("lies outside the data")
    margin: tuple[int, ...] = (0, 0)
    if with_margin:
        margin = grid.disk().reach if isinstance(grid, RegularGrid) else grid.shape
    tiles = np.argwhere(may_touch)
    top, left = np.maximum(tiles.min(axis=0) * side - margin, 0).tolist()
    bottom, right = np.minimum((tiles.max(axis=0) + 1) * side + margin, grid.shape).tolist()
    is_inside = area.cells(grid)

    def read(window: Window) -> Array:
        rows, cols = window
        moved = slice(rows.start + top, rows.stop + top), slice(cols.start + left, cols.stop + left)
        return np.where(is_inside[moved], grid.cells[moved], np.float32("nan"))

    dtype = np.promote_types(grid.cells.dtype, np.float32)
    cells = LazyCells((bottom - top, right - left), dtype, read)
    part = grid_of(cells, grid.georeference.starting_at(top, left), grid.radius, grid.ruler)
    if all(np.isnan(cells[window]).all() for window in part.windows):
        raise ValueError("holds the centre of no cell with data")
    return part
