"""Obstacles: how far can one get by removing at most so many?

Moves go to the four neighbours, or for a route the eight. A non-zero cell is an obstacle, and each
one on a path costs 1, both ends included. `walls` marks cells that can never be entered.
"""

import math
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgrid._arguments import xarray
from fastgrid._arguments.arrays import (
    Raster,
    as_cells,
    as_flags,
    as_grid,
    as_layer,
    as_raster,
    is_native,
    loaded,
)
from fastgrid._arguments.scalars import as_count, as_workers
from fastgrid._obstacles import bfs, routes, terrain
from fastgrid._obstacles.farthest_pair import find_pair
from fastgrid._runtime.buffer import Buffer

UNREACHABLE: Final = 2**31 - 1
"""The cost of a cell out of reach. It is the largest int32, so `costs <= t` is always right."""

_CELL = np.dtype((np.int64, 2))
_INTS = (int, np.int64, np.int32)


class Route(NamedTuple):
    """A path, and the obstacles on it: each an (n, 2) array of cells, from start to goal."""

    cells: NDArray[np.int64]
    removed: NDArray[np.int64]

    @property
    def length(self) -> float:
        """1 for each straight step, and the root of 2 for each diagonal one."""
        diagonals = int(np.diff(self.cells, axis=0).all(axis=1).sum())
        return len(self.cells) - 1 - diagonals + diagonals * math.sqrt(2)


class Pair(NamedTuple):
    """Two cells, and the straight-line distance between their centres."""

    start: tuple[int, int]
    end: tuple[int, int]
    distance: float


def removal_costs(
    obstacles: ArrayLike,
    sources: ArrayLike,
    *,
    budget: int | None = None,
    walls: ArrayLike | None = None,
) -> NDArray[np.int32]:
    """The fewest removals that join each cell to a source.

    Parameters
    ----------
    obstacles : array_like, 2-D
        Non-zero is an obstacle, which costs 1 to cross, start on or end on. NaN is an error.
    sources : (row, col), a sequence of them, or a boolean mask
        A source on a wall reaches nothing.
    budget : int, optional
        Search no further than this cost.
    walls : array_like, optional
        Non-zero where a cell can never be entered.

    Returns
    -------
    ndarray of int32
        `UNREACHABLE` behind walls and beyond the budget.

    Raises
    ------
    ValueError
        If a map holds NaN, the maps differ in shape, or a source is off the grid.

    Examples
    --------
    >>> removal_costs([[0, 1, 0, 1]], (0, 0))
    array([[0, 1, 1, 2]], dtype=int32)
    """
    blocked, barred = _map(obstacles, walls)
    if as_raster(sources, "sources").dtype == bool:
        mask = as_layer(sources, "sources", obstacles, blocked.shape)
        sources = np.argwhere(_flags(mask, "sources"))
    cells = as_cells(sources, "sources", blocked.shape)
    budget = None if budget is None else as_count(budget, "budget")
    costs = np.full(blocked.shape, UNREACHABLE, np.int32)
    if len(cells):
        bfs.fill_costs(
            terrain.Terrain(Buffer(blocked), barred), Buffer(cells), budget, Buffer(costs)
        )
    return costs.T if xarray.is_turned(obstacles) else costs


def removal_route(
    obstacles: ArrayLike,
    start: ArrayLike,
    goal: ArrayLike,
    *,
    walls: ArrayLike | None = None,
    diagonal: bool = False,
    budget: int | None = None,
) -> Route | None:
    """The route with the fewest removals and then the shortest, or the shortest within a budget.

    Among equal routes it takes one that looks straight. On a bool or integer map, only the part
    that the search reaches is read.

    Parameters
    ----------
    obstacles, walls
        As for `removal_costs`.
    start, goal : (row, col)
        The two ends.
    diagonal : bool
        Allow diagonal steps, of length √2, where both cells beside the step are free.
    budget : int, optional
        Take the shortest route that removes at most so many, and then the fewest.

    Returns
    -------
    Route or None
        None if walls part the two ends, or no route is within the budget.

    Raises
    ------
    ValueError
        As for `removal_costs`.

    Examples
    --------
    >>> zigzag = [[0, 0, 0], [1, 1, 0], [0, 0, 0], [0, 1, 1], [0, 0, 0]]
    >>> removal_route(zigzag, (0, 0), (4, 2)).length
    10.0
    >>> removal_route(zigzag, (0, 0), (4, 2), budget=1).length
    6.0
    """
    blocked, barred = _map(obstacles, walls, whole=False)
    ends = _cell(start, "start", blocked.shape), _cell(goal, "goal", blocked.shape)
    budget = None if budget is None else as_count(budget, "budget")
    found = routes.find_route(Buffer(blocked), barred, *ends, diagonal, budget)
    return found and Route(np.frombuffer(found[0], _CELL), np.frombuffer(found[1], _CELL))


def farthest_pair(
    obstacles: ArrayLike, budget: int, *, walls: ArrayLike | None = None, workers: int | None = None
) -> Pair:
    """The two cells farthest apart that at most `budget` removals can join.

    The answer is exact, and the same pair on every CPU and for any `workers`. The work is about
    cells * budget, or one search if the budget joins the map's own farthest cells.

    Parameters
    ----------
    obstacles, walls
        As for `removal_costs`.
    budget : int
        The most obstacles that the path between the two may hold.
    workers : int, optional
        Threads; by default, the CPUs that the process may use.

    Returns
    -------
    Pair
        The two cells, and the straight-line distance between them.

    Raises
    ------
    ValueError
        If every cell is a wall, or an obstacle with a budget of 0.

    Examples
    --------
    >>> farthest_pair([[0, 1, 0, 0, 1, 1]], 1)
    Pair(start=(0, 0), end=(0, 3), distance=3.0)
    """
    blocked, barred = _map(obstacles, walls)
    squared, start, end = find_pair(
        Buffer(blocked), barred, as_count(budget, "budget"), as_workers(workers)
    )
    return Pair(start, end, math.sqrt(squared))


def _map(
    obstacles: ArrayLike, walls: ArrayLike | None, whole: bool = True
) -> tuple[NDArray[Any], Buffer | None]:
    grid = as_grid(obstacles, "obstacles", zero_is_data=True)
    terrain.check_size(*grid.shape)
    if walls is None:
        return _flags(grid, "obstacles", whole), None
    barred = as_layer(walls, "walls", obstacles, grid.shape)
    return _flags(grid, "obstacles", whole), Buffer(_flags(barred, "walls", whole))


def _flags(grid: Raster, name: str, whole: bool = True) -> NDArray[Any]:
    """Integers need no check, so a search that may not read them `whole` takes them as they lie."""
    array = loaded(grid, name)
    if not whole and type(array) is np.ndarray and array.dtype.kind != "f" and is_native(array):
        return array
    return np.ascontiguousarray(as_flags(array, name))


def _cell(value: Any, name: str, shape: tuple[int, ...]) -> tuple[int, int]:
    if type(value) is tuple and len(value) == 2:  # NumPy's checks would outlast a short search
        row, col = value
        if (
            type(row) in _INTS
            and type(col) in _INTS
            and 0 <= row < shape[0]
            and 0 <= col < shape[1]
        ):
            return int(row), int(col)
    cells = as_cells(value, name, shape)
    if len(cells) != 1:
        raise ValueError(f"{name} must be one cell, (row, col)")
    row, col = cells[0].tolist()
    return row, col
