"""Which cells of a longitude and latitude grid lie within a distance of each other.

The distance is the straight chord c between two centres on the ellipsoid, bent onto the mean
sphere: 2R asin(c / 2R). Chords are kept in units of 2R. Between two rows the chord grows with the
angle between the columns, so the cells that count form one span, and one more across each edge
where the grid reaches round the Earth. The angle is the shorter way round, so no cell is in two.

This module is compiled once, with no fused multiply-add, so the rim is the same on every path.
"""

from libc.math cimport INFINITY, M_PI, atanh, cos, fabs, sin, sqrt

from fastgrid._runtime.buffer cimport FLOAT64, Buffer

from fastgrid import _earth

cdef double DIAMETER = 2 * _earth.EARTH_RADIUS
cdef double EQUATOR = _earth.EQUATOR
cdef double SQUARED_ECCENTRICITY = _earth.SQUARED_ECCENTRICITY
cdef double RADIANS = M_PI / 180


cdef inline double normal_radius(double latitude) noexcept nogil:
    return EQUATOR / sqrt(1 - SQUARED_ECCENTRICITY * sin(latitude) ** 2)


cdef void locate(double latitude, double* axial, double* polar) noexcept nogil:
    cdef double normal = normal_radius(latitude) / DIAMETER
    axial[0], polar[0] = normal * cos(latitude), normal * (1 - SQUARED_ECCENTRICITY) * sin(latitude)


def cell_metres(double latitude, double height, double width):
    """The sides of a cell of so many degrees."""
    cdef double normal = normal_radius(latitude * RADIANS)
    cdef double meridian = normal**3 * (1 - SQUARED_ECCENTRICITY) / EQUATOR**2
    return meridian * height * RADIANS, normal * cos(latitude * RADIANS) * width * RADIANS


cdef double zone_area(double middle, double height) noexcept nogil:
    """Between two parallels, but for a constant. No difference in it cancels."""
    cdef double upper = sin(middle + height / 2), lower = sin(middle - height / 2)
    cdef double gap = 2 * cos(middle) * sin(height / 2), e2 = SQUARED_ECCENTRICITY
    return (gap * (1 + e2 * upper * lower) / ((1 - e2 * upper**2) * (1 - e2 * lower**2))
            + atanh(sqrt(e2) * gap / (1 - e2 * upper * lower)) / sqrt(e2))


cdef inline bint counts(const Geometry* geometry, Chords chords, double sine) noexcept nogil:
    return chords.base + chords.factor * sine < geometry.limit


cdef int32_t find_widths(const Geometry* geometry, Py_ssize_t row, bint across_edge,
                         int32_t* widths) noexcept nogil:
    cdef const double* sines = geometry.sines[across_edge]
    cdef Py_ssize_t k, other, last = geometry.offsets[across_edge] - 1
    cdef int32_t width = -1, widest = -1
    cdef Chords chords
    for k in range(2 * geometry.reach + 1):
        other, widths[k] = row + k - geometry.reach, -1
        if 0 <= other < geometry.rows:
            chords = chords_of(geometry, row, other)
            while width < last and counts(geometry, chords, sines[width + 1]):
                width += 1
            while width >= 0 and not counts(geometry, chords, sines[width]):
                width -= 1
            widths[k], widest = width, max(widest, width)
    return widest


cdef class Sphere:
    """A grid of cells `height` by `width` degrees. Each chord is shortened by `slack`."""

    def __init__(self, shape, double north, double height, double width, double radius,
                 double slack=0):
        cdef Geometry* geometry = &self.geometry
        cdef Py_ssize_t i, j, rows = shape[0], cols = shape[1]
        cdef double latitude, excess, middle
        self.memory = Arena()
        geometry.rows, geometry.cols, geometry.slack = rows, cols, slack
        geometry.diameter = DIAMETER
        geometry.limit = (_earth.chord_of(radius) / DIAMETER + slack) ** 2
        geometry.axial = <double*>self.memory.take(3 * rows + cols + 1, sizeof(double))
        geometry.polar, geometry.areas = geometry.axial + rows, geometry.axial + 2 * rows
        for i in range(rows):
            latitude = min(max(north - (i + 0.5) * height, -90), 90)
            locate(latitude * RADIANS, &geometry.axial[i], &geometry.polar[i])
            excess = max(fabs(latitude) + height / 2 - 90, 0)  # past a pole
            middle = fabs(latitude) - excess / 2
            geometry.areas[i] = zone_area(middle * RADIANS, (height - excess) * RADIANS) / height

        cdef Py_ssize_t inside = <Py_ssize_t>min(180 / width + 1, <double>cols)
        geometry.offsets[0], geometry.offsets[1] = inside, cols + 1 - inside if inside < cols else 0
        geometry.sines[0], geometry.sines[1] = geometry.areas + rows, geometry.areas + rows + inside
        for j in range(inside):
            geometry.sines[0][j] = 4 * sin(j * width * RADIANS / 2) ** 2
        for j in range(geometry.offsets[1]):  # offset 0 never crosses an edge
            geometry.sines[1][j] = 4 * sin((360 - (cols - max(j, 1)) * width) * RADIANS / 2) ** 2

        for i in range(rows):
            while i + geometry.reach + 1 < rows and counts(
                geometry, chords_of(geometry, i, i + geometry.reach + 1), 0
            ):
                geometry.reach += 1

    @property
    def reach(self):
        return self.geometry.reach

    def blank(self, Buffer field, Py_ssize_t top, Py_ssize_t left, Py_ssize_t row, Py_ssize_t col):
        """In a window that starts at `top` and `left`, set the disk around a cell to -infinity.

        Return the slice of the window's rows that it may touch.
        """
        cdef const Geometry* geometry = &self.geometry
        cdef Py_ssize_t i, j, width, start, reach = geometry.reach, cols = field.source.cols
        cdef Py_ssize_t first = max(row - reach - top, 0)
        cdef Py_ssize_t last = max(min(row + reach + 1 - top, field.source.rows), first)
        cdef Arena memory = Arena()
        cdef int32_t* widths = <int32_t*>memory.take(2 * reach + 1, sizeof(int32_t))
        cdef double* values = <double*>field.packed(FLOAT64)
        cdef int side
        for side in range(SIDES if first < last else 0):
            find_widths(geometry, row, side != INSIDE, widths)
            start = col - shift_of(geometry, side) - left
            if side == INSIDE:
                widths[reach] = max(widths[reach], 0)
            for i in range(first, last):
                width = widths[top + i - row + reach]
                for j in range(max(start - width, 0), min(start + width + 1, cols)):
                    values[i * cols + j] = -INFINITY
        return slice(first, last)

    def holds(self, Py_ssize_t row, Py_ssize_t other, Py_ssize_t across):
        """Whether a cell of another row, so many columns away, counts or is the centre."""
        cdef const Geometry* geometry = &self.geometry
        across = abs(across)
        return (row == other and across == 0) or counts(
            geometry, chords_of(geometry, row, other),
            geometry.sines[0][across] if across < geometry.offsets[0]
            else geometry.sines[1][geometry.cols - across]
        )
