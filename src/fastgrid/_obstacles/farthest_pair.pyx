"""The exact farthest pair of cells that a budget of removals joins, by branch and bound.

The plain method is a 0-1 search from every cell. This one needs only a few searches.

Take the difference b − a of every pair of cells that the budget joins. That set is symmetric about
the origin, and the answer is its longest member. widths.pyx measures how far the set extends along
a direction. The widths along several directions enclose it in a polygon, with one corner in each
cone between two neighbouring directions. Each round then does this:

1. Measure the widths along some new directions.
2. Search from the point that leads along the widest. That gives a real pair, and a lower bound.
3. Drop each cone whose corner is no farther than the best pair. If none is left, the pair has won.
4. Mark the points that could still end a longer pair. If they are few, search from each, and stop.
5. Cut the map down to what the marked points reach, and split the cones by new directions.

Widths and squared distances are integers. The bounds between them are rounded to the safe side, by
operations that IEEE 754 fixes, so the same pair wins on every CPU.
"""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int64_t

from fastgrid._obstacles.terrain cimport FREE, WALL, Terrain, lazy_terrain
from fastgrid._obstacles.widths cimport DIRECTIONS
from fastgrid._runtime.simd cimport round_up

from fastgrid._obstacles.bfs import flood_route
from fastgrid._obstacles.regions import Graph
from fastgrid._runtime.dispatch import Kernel

kernel = Kernel("fastgrid._obstacles.widths")

# The work of a search, where 1 is the work of one node in one pass of widths.pyx.
SEARCH_COST = 4  # for each node that it reaches
SEARCH_OVERHEAD = 200  # to start

cdef double ROUND_DOWN = 1 - 2e-15  # a factor that outweighs all the roundings in a bound

cdef struct Direction:
    int64_t down, across


def find_pair(obstacles, walls, budget, workers):
    """The squared distance, and the two cells."""
    rows, cols = obstacles.shape
    budget = min(budget, rows * cols)
    if budget == 0:
        return search_terrain(Terrain(obstacles, walls, WALL), 0, workers)

    # No pair beats the farthest that the walls alone allow, so see if the budget joins that one.
    if walls is None:
        ideal = (rows - 1) ** 2 + (cols - 1) ** 2, (0, 0), (rows - 1, cols - 1)
    else:
        ideal = search_terrain(Terrain(obstacles, walls, FREE), 0, workers)
    _, start, end = ideal
    if flood_route(lazy_terrain(obstacles, walls), start, end, budget) is not None:
        return ideal
    return search_terrain(Terrain(obstacles, walls), budget, workers)


cdef tuple search_terrain(Terrain terrain, budget, workers):
    cdef PairSearch search = PairSearch(terrain, budget, workers)
    search.run()
    squared, start, end = search.best
    return squared, min(start, end), max(start, end)


@cython.final
cdef class Cone:
    """The directions between two angles. `direction_at` says how angles are counted."""

    cdef int64_t low, high


@cython.final
cdef class Ray:
    """An angle to measure, and the angles on each side up to which it stands for the directions.

    A round's rays share out every open cone between them, so no longer pair escapes their marks.
    """

    cdef int64_t angle, low, high


cdef Cone new_cone(int64_t low, int64_t high):
    cdef Cone cone = Cone.__new__(Cone)
    cone.low, cone.high = low, high
    return cone


cdef Ray new_ray(int64_t angle, int64_t low, int64_t high):
    cdef Ray ray = Ray.__new__(Ray)
    ray.angle = angle
    ray.low, ray.high = low, high
    return ray


@cython.final
cdef class PairSearch:
    cdef Terrain terrain
    cdef object budget, workers
    cdef object graph, widths  # the terrain's Graph, and the Widths that measures it
    cdef tuple best  # the longest pair so far: its squared distance, and its two cells
    cdef Py_ssize_t nodes_reached  # by the latest search from a point
    cdef int64_t right_angle
    cdef dict width_at  # each angle that has been measured
    cdef list cones  # those that may still hold a longer pair

    def __init__(self, Terrain terrain, budget, workers):
        self.terrain = terrain
        self.budget = budget
        self.workers = workers
        self.build_graph()
        if len(self.graph) == 0:
            raise ValueError("no cell is usable: each is a wall, or an obstacle with a budget of 0")
        self.best, self.nodes_reached = self.graph.farthest_from(1, budget)  # the first point
        side = max(terrain.map.rows, terrain.map.cols)
        # With any finer angles, a direction times a cell would overflow 32 bits.
        self.right_angle = 1 << (30 - int(side).bit_length())
        self.width_at = {}

    cdef int build_graph(self) except -1:
        self.graph = self.widths = None  # The old ones give up their memory first.
        self.graph = Graph(self.terrain)
        self.widths = kernel.Widths(self.graph, self.budget, self.workers)
        return 0

    cdef int run(self) except -1:
        cdef list rays = self.divide_half_turn()
        while True:
            self.measure_and_mark(rays)
            if not self.cones:
                return 0
            points = self.graph.marked_points(self.searches_worth_making())
            if points is not None:
                for point in points:
                    self.search_from(point)
                return 0
            # A new graph repays its building only if it is a good deal smaller.
            if self.graph.prune(self.budget, len(self.graph) * 2 // 3):
                self.build_graph()
            rays = self.split_cones()

    cdef list divide_half_turn(self):
        """Make the first cones, and return a ray along the low edge of each."""
        cdef int64_t angle, step = 2 * self.right_angle // DIRECTIONS
        cdef list rays = []
        cdef int k
        self.cones = []
        for k in range(DIRECTIONS):
            angle = k * step
            self.cones.append(new_cone(angle, angle + step))
            rays.append(new_ray(angle, angle - step // 2, angle + (step + 1) // 2))
        return rays

    cdef int measure_and_mark(self, list rays) except -1:
        """Steps 1 to 3, and the marks of step 4. `widths` holds only one batch at a time."""
        cdef Py_ssize_t first
        for first from 0 <= first < len(rays) by DIRECTIONS:
            batch = rays[first : first + DIRECTIONS]
            self.measure(batch)
            if first + DIRECTIONS >= len(rays):  # Every cone now has the widths of its edges.
                self.cones = [cone for cone in self.cones if self.may_hold_longer_pair(cone)]
            if self.cones:
                self.widths.mark([self.threshold(ray) for ray in batch])
        return 0

    cdef int measure(self, list rays) except -1:
        """Measure the widths along a batch of rays, and search from the leaders that promise."""
        cdef list directions = [], promising = []
        cdef Direction u
        cdef Ray ray
        cdef Py_ssize_t k
        for ray in rays:
            u = self.direction_at(ray.angle)
            directions.append((u.down, u.across))
        for k, width in enumerate(self.widths.measure(directions)):
            ray = rays[k]
            self.width_at[ray.angle] = width
            if width > self.threshold(ray):
                extent = <double>width / norm(self.direction_at(ray.angle))  # in cells
                promising.append((extent, k))
        # The widest is a good guess. Any other gets a search only if it must end a longer pair.
        promising.sort(reverse=True)
        for rank, (extent, k) in enumerate(promising):
            if rank == 0 or extent > self.length_to_beat():
                self.search_from(self.widths.leader(k))
        return 0

    cdef int search_from(self, point) except -1:
        pair, self.nodes_reached = self.graph.farthest_from(point, self.budget)
        self.best = max(self.best, pair)
        return 0

    cdef object searches_worth_making(self):
        """How many searches cost no more than another round. All, if a cone cannot be split."""
        cdef Cone cone
        for cone in self.cones:
            if cone.high - cone.low <= 1:
                return self.terrain.map.rows * self.terrain.map.cols
        round_cost = len(self.graph) * (self.budget + SEARCH_COST)
        return round_cost // (SEARCH_COST * self.nodes_reached + SEARCH_OVERHEAD)

    cdef list split_cones(self):
        """Split every cone at least once, and more to fill the last batch. Return the new rays."""
        cdef list cones = self.cones, rays = []
        cdef Py_ssize_t k, cuts, all_cuts = round_up(len(cones), DIRECTIONS)
        self.cones = []
        for k in range(len(cones)):
            cuts = (all_cuts + k) // len(cones)  # These shares sum to `all_cuts`.
            self.split_cone(cones[k], cuts, rays)
        return rays

    cdef int split_cone(self, Cone cone, int64_t cuts, list rays) except -1:
        """Add a cone's equal pieces to the cones, and a ray along each cut to `rays`."""
        cdef int64_t i, pieces = min(cuts + 1, cone.high - cone.low)
        cdef list edges = [cone.low + (cone.high - cone.low) * i // pieces
                           for i in range(pieces + 1)]
        for i in range(pieces):
            self.cones.append(new_cone(edges[i], edges[i + 1]))
        # A ray stands for the directions half way to the next ray, or up to the cone's own edge.
        for i in range(1, pieces):
            low = cone.low if i == 1 else (edges[i - 1] + edges[i]) // 2
            high = cone.high if i == pieces - 1 else (edges[i] + edges[i + 1]) // 2
            rays.append(new_ray(edges[i], low, high))
        return 0

    cdef Direction direction_at(self, int64_t angle) noexcept:
        """Angles count whole steps around the diamond |down| + |across| = `right_angle`.

        Angle 0 points right, and `right_angle` points down. By symmetry, half a turn is enough.
        """
        if angle <= self.right_angle:
            return Direction(angle, self.right_angle - abs(angle))
        cdef int64_t down = 2 * self.right_angle - angle
        return Direction(down, abs(down) - self.right_angle)

    cdef double length_to_beat(self) except -1:
        """Every pair that is longer than the best is longer than this."""
        return sqrt(<double>self.best[0] + 1) * ROUND_DOWN

    cdef int64_t threshold(self, Ray ray) except? -1:
        """A lead along a ray that every longer pair passes, if the ray stands for its direction."""
        cdef Direction u = self.direction_at(ray.angle)
        cdef Direction low = self.direction_at(ray.low)
        cdef Direction high = self.direction_at(ray.high)
        cdef double lead_per_cell = min(dot(u, low) / norm(low), dot(u, high) / norm(high))
        return <int64_t>(self.length_to_beat() * lead_per_cell)

    cdef bint may_hold_longer_pair(self, Cone cone) except -1:
        """Whether the polygon's corner lies in the cone, and beyond the best pair.

        Otherwise the farthest that the polygon allows in the cone is on one of the cone's edges,
        and `measure` has made sure that no longer pair lies there.
        """
        cdef Direction u = self.direction_at(cone.low)
        cdef Direction v = self.direction_at(cone.high)
        cdef int64_t u_width = self.width_at[cone.low]
        cdef int64_t v_width = self.width_at[cone.high % (2 * self.right_angle)]
        # The corner c has u·c = u_width and v·c = v_width. By Cramer's rule, it is
        # (down, across) / determinant.
        cdef double down = u.across * v_width - v.across * u_width
        cdef double across = v.down * u_width - u.down * v_width
        cdef double determinant = u.across * v.down - u.down * v.across
        if u.across * down < u.down * across or v.down * across < v.across * down:
            return False
        return sqrt(down * down + across * across) > self.length_to_beat() * determinant


cdef inline double dot(Direction u, Direction v) noexcept:
    return u.down * v.down + u.across * v.across


cdef inline double norm(Direction u) noexcept:
    return sqrt(dot(u, u))
