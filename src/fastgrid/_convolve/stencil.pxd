"""Offset tables. Every shape here is the same after either flip, so one quadrant describes it."""

from libc.math cimport exp

from fastgrid._runtime.buffer cimport Source
from fastgrid._runtime.arena cimport Arena


cdef enum:  # their places in DECAYS
    INVERSE, UNIFORM, LINEAR, GAUSSIAN

cdef struct Offsets:
    Py_ssize_t row_reach, col_reach  # the largest offsets, never beyond the grid
    Py_ssize_t* widths  # widths[i] is the largest column offset at row offset i
    double* weights  # row_reach + 1 rows of col_reach + 1, zero outside the shape
    Py_ssize_t area  # cells in the whole shape
    double total, norm  # the sum and the Euclidean norm of all four quadrants' weights
    bint whole  # every weight is a whole number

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

cpdef double tie_floor(double maximum) noexcept nogil


cdef inline void apply_decay(int decay, double* distances, Py_ssize_t count,
                             double radius) noexcept nogil:
    """Turn distances into weights."""
    cdef Py_ssize_t j
    if decay == INVERSE:
        for j in range(count):
            distances[j] = 1 / (1 + distances[j])
    elif decay == UNIFORM:
        for j in range(count):
            distances[j] = 1
    elif decay == LINEAR:
        for j in range(count):
            distances[j] = max(1 - distances[j] / radius, 0)
    else:
        for j in range(count):
            distances[j] = exp(-4.5 * (distances[j] / radius) ** 2)
