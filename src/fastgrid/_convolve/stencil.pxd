"""Offset tables. Every shape here is the same after either flip, so one quadrant describes it."""

from fastgrid._runtime.buffer cimport Source
from fastgrid._runtime.arena cimport Arena


cdef struct Offsets:
    Py_ssize_t row_reach, col_reach  # the largest offsets, never beyond the grid
    Py_ssize_t* widths  # widths[i] is the largest column offset at row offset i
    double* weights  # row_reach + 1 rows of col_reach + 1, zero outside the shape
    Py_ssize_t area  # cells in the whole shape
    double total, norm  # the sum and the Euclidean norm of all four quadrants' weights

cdef struct Sum:
    double value
    double magnitude  # the sum of |cell * weight|


cdef class Stencil:
    cdef Offsets offsets
    cdef Arena memory
    cdef bint empty  # a radius of 0: the tables hold the centre, with no weight

    cdef double* new_weights(self) except NULL


cdef class Diamond(Stencil):
    pass


cdef Sum direct_sum(const Source* source, const Offsets* offsets, Py_ssize_t row,
                    Py_ssize_t col) noexcept nogil
