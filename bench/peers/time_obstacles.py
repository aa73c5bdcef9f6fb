import math
from functools import partial

import answers
import numpy as np
import scipy.sparse
from families import FAMILIES, scattered
from optional import Optional
from points import sweep

from fastgrid import UNREACHABLE, farthest_pair, removal_costs, removal_route

dijkstra3d = Optional("dijkstra3d")

SHAPE = (997, 1003)
CORNER = (SHAPE[0] - 1, SHAPE[1] - 1)
# dijkstra3d takes a cost of 0 for a wall, so a free cell costs this. A route of a million steps
# then costs under one removal.
STEP = 2.0**-20
WALLED = {"family": list(FAMILIES), "walls": [0, 0.1]}


def usual(family, walls=0, *rest):
    return family in ("random 0.45", "random 0.8", "maze", "round room", "rings") and not walls


def make(rng, family, walls, shape=SHAPE):
    """A map, its walls, and the weights that dijkstra3d needs."""
    obstacles = FAMILIES[family](shape, rng)
    weights = np.where(obstacles, np.float32(1), np.float32(STEP))
    barred = None
    if walls:
        barred = rng.random(shape) < walls
        barred[:3, :3] = barred[-3:, -3:] = False
        weights[barred] = np.inf
    return obstacles, barred, np.asfortranarray(weights)


def field(weights):
    return {"a field": partial(dijkstra3d.distance_field, weights, (0, 0), connectivity=4)}


@sweep(usual, **WALLED)
def time_costs(race, rng, family, walls):
    obstacles, barred, weights = make(rng, family, walls)

    def agree(costs, theirs):
        reached = costs < UNREACHABLE
        return np.array_equal(costs[reached] - obstacles[0, 0], np.floor(theirs[reached]))

    ours = partial(removal_costs, obstacles, (0, 0), walls=barred)
    race("removal_costs", ours, field(weights), agree, at_least=8, mean=12)


@sweep(usual, **WALLED)
def time_route(race, rng, family, walls):
    obstacles, barred, weights = make(rng, family, walls)
    peer = partial(dijkstra3d.dijkstra, weights, (0, 0), CORNER, connectivity=4, bidirectional=True)

    def agree(route, cells):
        """The peer's float32 costs at times lose a removal."""
        is_near = obstacles[*cells.T].sum() <= len(route.removed) + 1
        return is_near and answers.is_best_route(route, obstacles, (0, 0), CORNER, barred)

    ours = partial(removal_route, obstacles, (0, 0), CORNER, walls=barred)
    race("removal_route", ours, {"dijkstra3d.dijkstra": peer}, agree, at_least=4)


@sweep(search=["route", "costs"])
def time_near(race, rng, search):
    """The peer is one pass over the map that writes an int32 a cell."""
    obstacles = scattered(0.6, SHAPE, rng)
    ours = {
        "route": lambda: len(removal_route(obstacles, (500, 500), (510, 510)).removed),
        "costs": lambda: removal_costs(obstacles, (500, 500), budget=12)[510, 510],
    }[search]
    expected = answers.removals(obstacles, (500, 500))[0][510, 510]
    peers = {"one pass": partial(obstacles.astype, np.int32)}
    race("near routes and small budgets", ours, peers, lambda cost, _: cost == expected, at_most=3)


@sweep(usual, **WALLED, budget=[3, 30, 200])
def time_pair(race, rng, family, walls, budget):
    obstacles, barred, weights = make(rng, family, walls)
    race(
        "farthest_pair, T = 200" if budget == 200 else "farthest_pair, T ≤ 30",
        partial(farthest_pair, obstacles, budget, walls=barred),
        field(weights),
        lambda pair, _: answers.is_farthest_from_its_start(pair, obstacles, budget, barred),
        at_most=20 if budget == 200 else 4,
    )


@sweep(
    lambda density, budget: budget == 3,
    lambda density, budget: density < 1 or budget > 0,
    density=[0, 0.2, 0.4, 0.6, 0.8, 0.95, 1],
    budget=[0, 1, 3, 10, 30],
)
def time_small_pair(race, rng, density, budget):
    obstacles = scattered(density, (30, 30), rng)
    cells = np.indices(obstacles.shape).reshape(2, -1).T
    gaps = cells[:, None] - cells
    squared = (gaps**2).sum(axis=2)
    costs = obstacles.ravel()
    graph = scipy.sparse.csr_array((abs(gaps).sum(axis=2) == 1) * (costs + STEP))

    def all_pairs():
        joined = scipy.sparse.csgraph.dijkstra(graph, limit=budget + 0.5) + costs[:, None]
        return math.sqrt(squared[joined < budget + 0.5].max())

    def agree(pair, distance):
        return pair.distance == distance

    ours = partial(farthest_pair, obstacles, budget)
    race("farthest_pair, 30×30", ours, {"csgraph": all_pairs}, agree, at_least=100)


@sweep(
    lambda *point: False,
    family=["random 0.45", "random 0.8", "open", "solid", "maze"],
    search=["costs", "route", "pair"],
)
def time_scaling(race, rng, family, search):
    def call(side):
        obstacles = FAMILIES[family]((side, side), rng)
        return {
            "costs": lambda: removal_costs(obstacles, (0, 0))[-1, -1],
            "route": lambda: len(removal_route(obstacles, (0, 0), (side - 1, side - 1)).removed),
            "pair": lambda: farthest_pair(obstacles, 10),
        }[search], obstacles

    def is_right(found, obstacles):
        """By another of our searches: SciPy's would need gigabytes."""
        if search == "pair":
            joined = np.argwhere(removal_costs(obstacles, found.start, budget=10) <= 10)
            return math.isclose(np.hypot(*(joined - found.start).T).max(), found.distance)
        return found == removal_costs(obstacles, np.subtract(obstacles.shape, 1))[0, 0]

    (ours, large) = call(6325)
    (theirs, small) = call(2000)

    def agree(first, second):
        return is_right(first, large) and is_right(second, small)

    group = "obstacles, per cell at ten times the cells"
    race(group, ours, {"2000×2000": theirs}, agree, at_most=1.5, scale=10)
