"""The exact farthest pair, by closing a polygon around the set of connectable differences.

That set is symmetric about the origin, and the answer is its farthest point. The widths along two
neighbouring directions enclose the part of it in the cone between them. A cone stays open while
the corner of that enclosure could beat the best real pair, and open cones are split again. Each
round also marks the points that could end a better pair: when they are few, searching from each
ends the work, and otherwise the graph shrinks to what they can reach.

Widths and distances are integers. The bounds between them are rounded to the safe side, by
operations that IEEE 754 fixes, so the same pair wins on every CPU.
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from fastgrid._runtime.simd cimport round_up

from fastgrid._obstacles.bfs import flood_route
from fastgrid._obstacles.regions import Graph
from fastgrid._obstacles.terrain import Terrain
from fastgrid._runtime.dispatch import Kernel

widths = Kernel("fastgrid._obstacles.widths")

# A search costs about this many sweeps of each node that it visits, and this many nodes to start.
SEARCH_COST = 4
SEARCH_OVERHEAD = 200

cdef double SAFE = 1 - 2e-15  # covers the roundings of a bound

cdef struct Direction:
    int64_t down, across


def find_pair(obstacles, walls, budget, workers):
    """The squared distance, and the two ends."""
    rows, cols = obstacles.shape
    budget = min(budget, rows * cols)
    if budget == 0:
        return search(Terrain(obstacles, walls, "closed"), rows, cols, 0, workers)

    # No pair beats the farthest one of a map with no obstacles, so try to afford that first.
    if walls is None:
        ideal = (rows - 1) ** 2 + (cols - 1) ** 2, (0, 0), (rows - 1, cols - 1)
    else:
        ideal = search(Terrain(obstacles, walls, "free"), rows, cols, 0, workers)
    if flood_route(Terrain(obstacles, walls, whole=False), ideal[1], ideal[2], budget) is not None:
        return ideal
    return search(Terrain(obstacles, walls), rows, cols, budget, workers)


cdef inline double dot(Direction u, Direction v) noexcept:
    return u.down * v.down + u.across * v.across


cdef class Polygon:
    """Widths by angle. Angles count steps along |down| + |across| = `quarter`, for a half turn.

    A cone is two angles. A lane is an angle to measure, and the edges of those it answers for.
    """

    cdef int64_t quarter
    cdef dict widths
    cdef tuple best

    def __init__(self, side, tuple pair):
        self.quarter = 1 << (30 - side.bit_length())  # any finer would overflow 32 bits
        self.widths, self.best = {}, pair

    cdef Direction direction(self, int64_t angle) noexcept:
        if angle <= self.quarter:
            return Direction(angle, self.quarter - abs(angle))
        return Direction(2 * self.quarter - angle, abs(2 * self.quarter - angle) - self.quarter)

    cdef double longer(self):
        """Any longer pair than the best is longer than this."""
        return sqrt(<double>self.best[0] + 1) * SAFE

    cdef int64_t bar(self, tuple lane):
        """A lead that every longer pair passes, if it points between the lane's two edges."""
        cdef Direction u = self.direction(lane[0])
        cdef Direction v = self.direction(lane[1]), w = self.direction(lane[2])
        return <int64_t>(self.longer() * min(dot(u, v) / sqrt(dot(v, v)),
                                             dot(u, w) / sqrt(dot(w, w))))

    cdef bint could_beat(self, int64_t low, int64_t high):
        """Whether a cone may hold a longer pair, given that its two edges do not."""
        cdef Direction u = self.direction(low), v = self.direction(high)
        cdef int64_t first = self.widths[low], second = self.widths[high % (2 * self.quarter)]
        # The corner is (down, across) / scale.
        cdef double down = u.across * second - v.across * first
        cdef double across = v.down * first - u.down * second
        cdef double scale = u.across * v.down - u.down * v.across
        return (u.across * down >= u.down * across and v.down * across >= v.across * down
                and sqrt(down * down + across * across) > self.longer() * scale)

    cdef Py_ssize_t measure(self, list lanes, sweeps, graph, budget) except -1:
        """Take some widths. Return the nodes that a probe visited, or 0."""
        cdef Direction u
        cdef Py_ssize_t k, visited = 0
        cdef list directions = [], leaders = []
        for lane in lanes:
            u = self.direction(lane[0])
            directions.append((u.down, u.across))
        for k, width in enumerate(sweeps.measure(directions)):
            self.widths[lanes[k][0]], u = width, self.direction(lanes[k][0])
            if width > self.bar(lanes[k]):
                leaders.append((<double>width / sqrt(dot(u, u)), k))
        # The widest is a good guess. Another is probed only if it is sure to end a longer pair.
        for extent, k in sorted(leaders, reverse=True):
            if not visited or extent > self.longer():
                visited = self.probe(graph, sweeps.leader(k), budget)
        return visited

    cdef Py_ssize_t probe(self, graph, point, budget) except -1:
        pair, visited = graph.probe(point, budget)
        self.best = max(self.best, pair)
        return visited


cdef tuple split(list cones, Py_ssize_t count):
    """Share out `count` new directions, so that their lanes cover the cones."""
    cdef list parts = [], lanes = []
    cdef int64_t k, i, low, high, pieces, start, cut, end
    for k, (low, high) in enumerate(cones):
        pieces, start = min(1 + (count + k) // len(cones), high - low), low
        for i in range(1, pieces + 1):
            cut, end = low + (high - low) * i // pieces, low + (high - low) * (i + 1) // pieces
            parts.append((start, cut))
            if i < pieces:
                lanes.append((cut, (start + cut) // 2 if i > 1 else low,
                              (cut + end) // 2 if i + 1 < pieces else high))
            start = cut
    return parts, lanes


cdef tuple search(terrain, rows, cols, budget, workers):
    graph = Graph(terrain)
    if not graph:
        raise ValueError("no cell is usable: each is a wall, or an obstacle with a budget of 0")
    sweeps = widths.Widths(graph, budget, workers)
    pair, visited = graph.probe(1, budget)
    cdef Polygon polygon = Polygon(max(rows, cols), pair)
    cdef int64_t k, at_once = widths.DIRECTIONS, step = 2 * polygon.quarter // at_once
    cdef list cones = [(k * step, (k + 1) * step) for k in range(at_once)]
    cdef list lanes = [(k * step, k * step - step // 2, k * step + (step + 1) // 2)
                       for k in range(at_once)]

    while True:
        for k from 0 <= k < len(lanes) by at_once:
            batch = lanes[k : k + at_once]
            visited = polygon.measure(batch, sweeps, graph, budget) or visited
            if k + at_once >= len(lanes):
                cones = [(low, high) for low, high in cones if polygon.could_beat(low, high)]
            if cones:
                sweeps.mark([polygon.bar(lane) for lane in batch])
        if not cones:
            break
        round_cost = len(graph) * (budget + SEARCH_COST)
        affordable = round_cost // (SEARCH_COST * visited + SEARCH_OVERHEAD)
        can_split = min([high - low for low, high in cones]) > 1
        points = graph.marked(affordable if can_split else rows * cols)
        if points is not None:
            for point in points:
                polygon.probe(graph, point, budget)
            break
        if graph.prune(budget, len(graph) * 2 // 3):
            graph = sweeps = None  # before their successors take memory
            graph = Graph(terrain)
            sweeps = widths.Widths(graph, budget, workers)
        cones, lanes = split(cones, round_up(len(cones), at_once))
    return polygon.best[0], *sorted(polygon.best[1:])
