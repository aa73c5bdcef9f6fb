"""Small stencils: slide the offset table along a ring of rows.

With a the cells and w the weights of one quadrant, mirrored rows are added first and mirrored
columns last, which leaves a quarter of the multiplies:

    partial[k][j] = sum over i of w[i][k] * (a[row - i][j] + a[row + i][j])
    out[row][j]   = sum over k of partial[k][j - k] + partial[k][j + k]

The second sum is a delay line, by Horner's rule: shift the running vector by one lane, and add the
next partial. Each reach gets its own unrolled copy, so all of it stays in registers.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY

from fastgrid._core.simd cimport blend, delayed, round_up, store_first

cdef enum:
    MAX_SLIDE = 6  # beyond this reach the transform is faster
    ROWS_AHEAD = 2  # of prefetching
    MARGIN = 2 * LINE  # cells before a ring row's first output: room for the longest delay


cdef inline Py_ssize_t slide_stride(Py_ssize_t cols) noexcept nogil:
    """An odd number of cache lines, so that rows fall in different cache sets."""
    return round_up(MARGIN + cols, LINE) | LINE


cdef inline Py_ssize_t slide_size(Py_ssize_t cols) noexcept nogil:
    return (2 * MAX_SLIDE + 1) * slide_stride(cols)


cdef inline vector advance(int reach, const double* weights, double** ring, Py_ssize_t j,
                           vector* history) noexcept nogil:
    """Take in a vector of columns, and give the sums `reach` columns behind them."""
    cdef vector[MAX_SLIDE + 1] folded, partials
    cdef vector total, shifted
    cdef int i, k
    folded[0] = load(ring[reach] + j)
    for i in range(1, reach + 1):
        folded[i] = load(ring[reach - i] + j) + load(ring[reach + i] + j)
    for k in range(reach + 1):
        partials[k] = folded[0] * weights[k * (MAX_SLIDE + 1)]
        for i in range(1, reach + 1):
            partials[k] += folded[i] * weights[k * (MAX_SLIDE + 1) + i]
    total = partials[reach]
    for k in range(2 * reach):
        shifted = delayed(history[k], total)
        history[k] = total
        total = shifted + partials[max(reach - 1 - k, k + 1 - reach)]
    return total


cdef inline void slide_row(int reach, const double* weights, double** ring, const Tile* tile,
                           Py_ssize_t row) noexcept nogil:
    cdef double* out = tile.out + row * tile.out_stride
    cdef const double* coming = out + ROWS_AHEAD * tile.out_stride
    cdef vector sums, peak = splat(-INFINITY)
    cdef vector[2 * MAX_SLIDE] history
    cdef Py_ssize_t j, count = tile.box.cols, whole = count - count % LANES
    for j in range(2 * reach):
        history[j] = splat(0)
    for j from MARGIN - round_up(2 * reach, LANES) <= j < MARGIN by LANES:
        advance(reach, weights, ring, j, history)
    for j from 0 <= j < whole by LANES:
        sums = advance(reach, weights, ring, MARGIN + j, history)
        store(out + j, sums)
        prefetch(coming + j)
        peak = vmax(peak, sums)
    if whole < count:
        sums = advance(reach, weights, ring, MARGIN + whole, history)
        peak = vmax(peak, blend((1 << count - whole) - 1, sums, peak))
        store_first(out + whole, sums, count - whole)
    if tile.peaks != NULL:
        tile.peaks[row] = lane_max(peak)


cdef inline void slide_reach(int reach, Tile* tile) noexcept nogil:
    cdef const Offsets* offsets = tile.offsets
    cdef Py_ssize_t row, stride = slide_stride(tile.box.cols)
    cdef Py_ssize_t margin = MARGIN - reach - (tile.box.left - tile.seen.left)
    cdef double* ring[2 * MAX_SLIDE + 1]
    cdef double* newest
    cdef double[(MAX_SLIDE + 1) * (MAX_SLIDE + 1)] weights
    cdef Gauge gauge = new_gauge()
    cdef int i, k
    for k in range(reach + 1):
        for i in range(reach + 1):
            weights[k * (MAX_SLIDE + 1) + i] = (
                offsets.weights[i * (offsets.col_reach + 1) + k]
                if i <= offsets.row_reach and k <= offsets.col_reach else 0
            )
    for i in range(2 * reach + 1):
        ring[i] = tile.buffer + i * stride
    clear(tile.buffer, (2 * reach + 1) * stride)

    for row in range(tile.box.top - reach, tile.box.top + tile.box.rows + reach):
        newest = ring[0]
        for i in range(2 * reach):
            ring[i] = ring[i + 1]
        ring[2 * reach] = newest
        if tile.seen.top <= row < tile.seen.top + tile.seen.rows:
            load_row(tile, row, ROWS_AHEAD, newest + margin, &gauge, False)
        else:
            clear(newest, stride)
        if row - reach >= tile.box.top:
            slide_row(reach, weights, ring, tile, row - reach - tile.box.top)
    tile.survey = read_gauge(&gauge)
    tile.error = (2 * reach + 2) * DBL_EPSILON * tile.survey.peak * offsets.total


cdef void slide(Tile* tile) noexcept nogil:
    cdef Py_ssize_t reach = max(tile.offsets.row_reach, tile.offsets.col_reach)
    if reach <= 1:
        slide_reach(1, tile)
    elif reach == 2:
        slide_reach(2, tile)
    elif reach == 3:
        slide_reach(3, tile)
    elif reach == 4:
        slide_reach(4, tile)
    elif reach == 5:
        slide_reach(5, tile)
    else:
        slide_reach(6, tile)
