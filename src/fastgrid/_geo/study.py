"""Read a question's inputs, and put them all in the coordinates of its people."""

from typing import Any, NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._arguments.scalars import as_count
from fastgrid._geo import sources
from fastgrid._geo.people import Grid, People, Points
from fastgrid._geo.regions import Mask, Region, Shapes, cropped
from fastgrid._geo.regrid import as_lattice
from fastgrid._geo.ruler import Length, convert, length_of, ruler_for
from fastgrid._io import masks
from fastgrid._io.dataset import Dataset
from fastgrid._io.georeference import Georeference, as_crs, full_turn, same_system

PLAIN = Georeference((1, 0, -0.5, 0, -1, 0.5), None)  # x is the column, and y minus the row
NO_SYSTEM = "it names no coordinate system, so give it one, or call degrees lon and lat"
LARGE_RADIUS = 100  # cells; on a map, a bare radius this large may have been meant as metres


class Options(NamedTuple):
    """See `geo.within`."""

    area: Any = None
    only: str | None = None
    weight: str | int | None = None
    columns: Any = None
    crs: Any = None
    band: int | None = None
    nodata: float | None = None
    cell: str | float | None = None


class Study:
    """`everyone` is all the people, whether they are in the area or not."""

    def __init__(self, source: Any, radius: Any, options: Options) -> None:
        self.options, self.radius = options, length_of(radius, "radius")
        self.sources = sources.Sources(options.columns)
        self.notes, self.is_placed, self.nodata = self.sources.notes, True, options.nodata
        with self.sources.read(source, "people", grids=True) as data:
            self.everyone = self._grid(data) if isinstance(data, Dataset) else self._points(data)
        self.crs = self.everyone.ruler.crs
        self.area = None if options.area is None else self._area(options.area, options.only)
        if options.only and not self.area:
            raise ValueError("--only picks features of --area, which is not given")

    def length(self, value: Any, name: str) -> Length:
        if (length := length_of(value, name)).in_metres != self.radius.in_metres:
            raise ValueError(f"give radius and {name} both with a unit, or both without")
        return length

    def _system(self, own: Any, is_assumed: bool = False) -> Any:
        """A file's coordinate system, or else the one that is given."""
        given = self.options.crs and as_crs(self.options.crs)
        if given and own and not (given.is_geographic if is_assumed else same_system(own, given)):
            raise ValueError(f"has a coordinate system of its own, which is not {self.options.crs}")
        return given or own

    def _grid(self, data: Dataset) -> Grid:
        if self.options.weight is not None or self.options.cell:
            raise ValueError("is a grid, but --weight and --cell are for points")
        band = None if self.options.band is None else as_count(self.options.band, "band", 1)
        self.nodata = self.nodata if data.nodata is None else data.nodata
        self.is_placed = data.georeference is not None
        georeference = data.georeference and data.georeference._replace(
            crs=self._system(data.georeference.crs)
        )
        return self._on_cells(data.band(band, self.options.nodata), georeference)

    def _on_cells(self, cells: Any, place: Georeference | None) -> Grid:
        if place is None and (self.radius.in_metres or self.options.crs):
            raise ValueError("is not georeferenced, so give distances in cells, and no --crs")
        grid, (size, in_metres) = Grid(cells, place or PLAIN, self.radius), self.radius
        if in_metres and size < 2 * grid.unit:
            self.notes.append(f"cells of {grid.unit:,.0f} m are too coarse for this radius")
        if not in_metres and grid.ruler.crs and size >= min(LARGE_RADIUS, max(grid.shape)):
            self.notes.append(f"the radius is {size:g} cells; for metres, add m to it")
        return grid

    def _points(self, frame: Any) -> People:
        frame, xy = sources.as_points(frame)
        if not xy.size:
            raise ValueError("holds no points")
        crs = self._system(
            sources.system_of(frame, self.radius.in_metres), is_assumed=not frame.crs
        )
        is_lattice = not self.options.cell and as_lattice(xy, xy[0], crs) is not None
        name = sources.weight_column(frame, self.options.weight, is_lattice)
        weights = np.ones(len(frame)) if name is None else sources.numbers_in(frame, name)
        weights[weights == self.options.nodata] = np.nan
        self.notes.append(f"each point counts {'1' if name is None else f'as its {name!r}'}")
        if is_lattice and (lattice := as_lattice(xy, weights, crs)):
            self.notes.append("the points lie on a lattice, so are a raster; --cell undoes that")
            return self._on_cells(lattice.band(), lattice.georeference)

        if blanks := np.isnan(weights).sum():
            self.notes.append(f"left out {blanks:,} with no {name!r}")
        if not self.radius.inside:
            raise ValueError("its points need a radius above 0")
        if full_turn(crs) and not self.radius.in_metres:
            raise ValueError("its points are in degrees, so give the radius in m, km or mi")
        if full_turn(crs) == 360 and abs(xy[1]).max() > 90:
            raise ValueError("has latitudes past 90, so its coordinate system is not the one given")
        cell = self.length(self.options.cell, "cell").size if self.options.cell else 0
        ruler = ruler_for(self.radius, crs, xy[:, np.r_[xy.argmin(axis=1), xy.argmax(axis=1)]])
        return Points(ruler, self.radius, xy, weights, cell)

    def _in_own_terms(self, frame: Any) -> tuple[Any, Any]:
        """Features, and their system. Rows and columns, and plain x and y, are the people's own."""
        crs = sources.system_of(frame, self.radius.in_metres)
        if frame.attrs.get("axes") == "cells" and isinstance(self.everyone, Grid):
            a, b, c, d, e, f = self.everyone.georeference.transform
            matrix = a, -b, d, -e, c + (a + b) / 2, f + (d + e) / 2
            return frame.set_geometry(frame.geometry.affine_transform(matrix)), None
        if not self.is_placed:
            raise ValueError(
                "gives map coordinates, but the grid has none; use the headings row and col"
            )
        if crs and not self.crs:
            raise ValueError("has a coordinate system, but the grid has none; name it with --crs")
        return frame, crs

    def places(self, source: Any, role: str) -> tuple[Any, Floats]:
        """The features, and their x and y."""
        with self.sources.read(source, role) as frame:
            frame, crs = self._in_own_terms(frame)
            frame, xy = sources.as_points(frame)
            places = convert(xy, crs, self.crs)
            far = frame.index[~self.everyone.has_data_near(places)]
            if 0 < len(far) == len(frame):
                hint = "are its two axes swapped?" if crs else NO_SYSTEM
                raise ValueError(f"none of its places is within reach of the data; {hint}")
            if len(far):
                first = f"the first is {far.name} {far[0]}"
                self.notes.append(f"--{role}: {len(far):,} out of reach of the data; {first}")
        return frame, places

    def allowed(self, source: Any) -> Region:
        with self.sources.read(source, "allowed", grids=True) as data:
            if not isinstance(data, Dataset):
                frame, crs = self._in_own_terms(data)
                if not (data := sources.as_mask(frame, crs)):
                    return Shapes(frame, crs, self.crs)
            grid = self.everyone
            if not (data.georeference and self.is_placed):
                if not isinstance(grid, Grid):
                    raise ValueError("is not georeferenced, so it cannot be laid over points")
                masks.check_aligned(data, Dataset([grid.cells]))
                return Mask(masks.allowed_of(data), grid.georeference, self.crs)
            is_same = data.shape == grid.shape and data.georeference.matches(
                grid.georeference, grid.shape
            )
            if data.georeference.crs and not (self.crs or is_same):
                raise ValueError(
                    "lies on another grid, and the grid has no coordinate system; give --crs"
                )
            return Mask(masks.allowed_of(data), data.georeference, self.crs)

    def _area(self, source: Any, only: str | None) -> Shapes:
        with self.sources.read(source, "area") as frame:
            if only:
                frame = sources.picked(frame, only)
            area = Shapes(*self._in_own_terms(frame), self.crs)
            if not area.has_area:
                raise ValueError("holds no polygon")
        return area

    def in_area(self, beyond: bool = False) -> People:
        """The people who count. With `beyond`, a raster keeps the cells that can reach them."""
        people, area = self.everyone, self.area
        if area is None:
            return people
        with sources.about(self.options.area, "area"):
            if isinstance(people, Grid):
                return cropped(people, area, beyond)
            assert isinstance(people, Points)
            inside = area.holders(people.xy) >= 0
            if not inside.any():
                raise ValueError("holds none of the points")
        xy, weights = people.xy[:, inside], people.weights[inside]
        return Points(people.ruler, people.radius, xy, weights, people.unit)
