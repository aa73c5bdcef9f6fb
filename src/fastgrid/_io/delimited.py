"""Cells and numbers in delimited text."""

import csv
import math
import re
from collections.abc import Iterator

import numpy as np

from fastgrid._io.dataset import Array

WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(["", "na", "n/a", "#n/a", "nan"], math.nan)
# Wider than what `float` takes, so that a row of "12%" or "#DIV/0!" is never skipped as a header.
NUMERIC = re.compile(
    r"[-+(\u2212$€£]*[.,]?\d[\d.,'\s]*(e[-+]?\d+)?[%)$€£]?|[-+]?inf|true|false|#[\w/]+[!?]|null",
    re.I,
)
_COMMENT = re.compile(r'^"?#+ .*| +# [^,;\t\n]*$', re.M)
_EMPTY = re.compile(r'[\s,;"]*')
LABEL_HEADINGS = re.compile(
    r"#|f?id|objectid|index|row|no\.?|year|month|day|date|time|unnamed: 0", re.I
)

Rows = list[tuple[int, list[str]]]  # each with its line number


def delimiter_of(line: str) -> str | None:
    unquoted = re.sub('"[^"]*"', "", line)
    return next((mark for mark in "\t;," if mark in unquoted), None)


def split_lines(text: str) -> tuple[list[str], str]:
    """The lines, with comments blanked, and the delimiter of their cells."""
    lines = (_COMMENT.sub("", text) if "# " in text else text).split("\n")
    while lines and _EMPTY.fullmatch(lines[-1]):
        lines.pop()
    if not lines:
        raise ValueError("holds no numbers")
    # The last line is data, whereas the first may be a title with any punctuation.
    last = re.sub(r'"[^"]*"', "x", lines[-1])
    delimiter = delimiter_of(last)
    if delimiter is None and len(last.split()) > 1:
        return ["\t".join(line.split()) for line in lines], "\t"
    return lines, delimiter or ","


def split_cells(
    lines: list[str], delimiter: str, start: int = 0, quotechar: str | None = '"'
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        lines[start:], delimiter=delimiter, quotechar=quotechar, skipinitialspace=True
    )
    try:
        for cells in reader:
            yield start + reader.line_num, [cell.strip() for cell in cells] or [""]
    except csv.Error as error:
        raise ValueError(f"line {start + reader.line_num}: {error}") from error


def numbers(rows: Rows, delimiter: str) -> Array:
    """The cells as float64. Those with no delimiter are a workbook's, whose mark is a point."""
    text = [""] * rows[-1][0]
    for line, cells in rows:
        text[line - 1] = " ".join(cells)
    decimal = decimal_mark("\n".join(text), "," if delimiter == ";" else ".") if delimiter else "."

    def number(line: int, cell: str) -> float:
        try:
            return float(cell.replace(decimal, "."))
        except ValueError:
            if cell.lower() not in WORDS:
                raise ValueError(f"line {line}: {cell[:40]!r} is not a number") from None
            return WORDS[cell.lower()]

    return np.array([[number(line, cell) for cell in cells] for line, cells in rows])


def decimal_mark(text: str, usual: str) -> str:
    """The one mark that numbers between spaces use, unless it could be separating thousands."""
    unusual = "," if usual == "." else "."
    mark = unusual if unusual in text else usual
    if mark not in text:
        return mark
    thousands = rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}(?!\S)"
    is_decimal = re.search(rf"(?<!\S)(?!{thousands})[^\s{mark}]*+[{mark}]", text)
    # Without whole numbers beside them, numbers such as 1.250 are what "%.3f" gives.
    if (mark == unusual and (usual in text or not is_decimal)) or (
        not is_decimal and re.search(r"(?<!\S)[-+]?\d++(?!\S)", text)
    ):
        before, after = text.split(mark, 1)
        line, cell = before.count("\n") + 1, re.split(r"\s", before[-20:])[-1] + mark + after[:3]
        raise ValueError(
            f"line {line}: the {mark!r} in {cell!r} could mark decimals or thousands; save numbers "
            f"with no thousands separator, and with {usual!r} and decimals in every cell or in none"
        )
    return mark
