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
    CROWDED_SLIDE = 4  # likewise with only 16 registers, or 1 more for a diamond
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

cdef struct Row:
    # One row of outputs, ready to slide.
    const Tile* tile
    Py_ssize_t index
    const Ring* ring
    int oldest  # of the ring's rows
    const scalar* divisors  # NULL for sums


cdef Footprint footprint_of(const Offsets* offsets) noexcept nogil:
    cdef Footprint shape = Footprint(max(offsets.row_reach, offsets.col_reach, 1), 1, True)
    cdef Py_ssize_t i
    for i in range(offsets.row_reach + 1):
        shape.pointed &= i + offsets.widths[i] <= shape.reach
    return shape


cdef inline bint slides_faster(Footprint shape) noexcept nogil:
    if REGISTERS > 16:
        return shape.reach <= MAX_SLIDE
    return shape.reach <= (CROWDED_SLIDE + 1 if shape.pointed else CROWDED_SLIDE)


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


cdef inline Ring in_order(int reach, const Row* row) noexcept nogil:
    """The ring from its oldest row on. No store can touch a copy, so it stays in registers."""
    cdef Ring ring
    cdef int i, k
    for i in range(2 * reach + 1):
        k = row.oldest + i
        ring.rows[i] = row.ring.rows[k if k <= 2 * reach else k - (2 * reach + 1)]
    for k in range(reach + 1):
        for i in range(reach + 1):
            ring.weights[k][i] = row.ring.weights[k][i]
    return ring


cdef inline void slide_row(Footprint shape, const Row* row) noexcept nogil:
    cdef const Tile* tile = row.tile
    cdef const scalar* divisors = row.divisors
    cdef Ring ring = in_order(shape.reach, row)
    cdef scalar* out = tile.out + row.index * tile.out_stride
    # Memory is fetched here, where there is arithmetic to hide the wait.
    cdef const scalar* next_out = out + ROWS_AHEAD * tile.out_stride
    cdef const char* next_in = cell_at(
        &tile.source.cells, tile.box.top + row.index + shape.reach + ROWS_AHEAD, tile.box.left
    )
    cdef Py_ssize_t j, count = tile.box.cols, whole = count - count % LANES
    cdef Py_ssize_t step = tile.source.cells.col_stride
    cdef Stats stats = tile.stats
    cdef vector sums, peak = splat(-INFINITY)
    cdef vector[2 * MAX_SLIDE] history
    for j in range(2 * shape.reach):
        history[j] = splat(0)
    for j from -round_up(2 * shape.reach * shape.channels, LANES) <= j < 0 by LANES:
        advance(shape, &ring, MARGIN + j, history)  # fills the delay line
    j = 0
    while True:
        sums = advance(shape, &ring, MARGIN + j, history)
        if j == whole:
            break
        store(out + j, sums if divisors == NULL else in_range(sums / load(divisors + j), &stats))
        prefetch(next_in + j * step)
        prefetch(next_out + j)
        peak = vmax(peak, sums)
        j += LANES
    if whole < count:
        peak = vmax(peak, blend((1 << count - whole) - 1, sums, peak))
        if divisors != NULL:
            sums = in_range(sums / load(divisors + whole), &stats)
        store_first(out + whole, sums, count - whole)
    if tile.peaks != NULL:
        tile.peaks[row.index] = lane_max(peak)


cdef inline void slide_reach(int reach, Footprint shape, const Row* row) noexcept nogil:
    if not slides_faster(Footprint(reach, 1, True)):
        return
    if LANES > COLOURS and shape.channels == COLOURS:
        slide_row(Footprint(reach, COLOURS, True), row)
    elif shape.pointed:
        slide_row(Footprint(reach, 1, True), row)
    elif slides_faster(Footprint(reach, 1, False)):
        slide_row(Footprint(reach, 1, False), row)


cdef void slide_unrolled(Footprint shape, const Row* row) noexcept nogil:
    """Give one row to the copy of `slide_row` that is compiled for its footprint."""
    if shape.reach == 1:
        slide_reach(1, shape, row)
    elif shape.reach == 2:
        slide_reach(2, shape, row)
    elif shape.reach == 3:
        slide_reach(3, shape, row)
    elif shape.reach == 4:
        slide_reach(4, shape, row)
    elif shape.reach == 5:
        slide_reach(5, shape, row)
    else:
        slide_reach(6, shape, row)


cdef void slide(Tile* tile, Worker* worker) noexcept nogil:
    """Write the sums or, down to the first missing cell, the means that the tile asks for.

    The tile's error is NaN if they may have overflowed.
    """
    cdef const Offsets* offsets = tile.offsets
    cdef Footprint shape = footprint_of(offsets)
    shape.channels = tile.channels
    cdef int i, k, reach = shape.reach
    cdef Py_ssize_t source_row, stride = slide_stride(tile.box.cols)
    cdef Py_ssize_t margin = MARGIN - reach * shape.channels - (tile.box.left - tile.seen.left)
    cdef Ring ring
    cdef Row row = Row(tile, 0, &ring, 0, NULL)
    cdef Totals totals = Totals(tile.buffer + (2 * reach + 1) * stride, NULL, NULL)
    cdef LaneStats lanes = new_lane_stats()
    for k in range(reach + 1):
        for i in range(reach + 1):
            ring.weights[k][i] = (offsets.weights[i * (offsets.col_reach + 1) + k]
                                  if i <= offsets.row_reach and k <= offsets.col_reach else 0)
    for i in range(2 * reach + 1):
        ring.rows[i] = tile.buffer + i * stride
    clear(tile.buffer, (2 * reach + 2) * stride)

    for source_row in range(tile.box.top - reach, tile.box.top + tile.box.rows + reach):
        if tile.seen.top <= source_row < tile.seen.top + tile.seen.rows:
            load_row(tile, source_row, ring.rows[row.oldest] + margin, &lanes, False)
        else:
            clear(ring.rows[row.oldest], stride)
        row.oldest = row.oldest + 1 if row.oldest < 2 * reach else 0
        row.index = source_row - reach - tile.box.top
        if row.index < 0:
            continue
        row.divisors = NULL
        if tile.quadrants != NULL:
            tile.stats = reduce_lanes(&lanes)
            if not tile.stats.missing:
                row.divisors = totals_at(tile, row.index, &totals)
                tile.divided = row.index + 1
        slide_unrolled(shape, &row)
    tile.stats = reduce_lanes(&lanes)

    cdef double peak = tile.stats.peak
    tile.error = (2 * reach + 2) * SCALAR_EPSILON * peak * offsets.total
    if not peak * max(offsets.total, 2.0) < SCALAR_MAX / 4:
        tile.error = NAN
