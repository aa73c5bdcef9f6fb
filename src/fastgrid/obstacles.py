"""Obstacles: how far can one get by removing at most so many?

Moves go to the four neighbours. A non-zero cell is an obstacle, and each one on a path costs 1,
both ends included. `walls` marks cells that can never be entered.
"""

import math
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgrid._obstacles import bfs, terrain
from fastgrid._obstacles.farthest_pair import find_pair
from fastgrid._runtime.buffer import Buffer
from fastgrid._validation import as_array, as_cells, as_count, as_flags, as_workers, same_shape

UNREACHABLE: Final = 2**31 - 1
"""The cost of a cell out of reach. It is the largest int32, so `costs <= t` is always right."""


class Route(NamedTuple):
    """A path, and the obstacles on it: each an (n, 2) array of cells, from start to goal."""

    cells: NDArray[np.int64]
    removed: NDArray[np.int64]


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
    sources : (row, col), or a sequence of them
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
    cells = as_cells(sources, "sources", blocked.shape)
    budget = None if budget is None else as_count(budget, "budget")
    costs = np.full(blocked.shape, UNREACHABLE, np.int32)
    if len(cells):
        bfs.fill_costs(
            terrain.Terrain(Buffer(blocked), barred), Buffer(cells), budget, Buffer(costs)
        )
    return costs


def removal_route(
    obstacles: ArrayLike, start: ArrayLike, goal: ArrayLike, *, walls: ArrayLike | None = None
) -> Route | None:
    """The path with the fewest removals and, among those, the fewest steps.

    Parameters
    ----------
    obstacles, walls
        As for `removal_costs`.
    start, goal : (row, col)
        The two ends.

    Returns
    -------
    Route or None
        None if walls part the two ends.

    Raises
    ------
    ValueError
        As for `removal_costs`.

    Examples
    --------
    >>> removal_route([[0, 1, 0], [0, 1, 1]], (1, 0), (0, 2)).removed
    array([[0, 1]])
    """
    blocked, barred = _map(obstacles, walls)
    ends = _cell(start, "start", blocked.shape), _cell(goal, "goal", blocked.shape)
    found = bfs.find_route(terrain.Terrain(Buffer(blocked), barred), *ends)
    if found is None:
        return None
    cells = np.frombuffer(found, np.int64).reshape(-1, 2)
    return Route(cells, cells[blocked[cells[:, 0], cells[:, 1]]])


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


def _map(obstacles: ArrayLike, walls: ArrayLike | None) -> tuple[NDArray[np.bool_], Buffer | None]:
    array = as_array(obstacles, "obstacles")
    terrain.check_size(*array.shape)
    blocked = np.ascontiguousarray(as_flags(array, "obstacles"))
    if walls is None:
        return blocked, None
    array = as_array(walls, "walls")
    same_shape(array, "walls", blocked.shape)
    return blocked, Buffer(np.ascontiguousarray(as_flags(array, "walls")))


def _cell(value: ArrayLike, name: str, shape: tuple[int, ...]) -> tuple[int, int]:
    cells = as_cells(value, name, shape)
    if len(cells) != 1:
        raise ValueError(f"{name} must be one cell, (row, col)")
    row, col = cells[0].tolist()
    return row, col
