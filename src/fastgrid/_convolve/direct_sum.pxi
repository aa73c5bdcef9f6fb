"""The weighted sum around one cell, as accurately as a double can hold it.

Additions are compensated, by Knuth's two-sum. Each column has a total of its own, so the compiler
can vectorise them without changing their order.
"""

from libc.math cimport fabs, isfinite

from fastgrid._runtime.buffer cimport Source, read_doubles

cdef enum:
    STRIP = 256  # columns that are summed at a time, so that their totals stay in L1

cdef struct Columns:
    Py_ssize_t left, count  # in the grid
    double[STRIP] sums, errors, magnitudes


cdef Sum direct_sum(const Source* source, const Offsets* offsets, Py_ssize_t row,
                    Py_ssize_t col) noexcept nogil:
    cdef Py_ssize_t right = min(col + offsets.col_reach + 1, source.cols)
    cdef double total = 0, error = 0, magnitude = 0
    cdef Columns columns
    cdef Py_ssize_t j
    columns.left = max(col - offsets.col_reach, 0)
    while columns.left < right:
        columns.count = min(right - columns.left, <Py_ssize_t>STRIP)
        sum_columns(&columns, source, offsets, row, col)
        for j in range(columns.count):
            two_sum(&total, &error, columns.sums[j])
            error += columns.errors[j]
            magnitude += columns.magnitudes[j]
        columns.left += columns.count
    if isfinite(error):  # It is not if the total overflowed.
        total += error
    return Sum(total, magnitude)


cdef inline void sum_columns(Columns* columns, const Source* source, const Offsets* offsets,
                             Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    cdef Py_ssize_t top = max(row - offsets.row_reach, 0)
    cdef Py_ssize_t bottom = min(row + offsets.row_reach + 1, source.rows)
    cdef double[STRIP] scratch
    cdef const double* cells
    cdef const double* weights
    cdef Py_ssize_t i, j, offset, begin, middle, end
    for j in range(columns.count):
        columns.sums[j] = columns.errors[j] = columns.magnitudes[j] = 0
    for i in range(top, bottom):
        offset = max(i - row, row - i)
        begin = max(col - offsets.widths[offset], columns.left)
        end = min(col + offsets.widths[offset] + 1, columns.left + columns.count)
        if begin >= end:
            continue
        cells = read_doubles(source, i, begin, end - begin, scratch)
        # To the left of the centre, the quadrant's weights are read backwards.
        weights = weights_row(offsets, offset)
        middle = min(max(col, begin), end)
        add_terms(columns, begin, middle, cells, weights + (col - begin), -1)
        add_terms(columns, middle, end, cells + (middle - begin), weights + (middle - col), 1)


cdef inline void add_terms(Columns* columns, Py_ssize_t begin, Py_ssize_t end, const double* cells,
                           const double* weights, int weight_step) noexcept nogil:
    cdef Py_ssize_t first = begin - columns.left
    cdef double term
    cdef Py_ssize_t j
    for j in range(end - begin):
        term = cells[j] * weights[j * weight_step]
        term = term if term == term else 0  # A missing cell is NaN.
        two_sum(&columns.sums[first + j], &columns.errors[first + j], term)
        columns.magnitudes[first + j] += fabs(term)


cdef inline void two_sum(double* total, double* error, double term) noexcept nogil:
    """Add a term to the total, and what rounding drops to the error."""
    cdef double before = total[0]
    cdef double after = before + term
    cdef double taken = after - before
    error[0] += (before - (after - taken)) + (term - taken)
    total[0] = after
