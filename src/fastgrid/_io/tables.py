"""CSV and TSV files, as spreadsheets, pandas and R save them.

Titles, headers and row labels are left out. Where they cannot be told from data, or a number
can be read in two ways, the file is refused: a guess would shift or scale the grid unseen.
"""

import csv
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from fastgrid._io.grid import Array

SUFFIXES = (".csv", ".tsv", ".txt")

_MISSING = {"", "na", "n/a", "#n/a", "nan"}
# Wider than what `float` takes, so that a row of "1,5" or "12%" is never skipped as a header.
_NUMERIC = re.compile(r"[-+(\u2212$€£]*[.,]?\d[\d.,'\s]*(e[-+]?\d+)?[%)$€£]?|[-+]?inf", re.I)
# What a failed formula or query leaves. It is no header, so a row of it is never skipped.
_FAILED = re.compile(r"#[\w/]+[!?]|null", re.I)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_TRAILER = re.compile(r'[\s,;"]*|# .*')
# A shorter run of 0, 1, ... is too common in real data to be taken for labels.
_MIN_LABELS = 3
_IF_DATA = "remove them, or if they are data, write the first with a decimal, as in 0.0"

# Each row with its line number.
_Rows = list[tuple[int, list[str]]]


def read_table(path: Path) -> Array:
    """Read a table of numbers as float64, with NaN for missing cells."""
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    while lines and _TRAILER.fullmatch(lines[-1]):
        lines.pop()
    if not lines:
        raise ValueError("holds no numbers")
    # The last line is data, whereas the first may be a title with any punctuation.
    delimiter = next((mark for mark in "\t;," if mark in lines[-1]), None)
    if delimiter is None:
        delimiter = ","
        if len(lines[-1].split()) > 1:
            lines, delimiter = ["\t".join(line.split()) for line in lines], "\t"

    start, labelled = _find_data(lines, delimiter)
    if not labelled and delimiter != ";" and delimiter in lines[-1]:
        # Plain numbers, at C speed. Anything else is read or explained cell by cell.
        with suppress(ValueError):
            return np.loadtxt(lines[start:], delimiter=delimiter, comments=None, ndmin=2)
    rows = _rectangle(list(_split(lines, delimiter, start)), labelled)
    decimal = _decimal_mark(rows, delimiter)
    table = np.array([_numbers(line, cells, decimal) for line, cells in rows])
    if not table.size:
        raise ValueError("holds labels, but no numbers")
    return table


def write_table(path: Path, values: Array) -> None:
    """Write every digit, and "nan" for a missing cell so that no row or column looks empty."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerows(row.tolist() for row in values)


def _split(lines: list[str], delimiter: str, start: int = 0) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield start + reader.line_num, [cell.strip() for cell in cells] or [""]
    except csv.Error as error:
        raise ValueError(f"line {start + reader.line_num}: {error}") from error


def _find_data(lines: list[str], delimiter: str) -> tuple[int, bool]:
    """Return how many lines precede the data, and whether its first column holds labels."""
    start = 0
    heading: list[str] = []
    for line, cells in _split(lines, delimiter):
        if cells[0].startswith("# "):
            start = line
        elif any(_NUMERIC.fullmatch(cell) or _FAILED.fullmatch(cell) for cell in cells):
            break
        elif any(cell.lower() not in _MISSING for cell in cells):
            start, heading = line, cells
        elif line == start + 1 and not any(cells) and (len(cells) == 1 or _is_title(heading)):
            start = line  # a blank line or the gap under a title; other empty rows are data
    else:
        raise ValueError("holds no numbers")

    if len(heading) == len(cells) > 1 and not heading[0] and all(heading[1:]):
        return start, True
    column = [text.partition(delimiter)[0].strip('" ') for text in lines[line - 1 :] if text]
    if not cells[0] and _counts_from(0, cells[1:]) and _counts_from(0, column[1:]):
        return line, True  # what pandas writes by default
    _refuse_labels(line, cells, column, [] if _is_title(heading) else heading)
    return start, False


def _is_title(cells: list[str]) -> bool:
    return sum(map(bool, cells)) == 1


def _counts_from(first: int, cells: list[str]) -> bool:
    return bool(cells) and all(cell == str(n) for n, cell in enumerate(cells, first))


def _is_scale(cells: list[str]) -> bool:
    """Tell numbers that only rise, or only fall."""
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    steps = list(pairwise(numbers))
    return bool(steps) and (all(a < b for a, b in steps) or all(a > b for a, b in steps))


def _refuse_labels(line: int, row: list[str], column: list[str], header: list[str]) -> None:
    """Refuse a first row or column that numbers the others."""

    def is_index(cells: list[str], *firsts: int) -> bool:
        return len(cells) >= _MIN_LABELS and any(_counts_from(first, cells) for first in firsts)

    empty_corner = not row[0]
    if is_index(row, 0) or (empty_corner and (is_index(row[1:], 0) or is_index(column[1:], 0, 1))):
        raise ValueError(f"line {line} looks like column labels, as pandas writes; {_IF_DATA}")
    # R leaves the row labels' own heading out.
    headed = len(header) > 1 and (len(column) >= _MIN_LABELS or len(header) == len(row) - 1)
    if len(row) > 1 and (is_index(column, 0) or (headed and _counts_from(1, column))):
        raise ValueError(f"column 1 looks like row labels, as in a pandas index; {_IF_DATA}")
    edges = row[1:], column[1:]
    if empty_corner and max(map(len, edges)) >= _MIN_LABELS and all(map(_is_scale, edges)):
        raise ValueError(
            f"line {line} and column 1 look like labels, as in a pivot table; remove them, or if "
            "they are data, write nan in the empty corner"
        )


def _rectangle(rows: _Rows, labelled: bool) -> _Rows:
    """Drop blank lines, labels and empty columns at the end, and check that the rows match."""
    if any(len(cells) > 1 for _, cells in rows):
        rows = [row for row in rows if row[1] != [""]]
    first, width = rows[0][0], len(rows[0][1])
    for line, cells in rows:
        if len(cells) != width:
            raise ValueError(f"line {line} has {len(cells)} cells, but line {first} has {width}")
    while width > 1 + labelled and not any(cells[width - 1] for _, cells in rows):
        width -= 1
    return [(line, cells[labelled:width]) for line, cells in rows]


def _decimal_mark(rows: _Rows, delimiter: str) -> str:
    """Return the one mark that the numbers use, unless it could be separating thousands."""
    usual, unusual = ",." if delimiter == ";" else ".,"
    suspect = next(_cells_with(unusual, rows), None)
    if suspect is None:
        return usual
    if any(_cells_with(usual, rows)) or all(
        _THOUSANDS.fullmatch(cell) for _, cell in _cells_with(unusual, rows)
    ):
        raise ValueError(
            f"line {suspect[0]}: the {unusual!r} in {suspect[1]!r} could mark decimals or "
            f"thousands; save numbers with {usual!r} for decimals and no thousands separator"
        )
    return unusual


def _cells_with(mark: str, rows: _Rows) -> Iterator[tuple[int, str]]:
    for line, cells in rows:
        yield from ((line, cell) for cell in cells if mark in cell and _NUMERIC.fullmatch(cell))


def _numbers(line: int, cells: list[str], decimal: str) -> list[float]:
    numbers = []
    for cell in cells:
        try:
            numbers.append(float(cell.replace(decimal, ".")))
        except ValueError:
            if cell.lower() not in _MISSING:
                raise ValueError(f"line {line}: {cell[:40]!r} is not a number") from None
            numbers.append(math.nan)
    return numbers
