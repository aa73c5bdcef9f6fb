"""Large stencils: convolve a tile by overlap-save.

The tile's upper half is the real plane and its lower half the imaginary one. Passes down the
columns recurse, depth first, until LANES rows are left. Those are transposed into one line of
vectors, transformed, multiplied by the stencil's spectrum, and sent back the way they came, so
all but the first pass or two run in cache. The stencil is even, so its spectrum is real.
"""

from libc.float cimport DBL_EPSILON, DBL_MAX
from libc.math cimport INFINITY, NAN, fabs, sqrt

from fastgrid._core.grid cimport FLOAT64, VALUES, Strided
from fastgrid._core.runtime cimport interrupted
from fastgrid._core.simd cimport round_up, transpose

# Round-off in an output, over the product of the norms of the tile and the weights. Spikes,
# constants, waves and noise all stay under a third of this.
cdef double ROUND_OFF = 4 * DBL_EPSILON

cdef enum:
    STAGGER = 5 * LINE  # between a real and an imaginary plane, to part their cache sets
    L1_DOUBLES = 2048  # in one plane of a block that is transformed breadth first

cdef struct Transform:
    Py_ssize_t rows, cols  # its lengths
    const Passes* down
    const Passes* across
    double* spectrum  # rows / 2 by cols, in the order that the lines are visited
    double* lines  # one for each worker

cdef struct Run:
    # One tile on its way through the transform.
    Tile* tile
    const Transform* transform
    bint analysing  # the tile is the stencil, and stops as the spectrum
    Planes data
    Py_ssize_t stride
    Sweep first
    Survey[BANDS] surveys
    double[BANDS] least


cdef inline Py_ssize_t plane_stride(Py_ssize_t cols) noexcept nogil:
    """An odd number of cache lines, so that rows fall in different cache sets."""
    return round_up(cols, LINE) | LINE


cdef inline Py_ssize_t line_size(Py_ssize_t cols) noexcept nogil:
    return 2 * (cols * LANES + STAGGER)


cdef inline double* plane_row(const Run* run, Py_ssize_t row) noexcept nogil:
    return run.data.re + row * run.stride + (STAGGER if 2 * row >= run.transform.rows else 0)


cdef inline const double* result_row(const Run* run, Py_ssize_t row) noexcept nogil:
    cdef const Tile* tile = run.tile
    return plane_row(run, row + tile.box.top - tile.seen.top) + tile.box.left - tile.seen.left


cdef inline void multiply(bint analysing, const Run* run, const double* twiddles, Planes data,
                          Py_ssize_t size, double* spectrum) noexcept nogil:
    """The last split, the product and the first merge, in registers."""
    cdef double scale = 8.0 / (run.transform.rows * run.transform.cols)  # 4 quadrants; the merges
    cdef Complex[LAST_RADIX] z
    cdef vector gain
    cdef Py_ssize_t j
    cdef int k
    for j from 0 <= j < size by LAST_RADIX * LANES:
        fetch(LAST_RADIX, z, advanced(data, j), LANES)
        butterfly(LAST_RADIX, False, z, twiddles)
        if analysing:
            for k in range(LAST_RADIX):
                store(spectrum + j + k * LANES, z[k].re * scale)
        else:
            for k in range(LAST_RADIX):
                gain = load(spectrum + j + k * LANES)
                z[k] = Complex(z[k].re * gain, z[k].im * gain)
            butterfly(LAST_RADIX, True, z, twiddles)
            put(LAST_RADIX, z, advanced(data, j), LANES)
        twiddles += 2 * LAST_RADIX - 2


cdef void filter_line(const Run* run, int level, Py_ssize_t block, Py_ssize_t blocks, Planes data,
                      Py_ssize_t size, double* spectrum) noexcept nogil:
    """Take adjacent blocks of a line, `size` in all, to their values, multiply, and come back."""
    cdef const Passes* passes = run.transform.across
    cdef Sweep sweep = sweep_of(passes, level, block, data, size // blocks)
    cdef int k, radix = passes.radices[level]
    if level == passes.count - 1:
        if run.analysing:
            multiply(True, run, sweep.twiddles, data, size, spectrum)
        else:
            multiply(False, run, sweep.twiddles, data, size, spectrum)
        return
    sweep.blocks = blocks
    split(radix, &sweep)
    if size <= L1_DOUBLES:
        filter_line(run, level + 1, block * radix, blocks * radix, data, size, spectrum)
    else:
        for k in range(radix):
            filter_line(run, level + 1, block * radix + k, 1, advanced(data, k * sweep.chunk),
                        sweep.chunk, spectrum + k * sweep.chunk)
    if not run.analysing:
        merge(radix, &sweep)


cdef inline void flip(Complex* z) noexcept nogil:
    cdef vector[LINE] re, im
    cdef int k
    for k in range(LANES):
        re[k], im[k] = z[k].re, z[k].im
    transpose(re)
    transpose(im)
    for k in range(LANES):
        z[k] = Complex(re[k], im[k])


cdef void filter_rows(const Run* run, Py_ssize_t group, Planes data, Worker* worker) noexcept nogil:
    """The last pass down the columns, within LANES rows, and the whole way along those rows."""
    cdef const Tile* tile = run.tile
    cdef const Passes* passes = run.transform.down
    cdef const double* roots = passes.twiddles[passes.count - 1] + group * (2 * LANES - 2)
    cdef Py_ssize_t j, size = run.transform.cols * LANES, used = round_up(tile.seen.cols, LANES)
    cdef Py_ssize_t left = tile.box.left - tile.seen.left, stride = run.stride
    cdef double* start = run.transform.lines + worker.slot * line_size(run.transform.cols)
    cdef Planes line = Planes(start, start + size + STAGGER)
    cdef Complex[LINE] z
    for j from 0 <= j < used by LANES:
        fetch(LANES, z, advanced(data, j), stride)
        butterfly(LANES, False, z, roots)
        flip(z)
        put(LANES, z, advanced(line, j * LANES), LANES)
    clear(line.re + used * LANES, size - used * LANES)
    # The real part of a quadrant's transform is that of the quadrant and its mirror image.
    used = 0 if run.analysing else used
    clear(line.im + used * LANES, size - used * LANES)
    filter_line(run, 0, 0, 1, line, size, run.transform.spectrum + group * size)
    if not run.analysing:
        for j from left - left % LANES <= j < left + tile.box.cols by LANES:
            fetch(LANES, z, advanced(line, j * LANES), LANES)
            flip(z)
            butterfly(LANES, True, z, roots)
            put(LANES, z, advanced(data, j), stride)


cdef void descend(const Run* run, int level, Py_ssize_t block, Planes data, Py_ssize_t rows,
                  Worker* worker) noexcept nogil:
    if rows == LANES:
        filter_rows(run, block, data, worker)
        return
    cdef int k, radix = run.transform.down.radices[level]
    cdef Sweep sweep = sweep_of(run.transform.down, level, block, data, rows * run.stride)
    split(radix, &sweep)
    if sweep.chunk < L1_DOUBLES or not interrupted(worker):
        for k in range(radix):
            descend(run, level + 1, block * radix + k, advanced(data, k * sweep.chunk),
                    rows // radix, worker)
    if not run.analysing:
        merge(radix, &sweep)


cdef void load_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Run* run = <Run*>job
    cdef const Tile* tile = run.tile
    cdef Py_ssize_t row, filled, rows = run.transform.rows
    cdef Gauge gauge = new_gauge()
    for row in range(band_start(rows, band), band_start(rows, band + 1)):
        filled = tile.seen.cols if row < tile.seen.rows else 0
        if filled:
            load_row(tile, tile.seen.top + row, plane_row(run, row), &gauge, True)
        clear(plane_row(run, row) + filled, run.stride - filled)
    run.surveys[band] = read_gauge(&gauge)


cdef inline Sweep first_band(const Run* run, Py_ssize_t band) noexcept nogil:
    cdef Sweep sweep = run.first
    cdef Py_ssize_t begin = band_start(sweep.chunk // LINE, band) * LINE
    sweep.data = advanced(sweep.data, begin)
    sweep.span = band_start(sweep.chunk // LINE, band + 1) * LINE - begin
    return sweep


cdef void split_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Sweep sweep = first_band(<Run*>job, band)
    split((<Run*>job).transform.down.radices[0], &sweep)


cdef void merge_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Sweep sweep = first_band(<Run*>job, band)
    merge((<Run*>job).transform.down.radices[0], &sweep)


cdef void descend_chunk(void* job, Py_ssize_t chunk, Worker* worker) noexcept nogil:
    cdef const Run* run = <Run*>job
    descend(run, 1, chunk, advanced(run.data, chunk * run.first.chunk),
            run.first.chunk // run.stride, worker)


cdef void load_planes(Run* run, Tile* tile, Worker* worker) noexcept nogil:
    cdef const Transform* transform = <const Transform*>tile.transform
    cdef Py_ssize_t band, size
    run.tile, run.transform, run.analysing = tile, transform, False
    run.stride = plane_stride(tile.seen.cols)
    size = transform.rows // 2 * run.stride
    run.data = Planes(tile.buffer, tile.buffer + size + STAGGER)
    run.first = sweep_of(transform.down, 0, 0, run.data, size)
    in_bands(load_band, run, tile, worker)
    tile.survey = Survey(0, 0, False, False)
    for band in range(BANDS):
        tile.survey.peak = max(tile.survey.peak, run.surveys[band].peak)
        tile.survey.energy += run.surveys[band].energy
        tile.survey.missing |= run.surveys[band].missing
        tile.survey.negative |= run.surveys[band].negative


cdef void filter_planes(Run* run, Worker* worker) noexcept nogil:
    in_bands(split_band, run, run.tile, worker)
    share(descend_chunk, run, run.transform.down.radices[0], run.tile.workers, worker)
    if not run.analysing:
        in_bands(merge_band, run, run.tile, worker)


cdef void analyse(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Fill the spectrum, by sending one quadrant of the stencil half-way through."""
    cdef Tile tile = (<Tile*>job)[0]
    cdef Py_ssize_t k, rows = tile.offsets.row_reach + 1, cols = tile.offsets.col_reach + 1
    cdef Run run
    tile.source = Source(
        rows, cols, FLOAT64,
        Strided(<char*>tile.offsets.weights, cols * sizeof(double), sizeof(double)),
        Strided(NULL, 0, 0), VALUES, 0,
    )
    tile.box = tile.seen = Box(0, 0, rows, cols)
    load_planes(&run, &tile, worker)
    run.analysing = True
    for k in range(rows):  # an axis is its own mirror image
        plane_row(&run, k)[0] /= 2
    for k in range(cols):
        plane_row(&run, 0)[k] /= 2
    filter_planes(&run, worker)


cdef double run_transform(Run* run, Tile* tile, Worker* worker) noexcept nogil:
    """Leave the tile's sums in the planes. Return a bound on their error, or NaN for none."""
    load_planes(run, tile, worker)
    cdef double peak = tile.survey.peak, cells = run.transform.rows * run.transform.cols
    if peak == 0:
        return 0
    if not peak * cells * max(tile.offsets.total, 1.0) < DBL_MAX / 4:
        return NAN
    filter_planes(run, worker)
    cdef double norm = sqrt(tile.survey.energy) if 1e-130 < peak < 1e130 else peak * sqrt(cells)
    return ROUND_OFF * norm * tile.offsets.norm + 1e-305 * (1 + norm)  # the latter for underflow


cdef void store_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Run* run = <Run*>job
    cdef const Tile* tile = run.tile
    cdef Py_ssize_t row, j, count = tile.box.cols, whole = count - count % LANES
    cdef Py_ssize_t ahead = ROWS_AHEAD * tile.out_stride
    cdef vector sums, peak, least = splat(INFINITY)
    cdef const double* result
    cdef double* out
    for row in range(band_start(tile.box.rows, band), band_start(tile.box.rows, band + 1)):
        result, out, peak = result_row(run, row), tile.out + row * tile.out_stride, splat(-INFINITY)
        for j from 0 <= j < whole by LANES:
            sums = load(result + j)
            store(out + j, sums)
            prefetch(out + ahead + j)
            least, peak = vmin(least, vabs(sums)), vmax(peak, sums)
        if whole < count:  # the planes have room for a vector past their end
            sums = blend((1 << count - whole) - 1, load(result + whole), splat(result[0]))
            store_first(out + whole, sums, count - whole)
            least, peak = vmin(least, vabs(sums)), vmax(peak, sums)
        if tile.peaks != NULL:
            tile.peaks[row] = lane_max(peak)
    run.least[band] = -lane_max(-least)


cdef double store_result(Run* run, Worker* worker) noexcept nogil:
    """Copy the sums out, and return the least of their magnitudes."""
    cdef double least = INFINITY
    cdef Py_ssize_t band
    in_bands(store_band, run, run.tile, worker)
    for band in range(BANDS):
        least = min(least, run.least[band])
    return least
