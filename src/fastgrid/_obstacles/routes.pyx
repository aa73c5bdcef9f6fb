"""The best route between two cells: which searches to run, and in what order.

Every search is exact. They differ in the question that they answer, and in the maps that suit them.

    astar.pxi            the shortest route that removes nothing
    jump_points.pxi      the same, and faster unless the way is nearly straight or among specks
    fewest_removals.pxi  the route with the fewest removals, and of those the shortest
    bfs.pyx              the same, and faster over much of a map, but with no diagonals
    budget.pxi           the shortest route within a budget of removals
    penalties.pxi        a lower bound that prunes the search within a budget

The .pxi files are included so as to share one compiled module. No search uses another, so the
order does not matter. straighten.pxi then smooths the route that was found.
"""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t

from fastgrid._obstacles.bound cimport Bound, least_length
from fastgrid._obstacles.pacer cimport NO_TRIAL
from fastgrid._obstacles.paths cimport (
    Line,
    Path,
    advance,
    count_obstacles,
    line_between,
    path_of,
)
from fastgrid._obstacles.search cimport FOUND, GAVE_UP, LEAST_TRIAL, Search, trial_size
from fastgrid._obstacles.steps cimport STRAIGHT, length_between
from fastgrid._obstacles.terrain cimport (
    OBSTACLE,
    WALL,
    Map,
    Position,
    Terrain,
    given_ground,
    is_same,
    lazy_terrain,
)
from fastgrid._runtime.buffer cimport Buffer

include "fastgrid/_obstacles/astar.pxi"
include "fastgrid/_obstacles/budget.pxi"
include "fastgrid/_obstacles/fewest_removals.pxi"
include "fastgrid/_obstacles/jump_points.pxi"
include "fastgrid/_obstacles/penalties.pxi"
include "fastgrid/_obstacles/straighten.pxi"

from fastgrid._limits import MAX_ROUTE_STATES, ROUTE_STATES_PER_CELL
from fastgrid._obstacles.bfs import flood_route

cdef enum:
    JUMP_CELL_WORTH = 8  # A cell that a jump crosses counts in a trial as so many that A* closes.
    LEAST_JUMP_SIDE = 16  # On a thinner map, the tiles of bits would be nearly all border.
    CLOSE_ENOUGH = 10 * STRAIGHT  # A bound this near to a known route prunes well already.

cdef struct Tally:
    int64_t length
    int64_t removals  # between the ends


def find_route(Buffer obstacles, Buffer walls, tuple start, tuple goal, bint diagonal, budget):
    """The route's cells and its obstacles, each as int64 (row, col) pairs; or None."""
    cdef Router router = Router.__new__(Router)
    router.set_up(lazy_terrain(obstacles, walls), start, goal, diagonal)
    cdef bytearray route = router.best_route(budget)
    if route is None:
        return None

    cdef const Map* map = router.map
    cdef Path path = path_of(route)
    cdef bint has_obstacles = count_obstacles(map, path.cells, path.count) > 0
    with nogil:
        straighten(map, path, diagonal, has_obstacles)
    removed = obstacles_on(map, path) if has_obstacles else bytearray()
    return route, removed


cdef bytearray obstacles_on(const Map* map, Path path):
    cdef bytearray obstacles = bytearray()
    cdef Py_ssize_t k
    for k in range(path.count):
        if given_ground(map, path.cells[k]) == OBSTACLE:
            obstacles += (<char*>&path.cells[k])[:sizeof(Position)]
    return obstacles


@cython.final
cdef class Router:
    """One query. Its methods return a route as `Search.route` does, or None if there is none."""

    cdef Terrain terrain
    cdef const Map* map
    cdef tuple ends  # as the searches take them
    cdef Position start, goal
    cdef bint diagonal
    cdef Py_ssize_t trial  # the cells that a trial may take on this map

    cdef int set_up(self, Terrain terrain, tuple start, tuple goal, bint diagonal) except -1:
        self.terrain = terrain
        self.map = &terrain.map
        self.ends = start, goal
        self.start = Position(start[0], start[1])
        self.goal = Position(goal[0], goal[1])
        self.diagonal = diagonal
        self.trial = trial_size(self.map)
        return 0

    cdef Search new_search(self, search_class):
        start, goal = self.ends
        return search_class(self.terrain, start, goal, self.diagonal)

    cdef bytearray best_route(self, budget):
        if given_ground(self.map, self.start) == WALL or given_ground(self.map, self.goal) == WALL:
            return None
        if budget is None:
            return self.with_fewest_removals()

        # Every route pays for its ends, so the searches count only the cells between them.
        cdef Py_ssize_t inner_budget = min(budget, self.map.rows * self.map.cols)
        inner_budget -= count_obstacles(self.map, &self.start, 1)
        if not is_same(self.start, self.goal):
            inner_budget -= count_obstacles(self.map, &self.goal, 1)
        if inner_budget < 0:
            return None
        if inner_budget == 0:
            return self.search_free_cells().route()
        return self.within_budget(inner_budget)

    cdef Search search_free_cells(self):
        """Seek the shortest route that removes nothing, and return the search that settled it.

        A* is the faster where it can run nearly straight to the goal, and among specks.
        """
        cdef AStar astar = self.new_search(AStar)
        astar.is_hasty = True
        if astar.run(backwards=False, trial=NO_TRIAL) != GAVE_UP:
            return astar
        cdef JumpSearch jumps
        if min(self.map.rows, self.map.cols) >= LEAST_JUMP_SIDE:
            jumps = self.new_search(JumpSearch)
            if not jumps.is_among_specks():
                jumps.run_from_better_end(self.trial // JUMP_CELL_WORTH)
                return jumps
        astar.is_hasty = False
        astar.run_from_better_end(self.trial)
        return astar

    cdef bytearray with_fewest_removals(self):
        """Most routes remove nothing, so that is tried first.

        Any other search must take every cell that fewer removals reach. The 0-1 search does that
        fastest, but lays out the whole map, so ends that lie close together get a trial of A*.
        """
        cdef Search search = self.search_free_cells()
        if search.outcome == FOUND:
            return search.route()
        cdef bint backwards = search.backwards  # The end that ran out of cells is the enclosed one.
        search = self.new_search(FewestRemovals)
        if self.diagonal:
            search.run(backwards, NO_TRIAL)
            return search.route()
        cdef int64_t steps = length_between(self.start, self.goal, diagonal=False) // STRAIGHT
        if steps * steps <= self.trial and search.run(backwards, self.trial) != GAVE_UP:
            return search.route()
        start, goal = self.ends
        return flood_route(self.terrain, start, goal)

    cdef bytearray within_budget(self, Py_ssize_t budget):
        """The shortest route within a budget. The quickest ways to settle it are tried first.

        Two routes are extremes: the shortest of all, and the one with the fewest removals. Only
        a budget that lies between their removals needs a long search of its own.
        """
        cdef BudgetSearch search = self.new_search(BudgetSearch)
        search.budget = budget
        search.states_per_cell = ROUTE_STATES_PER_CELL
        if search.run(backwards=False, trial=LEAST_TRIAL) != GAVE_UP:
            return search.route()

        # If the budget pays for a straight line, it is unlikely to bind.
        cdef bytearray shortest = None
        if self.terrain.walls is None and budget >= self.obstacles_in_line():
            shortest = self.shortest_of_all()
            if self.tally(shortest).removals <= budget:
                return shortest

        cdef bytearray fewest = self.with_fewest_removals()
        if fewest is None:
            return None
        cdef Tally affordable = self.tally(fewest)
        if affordable.removals > budget:
            return None
        if affordable.removals == budget:
            return fewest

        search.extra_states = self.trial
        if search.run(backwards=False, trial=NO_TRIAL) != GAVE_UP:
            return search.route()

        if shortest is None:
            shortest = self.shortest_of_all()
        cdef Tally shorter = self.tally(shortest)
        if shorter.removals <= budget:
            return shortest

        cdef PenaltySearch relaxed = self.new_search(PenaltySearch)
        cdef int64_t known_length = self.tighten_bound(relaxed, budget, affordable, shorter)
        return search_with_bound(search, &relaxed.bound, known_length)

    cdef Py_ssize_t obstacles_in_line(self) noexcept:
        """The obstacles on the digital line between the ends."""
        cdef Line line = line_between(self.start, self.goal, diagonal=False)
        cdef Py_ssize_t _step, count = 0
        for _step in range(line.steps - 1):
            advance(&line)
            count += count_obstacles(self.map, &line.cell, 1)
        return count

    cdef bytearray shortest_of_all(self):
        """The shortest route, whatever it removes, and of those the one that removes fewest."""
        cdef BudgetSearch search = self.new_search(BudgetSearch)
        search.budget = self.map.rows * self.map.cols
        search.enters_once = True
        search.states_per_cell = 1
        search.run_from_better_end(self.trial)
        return search.route()

    cdef int64_t tighten_bound(self, PenaltySearch relaxed, Py_ssize_t budget, Tally affordable,
                               Tally shorter) except -1:
        """Run `relaxed` until its penalty gives a good bound. Return the least affordable length.

        It starts from a route within the budget, and a shorter one beyond it. Under the penalty at
        which those two cost the same, the cheapest route may be a third that lies between them, and
        that replaces one of the two. When there is no third, no penalty gives a higher bound.
        """
        # Under a higher penalty, the cost of a route could overflow.
        cdef int64_t highest_penalty = INT64_MAX // 4 // (self.map.rows * self.map.cols)
        cdef int64_t length_saved, removals_added
        cdef Tally third
        while True:
            length_saved = affordable.length - shorter.length
            removals_added = shorter.removals - affordable.removals
            relaxed.bound.penalty = min(length_saved // removals_added, highest_penalty)
            relaxed.run(backwards=True, trial=NO_TRIAL)
            third = self.tally(relaxed.route())
            if not affordable.removals < third.removals < shorter.removals:
                return affordable.length
            if third.removals <= budget:
                affordable = third
            else:
                shorter = third
            if affordable.length - least_length(&relaxed.bound, budget) < CLOSE_ENOUGH:
                return affordable.length

    cdef Tally tally(self, bytearray route) noexcept:
        cdef Path path = path_of(route)
        cdef int64_t length = 0
        cdef Py_ssize_t k
        for k in range(1, path.count):
            length += length_between(path.cells[k - 1], path.cells[k], self.diagonal)
        return Tally(length, count_obstacles(self.map, path.cells + 1, path.count - 2))


cdef bytearray search_with_bound(BudgetSearch search, const Bound* bound, int64_t known_length):
    """Iterative deepening: allow ever more length above the bound, until a route is found.

    That must end, as some route within the budget has `known_length`.
    """
    cdef int64_t slack = STRAIGHT // 2
    search.bound = bound
    search.extra_states = MAX_ROUTE_STATES
    while search.outcome != FOUND:
        search.longest = min(least_length(bound, search.budget) + slack, known_length)
        if search.run(backwards=False, trial=NO_TRIAL) == GAVE_UP:
            raise ValueError(
                f"a route within this budget is past the limit of {MAX_ROUTE_STATES:,} states; "
                "give no budget, or a coarser map"
            )
        slack *= 2
    return search.route()
