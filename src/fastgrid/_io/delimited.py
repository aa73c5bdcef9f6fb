"""Cells and numbers in delimited text, for both tables of cells and tables of points."""

import csv
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastgrid._io.dataset import Array

# The words that stand for a value, in lower case.
VALUE_WORDS = {
    "true": 1.0,
    "false": 0.0,
    **dict.fromkeys(["", "na", "n/a", "#n/a", "nan"], math.nan),
}
# The headings of a column that holds the labels of the rows.
LABEL_HEADINGS = re.compile(
    r"#|f?id|objectid|index|row|no\.?|year|month|day|date|time|unnamed: 0", re.I
)
_NUMERIC = re.compile(
    r"""
    [-+(\u2212$€£]* [.,]?\d[\d.,'\s]* (e[-+]?\d+)? [%)$€£]?  # with any sign, grouping and unit
    | [-+]?inf | true | false | null
    | \#[\w/]+[!?]  # a spreadsheet's error
    """,
    re.I | re.VERBOSE,
)
_COMMENT = re.compile(r'^"?#+ .*| +# [^,;\t\n]*$', re.M)  # a whole line, or the end of one
_EMPTY = re.compile(r'[\s,;"]*')
_QUOTED = re.compile(r'"[^"]*"')
_WHOLE_NUMBER = re.compile(r"(?<!\S)[-+]?\d++(?!\S)")


class Row(NamedTuple):
    line: int  # the one on which it ends, counted from 1
    cells: list[str]


def looks_numeric(cell: str) -> bool:
    """This takes more than `float` does, so a row of "12%" or "#DIV/0!" is never a header."""
    return _NUMERIC.fullmatch(cell) is not None


def delimiter_of(line: str) -> str | None:
    unquoted = _QUOTED.sub("", line)
    for delimiter in "\t;,":
        if delimiter in unquoted:
            return delimiter
    return None


def split_lines(text: str) -> tuple[list[str], str]:
    """The lines, with comments blanked, and the delimiter of their cells."""
    if "# " in text:
        text = _COMMENT.sub("", text)
    lines = text.split("\n")
    while lines and _EMPTY.fullmatch(lines[-1]):
        lines.pop()
    if not lines:
        raise ValueError("holds no numbers")
    # The last line is data, whereas the first may be a title with any punctuation.
    last = _QUOTED.sub("x", lines[-1])
    delimiter = delimiter_of(last)
    if delimiter is None and len(last.split()) > 1:  # Spaces part the cells.
        return ["\t".join(line.split()) for line in lines], "\t"
    return lines, delimiter or ","


def split_rows(
    lines: list[str], delimiter: str, start: int = 0, quotechar: str | None = '"'
) -> Iterator[Row]:
    """The rows after the first `start` lines. A blank line has one empty cell."""
    reader = csv.reader(
        lines[start:], delimiter=delimiter, quotechar=quotechar, skipinitialspace=True
    )
    try:
        for cells in reader:
            yield Row(start + reader.line_num, [cell.strip() for cell in cells] or [""])
    except csv.Error as error:
        raise ValueError(f"line {start + reader.line_num}: {error}") from error


def cells_of(line: str, delimiter: str) -> list[str]:
    return next(split_rows([line], delimiter)).cells


def numbers(rows: list[Row], delimiter: str | None) -> Array:
    """The cells as float64. With no delimiter they are a workbook's, whose mark is a point."""
    mark = "."
    if delimiter is not None:
        lines = [""] * rows[-1].line
        for line, cells in rows:
            lines[line - 1] = " ".join(cells)
        mark = decimal_mark("\n".join(lines), usual="," if delimiter == ";" else ".")

    def number(line: int, cell: str) -> float:
        try:
            return float(cell.replace(mark, "."))
        except ValueError:
            if cell.lower() not in VALUE_WORDS:
                raise ValueError(f"line {line}: {cell[:40]!r} is not a number") from None
            return VALUE_WORDS[cell.lower()]

    return np.array([[number(line, cell) for cell in cells] for line, cells in rows])


def decimal_mark(text: str, usual: str) -> str:
    """The decimal mark of numbers between spaces. One that could separate thousands is refused."""
    unusual = "," if usual == "." else "."
    if unusual in text:
        if usual in text or not _is_surely_decimal(unusual, text):
            raise _ambiguity(text, unusual, usual)
        return unusual
    # With no whole numbers beside them, numbers such as 1.250 are just what "%.3f" gives.
    if usual in text and not _is_surely_decimal(usual, text) and _WHOLE_NUMBER.search(text):
        raise _ambiguity(text, usual, usual)
    return usual


def _is_surely_decimal(mark: str, text: str) -> bool:
    """Whether some number has the mark where it could not separate thousands."""
    thousands = rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}(?!\S)"
    return re.search(rf"(?<!\S)(?!{thousands})[^\s{mark}]*+[{mark}]", text) is not None


def _ambiguity(text: str, mark: str, usual: str) -> ValueError:
    """The error, which shows the first number that has the mark."""
    before, after = text.split(mark, 1)
    line = before.count("\n") + 1
    cell = re.split(r"\s", before[-20:])[-1] + mark + after[:3]
    return ValueError(
        f"line {line}: the {mark!r} in {cell!r} could mark decimals or thousands; save numbers "
        f"with no thousands separator, and with {usual!r} and decimals in every cell or in none"
    )
