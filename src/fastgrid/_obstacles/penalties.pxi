"""Dijkstra's algorithm for the cheapest route, where each removal costs a penalty in length.

The costs that it finds on the way make up the Lagrangian bound of bound.pxd.

It needs no heap. A step is straight or diagonal, and pays the penalty or does not, so it has one of
four costs. Cells are taken in order of cost, so a plain queue for each of the four stays in order.
"""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint8_t

from fastgrid._obstacles.bound cimport Bound, record_cost
from fastgrid._obstacles.frontier cimport (
    State,
    add_state,
    cell_of,
    first_estimate,
    last_direction,
    origin_of,
    start_state,
    stepped,
    take_oldest,
    useful_sides,
)
from fastgrid._obstacles.lazy_grid cimport release_grid, reset_grid
from fastgrid._obstacles.queues cimport Queue, discard_all, release
from fastgrid._obstacles.search cimport EXHAUSTED, FAILED, FOUND, GAVE_UP, Outcome, Search
from fastgrid._obstacles.steps cimport allowed_steps, close_cell, step_length, take_side
from fastgrid._obstacles.terrain cimport OBSTACLE, OPEN, Map, ground_at, is_same, lay_around

cdef enum:
    # Where each pair of queues starts. A pair has one for straight steps and one for diagonal ones.
    UNPENALISED = 0
    PENALISED = 2
    STEP_COSTS = 4


@cython.final
cdef class PenaltySearch(Search):
    """Set `bound.penalty`, and run it backwards. A state's estimate is just its cost so far.

    It pays for an obstacle on leaving it, where the route, going forwards, pays on entering.
    """

    cdef Bound bound
    cdef Queue[STEP_COSTS] queues

    def __dealloc__(self):
        release(self.queues, STEP_COSTS)
        release_grid(&self.bound.costs)

    cdef Outcome explore(self) except FAILED nogil:
        cdef Map map = self.fresh_map()
        cdef Queue* queue
        cdef uint8_t* ground
        cdef bint is_obstacle
        cdef State state
        reset_grid(&self.bound.costs, &map, self.start.row)
        discard_all(self.queues, STEP_COSTS)
        add_state(self.queues, start_state(self.start))
        while True:
            queue = cheapest_queue(self.queues)
            if first_estimate(queue) == INT64_MAX:
                return EXHAUSTED
            state = take_oldest(queue)
            ground = ground_at(&map, cell_of(state))
            if not ground[0] & OPEN:  # It was closed while it waited.
                continue
            is_obstacle = ground[0] == OBSTACLE
            close_cell(ground, last_direction(state))
            if is_same(cell_of(state), self.goal):
                self.bound.start_cost = state.estimate
                return FOUND
            if self.trial_ends(1, state.estimate):
                return GAVE_UP
            record_cost(&self.bound, cell_of(state), state.estimate)
            self.expand(&map, state, ground, is_obstacle)

    cdef inline int expand(self, const Map* map, State state, const uint8_t* ground,
                           bint is_obstacle) except -1 nogil:
        """Queue each useful step from a state, by its cost."""
        lay_around(map, cell_of(state))
        cdef unsigned sides = allowed_steps(map, ground, OPEN, self.diagonal) & useful_sides(state)
        cdef unsigned remaining = sides
        cdef int64_t penalty = self.bound.penalty if is_obstacle else 0
        cdef Queue* pair = &self.queues[PENALISED if is_obstacle else UNPENALISED]
        cdef int direction
        cdef State step
        while remaining:
            direction = take_side(&remaining)
            step = stepped(state, direction, penalty + step_length(direction),
                           origin_of(direction, sides))
            add_state(&pair[direction // 4], step)  # The four straight directions come first.
        return 0


cdef inline Queue* cheapest_queue(Queue* queues) noexcept nogil:
    """The queue whose first state costs the least."""
    cdef Py_ssize_t k, cheapest = 0
    cdef int64_t cost, least = first_estimate(queues)
    for k in range(1, STEP_COSTS):
        cost = first_estimate(&queues[k])
        cheapest = k if cost < least else cheapest
        least = min(least, cost)
    return &queues[cheapest]
