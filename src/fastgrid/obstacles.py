"""Obstacles: how far can one get by removing at most so many?

Moves go to the four neighbours, and a route may also be allowed diagonal ones. A non-zero cell is
an obstacle. Each one on a path costs 1, both ends included. `walls` marks cells that can never be
entered.
"""

import math
from collections.abc import Callable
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
from fastgrid._obstacles import bfs, routes
from fastgrid._obstacles.farthest_pair import find_pair
from fastgrid._obstacles.terrain import Terrain, check_size
from fastgrid._runtime.buffer import Buffer

UNREACHABLE: Final = 2**31 - 1
"""The cost of a cell out of reach. It is the largest int32, so `costs <= t` is always right."""

_CELL = np.dtype((np.int64, 2))  # a (row, col) pair, as the searches return it
_PLAIN_INTEGERS = (int, np.int64, np.int32)


class Route(NamedTuple):
    """A path, and the obstacles on it: each an (n, 2) array of cells, from start to goal."""

    cells: NDArray[np.int64]
    removed: NDArray[np.int64]

    @property
    def length(self) -> float:
        """1 for each straight step, and the root of 2 for each diagonal one."""
        steps = np.diff(self.cells, axis=0)
        diagonals = int(np.count_nonzero(steps.all(axis=1)))
        straights = len(steps) - diagonals
        return straights + diagonals * math.sqrt(2)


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
    obstacle_flags, wall_flags = _as_maps(obstacles, walls, _packed_flags)
    shape = obstacle_flags.shape
    if as_raster(sources, "sources").dtype == bool:
        mask = as_layer(sources, "sources", obstacles, shape)
        sources = np.argwhere(_packed_flags(mask, "sources"))
    cells = as_cells(sources, "sources", shape)
    budget = None if budget is None else as_count(budget, "budget")
    costs = np.full(shape, UNREACHABLE, np.int32)
    if len(cells):
        bfs.fill_costs(Terrain(obstacle_flags, wall_flags), Buffer(cells), budget, Buffer(costs))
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
        None if walls separate the two ends, or no route is within the budget.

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
    obstacle_flags, wall_flags = _as_maps(obstacles, walls, _flags_in_place)
    shape = obstacle_flags.shape
    start = _as_cell(start, "start", shape)
    goal = _as_cell(goal, "goal", shape)
    budget = None if budget is None else as_count(budget, "budget")
    found = routes.find_route(obstacle_flags, wall_flags, start, goal, diagonal, budget)
    if found is None:
        return None
    cells, removed = found
    return Route(np.frombuffer(cells, _CELL), np.frombuffer(removed, _CELL))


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
    obstacle_flags, wall_flags = _as_maps(obstacles, walls, _packed_flags)
    budget = as_count(budget, "budget")
    squared, start, end = find_pair(obstacle_flags, wall_flags, budget, as_workers(workers))
    return Pair(start, end, math.sqrt(squared))


def _as_maps(
    obstacles: ArrayLike, walls: ArrayLike | None, to_flags: Callable[[Raster, str], NDArray[Any]]
) -> tuple[Buffer, Buffer | None]:
    """Check the map of obstacles, and that of walls if there is one."""
    grid = as_grid(obstacles, "obstacles", zero_is_data=True)
    check_size(*grid.shape)
    if walls is None:
        return Buffer(to_flags(grid, "obstacles")), None
    wall_grid = as_layer(walls, "walls", obstacles, grid.shape)
    return Buffer(to_flags(grid, "obstacles")), Buffer(to_flags(wall_grid, "walls"))


def _packed_flags(grid: Raster, name: str) -> NDArray[Any]:
    """Which cells are not zero, in the form that is fastest to read whole."""
    return np.ascontiguousarray(as_flags(loaded(grid, name), name))


def _flags_in_place(grid: Raster, name: str) -> NDArray[Any]:
    """The same for a search that may read only a part. Plain integers need no check and no copy."""
    array = loaded(grid, name)
    if type(array) is np.ndarray and array.dtype.kind != "f" and is_native(array):
        return array
    return _packed_flags(array, name)


def _as_cell(value: Any, name: str, shape: tuple[int, int]) -> tuple[int, int]:
    # The usual case is checked here, as NumPy's checks would take longer than a short search.
    if type(value) is tuple and len(value) == 2:
        row, col = value
        are_integers = type(row) in _PLAIN_INTEGERS and type(col) in _PLAIN_INTEGERS
        if are_integers and 0 <= row < shape[0] and 0 <= col < shape[1]:
            return int(row), int(col)
    cells = as_cells(value, name, shape)
    if len(cells) != 1:
        raise ValueError(f"{name} must be one cell, (row, col)")
    row, col = cells[0].tolist()
    return row, col
