"""The disk's and the diamond's offset tables, and the direct sum that settles a value.

This module is compiled once, with no fused multiply-add, so its results have the same bits at
every SIMD level.
"""

from libc.math cimport INFINITY, fabs, isfinite, nextafter, sqrt

from fastgrid._runtime.buffer cimport FLOAT64, Buffer, read_doubles
from fastgrid._runtime.simd cimport LANES  # no-cython-lint: its header forces inlining

from fastgrid._limits import MAX_QUADRANT_CELLS

DECAYS = ("inverse", "uniform", "linear", "gaussian")

cdef double TIE = 1e-12  # sums this close to the maximum, relatively, tie with it

cdef enum:
    RIM_ULPS = 4
    STRIP = 256  # columns that a direct sum takes at a time; its four rows stay in L1


cdef void set_totals(Offsets* offsets, bint empty) noexcept nogil:
    """Set the area, the total and the norm."""
    cdef const double* weights
    cdef double total, squares, energy = 0
    cdef Py_ssize_t i, j, copies
    offsets.area, offsets.total, offsets.whole = 0, 0, True
    for i in range(0 if empty else offsets.row_reach + 1):
        weights = offsets.weights + i * (offsets.col_reach + 1)
        total = squares = 0
        for j in range(1, offsets.widths[i] + 1):
            total += weights[j]
            squares += weights[j] * weights[j]
        for j in range(offsets.widths[i] + 1 if offsets.whole else 0):
            offsets.whole &= weights[j] < 2.0**31 and weights[j] == <int>weights[j]
        copies = 2 if i else 1
        offsets.area += copies * (2 * offsets.widths[i] + 1)
        offsets.total += copies * (2 * total + weights[0])
        energy += copies * (2 * squares + weights[0] * weights[0])
    # Where the squares leave the range of doubles, the total still bounds the norm.
    offsets.norm = sqrt(energy) if 1e-280 < energy < 1e280 else offsets.total


cdef class Stencil:
    """A shape around a cell, cut to what can matter on one grid, with a weight for each offset."""

    @property
    def reach(self):
        return self.offsets.row_reach, self.offsets.col_reach

    @property
    def weights(self):
        """One quadrant. Whoever changes it calls `measure` afterwards."""
        return Buffer.wrap(self, self.offsets.weights, self.offsets.row_reach + 1,
                           self.offsets.col_reach + 1, FLOAT64)

    cdef double* new_weights(self) except NULL:
        cdef Py_ssize_t count = (self.offsets.row_reach + 1) * (self.offsets.col_reach + 1)
        if count > MAX_QUADRANT_CELLS:
            raise ValueError(
                f"a reach of {self.offsets.row_reach:,} by {self.offsets.col_reach:,} cells is "
                f"past the limit of {MAX_QUADRANT_CELLS:,} cells a quadrant"
            )
        self.offsets.weights = <double*>self.memory.zeros(count, sizeof(double))
        return self.offsets.weights

    def holds(self, Py_ssize_t down, Py_ssize_t across):
        """Whether an offset is in the shape. The centre always is."""
        down, across = abs(down), abs(across)
        return down <= self.offsets.row_reach and across <= self.offsets.widths[down]

    def suits_transpose(self, Buffer grid):
        """Whether the kernels are better given the grid's transpose. A transform takes at least
        32 rows, but only 8 columns."""
        return grid.is_by_columns or (grid.source.rows < 16 and self.offsets.col_reach > 64)

    def transposed(self):
        cdef Stencil result = Stencil.__new__(Stencil)
        cdef Offsets* old = &self.offsets
        cdef Offsets* new = &result.offsets
        cdef Py_ssize_t i, j, rows = old.col_reach + 1, cols = old.row_reach + 1
        result.memory, result.empty, new[0] = Arena(), self.empty, old[0]
        new.row_reach, new.col_reach = old.col_reach, old.row_reach
        new.widths = <Py_ssize_t*>result.memory.take(rows, sizeof(Py_ssize_t))
        if old.weights != NULL:
            result.new_weights()
        with nogil:
            for j in range(cols):
                for i in range(old.widths[j] + 1):
                    new.widths[i] = j
                    if old.weights != NULL:
                        new.weights[i * cols + j] = old.weights[j * rows + i]
        return result

    def measure(self):
        with nogil:
            set_totals(&self.offsets, self.empty)


cdef class Diamond(Stencil):
    """Weight 1 within a Manhattan distance."""

    def __init__(self, shape, distance):
        cdef Py_ssize_t rows = shape[0], cols = shape[1], reach = min(distance, rows + cols), i, j
        cdef Offsets* offsets = &self.offsets
        self.memory = Arena()
        offsets.row_reach, offsets.col_reach = min(reach, rows - 1), min(reach, cols - 1)
        self.new_weights()
        offsets.widths = <Py_ssize_t*>self.memory.take(offsets.row_reach + 1, sizeof(Py_ssize_t))
        with nogil:
            for i in range(offsets.row_reach + 1):
                offsets.widths[i] = min(reach - i, offsets.col_reach)
                for j in range(offsets.widths[i] + 1):
                    offsets.weights[i * (offsets.col_reach + 1) + j] = 1
            set_totals(offsets, False)


cdef inline double length(double down, double across) noexcept nogil:
    return sqrt(down * down + across * across)


cdef class DiskStencil(Stencil):
    """The cells nearer than a radius. It has no weights until `weigh`."""

    cdef double radius, height, width  # in cells of the shorter side

    def __init__(self, shape, double radius, double height=1, double width=1):
        cdef double unit = min(height, width), rim = radius / unit
        cdef Offsets* offsets = &self.offsets
        cdef Py_ssize_t i, j, rows = shape[0], cols = shape[1]
        self.radius, self.height, self.width = rim, height / unit, width / unit
        if rim < INFINITY:
            rim -= RIM_ULPS * (nextafter(rim, INFINITY) - rim)
        self.empty = rim <= 0
        self.memory = Arena()

        i = <Py_ssize_t>max(0.0, min(rim / self.height + 1, rows - 1.0))
        while i > 0 and i * self.height >= rim:
            i -= 1
        offsets.row_reach = i
        offsets.widths = <Py_ssize_t*>self.memory.take(i + 1, sizeof(Py_ssize_t))
        j = <Py_ssize_t>max(0.0, min(rim / self.width + 1, cols - 1.0))
        for i in range(offsets.row_reach + 1):
            while j > 0 and length(i * self.height, j * self.width) >= rim:
                j -= 1
            offsets.widths[i] = j
        offsets.col_reach = offsets.widths[0]

    def weigh(self, str decay):
        """Take the weights of one of DECAYS."""
        cdef int rule = DECAYS.index(decay)
        cdef double* weights = self.new_weights()
        cdef double height = self.height, width = self.width, radius = self.radius, down, factor
        cdef double* row
        cdef Py_ssize_t i
        cdef int j, count
        if self.empty:
            return
        with nogil:
            for i in range(self.offsets.row_reach + 1):
                row = weights + i * (self.offsets.col_reach + 1)
                down, count = i * height, self.offsets.widths[i] + 1
                if rule == GAUSSIAN and i:  # it is the product of its two axes
                    factor = down
                    apply_decay(rule, &factor, 1, radius)
                    for j in range(count):
                        row[j] = factor * weights[j]
                else:
                    for j in range(0 if rule == UNIFORM else count):
                        row[j] = length(down, j * width)
                    apply_decay(rule, row, count, radius)
            set_totals(&self.offsets, False)


cdef struct Columns:
    double[STRIP] sums, errors, magnitudes


cdef inline void add(double* total, double* error, double term) noexcept nogil:
    """Knuth's two-sum: what rounding drops from the total goes to the error."""
    cdef double before = total[0], after = before + term, taken = after - before
    error[0] += (before - (after - taken)) + (term - taken)
    total[0] = after


cdef inline void add_row(Columns* columns, Py_ssize_t begin, Py_ssize_t end, const double* cells,
                         const double* weights, int step) noexcept nogil:
    cdef Py_ssize_t j
    cdef double term
    for j in range(end - begin):
        term = cells[j] * weights[j * step]
        term = term if term == term else 0
        add(&columns.sums[begin + j], &columns.errors[begin + j], term)
        columns.magnitudes[begin + j] += fabs(term)


cdef Sum direct_sum(const Source* source, const Offsets* offsets, Py_ssize_t row,
                    Py_ssize_t col) noexcept nogil:
    """The compensated sum at one cell: down each column, and then across."""
    cdef Columns columns
    cdef double[STRIP] converted
    cdef const double* cells
    cdef const double* weights
    cdef double total = 0, error = 0, magnitude = 0
    cdef Py_ssize_t left = max(col - offsets.col_reach, 0)
    cdef Py_ssize_t right = min(col + offsets.col_reach + 1, source.cols)
    cdef Py_ssize_t i, j, offset, count, begin, middle, end
    while left < right:
        count = min(right - left, <Py_ssize_t>STRIP)
        for j in range(count):
            columns.sums[j] = columns.errors[j] = columns.magnitudes[j] = 0
        for i in range(max(row - offsets.row_reach, 0),
                       min(row + offsets.row_reach + 1, source.rows)):
            offset = max(i - row, row - i)
            begin = max(col - offsets.widths[offset], left)
            end = min(col + offsets.widths[offset] + 1, left + count)
            if begin >= end:
                continue
            cells = read_doubles(source, i, begin, end - begin, converted)
            weights = offsets.weights + offset * (offsets.col_reach + 1)
            middle = min(max(col, begin), end)
            add_row(&columns, begin - left, middle - left, cells, weights + (col - begin), -1)
            add_row(&columns, middle - left, end - left, cells + (middle - begin),
                    weights + (middle - col), 1)
        for j in range(count):
            add(&total, &error, columns.sums[j])
            error += columns.errors[j]
            magnitude += columns.magnitudes[j]
        left += count
    return Sum(total + error if isfinite(error) else total, magnitude)


cpdef double tie_floor(double maximum) noexcept nogil:
    """The least sum that ties with a maximum."""
    return maximum - TIE * fabs(maximum) if maximum < INFINITY else maximum
