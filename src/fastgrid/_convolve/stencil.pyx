"""The offset tables of the disk and the diamond.

This module is compiled once, with no fused multiply-add, so its weights and its direct sums have
the same bits at every SIMD level.
"""

cimport cython
from libc.math cimport INFINITY, nextafter, sqrt

from fastgrid._runtime.buffer cimport FLOAT64, Buffer
from fastgrid._runtime.simd cimport LANES  # no-cython-lint: its header forces inlining

from fastgrid._limits import MAX_QUADRANT_CELLS

include "fastgrid/_convolve/direct_sum.pxi"

DECAYS = ("inverse", "uniform", "linear", "gaussian")

cdef enum:
    # A distance within so many ulps of the radius is on the rim, and is left out. That covers the
    # rounding in a radius such as sqrt(2), or in a change of unit.
    RIM_ULPS = 4
    # A transform takes at least 32 rows, but only 8 columns. So a grid with fewer rows than this,
    # under a stencil that reaches further along them than this, is better turned on its side.
    FEW_ROWS = 16
    LONG_REACH = 64


cdef class Stencil:
    """A shape and its weights, cut to the offsets that can matter on one grid."""

    @property
    def reach(self):
        return self.offsets.row_reach, self.offsets.col_reach

    @property
    def weights(self):
        """One quadrant. Whoever changes it must call `measure` afterwards."""
        return Buffer.wrap(self, self.offsets.weights, self.offsets.row_reach + 1,
                           self.offsets.col_reach + 1, FLOAT64)

    cdef int allocate(self, Py_ssize_t row_reach) except -1:
        """Make room for the widths."""
        self.memory = Arena()
        self.offsets.row_reach = row_reach
        self.offsets.widths = <Py_ssize_t*>self.memory.take(row_reach + 1, sizeof(Py_ssize_t))
        return 0

    cdef int allocate_weights(self) except -1:
        cdef Py_ssize_t count = (self.offsets.row_reach + 1) * (self.offsets.col_reach + 1)
        if count > MAX_QUADRANT_CELLS:
            raise ValueError(
                f"a reach of {self.offsets.row_reach:,} by {self.offsets.col_reach:,} cells is "
                f"past the limit of {MAX_QUADRANT_CELLS:,} cells a quadrant"
            )
        self.offsets.weights = <double*>self.memory.zeros(count, sizeof(double))
        return 0

    def measure(self):
        """Set all that is derived from the weights."""
        if not self.is_empty:
            with nogil:
                set_totals(&self.offsets)

    def holds(self, Py_ssize_t down, Py_ssize_t across):
        """Whether an offset is in the shape. The centre always is."""
        down, across = abs(down), abs(across)
        return down <= self.offsets.row_reach and across <= self.offsets.widths[down]

    def suits_transpose(self, Buffer grid):
        """Whether the engine would be faster on the grid's transpose."""
        if grid.is_by_columns:
            return True
        return grid.source.rows < FEW_ROWS and self.offsets.col_reach > LONG_REACH

    def transposed(self):
        cdef Stencil result = Stencil.__new__(Stencil)
        cdef const Offsets* old = &self.offsets
        cdef Offsets* new = &result.offsets
        cdef bint has_weights = old.weights != NULL
        cdef Py_ssize_t i, j
        new[0] = old[0]
        result.is_empty = self.is_empty
        result.allocate(old.col_reach)
        new.col_reach = old.row_reach
        if has_weights:
            result.allocate_weights()
        with nogil:
            for i in range(old.row_reach + 1):
                for j in range(old.widths[i] + 1):
                    new.widths[j] = i
                    if has_weights:
                        weights_row(new, j)[i] = weights_row(old, i)[j]
        return result


cdef void set_totals(Offsets* offsets) noexcept nogil:
    cdef const double* weights
    cdef double side_total, side_energy  # of a row, on one side of its centre
    cdef double energy = 0
    cdef Py_ssize_t i, j, copies
    offsets.area = 0
    offsets.total = 0
    offsets.whole = True
    for i in range(offsets.row_reach + 1):
        weights = weights_row(offsets, i)
        side_total = side_energy = 0
        for j in range(1, offsets.widths[i] + 1):
            side_total += weights[j]
            side_energy += weights[j] * weights[j]
        copies = 1 if i == 0 else 2
        offsets.area += copies * (2 * offsets.widths[i] + 1)
        offsets.total += copies * (2 * side_total + weights[0])
        energy += copies * (2 * side_energy + weights[0] * weights[0])
        offsets.whole = offsets.whole and are_whole(weights, offsets.widths[i] + 1)
    # Where the squares leave the range of doubles, the total still bounds the norm.
    offsets.norm = sqrt(energy) if 1e-280 < energy < 1e280 else offsets.total


cdef bint are_whole(const double* weights, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        if weights[j] >= 2.0**31 or weights[j] != <int>weights[j]:
            return False
    return True


cdef class Diamond(Stencil):
    """A weight of 1 for each cell within a Manhattan distance."""

    def __init__(self, shape, distance):
        cdef Py_ssize_t rows = shape[0], cols = shape[1]
        cdef Py_ssize_t reach = min(distance, rows + cols)
        cdef Offsets* offsets = &self.offsets
        cdef Py_ssize_t i, j
        self.allocate(min(reach, rows - 1))
        offsets.col_reach = min(reach, cols - 1)
        self.allocate_weights()
        with nogil:
            for i in range(offsets.row_reach + 1):
                offsets.widths[i] = min(reach - i, offsets.col_reach)
                for j in range(offsets.widths[i] + 1):
                    weights_row(offsets, i)[j] = 1
            set_totals(offsets)


cdef inline double length(double down, double across) noexcept nogil:
    return sqrt(down * down + across * across)


cdef inline Py_ssize_t offset_past(double cells, Py_ssize_t side) noexcept nogil:
    """An offset just beyond a length in cells, or the largest that a side of the grid allows."""
    return <Py_ssize_t>max(0.0, min(cells + 1, side - 1.0))


@cython.final
cdef class DiskStencil(Stencil):
    """The cells that are nearer than a radius. It has no weights until `weigh` is called."""

    # All four are counted in a cell's shorter side.
    cdef readonly double height, width  # of a cell
    cdef double radius
    cdef readonly double rim  # A cell is in the disk if its distance is less than this.

    def __init__(self, shape, double radius, double height=1, double width=1):
        cdef double unit = min(height, width)
        self.height = height / unit
        self.width = width / unit
        self.radius = self.rim = radius / unit
        if self.radius < INFINITY:
            self.rim -= RIM_ULPS * (nextafter(self.radius, INFINITY) - self.radius)
        self.is_empty = self.rim <= 0

        cdef Py_ssize_t i = offset_past(self.rim / self.height, shape[0])
        while i > 0 and i * self.height >= self.rim:
            i -= 1
        self.allocate(i)
        cdef Py_ssize_t j = offset_past(self.rim / self.width, shape[1])
        for i in range(self.offsets.row_reach + 1):
            while j > 0 and length(i * self.height, j * self.width) >= self.rim:
                j -= 1
            self.offsets.widths[i] = j
        self.offsets.col_reach = self.offsets.widths[0]

    def weigh(self, str decay):
        """Take the weights of one of DECAYS."""
        cdef int rule = DECAYS.index(decay)
        cdef Py_ssize_t i
        self.allocate_weights()
        if self.is_empty:
            return
        with nogil:
            for i in range(self.offsets.row_reach + 1):
                self.weigh_row(rule, i)
            set_totals(&self.offsets)

    cdef void weigh_row(self, int rule, Py_ssize_t i) noexcept nogil:
        cdef double* weights = weights_row(&self.offsets, i)
        cdef const double* middle_row = self.offsets.weights
        cdef double down = i * self.height, width = self.width
        cdef double factor = down
        cdef int count = self.offsets.widths[i] + 1
        cdef int j  # Every SIMD level can convert a vector of these to doubles.
        if rule == GAUSSIAN and i > 0:  # A Gaussian is the product of one along each axis.
            apply_decay(rule, &factor, 1, self.radius)
            for j in range(count):
                weights[j] = factor * middle_row[j]
            return
        if rule != UNIFORM:  # which has no use for the distances
            for j in range(count):
                weights[j] = length(down, j * width)
        apply_decay(rule, weights, count, self.radius)
