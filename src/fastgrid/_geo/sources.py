"""From what a user gives, a path or an object, to cells or to features.

A source's `role` is the name of the argument that it came by, such as "people" or "area".
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fastgrid._arguments import xarray
from fastgrid._arguments.arrays import Floats, as_array, as_grid, with_nan
from fastgrid._geo.ruler import lonlat
from fastgrid._io import formats, points, vectors
from fastgrid._io.dataset import Cells, LazyCells, RasterDataset, Scaling
from fastgrid._io.delimited import Row
from fastgrid._io.errors import FileError, naming
from fastgrid._io.features import Axes, Features, numbered
from fastgrid._io.georeference import Georeference, System, as_crs, full_turn
from fastgrid._io.picture import Contents

MAX_COORDINATE = 1e15  # in any system that is not in degrees
# The suffixes that an error suggests for a source that may be either cells or features.
ANY_SUFFIX = list(dict.fromkeys([*formats.FIELDS, ".png", *vectors.INPUTS]))


def about(source: object, role: str) -> AbstractContextManager[None]:
    """A context that gives a fault the name of its file, or else of its argument."""
    return naming(Path(_name_of(source, role)))


def _name_of(source: object, role: str) -> str | PathLike[str]:
    return source if isinstance(source, str | PathLike) else role


class Sources:
    """Reads the inputs of one question, and remembers their `paths` and the `notes` on them."""

    def __init__(self, columns: str | Sequence[str] | None) -> None:
        names = columns.split(",") if isinstance(columns, str) else columns or ()
        self._columns = [name.strip() for name in names]
        if len(self._columns) not in (0, 2):
            raise ValueError(f"columns must be two names, as X,Y, not {columns!r}")
        self._axis_names: dict[Path, frozenset[str]] = {}  # of each table of points
        self.paths: list[Path] = []
        self.notes: list[str] = []

    def read(
        self, source: object, role: str, offered: Sequence[str] = ANY_SUFFIX
    ) -> Contents | Features:
        if isinstance(source, str | PathLike):
            data = self._read_file(Path(source), offered)
        else:
            data = _from_object(source, role)
        if isinstance(data, Features):
            data = self._without_blanks(data, _name_of(source, role))
            _check_coordinates(data)
        return data

    def read_features(self, source: object, role: str) -> Features:
        data = self.read(source, role, vectors.INPUTS)
        if not isinstance(data, Features):
            raise ValueError("expected places: a vector file, or a table that names coordinates")
        return data

    def check_columns_were_used(self) -> None:
        """Call this once all is read. A mistyped name must not leave others to place a table."""
        wanted = frozenset(name.casefold() for name in self._columns)
        if wanted and self._axis_names and wanted not in self._axis_names.values():
            first_table = next(iter(self._axis_names))
            raise FileError(first_table, f"lacks one of the columns {self._columns}")

    def _read_file(self, path: Path, offered: Sequence[str]) -> Contents | Features:
        self.paths.append(path)
        if path.suffix.lower() in vectors.INPUTS:
            features = vectors.read(path, self._columns)
            if features is not None:
                if features.axis_names:
                    self._axis_names[path] = features.axis_names
                return features
        contents = formats.read(path, offered)
        self.paths += contents.sources
        return contents

    def _without_blanks(self, features: Features, name: object) -> Features:
        frame = features.frame
        is_blank = frame.geometry.isna() | frame.geometry.is_empty
        if not is_blank.any():
            return features
        self.notes.append(
            f"{name}: skipped {is_blank.sum():,} with no coordinates; "
            f"the first is {frame.index.name} {is_blank.idxmax()}"
        )
        return features._replace(frame=frame[~is_blank])


def _check_coordinates(features: Features) -> None:
    frame = features.frame
    if features.axes is Axes.LONLAT or (frame.crs and frame.crs.is_geographic):
        limits = {"longitude": 360.0, "latitude": 90.0}
    else:
        limits = {"x": MAX_COORDINATE, "y": MAX_COORDINATE}
    west, south, east, north = frame.geometry.bounds.to_numpy().T
    for axis, extremes in zip(limits, [(west, east), (south, north)], strict=True):
        for values in extremes:
            is_possible = abs(values) <= limits[axis]
            if not is_possible.all():
                first = is_possible.argmin()
                where = f"{frame.index.name} {frame.index[first]}"
                raise ValueError(f"{where}: the {axis} cannot be {values[first]:g}")


def _from_object(source: Any, role: str) -> RasterDataset | Features:
    if hasattr(source, "geometry"):  # It is a GeoDataFrame or a GeoSeries.
        frame = source if hasattr(source, "columns") else source.to_frame("geometry")
        has_named_index = frame.index.name not in (None, *frame.columns)
        return numbered(frame.reset_index() if has_named_index else frame)
    headings = [str(name) for name in getattr(source, "columns", ())]
    if points.find_header([Row(1, headings)]):
        raise ValueError("its columns name coordinates, so give it as a GeoDataFrame")
    if not xarray.is_data_array(source):
        return RasterDataset([_cells_of(source, role)])

    georeference = _georeference_of(source)
    layers = [source]
    if source.ndim == 3:
        band_axis = (xarray.grid_order(source) or [0])[0]
        layers = list(source.transpose(source.dims[band_axis], ...))
    bands = [_cells_of(layer, role) for layer in layers]
    scaling = Scaling(*xarray.scaling(source))
    return RasterDataset(bands, georeference, scalings=[scaling] * len(bands))


def _cells_of(array: object, role: str) -> Cells:
    raster = as_grid(array, role)
    if type(raster) is np.ndarray:
        return raster
    return LazyCells(raster.shape, float, lambda window: with_nan(as_array(raster[window], role)))


def _georeference_of(array: Any) -> Georeference | None:
    """That of a DataArray, if it has coordinates."""
    y, x = xarray.centres(array)
    if y is None or x is None:
        return None
    crs = lonlat() if "lat" in y.name.lower() else None
    # rioxarray and CF keep the system in the attributes of a coordinate with no dimensions.
    for coordinate in array.coords.values():
        if text := coordinate.attrs.get("crs_wkt") or coordinate.attrs.get("spatial_ref"):
            crs = as_crs(text)
            break
    top, bottom = xarray.edges(y)
    left, right = xarray.edges(x, turn=full_turn(crs))
    return Georeference(((right - left) / len(x), 0, left, 0, (bottom - top) / len(y), top), crs)


def system_of(features: Features, in_metres: bool) -> System:
    """WKT names no system. For a radius `in_metres`, it is taken as degrees if it can be."""
    frame = features.frame
    if frame.crs:
        return as_crs(frame.crs.to_wkt())
    if features.axes is Axes.LONLAT:
        return lonlat()
    if features.axes is Axes.WKT and in_metres:
        could_be_degrees = (abs(frame.total_bounds) <= [180, 90, 180, 90]).all()
        return lonlat() if could_be_degrees else None
    return None


def as_points(features: Features) -> tuple[Features, Floats]:
    """A feature for each point, and its x and y. An outline stands for a point inside it."""
    import shapely

    shapes = features.frame.geometry.to_numpy().copy()
    is_outline = shapely.get_dimensions(shapes) > 0
    shapes[is_outline] = shapely.point_on_surface(shapes[is_outline])
    coordinates, rows = shapely.get_coordinates(shapes, return_index=True)
    return features._replace(frame=features.frame.iloc[rows]), coordinates.T
