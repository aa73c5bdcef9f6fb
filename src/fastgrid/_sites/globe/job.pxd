"""What the methods of summing on the globe share during one call."""

from libc.stdint cimport int32_t

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport Box
from fastgrid._runtime.simd cimport LANES, LINE, round_up
from fastgrid._sites.globe.sphere cimport Geometry
from fastgrid._sites.globe.view cimport OVERRUN, Extremes, View, no_extremes, padded
from fastgrid._sites.globe.weights cimport Decay, Weights


cdef enum:
    THREAD_TERMS = 200_000  # outputs times source rows that repay a thread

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


cdef inline Workspace new_workspace(const Geometry* geometry, Py_ssize_t widest,
                                    Arena memory) except *:
    """Make room for disks whose width is at most `widest` on any side."""
    cdef Py_ssize_t height = 2 * geometry.reach + 1
    cdef Workspace space
    space.extremes = no_extremes()
    space.weights.stride = round_up(widest + 1, LINE)
    space.weights.table = <double*>memory.take(LANES * height,
                                               space.weights.stride * sizeof(double))
    space.weights.widths = <int32_t*>memory.take(height, sizeof(int32_t))
    space.cells = <double*>memory.take(padded(2 * widest + OVERRUN), sizeof(double))
    return space


cdef inline Py_ssize_t strip_index(const Strip* strip, Py_ssize_t row,
                                   Py_ssize_t col) noexcept nogil:
    """Where a cell of the grid is in `sums` and in `floors`."""
    return (row - strip.box.top) * strip.stride + col - strip.box.left
