"""The base class of every search for a route between two cells. search.pyx has the methods."""

from libc.stdint cimport int32_t, int64_t, uint32_t

from fastgrid._obstacles.pacer cimport Pacer, count_cells
from fastgrid._obstacles.queues cimport Queue, push
from fastgrid._obstacles.terrain cimport Map, Position, Terrain

cdef enum:
    TRIAL_SHARE = 128  # A trial may take one cell of the map in so many, which adds little work.
    LEAST_TRIAL = 1024  # cells

cdef enum Outcome:
    FAILED  # An exception is set.
    FOUND
    EXHAUSTED  # There is no route.
    GAVE_UP  # It came to the end of its trial, or to a limit of its own.

# One way of reaching a cell. A search keeps a list of these if a direction for each cell cannot
# describe its route, because it jumps or because it enters a cell more than once.
cdef struct Label:
    int32_t row, col
    uint32_t parent  # the index of the label that it came from


cdef class Search:
    cdef Terrain terrain
    cdef bint diagonal
    cdef Position start, goal
    cdef bint backwards  # whether `start` and `goal` are the caller's goal and start
    cdef Outcome outcome
    cdef int64_t cost_reached  # that of the last cell taken, in the search's own unit
    cdef Pacer pacer
    cdef Queue trail  # of Position: the route, from `goal` back to `start`

    # For callers.
    cdef Outcome run(self, bint backwards, Py_ssize_t trial) except FAILED
    cdef Outcome run_from_better_end(self, Py_ssize_t trial) except FAILED
    cdef bytearray route(self)

    # For subclasses to override.
    cdef Outcome explore(self) except FAILED nogil
    cdef int trace(self) except -1 nogil

    # For subclasses to call.
    cdef Map fresh_map(self) noexcept nogil
    cdef int trace_labels(self, const Queue* labels) except -1 nogil

    cdef inline bint trial_ends(self, Py_ssize_t cells, int64_t cost) except -1 nogil:
        """Record that `cells` more were taken, up to `cost`. Return whether that ends a trial."""
        self.cost_reached = cost
        return count_cells(&self.pacer, cells)


cdef inline int add_label(Queue* labels, Label label) except -1 nogil:
    (<Label*>push(labels, sizeof(Label)))[0] = label
    return 0


cdef inline Py_ssize_t trial_size(const Map* map) noexcept nogil:
    return max(map.rows * map.cols // TRIAL_SHARE, <Py_ssize_t>LEAST_TRIAL)
