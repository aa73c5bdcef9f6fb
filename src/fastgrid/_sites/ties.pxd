"""The rule for ties between sites, which every search follows.

A sum ties with the maximum if it is within 1e-12 of it, relatively. Among the cells whose sums tie,
the first in row order wins. So neither round-off nor the way that a grid is cut up moves a site.
"""

from libc.math cimport INFINITY, fabs


cdef struct Cell:
    Py_ssize_t row, col


cdef inline double tie_floor(double maximum, double least) noexcept nogil:
    """The lowest sum that ties with a maximum.

    A search of one block may know that another block holds a slightly higher maximum. It passes the
    floor of that one as `least`.
    """
    if maximum == INFINITY:
        return maximum
    return max(maximum - 1e-12 * fabs(maximum), least)


cdef inline bint comes_first(Cell cell, Cell other) noexcept nogil:
    if cell.row != other.row:
        return cell.row < other.row
    return cell.col < other.col
