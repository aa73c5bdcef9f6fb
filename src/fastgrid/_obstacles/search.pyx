"""The base of every search for a route."""

from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memmove

from fastgrid._runtime.threads cimport interrupted

cdef enum:
    LEAST_ROOM = 2048  # bytes in a queue
    POLL = 1 << 14  # cells between looks at Ctrl-C


cdef int out_of_memory() except -1 with gil:
    raise MemoryError


cdef void* zeros(size_t size) except NULL nogil:
    cdef void* block = calloc(size, 1)
    if block == NULL:
        out_of_memory()
    return block


cdef int make_room(Queue* queue) except -1 nogil:
    """Move the items to the start, and grow if they then fill half of the room."""
    cdef size_t used = queue.tail - queue.head
    cdef size_t room = queue.end - queue.start
    cdef char* start = queue.start
    if queue.head != start:
        memmove(start, queue.head, used)
    if 2 * used >= room:
        room = max(2 * room, <size_t>LEAST_ROOM)
        start = <char*>realloc(start, room)
        if start == NULL:
            out_of_memory()
    queue[0] = Queue(start, start + used, start, start + room)
    return 0


cdef void release(Queue* queues, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        free(queues[k].start)


cdef class Search:
    def __init__(self, Terrain terrain, start, goal, bint diagonal):
        self.terrain = terrain
        self.diagonal = diagonal
        self.start = Position(start[0], start[1])
        self.goal = Position(goal[0], goal[1])
        self.worker = Worker(0, &self.stop, 0)

    def __dealloc__(self):
        release(&self.trail, 1)

    cdef Outcome run(self, bint backwards, Py_ssize_t trial) except FAILED:
        """Pause after closing `trial` cells, unless that is 0."""
        if backwards != self.backwards:
            self.start, self.goal = self.goal, self.start
        self.backwards = backwards
        self.is_trial = trial > 0
        self.until_pause = trial or POLL
        with nogil:
            self.outcome = self.explore()
        return self.outcome

    cdef Outcome run_from_better_end(self, Py_ssize_t trial) except FAILED:
        """From the more enclosed end, a search can visit a small part of what it would from the
        other, as in a maze. That is the end from which a short trial comes to the higher cost."""
        if self.run(False, trial) != PAUSED:
            return self.outcome
        cdef int64_t reached_forwards = self.reached
        if self.run(True, trial) != PAUSED:
            return self.outcome
        return self.run(self.reached > reached_forwards, 0)

    cdef bytearray route(self):
        """The cells as int64 (row, col) pairs, in the caller's order. None if none was found."""
        if self.outcome != FOUND:
            return None
        clear(&self.trail, 1)
        with nogil:
            self.trace()
        cdef bytearray route = bytearray(self.trail.tail - self.trail.head)
        cdef const Position* trail = <Position*>self.trail.head
        cdef Position* cells = <Position*><char*>route
        cdef Py_ssize_t k, count = len(route) // sizeof(Position)
        for k in range(count):
            cells[k] = trail[k if self.backwards else count - 1 - k]
        return route

    cdef Outcome explore(self) except FAILED nogil:
        """Cython has no abstract methods. Every search overrides this one and the next."""
        return EXHAUSTED

    cdef int trace(self) except -1 nogil:
        return 0

    cdef int visit(self, Position cell) except -1 nogil:
        (<Position*>push(&self.trail, sizeof(Position)))[0] = cell
        return 0

    cdef int trace_labels(self, const Queue* labels) except -1 nogil:
        """The first label is the start's, and the last is the goal's. From a label to the next, a
        route takes its diagonal steps first, or with no diagonals its vertical ones."""
        cdef const Label* first = <Label*>labels.head
        cdef const Label* label = <Label*>labels.tail - 1
        cdef Position cell = self.goal
        cdef Py_ssize_t down, across
        self.visit(cell)
        while label != first:
            label = first + label.parent
            while cell.row != label.row or cell.col != label.col:
                down = label.row - cell.row
                across = label.col - cell.col
                if not self.diagonal:
                    cell.row += 0 if across else sign(down)
                    cell.col += sign(across)
                else:
                    cell.row += sign(down) if down * down >= across * across else 0
                    cell.col += sign(across) if across * across >= down * down else 0
                self.visit(cell)
        return 0

    cdef bint pause(self) except -1 nogil:
        self.until_pause = POLL
        return -1 if interrupted(&self.worker) else self.is_trial
