"""A grid of longitude and latitude on the WGS84 ellipsoid, and a disk on it.

A grid that is over 180 degrees wide may have cells that are nearest to each other the other way
round the Earth. So think of a copy of the grid beyond its western edge, and another beyond its
eastern edge. A disk has a part on each of these three sides, and no cell is in two of them.

In each row, a part holds the columns within some offset of its centre. That offset is the part's
width in the row, and is -1 if it holds nothing there.
"""

from libc.stdint cimport int32_t

from fastgrid._runtime.arena cimport Arena


cdef enum:
    INSIDE, WESTERN, EASTERN

cdef struct Sines:
    # For each column offset, 4 sin²(half the angle between the two columns).
    double* values
    Py_ssize_t count  # A larger offset is shorter the other way round, or is off the grid.

cdef struct Geometry:
    # Lengths are in diameters of the mean sphere.
    Py_ssize_t rows, cols
    double* axial  # for each row, its distance from the Earth's axis
    double* polar  # for each row, its distance north of the equator's plane
    double* areas  # for each row, the area of a cell, times a constant
    int sides  # 1 if only INSIDE can hold cells, and otherwise 3
    Sines inside, across_edge
    double diameter  # of the mean sphere, in metres
    double slack  # is taken from every chord
    double limit  # A cell is in the disk if its squared chord is less than this.
    Py_ssize_t reach  # the largest row offset in any disk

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


cdef inline Sines sines_on(const Geometry* geometry, int side) noexcept nogil:
    return geometry.inside if side == INSIDE else geometry.across_edge


cdef inline Py_ssize_t shift_of(const Geometry* geometry, int side) noexcept nogil:
    """The column at which the grid, or one of its copies, starts."""
    if side == WESTERN:
        return -geometry.cols
    if side == EASTERN:
        return geometry.cols
    return 0


# Write the widths of a disk's part in the 2 * reach + 1 rows around `row`, and return the greatest.
# They are the same on the western side as on the eastern.
cdef int32_t find_widths(const Geometry* geometry, Py_ssize_t row, int side,
                         int32_t* widths) noexcept nogil

# The greatest width on one side, for the disks of so many rows. INSIDE, it is at least 0.
cdef Py_ssize_t widest_of(const Geometry* geometry, Py_ssize_t top, Py_ssize_t rows,
                          int side) except -2
