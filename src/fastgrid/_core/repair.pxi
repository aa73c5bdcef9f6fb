"""Local accuracy: make each output of a tile good to TOLERANCE of its own sum of |cell * weight|.

The transform's error follows the whole tile, so an output is in doubt when it is smaller than
error / TOLERANCE. Most tiles have none. Otherwise, from the cheapest step to the dearest:

1. An output that sees only zeros is zero.
2. An output that is small because its terms cancel is good enough as it is.
3. An output that sees none of the tile's largest cells is transformed again without them.
4. The few that remain are summed directly.
"""

from fastgrid._core.grid cimport BELOW_CEILING, MAGNITUDES
from fastgrid._core.simd cimport count_bits
from fastgrid._core.stencil cimport direct_sum

cdef double TOLERANCE = 1e-9
cdef double SMALLEST = 5e-324
# Each layer drops the cells within this factor of the peak. An output in doubt that sees one of
# those has it on the very rim, so such outputs are few.
cdef double LAYER_RATIO = 1024
# A layer costs about as much as this many direct terms for each cell of the tile.
cdef double LAYER_COST = 4


cdef struct Doubts:
    Tile* tile
    uint64_t* bits
    Py_ssize_t pitch, words  # in a row: all, and those that hold outputs
    const uint64_t* chosen  # for `sum_band`: the ones to settle, or NULL for all


cdef inline int lowest_bit(uint64_t word) noexcept nogil:
    return count_bits(~word & (word - 1))


cdef void sum_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Doubts* doubts = <Doubts*>job
    cdef const Tile* tile = doubts.tile
    cdef Py_ssize_t row, k, col
    cdef uint64_t word
    for row in range(band_start(tile.box.rows, band), band_start(tile.box.rows, band + 1)):
        for k in range(row * doubts.pitch, row * doubts.pitch + doubts.words):
            word = doubts.bits[k] & doubts.chosen[k] if doubts.chosen != NULL else doubts.bits[k]
            doubts.bits[k] ^= word
            while word and not interrupted(worker):
                col = 64 * (k - row * doubts.pitch) + lowest_bit(word)
                tile.out[row * tile.out_stride + col] = direct_sum(
                    &tile.source, tile.offsets, tile.box.top + row, tile.box.left + col
                ).value
                word &= word - 1


cdef void sum_directly(Doubts* doubts, const uint64_t* chosen, Worker* worker) noexcept nogil:
    doubts.chosen = chosen
    in_bands(sum_band, doubts, doubts.tile, worker)


cdef bint are_many(const Doubts* doubts) noexcept nogil:
    cdef const Tile* tile = doubts.tile
    cdef Py_ssize_t row, k, count = 0
    for row in range(tile.box.rows):
        for k in range(row * doubts.pitch, row * doubts.pitch + doubts.words):
            if doubts.bits[k]:
                count += count_bits(doubts.bits[k])
    return <double>count * tile.offsets.area > LAYER_COST * tile.seen.rows * tile.seen.cols


cdef Doubts find_doubts(Tile* tile, double floor, Worker* worker) noexcept nogil:
    """The outputs under the floor whose own cell does not vouch for them."""
    cdef Doubts doubts = Doubts(tile, bit_plane(tile, BIT_PLANES - 1),
                                pitch_for(tile.seen.cols, tile.offsets),
                                ceil_div(tile.box.cols, 64), NULL)
    cdef double* scratch = tile.rows + worker.slot * tile.row_size
    cdef double vouching = floor / tile.offsets.weights[0]
    cdef Py_ssize_t row, k, count
    cdef uint64_t word
    for row in range(tile.box.rows):
        for k in range(doubts.words):
            count = min(tile.box.cols - 64 * k, 64)
            word = ~mark_word(tile.out + row * tile.out_stride + 64 * k, count, floor)
            word &= ~(<uint64_t>0) >> (64 - count)
            if word:
                word &= ~mark_word(read_row(&tile.source, tile.box.top + row,
                                            tile.box.left + 64 * k, count, scratch),
                                   count, vouching)
            doubts.bits[row * doubts.pitch + k] = word
    return doubts


cdef void accept_layer(Doubts* doubts, Tile* layer, Worker* worker) noexcept nogil:
    """Transform a layer, and clear the doubts that it lifts above its own floor."""
    cdef Run run
    cdef double floor = run_transform(&run, layer, worker) / TOLERANCE
    cdef Py_ssize_t row, k, col
    cdef const double* result
    cdef uint64_t word
    for row in range(layer.box.rows):
        result = result_row(&run, row)
        for k in range(doubts.words):
            word = doubts.bits[row * doubts.pitch + k]
            if word:
                word &= mark_word(result + 64 * k, layer.box.cols - 64 * k, floor)
            doubts.bits[row * doubts.pitch + k] ^= word
            while word and layer.source.layer != MAGNITUDES:
                col = 64 * k + lowest_bit(word)
                layer.out[row * layer.out_stride + col] = result[col]
                word &= word - 1


cdef void repair(Tile* tile, Worker* worker) noexcept nogil:
    cdef Doubts doubts = find_doubts(tile, tile.error / TOLERANCE, worker)
    cdef Tile layer = tile[0]
    cdef const uint64_t* covered
    cdef Py_ssize_t k
    if are_many(&doubts):
        covered = fill_uncovered(tile, SMALLEST, 0, worker)
        for k in range(tile.box.rows * doubts.pitch):
            doubts.bits[k] &= covered[k]

    if tile.source.layer == VALUES and tile.transform != NULL and are_many(&doubts):
        layer.source.layer = MAGNITUDES
        accept_layer(&doubts, &layer, worker)
        layer.source.layer = BELOW_CEILING
        while layer.survey.peak > 0 and are_many(&doubts) and not interrupted(worker):
            layer.source.ceiling = max(layer.survey.peak / LAYER_RATIO, SMALLEST)
            sum_directly(&doubts, cover(tile, layer.source.ceiling, worker), worker)
            accept_layer(&doubts, &layer, worker)
    sum_directly(&doubts, NULL, worker)


cdef void sum_tile(Tile* tile, Worker* worker) noexcept nogil:
    """Write the tile's sums, locally accurate, counting missing cells as zeros."""
    cdef Run run
    cdef bint sure
    if tile.transform == NULL:
        slide(tile)
        sure = tile.survey.peak * max(tile.offsets.total, 2.0) < DBL_MAX / 4
        tile.error = tile.error if sure else NAN
    else:
        tile.error = run_transform(&run, tile, worker)
        sure = store_result(&run, worker) >= tile.error / TOLERANCE
    if not sure and tile.survey.peak < INFINITY:
        repair(tile, worker)
