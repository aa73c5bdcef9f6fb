"""The offset-table slide: the weighted sum around every cell of a grid, for a small stencil.

A cell's weight depends only on its offset from the centre. So the weights are computed once, into
a table w (stencil.pyx), and the table slides over the grid a:

    out[row][j] = sum over i and k of w[|i|][|k|] * a[row + i][j + k]

The offsets i and k run from -reach to reach. Three things make this faster than four nested loops.

1. The rows in reach are copied into a ring, with zeros beyond the grid's edges and for missing
   cells. The inner loop then tests no bounds, and takes LANES columns at once, as one vector.

2. Mirrored offsets have the same weight. Adding mirrored rows first, and mirrored columns last,
   leaves a quarter of the multiplications. With i and k now from 0, and each axis taken once:

       partial[k][j] = sum over i of w[i][k] * (a[row - i][j] + a[row + i][j])
       out[row][j]   = sum over k of partial[k][j - k] + partial[k][j + k]

3. The second sum needs partials from neighbouring columns. Rather than store them, it runs as a
   delay line (a transposed FIR filter): move the running total one column along, and add the next
   partial. So the sums come out `reach` columns behind the cells that go in.

`slide` walks down a tile, `slide_row` walks along a row, and `next_sums` is the arithmetic. The
same code blurs a picture, for which it divides each sum by its weights, and it can take colour
channels that lie side by side. The work grows as the square of the reach, so overlap_save.pxi
takes over beyond the reach that footprint.pxd gives.
"""

from libc.math cimport INFINITY

from fastgrid._convolve.footprint cimport COLOURS, MAX_SLIDE, Footprint, footprint_of, slides
from fastgrid._convolve.means cimport Divisors, divisors_at, means_of, new_divisors
from fastgrid._convolve.stats cimport LaneStats, Stats, new_lane_stats, reduce_lanes
from fastgrid._convolve.stencil cimport weight_at
from fastgrid._convolve.tile cimport Tile, clear, left_halo, out_row, stride_for
from fastgrid._runtime.buffer cimport cell_at
from fastgrid._runtime.simd cimport (
    LANES,
    SCALAR_EPSILON,
    SCALAR_MAX,
    blend,
    first_lanes,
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

cdef enum:
    MARGIN = 48  # scalars at the start of each row of the ring: room for the longest delay
    ROWS_AHEAD = 2  # how far ahead memory is prefetched

cdef struct Ring:
    scalar* rows[2 * MAX_SLIDE + 1]  # from top to bottom
    scalar[MAX_SLIDE + 1][MAX_SLIDE + 1] weights  # weights[k][i] is w[i][k]

cdef struct Row:
    # One row of outputs.
    const Tile* tile
    const Ring* ring
    Py_ssize_t index  # in the tile's box
    bint divides  # whether it takes means rather than sums
    const scalar* divisors  # if it does


cdef void slide(Tile* tile) noexcept nogil:
    """Write a tile's sums. If it wants means, write those until a missing cell is met."""
    cdef Footprint shape = footprint_of(tile.offsets, tile.channels)
    cdef int ring_rows = 2 * shape.reach + 1
    cdef Py_ssize_t stride = stride_for(MARGIN + tile.box.cols)
    # The cell that lies `reach` columns ahead of the first output goes to MARGIN.
    cdef Py_ssize_t first_seen = MARGIN - shape.reach * shape.channels - left_halo(tile)
    cdef Divisors divisors = new_divisors(tile.buffer + ring_rows * stride)
    cdef LaneStats lanes = new_lane_stats()
    cdef Ring ring
    cdef Row row = Row(tile, &ring, 0, False, NULL)
    cdef Py_ssize_t index, source_row
    cdef scalar* bottom
    start_ring(&ring, tile, shape.reach, stride)

    # The ring takes in 2 * reach rows before it holds all that the first output needs.
    for index in range(-2 * shape.reach, tile.box.rows):
        source_row = tile.box.top + index + shape.reach
        bottom = turn_ring(&ring, ring_rows)
        if 0 <= source_row - tile.seen.top < tile.seen.rows:
            load_row(tile, source_row, bottom + first_seen, &lanes, False)
        else:
            clear(bottom, stride)
        if index < 0:
            continue

        row.index = index
        if tile.wants_means:
            tile.stats = reduce_lanes(&lanes)
            row.divides = not tile.stats.missing
        if row.divides:
            row.divisors = divisors_at(tile, index, &divisors)
            tile.mean_rows = index + 1
        slide_row_unrolled(shape, &row)

    tile.stats = reduce_lanes(&lanes)
    tile.error = slide_error(tile, shape.reach)


cdef inline void slide_row(Footprint shape, const Row* row) noexcept nogil:
    """Write one row of outputs, from left to right."""
    # The compiler knows that no store changes a local copy, so these stay in registers.
    cdef const Tile* tile = row.tile
    cdef Ring ring = copy_of_ring(row.ring, shape.reach)
    cdef Stats stats = tile.stats
    cdef bint divides = row.divides
    cdef const scalar* divisors = row.divisors
    cdef scalar* out = out_row(tile, row.index)
    cdef Py_ssize_t rest = tile.box.cols % LANES  # the outputs after the last whole vector
    cdef Py_ssize_t whole = tile.box.cols - rest

    # Later rows are prefetched from this loop, where there is arithmetic to hide the wait.
    cdef Py_ssize_t later_row = tile.box.top + row.index + shape.reach + ROWS_AHEAD
    cdef const char* later_cells = cell_at(&tile.source.cells, later_row, tile.box.left)
    cdef Py_ssize_t cell_size = tile.source.cells.col_stride
    cdef const scalar* later_out = out + ROWS_AHEAD * tile.out_stride

    # Fill the delay line from the columns that come before the first output.
    cdef vector[2 * MAX_SLIDE] delay_line
    cdef Py_ssize_t j
    for j in range(2 * shape.reach):
        delay_line[j] = splat(0)
    for j from -round_up(2 * shape.reach * shape.channels, LANES) <= j < 0 by LANES:
        next_sums(shape, &ring, MARGIN + j, delay_line)

    cdef vector peak = splat(-INFINITY)
    cdef vector sums
    j = 0
    while True:
        sums = next_sums(shape, &ring, MARGIN + j, delay_line)
        if j == whole:
            break
        store(out + j, means_of(sums, load(divisors + j), &stats) if divides else sums)
        prefetch(later_cells + j * cell_size)
        prefetch(later_out + j)
        peak = vmax(peak, sums)
        j += LANES

    if rest > 0:
        peak = vmax(peak, blend(first_lanes(rest), sums, peak))
        store_first(out + j, means_of(sums, load(divisors + j), &stats) if divides else sums, rest)
    if tile.wants_peaks:
        tile.row_peaks[row.index] = lane_max(peak)


cdef inline vector next_sums(Footprint shape, const Ring* ring, Py_ssize_t j,
                             vector* delay_line) noexcept nogil:
    """Take in the ring's LANES columns from j on. Return the sums `reach` columns behind them."""
    cdef int reach = shape.reach
    cdef vector[MAX_SLIDE + 1] folded, partials
    cdef vector total, delayed
    cdef int i, k, stage

    # Add the mirrored rows.
    folded[0] = load(ring.rows[reach] + j)
    for i in range(1, reach + 1):
        folded[i] = load(ring.rows[reach - i] + j) + load(ring.rows[reach + i] + j)

    # Weigh them by each column of the table. A diamond has only zeros in its corners.
    for k in range(reach + 1):
        partials[k] = folded[0] * ring.weights[k][0]
        for i in range(1, reach + 1):
            if i + k <= reach or not shape.is_diamond:
                partials[k] += folded[i] * ring.weights[k][i]

    # Add the table's columns from left to right. Between two of them, the total moves one column
    # along, and its first lane comes from the end of the previous call's total.
    total = partials[reach]
    for stage in range(2 * reach):
        delayed = shifted(delay_line[stage], total, LANES - shape.channels)
        delay_line[stage] = total
        k = stage + 1 - reach
        total = delayed + partials[max(k, -k)]
    return total


cdef inline double slide_error(const Tile* tile, int reach) noexcept nogil:
    """A bound on the round-off. Mirrored rows are added unweighted, which may overflow too."""
    cdef double peak = tile.stats.peak
    if peak * max(tile.offsets.total, 2.0) < SCALAR_MAX / 4:
        return (2 * reach + 2) * SCALAR_EPSILON * peak * tile.offsets.total
    return INFINITY


# The ring.

cdef inline Py_ssize_t slide_buffer_size(Py_ssize_t cols) noexcept nogil:
    """Room for the largest ring, and a row of divisors."""
    return (2 * MAX_SLIDE + 2) * stride_for(MARGIN + cols)


cdef inline void start_ring(Ring* ring, const Tile* tile, int reach,
                            Py_ssize_t stride) noexcept nogil:
    cdef int i, k
    for k in range(reach + 1):
        for i in range(reach + 1):
            ring.weights[k][i] = weight_at(tile.offsets, i, k)
    for i in range(2 * reach + 1):
        ring.rows[i] = tile.buffer + i * stride
    clear(tile.buffer, (2 * reach + 2) * stride)


cdef inline scalar* turn_ring(Ring* ring, int rows) noexcept nogil:
    """Move down the grid by one row. Return the new bottom row, which reuses the old top one."""
    cdef scalar* top = ring.rows[0]
    cdef int i
    for i in range(rows - 1):
        ring.rows[i] = ring.rows[i + 1]
    ring.rows[rows - 1] = top
    return top


cdef inline Ring copy_of_ring(const Ring* ring, int reach) noexcept nogil:
    cdef Ring copy
    cdef int i, k
    for i in range(2 * reach + 1):
        copy.rows[i] = ring.rows[i]
    for k in range(reach + 1):
        for i in range(reach + 1):
            copy.weights[k][i] = ring.weights[k][i]
    return copy


# Each call below passes `slide_row` a constant footprint. The compiler therefore makes a copy for
# it, with the loops of `next_sums` unrolled and their arrays in registers.

cdef void slide_row_unrolled(Footprint shape, const Row* row) noexcept nogil:
    if shape.reach == 1:
        slide_row_at_reach(1, shape, row)
    elif shape.reach == 2:
        slide_row_at_reach(2, shape, row)
    elif shape.reach == 3:
        slide_row_at_reach(3, shape, row)
    elif shape.reach == 4:
        slide_row_at_reach(4, shape, row)
    elif shape.reach == 5:
        slide_row_at_reach(5, shape, row)
    else:
        slide_row_at_reach(6, shape, row)


cdef inline void slide_row_at_reach(int reach, Footprint shape, const Row* row) noexcept nogil:
    """The tests of `slides` are constant too, so a build has no copy that it cannot use."""
    if shape.channels == COLOURS:
        if slides(Footprint(reach, COLOURS, True)):
            slide_row(Footprint(reach, COLOURS, True), row)
    elif shape.is_diamond:
        if slides(Footprint(reach, 1, True)):
            slide_row(Footprint(reach, 1, True), row)
    elif slides(Footprint(reach, 1, False)):
        slide_row(Footprint(reach, 1, False), row)
