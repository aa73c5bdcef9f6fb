"""Tables of points: a header that names the coordinates, and a place to a row."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fastgrid._io.dataset import Array
from fastgrid._io.delimited import NUMERIC, WORDS, Rows, delimiter_of, numbers, split_cells

TITLE_LINES = 20
# The words that name x and y, and what kind those are. The first kind that is found counts.
_AXES = {
    "lonlat": ["lon lng long longitude", "lat latitude"],
    "xy": ["x easting xcoord", "y northing ycoord"],
    "wkt": ["wkt geometry geom"],
    "cells": ["col", "row"],
}


class Header(NamedTuple):
    line: int
    kind: str  # of _AXES
    columns: list[int]  # that hold the coordinates


def words_of(name: str) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def find_header(rows: Rows, given: Sequence[str] = ()) -> Header | None:
    """The first row that names coordinates: the `given` ones if it has them."""
    for line, names in rows:
        if any(map(NUMERIC.fullmatch, names[:1])):
            return None
        folded = [name.casefold() for name in names]
        chosen = [folded.index(name.casefold()) for name in given if name.casefold() in folded]
        for kind, axes in _AXES.items():
            among = chosen if len(chosen) == 2 else range(len(names))
            found = [_naming(axis.split(), {k: names[k] for k in among}) for axis in axes]
            if all(found) and len({columns[0] for columns in found}) == len(axes):
                if len(rivals := max(found, key=len)) > 1:
                    listed = " and ".join(names[k] for k in rivals)
                    raise ValueError(f"line {line}: {listed} name one axis; give --columns X,Y")
                return Header(line, kind, [columns[0] for columns in found])
        if len(chosen) == 2:
            return Header(line, "xy", chosen)
    return None


def _naming(words: list[str], names: dict[int, str]) -> list[int]:
    """The columns whose whole name is one of the words, or else those with one among theirs."""
    exact = [k for k, name in names.items() if name.lower() in words]
    return exact or [k for k, name in names.items() if words_of(name).intersection(words)]


def first_rows(lines: list[str], delimiter: str) -> Rows:
    """Where a header may be. A title may have any punctuation, so each line is split by its own."""
    rows = []
    for number, line in enumerate(lines[:TITLE_LINES], 1):
        mark = delimiter_of(line) or delimiter
        rows.append((number, next(split_cells([line[:10_000]], mark))[1]))
    return rows


def check_no_names(rows: Rows, width: int) -> None:
    """Refuse a header that describes its columns. A series such as V1, V2 or A, B does not."""
    for line, names in rows:
        if any(map(NUMERIC.fullmatch, names)):
            return
        stems = {re.sub(r"[\d\W_]", "", name).lower() for name in names} - {*WORDS}
        if abs(len(names) - width) <= 1 and len(stems) > 1 and max(map(len, stems)) > 2:
            raise ValueError(
                f"line {line} names the columns, but no coordinates; for points give --columns "
                "X,Y, or for a grid delete the header"
            )


def to_frame(rows: Rows, header: Header, delimiter: str) -> Any:
    """A GeoDataFrame, indexed by line. A row with no coordinates has no geometry."""
    import geopandas

    names = next(cells for line, cells in rows if line == header.line)
    rows = [(line, cells) for line, cells in rows if line > header.line and any(cells)]
    rows = [row for row in rows if not _is_remark(row[1], len(names))]
    for line, cells in rows:
        if any(cells[len(names) :]) or any(names[len(cells) :]):
            raise ValueError(f"line {line} has {len(cells)} cells, but the header has {len(names)}")
    lines = [line for line, _ in rows]
    texts = [[cells[k] if k < len(cells) else "" for _, cells in rows] for k in range(len(names))]
    columns, seen = {}, Counter[str]()
    for k, name in enumerate(names):
        if name and k not in header.columns:
            seen[name] += 1
            label = name if seen[name] == 1 else f"{name}.{seen[name]}"
            columns[label] = _typed(lines, texts[k], delimiter)

    axes = [texts[k] for k in header.columns]
    if header.kind == "wkt":
        geometry = geopandas.GeoSeries.from_wkt(
            [text or None for text in axes[0]], on_invalid="ignore"
        )
        for k in np.flatnonzero(geometry.isna() & np.array(axes[0], bool))[:1]:
            raise ValueError(f"line {lines[k]}: {axes[0][k][:40]!r} is not WKT")
    else:
        x, y = (_coordinates(lines, axis, delimiter, header.kind) for axis in axes)
        _check_no_totals(rows, x, y, columns)
        geometry = geopandas.points_from_xy(x, -y if header.kind == "cells" else y)
        geometry[np.isnan(x + y)] = None
    frame = geopandas.GeoDataFrame(columns, geometry=geometry).set_axis(lines).rename_axis("line")
    axis_names = {names[k].casefold() for k in header.columns}
    frame.attrs.update(axes=header.kind, axis_names=axis_names, delimiter=delimiter)
    return frame


def _is_remark(cells: list[str], width: int) -> bool:
    """A comment, or a row of HXL tags such as #geo+lat."""
    is_tags = all(re.match(r"#[a-z]|$", cell) for cell in cells)
    return is_tags or (len(cells) != width and cells[0].startswith("#"))


def as_numbers(lines: Sequence[int], texts: Sequence[str], delimiter: str) -> Array:
    cells = [
        (line, [text.partition(" #")[0].strip()]) for line, text in zip(lines, texts, strict=True)
    ]
    return numbers(cells, delimiter)[:, 0] if cells else np.empty(0)


def _coordinates(lines: list[int], texts: list[str], delimiter: str, kind: str) -> Array:
    texts = ["" if text.startswith("# ") or text.lower() == "null" else text for text in texts]
    if kind == "lonlat":  # Degrees have no thousands, so either mark is decimal.
        texts = [re.sub(r"^([-+]?\d+)[.,]?(\d*)$", r"\1.\g<2>0000", text) for text in texts]
    return as_numbers(lines, texts, delimiter)


def _typed(lines: list[int], texts: list[str], delimiter: str) -> Any:
    """Numbers where that changes none of them, as it would a code such as 007; or else text."""
    given = [text for text in texts if text.lower() not in WORDS]
    if given and all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in texts):
        return np.array(texts).astype(np.int64)
    if given and not any(re.match(r"0\d|\+|\d{16}", text) for text in given):
        with suppress(ValueError):
            return as_numbers(lines, texts, delimiter)
    return np.array([text or None for text in texts], object)


def _check_no_totals(rows: Rows, x: Array, y: Array, columns: dict[str, Any]) -> None:
    def is_total(values: Array) -> bool:
        is_numeric = values.dtype != object and values[-1] != 0
        return is_numeric and math.isclose(values[-1], np.nansum(values[:-1]), rel_tol=1e-3)

    if len(rows) > 2 and is_total(x) and is_total(y):
        line, cells = rows[-1]
        if any(map(is_total, columns.values())) or re.search(r"(?i)total|sum\b", " ".join(cells)):
            raise ValueError(f"line {line} holds the totals of the lines above; delete it")
