"""Diagonals and budgets, against a plain Dijkstra over (cell, removals)."""

import math

import numpy as np
import plain
import pytest
from families import FAMILIES
from numpy.testing import assert_array_equal

from fastgrid import removal_costs, removal_route
from fastgrid._obstacles import routes


def check_walk(route, obstacles, walls, ends, diagonal):
    steps = abs(np.diff(route.cells, axis=0))
    assert_array_equal(route.cells[[0, -1]], ends)
    assert_array_equal(route.removed, route.cells[obstacles[*route.cells.T]])
    assert (steps.max(axis=1) == 1).all() and not walls[*route.cells.T].any()
    for (row, col), (next_row, next_col) in zip(route.cells, route.cells[1:], strict=False):
        if row != next_row and col != next_col:
            assert diagonal and not (obstacles | walls)[[row, next_row], [next_col, col]].any()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("walled", [0, 0.15])
@pytest.mark.parametrize("diagonal", [False, True])
def test_every_combination(family, walled, diagonal, rng):
    shape = (18, 35)
    obstacles, walls = FAMILIES[family](shape, rng), rng.random(shape) < walled
    start = tuple(rng.integers(shape))
    best = plain.lengths_by_removals(obstacles, start, walls, diagonal)
    for goal in [start, *map(tuple, rng.integers(shape, size=(25, 2)))]:
        options = [(round(best[goal, k], 9), k) for k in range(13) if (goal, k) in best]
        budgets = [0, 1, 2, 5, 12]
        if options:  # Otherwise the best route removes more than the plain search allows.
            budgets.append(None)
        for budget in budgets:
            if budget is None:
                within = options[:1]
            else:
                within = [(length, removals) for length, removals in options if removals <= budget]
            route = removal_route(
                obstacles, start, goal, walls=walls, diagonal=diagonal, budget=budget
            )
            assert (route and (round(route.length, 9), len(route.removed))) == min(
                within, default=None
            )
            if route:
                check_walk(route, obstacles, walls, [start, goal], diagonal)


@pytest.mark.parametrize("family", FAMILIES)
def test_long_routes_agree_with_the_costs(family, rng):
    """These outlast the trials from each end."""
    obstacles, walls = FAMILIES[family]((150, 170), rng), np.zeros((150, 170), bool)
    for start, goal in rng.integers((150, 170), size=(8, 2, 2)):
        fewest = removal_costs(obstacles, start)[*goal]
        for diagonal in False, True:
            route = removal_route(obstacles, start, goal, diagonal=diagonal)
            again = removal_route(obstacles, goal, start, diagonal=diagonal, budget=fewest)
            assert (len(route.removed), route.length) == (fewest, pytest.approx(again.length))
            check_walk(route, obstacles, walls, [start, goal], diagonal)


def blocks(shape, rng):
    """With no lone obstacles, so that the search takes jump points."""
    blocked = np.zeros(shape, bool)
    for top, left, rows, cols in rng.integers([0, 0, 1, 2], [*shape, 20, 20], (60, 4)):
        blocked[top : top + rows, left : left + cols] = True
    return blocked


@pytest.mark.parametrize("shape", [(64, 128), (65, 127), (140, 63), (16, 300)])
@pytest.mark.parametrize("diagonal", [False, True])
def test_jump_points_give_the_shortest_route(shape, diagonal, rng):
    obstacles = blocks(shape, rng)
    walls = obstacles & (np.arange(shape[1]) % 50 < 20)
    obstacles[:, :20] = False
    start = tuple(rng.choice(np.argwhere(~obstacles & ~walls)))
    best = plain.lengths_by_removals(obstacles, start, walls, diagonal, 0)
    for goal in map(tuple, rng.integers(shape, size=(150, 2))):
        route = removal_route(obstacles, start, goal, walls=walls, diagonal=diagonal, budget=0)
        assert (route and route.length) == pytest.approx(best.get((goal, 0)))
        if route:
            check_walk(route, obstacles, walls, [start, goal], diagonal)


@pytest.mark.parametrize("density", [0.35, 0.45, 0.6])
@pytest.mark.parametrize("diagonal", [False, True])
def test_a_bound_prunes_no_best_route(density, diagonal, rng, monkeypatch):
    monkeypatch.setattr(routes, "ROUTE_STATES_PER_CELL", 0)  # so that a small map needs the bound
    obstacles, walls = rng.random((45, 45)) < density, rng.random((45, 45)) < 0.02
    walls[:3, :3] = walls[-3:, -3:] = False
    start, goal = (0, 0), (44, 44)
    best = plain.lengths_by_removals(obstacles, start, walls, diagonal, 30)
    for budget in range(31):
        within = [(round(best[goal, k], 9), k) for k in range(budget + 1) if (goal, k) in best]
        route = removal_route(obstacles, start, goal, walls=walls, diagonal=diagonal, budget=budget)
        assert (route and (round(route.length, 9), len(route.removed))) == min(within, default=None)


def test_too_many_states_are_refused(rng, monkeypatch):
    monkeypatch.setattr(routes, "ROUTE_STATES_PER_CELL", 0)
    monkeypatch.setattr(routes, "MAX_ROUTE_STATES", 50)
    with pytest.raises(ValueError, match="past the limit of 50 states"):
        removal_route(rng.random((99, 99)) < 0.4, (0, 0), (98, 98), diagonal=True, budget=15)


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize("budget", [None, 2, 10**30])
def test_an_empty_map_gives_a_straight_line(diagonal, budget, rng):
    for start, goal in rng.integers(90, size=(60, 2, 2)):
        route = removal_route(
            np.zeros((90, 90), bool), start, goal, diagonal=diagonal, budget=budget
        )
        offsets = (route.cells - start) @ [goal[1] - start[1], start[0] - goal[0]]
        assert abs(offsets).max() <= math.dist(start, goal)


@pytest.mark.parametrize("dtype", [*"?bBhqQef", ">i4"])
def test_any_type_and_layout(dtype, rng):
    values = (rng.integers(-1, 2, (70, 50)) * (256 if dtype in "hq" else 1)).astype(dtype).T[::-1]
    expected = removal_route(np.array(values != 0, order="C"), (3, 4), (44, 66), diagonal=True)
    assert_array_equal(removal_route(values, (3, 4), (44, 66), diagonal=True).cells, expected.cells)


def test_a_short_query_reads_little_of_a_huge_map():
    route = removal_route(np.broadcast_to(0, (40_000, 40_000)), (9, 9), (12, 13), diagonal=True)
    assert route.length == pytest.approx(1 + 3 * math.sqrt(2))


def test_sources_as_a_mask(rng):
    obstacles, sources = rng.random((2, 9, 2)) < 0.5
    assert_array_equal(
        removal_costs(obstacles, sources), removal_costs(obstacles, np.argwhere(sources))
    )
    with pytest.raises(ValueError, match="sources has shape"):
        removal_costs(obstacles, sources[1:])
