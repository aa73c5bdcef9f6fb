"""Local accuracy: make each sum good to TOLERANCE of its own sum of |cell * weight|.

A transform's round-off follows the norm of the whole tile. So an output may be *inexact* if it is
smaller than the tile's error over TOLERANCE. Most tiles have no such output. Otherwise these steps
are taken, from the cheapest to the dearest:

1. Whole numbers under whole weights are rounded, which is exact if the error is small.
2. An output that sees only zeros is zero.
3. An output that is small because its terms cancel is good enough as it is. A transform of the
   cells' magnitudes shows which those are.
4. The tile is transformed again without the cells from some ceiling up. That *layer* has a smaller
   error, and gives the right sum for each output that sees none of those cells. Likewise, a layer
   without the largest weights serves the outputs that have only zeros under them. Each layer
   resolves about three more decades.
5. The rest are summed directly (pruned.pxi).

Steps 3 and 4 cost a transform each. They are taken only where a sample of the inexact outputs
shows that step 5 would cost more.
"""

from libc.math cimport INFINITY, fabs, ilogb, ldexp, sqrt
from libc.stdint cimport UINT64_MAX, uint64_t
from libc.string cimport memset

from fastgrid._convolve.bitplanes cimport (
    INEXACT,
    MARKS,
    NONZERO,
    POSTPONED,
    add_bits,
    bit_plane,
    mark_word,
    pitch_of,
)
from fastgrid._convolve.scan cimport largest, total_of
from fastgrid._convolve.stencil cimport Offsets, Sum, direct_sum, weights_as_source, weights_row
from fastgrid._convolve.tile cimport (
    SLIDE,
    Tile,
    band_start,
    clear,
    in_bands,
    may_have_overflowed,
    out_row,
    rounded,
    scratch_row,
)
from fastgrid._runtime.buffer cimport (
    BELOW_CEILING,
    FLOAT32,
    FLOAT64,
    MAGNITUDES,
    PRESENCE,
    VALUES,
    Source,
)
from fastgrid._runtime.simd cimport ceil_div, fetch_add, lowest_bit
from fastgrid._runtime.threads cimport Worker, interrupted

# Costs are counted in calls of `add_block`.
cdef double LAYER_COST = 0.05  # for each cell of the tile
cdef double BOUNDS_PER_BLOCK = 200  # So many bounds cost as much to find as one call.
cdef double ADDED_SHARE = 1e-12  # A pruned sum adds about the bounds above this share of the top.

cdef enum:
    # Magnitudes are grouped in levels by their binary exponent. A ceiling is the top of a level.
    LEVEL_BITS = 8
    EXPONENT_BIAS = 1024
    LEVELS = 2 * EXPONENT_BIAS // LEVEL_BITS
    LEAST_SAMPLING = 16  # At most one in so many blocks of outputs is sampled.

cdef enum Factor:
    # The two factors of a term. A layer leaves out the largest of one kind.
    CELLS, WEIGHTS

cdef struct Repair:
    Tile* tile
    uint64_t* inexact  # a bit plane of outputs
    Py_ssize_t pitch
    Py_ssize_t bands_with_inexact
    Pruning pruning

cdef struct Sample:
    # The pruned sum of one block of outputs.
    double cost
    double largest  # of the factors of one kind that it meets


cdef void sum_tile(Tile* tile, Worker* worker) noexcept nogil:
    """Write a tile's sums, locally accurate, counting missing cells as zeros."""
    if tile.method == SLIDE:
        slide(tile)
        if may_have_overflowed(tile) and tile.stats.peak < INFINITY:
            sum_each_directly(tile)
        return

    cdef TileTransform run
    tile.rounds = tile.offsets.whole and holds_whole_numbers(tile, worker)
    transform_tile(&run, tile, SUMS_IN_OUT, worker)
    if tile.rounds and tile.error < 0.25:
        tile.error = 0
    if tile.stats.peak == INFINITY:  # The caller will raise an error.
        return
    if may_have_overflowed(tile) or least_magnitude(&run) < accurate_floor(tile):
        if not interrupted(worker):
            repair_tile(tile, worker)


cdef inline double relative_error() noexcept nogil:
    """A bound on the error that `sum_tile` leaves, over each sum's own sum of |cell * weight|."""
    return TOLERANCE


cdef inline double accurate_floor(const Tile* tile) noexcept nogil:
    """A transformed sum is accurate if its magnitude reaches this, unless some sum overflowed."""
    return tile.error / TOLERANCE


cdef void sum_each_directly(Tile* tile) noexcept nogil:
    cdef Py_ssize_t row, col
    cdef Sum total
    tile.was_repaired = True
    tile.mean_rows = 0
    for row in range(tile.box.rows):
        for col in range(tile.box.cols):
            total = direct_sum(&tile.source, tile.offsets, tile.box.top + row, tile.box.left + col)
            out_row(tile, row)[col] = total.value


cdef bint holds_whole_numbers(const Tile* tile, Worker* worker) noexcept nogil:
    cdef bint has_fraction = False
    cdef const double* cells
    cdef Py_ssize_t row, j
    if tile.source.kind not in (FLOAT64, FLOAT32) or tile.source.layer == PRESENCE:
        return True
    for row in range(tile.seen.top, tile.seen.top + tile.seen.rows):
        cells = read_row(&tile.source, row, tile.seen.left, tile.seen.cols,
                         scratch_row(tile, worker))
        for j in range(tile.seen.cols):  # With no branch inside, the compiler can vectorise this.
            has_fraction |= fabs(rounded(cells[j]) - cells[j]) > 0
        if has_fraction:
            return False
    return True


cdef void repair_tile(Tile* tile, Worker* worker) noexcept nogil:
    """Take steps 2 to 5."""
    cdef Repair repair
    repair.tile = tile
    repair.inexact = bit_plane(tile, INEXACT)
    repair.pitch = pitch_of(tile)
    repair.bands_with_inexact = 0
    memset(repair.inexact, 0, plane_words(&repair) * sizeof(uint64_t))
    in_bands(find_inexact, &repair, tile, worker)
    if repair.bands_with_inexact == 0:
        return
    tile.was_repaired = True
    if not settle_zeros(&repair, worker) or interrupted(worker):
        return

    start_pruning(&repair.pruning, tile, worker)
    cdef bint transformed = False
    if tile.stats.lowest < 0:
        transformed |= excuse_cancelled(&repair, worker)
    if tile.source.layer == VALUES:
        transformed |= run_layers(&repair, CELLS, worker)
    transformed |= run_layers(&repair, WEIGHTS, worker)
    if transformed:
        start_pruning(&repair.pruning, tile, worker)
    write_pruned_sums(&repair.pruning, repair.inexact, worker)


cdef inline Py_ssize_t plane_words(const Repair* repair) noexcept nogil:
    return repair.tile.box.rows * repair.pitch


cdef void find_inexact(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Repair* repair = <Repair*>job
    cdef const Tile* tile = repair.tile
    cdef double floor = accurate_floor(tile)
    cdef uint64_t word, found = 0
    cdef Py_ssize_t row, k
    for row in range(band_start(tile.box.rows, band), band_start(tile.box.rows, band + 1)):
        for k in range(ceil_div(tile.box.cols, 64)):
            word = inexact_word(tile, row, 64 * k, floor)
            repair.inexact[row * repair.pitch + k] = word
            found |= word
    if found:
        fetch_add(&repair.bands_with_inexact, 1)


cdef inline uint64_t inexact_word(const Tile* tile, Py_ssize_t row, Py_ssize_t col,
                                  double floor) noexcept nogil:
    """A bit for each inexact output, among up to 64 from a row and column of the box."""
    cdef Py_ssize_t count = min(tile.box.cols - col, 64)
    cdef uint64_t word = UINT64_MAX >> (64 - count)
    cdef double[64] scratch
    cdef const double* cells
    if may_have_overflowed(tile):
        return word
    word &= ~mark_word(out_row(tile, row) + col, count, floor)
    if word and tile.stats.lowest < 0:
        # Terms may cancel. The output is good enough if the term of its own cell reaches the floor.
        cells = read_row(&tile.source, tile.box.top + row, tile.box.left + col, count, scratch)
        word &= ~mark_word(cells, count, floor / tile.offsets.weights[0])
    return word


cdef bint settle_zeros(Repair* repair, Worker* worker) noexcept nogil:
    """Take step 2. Return whether any output is still inexact."""
    cdef const uint64_t* nonzero = mark(repair.tile, NONZERO, SMALLEST, worker)
    cdef const uint64_t* sees_nonzero = fill_unreached(repair.tile, nonzero, 0, worker)
    cdef uint64_t left = 0
    cdef Py_ssize_t k
    for k in range(plane_words(repair)):
        repair.inexact[k] &= sees_nonzero[k]
        left |= repair.inexact[k]
    return left != 0


cdef bint excuse_cancelled(Repair* repair, Worker* worker) noexcept nogil:
    """Take step 3 if it repays its cost, and return whether it did."""
    cdef double[LEVELS] costs
    if sample_costs(repair, CELLS, costs) <= 1:
        return False
    cdef Tile magnitudes = repair.tile[0]
    magnitudes.source.layer = MAGNITUDES
    accept_layer(repair, &magnitudes, worker)
    return True


cdef bint run_layers(Repair* repair, Factor factor, Worker* worker) noexcept nogil:
    """Run the layers that repay their cost, highest ceiling first. Return whether any did."""
    cdef uint64_t* postponed = bit_plane(repair.tile, POSTPONED)
    cdef double[LEVELS] costs
    cdef Py_ssize_t level = LEVELS
    cdef bint has_run = False
    cdef double ceiling
    memset(postponed, 0, plane_words(repair) * sizeof(uint64_t))
    while not interrupted(worker) and sample_costs(repair, factor, costs) > 1:
        level -= 1
        if has_run and level >= 0:
            # The sample errs high, so the next layer may serve outputs that it puts above this one.
            costs[level] += total_of(costs + level + 1, LEVELS - level - 1)
        while level >= 0 and costs[level] < 1:
            level -= 1
        if level < 0:
            break
        ceiling = ldexp(1.0, (level + 1) * LEVEL_BITS - EXPONENT_BIAS)
        if ceiling > largest_factor(repair, factor):  # The layer would leave nothing out.
            continue
        if factor == CELLS:
            run_without_cells(repair, ceiling, worker)
        else:
            run_without_weights(repair, ceiling, worker)
        has_run = True
    add_bits(repair.inexact, postponed, plane_words(repair))
    return has_run


cdef double largest_factor(const Repair* repair, Factor factor) noexcept nogil:
    if factor == CELLS:
        return repair.tile.stats.peak
    return largest(repair.pruning.weights.heaviest, repair.pruning.weights.count)


cdef void run_without_cells(Repair* repair, double ceiling, Worker* worker) noexcept nogil:
    cdef const uint64_t* large_cells = mark(repair.tile, MARKS, ceiling, worker)
    postpone(repair, dilate(repair.tile, large_cells, worker))

    cdef Tile layer = repair.tile[0]
    layer.source.layer = BELOW_CEILING
    layer.source.ceiling = ceiling
    accept_layer(repair, &layer, worker)


cdef void run_without_weights(Repair* repair, double ceiling, Worker* worker) noexcept nogil:
    cdef const Offsets* offsets = repair.tile.offsets
    cdef Offsets heavy = outline_from(offsets, ceiling, repair.pruning.widths)
    cdef Tile layer = repair.tile[0]
    layer.offsets = &heavy
    postpone(repair, dilate(&layer, bit_plane(&layer, NONZERO), worker))

    cdef Offsets light = offsets[0]
    light.norm = norm_below(offsets, ceiling)
    layer.offsets = &light
    cdef Source weights = weights_as_source(offsets)
    weights.layer = BELOW_CEILING
    weights.ceiling = ceiling
    make_spectrum(&layer, weights, worker)
    accept_layer(repair, &layer, worker)
    layer.transform.has_spectrum = False


cdef Offsets outline_from(const Offsets* offsets, double ceiling,
                          Py_ssize_t* widths) noexcept nogil:
    """A shape that holds every weight from `ceiling` up, and narrows away from its middle row."""
    cdef Offsets outline = offsets[0]
    cdef Py_ssize_t width = 0
    cdef Py_ssize_t i, j
    outline.row_reach = 0
    outline.widths = widths
    for i in reversed(range(offsets.row_reach + 1)):
        for j in range(offsets.widths[i] + 1):
            if weights_row(offsets, i)[j] >= ceiling:
                width = max(width, j)
                outline.row_reach = max(outline.row_reach, i)
        widths[i] = width
    return outline


cdef double norm_below(const Offsets* offsets, double ceiling) noexcept nogil:
    """A bound on the norm of the weights under `ceiling`, in all four quadrants."""
    cdef double weight, energy = 0
    cdef Py_ssize_t i, j
    for i in reversed(range(offsets.row_reach + 1)):
        for j in range(offsets.widths[i] + 1):
            weight = weights_row(offsets, i)[j]
            if weight < ceiling:
                energy += (weight / ceiling) ** 2
    return 2 * ceiling * sqrt(energy)


cdef void postpone(Repair* repair, const uint64_t* outputs) noexcept nogil:
    """Set aside outputs that need what a layer leaves out. No lower layer can serve them either."""
    cdef uint64_t* postponed = bit_plane(repair.tile, POSTPONED)
    cdef Py_ssize_t k
    for k in range(plane_words(repair)):
        postponed[k] |= repair.inexact[k] & outputs[k]
        repair.inexact[k] &= ~outputs[k]


cdef void accept_layer(Repair* repair, Tile* layer, Worker* worker) noexcept nogil:
    """Transform a layer, and settle each inexact output whose sum is accurate there.

    The output takes that sum, unless the layer is of magnitudes.
    """
    cdef TileTransform run
    transform_tile(&run, layer, SUMS_IN_PLANES, worker)
    if may_have_overflowed(layer):
        return
    cdef double floor = accurate_floor(layer)
    cdef const double* sums
    cdef uint64_t* inexact
    cdef uint64_t settled
    cdef Py_ssize_t row, k, col
    for row in range(layer.box.rows):
        sums = result_row(&run, row)
        inexact = repair.inexact + row * repair.pitch
        for k in range(ceil_div(layer.box.cols, 64)):
            if inexact[k] == 0:
                continue
            settled = inexact[k] & mark_word(sums + 64 * k, layer.box.cols - 64 * k, floor)
            inexact[k] &= ~settled
            if layer.source.layer == MAGNITUDES:
                continue
            while settled:
                col = 64 * k + lowest_bit(settled)
                settled &= settled - 1
                out_row(layer, row)[col] = rounded(sums[col]) if layer.rounds else sums[col]


cdef double sample_costs(const Repair* repair, Factor factor, double* costs) noexcept nogil:
    """Estimate what pruned sums would cost for the inexact outputs, counted in layers.

    `costs` takes the shares of that total, by the level of the largest factor that each sum meets.
    """
    cdef const Tile* tile = repair.tile
    # A larger stencil is sampled more thinly. An odd step seldom stays in one column of blocks.
    cdef Py_ssize_t step = max(<Py_ssize_t>LEAST_SAMPLING, repair.pruning.weights.count // 32) | 1
    cdef double scale = step / (LAYER_COST * tile.seen.rows * tile.seen.cols)
    cdef Py_ssize_t blocks_met = 0
    cdef Py_ssize_t row, col
    cdef Sample sample
    clear(costs, LEVELS)
    for row from 0 <= row < tile.box.rows by SIDE:
        for col from 0 <= col < tile.box.cols by SIDE:
            if block_bits(tile, repair.inexact, row, col) == 0:
                continue
            blocks_met += 1
            if blocks_met % step != 0:
                continue
            sample = sample_block(&repair.pruning, factor, row, col)
            if 0 < sample.largest < INFINITY:
                costs[level_of(sample.largest)] += sample.cost * scale
    return total_of(costs, LEVELS)


cdef inline Sample sample_block(const Pruning* pruning, Factor factor, Py_ssize_t row,
                                Py_ssize_t col) noexcept nogil:
    cdef const WeightBlocks* weights = &pruning.weights
    cdef Bounds bounds = bounds_at(pruning, row, col, 0)
    cdef Sample sample = Sample(weights.count / BOUNDS_PER_BLOCK, 0)
    cdef Py_ssize_t k
    for k in range(weights.count):
        if not bounds.each[k] > 0:
            continue
        if bounds.each[k] >= ADDED_SHARE * bounds.largest:
            sample.cost += 1
        if factor == WEIGHTS:
            sample.largest = max(sample.largest, weights.heaviest[k])
        else:
            sample.largest = max(sample.largest, bounds.each[k] / weights.totals[k])
    return sample


cdef inline Py_ssize_t level_of(double magnitude) noexcept nogil:
    return max(ilogb(magnitude) + EXPONENT_BIAS, 0) // LEVEL_BITS
