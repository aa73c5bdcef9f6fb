"""Jump point search for the shortest route that removes nothing (Harabor and Grastien, 2011, 2014).

It is A* that, of all the equal routes, considers only those that take their diagonal steps as early
as they can. Such a route leaves a straight line only at a jump point: a cell just past a corner,
where the line beside it opens and gives a "forced neighbour". Only jump points are queued, and
there are two kinds of jump to find them:

    a straight jump    goes along a row or a column to the next jump point, by a scan of bitmap.pxi
    a branching jump   goes along a diagonal, and makes straight jumps from every cell on its way

Where diagonals are not allowed, vertical steps play their part. A branching jump then goes up or
down, and makes straight jumps to the left and the right.
"""

cimport cython
from libc.stdint cimport int8_t, int64_t, uint32_t

from fastgrid._obstacles.queues cimport (
    Queue,
    discard_all,
    is_empty,
    item_count,
    pop_newest,
    push,
    release,
)
from fastgrid._obstacles.search cimport (
    EXHAUSTED,
    FAILED,
    FOUND,
    GAVE_UP,
    Label,
    Outcome,
    Search,
    add_label,
)
from fastgrid._obstacles.steps cimport DIAGONAL, STRAIGHT, length_between
from fastgrid._obstacles.terrain cimport Position, Terrain, is_same

include "fastgrid/_obstacles/bitmap.pxi"

cdef enum:
    MOST_SPECKS = 64  # in two tiles. This search and A* draw level where 1% of cells are specks.

# A cell where a jump ended, which waits in the frontier.
cdef struct JumpPoint:
    int64_t estimate  # the length so far, plus the length to the goal on an empty map
    Label label
    int8_t down, across  # the last step of the jump
    int8_t openings  # the lines beside it that open here


@cython.final
cdef class JumpSearch(Search):
    cdef Bitmap bitmap
    cdef Queue stack  # the waiting points that have the current estimate
    cdef Queue heap  # the others, as a binary heap
    cdef Queue labels  # one for each closed point
    # These describe the point that is being expanded.
    cdef int64_t estimate
    cdef uint32_t label
    cdef Py_ssize_t longest_jump  # in steps, so that a short search reads little of a large map
    cdef Py_ssize_t cells_crossed  # by its branching jumps

    def __init__(self, Terrain terrain, start, goal, bint diagonal):
        Search.__init__(self, terrain, start, goal, diagonal)
        reserve_bitmap(&self.bitmap, &terrain.map, terrain.memory)
        set_free(&self.bitmap, self.start)  # `Search.fresh_map` says why the ends may be free.
        set_free(&self.bitmap, self.goal)

    def __dealloc__(self):
        release(&self.stack, 1)
        release(&self.heap, 1)
        release(&self.labels, 1)

    cdef bint is_among_specks(self) noexcept:
        """Whether lone obstacles lie thick around the ends. Each makes several jump points."""
        cdef const Bitmap* bitmap = &self.bitmap
        return count_specks(bitmap, self.start) + count_specks(bitmap, self.goal) > MOST_SPECKS

    cdef Outcome explore(self) except FAILED nogil:
        cdef JumpPoint point
        cdef Position cell
        self.restart()
        while not (is_empty(&self.stack) and is_empty(&self.heap)):
            point = self.take_next()
            cell = Position(point.label.row, point.label.col)
            if is_closed(&self.bitmap, cell):
                continue
            set_closed(&self.bitmap, cell)
            self.label = item_count(&self.labels, sizeof(Label))
            add_label(&self.labels, point.label)
            if is_same(cell, self.goal):
                return FOUND
            self.estimate = point.estimate
            self.longest_jump = point.estimate // STRAIGHT
            self.cells_crossed = 0
            if self.label == 0:
                self.expand_start()
            else:
                self.expand(point)
            if self.trial_ends(1 + self.cells_crossed, point.estimate):
                return GAVE_UP
        return EXHAUSTED

    cdef int trace(self) except -1 nogil:
        return self.trace_labels(&self.labels)

    cdef int restart(self) except -1 nogil:
        """Reopen the cells that an earlier run closed, and leave only the start waiting."""
        cdef const Label* labels = <Label*>self.labels.head
        cdef Py_ssize_t k
        for k in range(item_count(&self.labels, sizeof(Label))):
            closed_word(&self.bitmap, Position(labels[k].row, labels[k].col))[0] = 0
        discard_all(&self.stack, 1)
        discard_all(&self.heap, 1)
        discard_all(&self.labels, 1)
        self.estimate = length_between(self.start, self.goal, self.diagonal)
        return self.add_point(self.start, length=0, down=0, across=0, openings=0)

    cdef int expand_start(self) except -1 nogil:
        """Jump every way."""
        self.jump_branching(self.start, 0, -1, -1)
        self.jump_branching(self.start, 0, 1, 1)
        if self.diagonal:
            self.jump_branching(self.start, 0, -1, 1)
            self.jump_branching(self.start, 0, 1, -1)
        else:
            self.jump_straight(self.start, 0, ALONG_ROWS, -1)
            self.jump_straight(self.start, 0, ALONG_ROWS, 1)
        return 0

    cdef inline int expand(self, JumpPoint point) except -1 nogil:
        """Jump on in the direction that reached a point, and towards each line that opens there."""
        cdef Position cell = Position(point.label.row, point.label.col)
        cdef int64_t length = point.estimate - length_between(cell, self.goal, self.diagonal)
        cdef bint was_branching = point.down != 0 and (point.across != 0 or not self.diagonal)
        if was_branching:
            return self.jump_branching(cell, length, point.down, point.across)

        # A diagonal jump towards an opening starts with this straight jump, so it is not repeated.
        if not (self.diagonal and point.openings):
            if point.down != 0:
                self.jump_straight(cell, length, ALONG_COLUMNS, point.down)
            else:
                self.jump_straight(cell, length, ALONG_ROWS, point.across)
        # The part of the last step that is 0 turns towards the opening.
        if point.openings & LINE_BEFORE:
            self.jump_branching(cell, length, point.down or -1, point.across or -1)
        if point.openings & LINE_AFTER:
            self.jump_branching(cell, length, point.down or 1, point.across or 1)
        return 0

    cdef inline int jump_branching(self, Position cell, int64_t length, int down,
                                   int across) except -1 nogil:
        """Jump from a cell that is `length` from the start."""
        if self.diagonal:
            return self.jump_diagonally(cell, length, down, across)
        return self.jump_vertically(cell, length, down)

    cdef int jump_diagonally(self, Position cell, int64_t length, int down,
                             int across) except -1 nogil:
        cdef bint can_go_across, can_go_down
        cdef Py_ssize_t _step
        for _step in range(self.longest_jump):
            can_go_across = self.jump_straight(cell, length, ALONG_ROWS, across)
            can_go_down = self.jump_straight(cell, length, ALONG_COLUMNS, down)
            cell = Position(cell.row + down, cell.col + across)
            if not (can_go_across and can_go_down and is_free(&self.bitmap, cell)):
                return 0
            length += DIAGONAL
            self.cells_crossed += 1
            if is_same(cell, self.goal):
                break
        return self.add_point(cell, length, down, across, openings=0)

    cdef int jump_vertically(self, Position cell, int64_t length, int down) except -1 nogil:
        cdef Py_ssize_t _step
        for _step in range(self.longest_jump):
            cell.row += down
            if not is_free(&self.bitmap, cell):
                return 0
            length += STRAIGHT
            self.cells_crossed += 1
            if is_same(cell, self.goal):
                break
            self.jump_straight(cell, length, ALONG_ROWS, -1)
            self.jump_straight(cell, length, ALONG_ROWS, 1)
        return self.add_point(cell, length, down, across=0, openings=0)

    cdef inline bint jump_straight(self, Position cell, int64_t length, int axis,
                                   int step) except -1 nogil:
        """Queue the next jump point or the goal, if any. Return whether the next cell is free."""
        cdef Py_ssize_t line = line_of(cell, axis)
        cdef Py_ssize_t place = place_of(cell, axis)
        cdef Py_ssize_t steps_to_goal = step * (place_of(self.goal, axis) - place)
        cdef Py_ssize_t limit = self.longest_jump
        if line == line_of(self.goal, axis) and steps_to_goal > 0:
            limit = steps_to_goal
        cdef Stop stop = scan(&self.bitmap, axis, line, place, step, limit)
        if not stop.is_free:
            return stop.steps > 1
        length += stop.steps * STRAIGHT
        if axis == ALONG_ROWS:
            cell.col += stop.steps * step
            self.add_point(cell, length, 0, step, stop.openings)
        else:
            cell.row += stop.steps * step
            self.add_point(cell, length, step, 0, stop.openings)
        return True

    cdef int add_point(self, Position cell, int64_t length, int down, int across,
                       int openings) except -1 nogil:
        if is_closed(&self.bitmap, cell):
            return 0
        cdef int64_t estimate = length + length_between(cell, self.goal, self.diagonal)
        cdef Label label = Label(cell.row, cell.col, self.label)
        cdef JumpPoint point = JumpPoint(estimate, label, down, across, openings)
        if estimate == self.estimate:
            (<JumpPoint*>push(&self.stack, sizeof(JumpPoint)))[0] = point
        else:
            add_to_heap(&self.heap, point)
        return 0

    cdef inline JumpPoint take_next(self) noexcept nogil:
        if is_empty(&self.stack):
            return take_from_heap(&self.heap)
        return (<JumpPoint*>pop_newest(&self.stack, sizeof(JumpPoint)))[0]


cdef inline int add_to_heap(Queue* heap, JumpPoint point) except -1 nogil:
    cdef JumpPoint* hole = <JumpPoint*>push(heap, sizeof(JumpPoint))
    cdef JumpPoint* points = <JumpPoint*>heap.head
    sift_up(points, hole - points, point)
    return 0


cdef inline JumpPoint take_from_heap(Queue* heap) noexcept nogil:
    """Take the point with the least estimate, as bottom-up heapsort does.

    The hole at the top sinks all the way to a leaf, and the last point rises from there.
    """
    cdef JumpPoint* points = <JumpPoint*>heap.head
    cdef JumpPoint least = points[0]
    cdef Py_ssize_t last = <JumpPoint*>pop_newest(heap, sizeof(JumpPoint)) - points
    cdef Py_ssize_t hole = 0, child = 1
    while child < last:
        child += points[child + 1].estimate < points[child].estimate  # A branch would mispredict.
        points[hole] = points[child]
        hole = child
        child = 2 * hole + 1
    sift_up(points, min(hole, last), points[last])
    return least


cdef inline void sift_up(JumpPoint* points, Py_ssize_t hole, JumpPoint point) noexcept nogil:
    cdef Py_ssize_t parent
    while hole > 0:
        parent = (hole - 1) >> 1
        if points[parent].estimate <= point.estimate:
            break
        points[hole] = points[parent]
        hole = parent
    points[hole] = point
