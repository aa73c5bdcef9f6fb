"""Make a best route look straight, with the same length and the same number of removals.

On a grid many routes tie, and a search tends to return one with long runs and sharp turns. This is
path smoothing by line of sight. A stretch of the route is "tight" if it is as short as it could be
on an empty map. The digital line between its ends then has the same length, and replaces it if that
line can be walked with no more removals.
"""

from libc.stdint cimport int64_t

from fastgrid._obstacles.paths cimport Line, Path, advance, count_obstacles, line_between
from fastgrid._obstacles.steps cimport length_between
from fastgrid._obstacles.terrain cimport FREE, OBSTACLE, WALL, Ground, Map, Position, given_ground

cdef enum:
    FIRST_LINE_STEPS = 4  # in the shortest line that is tried

cdef struct Smoothing:
    const Map* map
    Position* cells  # of the route, which are changed in place
    Py_ssize_t count
    bint diagonal
    bint has_obstacles  # whether the route has any


cdef void straighten(const Map* map, Path path, bint diagonal, bint has_obstacles) noexcept nogil:
    cdef Smoothing route = Smoothing(map, path.cells, path.count, diagonal, has_obstacles)
    cdef Py_ssize_t steps, first = 0, last = 0
    while first + 2 < route.count:
        last = end_of_tight_stretch(&route, first, max(first, last))
        steps = longest_line(&route, first, last - first)
        draw_line(&route, first, steps)
        if first + steps == route.count - 1:
            break
        # The next line starts within this one, so that it can cut the corner between them.
        first += max(steps // 2, 2)


cdef Py_ssize_t end_of_tight_stretch(const Smoothing* route, Py_ssize_t first,
                                     Py_ssize_t last) noexcept nogil:
    """Extend the tight stretch from `first` to `last` for as long as it stays tight."""
    cdef const Position* cells = route.cells
    cdef int64_t length = length_between(cells[first], cells[last], route.diagonal)
    while last + 1 < route.count:
        length += length_between(cells[last], cells[last + 1], route.diagonal)
        if length > length_between(cells[first], cells[last + 1], route.diagonal):
            break
        last += 1
    return last


cdef Py_ssize_t longest_line(const Smoothing* route, Py_ssize_t first,
                             Py_ssize_t most) noexcept nogil:
    """The steps, up to `most`, of a long line that can be drawn from `first`.

    Each line tried is half as long again as the last, until one cannot be drawn. From the route's
    start the longest is tried first, as on an open map that one line is the whole route.
    """
    if first == 0 and can_draw_line(route, 0, most):
        return most
    cdef Py_ssize_t drawable = 1
    cdef Py_ssize_t steps = min(<Py_ssize_t>FIRST_LINE_STEPS, most)
    while drawable < steps and can_draw_line(route, first, steps):
        drawable = steps
        steps = min(steps + steps // 2, most)
    return drawable


cdef bint can_draw_line(const Smoothing* route, Py_ssize_t first, Py_ssize_t steps) noexcept nogil:
    """Whether the line can replace the tight stretch of so many steps from `first`."""
    cdef Map map = route.map[0]  # A local copy can stay in registers.
    cdef Line line = line_between(route.cells[first], route.cells[first + steps], route.diagonal)
    if has_one_kind_of_step(&line):
        return True
    cdef Py_ssize_t _step, removals_left = 0
    cdef Position previous
    cdef Ground ground
    if route.has_obstacles:
        removals_left = count_obstacles(&map, route.cells + first + 1, steps)
    for _step in range(steps):
        previous = line.cell
        advance(&line)
        ground = given_ground(&map, line.cell)
        removals_left -= 1 if ground == OBSTACLE else 0
        if ground == WALL or removals_left < 0 or cuts_corner(&map, previous, line.cell):
            return False
    return True


cdef void draw_line(const Smoothing* route, Py_ssize_t first, Py_ssize_t steps) noexcept nogil:
    cdef Line line = line_between(route.cells[first], route.cells[first + steps], route.diagonal)
    if has_one_kind_of_step(&line):
        return
    cdef Py_ssize_t k
    for k in range(first + 1, first + steps):
        advance(&line)
        route.cells[k] = line.cell


cdef inline bint has_one_kind_of_step(const Line* line) noexcept nogil:
    """If so, a tight stretch between the same ends is that line already."""
    return line.other_steps == 0 or line.other_steps == line.steps


cdef inline bint cuts_corner(const Map* map, Position before, Position after) noexcept nogil:
    """Whether a step is diagonal, and passes a cell that is not free."""
    if before.row == after.row or before.col == after.col:
        return False
    return (given_ground(map, Position(before.row, after.col)) != FREE
            or given_ground(map, Position(after.row, before.col)) != FREE)
