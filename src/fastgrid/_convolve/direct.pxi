"""Direct sums for the outputs that a transform cannot resolve, with only the terms that matter.

Outputs and weights are cut into blocks of 8×8. What a block of weights can add to a block of
outputs is bounded by its total, times the largest cell under it. The blocks are taken largest
bound first, until the rest cannot move the least output. Where the values or the weights fall
steeply, or most cells are zero, that is a small part of the stencil.

Needs bitplanes.pxi (pitch_for); load.pxi (LaneStats, load_row, new_lane_stats); overlap_save.pxi
(Transform).
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from fastgrid._convolve.scan cimport first_from, largest, total_of
from fastgrid._convolve.stencil cimport Offsets
from fastgrid._convolve.tile cimport Tile, band_start, clear, in_bands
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

cdef double TOLERANCE = 1e-9  # of an output, against its own sum of |cell * weight|
cdef double SMALLEST = 5e-324
cdef double ROUND = 1e-4  # each round takes the bounds down to this share of the largest

cdef enum:
    SIDE = 8

cdef struct Direct:
    # The cells seen are copied with a border of zeros, placed so that blocks of outputs line up.
    Tile* tile
    const uint64_t* wanted  # a bit for each output
    Py_ssize_t top, left, stride  # of the first cell seen, in the copy
    Py_ssize_t rows, cols  # blocks in the copy
    Py_ssize_t up, back  # blocks of weights before the one that starts at the centre
    Py_ssize_t down, across  # blocks of weights in all
    double* weights  # each block by columns
    double* totals
    double* heaviest  # the largest weight of each block
    double* maxima  # of the magnitudes in the 2×2 blocks of the copy that start at each
    double* bounds  # for each worker, of each block of weights
    Py_ssize_t* widths  # for an outline of the stencil


cdef Py_ssize_t lay_out_direct(Direct* direct, Tile* tile, int workers) noexcept nogil:
    """Divide the tile's spare memory, and return how much that takes."""
    cdef const Offsets* offsets = tile.offsets
    direct.tile = tile
    direct.top = SIDE + ((tile.seen.top - tile.box.top) & (SIDE - 1))
    direct.left = SIDE + ((tile.seen.left - tile.box.left) & (SIDE - 1))
    direct.rows = ceil_div(direct.top + tile.seen.rows, SIDE) + 1
    direct.cols = ceil_div(direct.left + tile.seen.cols, SIDE) + 1
    direct.stride = SIDE * (direct.cols | 1)
    direct.up, direct.back = ceil_div(offsets.row_reach, SIDE), ceil_div(offsets.col_reach, SIDE)
    direct.down = direct.up + offsets.row_reach // SIDE + 1
    direct.across = direct.back + offsets.col_reach // SIDE + 1
    cdef Py_ssize_t blocks = direct.down * direct.across
    cdef Py_ssize_t maxima = (direct.rows + 1) * (direct.cols + 1)  # wherever the tile lies
    if tile.spare != NULL:
        direct.weights = tile.spare
        direct.totals = direct.weights + blocks * SIDE * SIDE
        direct.heaviest = direct.totals + blocks
        direct.widths = <Py_ssize_t*>(direct.heaviest + blocks)
        direct.maxima = direct.heaviest + blocks + offsets.row_reach + 1
        direct.bounds = direct.maxima + direct.rows * direct.cols
    return blocks * (SIDE * SIDE + 2 + workers) + offsets.row_reach + 1 + maxima


cdef Py_ssize_t direct_size(const Tile* tile, int workers) noexcept nogil:
    cdef Direct direct
    return lay_out_direct(&direct, <Tile*>tile, workers)


cdef void cut_weights(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Direct* direct = <Direct*>job
    cdef const Offsets* offsets = direct.tile.offsets
    cdef Py_ssize_t block, i, j, row, col, blocks = direct.down * direct.across
    cdef double weight, total, heaviest
    for block in range(band_start(blocks, band), band_start(blocks, band + 1)):
        total = heaviest = 0
        for i in range(SIDE):
            row = (block // direct.across - direct.up) * SIDE + i
            for j in range(SIDE):
                col = (block % direct.across - direct.back) * SIDE + j
                row, col, weight = max(row, -row), max(col, -col), 0
                if row <= offsets.row_reach and col <= offsets.col_reach:
                    weight = offsets.weights[row * (offsets.col_reach + 1) + col]
                direct.weights[(block * SIDE + j) * SIDE + i] = weight
                total, heaviest = total + weight, max(heaviest, weight)
        direct.totals[block], direct.heaviest[block] = total, heaviest


cdef void copy_cells(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Direct* direct = <Direct*>job
    cdef const Tile* tile = direct.tile
    cdef LaneStats lanes = new_lane_stats()
    cdef Py_ssize_t block, row, i, j, k
    cdef double* cells
    cdef vector peak
    for block in range(band_start(direct.rows, band), band_start(direct.rows, band + 1)):
        cells = tile.buffer + block * SIDE * direct.stride
        clear(cells, SIDE * direct.stride)
        for i in range(SIDE):
            row = block * SIDE + i - direct.top
            if 0 <= row < tile.seen.rows:
                load_row(tile, tile.seen.top + row, cells + i * direct.stride + direct.left,
                         &lanes, False)
        for j in range(direct.cols):
            peak = splat(0)
            for i in range(SIDE):
                for k from 0 <= k < SIDE by LANES:
                    peak = vmax(peak, vabs(load(cells + i * direct.stride + j * SIDE + k)))
            direct.maxima[block * direct.cols + j] = lane_max(peak)


cdef void prepare_direct(Direct* direct, Tile* tile, Worker* worker) noexcept nogil:
    """Fill the tile's buffer with the copy, which lasts until the next transform."""
    cdef Transform* transform = <Transform*>tile.transform
    cdef Py_ssize_t k
    lay_out_direct(direct, tile, 0)
    if not transform.has_blocks:
        in_bands(cut_weights, direct, tile, worker)
        transform.has_blocks = True
    in_bands(copy_cells, direct, tile, worker)
    cdef double* maxima = direct.maxima
    cdef Py_ssize_t cols = direct.cols
    for k in range((direct.rows - 1) * cols - 1):
        maxima[k] = max(maxima[k], maxima[k + 1], maxima[k + cols], maxima[k + cols + 1])


cdef struct Bounds:
    double* each  # for each block of weights
    double largest
    Py_ssize_t corner  # in the copy, of the cells under the first block of weights


cdef Bounds bounds_at(const Direct* direct, Py_ssize_t row, Py_ssize_t col,
                      double* each) noexcept nogil:
    """For the block of outputs that starts at a row and column of the tile's box."""
    cdef const Tile* tile = direct.tile
    row, col = row + tile.box.top - tile.seen.top, col + tile.box.left - tile.seen.left
    cdef Py_ssize_t top = (direct.top + row) // SIDE - direct.up
    cdef Py_ssize_t left = (direct.left + col) // SIDE - direct.back
    cdef Py_ssize_t i, j, begin = max(-left, 0), end = min(direct.across, direct.cols - 1 - left)
    cdef const double* maxima
    cdef const double* totals
    clear(each, direct.down * direct.across)
    for i in range(max(-top, 0), min(direct.down, direct.rows - 1 - top)):
        maxima, totals = direct.maxima + (top + i) * direct.cols, direct.totals + i * direct.across
        for j in range(begin, end):
            each[i * direct.across + j] = maxima[left + j] * totals[j]
    return Bounds(each, largest(each, direct.down * direct.across),
                  SIDE * (top * direct.stride + left))


cdef inline void add_block(double* sums, const double* cells, Py_ssize_t stride,
                           const double* weights) noexcept nogil:
    """Each row of cells is loaded once, for the eight rows of outputs that it reaches."""
    cdef vector[SIDE] totals
    cdef vector[2 * SIDE - 1] rows
    cdef int i, j, k, lane
    for lane from 0 <= lane < SIDE by LANES:
        for i in range(SIDE):
            totals[i] = load(sums + i * SIDE + lane)
        for j in range(SIDE):
            for k in range(2 * SIDE - 1):
                rows[k] = load(cells + k * stride + j + lane)
            for k in range(SIDE):
                for i in range(SIDE):
                    totals[i] += rows[i + k] * weights[j * SIDE + k]
        for i in range(SIDE):
            store(sums + i * SIDE + lane, totals[i])


cdef uint64_t block_bits(const Tile* tile, const uint64_t* plane, Py_ssize_t row,
                         Py_ssize_t col) noexcept nogil:
    """A byte for each row of a block of outputs."""
    cdef Py_ssize_t i, pitch = pitch_for(tile.seen.cols, tile.offsets)
    cdef uint64_t bits = 0
    for i in range(min(tile.box.rows - row, <Py_ssize_t>SIDE)):
        bits |= (plane[(row + i) * pitch + col // 64] >> col % 64 & 255) << SIDE * i
    return bits


cdef void sum_block(const Direct* direct, Bounds bounds, uint64_t wanted,
                    double* sums) noexcept nogil:
    cdef Py_ssize_t k, blocks = direct.down * direct.across
    cdef double rest, allowance = 0
    cdef vector least
    clear(sums, SIDE * SIDE)
    while bounds.largest > 0:
        # Many small bounds add up, so a round goes somewhat below what may be left out.
        rest = min(bounds.largest, max(bounds.largest * ROUND, allowance / 4, SMALLEST))
        k = first_from(bounds.each, 0, blocks, rest)
        while k < blocks:
            add_block(sums, direct.tile.buffer + (bounds.corner + SIDE * (
                k // direct.across * direct.stride + k % direct.across
            )), direct.stride, direct.weights + k * SIDE * SIDE)
            bounds.each[k] = 0
            k = first_from(bounds.each, k + 1, blocks, rest)
        least = splat(INFINITY)
        for k from 0 <= k < SIDE * SIDE by LANES:
            least = vmin(blend(wanted >> k, vabs(load(sums + k)), least), least)
        allowance = -0.9 * TOLERANCE * lane_max(-least)
        bounds.largest = largest(bounds.each, blocks)
        if bounds.largest <= allowance and total_of(bounds.each, blocks) <= allowance:
            return


cdef void sum_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Direct* direct = <Direct*>job
    cdef const Tile* tile = direct.tile
    cdef Py_ssize_t block, row, col, k, count = ceil_div(tile.box.rows, SIDE)
    cdef double* each = direct.bounds + worker.slot * direct.down * direct.across
    cdef double[SIDE * SIDE] sums
    cdef uint64_t wanted
    for block in range(band_start(count, band), band_start(count, band + 1)):
        row = block * SIDE
        for col from 0 <= col < tile.box.cols by SIDE:
            wanted = block_bits(tile, direct.wanted, row, col)
            if not wanted:
                continue
            if interrupted(worker):
                return
            sum_block(direct, bounds_at(direct, row, col, each), wanted, sums)
            while wanted:
                k, wanted = lowest_bit(wanted), wanted & (wanted - 1)
                tile.out[(row + k // SIDE) * tile.out_stride + col + k % SIDE] = sums[k]
