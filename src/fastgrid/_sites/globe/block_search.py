"""The best sites of one block on the globe, from the field of all its sums.

A cell is *closed*, with -infinity in the field, if no site may stand there. Sums that came through
a transform have round-off, so they only propose a few cells, and direct sums decide among those.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, as_allowed
from fastgrid._convolve.blocks import Block
from fastgrid._runtime.buffer import Buffer
from fastgrid._sites.disk import Candidate, Cell, Query, Site
from fastgrid._sites.globe.sphere import Sphere
from fastgrid._sites.ties import Tie

DirectSum = Callable[[int, int], float]

TOLERANCE = 2e-9  # between two sums of the field, relatively, since each is good to 1e-9
RIVALS = 8  # Of the cells within TOLERANCE of the highest, the first so many are summed directly.


def close_unfit(field: Floats, block: Block, cells: NDArray[Any], allowed: Any) -> None:
    """Close the cells that are not allowed or have no sum, or by default those with no data."""
    top, left, rows, cols = block.window
    inner = slice(top, top + rows), slice(left, left + cols)
    if allowed is not None:
        field[~as_allowed(allowed[inner]) | np.isnan(field)] = -math.inf
    elif cells.dtype.kind == "f" or type(cells) is not np.ndarray:
        field[np.ma.filled(cells[inner] != cells[inner], True)] = -math.inf


def answer(
    query: Query, field: Floats, spacing: Sphere, direct_sum: DirectSum | None
) -> list[Candidate]:
    """Take sites from the field. There is no `direct_sum` if the field's own sums are direct."""
    search = _Search(query.block, field, spacing, direct_sum)
    for cell in query.taken:
        search.close_around(cell)
    found: list[Candidate] = []
    while (candidate := search.best(query.least_tie)) is not None:
        found.append(candidate)
        if len(found) == query.wanted:
            break
        search.close_around(candidate.cell)
    return found


class _Search:
    """Cells are given and returned by their rows and columns in the whole grid."""

    def __init__(
        self, block: Block, field: Floats, spacing: Sphere, direct_sum: DirectSum | None
    ) -> None:
        self.top, self.left = (span.start for span in block.inner)
        self.field = field
        self.row_peaks = field.max(axis=1)
        self.spacing = spacing
        self.direct_sum = direct_sum

    def close_around(self, cell: Cell) -> None:
        rows = self.spacing.blank(Buffer(self.field), self.top, self.left, *cell)
        self.row_peaks[rows] = self.field[rows].max(axis=1)

    def best(self, least_tie: float) -> Candidate | None:
        peak = float(self.row_peaks.max())
        if not peak > -math.inf:
            return None
        proposed = {
            *self.first_cells(1, peak),
            *self.first_cells(1, Tie(peak, least_tie).floor),
            *self.first_cells(RIVALS, peak - TOLERANCE * abs(peak)),
        }
        sites = [self.site_at(*cell) for cell in sorted(proposed)]
        highest = max(sites, key=lambda site: site.value)
        winner = Tie(highest.value, least_tie).winner(sites)
        return Candidate(winner, highest.value, (highest.row, highest.col))

    def first_cells(self, count: int, floor: float) -> list[Cell]:
        """The first `count` cells, in row order, whose sums in the field reach a floor."""
        cells: list[Cell] = []
        for row in np.flatnonzero(self.row_peaks >= floor).tolist():
            cols = np.flatnonzero(self.field[row] >= floor)[: count - len(cells)]
            cells += [(self.top + row, self.left + col) for col in cols.tolist()]
            if len(cells) == count:
                break
        return cells

    def site_at(self, row: int, col: int) -> Site:
        if self.direct_sum is None:
            return Site(row, col, float(self.field[row - self.top, col - self.left]))
        return Site(row, col, self.direct_sum(row, col))
