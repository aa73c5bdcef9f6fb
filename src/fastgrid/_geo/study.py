"""Read a question's inputs, and put them all in the coordinates of its people."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._arguments.lengths import Length, length_of
from fastgrid._arguments.scalars import as_count
from fastgrid._geo import columns
from fastgrid._geo.lattice import lattice_of
from fastgrid._geo.people import PAST_THE_POLES, Grid, People, Points, grid_of
from fastgrid._geo.regions import OUTSIDE, Mask, Region, Shapes, cropped
from fastgrid._geo.ruler import convert, outermost, ruler_for
from fastgrid._geo.sources import Sources, about, as_points, system_of
from fastgrid._io import masks
from fastgrid._io.dataset import Cells, RasterDataset
from fastgrid._io.features import Axes, Features
from fastgrid._io.georeference import Georeference, System, as_crs, full_turn, same_system
from fastgrid._io.picture import Contents, as_dataset

# For a raster with no georeference, x is the column and y is minus the row.
ROWS_AND_COLUMNS = Georeference((1, 0, -0.5, 0, -1, 0.5), None)
LARGE_RADIUS = 100  # in cells; on a map, a bare radius this large may have been meant as metres


class Options(NamedTuple):
    """The keywords that `geo.within` describes."""

    area: object = None
    only: str | None = None
    weight: str | int | None = None
    columns: str | Sequence[str] | None = None
    crs: object = None
    band: int | None = None
    nodata: float | None = None
    cell: str | float | None = None


class Study:
    """The people, the radius and the area of one question. It reads the other inputs on demand."""

    everyone: People  # whether they are in the area or not
    is_georeferenced: bool  # If not, the people's x and y are only ROWS_AND_COLUMNS.
    nodata: float | None  # for a raster that is written

    def __init__(self, people: object, radius: str | float, options: Options) -> None:
        self.radius = length_of(radius, "radius")
        self.options = options
        self.sources = Sources(options.columns)
        self.notes = self.sources.notes
        self.is_georeferenced = True
        self.nodata = options.nodata
        self._people_source = people
        with self.about_people():
            data = self.sources.read(people, "people")
            if isinstance(data, Features):
                self.everyone = self._people_of_features(data)
            else:
                dataset = as_dataset(data)
                self.everyone = self._people_of_dataset(dataset)
                self.is_georeferenced = dataset.georeference is not None
                if dataset.nodata is not None:
                    self.nodata = dataset.nodata
        self.crs = self.everyone.ruler.crs
        self.area = None if options.area is None else self._read_area(options.area, options.only)
        if options.only and not self.area:
            raise ValueError("--only picks features of --area, which is not given")

    def about_people(self) -> AbstractContextManager[None]:
        """A context that gives a fault the name of the people's file."""
        return about(self._people_source, "people")

    def length(self, value: str | float, name: str) -> Length:
        """Another length of the same kind as the radius."""
        length = length_of(value, name)
        if length.in_metres != self.radius.in_metres:
            raise ValueError(f"give radius and {name} both with a unit, or both without")
        return length

    # The people

    def _people_of_dataset(self, dataset: RasterDataset) -> Grid:
        options = self.options
        if options.weight is not None or options.cell:
            raise ValueError("is a grid, but --weight and --cell are for points")
        band = None if options.band is None else as_count(options.band, "band", 1)
        georeference = dataset.georeference
        if georeference:
            georeference = georeference._replace(crs=self._people_crs(georeference.crs))
        cells = dataset.band(band, options.nodata)
        if georeference is None and (self.radius.in_metres or options.crs):
            raise ValueError("is not georeferenced, so give distances in cells, and no --crs")
        return self._grid(cells, georeference or ROWS_AND_COLUMNS)

    def _people_of_features(self, features: Features) -> People:
        features, xy = as_points(features)
        if not xy.size:
            raise ValueError("holds no points")
        own_crs = system_of(features, self.radius.in_metres)
        crs = self._people_crs(own_crs, is_assumed=not features.frame.crs)
        lattice = None if self.options.cell else lattice_of(xy, crs)
        if lattice and not lattice.is_exact:  # Moving the points would make the counts untrue.
            lattice = None

        name = columns.weight_column(features.frame, self.options.weight, lattice is not None)
        if name is None:
            weights = np.ones(xy.shape[1])
            self.notes.append("each point counts 1")
        else:
            weights = columns.numbers_in(features, name)
            self.notes.append(f"each point counts as its {name!r}")
        weights[weights == self.options.nodata] = np.nan

        if lattice:
            self.notes.append("the points lie on a lattice, so are a raster; --cell undoes that")
            return self._grid(lattice.filled(weights).band(), lattice.georeference)
        if blanks := np.count_nonzero(np.isnan(weights)):
            self.notes.append(f"left out {blanks:,} with no {name!r}")
        return self._points(xy, weights, crs)

    def _people_crs(self, own: System, is_assumed: bool = False) -> System:
        """The system that --crs gives, or else the people's own. The two may not conflict.

        A table's degrees are only assumed to be WGS84, so they can be given another datum.
        """
        if not self.options.crs:
            return own
        given = as_crs(self.options.crs)
        if own and not (given.is_geographic if is_assumed else same_system(own, given)):
            raise ValueError(f"has a coordinate system of its own, which is not {self.options.crs}")
        return given

    def _grid(self, cells: Cells, georeference: Georeference) -> Grid:
        grid = grid_of(cells, georeference, self.radius)
        size, in_metres = self.radius
        if in_metres and size < 2 * grid.cell_side:
            self.notes.append(f"cells of {grid.cell_side:,.0f} m are too coarse for this radius")
        if not in_metres and georeference.crs and size >= min(LARGE_RADIUS, max(grid.shape)):
            self.notes.append(f"the radius is {size:g} cells; for metres, add m to it")
        return grid

    def _points(self, xy: Floats, weights: Floats, crs: System) -> Points:
        if not self.radius.inside:
            raise ValueError("its points need a radius above 0")
        if full_turn(crs) and not self.radius.in_metres:
            raise ValueError("its points are in degrees, so give the radius in m, km or mi")
        if full_turn(crs) == 360 and abs(xy[1]).max() > 90:
            raise ValueError(PAST_THE_POLES)
        cell_side = self.length(self.options.cell, "cell").size if self.options.cell else None
        ruler = ruler_for(self.radius, crs, outermost(xy))
        return Points(ruler, self.radius, xy, weights, cell_side)

    def in_area(self, with_margin: bool = False) -> People:
        """The people who count. With a margin, a raster keeps the cells that can reach them."""
        people = self.everyone
        if self.area is None:
            return people
        with about(self.options.area, "area"):
            if isinstance(people, Grid):
                return cropped(people, self.area, with_margin)
            assert isinstance(people, Points)
            is_inside = self.area.holders(people.xy) != OUTSIDE
            if not is_inside.any():
                raise ValueError("holds none of the points")
        xy, weights = people.xy[:, is_inside], people.weights[is_inside]
        return Points(people.ruler, people.radius, xy, weights, people.cell_side)

    # The other inputs

    def read_places(self, source: object, role: str) -> tuple[Features, Floats]:
        """A feature for each place, and its x and y."""
        with about(source, role):
            features, crs = self._with_system(self.sources.read_features(source, role))
            features, xy = as_points(features)
            xy = convert(xy, crs, self.crs)
            far = features.frame.index[~self.everyone.has_data_near(xy)]
            if 0 < len(far) == len(features.frame):
                hint = "it names no coordinate system, so give it one, or call degrees lon and lat"
                if crs:
                    hint = "are its two axes swapped?"
                raise ValueError(f"none of its places is within reach of the data; {hint}")
        if len(far):
            first = f"the first is {far.name} {far[0]}"
            self.notes.append(f"--{role}: {len(far):,} out of reach of the data; {first}")
        return features, xy

    def read_allowed(self, source: object) -> Region:
        with about(source, "allowed"):
            data = self.sources.read(source, "allowed")
            if not isinstance(data, Features):
                return self._mask(data)
            features, crs = self._with_system(data)
            if flags := _as_lattice_of_flags(features, crs):
                return self._mask(flags)
            return Shapes(features.frame, crs, self.crs)

    def _read_area(self, source: object, only: str | None) -> Shapes:
        with about(source, "area"):
            features = self.sources.read_features(source, "area")
            if only:
                features = features._replace(frame=columns.picked(features.frame, only))
            features, crs = self._with_system(features)
            area = Shapes(features.frame, crs, self.crs)
            if not area.has_area:
                raise ValueError("holds no polygon")
        return area

    def _with_system(self, features: Features) -> tuple[Features, System]:
        """The features and their system, which is None if they are in the people's coordinates."""
        if features.axes is Axes.CELLS and isinstance(self.everyone, Grid):
            # They come as ROWS_AND_COLUMNS, and go to the centres of those cells.
            a, b, c, d, e, f = self.everyone.georeference.transform
            matrix = a, -b, d, -e, c + (a + b) / 2, f + (d + e) / 2
            frame = features.frame.set_geometry(features.frame.affine_transform(matrix))
            return features._replace(frame=frame), None
        if not self.is_georeferenced:
            raise ValueError(
                "gives map coordinates, but the grid has none; use the headings row and col"
            )
        crs = system_of(features, self.radius.in_metres)
        if crs and not self.crs:
            raise ValueError("has a coordinate system, but the grid has none; name it with --crs")
        return features, crs

    def _mask(self, contents: Contents) -> Mask:
        people = self.everyone
        georeference = as_dataset(contents).georeference
        if georeference is None or not self.is_georeferenced:  # It must match cell for cell.
            if not isinstance(people, Grid):
                raise ValueError("is not georeferenced, so it cannot be laid over points")
            masks.check_shape(contents, people.shape)
            georeference = people.georeference
        elif georeference.crs and not self.crs:
            is_alike = contents.shape == people.shape
            if not (is_alike and georeference.matches(people.georeference, people.shape)):
                raise ValueError(
                    "lies on another grid, and the grid has no coordinate system; give --crs"
                )
        return Mask(masks.allowed_of(contents), georeference, self.crs)


def _as_lattice_of_flags(features: Features, crs: System) -> RasterDataset | None:
    """A lattice of points with one column, of zeros and ones, is a mask and no list of places."""
    names = columns.names_of(features.frame)
    if len(names) != 1 or not (features.frame.geom_type == "Point").all():
        return None
    if not features.frame[names[0]].dropna().isin([0, 1]).all():
        return None
    features, xy = as_points(features)
    lattice = lattice_of(xy, crs)
    return lattice.filled(columns.numbers_in(features, names[0])) if lattice else None
