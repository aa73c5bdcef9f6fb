"""A mean is a sum, divided by the weight that lies on cells with data.

Where no cell is missing, that weight depends only on how far away the grid's edges are. It is then
read from the running weights, which are the summed-area table of one quadrant of the stencil.
"""

from fastgrid._convolve.stats cimport Stats
from fastgrid._convolve.stencil cimport Offsets, weights_row
from fastgrid._convolve.tile cimport Tile
from fastgrid._runtime.simd cimport scalar, splat, vector, vmax, vmin


cdef struct Divisors:
    # The weight inside the grid at each output of one row. Rows far from the edges have the same
    # divisors, so this notes which rows of the running weights they were made from.
    scalar* values
    const double* upper
    const double* lower


cdef inline void accumulate_weights(const Offsets* offsets, double* running) noexcept nogil:
    """Write the running weights. Two quadrants share each axis, so the axes count half."""
    cdef Py_ssize_t cols = offsets.col_reach + 1
    cdef const double* weights
    cdef double along_row
    cdef Py_ssize_t i, j
    for i in range(offsets.row_reach + 1):
        weights = weights_row(offsets, i)
        along_row = -weights[0] / 2
        for j in range(cols):
            along_row += weights[j]
            if i == 0:
                running[j] = along_row / 2
            else:
                running[i * cols + j] = running[(i - 1) * cols + j] + along_row


cdef inline Divisors new_divisors(scalar* scratch) noexcept nogil:
    return Divisors(scratch, NULL, NULL)


cdef inline Py_ssize_t cols_within(const Tile* tile, Py_ssize_t items) noexcept nogil:
    """How far the stencil reaches towards an edge that is so many items of a row away."""
    if items >= tile.offsets.col_reach * tile.channels:
        return tile.offsets.col_reach
    return items // tile.channels


cdef inline const scalar* divisors_at(const Tile* tile, Py_ssize_t row,
                                      Divisors* divisors) noexcept nogil:
    """The divisors for a row of the tile's box, if no cell is missing."""
    cdef Py_ssize_t row_reach = tile.offsets.row_reach
    cdef Py_ssize_t cols = tile.offsets.col_reach + 1
    cdef Py_ssize_t above = tile.box.top + row
    cdef Py_ssize_t below = tile.source.rows - 1 - above
    cdef const double* upper = tile.running_weights + min(above, row_reach) * cols
    cdef const double* lower = tile.running_weights + min(below, row_reach) * cols
    cdef Py_ssize_t j, left, right
    if upper != divisors.upper or lower != divisors.lower:
        divisors.upper = upper
        divisors.lower = lower
        for j in range(tile.box.cols):
            left = cols_within(tile, tile.box.left + j)
            right = cols_within(tile, tile.source.cols - 1 - (tile.box.left + j))
            divisors.values[j] = (upper[left] + upper[right]) + (lower[left] + lower[right])
    return divisors.values


cdef inline vector means_of(vector sums, vector divisors, const Stats* stats) noexcept nogil:
    """Round-off may not take a mean out of the data's range. NaN stays NaN."""
    return vmin(splat(stats.highest), vmax(splat(stats.lowest), sums / divisors))
