"""Tables of points: a header that names two coordinates, and a point to a row."""

import csv
import math
import re
from functools import partial
from pathlib import Path

import numpy as np

from fastgrid._io.dataset import CELLS, LONLAT, Array, Features
from fastgrid._io.delimited import LABEL_HEADINGS, NUMERIC, WORDS, Rows, numbers, split_cells

# The headings of x and y, and their coordinate system. The first pair found counts.
_AXES = [
    ("lon|lng|long|longitude", "lat|latitude", LONLAT),
    ("x", "y", None),
    ("col", "row", CELLS),
]
_TITLE_LINES = 20


def find_points(lines: list[str], delimiter: str) -> Features | None:
    """None if the table has no such header."""
    for start, line in enumerate(lines[:_TITLE_LINES]):
        mark = next((mark for mark in "\t;," if mark in line), delimiter)
        header = next(split_cells([line[:10_000]], mark))[1]
        for *patterns, crs in _AXES:
            found = [[name for name in header if re.fullmatch(f"(?i){p}", name)] for p in patterns]
            if all(found):
                if max(map(len, found)) > 1:
                    raise ValueError(f"line {start + 1}: {max(found, key=len)} name one coordinate")
                rows = [row for row in split_cells(lines, mark, start + 1) if any(row[1])]
                return _features(header, rows, mark, [names[0] for names in found], crs)
    return None


def write_points(path: Path, records: list[dict[str, float]], headings: list[str]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, headings)
        writer.writeheader()
        writer.writerows(records)


def _features(
    header: list[str], rows: Rows, delimiter: str, axes: list[str], crs: str | None
) -> Features:
    for line, cells in rows:
        if any(cells[len(header) :]) or any(header[len(cells) :]):
            raise ValueError(
                f"line {line} has {len(cells)} cells, but the header has {len(header)}"
            )

    def column(index: int) -> Array:
        cells = [(line, cells[index : index + 1]) for line, cells in rows]
        return numbers(cells, delimiter)[:, 0] if rows else np.empty(0)

    def coordinates(name: str, low: float, high: float) -> Array:
        index = header.index(name)
        if crs == LONLAT:  # Degrees have no thousands, so either mark is decimal.
            for _, cells in rows:
                cells[index] = re.sub(r"^([-+]?\d+)[.,]?(\d*)$", r"\1.\g<2>0000", cells[index])
        values = column(index)
        for k in np.flatnonzero(~((values >= low) & (values <= high)))[:1]:
            fault = "is missing" if math.isnan(values[k]) else f"cannot be {values[k]:g}"
            raise ValueError(f"line {rows[k][0]}: {name} {fault}")
        return values

    limits = [(-180, 360), (-90, 90)] if crs == LONLAT else [(-1e15, 1e15)] * 2
    x, y = (coordinates(name, *limit) for name, limit in zip(axes, limits, strict=True))
    coordinate = "|".join(pattern for pair in _AXES for pattern in pair[:2])
    columns = {}
    for index, name in enumerate(header):
        if name and not re.fullmatch(coordinate, name, re.I):
            given = [cells[index] for _, cells in rows if cells[index].lower() not in WORDS]
            # A stray word must not turn a column of weights into one of names.
            if given and 2 * sum(bool(NUMERIC.fullmatch(cell)) for cell in given) >= len(given):
                columns[name] = partial(column, index)
    return Features(x, -y if crs == CELLS else y, crs, columns)


def weights_of(features: Features, name: str | None) -> tuple[str | None, Array]:
    """The named column, or else the one column of numbers that are not labels, or else ones."""
    names = [each for each in features.columns if not LABEL_HEADINGS.fullmatch(each)]
    if name is not None:
        names = [each for each in features.columns if each.lower() == name.lower()]
    if len(names) > 1 or (name is not None and not names):
        raise ValueError(f"give --weight one of its columns of numbers: {list(features.columns)}")
    return (names[0], features.columns[names[0]]()) if names else (None, np.ones(len(features.x)))
