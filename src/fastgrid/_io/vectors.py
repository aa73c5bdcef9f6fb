"""Files of places: vector files, through GeoPandas and pyogrio, and tables of points."""

import csv
import io
import json
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastgrid._io import points
from fastgrid._io.delimited import Row, cells_of, delimiter_of, split_lines, split_rows
from fastgrid._io.features import Features, as_column, numbered
from fastgrid._io.georeference import as_crs

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_TABLES = (".csv", ".tsv", ".txt")
INPUTS = (".gpkg", ".shp", ".geojson", ".json", ".xlsx", *_TABLES)
OUTPUTS = (".gpkg", ".geojson", ".csv")

# GDAL picks a driver by content, and some of its drivers follow links, so the content is checked.
_SIGNATURES = {".gpkg": b"SQLite format 3", ".shp": b"\0\0\x27\x0a", ".xlsx": b"PK"}
# What is raised by JSON that is valid, but does not have the form of GeoJSON.
_WRONG_CONTENT = AttributeError, LookupError, OverflowError, TypeError, ValueError
_FORMULA_STARTS = tuple("=+-@\t\r\n")


def read(path: Path, columns: Sequence[str] = ()) -> Features | None:
    """None means that the file is a table of cells. `columns` may name a table's coordinates."""
    suffix = path.suffix.lower()
    if suffix in _TABLES:
        return _read_table(path, columns)
    if suffix not in _SIGNATURES:
        return numbered(_read_geojson(path))
    with path.open("rb") as file:
        if not file.read(16).startswith(_SIGNATURES[suffix]):
            raise ValueError(f"cut off, or not a {suffix} file")
    try:
        if suffix == ".xlsx":
            return _read_workbook(path.absolute(), columns)
        return numbered(_read_layer(path.absolute()))
    except RuntimeError as error:  # It is the base of all pyogrio's errors.
        raise ValueError(f"cut off or damaged ({error})") from error


def _read_layer(path: Path) -> "GeoDataFrame":
    import pyogrio

    layers = [name for name, geometry_type in pyogrio.list_layers(path) if geometry_type]
    if len(layers) != 1:
        raise ValueError(f"has the layers {layers}, where one is needed; export that one")
    read = partial(pyogrio.read_dataframe, path, layers[0], fid_as_index=True)
    frame = read()

    # pyogrio gives whole numbers and booleans with gaps as floats, which may round them. Such a
    # column is read again, without the features that have no value.
    info = pyogrio.read_info(path, layers[0])
    for name, dtype in zip(info["fields"], info["dtypes"], strict=True):
        if dtype.startswith(("int", "bool")) and frame[name].hasnans:
            if info["driver"] == "GPKG":  # Its ids may pass the 32 bits that `fids` takes.
                quoted = name.replace('"', '""')
                known = {"where": f'"{quoted}" IS NOT NULL'}
            else:
                known = {"fids": frame.index[frame[name].notna()]}
            exact = read(columns=[name], read_geometry=False, **known)
            frame[name] = exact[name].convert_dtypes()
    return frame


def _read_table(path: Path, columns: Sequence[str]) -> Features | None:
    text = path.read_text(encoding="utf-8-sig")
    lines, delimiter = split_lines(text)
    first_rows = points.first_rows(lines, delimiter)
    header = points.find_header(first_rows, columns)
    if header is None:
        points.check_no_names(first_rows, width=len(cells_of(lines[-1], delimiter)))
        return None

    # A place's name may hold a # or a newline, so the lines are taken as written where they can be.
    start = header.line - 1
    written = io.StringIO(text).readlines()
    if header_delimiter := delimiter_of(written[start]):
        lines = written
        delimiter = header_delimiter
    rows = list(split_rows(lines, delimiter, start))

    # If every line is a whole row by itself, quotes that join lines are only part of the text.
    delimiter_counts = {line.count(delimiter) for line in lines[start:] if line.strip()}
    if len(delimiter_counts) == 1 and len(rows) < len(lines) - start:
        rows = list(split_rows(lines, delimiter, start, quotechar=None))
    return points.to_features(rows, header, delimiter)


def _read_workbook(path: Path, columns: Sequence[str]) -> Features:
    import pyogrio

    found = {}
    for sheet, _ in pyogrio.list_layers(path):
        table = pyogrio.read_dataframe(path, sheet, HEADERS="DISABLE", FIELD_TYPES="STRING")
        texts = table.fillna("").map(str.strip).to_numpy().tolist()
        rows = [Row(line, cells) for line, cells in enumerate(texts, 1)]
        if header := points.find_header(rows[: points.TITLE_LINES], columns):
            found[sheet] = points.to_features(rows, header, delimiter=None)
    if len(found) > 1:
        raise ValueError(f"has coordinates on the sheets {list(found)}; keep one")
    if not found:
        raise ValueError("no header names coordinates; give --columns X,Y")
    (features,) = found.values()
    return features


def _read_geojson(path: Path) -> "GeoDataFrame":
    """GDAL is not used here, since it would fetch a coordinate system that is given as a link."""
    import geopandas
    import shapely

    text = path.read_text(encoding="utf-8-sig")
    try:
        root = json.loads(text)
        features = _features_in(root)
        # Before RFC 7946 a file could name its system, and QGIS still does.
        system = root["crs"]["properties"]["name"] if root.get("crs") else "EPSG:4326"
        frame = geopandas.GeoDataFrame.from_features(features)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from None
    except (*_WRONG_CONTENT, shapely.errors.ShapelyError):
        raise ValueError("not GeoJSON, or a coordinate is missing") from None
    for name in frame.select_dtypes(float):  # These may be whole numbers with gaps.
        frame[name] = as_column([feature["properties"].get(name) for feature in features])
    return frame.set_geometry("geometry" if features else [], crs=as_crs(system).to_wkt())


def _features_in(root: dict[str, Any]) -> list[dict[str, Any]]:
    """Those of a collection, a feature or a bare geometry, with each id among the properties."""
    features: list[dict[str, Any]]
    if "features" in root:
        features = root["features"]
    elif "geometry" in root:
        features = [root]
    else:
        features = [{"geometry": root}]
    for feature in features:
        label = {"id": str(feature["id"])} if "id" in feature else {}
        feature["properties"] = label | (feature.get("properties") or {})
    return features


def write_csv(path: Path, columns: dict[str, list[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_without_formula, columns))
        for row in zip(*columns.values(), strict=True):
            writer.writerow(map(_without_formula, row))


def _without_formula(cell: object) -> object:
    """Mark as text what starts as a formula does, or a spreadsheet would run it."""
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell


def write_geojson(path: Path, frame: "GeoDataFrame") -> None:
    """Write longitude and latitude, with every digit."""
    text = frame.to_json(drop_id=True, to_wgs84=True, default=str, indent=1)
    path.write_text(text, encoding="utf-8")


def write_geopackage(path: Path, frame: "GeoDataFrame", replaced: Path) -> None:
    """Write one layer, in a file that is to take the place of `replaced`."""
    import pandas
    import pyogrio

    # A GeoPackage has no type for these, so they are text, as they are in the other formats.
    for name, column in frame.items():
        is_span = isinstance(column.dtype, pandas.PeriodDtype | pandas.IntervalDtype)
        if is_span or column.dtype.kind in "mc":
            texts = column.astype(object).map(str).where(column.notna(), None)
            frame = frame.assign(**{name: texts})
    try:
        if replaced.exists():
            layers = {name for name, _ in pyogrio.list_layers(replaced.absolute())}
            if layers - {path.stem}:
                raise ValueError("holds other layers, which would be lost; use another name")
        # pyogrio warns of a frame with no coordinate system.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            pyogrio.write_dataframe(frame, path, driver="GPKG")
    except RuntimeError as error:
        raise ValueError(f"could not be written ({error})") from error
