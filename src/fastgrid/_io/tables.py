"""Tables of text, as spreadsheets, pandas and R save them and as people type them.

Titles, headers and row labels are left out. Where they cannot be told from data, or a number
can be read in two ways, the file is refused: a guess would shift or scale the grid unseen.
"""

import csv
import re
import string
from contextlib import suppress
from itertools import islice, pairwise, takewhile
from pathlib import Path

import numpy as np

from fastgrid._io.dataset import Dataset, from_obstacles, gathered
from fastgrid._io.delimited import (
    LABEL_HEADINGS,
    NUMERIC,
    WORDS,
    Rows,
    decimal_mark,
    numbers,
    split_cells,
    split_lines,
)
from fastgrid._io.errors import check_size
from fastgrid._io.movingai import parse_rows
from fastgrid._io.points import find_header, first_rows
from fastgrid._limits import MAX_CELLS

_LEVEL = re.compile(r"\s*([#.A-Za-z]{2,}+)(?: *+\n[^\d,;/]*| *+)")  # a map in characters
_FREE = b"." + string.ascii_uppercase.encode()
_MAX_LEVELS = 4  # rows of a header, after its first
_MIN_LABELS = 3  # A shorter run is too common in real data to be taken for labels.
_LONG_RUN = 5  # and one this long is too rare to be taken for data
_IF_DATA = "remove them, or if they are data, write the first with a decimal, as in 0.0"


def read(path: Path) -> Dataset:
    """Numbers as float64, with NaN for missing cells; or a map in characters."""
    text = path.read_text(encoding="utf-8-sig")
    if (level := _LEVEL.fullmatch(text)) and re.search("[#.]", text):
        return from_obstacles(parse_rows(text.split("\n"), len(level[1]), _FREE, b"#"))
    lines, delimiter = split_lines(text)
    if header := find_header(first_rows(lines, delimiter)):
        raise ValueError(f"line {header.line} names coordinates, so it holds points, and no grid")
    words = "\n".join(lines).strip()
    if (packed := re.fullmatch(r"([01]{2,}+)(?: *\n\s*[01]++)*+", words)) and (
        path.suffix.lower() == ".txt" or re.search(r"^0\d", words, re.M)
    ):
        return Dataset([parse_rows(lines, len(packed[1]), b"0", b"1")])

    start, labelled = _find_data(lines, delimiter)
    if not labelled and delimiter != ";" and delimiter in lines[-1]:
        # Plain numbers, at C speed. Anything else is read or explained cell by cell.
        table = None
        with suppress(ValueError):
            table = np.loadtxt(lines[start:], delimiter=delimiter, comments=None, ndmin=2)
        if table is not None:
            decimal_mark("\n" * start + "\n".join(lines[start:]).replace(",", " "), ".")
            return Dataset([table])
    table = numbers(_rectangle(list(split_cells(lines, delimiter, start)), labelled), delimiter)
    if not table.size:
        raise ValueError("holds labels, but no numbers")
    return Dataset([table])


def write(path: Path, dataset: Dataset) -> None:
    """Write every digit, and "nan" for a missing cell so that no row or column looks empty."""
    check_size(dataset.shape, MAX_CELLS)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerows(row.tolist() for row in gathered(dataset.bands[0]))


def _find_data(lines: list[str], delimiter: str) -> tuple[int, bool]:
    """Return how many lines precede the data, and whether its first column holds labels."""
    start = 0
    heading: list[str] = []
    width = len(next(split_cells(lines[-1:], delimiter))[1])
    for line, cells in split_cells(lines, delimiter):
        if any(map(NUMERIC.fullmatch, cells)):
            break
        if any(cell.lower() not in WORDS for cell in cells):
            start, heading = line, cells
            if not cells[0] and all(cells[1:]) and len(cells) == width:  # an empty corner
                return _skip_header_rows(lines, delimiter, start), True
        elif line == start + 1 and not any(cells) and (len(cells) == 1 or _is_title(heading)):
            start = line  # a blank line or the gap under a title; other empty rows are data
    else:
        raise ValueError("holds no numbers")

    data = [text for text in lines[line - 1 :] if text.strip()]
    starts = [[*text.replace('"', "").split(delimiter, 2), ""] for text in data]
    column, second_column = ([row[k].strip() for row in starts] for k in (0, 1))
    if not cells[0] and _counts_from(0, cells[1:]) and _counts_from(0, column[1:]):
        return line, True  # what pandas writes by default
    second_row = next(split_cells(data[1:2], delimiter), (0, []))[1]
    header = [] if _is_title(heading) else heading

    edges = cells[1:], column[1:]
    if not cells[0] and max(map(len, edges)) >= _MIN_LABELS and all(map(_steps, edges)):
        raise ValueError(
            f"line {line} and column 1 look like row and column labels, as in a pivot table; "
            "remove them, or if they are data, write nan in the empty corner"
        )
    has_decimals = any(re.search("[.,]", cell) for cell in second_row + second_column)
    if second_row and _could_be_labels(
        cells[not cells[0] :], second_row, has_decimals or not cells[0]
    ):
        raise ValueError(f"line {line} looks like column labels, as pandas writes; {_IF_DATA}")
    # R leaves the row labels' own heading out.
    is_named = header and (LABEL_HEADINGS.fullmatch(header[0]) or len(header) == len(cells) - 1)
    if len(cells) > 1 and (
        (is_named and not re.search("[.,]", cells[0]))
        or (header and _could_be_labels(column, [], _steps(column) == {1}))
        or _could_be_labels(column[not cells[0] :], second_column, has_decimals or bool(header))
    ):
        raise ValueError(f"column 1 looks like row labels; {_IF_DATA}")
    return start, False


def _skip_header_rows(lines: list[str], delimiter: str, start: int) -> int:
    """pandas writes a row for each level of the columns, and then one that names the row labels."""
    rows = list(islice(split_cells(lines, delimiter, start), _MAX_LEVELS))
    if not rows:
        raise ValueError("holds no numbers")
    # Rows that are labelled by numbers or dates are data.
    leading = list(takewhile(lambda row: not re.match(r"-?\d", row[1][0]), rows))
    is_naming = [bool(cells[0]) and len(cells) > 1 and not any(cells[1:]) for _, cells in leading]
    if len(leading) < len(rows):
        if not any(cells[0] for _, cells in leading) or is_naming[-1]:
            return start + len(leading)
    elif leading[0][1][0] and (is_naming[0] or not any(is_naming)):
        return start
    raise ValueError(
        f"line {start + 1} looks like a second header row, as pandas writes; remove it, or if it "
        "is data, remove the labels"
    )


def _is_title(cells: list[str]) -> bool:
    return sum(map(bool, cells)) == 1


def _counts_from(first: int, cells: list[str]) -> bool:
    return bool(cells) and all(cell == str(n) for n, cell in enumerate(cells, first))


def _steps(cells: list[str]) -> set[float]:
    """The steps between numbers that only rise, or only fall."""
    with suppress(ValueError):
        steps = {b - a for a, b in pairwise(float(cell.replace(",", ".")) for cell in cells)}
        if all(step > 0 for step in steps) or all(step < 0 for step in steps):
            return steps
    return set()


def _could_be_labels(edge: list[str], inner: list[str], set_apart: bool) -> bool:
    """Whether a first row or column is whole numbers in even steps, unlike the next one."""
    if len(edge) < _MIN_LABELS or not all(map(str.isdecimal, edge)) or len(_steps(edge)) != 1:
        return False
    is_ramp = all(map(str.isdecimal, inner)) and len(_steps(inner)) == 1
    return _counts_from(0, edge) or (not is_ramp and (set_apart or len(edge) >= _LONG_RUN))


def _rectangle(rows: Rows, labelled: bool) -> Rows:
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
