"""Large stencils: convolve a tile by overlap-save.

The tile's upper half is the real plane and its lower half the imaginary one. Passes down the
columns recurse, depth first, until LANES rows are left. Those are transposed into one line of
vectors, transformed, multiplied by the stencil's spectrum, and sent back the way they came, so
all but the first pass or two run in cache. The stencil is even, so its spectrum is real.

Needs passes.pxi (advanced, butterfly, Complex, fetch, merge, Pass, pass_of, Planes, put, roots_of,
split); load.pxi (LaneStats, load_row, new_lane_stats, reduce_lanes).
"""

from libc.math cimport INFINITY, NAN, sqrt

from fastgrid._convolve.tile cimport BANDS, Stats, Tile, band_start, clear, in_bands
from fastgrid._fft.schedule cimport LAST_RADIX, Passes
from fastgrid._runtime.buffer cimport BELOW_CEILING, FLOAT64, VALUES, Box, Source, Strided
from fastgrid._runtime.simd cimport (
    LANES,
    LINE,
    MAX_LANES,
    SCALAR_EPSILON,
    SCALAR_MAX,
    SCALAR_MIN,
    blend,
    lane_max,
    load,
    prefetch,
    round_up,
    scalar,
    splat,
    store,
    store_first,
    transpose,
    vabs,
    vector,
    vmax,
    vmin,
)
from fastgrid._runtime.threads cimport Worker, interrupted, nested_for

# Round-off in an output, over the product of the norms of the tile and the weights. It measures
# up to 3.4 epsilons where the output is as large as that product, and about 1 beside a spike.
cdef double ROUND_OFF = 4 * SCALAR_EPSILON
cdef double UNDERFLOW = 500 * SCALAR_MIN

cdef enum:
    STAGGER = 5 * LINE  # between a real and an imaginary plane, to part their cache sets
    L1_BLOCK = 256 * LINE  # scalars in one plane of a block that is transformed breadth first

cdef struct Transform:
    # A thread that has tiles to itself makes its own spectrum: it would otherwise wait for one,
    # and then fetch it from another core.
    Py_ssize_t rows, cols  # its lengths
    const Passes* down
    const Passes* across
    scalar* spectrum  # rows / 2 by cols, in the order that the lines are visited
    bint has_spectrum
    bint has_blocks  # the stencil is cut up for direct sums
    scalar* lines  # one for each worker

cdef struct TileTransform:
    # One tile on its way through the transform.
    Tile* tile
    const Transform* transform
    bint of_stencil  # the tile is the stencil, and stops as the spectrum
    Planes data
    Py_ssize_t stride
    Pass first
    Stats[BANDS] band_stats
    double[BANDS] least


cdef inline Py_ssize_t plane_stride(Py_ssize_t cols) noexcept nogil:
    """An odd number of cache lines, so that rows fall in different cache sets."""
    return round_up(cols, LINE) | LINE


cdef inline Py_ssize_t line_size(Py_ssize_t cols) noexcept nogil:
    return 2 * (cols * LANES + STAGGER)


cdef inline scalar* plane_row(const TileTransform* run, Py_ssize_t row) noexcept nogil:
    return run.data.re + row * run.stride + (STAGGER if 2 * row >= run.transform.rows else 0)


cdef inline const scalar* result_row(const TileTransform* run, Py_ssize_t row) noexcept nogil:
    cdef const Tile* tile = run.tile
    return plane_row(run, row + tile.box.top - tile.seen.top) + tile.box.left - tile.seen.left


cdef inline void multiply(bint of_stencil, const TileTransform* run, const scalar* twiddles,
                          Planes data,
                          Py_ssize_t size, scalar* spectrum) noexcept nogil:
    """The last split, the product and the first merge, in registers."""
    cdef scalar scale = 8.0 / (run.transform.rows * run.transform.cols)  # 4 quadrants; the merges
    cdef Complex[LAST_RADIX] z
    cdef vector gain
    cdef Py_ssize_t j
    cdef int k
    for j from 0 <= j < size by LAST_RADIX * LANES:
        fetch(LAST_RADIX, z, advanced(data, j), LANES)
        butterfly(LAST_RADIX, False, z, twiddles)
        if of_stencil:
            for k in range(LAST_RADIX):
                store(spectrum + j + k * LANES, z[k].re * scale)
        else:
            for k in range(LAST_RADIX):
                gain = load(spectrum + j + k * LANES)
                z[k] = Complex(z[k].re * gain, z[k].im * gain)
            butterfly(LAST_RADIX, True, z, twiddles)
            put(LAST_RADIX, z, advanced(data, j), LANES)
        twiddles += 2 * LAST_RADIX - 2


cdef void filter_line(const TileTransform* run, int level, Py_ssize_t block, Py_ssize_t blocks,
                      Planes data,
                      Py_ssize_t size, scalar* spectrum) noexcept nogil:
    """Take adjacent blocks of a line, `size` in all, to their values, multiply, and come back."""
    cdef const Passes* passes = run.transform.across
    cdef Pass sweep = pass_of(passes, level, block, data, size // blocks)
    cdef int k, radix = passes.radices[level]
    if level == passes.count - 1:
        if run.of_stencil:
            multiply(True, run, sweep.twiddles, data, size, spectrum)
        else:
            multiply(False, run, sweep.twiddles, data, size, spectrum)
        return
    sweep.blocks = blocks
    split(radix, &sweep)
    if size <= L1_BLOCK:
        filter_line(run, level + 1, block * radix, blocks * radix, data, size, spectrum)
    else:
        for k in range(radix):
            filter_line(run, level + 1, block * radix + k, 1, advanced(data, k * sweep.chunk),
                        sweep.chunk, spectrum + k * sweep.chunk)
    if not run.of_stencil:
        merge(radix, &sweep)


cdef inline void transpose_complex(Complex* z) noexcept nogil:
    cdef vector[MAX_LANES] re, im
    cdef int k
    for k in range(LANES):
        re[k], im[k] = z[k].re, z[k].im
    transpose(re)
    transpose(im)
    for k in range(LANES):
        z[k] = Complex(re[k], im[k])


cdef void filter_rows(const TileTransform* run, Py_ssize_t group, Planes data,
                      Worker* worker) noexcept nogil:
    """The last pass down the columns, within LANES rows, and the whole way along those rows."""
    cdef const Tile* tile = run.tile
    cdef const Passes* passes = run.transform.down
    cdef const scalar* roots = roots_of(passes, passes.count - 1, group)
    cdef Py_ssize_t j, size = run.transform.cols * LANES, used = round_up(tile.seen.cols, LANES)
    cdef Py_ssize_t left = tile.box.left - tile.seen.left, stride = run.stride
    cdef scalar* start = run.transform.lines + worker.slot * line_size(run.transform.cols)
    cdef Planes line = Planes(start, start + size + STAGGER)
    cdef Complex[MAX_LANES] z
    for j from 0 <= j < used by LANES:
        fetch(LANES, z, advanced(data, j), stride)
        butterfly(LANES, False, z, roots)
        transpose_complex(z)
        put(LANES, z, advanced(line, j * LANES), LANES)
    clear(line.re + used * LANES, size - used * LANES)
    # The real part of a quadrant's transform is that of the quadrant and its mirror image.
    used = 0 if run.of_stencil else used
    clear(line.im + used * LANES, size - used * LANES)
    filter_line(run, 0, 0, 1, line, size, run.transform.spectrum + group * size)
    if not run.of_stencil:
        for j from left - left % LANES <= j < left + tile.box.cols by LANES:
            fetch(LANES, z, advanced(line, j * LANES), LANES)
            transpose_complex(z)
            butterfly(LANES, True, z, roots)
            put(LANES, z, advanced(data, j), stride)


cdef void descend(const TileTransform* run, int level, Py_ssize_t block, Planes data,
                  Py_ssize_t rows,
                  Worker* worker) noexcept nogil:
    if rows == LANES:
        filter_rows(run, block, data, worker)
        return
    cdef int k, radix = run.transform.down.radices[level]
    cdef Pass sweep = pass_of(run.transform.down, level, block, data, rows * run.stride)
    split(radix, &sweep)
    if sweep.chunk < L1_BLOCK or not interrupted(worker):
        for k in range(radix):
            descend(run, level + 1, block * radix + k, advanced(data, k * sweep.chunk),
                    rows // radix, worker)
    if not run.of_stencil:
        merge(radix, &sweep)


cdef inline Pass first_pass(const TileTransform* run, Py_ssize_t row) noexcept nogil:
    """The first pass down the columns, on one row of each chunk."""
    cdef Pass sweep = run.first
    sweep.data, sweep.span = advanced(sweep.data, row * run.stride), run.stride
    return sweep


cdef void load_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    """Load the rows that a butterfly joins, and split them while they are in cache."""
    cdef TileTransform* run = <TileTransform*>job
    cdef const Tile* tile = run.tile
    cdef Py_ssize_t first, row, filled, j, chunk_rows = run.first.chunk // run.stride
    cdef LaneStats lanes = new_lane_stats()
    cdef Pass sweep
    cdef scalar* cells
    for first in range(band_start(chunk_rows, band), band_start(chunk_rows, band + 1)):
        for row from first <= row < run.transform.rows by chunk_rows:
            cells, filled = plane_row(run, row), tile.seen.cols if row < tile.seen.rows else 0
            if filled:
                load_row(tile, tile.seen.top + row, cells, &lanes, True)
            clear(cells + filled, run.stride - filled)
            if run.of_stencil:  # an axis is its own mirror image
                cells[0] /= 2
                for j in range(filled if row == 0 else 0):
                    cells[j] /= 2
        if run.stride > L1_BLOCK and interrupted(worker):
            break
        sweep = first_pass(run, first)
        split(run.transform.down.radices[0], &sweep)
    run.band_stats[band] = reduce_lanes(&lanes)


cdef void descend_chunk(void* job, Py_ssize_t chunk, Worker* worker) noexcept nogil:
    cdef const TileTransform* run = <TileTransform*>job
    descend(run, 1, chunk, advanced(run.data, chunk * run.first.chunk),
            run.first.chunk // run.stride, worker)


cdef inline vector store_row(const TileTransform* run, Py_ssize_t row, vector least) noexcept nogil:
    cdef const Tile* tile = run.tile
    cdef const scalar* result = result_row(run, row)
    cdef scalar* out = tile.out + row * tile.out_stride
    cdef const scalar* below = out + tile.out_stride
    cdef Py_ssize_t j, count = tile.box.cols, whole = count - count % LANES
    cdef vector sums, peak = splat(-INFINITY), rounder = splat(tile.rounder)
    for j from 0 <= j < whole by LANES:
        sums = (load(result + j) + rounder) - rounder
        store(out + j, sums)
        prefetch(below + j)
        least, peak = vmin(least, vabs(sums)), vmax(peak, sums)
    if whole < count:  # the planes have room for a vector past their end
        sums = blend((1 << count - whole) - 1, load(result + whole), splat(result[0]))
        sums = (sums + rounder) - rounder
        store_first(out + whole, sums, count - whole)
        least, peak = vmin(least, vabs(sums)), vmax(peak, sums)
    if tile.peaks != NULL:
        tile.peaks[row] = lane_max(peak)
    return least


cdef void store_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    """The last merge, and the copying out of the sums."""
    cdef TileTransform* run = <TileTransform*>job
    cdef const Tile* tile = run.tile
    cdef Py_ssize_t first, row, chunk_rows = run.first.chunk // run.stride
    cdef Py_ssize_t top = tile.box.top - tile.seen.top
    cdef vector least = splat(INFINITY)
    cdef Pass sweep
    for first in range(band_start(chunk_rows, band), band_start(chunk_rows, band + 1)):
        if run.stride > L1_BLOCK and interrupted(worker):
            break
        sweep = first_pass(run, first)
        merge(run.transform.down.radices[0], &sweep)
        for row from first - top <= row < tile.box.rows by chunk_rows:
            if row >= 0 and tile.out != NULL:
                least = store_row(run, row, least)
    run.least[band] = -lane_max(-least)


cdef void load_planes(TileTransform* run, Tile* tile, bint of_stencil,
                      Worker* worker) noexcept nogil:
    cdef const Transform* transform = <const Transform*>tile.transform
    cdef Py_ssize_t band, size
    run.tile, run.transform, run.of_stencil = tile, transform, of_stencil
    run.stride = plane_stride(tile.seen.cols)
    size = transform.rows // 2 * run.stride
    run.data = Planes(tile.buffer, tile.buffer + size + STAGGER)
    run.first = pass_of(transform.down, 0, 0, run.data, size)
    in_bands(load_band, run, tile, worker)
    tile.stats = run.band_stats[0]
    for band in range(1, BANDS):
        tile.stats.lowest = min(tile.stats.lowest, run.band_stats[band].lowest)
        tile.stats.highest = max(tile.stats.highest, run.band_stats[band].highest)
        tile.stats.peak = max(tile.stats.peak, run.band_stats[band].peak)
        tile.stats.energy += run.band_stats[band].energy
        tile.stats.missing |= run.band_stats[band].missing


cdef void make_spectrum(Tile tile, Worker* worker) noexcept nogil:
    """Fill the spectrum, by sending one quadrant of the stencil half-way through."""
    cdef Py_ssize_t rows = tile.offsets.row_reach + 1, cols = tile.offsets.col_reach + 1
    cdef TileTransform run
    tile.source = Source(
        rows, cols, FLOAT64,
        Strided(<char*>tile.offsets.weights, cols * sizeof(double), sizeof(double)),
        Strided(NULL, 0, 0), BELOW_CEILING if tile.weight_ceiling else VALUES, tile.weight_ceiling,
    )
    tile.box = tile.seen = Box(0, 0, rows, cols)
    load_planes(&run, &tile, True, worker)
    nested_for(descend_chunk, &run, run.transform.down.radices[0], tile.workers, worker)


cdef double run_transform(TileTransform* run, Tile* tile, Worker* worker) noexcept nogil:
    """Leave the sums in the planes and, unless it is NULL, in `out`. Return their least magnitude.

    The tile's error is NaN if they may have overflowed.
    """
    cdef Transform* transform = <Transform*>tile.transform
    if not transform.has_spectrum:
        make_spectrum(tile[0], worker)
        transform.has_spectrum = True
    load_planes(run, tile, False, worker)
    cdef double norm, peak = tile.stats.peak, cells = transform.rows * transform.cols
    if peak == 0:
        tile.error = 0
    elif peak * cells * max(tile.offsets.total, 1.0) < SCALAR_MAX / 4:
        nested_for(descend_chunk, run, transform.down.radices[0], tile.workers, worker)
        norm = sqrt(tile.stats.energy)
        if not sqrt(SCALAR_MIN) / SCALAR_EPSILON < norm < INFINITY:  # the squares left the range
            norm = peak * sqrt(cells)
        tile.error = ROUND_OFF * norm * tile.offsets.norm + UNDERFLOW * (1 + norm)
    else:
        tile.error = NAN

    cdef double least = INFINITY
    cdef Py_ssize_t band
    in_bands(store_band, run, tile, worker)
    for band in range(BANDS):
        least = min(least, run.least[band])
    return least
