"""The best route between two cells: which searches to run, and in what order."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t

from fastgrid._obstacles.search cimport (
    FOUND,
    LEAST_TRIAL,
    PAUSED,
    STRAIGHT,
    Search,
    length_between,
    trial_size,
)
from fastgrid._obstacles.terrain cimport CLOSED, OBSTACLE, Map, Position, Terrain, given_ground
from fastgrid._runtime.buffer cimport Buffer

include "fastgrid/_obstacles/frontier.pxi"
include "fastgrid/_obstacles/astar.pxi"
include "fastgrid/_obstacles/fewest.pxi"
include "fastgrid/_obstacles/penalties.pxi"
include "fastgrid/_obstacles/budget.pxi"
include "fastgrid/_obstacles/bitmap.pxi"
include "fastgrid/_obstacles/jump_points.pxi"
include "fastgrid/_obstacles/straighten.pxi"

from fastgrid._limits import MAX_ROUTE_STATES, ROUTE_STATES_PER_CELL
from fastgrid._obstacles.bfs import flood_route

cdef enum:
    CELLS_PER_SWEEP = 8  # that A* would close, for each that a jump point search sweeps
    LEAST_JUMP_SIDE = 16  # On a thinner map, the tiles of bits would be nearly all border.
    CLOSE_ENOUGH = 10 * STRAIGHT  # A bound this near to a known route prunes well already.

cdef struct Tally:
    int64_t length
    int64_t removals  # between the ends


@cython.final
cdef class Router:
    """Each method returns a route's cells as int64 (row, col) pairs, or None if there is none."""

    cdef Terrain terrain
    cdef tuple start, goal
    cdef bint diagonal
    cdef Py_ssize_t steps  # between the ends, with no diagonals
    cdef Py_ssize_t trial

    cdef Search new(self, kind):
        return kind(self.terrain, self.start, self.goal, self.diagonal)

    cdef Search search_free_cells(self):
        """A* is the faster where it can run nearly straight to the goal, and among specks."""
        cdef AStar astar = self.new(AStar)
        astar.is_hasty = True
        if astar.run(False, 0) != PAUSED:
            return astar
        cdef JumpSearch jumps
        if min(self.terrain.map.rows, self.terrain.map.cols) >= LEAST_JUMP_SIDE:
            jumps = self.new(JumpSearch)
            if not jumps.is_among_specks():
                jumps.run_from_better_end(self.trial // CELLS_PER_SWEEP)
                return jumps
        astar.is_hasty = False
        astar.run_from_better_end(self.trial)
        return astar

    cdef bytearray with_fewest_removals(self):
        """Most routes remove nothing, so that is tried first. One that must has to see all that
        fewer removals reach, and beyond a trial the 0-1 search does that fastest."""
        cdef Search search = self.search_free_cells()
        if search.outcome == FOUND:
            return search.route()
        cdef bint backwards = search.backwards
        search = self.new(FewestRemovals)
        if self.diagonal:
            search.run(backwards, 0)
        elif self.steps * self.steps > self.trial or search.run(backwards, self.trial) == PAUSED:
            return flood_route(self.terrain, self.start, self.goal)
        return search.route()

    cdef bytearray within(self, Py_ssize_t budget):
        """The cheap cases come first: a short search, and the two routes at the extremes."""
        if budget == 0:
            return self.search_free_cells().route()
        cdef BudgetSearch search = self.new(BudgetSearch)
        search.budget = budget
        search.states_per_cell = ROUTE_STATES_PER_CELL
        if search.run(False, LEAST_TRIAL) != PAUSED:
            return search.route()

        cdef bytearray shortest = None
        if self.terrain.walls is None and budget >= self.obstacles_in_line():
            shortest = self.shortest_of_all()  # The budget is unlikely to bind.
            if self.tally(shortest).removals <= budget:
                return shortest
        cdef bytearray fewest = self.with_fewest_removals()
        if fewest is None or self.tally(fewest).removals > budget:
            return None
        if self.tally(fewest).removals == budget:
            return fewest

        search.allowance = self.trial
        if search.run(False, 0) != PAUSED:
            return search.route()
        shortest = shortest or self.shortest_of_all()
        if self.tally(shortest).removals <= budget:
            return shortest
        self.search_with_bound(search, self.tally(fewest), self.tally(shortest))
        return search.route()

    cdef Py_ssize_t obstacles_in_line(self) except -1:
        cdef Position first = Position(self.start[0], self.start[1])
        cdef Line line = line_between(first, Position(self.goal[0], self.goal[1]), False)
        cdef Py_ssize_t _step, count = 0
        for _step in range(line.steps - 1):
            advance(&line)
            count += given_ground(&self.terrain.map, line.cell) == OBSTACLE
        return count

    cdef bytearray shortest_of_all(self):
        cdef BudgetSearch search = self.new(BudgetSearch)
        search.budget = self.terrain.map.rows * self.terrain.map.cols
        search.enters_once = True
        search.states_per_cell = 1
        search.run_from_better_end(self.trial)
        return search.route()

    cdef int search_with_bound(self, BudgetSearch search, Tally within, Tally beyond) except -1:
        """Given a route within the budget, and a shorter one beyond it.

        The penalty at which those two cost the same finds a third, which replaces one of them. Once
        there is no third, the penalty gives the best bound. The search then allows more and more
        length above that bound, until it finds a route.
        """
        cdef PenaltySearch bound = self.new(PenaltySearch)
        cdef int64_t cells = self.terrain.map.rows * self.terrain.map.cols
        cdef int64_t least_length
        cdef Tally third
        while True:
            bound.penalty = (within.length - beyond.length) // (beyond.removals - within.removals)
            bound.penalty = min(bound.penalty, INT64_MAX // 4 // cells)  # so no cost overflows
            bound.run(True, 0)
            third = self.tally(bound.route())
            least_length = bound.reached - bound.penalty * search.budget
            if not within.removals < third.removals < beyond.removals:
                break
            if third.removals <= search.budget:
                within = third
            else:
                beyond = third
            if within.length - least_length < CLOSE_ENOUGH:
                break

        cdef int64_t slack = STRAIGHT // 2
        search.bound = bound
        search.allowance = MAX_ROUTE_STATES
        while search.outcome != FOUND:
            search.longest = min(least_length + slack, within.length)
            if search.run(False, 0) == PAUSED:
                raise ValueError(
                    f"a route within this budget is past the limit of {MAX_ROUTE_STATES:,} states; "
                    "give no budget, or a coarser map"
                )
            slack *= 2
        return 0

    cdef Tally tally(self, bytearray route):
        cdef const Position* cells = <Position*><char*>route
        cdef Py_ssize_t k, count = len(route) // sizeof(Position)
        cdef Tally tally = Tally(0, count_obstacles(&self.terrain.map, cells + 1, count - 2))
        for k in range(1, count):
            tally.length += length_between(cells[k - 1], cells[k], self.diagonal)
        return tally


def find_route(Buffer obstacles, Buffer walls, tuple start, tuple goal, bint diagonal, budget):
    """The route's cells and its obstacles, each as int64 (row, col) pairs; or None."""
    cdef Router router = Router.__new__(Router)
    router.terrain = Terrain(obstacles, walls, None, False)
    cdef const Map* map = &router.terrain.map
    router.start = start
    router.goal = goal
    router.diagonal = diagonal
    router.steps = abs(start[0] - goal[0]) + abs(start[1] - goal[1])
    router.trial = trial_size(map)

    ends = [given_ground(map, Position(row, col)) for row, col in {start, goal}]
    if CLOSED in ends:
        return None
    cdef bytearray route = None
    if budget is None:
        route = router.with_fewest_removals()
    elif budget >= ends.count(OBSTACLE):
        route = router.within(min(budget, map.rows * map.cols) - ends.count(OBSTACLE))
    if route is None:
        return None

    cdef Position* cells = <Position*><char*>route
    cdef Py_ssize_t k, count = len(route) // sizeof(Position)
    cdef Route best = Route(map, cells, count, diagonal, count_obstacles(map, cells, count) > 0)
    with nogil:
        straighten(&best)
    removed = bytearray()
    for k in range(count if best.removes else 0):
        if given_ground(map, cells[k]) == OBSTACLE:
            removed += (<char*>&cells[k])[:sizeof(Position)]
    return route, removed
