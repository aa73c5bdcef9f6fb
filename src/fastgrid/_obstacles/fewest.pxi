"""A* for the route with the fewest removals, and then the shortest, on the queues of frontier.pxi.

It takes one count of removals at a time. A step onto an obstacle waits in a second set of queues,
which seed the next count.
"""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint8_t

from fastgrid._obstacles.search cimport (
    EXHAUSTED,
    FAILED,
    FOUND,
    PAUSED,
    Outcome,
    Queue,
    Search,
    clear,
    is_empty,
    release,
)
from fastgrid._obstacles.steps cimport (
    OPEN,
    cell_of,
    close,
    fresh_map,
    ground_beside,
    steps_onto,
    trace_directions,
)
from fastgrid._obstacles.terrain cimport OBSTACLE, Map, ensure_around
from fastgrid._runtime.simd cimport lowest_bit

cdef enum:
    # Where the sets of queues start, after this count's own. The very first queue is the stack.
    SEEDS = RISES
    DEFERRED = 2 * RISES


@cython.final
cdef class FewestRemovals(Search):
    cdef Queue[3 * RISES] queues

    def __dealloc__(self):
        release(self.queues, 3 * RISES)

    cdef Outcome explore(self) except FAILED nogil:
        cdef Map map = fresh_map(self)
        cdef int direction, first
        cdef unsigned sides, left
        cdef const uint8_t* rises
        cdef uint8_t* cell
        cdef Waiting entry, step
        clear(self.queues, 3 * RISES)
        add_waiting(self.queues, Waiting(0, self.start.row, self.start.col, 0, 0))
        while not is_empty(self.queues) or self.refill():
            entry = take_newest(self.queues)
            cell = cell_of(&map, entry.row, entry.col)
            if not cell[0] & OPEN:
                continue
            close(cell, direction_of(entry))
            if entry.row == self.goal.row and entry.col == self.goal.col:
                return FOUND
            if self.pauses_after(1, entry.estimate):
                return PAUSED

            ensure_around(&map, entry.row, entry.col)
            sides = left = steps_onto(&map, cell, OPEN, self.diagonal) & useful_sides(entry)
            rises = rises_from(entry, self.goal, self.diagonal)
            while left:
                direction = lowest_bit(left)
                left &= left - 1
                step = stepped(entry, direction, rises[direction], origin_of(direction, sides))
                first = DEFERRED if ground_beside(&map, cell, direction) == OBSTACLE else 0
                add_waiting(&self.queues[first + rises[direction]], step)
        return EXHAUSTED

    cdef bint refill(self) except -1 nogil:
        """Stack the cells with the next estimate, of this count or else the next. False if none."""
        cdef Queue* queues = self.queues
        cdef int64_t estimate = least_estimate(queues + 1, DEFERRED - 1)
        cdef int k
        if estimate == INT64_MAX:
            for k in range(RISES):
                queues[SEEDS + k], queues[DEFERRED + k] = queues[DEFERRED + k], queues[SEEDS + k]
            estimate = least_estimate(queues + SEEDS, RISES)
        if estimate == INT64_MAX:
            return False
        move_to_stack(queues + 1, DEFERRED - 1, estimate, queues)
        return True

    cdef int trace(self) except -1 nogil:
        return trace_directions(self)
