"""Starting sites for a wide disk, from a search on coarser cells.

A move costs time in proportion to the square of the radius in cells. So the grid is summed into
larger cells, the whole search is run on those, and its sites are then only adjusted on the fine
grid.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats
from fastgrid._runtime.buffer import Buffer
from fastgrid._sites.cover.rounding import coverage, search
from fastgrid._sites.disk import Cell, Outline
from fastgrid._sites.runs import Indices

# The coarse radius, in cells, is this times the square root of the fine one. The coarse search and
# the adjustment then cost about the same.
COARSE_REACH = 1.6
LEAST_REACH = 16  # A smaller fine radius counts as this, so that a coarse disk is still round.
LEAST_SAVING = 9  # A coarse search is repaid if it has this many times fewer places.
LEAST_SHARING = 3  # fine cells that must share the weight of a typical coarse one


def coarse_starts(
    disk: Outline, weights: Floats, allowed: NDArray[np.bool_], count: int, workers: int | None
) -> list[Cell]:
    """Allowed cells to start from, or none if a coarse search would save little or lose much."""
    if count < 2:  # One site is found exactly, and quickly.
        return []
    coarse = disk.coarsened(COARSE_REACH * math.sqrt(max(disk.reach[0], LEAST_REACH)))
    if LEAST_SAVING * math.prod(coarse.shape) > allowed.size:
        return []

    row_edges = _edges(disk.shape[0], coarse.shape[0])
    col_edges = _edges(disk.shape[1], coarse.shape[1])
    coarse_allowed = _binned(allowed, np.logical_or, row_edges, col_edges)
    if LEAST_SAVING * np.count_nonzero(coarse_allowed) > np.count_nonzero(allowed):
        return []
    coarse_weights = _binned(weights, np.add, row_edges, col_edges)
    if not _is_shared(coarse_weights, weights):
        return []

    places = coverage.Cells(Buffer(coarse_weights), Buffer(coarse_allowed), coarse.geometry)
    starts = []
    for site in search(places, coarse_weights, min(count, coarse_weights.size), workers):
        top, bottom = row_edges[site.row : site.row + 2].tolist()
        left, right = col_edges[site.col : site.col + 2].tolist()
        row, col = _most_central(allowed[top:bottom, left:right])
        starts.append((top + row, left + col))
    return starts


def _edges(fine: int, coarse: int) -> Indices:
    """Where each coarse cell of an axis starts, in fine cells, and where the last one ends."""
    return np.arange(coarse + 1) * fine // coarse


def _binned(
    cells: NDArray[Any], join: np.ufunc, row_edges: Indices, col_edges: Indices
) -> NDArray[Any]:
    rows = np.array([join.reduce(strip) for strip in np.split(cells, row_edges[1:-1])])
    return join.reduceat(rows, col_edges[:-1], axis=1)


def _is_shared(coarse: Floats, fine: Floats) -> bool:
    """Whether the weight of a coarse cell is spread over several fine ones.

    Among lone villages it is not, and there a plan depends on just where each village is. Joining
    n equal weights multiplies the sum of their squares by n, so that sum tells.
    """
    with np.errstate(over="ignore"):
        coarse_squares = np.einsum("ij,ij", coarse, coarse)
        fine_squares = np.einsum("ij,ij", fine, fine)
        return bool(coarse_squares > LEAST_SHARING * fine_squares)


def _most_central(allowed: NDArray[np.bool_]) -> Cell:
    """The allowed cell that is nearest to the mean of them all."""
    cells = np.argwhere(allowed)
    squared_distances = np.square(cells - cells.mean(axis=0)).sum(axis=1)
    row, col = cells[squared_distances.argmin()].tolist()
    return row, col
