"""Fill in the tables that frontier.pxd declares."""

from fastgrid._obstacles.steps cimport (
    DIAGONAL,
    STRAIGHT,
    has_side,
    length_between,
    neighbour,
    step_length,
)
from fastgrid._obstacles.terrain cimport is_same

cdef Position ORIGIN = Position(0, 0)

RISE_AMOUNTS[:] = [
    0,  # a step along a shortest way to the goal
    2 * STRAIGHT,  # a straight step directly away from it
    2 * STRAIGHT - DIAGONAL,
    2 * (DIAGONAL - STRAIGHT),
    DIAGONAL,
    2 * DIAGONAL,  # a diagonal step directly away from it
]


cdef void tabulate_rises(Position cell, bint diagonal) noexcept:
    """Fill in the zone of one cell, for a goal at the origin."""
    cdef uint8_t* rises = RISE_TABLE[diagonal][zone_of(cell, ORIGIN, diagonal)]
    cdef int64_t before = length_between(cell, ORIGIN, diagonal)
    cdef int64_t after
    cdef int direction, rise
    for direction in range(8):
        after = length_between(neighbour(cell, direction), ORIGIN, diagonal)
        for rise in range(RISES):
            if RISE_AMOUNTS[rise] == step_length(direction) + after - before:
                rises[direction] = rise


cdef void tabulate_needless(int first, int second) noexcept:
    """Mark the second of two steps as needless wherever one direct step could replace both."""
    cdef Position end = neighbour(neighbour(ORIGIN, first), second)
    cdef int direct, sides
    for direct in range(8):
        if is_same(neighbour(ORIGIN, direct), end):
            for sides in range(256):
                if has_side(sides, direct):
                    NEEDLESS_SIDES[first][sides] |= 1 << second


cdef void tabulate() noexcept:
    cdef int row, col, first, second
    for row in range(-3, 4):  # Every zone has a cell this near to the goal.
        for col in range(-3, 4):
            tabulate_rises(Position(row, col), diagonal=False)
            tabulate_rises(Position(row, col), diagonal=True)
    for first in range(8):
        for second in range(8):
            tabulate_needless(first, second)


tabulate()
