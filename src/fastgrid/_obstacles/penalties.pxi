"""Dijkstra's search for the route of least cost, where each removal costs a penalty in length.

That is the Lagrangian relaxation of a budget B (Handler and Zang, 1980). Let c(v) be the least cost
from a cell v to the goal, under the penalty λ. A route within the budget that has come to v with k
removals has at least c(v) − λ(B − k) still to go. With the right λ, that prunes most states.

A step has one of four costs, so a queue for each stays in order.
"""

cimport cython
from libc.stdint cimport INT32_MAX, INT64_MAX, int64_t, uint8_t

from fastgrid._obstacles.search cimport (
    EXHAUSTED,
    FAILED,
    FOUND,
    Outcome,
    Queue,
    Search,
    clear,
    release,
)
from fastgrid._obstacles.sheet cimport Sheet, number_at, reach_row, release_sheet, start_sheet
from fastgrid._obstacles.steps cimport (
    OPEN,
    across_of,
    cell_of,
    close,
    down_of,
    fresh_map,
    step_length,
    steps_onto,
    trace_directions,
)
from fastgrid._obstacles.terrain cimport OBSTACLE, Map, ensure_around
from fastgrid._runtime.simd cimport lowest_bit

cdef enum:
    COSTS = 4  # straight or diagonal, from a free cell or an obstacle
    COST_UNIT = 1 << 15  # in which 32 bits keep a cost, to a fourteenth of a step


@cython.final
cdef class PenaltySearch(Search):
    """To be run backwards. It pays for a cell on leaving it, as a route does on entering."""

    cdef int64_t penalty
    cdef Queue[COSTS] queues
    cdef Sheet costs  # of the closed cells: rounded down, plus 1

    def __dealloc__(self):
        release(self.queues, COSTS)
        release_sheet(&self.costs)

    cdef Outcome explore(self) except FAILED nogil:
        cdef Map map = fresh_map(self)
        cdef Queue* queue
        cdef int direction
        cdef unsigned sides, left
        cdef bint is_obstacle
        cdef int64_t cost
        cdef uint8_t* cell
        cdef Waiting entry, step
        start_sheet(&self.costs, &map, self.start.row)
        clear(self.queues, COSTS)
        add_waiting(self.queues, Waiting(0, self.start.row, self.start.col, 0, 0))
        while True:
            queue = cheapest(self.queues)
            if first_estimate(queue) == INT64_MAX:
                return EXHAUSTED
            entry = take_oldest(queue)
            cell = cell_of(&map, entry.row, entry.col)
            if not cell[0] & OPEN:
                continue
            is_obstacle = cell[0] == OBSTACLE
            close(cell, direction_of(entry))
            self.pauses_after(1, entry.estimate)
            if entry.row == self.goal.row and entry.col == self.goal.col:
                return FOUND
            reach_row(&self.costs, entry.row)
            number_at(&self.costs, entry.row, entry.col)[0] = min(
                entry.estimate // COST_UNIT + 1, <int64_t>INT32_MAX
            )

            ensure_around(&map, entry.row, entry.col)
            sides = left = steps_onto(&map, cell, OPEN, self.diagonal) & useful_sides(entry)
            cost = entry.estimate + (self.penalty if is_obstacle else 0)
            queue = self.queues + (2 if is_obstacle else 0)
            while left:
                direction = lowest_bit(left)
                left &= left - 1
                step = Waiting(cost + step_length(direction), entry.row + down_of(direction),
                               entry.col + across_of(direction), origin_of(direction, sides), 0)
                add_waiting(queue + direction // 4, step)

    cdef int trace(self) except -1 nogil:
        return trace_directions(self)

    cdef inline int64_t cost_from(self, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
        """At most c(v). A cell that was not closed costs no less than the last one that was."""
        if self.costs.top <= row < self.costs.bottom and number_at(&self.costs, row, col)[0]:
            return <int64_t>(number_at(&self.costs, row, col)[0] - 1) * COST_UNIT
        return self.reached


cdef inline Queue* cheapest(Queue* queues) noexcept nogil:
    cdef Py_ssize_t k, best = 0
    cdef int64_t estimate, least = first_estimate(queues)
    for k in range(1, COSTS):
        estimate = first_estimate(&queues[k])
        best = k if estimate < least else best
        least = min(least, estimate)
    return queues + best
