"""Files of places, to a GeoDataFrame and back. Its index says where in the file each one is."""

import csv
import io
import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastgrid._io import points
from fastgrid._io.delimited import delimiter_of, split_cells, split_lines
from fastgrid._io.georeference import as_crs

TABLES = (".csv", ".tsv", ".txt")
# GDAL picks a driver by content, and some of its drivers follow links, so the content is checked.
_SIGNATURES = {".gpkg": b"SQLite format 3", ".shp": b"\0\0\x27\x0a", ".xlsx": b"PK"}
_WRONG_CONTENT = AttributeError, LookupError, OverflowError, TypeError, ValueError
INPUTS = (".gpkg", ".shp", ".geojson", ".json", ".xlsx", *TABLES)
OUTPUTS = (".gpkg", ".geojson", ".csv")


def read(path: Path, columns: Sequence[str] = ()) -> Any:
    """None for a table of cells."""
    suffix = path.suffix.lower()
    if suffix in TABLES:
        return _read_table(path, columns)
    if suffix not in _SIGNATURES:
        return _numbered(_read_geojson(path))
    import pyogrio

    with path.open("rb") as file:
        if not file.read(16).startswith(_SIGNATURES[suffix]):
            raise ValueError(f"cut off, or not a {suffix} file")
    try:
        if suffix == ".xlsx":
            return _read_workbook(path.absolute(), columns)
        layers = [name for name, kind in pyogrio.list_layers(path.absolute()) if kind]
        if len(layers) != 1:
            raise ValueError(f"has the layers {layers}, where one is needed; export that one")
        return _numbered(pyogrio.read_dataframe(path.absolute(), layers[0]))
    except RuntimeError as error:  # which all of pyogrio's are
        raise ValueError(f"cut off or damaged ({error})") from error


def _numbered(frame: Any) -> Any:
    return frame.set_axis(range(1, len(frame) + 1)).rename_axis("feature")


def _read_table(path: Path, columns: Sequence[str]) -> Any:
    text = path.read_text(encoding="utf-8-sig")
    lines, delimiter = split_lines(text)
    if not (header := points.find_header(points.first_rows(lines, delimiter), columns)):
        width = len(next(split_cells(lines[-1:], delimiter))[1])
        points.check_no_names(points.first_rows(lines, delimiter), width)
        return None
    written, start = io.StringIO(text).readlines(), header.line - 1
    if mark := delimiter_of(written[start]):
        lines, delimiter = written, mark  # A name may hold a # or a newline.
    rows = list(split_cells(lines, delimiter, start))
    widths = {line.count(delimiter) for line in lines[start:] if line.strip()}
    if len(widths) == 1 and len(rows) < len(lines) - start:  # Quotes that join whole rows are text.
        rows = list(split_cells(lines, delimiter, start, quotechar=None))
    return points.to_frame(rows, header, delimiter)


def _read_workbook(path: Path, columns: Sequence[str]) -> Any:
    import pyogrio

    frames = {}
    for sheet, _ in pyogrio.list_layers(path):
        cells = pyogrio.read_dataframe(path, sheet, HEADERS="DISABLE", FIELD_TYPES="STRING")
        rows = list(enumerate(cells.fillna("").map(str.strip).to_numpy().tolist(), 1))
        if header := points.find_header(rows[: points.TITLE_LINES], columns):
            frames[sheet] = points.to_frame(rows, header, "")
    if len(frames) > 1:
        raise ValueError(f"has coordinates on the sheets {list(frames)}; keep one")
    if not frames:
        raise ValueError("no header names coordinates; give --columns X,Y")
    return frames.popitem()[1]


def _read_geojson(path: Path) -> Any:
    import geopandas
    import shapely

    text = path.read_text(encoding="utf-8-sig")
    try:
        root = json.loads(text)
        features = root.get("features", [root if "geometry" in root else {"geometry": root}])
        # Before RFC 7946 a file could name its system, and QGIS still does.
        name = root["crs"]["properties"]["name"] if root.get("crs") else "EPSG:4326"
        for feature in features:
            label = {"id": str(feature["id"])} if "id" in feature else {}
            feature["properties"] = label | (feature.get("properties") or {})
        frame = geopandas.GeoDataFrame.from_features(features)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from None
    except (*_WRONG_CONTENT, shapely.errors.ShapelyError):
        raise ValueError("not GeoJSON, or a coordinate is missing") from None
    return frame.set_geometry("geometry" if features else [], crs=as_crs(name).to_wkt())


def write_csv(path: Path, columns: dict[str, list[Any]]) -> None:
    def as_text(cell: Any) -> Any:
        """A spreadsheet would run text that starts as a formula does."""
        is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
        return f"'{cell}" if is_formula else cell

    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [columns, *zip(*columns.values(), strict=True)]
        csv.writer(file).writerows(map(as_text, row) for row in rows)


def write(path: Path, frame: Any, replaced: Path) -> None:
    """GeoJSON is in longitude and latitude, with every digit."""
    import pyogrio

    if path.suffix.lower() == ".geojson":
        text = frame.to_json(drop_id=True, to_wgs84=True, default=str, indent=1)
        path.write_text(text, encoding="utf-8")
        return
    try:
        if replaced.exists() and {*pyogrio.list_layers(replaced.absolute())[:, 0]} - {path.stem}:
            raise ValueError("holds other layers, which would be lost; use another name")
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of no system
            pyogrio.write_dataframe(frame, path, driver="GPKG")
    except RuntimeError as error:
        raise ValueError(f"could not be written ({error})") from error
