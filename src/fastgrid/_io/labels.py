"""Tell a table's data from its titles, its header and the labels of its rows.

Rows of words above the first number are titles and headers. An empty cell in the top left corner,
as pandas and R write it, shows that the rows have labels too. Labels that are numbers cannot always
be told from data. Such a table is refused, since a guess would shift the grid unseen.
"""

import re
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from fastgrid._io.delimited import (
    LABEL_HEADINGS,
    VALUE_WORDS,
    cells_of,
    looks_numeric,
    split_rows,
)

_MAX_LEVELS = 4  # rows of a header, after its first
_MIN_LABELS = 3  # A shorter run is too common in real data to be taken for labels.
_LONG_RUN = 5  # A run this long is too rare in real data to be taken for data.
_IF_DATA = "remove them, or if they are data, write the first with a decimal, as in 0.0"


class Layout(NamedTuple):
    start: int  # how many lines precede the data
    has_row_labels: bool


class _Edges(NamedTuple):
    """The first two rows and columns of a table, from the first line that has a number."""

    line: int
    first_row: list[str]
    second_row: list[str]
    first_col: list[str]
    second_col: list[str]


def find_data(lines: list[str], delimiter: str) -> Layout:
    start = 0
    heading: list[str] = []  # the last row of words
    width = len(cells_of(lines[-1], delimiter))
    for line, cells in split_rows(lines, delimiter):
        if any(map(looks_numeric, cells)):
            break
        if any(cell.lower() not in VALUE_WORDS for cell in cells):
            start = line
            heading = cells
            if not cells[0] and all(cells[1:]) and len(cells) == width:  # The corner is empty.
                return Layout(_skip_header_rows(lines, delimiter, start), has_row_labels=True)
        elif line == start + 1 and not any(cells) and (len(cells) == 1 or _is_title(heading)):
            start = line  # It is a blank line or the gap under a title. Other empty rows are data.
    else:
        raise ValueError("holds no numbers")

    edges = _edges_of(lines, delimiter, line, cells)
    if not cells[0] and _counts_from_zero(cells[1:]) and _counts_from_zero(edges.first_col[1:]):
        return Layout(line, has_row_labels=True)  # This is what pandas writes by default.
    _check_no_labels(edges, header=[] if _is_title(heading) else heading)
    return Layout(start, has_row_labels=False)


def _skip_header_rows(lines: list[str], delimiter: str, start: int) -> int:
    """The lines that precede the data, under a header with an empty corner.

    pandas writes a row for each level of the columns. Then it may write a row that holds only the
    name of the row labels.
    """
    rows = [row.cells for row in islice(split_rows(lines, delimiter, start), _MAX_LEVELS)]
    if not rows:
        raise ValueError("holds no numbers")
    # A row that is labelled by a number or a date is data, so only those before it are in doubt.
    doubtful = list(takewhile(lambda cells: not re.match(r"-?\d", cells[0]), rows))
    names_labels = [len(cells) > 1 and cells[0] != "" and not any(cells[1:]) for cells in doubtful]
    if len(doubtful) < len(rows):
        if not any(cells[0] for cells in doubtful) or names_labels[-1]:
            return start + len(doubtful)
    elif doubtful[0][0] and (names_labels[0] or not any(names_labels)):
        return start  # The rows are data, with words for labels.
    raise ValueError(
        f"line {start + 1} looks like a second header row, as pandas writes; remove it, or if it "
        "is data, remove the labels"
    )


def _edges_of(lines: list[str], delimiter: str, line: int, first_row: list[str]) -> _Edges:
    data = [text for text in lines[line - 1 :] if text.strip()]
    second_row = cells_of(data[1], delimiter) if len(data) > 1 else []
    first_col, second_col = [], []
    for text in data:
        first, _, rest = text.replace('"', "").partition(delimiter)
        first_col.append(first.strip())
        second_col.append(rest.partition(delimiter)[0].strip())
    return _Edges(line, first_row, second_row, first_col, second_col)


def _check_no_labels(edges: _Edges, header: list[str]) -> None:
    """Refuse a first row or column of numbers that could be labels."""
    has_empty_corner = not edges.first_row[0]
    row, col = edges.first_row, edges.first_col
    if has_empty_corner:
        row, col = row[1:], col[1:]
        if max(len(row), len(col)) >= _MIN_LABELS and _steps(row) and _steps(col):
            raise ValueError(
                f"line {edges.line} and column 1 look like row and column labels, as in a pivot "
                "table; remove them, or if they are data, write nan in the empty corner"
            )
    has_decimals = any(map(_has_decimals, edges.second_row + edges.second_col))
    stands_out = has_decimals or has_empty_corner
    if edges.second_row and _could_be_labels(row, edges.second_row, stands_out):
        raise ValueError(
            f"line {edges.line} looks like column labels, as pandas writes; {_IF_DATA}"
        )
    if len(edges.first_row) > 1 and (
        _header_suggests_labels(edges, header)
        or _could_be_labels(col, edges.second_col, stands_out=has_decimals or bool(header))
    ):
        raise ValueError(f"column 1 looks like row labels; {_IF_DATA}")


def _header_suggests_labels(edges: _Edges, header: list[str]) -> bool:
    if not header:
        return False
    # R leaves out the heading of the row labels, so its header is a cell short.
    is_named = LABEL_HEADINGS.fullmatch(header[0]) or len(header) == len(edges.first_row) - 1
    if is_named and not _has_decimals(edges.first_row[0]):
        return True
    return _could_be_labels(edges.first_col, [], stands_out=_steps(edges.first_col) == {1})


def _could_be_labels(edge: list[str], inner: list[str], stands_out: bool) -> bool:
    """Whether a first row or column is whole numbers in even steps, unlike the `inner` one.

    A short run counts only if it starts from 0, or `stands_out` from the data in some other way.
    """
    if len(edge) < _MIN_LABELS or not _is_ramp(edge):
        return False
    if _counts_from_zero(edge):
        return True
    return not _is_ramp(inner) and (stands_out or len(edge) >= _LONG_RUN)


def _is_title(cells: list[str]) -> bool:
    return len([cell for cell in cells if cell]) == 1


def _has_decimals(cell: str) -> bool:
    return "." in cell or "," in cell


def _counts_from_zero(cells: list[str]) -> bool:
    return bool(cells) and all(cell == str(k) for k, cell in enumerate(cells))


def _is_ramp(cells: list[str]) -> bool:
    """Whether the cells are whole numbers in even steps."""
    return all(map(str.isdecimal, cells)) and len(_steps(cells)) == 1


def _steps(cells: list[str]) -> set[float]:
    """The steps between numbers that only rise or only fall. Any other cells have none."""
    try:
        values = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return set()
    steps = {after - before for before, after in pairwise(values)}
    is_monotonic = all(step > 0 for step in steps) or all(step < 0 for step in steps)
    return steps if is_monotonic else set()
