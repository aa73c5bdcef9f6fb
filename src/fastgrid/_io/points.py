"""Tables of points: a header that names the coordinates, and then a place in each row."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fastgrid._io.dataset import Array
from fastgrid._io.delimited import (
    VALUE_WORDS,
    Row,
    cells_of,
    delimiter_of,
    looks_numeric,
    numbers,
)
from fastgrid._io.features import Axes, Features, as_column

TITLE_LINES = 20  # A header is sought among so many.
_MAX_HEADER_LENGTH = 10_000  # characters
# The words that name each axis. The first kind of axes that a header names is taken.
_AXIS_WORDS = {
    Axes.LONLAT: [{"lon", "lng", "long", "longitude"}, {"lat", "latitude"}],
    Axes.XY: [{"x", "easting", "xcoord"}, {"y", "northing", "ycoord"}],
    Axes.WKT: [{"wkt", "geometry", "geom"}],
    Axes.CELLS: [{"col"}, {"row"}],
}
_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")  # one that fits 64 bits, and prints as it is written
_CODE = re.compile(r"0\d|\+|\d{16}")  # the start of digits that a float would not give back


class Header(NamedTuple):
    line: int
    axes: Axes
    columns: list[int]  # those that hold the coordinates, x first


def words_of(name: str) -> set[str]:
    """The words of a name such as decimalLongitude or POINT_X, in lower case."""
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def first_rows(lines: list[str], delimiter: str) -> list[Row]:
    """Where a header may be. A title may have any punctuation, so each line is split by its own."""
    return [
        Row(number, cells_of(line[:_MAX_HEADER_LENGTH], delimiter_of(line) or delimiter))
        for number, line in enumerate(lines[:TITLE_LINES], 1)
    ]


def find_header(rows: list[Row], given: Sequence[str] = ()) -> Header | None:
    """The first row that names coordinates. If it has both `given` names, those are the ones."""
    for row in rows:
        if row.cells and looks_numeric(row.cells[0]):
            return None
        folded = [name.casefold() for name in row.cells]
        chosen = [folded.index(name.casefold()) for name in given if name.casefold() in folded]
        if len(chosen) == 2:
            return _header_among(row, chosen) or Header(row.line, Axes.XY, chosen)
        if header := _header_among(row, range(len(folded))):
            return header
    return None


def _header_among(row: Row, columns: Iterable[int]) -> Header | None:
    """The header that a row makes, if some of these columns name coordinates."""
    names = {k: row.cells[k] for k in columns}
    for axes, axis_words in _AXIS_WORDS.items():
        matches = [_columns_named(words, names) for words in axis_words]
        firsts = [found[0] for found in matches if found]
        if len(set(firsts)) < len(axis_words):  # Each axis needs a column of its own.
            continue
        rivals = max(matches, key=len)
        if len(rivals) > 1:
            listed = " and ".join(names[k] for k in rivals)
            raise ValueError(f"line {row.line}: {listed} name one axis; give --columns X,Y")
        return Header(row.line, axes, firsts)
    return None


def _columns_named(words: set[str], names: dict[int, str]) -> list[int]:
    """The columns whose whole name is one of the words, or else those with one among theirs."""
    exact = [k for k, name in names.items() if name.lower() in words]
    return exact or [k for k, name in names.items() if words_of(name) & words]


def check_no_names(rows: list[Row], width: int) -> None:
    """Refuse a header that describes its columns. A series such as V1, V2 or A, B does not."""
    for line, names in rows:
        if any(map(looks_numeric, names)):
            return
        stems = {re.sub(r"[\d\W_]", "", name).lower() for name in names} - VALUE_WORDS.keys()
        is_descriptive = len(stems) > 1 and max(map(len, stems)) > 2
        if is_descriptive and abs(len(names) - width) <= 1:
            raise ValueError(
                f"line {line} names the columns, but no coordinates; for points give --columns "
                "X,Y, or for a grid delete the header"
            )


def to_features(rows: list[Row], header: Header, delimiter: str | None) -> Features:
    """A feature for each row under the header. A row with no coordinates has no geometry."""
    import geopandas

    # A heading may hold a newline, and its row then has the number of its last line.
    (_, names), *rows = (row for row in rows if row.line >= header.line)
    rows = _data_rows(rows, names)
    lines = [row.line for row in rows]
    texts = [[row.cells[k] for row in rows] for k in range(len(names))]

    columns = {}
    uses = Counter[str]()
    for k, name in enumerate(names):
        if name and k not in header.columns:
            uses[name] += 1
            label = name if uses[name] == 1 else f"{name}.{uses[name]}"
            columns[label] = _typed(lines, texts[k], delimiter)

    if header.axes is Axes.WKT:
        geometry = _from_wkt(lines, texts[header.columns[0]])
    else:
        x, y = (_coordinates(lines, texts[k], delimiter, header.axes) for k in header.columns)
        _check_no_totals(rows, x, y, columns.values())
        geometry = geopandas.points_from_xy(x, -y if header.axes is Axes.CELLS else y)
        geometry[np.isnan(x + y)] = None
    frame = geopandas.GeoDataFrame(columns, geometry=geometry).set_axis(lines).rename_axis("line")
    axis_names = frozenset(names[k].casefold() for k in header.columns)
    return Features(frame, header.axes, axis_names, delimiter)


def _data_rows(rows: list[Row], names: list[str]) -> list[Row]:
    """The rows of places, each with at least a cell for every name."""
    width = len(names)
    found = []
    for row in rows:
        line, cells = row
        if _is_remark(cells, width):
            continue
        if any(cells[width:]) or any(names[len(cells) :]):
            raise ValueError(f"line {line} has {len(cells)} cells, but the header has {width}")
        if len(cells) < width:
            row = Row(line, cells + [""] * (width - len(cells)))
        found.append(row)
    return found


def _is_remark(cells: list[str], width: int) -> bool:
    """Whether a row is empty, a comment, or HXL tags such as #geo+lat."""
    if all(not cell or re.match("#[a-z]", cell) for cell in cells):
        return True
    return len(cells) != width and cells[0].startswith("#")


def as_numbers(lines: Iterable[int], texts: Iterable[str], delimiter: str | None) -> Array:
    """A column as float64. A cell may end in a comment."""
    rows = [
        Row(line, [text.partition(" #")[0].strip()])
        for line, text in zip(lines, texts, strict=True)
    ]
    return numbers(rows, delimiter)[:, 0] if rows else np.empty(0)


def _coordinates(lines: list[int], texts: list[str], delimiter: str | None, axes: Axes) -> Array:
    texts = ["" if text.startswith("# ") or text.lower() == "null" else text for text in texts]
    if axes is Axes.LONLAT:
        # Degrees have no thousands, so either mark is decimal. Four more zeros put that past doubt.
        texts = [re.sub(r"^([-+]?\d+)[.,]?(\d*)$", r"\1.\g<2>0000", text) for text in texts]
    return as_numbers(lines, texts, delimiter)


def _from_wkt(lines: list[int], texts: list[str]) -> Any:
    import geopandas

    geometry = geopandas.GeoSeries.from_wkt([text or None for text in texts], on_invalid="ignore")
    for line, text, is_missing in zip(lines, texts, geometry.isna(), strict=True):
        if text and is_missing:
            raise ValueError(f"line {line}: {text[:40]!r} is not WKT")
    return geometry


def _typed(lines: list[int], texts: list[str], delimiter: str | None) -> Any:
    """A column as numbers, unless that would change one, such as the code 007. Then it is text."""
    given = [text for text in texts if text.lower() not in VALUE_WORDS]
    if given and all(_INTEGER.fullmatch(text) or _is_missing(text) for text in texts):
        return as_column([None if _is_missing(text) else int(text) for text in texts])
    if given and not any(map(_CODE.match, given)):
        with suppress(ValueError):
            return as_numbers(lines, texts, delimiter)
    return np.array([text or None for text in texts], object)


def _is_missing(text: str) -> bool:
    return math.isnan(VALUE_WORDS.get(text.lower(), 0))


def _check_no_totals(rows: list[Row], x: Array, y: Array, columns: Iterable[Any]) -> None:
    """Refuse a last row that sums the coordinates, and says so or sums another column too."""
    import pandas

    def ends_in_total(column: Any) -> bool:
        series = pandas.Series(column)
        if series.dtype.kind not in "if":
            return False
        values = series.to_numpy(float, na_value=np.nan)
        return values[-1] != 0 and math.isclose(values[-1], np.nansum(values[:-1]), rel_tol=1e-3)

    if len(rows) > 2 and ends_in_total(x) and ends_in_total(y):
        line, cells = rows[-1]
        if any(map(ends_in_total, columns)) or re.search(r"(?i)total|sum\b", " ".join(cells)):
            raise ValueError(f"line {line} holds the totals of the lines above; delete it")
