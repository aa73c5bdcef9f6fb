import functools
import math
import os

import numpy as np
import plain
import pytest
from families import FAMILIES
from numpy.testing import assert_array_equal

from fastgrid import UNREACHABLE, farthest_pair, removal_costs, removal_route
from fastgrid._obstacles import farthest_pair as farthest

every_map = pytest.mark.parametrize(
    ("family", "walled"), [(family, walled) for family in FAMILIES for walled in (False, True)]
)


def make(family, walled, shape):
    rng = np.random.default_rng(shape)
    obstacles = FAMILIES[family](shape, rng)
    return obstacles, rng.random(shape) < 0.2 if walled else None


def test_known_answers():
    assert removal_costs([[0, 1, 0]], (0, 0)).tolist() == [[0, 1, 1]]
    assert removal_costs([[0, 1, 1, 1]], (0, 0), budget=1).tolist() == [[0, 1, *[UNREACHABLE] * 2]]
    for ends in [(0, 0), (0, 2)], [(0, 2), (0, 0)]:
        assert removal_route([[1, 0, 0], [1, 0, 0]], *ends).removed.tolist() == [[0, 0]]
    assert len(removal_route(np.zeros((4, 4)), (0, 0), (0, 3)).cells) == 4
    assert len(removal_route([[0, 1], [1, 0]], (0, 0), (1, 1)).removed) == 1
    assert removal_route([[0]], (0, 0), (0, 0)).removed.shape == (0, 2)
    assert removal_costs([[0]], []).tolist() == [[UNREACHABLE]]


@every_map
@pytest.mark.parametrize("shape", [(1, 30), (30, 1), (23, 37), (140, 131)])
def test_costs_and_routes(family, walled, shape, rng):
    obstacles, walls = make(family, walled, shape)
    sources = rng.integers(shape, size=(4, 2))
    expected = np.full(shape, UNREACHABLE)
    for cell, (removals, _) in plain.dijkstra(obstacles, sources, walls).items():
        expected[cell] = removals
    assert_array_equal(removal_costs(obstacles, sources, walls=walls), expected)
    for budget in 0, 3:
        found = removal_costs(obstacles, sources, budget=budget, walls=walls)
        assert_array_equal(found, np.where(expected <= budget, expected, UNREACHABLE))

    start = tuple(sources[0])
    best = plain.dijkstra(obstacles, [start], walls)
    for goal in map(tuple, rng.integers(shape, size=(12, 2))):
        route = removal_route(obstacles, start, goal, walls=walls)
        assert (route is None) == (goal not in best)
        if route is not None:
            assert (len(route.removed), len(route.cells) - 1) == best[goal]
            assert_array_equal(route.cells[[0, -1]], [start, goal])
            assert (abs(np.diff(route.cells, axis=0)).sum(axis=1) == 1).all()
            assert_array_equal(route.removed, route.cells[obstacles[*route.cells.T]])
            assert walls is None or not walls[*route.cells.T].any()


@functools.cache
def all_pairs(*recipe):
    return plain.farthest_by_budget(*make(*recipe))


def check_pair(obstacles, budget, walls, squared):
    pair = farthest_pair(obstacles, budget, walls=walls)
    assert pair.distance == math.sqrt(squared) == pytest.approx(math.dist(pair.start, pair.end))
    assert removal_costs(obstacles, pair.start, walls=walls)[pair.end] <= budget


@every_map
@pytest.mark.parametrize("shape", [(1, 30), (30, 1), (2, 2), (13, 17)])
def test_farthest_pair_against_all_pairs(level, family, walled, shape):
    obstacles, walls = make(family, walled, shape)
    for budget in 0, 1, 2, 3, 5, 8, 13, 21, 10**30:
        within = [d for cost, d in all_pairs(family, walled, shape).items() if cost <= budget]
        if within:
            check_pair(obstacles, min(budget, 10**6), walls, max(within))
            assert farthest_pair(obstacles, budget, walls=walls).distance == math.sqrt(max(within))
        else:
            with pytest.raises(ValueError, match="no cell is usable"):
                farthest_pair(obstacles, budget, walls=walls)


@every_map
@pytest.mark.parametrize("overhead", [farthest.SEARCH_OVERHEAD, 10**9], ids=["probing", "refining"])
def test_farthest_pair_against_a_search_from_every_cell(family, walled, overhead, monkeypatch):
    monkeypatch.setattr(farthest, "SEARCH_OVERHEAD", overhead)
    obstacles, walls = make(family, walled, (37, 43))
    cells = np.indices(obstacles.shape).reshape(2, -1).T
    costs = np.array([removal_costs(obstacles, cell, walls=walls).ravel() for cell in cells])
    squared = ((cells[:, None] - cells) ** 2).sum(axis=2)
    for budget in 1, 2, 4, 7, 12, 20:
        check_pair(obstacles, budget, walls, squared[costs <= budget].max())


@pytest.mark.parametrize("family", ["random 0.8", "rooms", "round room"])
def test_the_same_pair_everywhere(level, family, python):
    script = (
        "import sys, numpy, fastgrid; cells = numpy.frombuffer(sys.stdin.buffer.read(), bool);"
        "print(fastgrid.farthest_pair(cells.reshape(300, 310), 9, workers=1))"
    )
    obstacles, _ = make(family, False, (300, 310))
    baseline = python("-c", script, text=obstacles.tobytes(), FASTGRID_SIMD="baseline").stdout
    assert str(farthest_pair(obstacles, 9, workers=3)) == baseline.decode().strip()


@pytest.mark.skipif(os.name != "posix", reason="needs interval timers")
@pytest.mark.parametrize(
    "searches",
    [
        "map(regions.Graph(terrain).farthest_from, [1] * 3000, [99] * 3000)",
        "map(bfs.flood_route, [terrain] * 3000, [(0, 0)] * 3000, [(69, 69)] * 3000)",
    ],
    ids=["graph", "route"],
)
def test_many_short_searches_let_signals_in(searches, python):
    """`map` runs no Python between them, so only the searches can run the handler."""
    script = f"""
import signal, numpy as np
from fastgrid._obstacles import bfs, regions, terrain
from fastgrid._runtime.buffer import Buffer
terrain = terrain.Terrain(Buffer(np.ones((70, 70), bool)))
handled = []
signal.signal(signal.SIGALRM, lambda *_: handled.append(1))
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
list({searches})
signal.setitimer(signal.ITIMER_REAL, 0)
print(len(handled))
"""
    assert int(python("-c", script).stdout) > 5


def test_long_strips():
    solid, clear = np.ones((1, 70_000)), np.zeros((2, 100_000))
    assert removal_costs(solid, (0, 0))[0, -1] == 70_000
    assert len(removal_route(solid, (0, 0), (0, 69_999)).removed) == 70_000
    assert farthest_pair(solid, 10**12).distance == 69_999
    assert farthest_pair(solid, 300).distance == 299
    assert farthest_pair(clear, 0).distance == math.sqrt(1 + 99_999**2)
    assert farthest_pair(clear.T, 0).distance == math.sqrt(1 + 99_999**2)


@pytest.mark.parametrize("dtype", [*"?bBhqef", ">f8"])
def test_any_non_zero_value_in_any_layout_is_an_obstacle(dtype, rng):
    values = rng.integers(-2, 3, (20, 30)).astype(dtype).T[::-1]
    expected = removal_costs(np.array(values != 0, order="C"), (3, 4))
    assert_array_equal(removal_costs(values, np.array([3, 4], np.uint8)), expected)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"obstacles": [[np.nan, 0]]}, ValueError, "obstacles holds NaN"),
        ({"obstacles": np.ma.masked_equal([[0, 1]], 1)}, ValueError, "masked"),
        ({"obstacles": np.broadcast_to(0.0, (10**5, 10**5))}, ValueError, "past the limit"),
        ({"sources": (0, -1)}, ValueError, r"sources \(0, -1\) is off the grid"),
        ({"sources": [(0, 0), (1, 0)]}, ValueError, r"sources \(1, 0\) is off the grid"),
        ({"sources": (0, 0, 0)}, ValueError, r"\(row, col\)"),
        ({"sources": (0.5, 0)}, TypeError, "integers"),
        ({"budget": -1}, ValueError, "budget must be 0 or more"),
        ({"budget": 1.5}, ValueError, "budget must be a whole number"),
        ({"walls": [[0]]}, ValueError, "walls has shape"),
    ],
)
def test_bad_arguments(arguments, error, words):
    with pytest.raises(error, match=words):
        removal_costs(**{"obstacles": [[0, 1]], "sources": (0, 0)} | arguments)
