"""From what a user gives, a path or an object, to a raster or to features."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fastgrid._arguments import xarray
from fastgrid._arguments.arrays import as_array, as_grid, with_nan
from fastgrid._geo import regrid
from fastgrid._geo.ruler import lonlat
from fastgrid._io import formats, points, vectors
from fastgrid._io.dataset import Array, Dataset, LazyCells
from fastgrid._io.delimited import LABEL_HEADINGS, NUMERIC
from fastgrid._io.errors import FileError, naming
from fastgrid._io.georeference import Georeference, System, as_crs, full_turn

WEIGHT_WORDS = {"pop", "population", "people", "weight", "count", "demand", "value"}


class Sources:
    """Reads the inputs of one question, and remembers their files and what is worth saying."""

    def __init__(self, columns: str | Sequence[str] | None) -> None:
        names = columns.split(",") if isinstance(columns, str) else columns or ()
        self.columns = [name.strip() for name in names]
        if len(self.columns) not in (0, 2):
            raise ValueError(f"columns must be two names, as X,Y, not {columns!r}")
        self.paths: list[Path] = []
        self._tables: dict[Path, set[str]] = {}  # with the names of the columns that placed each
        self.notes: list[str] = []

    @contextmanager
    def read(self, source: Any, role: str, grids: bool = False) -> Iterator[Any]:
        """A `Dataset`, if `grids` may serve, or a GeoDataFrame. Any fault inside gets its name."""
        is_path = isinstance(source, str | PathLike)
        with about(source, role):
            data = self._read_file(Path(source), grids) if is_path else _from_object(source, role)
            if isinstance(data, Dataset) and not grids:
                raise ValueError(
                    "expected places: a vector file, or a table that names coordinates"
                )
            yield (
                data
                if isinstance(data, Dataset)
                else self._located(data, source if is_path else role)
            )

    def check_columns(self) -> None:
        """Once all is read. A mistyped name must not leave other columns to place a table."""
        wanted = {name.casefold() for name in self.columns}
        if wanted and self._tables and wanted not in self._tables.values():
            raise FileError(next(iter(self._tables)), f"lacks one of the columns {self.columns}")

    def _read_file(self, path: Path, grids: bool) -> Any:
        self.paths.append(path)
        if path.suffix.lower() in vectors.INPUTS:
            frame = vectors.read(path, self.columns)
            if frame is not None:
                if "axis_names" in frame.attrs:
                    self._tables[path] = frame.attrs["axis_names"]
                return frame
        offered = [*formats.FIELDS, ".png", *vectors.INPUTS] if grids else vectors.INPUTS
        dataset = formats.read(path, dict.fromkeys(offered))
        self.paths += dataset.sources
        return dataset

    def _located(self, frame: Any, name: object) -> Any:
        """The features that have coordinates, which must be possible ones."""
        is_blank = frame.geometry.isna() | frame.geometry.is_empty
        if count := is_blank.sum():
            first = f"{frame.index.name} {is_blank.idxmax()}"
            self.notes.append(
                f"{name}: skipped {count:,} with no coordinates; the first is {first}"
            )
            frame = frame[~is_blank]
        west, south, east, north = frame.geometry.bounds.to_numpy().T
        in_degrees = frame.attrs.get("axes") == "lonlat" or (frame.crs and frame.crs.is_geographic)
        for axis, values, limit in ("x", (west, east), 360), ("y", (south, north), 90):
            is_wrong = ~(np.abs(values) <= (limit if in_degrees else 1e15))
            for side, k in np.argwhere(is_wrong)[:1]:
                label = {"x": "longitude", "y": "latitude"}[axis] if in_degrees else axis
                where = f"{frame.index.name} {frame.index[k]}"
                raise ValueError(f"{where}: the {label} cannot be {values[side][k]:g}")
        return frame


def about(source: Any, role: str) -> Any:
    """A context that gives a fault the name of its file, or else of its argument."""
    return naming(Path(source) if isinstance(source, str | PathLike) else Path(role))


def _from_object(source: Any, role: str) -> Any:
    if hasattr(source, "geometry"):
        frame = source if hasattr(source, "columns") else source.to_frame("geometry")
        if frame.index.name not in (None, *frame.columns):
            frame = frame.reset_index()
        frame = frame.set_axis(range(1, len(frame) + 1)).rename_axis("feature")
        frame.attrs = {}
        return frame
    if points.find_header([(1, list(map(str, getattr(source, "columns", ()))))]):
        raise ValueError("its columns name coordinates, so give it as a GeoDataFrame")
    georeference, layers = None, [source]
    if xarray.is_data_array(source):
        georeference = _georeference_of(source)
        if source.ndim == 3:
            layers = list(
                source.transpose(*(source.dims[k] for k in xarray.grid_order(source) or range(3)))
            )
    bands = [_cells_of(as_grid(layer, role), role) for layer in layers]
    return Dataset(bands, georeference=georeference, scalings=[xarray.scaling(source)] * len(bands))


def _cells_of(raster: Any, role: str) -> Any:
    if type(raster) is np.ndarray:
        return raster
    return LazyCells(raster.shape, float, lambda window: with_nan(as_array(raster[window], role)))


def _georeference_of(array: Any) -> Georeference | None:
    y, x = xarray.centres(array)
    if y is None or x is None:
        return None
    # rioxarray and CF keep the system in the attributes of a coordinate with no dimensions.
    names = (
        each.attrs.get("crs_wkt") or each.attrs.get("spatial_ref") for each in array.coords.values()
    )
    name = next(filter(None, names), "EPSG:4326" if "lat" in y.name.lower() else None)
    crs = as_crs(name) if name else None
    (top, bottom), (left, right) = xarray.edges(y), xarray.edges(x, turn=full_turn(crs))
    return Georeference(((right - left) / len(x), 0, left, 0, (bottom - top) / len(y), top), crs)


def system_of(frame: Any, in_metres: bool) -> System:
    """WKT names none, so for a radius `in_metres` it is in degrees if it can be."""
    if frame.crs:
        return as_crs(frame.crs.to_wkt())
    axes = frame.attrs.get("axes")
    is_degrees = axes == "wkt" and in_metres and (abs(frame.total_bounds) <= [180, 90] * 2).all()
    return lonlat() if axes == "lonlat" or is_degrees else None


def as_points(frame: Any) -> tuple[Any, Array]:
    """A row for each point, with x and y. An outline stands for a point inside it."""
    import shapely

    shapes = frame.geometry.to_numpy()
    is_outline = shapely.get_dimensions(shapes) > 0
    shapes = shapes.copy()
    shapes[is_outline] = shapely.point_on_surface(shapes[is_outline])
    coordinates, rows = shapely.get_coordinates(shapes, return_index=True)
    return frame.iloc[rows], coordinates.T


def as_mask(frame: Any, crs: System) -> Dataset | None:
    """A lattice of zeros and ones is a raster, and no list of candidates."""
    table = frame.drop(columns=frame.geometry.name)
    if table.shape[1] != 1 or not (frame.geom_type == "Point").all():
        return None
    if not (table.iloc[:, 0].isin([0, 1]) | table.iloc[:, 0].isna()).all():
        return None
    frame, xy = as_points(frame)
    return regrid.as_lattice(xy, numbers_in(frame, table.columns[0]), crs)


def picked(frame: Any, only: str) -> Any:
    """The features with a value in a column, given as COLUMN=VALUE."""
    name, equals, value = (part.strip() for part in only.partition("="))
    names = {str(each).casefold(): each for each in frame.columns if each != frame.geometry.name}
    if not equals or name.casefold() not in names:
        known = list(names.values())
        raise ValueError(
            f"has no column {name!r}; give --only as COLUMN=VALUE, with one of {known}"
        )
    column = frame[names[name.casefold()]]
    texts = column.map(lambda cell: f"{cell:.15g}" if isinstance(cell, float) else str(cell))
    if not (is_picked := texts.str.strip() == value).any():
        raise ValueError(f"no feature has {name} = {value!r}; some have {sorted({*texts})[:12]}")
    return frame[is_picked]


def columns_of(frame: Any) -> list[dict[str, Any]]:
    """Each feature's own columns, with None for a missing value."""
    table = frame.drop(columns=frame.geometry.name)
    columns = [table[name].astype(object).where(table[name].notna(), None) for name in table]
    rows = zip(*columns, strict=True) if columns else [()] * len(table)
    return [dict(zip(map(str, table.columns), row, strict=True)) for row in rows]


def weight_column(frame: Any, weight: object, is_lattice: bool) -> Any:
    """The name of the column that weighs the points, or None if each counts once."""
    names = [name for name in frame.columns if name != frame.geometry.name]
    numeric = [name for name in names if _holds_numbers(frame[name])]
    if weight is not None:
        found = [name for name in numeric if str(name).casefold() == str(weight).casefold()]
        if not found and weight not in (1, "1"):
            raise ValueError(f"give --weight one of its columns of numbers, {numeric}, or 1")
        return found[0] if found else None
    found = [name for name in numeric if points.words_of(str(name)) & WEIGHT_WORDS]
    if is_lattice and len(numeric) == 1 and not LABEL_HEADINGS.fullmatch(str(numeric[0])):
        found = numeric
    if numeric and len(found) != 1:
        raise ValueError(
            f"has the columns of numbers {numeric}; give --weight NAME, or --weight 1 to count "
            "each point once"
        )
    return found[0] if found else None


def _holds_numbers(column: Any) -> bool:
    """A stray word must not turn a column of weights into one of names."""
    if column.dtype.kind != "O":
        return column.dtype.kind in "iuf"
    given = column.dropna()[:1000]
    return 2 * sum(bool(NUMERIC.fullmatch(str(cell))) for cell in given) >= max(len(given), 1)


def numbers_in(frame: Any, name: Any) -> Array:
    """NaN where one is missing. The parts of a feature share its number."""
    if frame[name].dtype.kind == "O":
        texts = frame[name].astype(object).fillna("").map(str)
        values = points.as_numbers(frame.index, texts, frame.attrs.get("delimiter", ","))
    else:
        values = frame[name].to_numpy(float, na_value=np.nan)
    shared: Array = values / np.bincount(frame.index)[frame.index]
    return shared
