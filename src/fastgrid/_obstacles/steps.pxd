"""Steps between the cells of a terrain, for the searches that take one cell at a time.

The directions are up, down, left and right, and then up-left, up-right, down-left and down-right.
A set of sides has a bit for each. A search that closes a cell for good keeps what it needs of it
in the terrain's own byte.
"""

from libc.stdint cimport int64_t, uint8_t

from fastgrid._obstacles.search cimport DIAGONAL, STRAIGHT, Search, is_same
from fastgrid._obstacles.terrain cimport FREE, OBSTACLE, Map, Position, ensure_around, index_of

cdef enum:
    # A closed cell has its ground moved up by two bits, and above that the direction it came in.
    GROUND_SHIFT = 2
    DIRECTION_SHIFT = 4
    EVER_FREE = FREE | FREE << GROUND_SHIFT
    OPEN = FREE | OBSTACLE

cdef enum:
    STRAIGHT_SIDES = 0b0000_1111
    UPWARD = 0b0011_0001
    DOWNWARD = 0b1100_0010
    LEFTWARD = 0b0101_0100
    RIGHTWARD = 0b1010_1000


cdef inline int down_of(int direction) noexcept nogil:
    return (DOWNWARD >> direction & 1) - (UPWARD >> direction & 1)


cdef inline int across_of(int direction) noexcept nogil:
    return (RIGHTWARD >> direction & 1) - (LEFTWARD >> direction & 1)


cdef inline int64_t step_length(int direction) noexcept nogil:
    return STRAIGHT if direction < 4 else DIAGONAL


cdef inline uint8_t ground_beside(const Map* map, const uint8_t* cell,
                                  int direction) noexcept nogil:
    return cell[down_of(direction) * map.pitch + across_of(direction)]


cdef inline unsigned sides_with(const Map* map, const uint8_t* cell, uint8_t ground,
                                int count) noexcept nogil:
    """Those of the first directions in which the neighbour has any of these bits."""
    cdef unsigned sides = 0
    cdef int direction
    for direction in range(count):
        sides |= <unsigned>(ground_beside(map, cell, direction) & ground != 0) << direction
    return sides


cdef inline unsigned steps_onto(const Map* map, const uint8_t* cell, uint8_t ground,
                                bint diagonal) noexcept nogil:
    """The sides with such ground that a step can go to. A diagonal one needs both cells beside it
    to be free."""
    if not diagonal:
        return sides_with(map, cell, ground, 4)
    cdef unsigned free_sides = sides_with(map, cell, EVER_FREE, 4)
    cdef unsigned vertical = (free_sides & 1) * UPWARD | (free_sides >> 1 & 1) * DOWNWARD
    cdef unsigned horizontal = (free_sides >> 2 & 1) * LEFTWARD | (free_sides >> 3) * RIGHTWARD
    return sides_with(map, cell, ground, 8) & (STRAIGHT_SIDES | vertical & horizontal)


cdef inline uint8_t* cell_of(const Map* map, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    return map.ground + index_of(map, row, col)


cdef inline void close(uint8_t* cell, int direction) noexcept nogil:
    cell[0] = cell[0] << GROUND_SHIFT | direction << DIRECTION_SHIFT


cdef inline Map fresh_map(Search search) noexcept nogil:
    """With free ends: every route pays for its ends, and no best one passes beside them."""
    search.terrain.forget()
    cdef const Map* map = &search.terrain.map
    ensure_around(map, search.start.row, search.start.col)
    ensure_around(map, search.goal.row, search.goal.col)
    cell_of(map, search.start.row, search.start.col)[0] = FREE
    cell_of(map, search.goal.row, search.goal.col)[0] = FREE
    return map[0]


cdef inline int trace_directions(Search search) except -1 nogil:
    cdef Position cell = search.goal
    cdef int direction
    search.visit(cell)
    while not is_same(cell, search.start):
        direction = cell_of(&search.terrain.map, cell.row, cell.col)[0] >> DIRECTION_SHIFT
        cell = Position(cell.row - down_of(direction), cell.col - across_of(direction))
        search.visit(cell)
    return 0
