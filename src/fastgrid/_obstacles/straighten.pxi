"""Make a best route look straight, with the same length and removals.

A stretch is tight if it is as short as on an empty map. It gives way to the digital line between
its ends, if that line can be walked and removes no more.
"""

from libc.stdint cimport int64_t

from fastgrid._obstacles.search cimport length_between, sign
from fastgrid._obstacles.terrain cimport CLOSED, FREE, OBSTACLE, Ground, Map, Position, given_ground

cdef struct Route:
    const Map* map
    Position* cells
    Py_ssize_t count
    bint diagonal
    bint removes  # whether any cell is an obstacle

# Bresenham's line. It takes steps of two kinds, whichever keeps it nearer to the true line.
cdef struct Line:
    Position cell, usual_step, other_step
    Py_ssize_t steps, others  # in all, and of the other kind
    Py_ssize_t error


cdef inline Line line_between(Position first, Position last, bint diagonal) noexcept nogil:
    cdef Py_ssize_t rows = max(last.row - first.row, first.row - last.row)
    cdef Py_ssize_t cols = max(last.col - first.col, first.col - last.col)
    cdef Position vertical = Position(sign(last.row - first.row), 0)
    cdef Position horizontal = Position(0, sign(last.col - first.col))
    if not diagonal:
        return Line(first, horizontal, vertical, rows + cols, rows, (rows + cols) // 2)
    cdef Py_ssize_t steps = max(rows, cols)
    return Line(first, vertical if rows > cols else horizontal,
                Position(vertical.row, horizontal.col), steps, min(rows, cols), steps // 2)


cdef inline void advance(Line* line) noexcept nogil:
    line.error += line.others
    cdef bint is_other = line.error >= line.steps
    line.error -= line.steps if is_other else 0
    line.cell.row += line.other_step.row if is_other else line.usual_step.row
    line.cell.col += line.other_step.col if is_other else line.usual_step.col


cdef Py_ssize_t count_obstacles(const Map* map, const Position* cells,
                                Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k, obstacles = 0
    for k in range(count):
        obstacles += given_ground(map, cells[k]) == OBSTACLE
    return obstacles


cdef bint can_draw(const Route* route, Py_ssize_t first, Py_ssize_t steps) noexcept nogil:
    """Whether the line can stand in for a tight stretch."""
    cdef Map map = route.map[0]
    cdef Line line = line_between(route.cells[first], route.cells[first + steps], route.diagonal)
    if line.others == 0 or line.others == steps:  # The stretch is that line already.
        return True
    cdef Py_ssize_t _step, spare = 0
    cdef Position last
    cdef Ground ground
    if route.removes:
        spare = count_obstacles(&map, route.cells + first + 1, steps)
    for _step in range(steps):
        last = line.cell
        advance(&line)
        ground = given_ground(&map, line.cell)
        spare -= ground == OBSTACLE
        if ground == CLOSED or spare < 0:
            return False
        if line.cell.row != last.row and line.cell.col != last.col:
            if given_ground(&map, Position(last.row, line.cell.col)) != FREE:
                return False
            if given_ground(&map, Position(line.cell.row, last.col)) != FREE:
                return False
    return True


cdef void draw(const Route* route, Py_ssize_t first, Py_ssize_t steps) noexcept nogil:
    cdef Line line = line_between(route.cells[first], route.cells[first + steps], route.diagonal)
    cdef Py_ssize_t k
    if 0 < line.others < steps:
        for k in range(first + 1, first + steps):
            advance(&line)
            route.cells[k] = line.cell


cdef Py_ssize_t tight_end(const Route* route, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """Extend a tight stretch for as long as it stays tight."""
    cdef const Position* cells = route.cells
    cdef int64_t length = length_between(cells[first], cells[last], route.diagonal)
    while last + 1 < route.count:
        length += length_between(cells[last], cells[last + 1], route.diagonal)
        if length > length_between(cells[first], cells[last + 1], route.diagonal):
            break
        last += 1
    return last


cdef Py_ssize_t longest_line(const Route* route, Py_ssize_t first, Py_ssize_t most) noexcept nogil:
    """The steps of a line that can be drawn. They grow by half, until one cannot."""
    if first == 0 and can_draw(route, 0, most):
        return most
    cdef Py_ssize_t good = 1, steps = min(<Py_ssize_t>4, most)
    while good < steps and can_draw(route, first, steps):
        good = steps
        steps = min(steps + steps // 2, most)
    return good


cdef void straighten(const Route* route) noexcept nogil:
    cdef Py_ssize_t steps, first = 0, last = 0
    while first + 2 < route.count:
        last = tight_end(route, first, max(first, last))
        steps = longest_line(route, first, last - first)
        draw(route, first, steps)
        if first + steps == route.count - 1:
            break
        # The next line starts within this one, so that it can cut the corner between them.
        first += max(steps // 2, 2)
