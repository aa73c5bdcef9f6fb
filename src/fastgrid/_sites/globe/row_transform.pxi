"""Weighted sums on the globe, by Fourier transforms along the rows alone.

Each pair of an output row and a source row has its own weights, but between those two rows the sum
is a convolution. So every source row is transformed once. For an output row, each row of weights is
then transformed and multiplied by its source row's spectrum. The products are added up, and one
inverse transform gives the sums. Long rows are cut into overlapping tiles, as in overlap-save.

Three things share a transform:

- The lanes of a vector hold neighbouring rows.
- Two tiles of cells are the real and the imaginary part of one complex line.
- A row of weights is symmetric, so its spectrum is real. Two such rows also make one complex line.

The round-off of a convolution is bounded by the product of the Euclidean norms of its cells and its
weights. Those products are added up beside the sums, to give each sum its floor.

The transforms are those of _fft/passes.pxi and _fft/lines.pxi, which are included before this file.
"""

from libc.math cimport INFINITY, sqrt

from fastgrid._fft.schedule cimport LAST_RADIX, Passes, Schedule, next_fast_length
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport Box, Tiling, tile_at, tile_count
from fastgrid._runtime.simd cimport (
    LANES,
    LINE,
    MAX_LANES,
    SCALAR_EPSILON,
    ceil_div,
    load,
    round_up,
    shifted,
    splat,
    store,
    transpose_block,
    vabs,
    vector,
    vmax,
)
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for
from fastgrid._sites.globe.job cimport Job, Strip, strip_index
from fastgrid._sites.globe.sphere cimport Geometry, shift_of, widest_of
from fastgrid._sites.globe.view cimport Extremes, View, fill, outputs_reaching, padded, read_cells
from fastgrid._sites.globe.weights cimport Weights, find_weights

cdef double ACCURACY = 1e-9  # the relative error of a sum that reaches its floor
cdef double FLOOR_PER_NORM = 2 * SCALAR_EPSILON / ACCURACY
cdef double LEAST_FLOOR = 1e-295  # In a smaller sum, products may have underflowed.
cdef double LEAST_SQUARES = 1e-280  # In a smaller sum of squares, terms may have underflowed.
cdef double LOST_NORM = 1e-150  # the most that such underflow can take from a norm
cdef double WEIGHTS_COST = 2.5  # of transforming the weights, in pairs of tiles

cdef enum:
    BATCH = 8  # rows of weights whose spectra are held at once; a multiple of LANES, and even

cdef struct TransformScratch:
    double* rows  # LANES rows of cells or of sums
    double* lines  # BATCH / 2 complex lines
    double* products  # summed over the source rows: a vector for each frequency and tile
    double* norms  # the products of norms, summed likewise: a vector for each pair of tiles

cdef struct Convolution:
    # The sums of a strip on one side.
    const Job* job
    const Strip* strip
    int side
    Box outputs  # those that reach this side
    Py_ssize_t halo  # the greatest width of their disks

    const Passes* passes
    Py_ssize_t length  # of a transform
    Py_ssize_t step  # the outputs in a tile
    Py_ssize_t pairs  # of tiles in a row

    # The source rows start `reach` above the outputs, and may pass the grid's edges.
    Py_ssize_t source_rows
    double* spectra  # for each LANES source rows, a vector for each frequency and tile
    double* norms  # for each pair of tiles, the norm of each source row

    TransformScratch* scratch  # for each worker


cdef Py_ssize_t transform_length(Py_ssize_t cols, Py_ssize_t halo) noexcept:
    """The cheapest length for convolving rows of `cols` outputs.

    A longer transform wastes less on its halo, but the weights are transformed at that length too.
    """
    cdef Py_ssize_t pairs, best = 0
    cdef double cost, least = INFINITY
    cdef Py_ssize_t length = length_after(2 * halo + LANES)
    while length < 2 * (cols + 2 * halo) + 4 * LAST_RADIX:
        pairs = ceil_div(cols, 2 * (length - 2 * halo))
        cost = length * (pairs + WEIGHTS_COST)
        if cost < least:
            least = cost
            best = length
        length = length_after(length)
    return best


cdef Py_ssize_t length_after(Py_ssize_t length) noexcept:
    """The next length that is tried. Its odd factor is at most 15."""
    return next_fast_length(length + 1, 2 * LAST_RADIX, 15)


cdef inline Py_ssize_t spectrum_size(const Convolution* conv) noexcept nogil:
    """The values in the spectra of all the tiles of one row."""
    return 2 * conv.pairs * conv.length


cdef inline double* pair_at(const Convolution* conv, double* spectra, Py_ssize_t frequency,
                            Py_ssize_t pair) noexcept nogil:
    """In the spectra of LANES rows: a vector of real parts, and then one of imaginary parts."""
    return spectra + 2 * (frequency * conv.pairs + pair) * LANES


# The source rows.

cdef void read_rows(const Convolution* conv, Py_ssize_t first, Py_ssize_t cols, double* rows,
                    Extremes* extremes) noexcept nogil:
    """Read LANES source rows from index `first` on, each from the start of its first tile."""
    cdef const View* view = &conv.job.view
    cdef Py_ssize_t top = conv.outputs.top - view.geometry.reach + first
    cdef Py_ssize_t left = conv.outputs.left - conv.halo - shift_of(view.geometry, conv.side)
    cdef Py_ssize_t i
    for i in range(LANES):
        if max(view.top, 0) <= top + i < view.top + view.source.rows:
            read_cells(view, top + i, left, cols, rows + i * padded(cols), extremes)
        else:
            fill(rows + i * padded(cols), cols, 0)


cdef void write_norms(Planes line, Py_ssize_t length, double* norms) noexcept nogil:
    """Write the norm of each lane, or a bound on it where the squares leave float64's range."""
    cdef vector squares = splat(0), peak = splat(0)
    cdef double[MAX_LANES] peaks
    cdef vector re, im
    cdef Py_ssize_t i, j
    for j in range(length):
        re = load(line.re + j * LANES)
        im = load(line.im + j * LANES)
        squares += re * re + im * im
        peak = vmax(peak, vmax(vabs(re), vabs(im)))
    store(norms, squares)
    store(peaks, peak)
    for i in range(LANES):
        if LEAST_SQUARES < norms[i] < INFINITY:
            norms[i] = sqrt(norms[i])
        else:
            norms[i] = peaks[i] * sqrt(2.0 * length)


cdef void transform_sources(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    """A task that finds the spectra and the norms of LANES source rows."""
    cdef const Convolution* conv = <Convolution*>argument
    cdef const TransformScratch* scratch = &conv.scratch[worker.slot]
    cdef Py_ssize_t first = index * LANES
    cdef Py_ssize_t cols = (2 * conv.pairs - 1) * conv.step + conv.length
    read_rows(conv, first, cols, scratch.rows, &conv.job.workspaces[worker.slot].extremes)

    cdef double* spectra = conv.spectra + first * spectrum_size(conv)
    cdef Planes line = line_at(scratch.lines, conv.length, 0)
    cdef Py_ssize_t stride = padded(cols)
    cdef Py_ssize_t pair, j
    cdef const double* cells
    cdef double* out
    for pair in range(conv.pairs):
        cells = scratch.rows + 2 * pair * conv.step
        for j from 0 <= j < conv.length by LANES:
            transpose_block(cells + j, stride, line.re + j * LANES, LANES)
            transpose_block(cells + conv.step + j, stride, line.im + j * LANES, LANES)
        write_norms(line, conv.length, conv.norms + pair * conv.source_rows + first)
        transform_line(conv.passes, line, conv.length, False)
        for j in range(conv.length):
            out = pair_at(conv, spectra, j, pair)
            store(out, load(line.re + j * LANES))
            store(out + LANES, load(line.im + j * LANES))


# The weights, and their products with the source rows.

cdef vector load_weights(const Convolution* conv, Weights weights, Py_ssize_t k,
                         double* out) noexcept nogil:
    """Put row k of each lane's table in a real line, with the negative offsets wrapped round to its
    end. Return each lane's sum of squares. A row past the end of the tables is all zeros."""
    cdef Py_ssize_t height = 2 * conv.job.view.geometry.reach + 1
    cdef Py_ssize_t length = conv.length
    if k >= height:
        fill(out, length * LANES, 0)
        return splat(0)

    cdef const double* row = weights.table + k * weights.stride
    cdef Py_ssize_t j, count = conv.halo + 1
    for j from 0 <= j < count by LANES:
        transpose_block(row + j, height * weights.stride, out + j * LANES, LANES)
    fill(out + count * LANES, (length - count) * LANES, 0)
    cdef vector weight, squares = splat(0)
    for j in range(1, count):
        weight = load(out + j * LANES)
        squares += weight * weight
        store(out + (length - j) * LANES, weight)
    return squares + squares + load(out) * load(out)


cdef inline vector norm_bound(vector squares) noexcept nogil:
    cdef double[MAX_LANES] lanes
    cdef int i
    store(lanes, squares)
    for i in range(LANES):
        lanes[i] = sqrt(lanes[i]) + LOST_NORM
    return load(lanes)


cdef inline void add_norms(const Convolution* conv, Py_ssize_t first, vector weights_norm,
                           double* totals) noexcept nogil:
    """Add the products of norms for two rows of weights, which meet the source rows from index
    `first` on. The two share a transform, so each suffers the round-off of both."""
    cdef const double* norms
    cdef double* total
    cdef Py_ssize_t pair
    for pair in range(conv.pairs):
        norms = conv.norms + pair * conv.source_rows + first
        total = totals + pair * LANES
        store(total, load(total) + weights_norm * (load(norms) + load(norms + 1)))


cdef void add_products(const Convolution* conv, Py_ssize_t first, double* lines,
                       double* products) noexcept nogil:
    """Multiply the spectra of BATCH rows of weights by those of their source rows, and add them up.

    In lane i, row k of the weights meets the source row of index first + k + i. Source rows are
    stored LANES to a vector, so those for one k are a shift across two vectors.
    """
    cdef Py_ssize_t length = conv.length, tiles = 2 * conv.pairs
    cdef Py_ssize_t size = spectrum_size(conv)
    cdef const double* cells = conv.spectra + first * size
    cdef const double* group
    cdef vector[BATCH] weights
    cdef vector total
    cdef Planes line
    cdef Py_ssize_t j, _tile
    cdef int k
    for j in range(length):
        for k in range(BATCH // 2):
            line = line_at(lines, length, k)
            weights[2 * k] = load(line.re + j * LANES)
            weights[2 * k + 1] = load(line.im + j * LANES)
        for _tile in range(tiles):
            total = load(products)
            for k in range(BATCH):
                group = cells + (k - k % LANES) * size
                total += weights[k] * shifted(load(group), load(group + LANES * size), k % LANES)
            store(products, total)
            cells += LANES
            products += LANES


# The outputs.

cdef void add_inverses(const Convolution* conv, Box outputs,
                       const TransformScratch* scratch) noexcept nogil:
    """Transform the products of up to LANES rows back, and add them to the strip."""
    cdef Tiling tiles = Tiling(outputs, LANES, conv.step)
    cdef Planes line = line_at(scratch.lines, conv.length, 0)
    cdef Py_ssize_t pair, j
    cdef const double* products
    cdef const double* norms
    for pair in range(conv.pairs):
        for j in range(conv.length):
            products = pair_at(conv, scratch.products, j, pair)
            store(line.re + j * LANES, load(products))
            store(line.im + j * LANES, load(products + LANES))
        transform_line(conv.passes, line, conv.length, True)
        norms = scratch.norms + pair * LANES
        add_tile(conv, tile_at(tiles, 2 * pair), line.re, norms, scratch.rows)
        if 2 * pair + 1 < tile_count(tiles):
            add_tile(conv, tile_at(tiles, 2 * pair + 1), line.im, norms, scratch.rows)


cdef void add_tile(const Convolution* conv, Box tile, const double* line, const double* norms,
                   double* rows) noexcept nogil:
    """Add a real line to the sums of a tile, and raise their floors. `rows` is scratch."""
    cdef Py_ssize_t stride = padded(conv.length)
    cdef double scale = 1.0 / conv.length  # which the inverse transform leaves out
    cdef Py_ssize_t i, j, start
    cdef double floor
    for j from 0 <= j < conv.length by LANES:
        transpose_block(line + j * LANES, LANES, rows + j, stride)
    for i in range(tile.rows):
        start = strip_index(conv.strip, tile.top + i, tile.left)
        floor = norms[i] * FLOOR_PER_NORM + LEAST_FLOOR
        for j in range(tile.cols):
            conv.strip.sums[start + j] += scale * rows[i * stride + conv.halo + j]
            conv.strip.floors[start + j] += floor


cdef void convolve_rows(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    """A task that adds to the sums and the floors of LANES output rows."""
    cdef const Convolution* conv = <Convolution*>argument
    cdef const TransformScratch* scratch = &conv.scratch[worker.slot]
    cdef const Geometry* geometry = conv.job.view.geometry
    cdef Box outputs = tile_at(Tiling(conv.outputs, LANES, conv.outputs.cols), index)
    cdef Py_ssize_t height = 2 * geometry.reach + 1
    cdef Weights weights = conv.job.workspaces[worker.slot].weights
    cdef Weights lane = weights
    cdef Py_ssize_t i, row
    for i in range(LANES):
        row = outputs.top + min(i, outputs.rows - 1)  # Spare lanes repeat the last row.
        lane.table = weights.table + i * height * weights.stride
        find_weights(geometry, &conv.job.decay, row, conv.side, lane, worker)

    fill(scratch.products, spectrum_size(conv) * LANES, 0)
    fill(scratch.norms, conv.pairs * LANES, 0)
    cdef Py_ssize_t first_source = index * LANES
    cdef Py_ssize_t start, k
    cdef vector squares
    cdef Planes line
    for start from 0 <= start < height by BATCH:
        for k from start <= k < start + BATCH by 2:
            line = line_at(scratch.lines, conv.length, (k - start) // 2)
            squares = load_weights(conv, weights, k, line.re)
            squares += load_weights(conv, weights, k + 1, line.im)
            transform_line(conv.passes, line, conv.length, False)
            add_norms(conv, first_source + k, norm_bound(squares), scratch.norms)
        add_products(conv, first_source + start, scratch.lines, scratch.products)
        if interrupted(worker):
            return
    add_inverses(conv, outputs, scratch)


cdef TransformScratch new_transform_scratch(const Convolution* conv, Arena memory) except *:
    cdef Py_ssize_t cols = 2 * conv.pairs * conv.step + conv.length
    cdef TransformScratch scratch
    scratch.rows = <double*>memory.take(LANES, padded(cols) * sizeof(double))
    scratch.lines = <double*>memory.take(BATCH // 2, planes_size(conv.length) * sizeof(double))
    scratch.products = <double*>memory.take(spectrum_size(conv), sizeof(vector))
    scratch.norms = <double*>memory.take(conv.pairs, sizeof(vector))
    return scratch


cdef int add_transforms(const Job* job, const Strip* strip, int side) except -1:
    """Add the part of each disk on one side to a strip's sums, and raise its floors to match."""
    cdef const Geometry* geometry = job.view.geometry
    cdef Convolution conv
    conv.job = job
    conv.strip = strip
    conv.side = side
    conv.halo = widest_of(geometry, strip.box.top, strip.box.rows, side)
    conv.outputs = outputs_reaching(geometry, strip.box, side, conv.halo)
    if conv.outputs.cols == 0:
        return 0

    conv.length = transform_length(conv.outputs.cols, conv.halo)
    cdef Schedule schedule = schedule_for(conv.length, False)
    conv.passes = &schedule.passes
    conv.step = conv.length - 2 * conv.halo
    conv.pairs = ceil_div(conv.outputs.cols, 2 * conv.step)

    # The last batch of weights, and the last vector of outputs, read past the rows that matter.
    cdef Py_ssize_t source_rows = strip.box.rows + 2 * geometry.reach + BATCH + LANES
    conv.source_rows = round_up(source_rows, LINE) | LINE
    cdef Arena memory = Arena()
    cdef int slot
    conv.spectra = <double*>memory.take(conv.source_rows, spectrum_size(&conv) * sizeof(double))
    conv.norms = <double*>memory.take(conv.pairs, conv.source_rows * sizeof(double))
    conv.scratch = <TransformScratch*>memory.take(job.workers, sizeof(TransformScratch))
    for slot in range(job.workers):
        conv.scratch[slot] = new_transform_scratch(&conv, memory)

    parallel_for(transform_sources, &conv, conv.source_rows // LANES, job.workers)
    return parallel_for(convolve_rows, &conv, ceil_div(strip.box.rows, LANES), job.workers)
