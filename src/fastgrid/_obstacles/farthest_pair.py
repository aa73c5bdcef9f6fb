"""The exact farthest pair, by closing a polygon around the set of connectable differences.

That set is symmetric about the origin, and the answer is its farthest point. The widths along two
neighbouring directions enclose the part of it in the cone between them. A cone stays open while
the corner of that enclosure could beat the best real pair, and open cones are split again. Each
round also marks the points that could end a better pair: when they are few, searching from each
ends the work, and otherwise the graph shrinks to what they can reach.

Everything here is an integer, so the same pair wins on every CPU.
"""

from math import isqrt

from fastgrid._obstacles.bfs import flood_route
from fastgrid._obstacles.regions import Graph
from fastgrid._obstacles.terrain import Terrain
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.dispatch import Kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fastgrid._obstacles import widths
else:
    widths = Kernel("fastgrid._obstacles.widths")

Cell = tuple[int, int]
Farthest = tuple[int, Cell, Cell]  # the squared distance, and the two ends
_Cone = tuple[int, int]  # two angles
_Lane = tuple[int, int, int]  # an angle to measure, and the two edges of the angles it answers for

# A search costs about this many sweeps of each node that it visits, and this many nodes to start.
SEARCH_COST = 4
SEARCH_OVERHEAD = 200


def find_pair(
    obstacles: Buffer, walls: Buffer | None, budget: int, workers: int | None
) -> Farthest:
    rows, cols = obstacles.shape
    budget = min(budget, rows * cols)
    if budget == 0:
        return _search(Terrain(obstacles, walls, "closed"), (rows, cols), 0, workers)

    # No pair beats the farthest one of a map with no obstacles, so try to afford that first.
    if walls is None:
        ideal = (rows - 1) ** 2 + (cols - 1) ** 2, (0, 0), (rows - 1, cols - 1)
    else:
        ideal = _search(Terrain(obstacles, walls, "free"), (rows, cols), 0, workers)
    if flood_route(Terrain(obstacles, walls, whole=False), ideal[1], ideal[2], budget) is not None:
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

    def bar(self, lane: _Lane, squared: int) -> int:
        """A lead that every longer pair passes, if it points between the lane's two edges."""
        (a, b), *edges = map(self.direction, lane)
        return min(isqrt(squared * (a * c + b * d) ** 2 // (c * c + d * d)) for c, d in edges)

    def could_beat(self, cone: _Cone, squared: int) -> bool:
        """Whether a cone may hold a longer pair, given that its two edges do not."""
        (a, b), (c, d) = map(self.direction, cone)
        first, second = self.widths[cone[0]], self.widths[cone[1] % (2 * self.quarter)]
        scale = b * c - a * d  # positive; the corner is (down, across) / scale
        down, across = b * second - d * first, c * first - a * second
        inside = b * down >= a * across and c * across >= d * down
        return inside and down * down + across * across >= (squared + 1) * scale * scale


def _split(cones: list[_Cone], count: int) -> tuple[list[_Cone], list[_Lane]]:
    """Share out `count` new directions, so that their lanes cover the cones."""
    parts: list[_Cone] = []
    lanes: list[_Lane] = []
    for k, (low, high) in enumerate(cones):
        pieces = min(1 + (count + k) // len(cones), high - low)
        cuts = [low + (high - low) * piece // pieces for piece in range(pieces + 1)]
        edges = [low, *((cuts[i] + cuts[i + 1]) // 2 for i in range(1, pieces - 1)), high]
        parts += [(cuts[i], cuts[i + 1]) for i in range(pieces)]
        lanes += [(cuts[i], edges[i - 1], edges[i]) for i in range(1, pieces)]
    return parts, lanes


def _search(terrain: Terrain, shape: Cell, budget: int, workers: int | None) -> Farthest:
    graph = Graph(terrain)
    if not graph:
        raise ValueError("no cell is usable: each is a wall, or an obstacle with a budget of 0")
    at_once = widths.DIRECTIONS
    sweeps = widths.Widths(graph, budget, workers)
    polygon = _Polygon(shape)
    best, visited = graph.probe(1, budget)
    step = 2 * polygon.quarter // at_once
    cones = [(k * step, (k + 1) * step) for k in range(at_once)]
    lanes = [(angle, angle - step // 2, angle + (step + 1) // 2) for angle, _ in cones]

    while True:
        for start in range(0, len(lanes), at_once):
            batch = lanes[start : start + at_once]
            leads = sweeps.measure([polygon.direction(lane[0]) for lane in batch])
            probed = set()
            for lane, (width, point) in zip(batch, leads, strict=True):
                polygon.widths[lane[0]] = width
                if point not in probed and width > polygon.bar(lane, best[0]):
                    probed.add(point)
                    pair, visited = graph.probe(point, budget)
                    best = max(best, pair)
            sweeps.mark([polygon.bar(lane, best[0]) for lane in batch])

        cones = [cone for cone in cones if polygon.could_beat(cone, best[0])]
        if not cones:
            break
        round_cost = len(graph) * (budget + SEARCH_COST)
        affordable = round_cost // (SEARCH_COST * visited + SEARCH_OVERHEAD)
        can_split = all(high - low > 1 for low, high in cones)
        points = graph.marked(affordable if can_split else shape[0] * shape[1])
        if points is not None:
            best = max([best, *(graph.probe(point, budget)[0] for point in points)])
            break
        if graph.prune(budget, len(graph) * 2 // 3):
            del graph, sweeps  # before their successors take memory
            graph = Graph(terrain)
            sweeps = widths.Widths(graph, budget, workers)
        cones, lanes = _split(cones, -(-len(cones) // at_once) * at_once)
    return best[0], min(best[1:]), max(best[1:])
