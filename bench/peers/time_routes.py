"""Queries as a game makes them, against A* libraries whose maps are prepared beforehand.

FASTGRID_MAPS may name Moving AI maps, between the system's path separators, to join the generated.
"""

import math
import os
from functools import partial
from pathlib import Path

import answers
import numpy as np
from optional import Optional
from points import sweep
from scipy import ndimage

from fastgrid import removal_route
from fastgrid._io import formats

pyastar2d = Optional("pyastar2d")
tcod = Optional("tcod.path")

FILES = {
    Path(name).stem: Path(name)
    for name in os.environ.get("FASTGRID_MAPS", "").split(os.pathsep)
    if name
}


def maze(side, rng):
    """Long winding corridors, dug depth first."""
    blocked = np.ones((side, side), bool)
    blocked[1, 1] = False
    trail = [(1, 1)]
    draws = iter(rng.random(side * side))
    while trail:
        row, col = trail[-1]
        near = [(row - 2, col), (row + 2, col), (row, col - 2), (row, col + 2)]
        undug = [cell for cell in near if min(cell) > 0 and max(cell) < side and blocked[cell]]
        if not undug:
            trail.pop()
            continue
        cell = undug[int(next(draws) * len(undug))]
        blocked[cell] = False
        blocked[(row + cell[0]) // 2, (col + cell[1]) // 2] = False
        trail.append(cell)
    return blocked


def rooms(side, rng):
    """Squares of 16 cells, with a door in most walls."""
    rows, cols = np.indices((side, side))
    doors = rng.integers(1, 20, (2, side // 16, side // 16)).repeat(16, 1).repeat(16, 2)
    walls_across = (rows % 16 == 0) & (cols % 16 != doors[0])
    walls_down = (cols % 16 == 0) & (rows % 16 != doors[1])
    return walls_across | walls_down


def city(side, rng):
    blocked = np.zeros((side, side), bool)
    buildings = rng.integers([0, 0, 6, 6], [side, side, 30, 30], (side**2 // 800, 4))
    for top, left, rows, cols in buildings:
        blocked[top : top + rows, left : left + cols] = True
    return blocked


def scattered(side, rng):
    return rng.random((side, side)) < 0.25


KINDS = {kind.__name__: kind for kind in (maze, rooms, city, scattered)}
MAPS = {"kind": [*KINDS, *FILES], "side": [512, 1024], "diagonal": [False, True]}


def make(kind, side, rng):
    """A map, and the cells of its largest free region."""
    blocked = (
        formats.read(FILES[kind], [".map"]).band() > 0 if kind in FILES else KINDS[kind](side, rng)
    )
    labels = ndimage.label(~blocked)[0]
    return blocked, labels == np.bincount(labels[labels > 0]).argmax()


def race_queries(race, group, blocked, queries, diagonal, at_least):
    astar = tcod.AStar((~blocked).astype(np.int8), diagonal=2**0.5 * diagonal)
    weights = np.where(blocked, np.float32("inf"), np.float32(1))
    peers = {"tcod": lambda: [len(astar.get_path(*start, *goal)) for start, goal in queries]}
    if not diagonal:
        peers["pyastar2d"] = lambda: [
            len(pyastar2d.astar_path(weights, *ends)) - 1 for ends in queries
        ]

    def ours():
        return [removal_route(blocked, *ends, diagonal=diagonal) for ends in queries]

    def agree(routes, steps):
        if diagonal:  # tcod cuts corners, so its routes may be shorter
            lengths = [answers.shortest(blocked, *ends, diagonal) for ends in queries[:12]]
            is_shortest = np.allclose([route.length for route in routes[:12]], lengths, rtol=1e-9)
            return is_shortest and min(steps) > 0 and not any(len(each.removed) for each in routes)
        return [route.length for route in routes] == steps

    race(group, ours, peers, agree, at_least=at_least)


def is_real(kind, side, *rest):
    return kind in KINDS or side == 512


@sweep(lambda kind, side, diagonal: side == 512, is_real, **MAPS)
def time_short(race, rng, kind, side, diagonal):
    blocked, region = make(kind, side, rng)
    cells = np.argwhere(region)
    queries = []
    while len(queries) < 100:
        start = cells[rng.integers(len(cells))]
        goal = (start + rng.integers(-1, 2, 2) * rng.integers(1, 40, 2)).clip(0, len(blocked) - 1)
        ends = tuple(start.tolist()), tuple(goal.tolist())
        if region[ends[1]] and 0 < removal_route(blocked, *ends).length <= 60:
            queries.append(ends)
    race_queries(race, "removal_route, up to 60 steps", blocked, queries, diagonal, 1.5)


@sweep(lambda kind, side, diagonal: side == 512 and kind == "rooms", is_real, **MAPS)
def time_all_lengths(race, rng, kind, side, diagonal):
    blocked, region = make(kind, side, rng)
    queries = [
        tuple(map(tuple, ends)) for ends in rng.choice(np.argwhere(region), (12, 2)).tolist()
    ]
    race_queries(race, "removal_route, all lengths", blocked, queries, diagonal, 3)


@sweep(
    lambda kind, diagonal, budget: budget == 3 and not diagonal,
    kind=list(KINDS),
    diagonal=[False, True],
    budget=[0, 1, 3, 20],
)
def time_budget(race, rng, kind, diagonal, budget):
    """Against k + 1 searches for a goal in a copy of the map, behind a wall. A goal that is merely
    walled in would be refused at once."""
    blocked, region = make(kind, 512, rng)
    start, goal = map(tuple, np.argwhere(region)[[0, -1]].tolist())
    twice = np.vstack([blocked, blocked[:1], blocked])
    walls = np.zeros_like(twice)
    walls[512] = True
    ours = partial(removal_route, blocked, start, goal, diagonal=diagonal, budget=budget)
    failing = partial(
        removal_route, twice, start, (goal[0] + 513, goal[1]), diagonal=diagonal, walls=walls
    )
    peers = {"a failed search": failing}

    def agree(route, nothing):
        is_shortest = math.isclose(
            route.length, answers.shortest(blocked, start, goal, diagonal, budget)
        )
        return is_shortest and blocked[*route.cells.T].sum() <= budget and nothing is None

    race("removal_route, a budget of k", ours, peers, agree, at_most=1, scale=budget + 1)


@sweep(lambda budget: budget == 100, budget=[10, 30, 100, 300, 10**6])
def time_large_budget(race, rng, budget):
    blocked = rng.random((1000, 1000)) < 0.4
    unbound = partial(removal_route, blocked, (0, 0), (999, 999), diagonal=True)

    def agree(route, fewest):
        if route is None:
            return len(fewest.removed) > budget
        return len(route.removed) <= budget and route.length <= fewest.length

    ours = partial(unbound, budget=budget)
    race("removal_route, a large budget", ours, {"no budget": unbound}, agree, at_most=10)
