"""What the searches for a route share: lengths, queues, and the trial from both ends."""

from libc.stdint cimport int32_t, int64_t, uint32_t

from fastgrid._obstacles.terrain cimport Map, Position, Terrain
from fastgrid._runtime.threads cimport Worker

cdef enum:
    # Their ratio is so near the root of 2 that it orders any routes of 470,000 diagonals rightly.
    STRAIGHT = 470_832
    DIAGONAL = 665_857
    TRIAL_SHARE = 128  # A trial closes one cell in this many,
    LEAST_TRIAL = 1024  # and at least so many.

cdef enum Outcome:
    FAILED  # an exception is set
    FOUND
    EXHAUSTED
    PAUSED

# Items of one size, which are added at the tail and taken from either end. Zeros make an empty one.
cdef struct Queue:
    char* head
    char* tail
    char* start
    char* end

# A cell that a search has reached, and the index of the label that it was reached from.
cdef struct Label:
    int32_t row, col
    uint32_t parent


cdef class Search:
    cdef Terrain terrain
    cdef bint diagonal
    cdef Position start, goal
    cdef bint backwards  # whether those are the other way round from the caller's
    cdef Outcome outcome
    cdef int64_t reached  # the cost that it has come to
    cdef bint is_trial
    cdef Py_ssize_t until_pause, stop
    cdef Worker worker
    cdef Queue trail

    # A search defines these two. `explore` starts afresh, and `trace` visits the route's cells from
    # the goal back to the start.
    cdef Outcome explore(self) except FAILED nogil
    cdef int trace(self) except -1 nogil
    cdef int visit(self, Position cell) except -1 nogil
    cdef int trace_labels(self, const Queue* labels) except -1 nogil
    cdef bint pause(self) except -1 nogil

    cdef Outcome run(self, bint backwards, Py_ssize_t trial) except FAILED
    cdef Outcome run_from_better_end(self, Py_ssize_t trial) except FAILED
    cdef bytearray route(self)

    cdef inline bint pauses_after(self, Py_ssize_t cells, int64_t cost) except -1 nogil:
        """Count some work, and tell whether a trial has ended. A signal's handler may raise."""
        self.reached = cost
        self.until_pause -= cells
        return self.until_pause <= 0 and self.pause()


cdef void* zeros(size_t size) except NULL nogil  # for the caller to free
cdef int make_room(Queue* queue) except -1 nogil
cdef void release(Queue* queues, Py_ssize_t count) noexcept nogil


cdef inline void* push(Queue* queue, size_t size) except NULL nogil:
    """The place for a new item."""
    if <size_t>(queue.end - queue.tail) < size:
        make_room(queue)
    queue.tail += size
    return queue.tail - size


cdef inline int add_label(Queue* labels, Label label) except -1 nogil:
    (<Label*>push(labels, sizeof(Label)))[0] = label
    return 0


cdef inline bint is_empty(const Queue* queue) noexcept nogil:
    return queue.head == queue.tail


cdef inline void clear(Queue* queues, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        queues[k].head = queues[k].tail = queues[k].start


cdef inline Py_ssize_t trial_size(const Map* map) noexcept nogil:
    return max(map.rows * map.cols // TRIAL_SHARE, <Py_ssize_t>LEAST_TRIAL)


cdef inline int64_t empty_length(Py_ssize_t down, Py_ssize_t across, bint diagonal) noexcept nogil:
    """Of the shortest route on a map with no obstacles."""
    down = max(down, -down)
    across = max(across, -across)
    cdef Py_ssize_t diagonals = min(down, across) if diagonal else 0
    return STRAIGHT * (down + across - 2 * diagonals) + DIAGONAL * diagonals


cdef inline int64_t length_between(Position first, Position last, bint diagonal) noexcept nogil:
    return empty_length(last.row - first.row, last.col - first.col, diagonal)


cdef inline bint is_same(Position first, Position second) noexcept nogil:
    return first.row == second.row and first.col == second.col


cdef inline int sign(Py_ssize_t value) noexcept nogil:
    return (value > 0) - (value < 0)
