"""Sequences of cells: a route that a search has found, and the digital line between two cells."""

from fastgrid._obstacles.steps cimport magnitude, sign
from fastgrid._obstacles.terrain cimport OBSTACLE, Map, Position, given_ground

cdef struct Path:
    Position* cells
    Py_ssize_t count

# Bresenham's line. It takes steps of two kinds, whichever keeps it nearer to the true line.
cdef struct Line:
    Position cell  # where it has come to
    Position usual_step, other_step
    Py_ssize_t steps  # of both kinds
    Py_ssize_t other_steps
    Py_ssize_t error


cdef inline Path path_of(bytearray route) noexcept:
    """A view of the cells that `Search.route` returned."""
    return Path(<Position*><char*>route, len(route) // sizeof(Position))


cdef inline Py_ssize_t count_obstacles(const Map* map, const Position* cells,
                                       Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k, obstacles = 0
    for k in range(count):
        obstacles += 1 if given_ground(map, cells[k]) == OBSTACLE else 0
    return obstacles


cdef inline Line line_between(Position first, Position last, bint diagonal) noexcept nogil:
    cdef Py_ssize_t rows = magnitude(last.row - first.row)
    cdef Py_ssize_t cols = magnitude(last.col - first.col)
    cdef Position vertical = Position(sign(last.row - first.row), 0)
    cdef Position horizontal = Position(0, sign(last.col - first.col))
    cdef Line line
    line.cell = first
    if diagonal:
        line.usual_step = vertical if rows > cols else horizontal
        line.other_step = Position(vertical.row, horizontal.col)
        line.steps = max(rows, cols)
        line.other_steps = min(rows, cols)
    else:
        line.usual_step = horizontal
        line.other_step = vertical
        line.steps = rows + cols
        line.other_steps = rows
    line.error = line.steps // 2
    return line


cdef inline void advance(Line* line) noexcept nogil:
    """Take one step."""
    line.error += line.other_steps
    cdef bint is_other = line.error >= line.steps
    line.error -= line.steps if is_other else 0
    line.cell.row += line.other_step.row if is_other else line.usual_step.row
    line.cell.col += line.other_step.col if is_other else line.usual_step.col
