"""The exact farthest pair, by closing a polygon around the set of connectable differences.

That set is symmetric about the origin, and the answer is its farthest point. The widths along two
neighbouring directions enclose the part of it in the cone between them. A cone stays open while
the corner of that enclosure could beat the best real pair, and open cones are split again. Each
round also marks the points that could end a better pair: when they are few, searching from each
ends the work, and otherwise the graph shrinks to what they can reach.

Everything here is an integer, so the same pair wins on every CPU.
"""

from math import isqrt

from fastgrid import _core
from fastgrid._core.bfs import find_route
from fastgrid._core.grid import Grid
from fastgrid._core.regions import Graph
from fastgrid._core.terrain import Terrain

Cell = tuple[int, int]
Pair = tuple[int, Cell, Cell]  # the squared distance, and the two ends

# A search costs about this many sweeps of each node that it visits, and this many nodes to start.
SEARCH_COST = 4
SEARCH_OVERHEAD = 200


def farthest_pair(obstacles: Grid, walls: Grid | None, budget: int, workers: int | None) -> Pair:
    rows, cols = obstacles.shape
    budget = min(budget, rows * cols)
    if budget == 0:
        return _search(Terrain(obstacles, walls, "closed"), (rows, cols), 0, workers)

    # No pair beats the farthest one of a map with no obstacles, so try to afford that first.
    if walls is None:
        ideal = (rows - 1) ** 2 + (cols - 1) ** 2, (0, 0), (rows - 1, cols - 1)
    else:
        ideal = _search(Terrain(obstacles, walls, "free"), (rows, cols), 0, workers)
    if find_route(Terrain(obstacles, walls), ideal[1], ideal[2], budget) is not None:
        return ideal
    return _search(Terrain(obstacles, walls), (rows, cols), budget, workers)


class _Polygon:
    """Widths by angle. Angles count steps along |down| + |across| = `quarter`, for a half turn."""

    def __init__(self, shape: Cell) -> None:
        self.quarter = 1 << (30 - max(shape).bit_length())  # any finer would overflow 32 bits
        self.widths: dict[int, int] = {}

    def direction(self, angle: int) -> Cell:
        if angle <= self.quarter:
            return angle, self.quarter - abs(angle)
        return 2 * self.quarter - angle, abs(2 * self.quarter - angle) - self.quarter

    def bar(self, angle: int, slack: int, squared: int) -> int:
        """A lead that every longer pair passes, if it points within `slack` of the angle."""
        a, b = self.direction(angle)
        edges = self.direction(angle - slack), self.direction(angle + slack)
        return min(isqrt(squared * (a * c + b * d) ** 2 // (c * c + d * d)) for c, d in edges)

    def could_beat(self, angle: int, step: int, squared: int) -> bool:
        """Whether a cone may hold a longer pair, given that its two edges do not."""
        (a, b), (c, d) = self.direction(angle), self.direction(angle + step)
        first, second = self.widths[angle], self.widths[(angle + step) % (2 * self.quarter)]
        scale = b * c - a * d  # positive; the corner is (down, across) / scale
        down, across = b * second - d * first, c * first - a * second
        inside = b * down >= a * across and c * across >= d * down
        return inside and down * down + across * across >= (squared + 1) * scale * scale


def _search(terrain: Terrain, shape: Cell, budget: int, workers: int | None) -> Pair:
    graph = Graph(terrain)
    if not graph:
        raise ValueError("no cell is usable: each is a wall, or an obstacle with a budget of 0")
    lanes = _core.widths.DIRECTIONS
    sweeps = _core.widths.Widths(graph, budget, workers)
    polygon = _Polygon(shape)
    best, visited = graph.probe(1, budget)
    step = 2 * polygon.quarter // lanes
    cones = angles = list(range(0, 2 * polygon.quarter, step))
    slack = (step + 1) // 2  # later, a cone's edges are old, and its new directions must cover it

    while True:
        for start in range(0, len(angles), lanes):
            batch = angles[start : start + lanes]
            leads = sweeps.measure([polygon.direction(angle) for angle in batch])
            probed = set()
            for angle, (width, point) in zip(batch, leads, strict=True):
                polygon.widths[angle] = width
                if point not in probed and width > polygon.bar(angle, slack, best[0]):
                    probed.add(point)
                    pair, visited = graph.probe(point, budget)
                    best = max(best, pair)
            sweeps.mark([polygon.bar(angle, slack, best[0]) for angle in batch])

        cones = [cone for cone in cones if polygon.could_beat(cone, step, best[0])]
        if not cones:
            break
        round_cost = len(graph) * (budget + SEARCH_COST)
        affordable = round_cost // (SEARCH_COST * visited + SEARCH_OVERHEAD)
        points = graph.marked(affordable if step > 1 else shape[0] * shape[1])
        if points is not None:
            best = max([best, *(graph.probe(point, budget)[0] for point in points)])
            break
        if graph.prune(budget, len(graph) * 2 // 3):
            del graph, sweeps  # before their successors take memory
            graph = Graph(terrain)
            sweeps = _core.widths.Widths(graph, budget, workers)

        parts = min(step, 8 if len(cones) == 1 else 4 if len(cones) == 2 else 2)
        slack = step = step // parts
        angles = [cone + part * step for cone in cones for part in range(1, parts)]
        cones = sorted(cones + angles)
    return best[0], min(best[1:]), max(best[1:])
