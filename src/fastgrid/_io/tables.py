"""Tables of cells, as spreadsheets, pandas and R save them and as people type them."""

import csv
import re
import string
from pathlib import Path

import numpy as np

from fastgrid._io.dataset import Array, RasterDataset, gathered
from fastgrid._io.delimited import Row, decimal_mark, numbers, split_lines, split_rows
from fastgrid._io.errors import check_size
from fastgrid._io.labels import find_data
from fastgrid._io.movingai import parse_rows
from fastgrid._io.picture import Contents, from_obstacles
from fastgrid._io.points import find_header, first_rows
from fastgrid._limits import MAX_CELLS

# A first row of letters, dots and hashes, and after it no digit or delimiter.
_LETTER_MAP = re.compile(r"\s*(?P<first>[#.A-Za-z]{2,}+)(?: *+\n[^\d,;/]*| *+)")
_FREE_LETTERS = b"." + string.ascii_uppercase.encode()
_DIGIT_ROWS = re.compile(r"(?P<first>[01]{2,}+)(?: *\n\s*[01]++)*+")  # such as 00101


def read(path: Path) -> Contents:
    """Numbers as float64, with NaN for missing cells; or a map in characters."""
    text = path.read_text(encoding="utf-8-sig")
    letter_map = _LETTER_MAP.fullmatch(text)
    if letter_map and re.search("[#.]", text):
        width = len(letter_map["first"])
        return from_obstacles(parse_rows(text.split("\n"), width, free=_FREE_LETTERS, blocked=b"#"))

    lines, delimiter = split_lines(text)
    if header := find_header(first_rows(lines, delimiter)):
        raise ValueError(f"line {header.line} names coordinates, so it holds points, and no grid")
    # In a CSV, rows such as 101 are a column of numbers, unless one has a leading zero.
    body = "\n".join(lines).strip()
    digit_rows = _DIGIT_ROWS.fullmatch(body)
    if digit_rows and (path.suffix.lower() == ".txt" or re.search(r"^0\d", body, re.M)):
        width = len(digit_rows["first"])
        return RasterDataset([parse_rows(lines, width, free=b"0", blocked=b"1")])
    return RasterDataset([_read_numbers(lines, delimiter)])


def write(path: Path, contents: Contents) -> None:
    """Write every digit, and "nan" for a missing cell so that no row or column looks empty."""
    check_size(contents.shape, MAX_CELLS)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerows(row.tolist() for row in gathered(contents.bands[0]))


def _read_numbers(lines: list[str], delimiter: str) -> Array:
    start, has_row_labels = find_data(lines, delimiter)
    if not has_row_labels and delimiter != ";" and delimiter in lines[-1]:
        table = _read_plain_numbers(lines, delimiter, start)
        if table is not None:
            return table
    rows = list(split_rows(lines, delimiter, start))
    table = numbers(_rectangle(rows, first_col=1 if has_row_labels else 0), delimiter)
    if not table.size:
        raise ValueError("holds labels, but no numbers")
    return table


def _read_plain_numbers(lines: list[str], delimiter: str, start: int) -> Array | None:
    """Read at the speed of C. None means that the cells must be read or explained one by one."""
    try:
        table = np.loadtxt(lines[start:], delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return None
    spaced = "\n" * start + "\n".join(lines[start:]).replace(",", " ")
    decimal_mark(spaced, ".")  # This refuses points that could separate thousands.
    return table


def _rectangle(rows: list[Row], first_col: int) -> list[Row]:
    """Drop blank lines and empty columns at the end, and check that the rows match."""
    if any(len(row.cells) > 1 for row in rows):  # In a single column, a blank line is a cell.
        rows = [row for row in rows if row.cells != [""]]
    width = len(rows[0].cells)
    for line, cells in rows:
        if len(cells) != width:
            raise ValueError(
                f"line {line} has {len(cells)} cells, but line {rows[0].line} has {width}"
            )
    while width > first_col + 1 and not any(row.cells[width - 1] for row in rows):
        width -= 1
    return [Row(line, cells[first_col:width]) for line, cells in rows]
