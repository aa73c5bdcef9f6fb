"""The frontier of A* on a grid, which needs no heap.

A* takes cells in order of their estimate: the length so far, plus the length to the goal on an
empty map. On a grid, a step raises the estimate by one of only six amounts, called its rise. The
frontier has a first-in, first-out queue for each rise. Cells are taken in order of estimate, so
each queue stays in order by itself, and the next estimate is the least of their heads.

The queue for a rise of 0 holds the cells with the current estimate. It is used as a stack, so that
among equal cells the search runs on towards the goal.

frontier.pyx fills in the tables.
"""

from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint32_t

from fastgrid._obstacles.queues cimport Queue, is_empty, pop_newest, pop_oldest, push
from fastgrid._obstacles.steps cimport across_of, down_of, magnitude, sign
from fastgrid._obstacles.terrain cimport Position

cdef enum:
    RISES = 6
    STRAIGHT_RISES = 2  # Without diagonals, only the first two occur.
    ZONES = 45  # see `zone_of`
    DIRECTION_BITS = 3

# A cell that waits in the frontier.
cdef struct State:
    int64_t estimate  # less the start's own estimate
    int32_t row, col
    uint32_t origin  # how it was reached: from `origin_of`, or the index of a Label
    int32_t removals  # on the way to it, for a search that counts them

cdef int64_t[RISES] RISE_AMOUNTS
cdef uint8_t[2][ZONES][8] RISE_TABLE  # by whether diagonals are allowed, zone and direction
cdef uint8_t[8][256] NEEDLESS_SIDES  # see `origin_of`


cdef inline State start_state(Position start) noexcept nogil:
    return State(estimate=0, row=start.row, col=start.col, origin=0, removals=0)


cdef inline Position cell_of(State state) noexcept nogil:
    return Position(state.row, state.col)


cdef inline int zone_of(Position cell, Position goal, bint diagonal) noexcept nogil:
    """Divide the map into zones around the goal, in each of which a direction has one rise.

    The rise depends on the signs of the cell's two offsets from the goal, which gives 9 zones. With
    diagonals it also depends on which offset is the longer, by 0, 1 or more, which gives 5 of each.
    """
    cdef Py_ssize_t down = cell.row - goal.row
    cdef Py_ssize_t across = cell.col - goal.col
    cdef int signs = 3 * (sign(down) + 1) + sign(across) + 1
    if not diagonal:
        return signs
    cdef Py_ssize_t excess = min(max(magnitude(down) - magnitude(across), -2), 2)
    return 9 * (excess + 2) + signs


cdef inline const uint8_t* rises_from(Position cell, Position goal, bint diagonal) noexcept nogil:
    """The rise of a step in each direction, as an index into the queues and RISE_AMOUNTS."""
    return RISE_TABLE[diagonal][zone_of(cell, goal, diagonal)]


cdef inline State stepped(State state, int direction, int64_t added,
                          uint32_t origin) noexcept nogil:
    """The state one step on, with `added` more in its estimate."""
    return State(state.estimate + added, state.row + down_of(direction),
                 state.col + across_of(direction), origin, state.removals)


cdef inline uint32_t origin_of(int direction, unsigned sides) noexcept nogil:
    """Pack a step's direction with the sides that are needless after it.

    `sides` are all those by which the search leaves the same cell. A second step is needless if it
    ends where one of those does, as one step is shorter than two.
    """
    return direction | (NEEDLESS_SIDES[direction][sides] << DIRECTION_BITS)


cdef inline int last_direction(State state) noexcept nogil:
    return state.origin & ((1 << DIRECTION_BITS) - 1)


cdef inline unsigned useful_sides(State state) noexcept nogil:
    return ~(state.origin >> DIRECTION_BITS)


cdef inline int add_state(Queue* queue, State state) except -1 nogil:
    (<State*>push(queue, sizeof(State)))[0] = state
    return 0


cdef inline State take_newest(Queue* stack) noexcept nogil:
    return (<State*>pop_newest(stack, sizeof(State)))[0]


cdef inline State take_oldest(Queue* queue) noexcept nogil:
    return (<State*>pop_oldest(queue, sizeof(State)))[0]


cdef inline int64_t first_estimate(const Queue* queue) noexcept nogil:
    """The estimate at the head of a queue, or INT64_MAX if it is empty."""
    return INT64_MAX if is_empty(queue) else (<State*>queue.head).estimate


cdef inline int64_t least_estimate(const Queue* queues, int count) noexcept nogil:
    """The least estimate in some queues, or INT64_MAX if all are empty."""
    cdef int64_t least = INT64_MAX
    cdef int k
    for k in range(count):
        least = min(least, first_estimate(&queues[k]))
    return least


cdef inline bint refill_stack(Queue* queues, int count) except -1 nogil:
    """Move the states with the least estimate to the first queue. Return whether there were any."""
    cdef int64_t estimate = least_estimate(queues + 1, count - 1)
    if estimate == INT64_MAX:
        return False
    cdef int k
    for k in range(1, count):
        while first_estimate(&queues[k]) == estimate:
            add_state(&queues[0], take_oldest(&queues[k]))
    return True
