"""What the methods of summing on the globe share during one call."""

from fastgrid._runtime.buffer cimport Box
from fastgrid._sites.globe.view cimport Extremes, View
from fastgrid._sites.globe.weights cimport Decay, Weights


cdef struct Workspace:
    # What belongs to one worker. Uniform sums use only the first member.
    Extremes extremes  # of the cells that it has read
    Weights weights  # with room for LANES tables, one after another
    double* cells  # room for the part of a row that a direct sum reads

cdef struct Job:
    View view
    Decay decay
    int workers
    Workspace* workspaces

cdef struct Strip:
    # Some rows of outputs, as the transforms leave them.
    Box box
    double* sums
    double* floors  # A sum that is smaller in magnitude than its floor may be inaccurate.
    Py_ssize_t stride


cdef inline Py_ssize_t strip_index(const Strip* strip, Py_ssize_t row,
                                   Py_ssize_t col) noexcept nogil:
    """Where a cell of the grid is in `sums` and in `floors`."""
    return (row - strip.box.top) * strip.stride + col - strip.box.left
