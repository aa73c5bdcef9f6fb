"""A grid of longitude and latitude on the WGS84 ellipsoid, and a disk on it."""

from libc.stdint cimport int32_t

from fastgrid._runtime.arena cimport Arena


cdef enum:
    # Where a source cell lies: in the grid, or in a copy beyond its western or eastern edge.
    INSIDE, WESTERN, EASTERN, SIDES

cdef struct Geometry:
    Py_ssize_t rows, cols
    double* axial  # of each row: its distance from the axis, over the mean sphere's diameter
    double* polar  # likewise, from the plane of the equator
    double* areas  # of a cell of each row, but for a constant
    double* sines[2]  # 4 sin²(half the angle) of each column offset: inside, and across an edge
    Py_ssize_t offsets[2]  # how many there are of each
    double diameter  # of the mean sphere, in metres
    double limit  # a cell counts if its squared chord is less
    double slack  # is taken from every chord
    Py_ssize_t reach  # in rows

cdef struct Chords:
    # Between two rows, the squared chord at column offset j is base + factor * sines[j].
    double base, factor


cdef class Sphere:
    cdef Geometry geometry
    cdef Arena memory


cdef inline Chords chords_of(const Geometry* geometry, Py_ssize_t row,
                             Py_ssize_t other) noexcept nogil:
    cdef double out = geometry.axial[row] - geometry.axial[other]
    cdef double up = geometry.polar[row] - geometry.polar[other]
    return Chords(out * out + up * up, geometry.axial[row] * geometry.axial[other])


cdef inline Py_ssize_t shift_of(const Geometry* geometry, int side) noexcept nogil:
    """The column at which the grid, or one of its copies, starts."""
    return 0 if side == INSIDE else -geometry.cols if side == WESTERN else geometry.cols


# Write the largest column offset that counts in each of the 2 * reach + 1 rows around `row`, or -1.
# Return the largest of them.
cdef int32_t find_widths(const Geometry* geometry, Py_ssize_t row, bint across_edge,
                         int32_t* widths) noexcept nogil
