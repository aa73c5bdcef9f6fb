"""A* for the shortest route that removes nothing, on the queues of frontier.pxi."""

from libc.stdint cimport INT64_MAX, int64_t, uint8_t

from fastgrid._obstacles.search cimport (
    EXHAUSTED,
    FAILED,
    FOUND,
    PAUSED,
    STRAIGHT,
    Outcome,
    Queue,
    Search,
    clear,
    is_empty,
    length_between,
    release,
)
from fastgrid._obstacles.steps cimport cell_of, close, fresh_map, steps_onto, trace_directions
from fastgrid._obstacles.terrain cimport FREE, Map, Position, ensure_around
from fastgrid._runtime.simd cimport lowest_bit

cdef enum:
    # A hasty search may close so many cells, and one more for each such length that it gains.
    PATIENCE = 32
    LEAST_GAIN = 2 * STRAIGHT // 3


cdef class AStar(Search):
    cdef Queue[RISES] queues  # The first is the stack.
    cdef bint is_hasty  # It then pauses, unless it keeps coming nearer to the goal.

    def __dealloc__(self):
        release(self.queues, RISES)

    cdef Outcome explore(self) except FAILED nogil:
        if self.diagonal:
            return explore_free_cells(self, True)
        return explore_free_cells(self, False)

    cdef int trace(self) except -1 nogil:
        return trace_directions(self)


cdef inline Outcome explore_free_cells(AStar search, bint diagonal) except FAILED nogil:
    cdef Map map = fresh_map(search)
    cdef Position goal = search.goal
    cdef Queue* queues = search.queues
    cdef int direction, rise, rising = RISES - 1 if diagonal else 1
    cdef int64_t estimate, nearest = length_between(search.start, goal, diagonal)
    cdef int64_t due = nearest + PATIENCE * LEAST_GAIN  # how near it must have come, if hasty
    cdef unsigned sides, left, origin
    cdef const uint8_t* rises
    cdef uint8_t* cell
    cdef Waiting entry
    clear(queues, RISES)
    add_waiting(queues, Waiting(0, search.start.row, search.start.col, 0, 0))
    while True:
        if is_empty(queues):
            estimate = least_estimate(queues + 1, rising)
            if estimate == INT64_MAX:
                return EXHAUSTED
            move_to_stack(queues + 1, rising, estimate, queues)
        entry = take_newest(queues)
        cell = cell_of(&map, entry.row, entry.col)
        if cell[0] != FREE:
            continue
        close(cell, direction_of(entry))
        if entry.row == goal.row and entry.col == goal.col:
            return FOUND
        if search.pauses_after(1, entry.estimate):
            return PAUSED
        if search.is_hasty:
            nearest = min(nearest, length_between(Position(entry.row, entry.col), goal, diagonal))
            due -= LEAST_GAIN
            if nearest > due:
                return PAUSED

        ensure_around(&map, entry.row, entry.col)
        sides = left = steps_onto(&map, cell, FREE, diagonal) & useful_sides(entry)
        rises = rises_from(entry, goal, diagonal)
        while left:
            direction = lowest_bit(left)
            left &= left - 1
            rise = rises[direction]
            origin = origin_of(direction, sides) if diagonal else direction
            add_waiting(&queues[rise], stepped(entry, direction, rise, origin))
