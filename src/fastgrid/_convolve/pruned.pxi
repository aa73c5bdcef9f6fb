"""Pruned sums: direct sums of only the terms that matter, for outputs that a transform cannot give.

Outputs, cells and weights are all cut into blocks of 8×8. What a block of weights can add to a
block of outputs is bounded by its total weight, times the largest cell under it. The blocks are
added in rounds, largest bounds first, until the rest cannot change the smallest output by
TOLERANCE. Where the values or the weights fall steeply, or most cells are zero, that takes only a
small part of the stencil.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from fastgrid._convolve.bitplanes cimport pitch_of
from fastgrid._convolve.scan cimport first_from, largest, total_of
from fastgrid._convolve.stats cimport LaneStats, lane_min, new_lane_stats
from fastgrid._convolve.stencil cimport Offsets, weight_at
from fastgrid._convolve.tile cimport (
    Tile,
    band_start,
    clear,
    in_bands,
    left_halo,
    out_row,
    top_halo,
)
from fastgrid._runtime.simd cimport (
    LANES,
    blend,
    ceil_div,
    lane_max,
    load,
    lowest_bit,
    splat,
    store,
    vabs,
    vector,
    vmax,
    vmin,
)
from fastgrid._runtime.threads cimport Worker, interrupted

cdef double TOLERANCE = 1e-9  # the error allowed in an output, over its sum of |cell * weight|
cdef double SMALLEST = 5e-324  # of the doubles above zero
cdef double ROUND_SHARE = 1e-4  # A round adds the blocks down to this share of the largest bound.

cdef enum:
    SIDE = 8  # of a block, so that a word has a bit for each of its outputs
    AREA = SIDE * SIDE

cdef struct CellBlocks:
    # A copy of the cells seen, with a border of zeros. Its blocks line up with those of outputs.
    Py_ssize_t rows, cols  # in blocks
    Py_ssize_t top, left  # where the first cell seen lies, in cells
    double* values
    Py_ssize_t stride
    # For each block, the largest magnitude among the 2×2 blocks that start there. Those are the
    # cells that a block of weights meets as it moves over a block of outputs.
    double* maxima

cdef struct WeightBlocks:
    # All four quadrants of the stencil.
    Py_ssize_t rows, cols, count  # in blocks
    Py_ssize_t above, before  # the blocks above and to the left of the one that starts at (0, 0)
    double* values  # AREA for each block, by columns
    double* totals  # for each block
    double* heaviest  # the largest weight of each block

cdef struct Pruning:
    const Tile* tile
    CellBlocks cells
    WeightBlocks weights
    const uint64_t* wanted  # a bit plane of the outputs to sum
    double* bounds  # scratch: for each worker, one for each block of weights
    Py_ssize_t* widths  # scratch for local_accuracy.pxi: one for each row of a quadrant

cdef struct Bounds:
    # On what each block of weights adds to one block of outputs.
    double* each
    double largest
    Py_ssize_t corner  # the index in the copy of the first cell under the first block of weights


cdef CellBlocks measure_cells(const Tile* tile) noexcept nogil:
    cdef CellBlocks cells
    cells.top = SIDE + (-top_halo(tile) & (SIDE - 1))
    cells.left = SIDE + (-left_halo(tile) & (SIDE - 1))
    cells.rows = ceil_div(cells.top + tile.seen.rows, SIDE) + 1
    cells.cols = ceil_div(cells.left + tile.seen.cols, SIDE) + 1
    cells.stride = SIDE * (cells.cols | 1)  # Odd, so that rows fall in different cache sets.
    return cells


cdef WeightBlocks measure_weights(const Offsets* offsets) noexcept nogil:
    cdef WeightBlocks weights
    weights.above = ceil_div(offsets.row_reach, SIDE)
    weights.before = ceil_div(offsets.col_reach, SIDE)
    weights.rows = weights.above + offsets.row_reach // SIDE + 1
    weights.cols = weights.before + offsets.col_reach // SIDE + 1
    weights.count = weights.rows * weights.cols
    return weights


cdef Py_ssize_t spare_size(const Tile* tile, int workers) noexcept nogil:
    """The doubles that `start_pruning` takes from `spare`, for any tile of this size."""
    cdef CellBlocks cells = measure_cells(tile)
    cdef Py_ssize_t blocks = measure_weights(tile.offsets).count
    cdef Py_ssize_t widths = tile.offsets.row_reach + 1
    cdef Py_ssize_t maxima = (cells.rows + 1) * (cells.cols + 1)  # however its blocks line up
    return blocks * (AREA + 2) + widths + maxima + workers * blocks


cdef void start_pruning(Pruning* pruning, const Tile* tile, Worker* worker) noexcept nogil:
    """Cut up the weights and the cells. The next transform overwrites the copy of the cells."""
    cdef CellBlocks cells = measure_cells(tile)
    cdef WeightBlocks weights = measure_weights(tile.offsets)
    weights.values = tile.spare
    weights.totals = weights.values + weights.count * AREA
    weights.heaviest = weights.totals + weights.count
    cdef double* widths = weights.heaviest + weights.count
    cells.values = tile.buffer
    cells.maxima = widths + tile.offsets.row_reach + 1
    pruning.tile = tile
    pruning.cells = cells
    pruning.weights = weights
    pruning.widths = <Py_ssize_t*>widths
    pruning.bounds = cells.maxima + cells.rows * cells.cols

    if not tile.transform.has_weight_blocks:
        in_bands(cut_weights, pruning, tile, worker)
        tile.transform.has_weight_blocks = True
    in_bands(copy_cells, pruning, tile, worker)
    cdef double* maxima = cells.maxima
    cdef Py_ssize_t k, below
    for k in range((cells.rows - 1) * cells.cols - 1):
        below = k + cells.cols
        maxima[k] = max(maxima[k], maxima[k + 1], maxima[below], maxima[below + 1])


cdef void cut_weights(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Offsets* offsets = (<Pruning*>job).tile.offsets
    cdef WeightBlocks weights = (<Pruning*>job).weights
    cdef double weight, total, heaviest
    cdef Py_ssize_t block, top, left, i, j
    for block in range(band_start(weights.count, band), band_start(weights.count, band + 1)):
        top = SIDE * (block // weights.cols - weights.above)
        left = SIDE * (block % weights.cols - weights.before)
        total = heaviest = 0
        for i in range(SIDE):
            for j in range(SIDE):
                weight = weight_at(offsets, top + i, left + j)
                weights.values[block * AREA + j * SIDE + i] = weight
                total += weight
                heaviest = max(heaviest, weight)
        weights.totals[block] = total
        weights.heaviest[block] = heaviest


cdef void copy_cells(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    """Fill rows of blocks, and note the largest magnitude in each block."""
    cdef const Tile* tile = (<Pruning*>job).tile
    cdef CellBlocks cells = (<Pruning*>job).cells
    cdef LaneStats unused = new_lane_stats()
    cdef double* values
    cdef Py_ssize_t block_row, row, i, j
    for block_row in range(band_start(cells.rows, band), band_start(cells.rows, band + 1)):
        values = cells.values + block_row * SIDE * cells.stride
        clear(values, SIDE * cells.stride)
        for i in range(SIDE):
            row = block_row * SIDE + i - cells.top
            if 0 <= row < tile.seen.rows:
                load_row(tile, tile.seen.top + row, values + i * cells.stride + cells.left,
                         &unused, False)
        for j in range(cells.cols):
            cells.maxima[block_row * cells.cols + j] = block_peak(values + j * SIDE, cells.stride)


cdef inline double block_peak(const double* values, Py_ssize_t stride) noexcept nogil:
    cdef vector peak = splat(0)
    cdef int i, j
    for i in range(SIDE):
        for j from 0 <= j < SIDE by LANES:
            peak = vmax(peak, vabs(load(values + i * stride + j)))
    return lane_max(peak)


cdef void write_pruned_sums(Pruning* pruning, const uint64_t* wanted,
                            Worker* worker) noexcept nogil:
    """Write the outputs that have a bit in a plane."""
    pruning.wanted = wanted
    in_bands(sum_band, pruning, pruning.tile, worker)


cdef void sum_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Pruning* pruning = <Pruning*>job
    cdef const Tile* tile = pruning.tile
    cdef Py_ssize_t block_rows = ceil_div(tile.box.rows, SIDE)
    cdef double[AREA] sums
    cdef uint64_t wanted
    cdef Py_ssize_t block_row, row, col, k
    for block_row in range(band_start(block_rows, band), band_start(block_rows, band + 1)):
        row = block_row * SIDE
        for col from 0 <= col < tile.box.cols by SIDE:
            wanted = block_bits(tile, pruning.wanted, row, col)
            if wanted == 0:
                continue
            if interrupted(worker):
                return
            sum_block(pruning, bounds_at(pruning, row, col, worker.slot), wanted, sums)
            while wanted:
                k = lowest_bit(wanted)
                wanted &= wanted - 1
                out_row(tile, row + k // SIDE)[col + k % SIDE] = sums[k]


cdef uint64_t block_bits(const Tile* tile, const uint64_t* plane, Py_ssize_t row,
                         Py_ssize_t col) noexcept nogil:
    """A plane's bits for the block of outputs that starts at a row and column: a byte a row."""
    cdef Py_ssize_t pitch = pitch_of(tile)
    cdef uint64_t word, bits = 0
    cdef Py_ssize_t i
    for i in range(min(tile.box.rows - row, <Py_ssize_t>SIDE)):
        word = plane[(row + i) * pitch + col // 64]
        bits |= ((word >> (col % 64)) & 0xFF) << (SIDE * i)
    return bits


cdef Bounds bounds_at(const Pruning* pruning, Py_ssize_t row, Py_ssize_t col,
                      int slot) noexcept nogil:
    """The bounds for the block of outputs that starts at a row and column of the tile's box."""
    cdef const CellBlocks* cells = &pruning.cells
    cdef const WeightBlocks* weights = &pruning.weights
    cdef double* each = pruning.bounds + slot * weights.count
    # The block of cells under the first block of weights. It may lie outside the copy.
    cdef Py_ssize_t top = (cells.top + top_halo(pruning.tile) + row) // SIDE - weights.above
    cdef Py_ssize_t left = (cells.left + left_halo(pruning.tile) + col) // SIDE - weights.before
    cdef Py_ssize_t begin = max(-left, 0)
    cdef Py_ssize_t end = min(weights.cols, cells.cols - 1 - left)
    cdef const double* maxima
    cdef const double* totals
    cdef Py_ssize_t i, j
    clear(each, weights.count)
    for i in range(max(-top, 0), min(weights.rows, cells.rows - 1 - top)):
        maxima = cells.maxima + (top + i) * cells.cols
        totals = weights.totals + i * weights.cols
        for j in range(begin, end):
            each[i * weights.cols + j] = maxima[left + j] * totals[j]
    return Bounds(each, largest(each, weights.count), SIDE * (top * cells.stride + left))


cdef void sum_block(const Pruning* pruning, Bounds bounds, uint64_t wanted,
                    double* sums) noexcept nogil:
    """Sum a block of outputs, until the `wanted` ones are accurate."""
    cdef Py_ssize_t blocks = pruning.weights.count
    cdef double allowance = 0  # what may be left out, with a tenth kept back for round-off
    cdef double floor
    cdef Py_ssize_t k
    clear(sums, AREA)
    while bounds.largest > 0:
        # Many small bounds add up, so a round goes somewhat below the allowance.
        floor = max(bounds.largest * ROUND_SHARE, allowance / 4, SMALLEST)
        floor = min(bounds.largest, floor)
        k = first_from(bounds.each, 0, blocks, floor)
        while k < blocks:
            add_block(pruning, bounds.corner, k, sums)
            bounds.each[k] = 0
            k = first_from(bounds.each, k + 1, blocks, floor)
        allowance = 0.9 * TOLERANCE * least_wanted(sums, wanted)
        bounds.largest = largest(bounds.each, blocks)
        if bounds.largest <= allowance and total_of(bounds.each, blocks) <= allowance:
            return


cdef inline double least_wanted(const double* sums, uint64_t wanted) noexcept nogil:
    """The least magnitude among the wanted sums of a block."""
    cdef vector least = splat(INFINITY)
    cdef int k
    for k from 0 <= k < AREA by LANES:
        least = vmin(blend(wanted >> k, vabs(load(sums + k)), least), least)
    return lane_min(least)


cdef inline void add_block(const Pruning* pruning, Py_ssize_t corner, Py_ssize_t block,
                           double* sums) noexcept nogil:
    """Add the terms of one block of weights. A row of cells is loaded once for all its outputs."""
    cdef Py_ssize_t stride = pruning.cells.stride
    cdef Py_ssize_t top = SIDE * (block // pruning.weights.cols)
    cdef Py_ssize_t left = SIDE * (block % pruning.weights.cols)
    cdef const double* cells = pruning.cells.values + (corner + top * stride + left)
    cdef const double* weights = pruning.weights.values + block * AREA
    cdef vector[SIDE] totals
    cdef vector[2 * SIDE - 1] rows
    cdef int i, j, k, col
    for col from 0 <= col < SIDE by LANES:
        for i in range(SIDE):
            totals[i] = load(sums + i * SIDE + col)
        for j in range(SIDE):
            for k in range(2 * SIDE - 1):
                rows[k] = load(cells + k * stride + j + col)
            for k in range(SIDE):
                for i in range(SIDE):
                    totals[i] += rows[i + k] * weights[j * SIDE + k]
        for i in range(SIDE):
            store(sums + i * SIDE + col, totals[i])
