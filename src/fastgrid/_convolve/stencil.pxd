"""A stencil is a shape around a cell, with a weight for each offset in it.

Every stencil is its own mirror image in both axes, so the table of one quadrant describes it.
"""

from libc.math cimport exp

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport FLOAT64, VALUES, Source, Strided


cdef enum:  # The decays, by their places in DECAYS.
    INVERSE, UNIFORM, LINEAR, GAUSSIAN

cdef struct Offsets:
    Py_ssize_t row_reach, col_reach  # the largest offsets, which never pass the grid's size
    Py_ssize_t* widths  # widths[i] is the largest column offset at row offset i
    double* weights  # row_reach + 1 rows of col_reach + 1, with zeros outside the shape
    Py_ssize_t area  # the cells in all four quadrants
    double total, norm  # the sum and the Euclidean norm of their weights
    bint whole  # whether every weight is a whole number

cdef struct Sum:
    double value
    double magnitude  # the sum of |cell * weight|


cdef class Stencil:
    cdef Offsets offsets
    cdef Arena memory
    cdef bint is_empty  # as with a radius of 0; the tables still hold the centre, with no weight

    cdef int allocate(self, Py_ssize_t row_reach) except -1
    cdef int allocate_weights(self) except -1


cdef class Diamond(Stencil):
    pass


# The weighted sum around one cell, with compensated additions. Missing cells add nothing.
cdef Sum direct_sum(const Source* source, const Offsets* offsets, Py_ssize_t row,
                    Py_ssize_t col) noexcept nogil


cdef inline double* weights_row(const Offsets* offsets, Py_ssize_t i) noexcept nogil:
    return offsets.weights + i * (offsets.col_reach + 1)


cdef inline double weight_at(const Offsets* offsets, Py_ssize_t down,
                             Py_ssize_t across) noexcept nogil:
    """The weight at any offset, in any quadrant or beyond the table."""
    cdef Py_ssize_t i = max(down, -down), j = max(across, -across)
    if i > offsets.row_reach or j > offsets.col_reach:
        return 0
    return weights_row(offsets, i)[j]


cdef inline Source weights_as_source(const Offsets* offsets) noexcept nogil:
    """The quadrant of weights, to be read like a grid."""
    cdef Py_ssize_t rows = offsets.row_reach + 1, cols = offsets.col_reach + 1
    cdef Strided cells = Strided(<char*>offsets.weights, cols * sizeof(double), sizeof(double))
    cdef Strided no_mask = Strided(NULL, 0, 0)
    return Source(rows, cols, FLOAT64, cells, no_mask, VALUES, 0)


cdef inline void apply_decay(int decay, double* distances, Py_ssize_t count,
                             double radius) noexcept nogil:
    """Turn distances into weights, in place."""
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
    else:  # a Gaussian whose sigma is a third of the radius
        for j in range(count):
            distances[j] = exp(-4.5 * (distances[j] / radius) ** 2)
