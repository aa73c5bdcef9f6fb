"""Local accuracy: make each output of a tile good to TOLERANCE of its own sum of |cell * weight|.

The transform's error follows the whole tile, so an output may be inexact when it is smaller than
error / TOLERANCE. Most tiles have none. Otherwise, from the cheapest step to the dearest:

1. Whole numbers under whole weights are rounded, which is exact if the error is small.
2. An output that sees only zeros is zero.
3. An output that is small because its terms cancel is good enough as it is.
4. An output that sees none of the largest cells, or has no data under the largest weights, is
   transformed again without them. Such a layer resolves about three decades.
5. The rest are summed directly. A sample of the outputs tells where that is cheaper than a layer.

Needs bitplanes.pxi (bit_plane, dilate, fill_unreached, INEXACT, join, mark, mark_word, MARKS,
NONZERO, PENDING, pitch_for); direct.pxi (block_bits, Bounds, bounds_at, Direct, prepare_direct,
SIDE, SMALLEST, sum_band, TOLERANCE); load.pxi (read_row); overlap_save.pxi (result_row,
run_transform, TileTransform, Transform); slide.pxi (slide).
"""

from libc.math cimport INFINITY, fabs, ilogb, ldexp, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastgrid._convolve.scan cimport largest, total_of
from fastgrid._convolve.stencil cimport Offsets, direct_sum
from fastgrid._convolve.tile cimport Tile, band_start, clear, in_bands, scratch_row
from fastgrid._runtime.buffer cimport BELOW_CEILING, FLOAT32, FLOAT64, MAGNITUDES, PRESENCE, VALUES
from fastgrid._runtime.simd cimport ceil_div, fetch_add, lowest_bit
from fastgrid._runtime.threads cimport Worker, interrupted

cdef double ROUNDER = 1.5 * 2.0**52
# For each cell of a tile, a layer takes about as long as this many blocks of a direct sum.
cdef double LAYER_COST = 0.05
cdef double MATTERS = 1e-12  # a direct sum takes about the bounds above this share of the largest

cdef enum:
    LEVEL_BITS = 8  # a layer's ceiling is a power of 2^8
    LEVELS = 256
    SAMPLING = 16  # blocks of outputs to a sample, at the least

cdef struct Inexact:
    Tile* tile
    uint64_t* bits
    Py_ssize_t pitch, words  # in a row: all, and those that hold outputs
    double floor
    Py_ssize_t found


cdef bint holds_whole_numbers(const Tile* tile, Worker* worker) noexcept nogil:
    cdef Py_ssize_t row, j
    cdef const double* cells
    cdef bint fractional = False
    if tile.source.kind not in (FLOAT64, FLOAT32) or tile.source.layer == PRESENCE:
        return True
    for row in range(tile.seen.top, tile.seen.top + tile.seen.rows):
        cells = read_row(&tile.source, row, tile.seen.left, tile.seen.cols,
                         scratch_row(tile, worker))
        for j in range(tile.seen.cols):
            fractional |= fabs((cells[j] + ROUNDER) - ROUNDER - cells[j]) > 0
        if fractional:
            return False
    return True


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
            if word and tile.stats.lowest < 0:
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
    cdef double floor = layer.error / TOLERANCE, rounder = layer.rounder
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
                inexact.tile.out[row * layer.out_stride + col] = (result[col] + rounder) - rounder
                word &= word - 1


cdef double sample_costs(const Inexact* inexact, const Direct* direct, bint of_weights,
                         double* costs) noexcept nogil:
    """Estimate, in layers, what direct sums would cost: in all, and by the level of the largest
    cell or weight that they would meet."""
    cdef const Tile* tile = inexact.tile
    cdef Py_ssize_t row, col, k, found = 0, blocks = direct.down * direct.across
    cdef Py_ssize_t sampling = max(<Py_ssize_t>SAMPLING, blocks // 32) | 1
    cdef double met, cost, scale = sampling / (LAYER_COST * tile.seen.rows * tile.seen.cols)
    cdef Bounds bounds
    clear(costs, LEVELS)
    for row from 0 <= row < tile.box.rows by SIDE:
        for col from 0 <= col < tile.box.cols by SIDE:
            if not block_bits(tile, inexact.bits, row, col):
                continue
            found += 1
            if found % sampling:
                continue
            bounds = bounds_at(direct, row, col, direct.bounds)
            met, cost = 0, blocks / 200.0  # for the bounds themselves
            for k in range(blocks):
                if bounds.each[k] > 0:
                    cost += bounds.each[k] >= MATTERS * bounds.largest
                    met = max(met, direct.heaviest[k] if of_weights
                              else bounds.each[k] / direct.totals[k])
            if 0 < met < INFINITY:
                costs[max(ilogb(met) + 1024, 0) // LEVEL_BITS] += cost * scale
    return total_of(costs, LEVELS)


cdef void outline_heavy(const Offsets* offsets, double ceiling, Offsets* heavy,
                        Offsets* light) noexcept nogil:
    """Find an outline that holds the weights from `ceiling` up, and the norm of the others."""
    cdef const double* weights
    cdef double energy = 0
    cdef Py_ssize_t i, j, width = 0
    heavy.row_reach = 0
    for i in reversed(range(offsets.row_reach + 1)):
        weights = offsets.weights + i * (offsets.col_reach + 1)
        for j in range(offsets.widths[i] + 1):
            if weights[j] >= ceiling:
                width, heavy.row_reach = max(width, j), max(heavy.row_reach, i)
            else:
                energy += (weights[j] / ceiling) ** 2
        heavy.widths[i] = width
    light.norm = 2 * ceiling * sqrt(energy)


cdef bint run_layers(Inexact* inexact, const Direct* direct, bint of_weights,
                     Worker* worker) noexcept nogil:
    """Run the layers that repay their cost, highest ceiling first. Return whether any did."""
    cdef Tile layer = inexact.tile[0], outline = layer
    cdef Offsets heavy = layer.offsets[0], light = heavy
    cdef Py_ssize_t k, level = LEVELS, words = layer.box.rows * inexact.pitch
    cdef uint64_t* pending = bit_plane(&layer, PENDING)
    cdef const uint64_t* reached
    cdef double[LEVELS] costs
    cdef double ceiling
    cdef bint ran = False
    layer.out, layer.offsets, outline.offsets, heavy.widths = NULL, &light, &heavy, direct.widths
    memset(pending, 0, words * sizeof(uint64_t))
    while not interrupted(worker) and sample_costs(inexact, direct, of_weights, costs) > 1:
        level -= 1
        if ran and level >= 0:  # a sample errs high, so what a layer left may be in the next
            costs[level] += total_of(costs + level + 1, LEVELS - level - 1)
        while level >= 0 and costs[level] < 1:
            level -= 1
        if level < 0:
            break
        ceiling = ldexp(1.0, (level + 1) * LEVEL_BITS - 1024)
        if ceiling > (largest(direct.heaviest, direct.down * direct.across) if of_weights
                      else inexact.tile.stats.peak):
            continue
        if of_weights:
            outline_heavy(inexact.tile.offsets, ceiling, &heavy, &light)
            reached = dilate(&outline, bit_plane(&layer, NONZERO), worker)
            layer.weight_ceiling, (<Transform*>layer.transform).has_spectrum = ceiling, False
        else:
            reached = dilate(&layer, mark(inexact.tile, MARKS, ceiling, worker), worker)
            layer.source.layer, layer.source.ceiling = BELOW_CEILING, ceiling
        for k in range(words):  # no lower layer can serve these either
            pending[k] |= inexact.bits[k] & reached[k]
            inexact.bits[k] &= ~reached[k]
        accept_layer(inexact, &layer, worker)
        ran = True
    if ran and of_weights:
        (<Transform*>layer.transform).has_spectrum = False
    join(inexact.bits, pending, words)
    return ran


cdef void repair(Tile* tile, Worker* worker) noexcept nogil:
    cdef Py_ssize_t k, pitch = pitch_for(tile.seen.cols, tile.offsets)
    cdef Inexact inexact = Inexact(tile, bit_plane(tile, INEXACT), pitch,
                                   ceil_div(tile.box.cols, 64), tile.error / TOLERANCE, 0)
    memset(inexact.bits, 0, tile.box.rows * pitch * sizeof(uint64_t))
    in_bands(find_inexact, &inexact, tile, worker)
    if not inexact.found:
        return
    tile.peaks = NULL
    cdef const uint64_t* reached = fill_unreached(tile, mark(tile, NONZERO, SMALLEST, worker), 0,
                                                  worker)
    cdef uint64_t left = 0
    for k in range(tile.box.rows * pitch):
        inexact.bits[k] &= reached[k]
        left |= inexact.bits[k]
    if not left or interrupted(worker):
        return

    cdef Direct direct
    cdef Tile magnitudes = tile[0]
    cdef double[LEVELS] costs
    cdef bint overwritten = False
    prepare_direct(&direct, tile, worker)
    if tile.stats.lowest < 0 and sample_costs(&inexact, &direct, False, costs) > 1:
        magnitudes.out, magnitudes.source.layer, overwritten = NULL, MAGNITUDES, True
        accept_layer(&inexact, &magnitudes, worker)
    if tile.source.layer == VALUES:
        overwritten |= run_layers(&inexact, &direct, False, worker)
    overwritten |= run_layers(&inexact, &direct, True, worker)
    if overwritten:
        prepare_direct(&direct, tile, worker)
    direct.wanted = inexact.bits
    in_bands(sum_band, &direct, tile, worker)


cdef void sum_tile(Tile* tile, Worker* worker) noexcept nogil:
    """Write the tile's sums, locally accurate, counting missing cells as zeros."""
    cdef TileTransform run
    cdef Py_ssize_t row, col
    if tile.transform == NULL:
        slide(tile, worker)
        if tile.error != tile.error and tile.stats.peak < INFINITY:  # folding rows may overflow
            tile.peaks, tile.divided = NULL, 0
            for row in range(tile.box.rows):
                for col in range(tile.box.cols):
                    tile.out[row * tile.out_stride + col] = direct_sum(
                        &tile.source, tile.offsets, tile.box.top + row, tile.box.left + col
                    ).value
        return
    tile.rounder = ROUNDER if tile.offsets.whole and holds_whole_numbers(tile, worker) else 0
    cdef double least = run_transform(&run, tile, worker)
    if tile.rounder and tile.error < 0.25:
        tile.error = 0
    if not (least >= tile.error / TOLERANCE or tile.stats.peak == INFINITY or interrupted(worker)):
        repair(tile, worker)
