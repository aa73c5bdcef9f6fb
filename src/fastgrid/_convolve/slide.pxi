"""Small stencils: slide the offset table along a ring of rows.

With a the cells and w the weights of one quadrant, mirrored rows are added first and mirrored
columns last, which leaves a quarter of the multiplies:

    partial[k][j] = sum over i of w[i][k] * (a[row - i][j] + a[row + i][j])
    out[row][j]   = sum over k of partial[k][j - k] + partial[k][j + k]

The second sum is a delay line, by Horner's rule: shift the running vector by one lane, and add the
next partial. Each reach gets its own unrolled copy, so all of it stays in registers.

Needs load.pxi (LaneStats, load_row, new_lane_stats, reduce_lanes); mean.pxi (in_range, Totals,
totals_at).
"""

from libc.math cimport INFINITY, NAN

from fastgrid._convolve.stencil cimport Offsets
from fastgrid._convolve.tile cimport Stats, Tile, clear
from fastgrid._runtime.buffer cimport cell_at
from fastgrid._runtime.simd cimport (
    LANES,
    LINE,
    REGISTERS,
    SCALAR_EPSILON,
    SCALAR_MAX,
    blend,
    lane_max,
    load,
    prefetch,
    round_up,
    scalar,
    shifted,
    splat,
    store,
    store_first,
    vector,
    vmax,
)
from fastgrid._runtime.threads cimport Worker

cdef enum:
    MAX_SLIDE = 6  # beyond this reach the transform is faster
    CROWDED_SLIDE = 4  # likewise, with only 16 registers
    ROWS_AHEAD = 2  # of prefetching
    COLOURS = 3  # the one count of channels, besides 1, that has unrolled copies
    MARGIN = 48  # cells before a ring row's first output: room for the longest delay

cdef struct Footprint:
    # Constant in each unrolled copy.
    int reach
    int channels  # that lie side by side in a row
    bint pointed  # no weight lies outside the diamond of this reach

cdef struct Ring:
    scalar* rows[2 * MAX_SLIDE + 1]
    scalar[MAX_SLIDE + 1][MAX_SLIDE + 1] weights  # by column, then by row


cdef Footprint footprint_of(const Offsets* offsets) noexcept nogil:
    cdef Footprint shape = Footprint(max(offsets.row_reach, offsets.col_reach, 1), 1, True)
    cdef Py_ssize_t i
    for i in range(offsets.row_reach + 1):
        shape.pointed &= i + offsets.widths[i] <= shape.reach
    return shape


cdef inline bint slides_faster(Footprint shape) noexcept nogil:
    return shape.reach <= (MAX_SLIDE if REGISTERS > 16 or shape.pointed else CROWDED_SLIDE)


cdef inline bint slides_colours(Footprint shape, int channels) noexcept nogil:
    return LANES > COLOURS == channels and shape.pointed and slides_faster(shape)


cdef inline Py_ssize_t slide_stride(Py_ssize_t cols) noexcept nogil:
    """An odd number of cache lines, so that rows fall in different cache sets."""
    return round_up(MARGIN + cols, LINE) | LINE


cdef inline Py_ssize_t slide_size(Py_ssize_t cols) noexcept nogil:
    """The ring, and a row of totals."""
    return (2 * MAX_SLIDE + 2) * slide_stride(cols)


cdef inline vector advance(Footprint shape, const Ring* ring, Py_ssize_t j,
                           vector* history) noexcept nogil:
    """Take in a vector of columns, and give the sums `reach` columns behind them."""
    cdef vector[MAX_SLIDE + 1] folded, partials
    cdef vector total, delayed
    cdef int i, k, reach = shape.reach
    folded[0] = load(ring.rows[reach] + j)
    for i in range(1, reach + 1):
        folded[i] = load(ring.rows[reach - i] + j) + load(ring.rows[reach + i] + j)
    for k in range(reach + 1):
        partials[k] = folded[0] * ring.weights[k][0]
        for i in range(1, reach + 1):
            if i + k <= reach or not shape.pointed:
                partials[k] += folded[i] * ring.weights[k][i]
    total = partials[reach]
    for k in range(2 * reach):
        delayed = shifted(history[k], total, LANES - shape.channels)
        history[k] = total
        total = delayed + partials[max(reach - 1 - k, k + 1 - reach)]
    return total


cdef inline void slide_row(Footprint shape, const Ring* ring, const Tile* tile, Py_ssize_t row,
                           const scalar* divisors, Stats stats) noexcept nogil:
    cdef scalar* out = tile.out + row * tile.out_stride
    # Memory is fetched here, where there is arithmetic to hide the wait.
    cdef const scalar* next_out = out + ROWS_AHEAD * tile.out_stride
    cdef const char* next_in = cell_at(
        &tile.source.cells, tile.box.top + row + shape.reach + ROWS_AHEAD, tile.box.left
    )
    cdef Py_ssize_t j, count = tile.box.cols, whole = count - count % LANES
    cdef Py_ssize_t step = tile.source.cells.col_stride
    cdef vector sums, peak = splat(-INFINITY)
    cdef vector[2 * MAX_SLIDE] history
    for j in range(2 * shape.reach):
        history[j] = splat(0)
    for j from MARGIN - round_up(2 * shape.reach * shape.channels, LANES) <= j < MARGIN by LANES:
        advance(shape, ring, j, history)
    for j from 0 <= j < whole by LANES:
        sums = advance(shape, ring, MARGIN + j, history)
        store(out + j, sums if divisors == NULL else in_range(sums / load(divisors + j), &stats))
        prefetch(next_in + j * step)
        prefetch(next_out + j)
        peak = vmax(peak, sums)
    if whole < count:
        sums = advance(shape, ring, MARGIN + whole, history)
        peak = vmax(peak, blend((1 << count - whole) - 1, sums, peak))
        if divisors != NULL:
            sums = in_range(sums / load(divisors + whole), &stats)
        store_first(out + whole, sums, count - whole)
    if tile.peaks != NULL:
        tile.peaks[row] = lane_max(peak)


cdef inline void slide_shape(Footprint shape, Tile* tile) noexcept nogil:
    cdef const Offsets* offsets = tile.offsets
    cdef int i, k, reach = shape.reach
    cdef Py_ssize_t row, done, stride = slide_stride(tile.box.cols)
    cdef Py_ssize_t margin = MARGIN - reach * shape.channels - (tile.box.left - tile.seen.left)
    cdef Ring ring
    cdef scalar* newest
    cdef const scalar* divisors
    cdef Totals totals = Totals(tile.buffer + (2 * reach + 1) * stride, NULL, NULL)
    cdef LaneStats lanes = new_lane_stats()
    for k in range(reach + 1):
        for i in range(reach + 1):
            ring.weights[k][i] = (offsets.weights[i * (offsets.col_reach + 1) + k]
                                  if i <= offsets.row_reach and k <= offsets.col_reach else 0)
    for i in range(2 * reach + 1):
        ring.rows[i] = tile.buffer + i * stride
    clear(tile.buffer, (2 * reach + 2) * stride)

    for row in range(tile.box.top - reach, tile.box.top + tile.box.rows + reach):
        newest = ring.rows[0]
        for i in range(2 * reach):
            ring.rows[i] = ring.rows[i + 1]
        ring.rows[2 * reach] = newest
        if tile.seen.top <= row < tile.seen.top + tile.seen.rows:
            load_row(tile, row, newest + margin, &lanes, False)
        else:
            clear(newest, stride)
        done, divisors = row - reach - tile.box.top, NULL
        if done >= 0:
            if tile.quadrants != NULL:
                tile.stats = reduce_lanes(&lanes)
                if not tile.stats.missing:
                    tile.divided, divisors = done + 1, totals_at(tile, done, &totals)
            slide_row(shape, &ring, tile, done, divisors, tile.stats)
    tile.stats = reduce_lanes(&lanes)


cdef inline void slide_reach(int reach, bint pointed, Tile* tile) noexcept nogil:
    if LANES > COLOURS and tile.channels == COLOURS:
        slide_shape(Footprint(reach, COLOURS, True), tile)
    elif pointed:
        slide_shape(Footprint(reach, 1, True), tile)
    elif slides_faster(Footprint(reach, 1, False)):
        slide_shape(Footprint(reach, 1, False), tile)


cdef void slide(Tile* tile, Worker* worker) noexcept nogil:
    """Write the sums or, down to the first missing cell, the means that the tile asks for.

    The tile's error is NaN if they may have overflowed.
    """
    cdef Footprint shape = footprint_of(tile.offsets)
    if shape.reach == 1:
        slide_reach(1, shape.pointed, tile)
    elif shape.reach == 2:
        slide_reach(2, shape.pointed, tile)
    elif shape.reach == 3:
        slide_reach(3, shape.pointed, tile)
    elif shape.reach == 4:
        slide_reach(4, shape.pointed, tile)
    elif shape.reach == 5:
        slide_reach(5, shape.pointed, tile)
    else:
        slide_reach(6, shape.pointed, tile)
    cdef double peak = tile.stats.peak, total = tile.offsets.total
    tile.error = (2 * shape.reach + 2) * SCALAR_EPSILON * peak * total
    if not peak * max(total, 2.0) < SCALAR_MAX / 4:
        tile.error = NAN
