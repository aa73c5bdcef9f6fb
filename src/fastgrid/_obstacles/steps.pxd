"""Steps between neighbouring cells: their directions, their lengths, and which are allowed.

A cell has a side in each of the eight directions. A set of sides has one bit for each.
"""

from libc.stdint cimport int64_t, uint8_t

from fastgrid._obstacles.terrain cimport FREE, Map, Position
from fastgrid._runtime.simd cimport lowest_bit

cdef enum:
    UP, DOWN, LEFT, RIGHT, UP_LEFT, UP_RIGHT, DOWN_LEFT, DOWN_RIGHT

cdef enum:
    STRAIGHT_SIDES = 1 << UP | 1 << DOWN | 1 << LEFT | 1 << RIGHT
    UPPER_SIDES = 1 << UP | 1 << UP_LEFT | 1 << UP_RIGHT
    LOWER_SIDES = 1 << DOWN | 1 << DOWN_LEFT | 1 << DOWN_RIGHT
    LEFT_SIDES = 1 << LEFT | 1 << UP_LEFT | 1 << DOWN_LEFT
    RIGHT_SIDES = 1 << RIGHT | 1 << UP_RIGHT | 1 << DOWN_RIGHT

cdef enum:
    # Lengths are integers, so that equal routes tie exactly. The ratio of these two is so near √2
    # that routes with up to 470,000 diagonal steps compare as their true lengths do.
    STRAIGHT = 470_832
    DIAGONAL = 665_857

cdef enum:
    # A closed cell's byte has its OPEN bits clear. Above them it keeps the ground that the cell
    # had, and above that the direction of the step that reached it.
    GROUND_SHIFT = 2
    DIRECTION_SHIFT = 4
    EVER_FREE = FREE | FREE << GROUND_SHIFT


cdef inline int sign(Py_ssize_t value) noexcept nogil:
    return (value > 0) - (value < 0)


cdef inline Py_ssize_t magnitude(Py_ssize_t value) noexcept nogil:
    return max(value, -value)


cdef inline int has_side(unsigned sides, int direction) noexcept nogil:
    """1 or 0."""
    return (sides >> direction) & 1


cdef inline int take_side(unsigned* sides) noexcept nogil:
    """Remove the first side from a set that is not empty, and return its direction."""
    cdef int direction = lowest_bit(sides[0])
    sides[0] &= sides[0] - 1
    return direction


cdef inline int down_of(int direction) noexcept nogil:
    """What a step adds to the row."""
    return has_side(LOWER_SIDES, direction) - has_side(UPPER_SIDES, direction)


cdef inline int across_of(int direction) noexcept nogil:
    """What a step adds to the column."""
    return has_side(RIGHT_SIDES, direction) - has_side(LEFT_SIDES, direction)


cdef inline Position neighbour(Position cell, int direction) noexcept nogil:
    return Position(cell.row + down_of(direction), cell.col + across_of(direction))


cdef inline int64_t step_length(int direction) noexcept nogil:
    return STRAIGHT if direction < UP_LEFT else DIAGONAL


cdef inline int64_t length_between(Position first, Position last, bint diagonal) noexcept nogil:
    """The shortest length on an empty map: the octile distance, or else the Manhattan one."""
    cdef Py_ssize_t down = magnitude(last.row - first.row)
    cdef Py_ssize_t across = magnitude(last.col - first.col)
    cdef Py_ssize_t diagonals = min(down, across) if diagonal else 0
    return STRAIGHT * (down + across - 2 * diagonals) + DIAGONAL * diagonals


cdef inline void close_cell(uint8_t* ground, int direction) noexcept nogil:
    """Record the step that reached a cell, which no step may then enter again."""
    ground[0] = (ground[0] << GROUND_SHIFT) | (direction << DIRECTION_SHIFT)


cdef inline int direction_into(const uint8_t* ground) noexcept nogil:
    """The direction of the step that reached a closed cell."""
    return ground[0] >> DIRECTION_SHIFT


cdef inline uint8_t ground_beside(const Map* map, const uint8_t* ground,
                                  int direction) noexcept nogil:
    return ground[down_of(direction) * map.pitch + across_of(direction)]


cdef inline unsigned sides_with(const Map* map, const uint8_t* ground, uint8_t wanted,
                                int directions) noexcept nogil:
    """The sides, among the first 4 or all 8, where the neighbour has one of the `wanted` bits."""
    cdef unsigned sides = 0
    cdef bint is_wanted
    cdef int direction
    for direction in range(directions):
        is_wanted = (ground_beside(map, ground, direction) & wanted) != 0
        sides |= <unsigned>is_wanted << direction
    return sides


cdef inline unsigned allowed_steps(const Map* map, const uint8_t* ground, uint8_t wanted,
                                   bint diagonal) noexcept nogil:
    """The sides by which a step may go onto `wanted` ground."""
    if not diagonal:
        return sides_with(map, ground, wanted, 4)
    # A diagonal step needs both cells beside it to be free. The products avoid branches.
    cdef unsigned free = sides_with(map, ground, EVER_FREE, 4)
    cdef unsigned vertical = has_side(free, UP) * UPPER_SIDES | has_side(free, DOWN) * LOWER_SIDES
    cdef unsigned lateral = has_side(free, LEFT) * LEFT_SIDES | has_side(free, RIGHT) * RIGHT_SIDES
    return sides_with(map, ground, wanted, 8) & (STRAIGHT_SIDES | (vertical & lateral))
