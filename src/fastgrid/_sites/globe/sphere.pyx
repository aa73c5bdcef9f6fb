"""Which cells of a longitude and latitude grid lie within a distance of each other.

The distance is the straight chord c between two centres on the ellipsoid, bent onto the mean
sphere of diameter D: it is D asin(c / D). So a disk is a limit on the chord. Between two rows the
chord grows with the angle between the columns, and the cells in the disk are therefore those up to
some column offset.

This module is compiled once, with no fused multiply-add, so the rim is the same on every path.
"""

from libc.math cimport INFINITY, M_PI, atanh, cos, fabs, sin, sqrt

from fastgrid._runtime.buffer cimport FLOAT64, Buffer

from fastgrid import _earth

cdef double DIAMETER = 2 * _earth.EARTH_RADIUS
cdef double EQUATOR = _earth.EQUATOR
cdef double SQUARED_ECCENTRICITY = _earth.SQUARED_ECCENTRICITY
cdef double RADIANS = M_PI / 180  # in a degree


cdef inline double normal_radius(double latitude) noexcept nogil:
    """The radius of curvature in the prime vertical, at a latitude in radians."""
    return EQUATOR / sqrt(1 - SQUARED_ECCENTRICITY * sin(latitude) ** 2)


def cell_metres(double latitude, double height, double width):
    """The height and the width in metres of a small cell, from those in degrees."""
    cdef double normal = normal_radius(latitude * RADIANS)
    cdef double meridian = normal**3 * (1 - SQUARED_ECCENTRICITY) / EQUATOR**2
    return meridian * height * RADIANS, normal * cos(latitude * RADIANS) * width * RADIANS


cdef double zone_area(double middle, double height) noexcept nogil:
    """The area between two parallels, times a constant.

    The usual formula is a difference of two values. It is rearranged here so that nothing cancels.
    """
    cdef double e2 = SQUARED_ECCENTRICITY
    cdef double upper = sin(middle + height / 2)
    cdef double lower = sin(middle - height / 2)
    cdef double gap = 2 * cos(middle) * sin(height / 2)  # upper - lower
    return (gap * (1 + e2 * upper * lower) / ((1 - e2 * upper**2) * (1 - e2 * lower**2))
            + atanh(sqrt(e2) * gap / (1 - e2 * upper * lower)) / sqrt(e2))


cdef void place_row(Geometry* geometry, Py_ssize_t row, double latitude,
                    double height) noexcept nogil:
    """Fill in the position and the area of a row, whose centre and height are in degrees."""
    cdef double angle = latitude * RADIANS
    cdef double normal = normal_radius(angle) / DIAMETER
    geometry.axial[row] = normal * cos(angle)
    geometry.polar[row] = normal * (1 - SQUARED_ECCENTRICITY) * sin(angle)

    cdef double past_pole = max(fabs(latitude) + height / 2 - 90, 0)
    cdef double middle = fabs(latitude) - past_pole / 2
    geometry.areas[row] = zone_area(middle * RADIANS, (height - past_pole) * RADIANS) / height


cdef inline double sine_term(double degrees) noexcept nogil:
    return 4 * sin(degrees * RADIANS / 2) ** 2


cdef int tabulate_sines(Geometry* geometry, double width, Arena memory) except -1:
    """Fill in the sides and their sines, for columns of a width in degrees."""
    cdef Py_ssize_t j, cols = geometry.cols
    cdef Py_ssize_t inside = <Py_ssize_t>min(180 / width + 1, <double>cols)
    cdef double* values = <double*>memory.take(cols + 1, sizeof(double))
    geometry.sides = 1
    geometry.inside = Sines(values, inside)
    geometry.across_edge = Sines(values + inside, 0)
    for j in range(inside):
        geometry.inside.values[j] = sine_term(j * width)
    if inside < cols:
        geometry.sides = 3
        geometry.across_edge.count = cols + 1 - inside
    # An offset of j across an edge is one of cols - j in the grid. No offset of 0 crosses an edge,
    # so that entry repeats the next.
    for j in range(geometry.across_edge.count):
        geometry.across_edge.values[j] = sine_term(360 - (cols - max(j, 1)) * width)
    return 0


cdef inline bint is_in_disk(const Geometry* geometry, Chords chords, double sine) noexcept nogil:
    return chords.base + chords.factor * sine < geometry.limit


cdef Py_ssize_t row_reach(const Geometry* geometry) noexcept nogil:
    cdef Py_ssize_t row, reach = 0
    for row in range(geometry.rows):
        while row + reach + 1 < geometry.rows:
            if not is_in_disk(geometry, chords_of(geometry, row, row + reach + 1), 0):
                break
            reach += 1
    return reach


cdef int32_t find_widths(const Geometry* geometry, Py_ssize_t row, int side,
                         int32_t* widths) noexcept nogil:
    cdef Sines sines = sines_on(geometry, side)
    cdef int32_t width = -1, widest = -1
    cdef Py_ssize_t k, other
    cdef Chords chords
    for k in range(2 * geometry.reach + 1):
        other = row - geometry.reach + k
        if not 0 <= other < geometry.rows:
            widths[k] = -1
            continue
        # The width changes little from row to row, so walk to it from the last one.
        chords = chords_of(geometry, row, other)
        while width + 1 < sines.count and is_in_disk(geometry, chords, sines.values[width + 1]):
            width += 1
        while width >= 0 and not is_in_disk(geometry, chords, sines.values[width]):
            width -= 1
        widths[k] = width
        widest = max(widest, width)
    return widest


cdef Py_ssize_t widest_of(const Geometry* geometry, Py_ssize_t top, Py_ssize_t rows,
                          int side) except -2:
    cdef Arena memory = Arena()
    cdef int32_t* widths = <int32_t*>memory.take(2 * geometry.reach + 1, sizeof(int32_t))
    cdef Py_ssize_t row, widest = 0 if side == INSIDE else -1
    with nogil:
        for row in range(top, top + rows):
            widest = max(widest, find_widths(geometry, row, side, widths))
    return widest


cdef class Sphere:
    """A disk of a `radius` in metres, on a grid whose cells are `height` by `width` degrees.

    `north` is the grid's top edge. Each chord is shortened by `slack` diameters of the Earth.
    """

    def __init__(self, shape, double north, double height, double width, double radius,
                 double slack=0):
        cdef Geometry* geometry = &self.geometry
        cdef Py_ssize_t row
        cdef double latitude
        self.memory = Arena()
        geometry.rows, geometry.cols = shape[0], shape[1]
        geometry.diameter = DIAMETER
        geometry.slack = slack
        geometry.limit = (_earth.chord_of(radius) / DIAMETER + slack) ** 2

        geometry.axial = <double*>self.memory.take(3 * geometry.rows, sizeof(double))
        geometry.polar = geometry.axial + geometry.rows
        geometry.areas = geometry.polar + geometry.rows
        for row in range(geometry.rows):
            latitude = north - (row + 0.5) * height
            place_row(geometry, row, min(max(latitude, -90), 90), height)
        tabulate_sines(geometry, width, self.memory)
        geometry.reach = row_reach(geometry)

    @property
    def reach(self):
        return self.geometry.reach

    def blank(self, Buffer field, Py_ssize_t top, Py_ssize_t left, Py_ssize_t row, Py_ssize_t col):
        """Set a cell and the disk around it to -infinity, in a window from `top` and `left`.

        Return the slice of the window's rows that may have changed.
        """
        cdef const Geometry* geometry = &self.geometry
        cdef Py_ssize_t reach = geometry.reach
        cdef Py_ssize_t disk_top = row - reach - top  # as a row of the window
        cdef Py_ssize_t first = max(disk_top, 0)
        cdef Py_ssize_t end = min(disk_top + 2 * reach + 1, field.source.rows)
        if end <= first:
            return slice(first, first)

        cdef Arena memory = Arena()
        cdef int32_t* widths = <int32_t*>memory.take(2 * reach + 1, sizeof(int32_t))
        cdef double* values = <double*>field.packed(FLOAT64)
        cdef Py_ssize_t cols = field.source.cols
        cdef Py_ssize_t i, j, centre, width
        cdef int side
        for side in range(geometry.sides):
            find_widths(geometry, row, side, widths)
            if side == INSIDE:  # The centre is blanked even if the radius is 0.
                widths[reach] = max(widths[reach], 0)
            centre = col - shift_of(geometry, side) - left
            for i in range(first, end):
                width = widths[i - disk_top]
                for j in range(max(centre - width, 0), min(centre + width + 1, cols)):
                    values[i * cols + j] = -INFINITY
        return slice(first, end)

    def holds(self, Py_ssize_t row, Py_ssize_t other, Py_ssize_t across):
        """Whether a cell in row `other`, so many columns away, is in a disk or is its centre."""
        cdef const Geometry* geometry = &self.geometry
        cdef Py_ssize_t offset = abs(across)
        cdef double sine
        if row == other and offset == 0:
            return True
        if offset < geometry.inside.count:
            sine = geometry.inside.values[offset]
        else:
            sine = geometry.across_edge.values[geometry.cols - offset]
        return is_in_disk(geometry, chords_of(geometry, row, other), sine)
