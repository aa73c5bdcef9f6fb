"""The frontier of A* on a grid, with no heap. The searches that take a cell at a time share it.

A cell's estimate is the length so far, plus the length to the goal on an empty map. A step raises
it by one of only six amounts, and cells are taken in order of estimate. So a plain queue for each
rise is in order too, and the next estimate is the least of their heads. Cells with the current
estimate wait on a stack, which makes the search run on towards the goal.
"""

from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint32_t

from fastgrid._obstacles.search cimport (
    DIAGONAL,
    STRAIGHT,
    Queue,
    empty_length,
    is_empty,
    push,
    sign,
)
from fastgrid._obstacles.steps cimport across_of, down_of, step_length
from fastgrid._obstacles.terrain cimport Position

cdef enum:
    RISES = 6
    REGIONS = 45  # around the goal, in each of which a direction has one rise

# Without diagonals there are only the first two.
cdef int64_t[RISES] AMOUNTS = [
    0, 2 * STRAIGHT, 2 * STRAIGHT - DIAGONAL, 2 * (DIAGONAL - STRAIGHT), DIAGONAL, 2 * DIAGONAL
]
cdef uint8_t[2][REGIONS][8] RISE_OF  # without and with diagonals, by region and direction

cdef struct Waiting:
    int64_t estimate
    int32_t row, col
    uint32_t origin  # how it was reached, in the search's own terms
    int32_t removals


cdef inline int region_of(Py_ssize_t down, Py_ssize_t across, bint diagonal) noexcept nogil:
    """By the signs of a cell's offsets from the goal, and by which of them is the longer."""
    cdef int quarter = 3 * (sign(down) + 1) + sign(across) + 1
    cdef Py_ssize_t lead = max(down, -down) - max(across, -across)
    return quarter + 9 * (min(max(lead, -2), 2) + 2) if diagonal else quarter


cdef void tabulate_rises() noexcept:
    cdef int diagonal, down, across, direction, rise
    cdef int64_t amount
    for diagonal in range(2):
        for down in range(-3, 4):
            for across in range(-3, 4):
                for direction in range(8):
                    amount = step_length(direction) - empty_length(down, across, diagonal)
                    amount += empty_length(down + down_of(direction), across + across_of(direction),
                                           diagonal)
                    for rise in range(RISES):
                        if AMOUNTS[rise] == amount:
                            RISE_OF[diagonal][region_of(down, across, diagonal)][direction] = rise


tabulate_rises()


# By a step's direction and the sides that were open before it: the sides after it that lead to
# cells which the cell before had a shorter way to.
cdef uint8_t[8][256] NEEDLESS


cdef void tabulate_needless() noexcept:
    cdef int step, onward, direct, sides
    for step in range(8):
        for onward in range(8):
            for direct in range(8):
                if (down_of(step) + down_of(onward) == down_of(direct)
                        and across_of(step) + across_of(onward) == across_of(direct)):
                    for sides in range(256):
                        NEEDLESS[step][sides] |= (sides >> direct & 1) << onward


tabulate_needless()


cdef inline uint32_t origin_of(int direction, unsigned sides) noexcept nogil:
    """For a search that closes a cell once: a step's direction, under its needless sides."""
    return direction | NEEDLESS[direction][sides] << 3


cdef inline int direction_of(Waiting entry) noexcept nogil:
    return entry.origin & 7


cdef inline unsigned useful_sides(Waiting entry) noexcept nogil:
    return ~(entry.origin >> 3)


cdef inline const uint8_t* rises_from(Waiting entry, Position goal, bint diagonal) noexcept nogil:
    """The rise in each direction."""
    return RISE_OF[diagonal][region_of(entry.row - goal.row, entry.col - goal.col, diagonal)]


cdef inline Waiting stepped(Waiting entry, int direction, int rise, uint32_t origin) noexcept nogil:
    return Waiting(entry.estimate + AMOUNTS[rise], entry.row + down_of(direction),
                   entry.col + across_of(direction), origin, entry.removals)


cdef inline int add_waiting(Queue* queue, Waiting entry) except -1 nogil:
    (<Waiting*>push(queue, sizeof(Waiting)))[0] = entry
    return 0


cdef inline Waiting take_newest(Queue* stack) noexcept nogil:
    stack.tail -= sizeof(Waiting)
    return (<Waiting*>stack.tail)[0]


cdef inline Waiting take_oldest(Queue* queue) noexcept nogil:
    queue.head += sizeof(Waiting)
    return (<Waiting*>queue.head - 1)[0]


cdef inline int64_t first_estimate(const Queue* queue) noexcept nogil:
    return INT64_MAX if is_empty(queue) else (<Waiting*>queue.head).estimate


cdef inline int64_t least_estimate(const Queue* queues, int count) noexcept nogil:
    """INT64_MAX if all are empty."""
    cdef int64_t least = INT64_MAX
    cdef int k
    for k in range(count):
        least = min(least, first_estimate(&queues[k]))
    return least


cdef inline int move_to_stack(Queue* queues, int count, int64_t estimate,
                              Queue* stack) except -1 nogil:
    cdef int k
    for k in range(count):
        while first_estimate(&queues[k]) == estimate:
            add_waiting(stack, take_oldest(&queues[k]))
    return 0
