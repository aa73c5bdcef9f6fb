"""What every search for a route does alike: run from either end, and trace the route back."""

from cpython.exc cimport PyErr_CheckSignals

from fastgrid._obstacles.pacer cimport NO_TRIAL, start_pacer
from fastgrid._obstacles.queues cimport discard_all, item_count, release
from fastgrid._obstacles.steps cimport across_of, direction_into, down_of, magnitude, sign
from fastgrid._obstacles.terrain cimport FREE, ground_at, is_same, lay_around


cdef class Search:
    def __init__(self, Terrain terrain, start, goal, bint diagonal):
        self.terrain = terrain
        self.diagonal = diagonal
        self.start = Position(start[0], start[1])
        self.goal = Position(goal[0], goal[1])

    def __dealloc__(self):
        release(&self.trail, 1)

    cdef Outcome run(self, bint backwards, Py_ssize_t trial) except FAILED:
        """Search afresh. Give up after `trial` cells, unless that is NO_TRIAL."""
        if backwards != self.backwards:
            self.start, self.goal = self.goal, self.start
        self.backwards = backwards
        start_pacer(&self.pacer, trial)
        with nogil:
            self.outcome = self.explore()
        PyErr_CheckSignals()  # A short run never looks, and many may follow one another.
        return self.outcome

    cdef Outcome run_from_better_end(self, Py_ssize_t trial) except FAILED:
        """Make a trial from each end, and then search in full from the more enclosed one.

        In a maze, that search can take a small part of the cells that the other would. The more
        enclosed end is the one whose trial comes to the higher cost.
        """
        if self.run(backwards=False, trial=trial) != GAVE_UP:
            return self.outcome
        cdef int64_t cost_forwards = self.cost_reached
        if self.run(backwards=True, trial=trial) != GAVE_UP:
            return self.outcome
        return self.run(backwards=self.cost_reached > cost_forwards, trial=NO_TRIAL)

    cdef bytearray route(self):
        """The route's cells as int64 (row, col) pairs, in the caller's order, or None."""
        if self.outcome != FOUND:
            return None
        discard_all(&self.trail, 1)
        with nogil:
            self.trace()
        cdef const Position* trail = <Position*>self.trail.head
        cdef Py_ssize_t k, count = item_count(&self.trail, sizeof(Position))
        cdef bytearray route = bytearray(count * sizeof(Position))
        cdef Position* cells = <Position*><char*>route
        for k in range(count):
            cells[k] = trail[k if self.backwards else count - 1 - k]
        return route

    cdef Outcome explore(self) except FAILED nogil:
        """The search itself, from `start`. Every subclass overrides this."""
        return EXHAUSTED

    cdef int trace(self) except -1 nogil:
        """Fill the trail, by undoing the step that each closed cell has recorded."""
        cdef Position cell = self.goal
        cdef int direction
        add_to_trail(&self.trail, cell)
        while not is_same(cell, self.start):
            direction = direction_into(ground_at(&self.terrain.map, cell))
            cell.row -= down_of(direction)
            cell.col -= across_of(direction)
            add_to_trail(&self.trail, cell)
        return 0

    cdef int trace_labels(self, const Queue* labels) except -1 nogil:
        """Fill the trail from a list of labels. The start's is first, and the goal's is last."""
        cdef const Label* first = <Label*>labels.head
        cdef const Label* label = <Label*>labels.tail - 1
        cdef Position parent, cell = self.goal
        add_to_trail(&self.trail, cell)
        while label != first:
            label = first + label.parent
            parent = Position(label.row, label.col)
            while not is_same(cell, parent):
                cell = step_back(cell, parent, self.diagonal)
                add_to_trail(&self.trail, cell)
        return 0

    cdef Map fresh_map(self) noexcept nogil:
        """Undo what any earlier search wrote on a lazy terrain, and make both ends free.

        Every route pays for its ends alike. Nor can a free end let a best route cut a corner, as
        a route that passed beside an end could have stepped straight to it or from it.
        """
        cdef const Map* map = &self.terrain.map
        self.terrain.forget_patches()
        lay_around(map, self.start)
        lay_around(map, self.goal)
        ground_at(map, self.start)[0] = FREE
        ground_at(map, self.goal)[0] = FREE
        return map[0]


cdef inline int add_to_trail(Queue* trail, Position cell) except -1 nogil:
    (<Position*>push(trail, sizeof(Position)))[0] = cell
    return 0


cdef inline Position step_back(Position cell, Position parent, bint diagonal) noexcept nogil:
    """The cell before this one, on the way from its label's parent.

    That way takes its diagonal steps first, or its vertical steps if diagonals are not allowed.
    """
    cdef Py_ssize_t down = parent.row - cell.row
    cdef Py_ssize_t across = parent.col - cell.col
    if diagonal:
        if magnitude(down) >= magnitude(across):
            cell.row += sign(down)
        if magnitude(across) >= magnitude(down):
            cell.col += sign(across)
    elif across != 0:
        cell.col += sign(across)
    else:
        cell.row += sign(down)
    return cell
