"""Local accuracy: make each output of a tile good to TOLERANCE of its own sum of |cell * weight|.

The transform's error follows the whole tile, so an output may be inexact when it is smaller than
error / TOLERANCE. Most tiles have none. Otherwise, from the cheapest step to the dearest:

1. An output that sees only zeros is zero.
2. An output that is small because its terms cancel is good enough as it is.
3. An output that sees none of the tile's largest cells is transformed again without them.
4. The rest are summed directly. They are small because they see few cells that are not zero, so
   the sum follows a bit plane of those.

Needs bitplanes.pxi (bit_plane, dilate, fill_unreached, GROUPS, INEXACT, join, mark, mark_word,
MARKS, NONZERO, pitch_for); load.pxi (read_row); overlap_save.pxi (result_row, run_transform,
TileTransform); slide.pxi (slide).
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastgrid._convolve.stencil cimport Offsets
from fastgrid._convolve.tile cimport Tile, band_start, in_bands
from fastgrid._runtime.buffer cimport BELOW_CEILING, MAGNITUDES, VALUES
from fastgrid._runtime.simd cimport ceil_div, count_bits, fetch_add, lowest_bit
from fastgrid._runtime.threads cimport Worker, interrupted

cdef double TOLERANCE = 1e-9  # of an output, against its own sum of |cell * weight|
cdef double SMALLEST = 5e-324
# Each layer drops the cells within this factor of the peak. An inexact output that sees one of
# those has it on the very rim, so such outputs are few.
cdef double LAYER_RATIO = 1024
# For each cell of the tile, a layer costs about as much as this many steps of a direct sum.
cdef double LAYER_COST = 2

cdef enum:
    GROUP = 8  # rows that a direct sum can pass over at one look

cdef struct Inexact:
    Tile* tile
    uint64_t* bits
    Py_ssize_t pitch, words  # in a row: all, and those that hold outputs
    double floor
    Py_ssize_t found
    const uint64_t* chosen  # for `sum_band`: the ones to sum, or NULL for all


cdef inline uint64_t bits_within(const uint64_t* row, Py_ssize_t k, Py_ssize_t first,
                                 Py_ssize_t last) noexcept nogil:
    """Word k of a row, but only its columns from `first` to `last`."""
    cdef uint64_t full = ~(<uint64_t>0)
    return row[k] & full << max(first - 64 * k, 0) & full >> max(64 * k + 63 - last, 0)


cdef inline double sparse_sum(const Inexact* inexact, Py_ssize_t row, Py_ssize_t col,
                              bint counting) noexcept nogil:
    """The sum at one of the tile's outputs or, if `counting`, the steps that it would take."""
    cdef const Tile* tile = inexact.tile
    cdef const Offsets* offsets = tile.offsets
    cdef const uint64_t* nonzero = bit_plane(tile, NONZERO)
    cdef const uint64_t* groups = bit_plane(tile, GROUPS)
    cdef Py_ssize_t group, i, j, k, offset, first, last, begin, end, steps = 0
    cdef double[64] scratch
    cdef const double* cells
    cdef const double* weights
    cdef double part, total = 0
    cdef uint64_t word
    row, col = row + tile.box.top - tile.seen.top, col + tile.box.left - tile.seen.left
    cdef Py_ssize_t top = max(row - offsets.row_reach, 0)
    cdef Py_ssize_t bottom = min(row + offsets.row_reach, tile.seen.rows - 1)
    for group in range(top // GROUP, bottom // GROUP + 1):
        begin, end = max(group * GROUP, top), min(group * GROUP + GROUP - 1, bottom)
        offset, word = max(begin - row, row - end, 0), 0
        first = max(col - offsets.widths[offset], 0)
        last = min(col + offsets.widths[offset], tile.seen.cols - 1)
        for k in range(first >> 6, (last >> 6) + 1):
            word |= bits_within(groups + group * inexact.pitch, k, first, last)
        steps += 1 + (last - first >> 6)
        for i in range(begin, end + 1 if word else begin):
            offset, part = max(i - row, row - i), 0
            weights = offsets.weights + offset * (offsets.col_reach + 1)
            first = max(col - offsets.widths[offset], 0)
            last = min(col + offsets.widths[offset], tile.seen.cols - 1)
            for k in range(first >> 6, (last >> 6) + 1):
                word = bits_within(nonzero + i * inexact.pitch, k, first, last)
                if counting:
                    steps += 1 + count_bits(word)
                elif word:
                    cells = read_row(&tile.source, tile.seen.top + i, tile.seen.left + 64 * k,
                                     min(last + 1 - 64 * k, 64), scratch)
                    while word:
                        j, word = lowest_bit(word), word & (word - 1)
                        part += cells[j] * weights[max(64 * k + j - col, col - 64 * k - j)]
            total += part
    return steps if counting else total


cdef void sum_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Inexact* inexact = <Inexact*>job
    cdef const Tile* tile = inexact.tile
    cdef Py_ssize_t row, k, col
    cdef bint slow = tile.offsets.area > 100_000  # even one word of these can take a while
    cdef uint64_t word
    for row in range(band_start(tile.box.rows, band), band_start(tile.box.rows, band + 1)):
        for k in range(row * inexact.pitch, row * inexact.pitch + inexact.words):
            word = inexact.bits[k]
            if inexact.chosen != NULL:
                word &= inexact.chosen[k]
            inexact.bits[k] ^= word
            if count_bits(word) > 16 and interrupted(worker):
                return
            while word and not (slow and interrupted(worker)):
                col = 64 * (k - row * inexact.pitch) + lowest_bit(word)
                tile.out[row * tile.out_stride + col] = sparse_sum(inexact, row, col, False)
                word &= word - 1


cdef void sum_directly(Inexact* inexact, const uint64_t* chosen, Worker* worker) noexcept nogil:
    inexact.chosen = chosen
    in_bands(sum_band, inexact, inexact.tile, worker)


cdef bint layer_is_cheaper(const Inexact* inexact) noexcept nogil:
    """Whether the outputs cost more to sum than a transform does, going by a sample of them."""
    cdef const Tile* tile = inexact.tile
    cdef Py_ssize_t row, k, col, count = 0, sampled = 0
    cdef double steps = 0
    cdef uint64_t word
    for row in range(tile.box.rows):
        for k in range(inexact.words):
            word = inexact.bits[row * inexact.pitch + k]
            count += count_bits(word) if word else 0
            if word and count > 2 * sampled:
                col = 64 * k + lowest_bit(word)
                steps += (count - sampled) * sparse_sum(inexact, row, col, True)
                sampled = count
    return steps * count > LAYER_COST * tile.seen.rows * tile.seen.cols * sampled


cdef void find_inexact(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    """Mark the outputs under the floor unless their own cell's term alone reaches it."""
    cdef Inexact* inexact = <Inexact*>job
    cdef const Tile* tile = inexact.tile
    cdef double large_cell = inexact.floor / tile.offsets.weights[0]
    cdef Py_ssize_t row, k, count
    cdef double[64] scratch
    cdef uint64_t word, found = 0
    for row in range(band_start(tile.box.rows, band), band_start(tile.box.rows, band + 1)):
        for k in range(inexact.words):
            count = min(tile.box.cols - 64 * k, 64)
            word = ~mark_word(tile.out + row * tile.out_stride + 64 * k, count, inexact.floor)
            word &= ~(<uint64_t>0) >> (64 - count)
            if word and tile.stats.negative:
                word &= ~mark_word(read_row(&tile.source, tile.box.top + row,
                                            tile.box.left + 64 * k, count, scratch),
                                   count, large_cell)
            inexact.bits[row * inexact.pitch + k] = word
            found |= word
    fetch_add(&inexact.found, found != 0)


cdef void accept_layer(Inexact* inexact, Tile* layer, Worker* worker) noexcept nogil:
    """Transform a layer, and accept the outputs that it lifts above its own floor."""
    cdef TileTransform run
    run_transform(&run, layer, worker)
    cdef double floor = layer.error / TOLERANCE
    cdef Py_ssize_t row, k, col
    cdef const double* result
    cdef uint64_t word
    for row in range(layer.box.rows):
        result = result_row(&run, row)
        for k in range(inexact.words):
            word = inexact.bits[row * inexact.pitch + k]
            if word:
                word &= mark_word(result + 64 * k, layer.box.cols - 64 * k, floor)
            inexact.bits[row * inexact.pitch + k] ^= word
            while word and layer.source.layer != MAGNITUDES:
                col = 64 * k + lowest_bit(word)
                inexact.tile.out[row * layer.out_stride + col] = result[col]
                word &= word - 1


cdef void repair(Tile* tile, Worker* worker) noexcept nogil:
    cdef Py_ssize_t k, pitch = pitch_for(tile.seen.cols, tile.offsets)
    cdef Inexact inexact = Inexact(tile, bit_plane(tile, INEXACT), pitch,
                                   ceil_div(tile.box.cols, 64),
                                   tile.error / TOLERANCE, 0, NULL)
    in_bands(find_inexact, &inexact, tile, worker)
    if not inexact.found:
        return
    tile.peaks, tile.divided = NULL, 0
    cdef const uint64_t* nonzero = mark(tile, NONZERO, SMALLEST, worker)
    cdef const uint64_t* reached = fill_unreached(tile, nonzero, 0, worker)
    for k in range(tile.box.rows * pitch):
        inexact.bits[k] &= reached[k]
    cdef uint64_t* groups = bit_plane(tile, GROUPS)
    memset(groups, 0, ceil_div(tile.seen.rows, GROUP) * pitch * sizeof(uint64_t))
    for k in range(tile.seen.rows):
        join(groups + k // GROUP * pitch, nonzero + k * pitch, pitch)

    cdef Tile layer = tile[0]
    layer.out = NULL
    if tile.source.layer == VALUES and tile.transform != NULL:
        if tile.stats.negative and layer_is_cheaper(&inexact):
            layer.source.layer = MAGNITUDES
            accept_layer(&inexact, &layer, worker)
        layer.source.layer = BELOW_CEILING
        while layer.stats.peak > 0 and layer_is_cheaper(&inexact) and not interrupted(worker):
            layer.source.ceiling = max(layer.stats.peak / LAYER_RATIO, SMALLEST)
            sum_directly(&inexact, dilate(tile, mark(tile, MARKS, layer.source.ceiling, worker),
                                          worker), worker)
            accept_layer(&inexact, &layer, worker)
    sum_directly(&inexact, NULL, worker)


cdef void sum_tile(Tile* tile, Worker* worker) noexcept nogil:
    """Write the tile's sums, locally accurate, counting missing cells as zeros."""
    cdef TileTransform run
    cdef bint sure
    cdef double least
    if tile.transform == NULL:
        slide(tile, worker)
        sure = tile.error == tile.error
    else:
        least = run_transform(&run, tile, worker)
        sure = least >= tile.error / TOLERANCE
    if not sure and tile.stats.peak < INFINITY:
        repair(tile, worker)
