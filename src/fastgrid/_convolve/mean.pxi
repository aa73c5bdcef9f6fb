"""Means: divide the sums by the weight that lies on cells with data.

With no cell missing, that weight depends only on how far the grid's edges are, so it is read from
running sums of the stencil.
"""

from fastgrid._convolve.stencil cimport Offsets
from fastgrid._convolve.tile cimport Stats, Tile, band_start, scratch_row
from fastgrid._runtime.simd cimport LANES, lane_max, load, scalar, splat, store, vector, vmax, vmin
from fastgrid._runtime.threads cimport Worker

cdef struct Totals:
    # The weight inside the grid at each output of a row. Rows away from the edges share it.
    scalar* weights
    const double* up
    const double* down


cdef void accumulate(const Offsets* offsets, double* quadrants) noexcept nogil:
    """Running sums of a quadrant's weights, with the axes halved so that four of them add up."""
    cdef Py_ssize_t i, j, cols = offsets.col_reach + 1
    cdef double along
    for i in range(offsets.row_reach + 1):
        along = -offsets.weights[i * cols] / 2
        for j in range(i * cols, (i + 1) * cols):
            along += offsets.weights[j]
            quadrants[j] = quadrants[j - cols] + along if i else along / 2


cdef const scalar* totals_at(const Tile* tile, Py_ssize_t row, Totals* totals) noexcept nogil:
    cdef Py_ssize_t row_reach = tile.offsets.row_reach, col_reach = tile.offsets.col_reach
    cdef Py_ssize_t j, left, right, above = tile.box.top + row, below = tile.source.rows - 1 - above
    cdef const double* up = tile.quadrants + min(above, row_reach) * (col_reach + 1)
    cdef const double* down = tile.quadrants + min(below, row_reach) * (col_reach + 1)
    cdef Py_ssize_t halo = col_reach * tile.channels
    if up != totals.up or down != totals.down:
        totals.up, totals.down = up, down
        for j in range(tile.box.cols):
            left, right = tile.box.left + j, tile.source.cols - 1 - tile.box.left - j
            left = col_reach if left >= halo else left // tile.channels
            right = col_reach if right >= halo else right // tile.channels
            totals.weights[j] = (up[left] + up[right]) + (down[left] + down[right])
    return totals.weights


cdef inline vector in_range(vector means, const Stats* stats) noexcept nogil:
    """Round-off may not take a mean out of the data's range. NaN stays NaN."""
    return vmin(splat(stats.highest), vmax(splat(stats.lowest), means))


cdef struct Division:
    const Tile* tile
    const Tile* weights  # the weights of the cells with data, or NULL if none is missing


cdef void divide_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Tile* tile = (<Division*>job).tile
    cdef const Tile* weights = (<Division*>job).weights
    cdef Totals totals = Totals(scratch_row(tile, worker), NULL, NULL)
    cdef const scalar* divisors
    cdef scalar* out
    cdef Stats stats = tile.stats
    cdef Py_ssize_t row, j, whole = tile.box.cols - tile.box.cols % LANES
    for row in range(max(band_start(tile.box.rows, band), tile.divided),
                     band_start(tile.box.rows, band + 1)):
        divisors = (totals_at(tile, row, &totals) if weights == NULL
                    else weights.out + row * weights.out_stride)
        out = tile.out + row * tile.out_stride
        for j from 0 <= j < whole by LANES:
            store(out + j, in_range(load(out + j) / load(divisors + j), &stats))
        for j in range(whole, tile.box.cols):
            out[j] = lane_max(in_range(splat(out[j] / divisors[j]), &stats))
