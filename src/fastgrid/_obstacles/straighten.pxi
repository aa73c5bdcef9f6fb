"""Make a best route look straight, with the same length and removals.

A stretch that is as short as on an empty map gives way to the digital line between its ends, if
that line can be walked and removes no more.

Needs astar.pxi (empty_length, Position).
"""

from libc.stdint cimport int64_t, uint8_t

from fastgrid._obstacles.terrain cimport CLOSED, FREE, OBSTACLE, Map, ensure_around, index_of


cdef inline uint8_t ground_at(const Map* map, Position cell) noexcept nogil:
    ensure_around(map, cell.row, cell.col)
    cdef uint8_t ground = map.ground[index_of(map, cell.row, cell.col)]
    return (ground | ground >> 2) & (FREE | OBSTACLE)  # as it was before any search closed it


cdef bint draw_line(const Map* map, Position* cells, Py_ssize_t steps, bint diagonal,
                    bint writing) noexcept nogil:
    """Whether the line from cells[0] to cells[steps] can stand in for the cells between."""
    cdef Position last, at = cells[0]
    cdef Py_ssize_t k, down = cells[steps].row - at.row, across = cells[steps].col - at.col
    cdef Py_ssize_t row_step = 1 if down > 0 else -1, col_step = 1 if across > 0 else -1
    cdef Py_ssize_t row_share = steps // 2, col_share = steps // 2, saved = 0
    cdef uint8_t ground
    for k in range(1, steps + 1):
        row_share, col_share, last = row_share + down * row_step, col_share + across * col_step, at
        if row_share >= steps:
            at.row, row_share = at.row + row_step, row_share - steps
        if col_share >= steps if diagonal else at.row == last.row:
            at.col, col_share = at.col + col_step, col_share - steps
        if writing:
            cells[k] = at
            continue
        ground = ground_at(map, at)
        saved += (ground_at(map, cells[k]) >> 1) - (ground >> 1)
        if ground == CLOSED or (at.row != last.row and at.col != last.col and not (
            ground_at(map, Position(at.row, last.col)) & ground_at(map, Position(last.row,
                                                                                 at.col)) & FREE
        )):
            return False
    return saved >= 0


cdef Py_ssize_t tight_end(const Position* cells, Py_ssize_t first, Py_ssize_t last,
                          Py_ssize_t count,
                          int64_t* length, bint diagonal) noexcept nogil:
    """Extend the stretch from `first` to `last`, of this length, while it is tight."""
    cdef int64_t longer
    while last + 1 < count:
        longer = length[0] + empty_length(cells[last + 1].row - cells[last].row,
                                          cells[last + 1].col - cells[last].col, diagonal)
        if longer > empty_length(cells[last + 1].row - cells[first].row,
                                 cells[last + 1].col - cells[first].col, diagonal):
            break
        last, length[0] = last + 1, longer
    return last


cdef void straighten(const Map* map, Position* cells, Py_ssize_t count,
                     bint diagonal) noexcept nogil:
    cdef Py_ssize_t first = 0, last = 0, steps, good
    cdef int64_t length
    while first + 2 < count:
        length = empty_length(cells[last].row - cells[first].row,
                              cells[last].col - cells[first].col, diagonal)
        last = tight_end(cells, first, last, count, &length, diagonal)
        good, steps = 1, min(<Py_ssize_t>4, last - first)
        if first == 0 and draw_line(map, cells, last, diagonal, False):
            good = last
        while good < steps and draw_line(map, cells + first, steps, diagonal, False):
            good, steps = steps, min(steps + steps // 2, last - first)
        draw_line(map, cells + first, good, diagonal, True)
        # The next line starts within this one, so that it can cut the corner between them.
        first += good if first + good == count - 1 else max(good // 2, 2) if good > 2 else 2
        last = max(first, last)
