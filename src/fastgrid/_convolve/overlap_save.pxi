"""The sums under a large stencil, by overlap-save: Fourier transforms of one tile at a time.

A tile is transformed with its halo, multiplied by the stencil's spectrum, and transformed back.
The convolution wraps around, but that spoils only the halo, which is dropped. _fft/passes.pxi
defines the words split, merge, block and chunk.

The work is ordered so that all but the first pass or two run in cache:

1. The tile's upper half is loaded as the real plane and its lower half as the imaginary one. The
   first pass down the columns is made as the rows arrive (`load_band`).
2. Further passes down the columns recurse, depth first, until a block has only LANES rows
   (`filter_columns`).
3. Those rows are transposed into a line of vectors, with a row in each lane (`filter_rows`).
4. The line is transformed, multiplied and transformed back (`filter_line`).
5. Each step is undone as the recursion returns, and the sums are copied out (`store_band`).

The stencil is symmetric, so its spectrum is real. It is made by the same steps, from one quadrant
of the weights, stopping at the multiplication.
"""

from libc.math cimport INFINITY, sqrt

from fastgrid._convolve.stats cimport (
    LaneStats,
    Stats,
    add_stats,
    lane_min,
    new_lane_stats,
    reduce_lanes,
)
from fastgrid._convolve.stencil cimport weights_as_source
from fastgrid._convolve.tile cimport (
    BANDS,
    Tile,
    Transform,
    band_start,
    clear,
    in_bands,
    left_halo,
    out_row,
    rounder,
    stride_for,
    top_halo,
)
from fastgrid._fft.butterflies cimport Complex, Planes, advanced, butterfly, fetch, put
from fastgrid._fft.schedule cimport LAST_RADIX, Passes
from fastgrid._runtime.buffer cimport Box, Source
from fastgrid._runtime.simd cimport (
    LANES,
    LINE,
    MAX_LANES,
    SCALAR_EPSILON,
    SCALAR_MAX,
    SCALAR_MIN,
    blend,
    first_lanes,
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

# The round-off in an output, over the product of the norms of the tile and the weights. It measures
# up to 3.4 epsilons where the output is as large as that product, and about 1 beside a spike.
cdef double ROUND_OFF = 4 * SCALAR_EPSILON
cdef double UNDERFLOW = 500 * SCALAR_MIN  # allows for terms that are too small to hold

cdef enum:
    STAGGER = 5 * LINE  # The gap puts a real and an imaginary plane in different cache sets.
    L1_BLOCK = 256 * LINE  # Up to so many scalars a plane, a block is transformed breadth first.
    BORDER = 32  # pruned.pxi reuses the planes, and needs so many more rows and columns.

cdef enum Goal:
    SPECTRUM  # The tile holds the stencil, and its transform is stored.
    SUMS_IN_PLANES  # The sums stay where `result_row` finds them.
    SUMS_IN_OUT  # They are also copied to the tile's `out`.

cdef struct TileTransform:
    # One tile on its way through the transform.
    Tile* tile
    const Transform* transform
    Goal goal
    Planes data
    Py_ssize_t stride  # between rows of the planes
    Pass first_pass
    Py_ssize_t chunk_rows  # in a chunk of the first pass
    Stats[BANDS] band_stats
    double[BANDS] band_least  # the least magnitude among the sums that each band copied out

cdef struct Blocks:
    # Adjacent blocks of a line, which the pass numbered `level` splits next.
    int level
    Py_ssize_t first, count
    Planes data
    Py_ssize_t size  # scalars in each plane, for all the blocks
    scalar* spectrum  # their part of it


cdef void transform_tile(TileTransform* run, Tile* tile, Goal goal, Worker* worker) noexcept nogil:
    """Compute a tile's sums, and set its `stats` and `error`."""
    if not tile.transform.has_spectrum:
        make_spectrum(tile, weights_as_source(tile.offsets), worker)
    load_planes(run, tile, goal, worker)
    cdef double cells = tile.transform.rows * tile.transform.cols
    if tile.stats.peak == 0:
        tile.error = 0
    elif tile.stats.peak * cells * max(tile.offsets.total, 1.0) < SCALAR_MAX / 4:
        filter_planes(run, worker)
        tile.error = transform_error(tile, cells)
    else:
        tile.error = INFINITY
    in_bands(store_band, run, tile, worker)


cdef void make_spectrum(const Tile* tile, Source weights, Worker* worker) noexcept nogil:
    """Fill the spectrum from one quadrant of weights, using the tile's scratch."""
    cdef Tile quadrant = tile[0]
    cdef TileTransform run
    quadrant.source = weights
    quadrant.box = quadrant.seen = Box(0, 0, weights.rows, weights.cols)
    load_planes(&run, &quadrant, SPECTRUM, worker)
    filter_planes(&run, worker)
    tile.transform.has_spectrum = True


cdef double transform_error(const Tile* tile, double cells) noexcept nogil:
    cdef double norm = sqrt(tile.stats.energy)
    if not sqrt(SCALAR_MIN) / SCALAR_EPSILON < norm < INFINITY:  # The squares left the range.
        norm = tile.stats.peak * sqrt(cells)
    return ROUND_OFF * norm * tile.offsets.norm + UNDERFLOW * (1 + norm)


cdef double least_magnitude(const TileTransform* run) noexcept nogil:
    """The least magnitude among the sums that were copied out."""
    cdef double least = INFINITY
    cdef Py_ssize_t band
    for band in range(BANDS):
        least = min(least, run.band_least[band])
    return least


# Where things lie.

cdef inline Py_ssize_t transform_buffer_size(Py_ssize_t length, Box seen) noexcept nogil:
    """The scalars that a tile needs, if the transform down its columns has this length."""
    cdef Py_ssize_t planes = length * stride_for(seen.cols) + STAGGER + LINE
    cdef Py_ssize_t bordered = (seen.rows + BORDER) * stride_for(seen.cols + BORDER)
    return max(planes, bordered)


cdef inline Py_ssize_t line_size(Py_ssize_t cols) noexcept nogil:
    return 2 * (cols * LANES + STAGGER)


cdef inline scalar* plane_row(const TileTransform* run, Py_ssize_t row) noexcept nogil:
    """A row of the cells seen. Those in the lower half lie in the imaginary plane."""
    cdef scalar* start = run.data.re + row * run.stride
    return start + STAGGER if 2 * row >= run.transform.rows else start


cdef inline const scalar* result_row(const TileTransform* run, Py_ssize_t row) noexcept nogil:
    """The sums for a row of the tile's box."""
    return plane_row(run, top_halo(run.tile) + row) + left_halo(run.tile)


cdef inline Pass first_pass_at(const TileTransform* run, Py_ssize_t row) noexcept nogil:
    """The first pass down the columns, on just one row of each chunk."""
    cdef Pass part = run.first_pass
    part.data = advanced(part.data, row * run.stride)
    part.span = run.stride
    return part


# Step 1.

cdef void load_planes(TileTransform* run, Tile* tile, Goal goal, Worker* worker) noexcept nogil:
    run.tile = tile
    run.transform = tile.transform
    run.goal = goal
    run.stride = stride_for(tile.seen.cols)
    cdef Py_ssize_t plane_size = run.transform.rows // 2 * run.stride
    run.data = Planes(tile.buffer, tile.buffer + plane_size + STAGGER)
    run.first_pass = pass_of(run.transform.down, 0, 0, run.data, plane_size)
    run.chunk_rows = run.first_pass.chunk // run.stride
    in_bands(load_band, run, tile, worker)

    cdef Py_ssize_t band
    tile.stats = run.band_stats[0]
    for band in range(1, BANDS):
        add_stats(&tile.stats, &run.band_stats[band])


cdef void load_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    """Load the rows that a butterfly joins, and split them while they are in cache."""
    cdef TileTransform* run = <TileTransform*>job
    cdef LaneStats lanes = new_lane_stats()
    cdef Py_ssize_t first, row
    cdef Pass part
    for first in range(band_start(run.chunk_rows, band), band_start(run.chunk_rows, band + 1)):
        for row from first <= row < run.transform.rows by run.chunk_rows:
            load_plane_row(run, row, &lanes)
        if run.stride > L1_BLOCK and interrupted(worker):
            break
        part = first_pass_at(run, first)
        split(run.transform.down.radices[0], &part)
    run.band_stats[band] = reduce_lanes(&lanes)


cdef inline void load_plane_row(const TileTransform* run, Py_ssize_t row,
                                LaneStats* lanes) noexcept nogil:
    cdef const Tile* tile = run.tile
    cdef scalar* cells = plane_row(run, row)
    cdef Py_ssize_t j
    if row >= tile.seen.rows:
        clear(cells, run.stride)
        return
    load_row(tile, tile.seen.top + row, cells, lanes, True)
    clear(cells + tile.seen.cols, run.stride - tile.seen.cols)
    if run.goal == SPECTRUM:  # Two quadrants share each axis, so the axes count half.
        cells[0] /= 2
        if row == 0:
            for j in range(tile.seen.cols):
                cells[j] /= 2


# Step 2.

cdef void filter_planes(TileTransform* run, Worker* worker) noexcept nogil:
    """The chunks of the first pass are independent, so the tile's threads share them out."""
    nested_for(filter_chunk, run, run.transform.down.radices[0], run.tile.workers, worker)


cdef void filter_chunk(void* job, Py_ssize_t chunk, Worker* worker) noexcept nogil:
    cdef const TileTransform* run = <TileTransform*>job
    cdef Planes data = advanced(run.data, chunk * run.first_pass.chunk)
    filter_columns(run, 1, chunk, data, run.chunk_rows, worker)


cdef void filter_columns(const TileTransform* run, int level, Py_ssize_t block, Planes data,
                         Py_ssize_t rows, Worker* worker) noexcept nogil:
    """Split a block of rows, filter each chunk, and merge them again."""
    if rows == LANES:
        filter_rows(run, block, data, worker)
        return
    cdef int radix = run.transform.down.radices[level]
    cdef Pass this_pass = pass_of(run.transform.down, level, block, data, rows * run.stride)
    cdef int k
    split(radix, &this_pass)
    if this_pass.chunk >= L1_BLOCK and interrupted(worker):
        return
    for k in range(radix):
        filter_columns(run, level + 1, block * radix + k, advanced(data, k * this_pass.chunk),
                       rows // radix, worker)
    if run.goal != SPECTRUM:
        merge(radix, &this_pass)


# Step 3.

cdef void filter_rows(const TileTransform* run, Py_ssize_t block, Planes data,
                      Worker* worker) noexcept nogil:
    """Filter a block of LANES rows. Its last pass down the columns is made as it is transposed."""
    cdef const Tile* tile = run.tile
    cdef const Transform* transform = run.transform
    cdef const scalar* roots = roots_of(transform.down, transform.down.count - 1, block)
    cdef Py_ssize_t stride = run.stride
    cdef Py_ssize_t size = transform.cols * LANES
    cdef scalar* scratch = transform.lines + worker.slot * line_size(transform.cols)
    cdef Planes line = Planes(scratch, scratch + size + STAGGER)
    cdef Py_ssize_t cols = round_up(tile.seen.cols, LANES)
    cdef Py_ssize_t filled = cols * LANES
    cdef Complex[MAX_LANES] z
    cdef Py_ssize_t j

    for j from 0 <= j < cols by LANES:
        fetch(LANES, z, advanced(data, j), stride)
        butterfly(LANES, False, z, roots)
        transpose_complex(z)
        put(LANES, z, advanced(line, j * LANES), LANES)
    clear(line.re + filled, size - filled)
    if run.goal == SPECTRUM:
        # Keeping only the real part of a transform adds the mirror image to what was transformed.
        clear(line.im, size)
    else:
        clear(line.im + filled, size - filled)

    cdef Blocks whole_line = Blocks(0, 0, 1, line, size, transform.spectrum + block * size)
    filter_line(run, &whole_line)
    if run.goal == SPECTRUM:
        return

    cdef Py_ssize_t left = left_halo(tile)
    for j from left - left % LANES <= j < left + tile.box.cols by LANES:
        fetch(LANES, z, advanced(line, j * LANES), LANES)
        transpose_complex(z)
        butterfly(LANES, True, z, roots)
        put(LANES, z, advanced(data, j), stride)


cdef inline void transpose_complex(Complex* z) noexcept nogil:
    cdef vector[MAX_LANES] re, im
    cdef int k
    for k in range(LANES):
        re[k], im[k] = z[k].re, z[k].im
    transpose(re)
    transpose(im)
    for k in range(LANES):
        z[k] = Complex(re[k], im[k])


# Step 4.

cdef void filter_line(const TileTransform* run, const Blocks* blocks) noexcept nogil:
    """Split blocks of a line all the way, multiply them by the spectrum, and merge them again."""
    cdef const Passes* passes = run.transform.across
    cdef int radix = passes.radices[blocks.level]
    cdef Pass this_pass = pass_of(passes, blocks.level, blocks.first, blocks.data,
                                  blocks.size // blocks.count)
    this_pass.blocks = blocks.count
    if blocks.level == passes.count - 1:
        if run.goal == SPECTRUM:
            store_spectrum(run.transform, blocks[0], this_pass.twiddles)
        else:
            multiply_by_spectrum(blocks[0], this_pass.twiddles)
        return

    split(radix, &this_pass)
    cdef Blocks chunks = blocks[0]
    cdef int _chunk
    chunks.level += 1
    chunks.first *= radix
    if blocks.size <= L1_BLOCK:
        chunks.count *= radix
        filter_line(run, &chunks)
    else:  # There is only one block, and its chunks are taken in turn.
        chunks.size = this_pass.chunk
        for _chunk in range(radix):
            filter_line(run, &chunks)
            chunks.first += 1
            chunks.data = advanced(chunks.data, chunks.size)
            chunks.spectrum += chunks.size
    if run.goal != SPECTRUM:
        merge(radix, &this_pass)


cdef inline void multiply_by_spectrum(Blocks blocks, const scalar* twiddles) noexcept nogil:
    """Make the last split, the product and the first merge, without leaving the registers."""
    cdef Complex[LAST_RADIX] z
    cdef vector gain
    cdef Py_ssize_t j
    cdef int k
    for j from 0 <= j < blocks.size by LAST_RADIX * LANES:
        fetch(LAST_RADIX, z, advanced(blocks.data, j), LANES)
        butterfly(LAST_RADIX, False, z, twiddles)
        for k in range(LAST_RADIX):
            gain = load(blocks.spectrum + j + k * LANES)
            z[k] = Complex(z[k].re * gain, z[k].im * gain)
        butterfly(LAST_RADIX, True, z, twiddles)
        put(LAST_RADIX, z, advanced(blocks.data, j), LANES)
        twiddles += 2 * (LAST_RADIX - 1)


cdef inline void store_spectrum(const Transform* transform, Blocks blocks,
                                const scalar* twiddles) noexcept nogil:
    """Make the last split, and keep the real part."""
    # One quadrant stands for four, and the merges will multiply by the number of points.
    cdef scalar scale = 4.0 / (transform.rows // 2 * transform.cols)
    cdef Complex[LAST_RADIX] z
    cdef Py_ssize_t j
    cdef int k
    for j from 0 <= j < blocks.size by LAST_RADIX * LANES:
        fetch(LAST_RADIX, z, advanced(blocks.data, j), LANES)
        butterfly(LAST_RADIX, False, z, twiddles)
        for k in range(LAST_RADIX):
            store(blocks.spectrum + j + k * LANES, z[k].re * scale)
        twiddles += 2 * (LAST_RADIX - 1)


# Step 5.

cdef void store_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    """Merge the rows that a butterfly joins, and copy them out while they are in cache."""
    cdef TileTransform* run = <TileTransform*>job
    cdef const Tile* tile = run.tile
    cdef vector least = splat(INFINITY)
    cdef Py_ssize_t first, row
    cdef Pass part
    for first in range(band_start(run.chunk_rows, band), band_start(run.chunk_rows, band + 1)):
        if run.stride > L1_BLOCK and interrupted(worker):
            break
        part = first_pass_at(run, first)
        merge(run.transform.down.radices[0], &part)
        if run.goal == SUMS_IN_OUT:
            for row from first - top_halo(tile) <= row < tile.box.rows by run.chunk_rows:
                if row >= 0:
                    least = store_row(run, row, least)
    run.band_least[band] = lane_min(least)


cdef inline vector store_row(const TileTransform* run, Py_ssize_t row, vector least) noexcept nogil:
    """Copy out a row of sums. Return `least`, lowered to their magnitudes."""
    cdef const Tile* tile = run.tile
    cdef const scalar* result = result_row(run, row)
    cdef scalar* out = out_row(tile, row)
    cdef const scalar* next_out = out + tile.out_stride
    cdef Py_ssize_t rest = tile.box.cols % LANES
    cdef Py_ssize_t whole = tile.box.cols - rest
    cdef vector shift = splat(rounder(tile.rounds))
    cdef vector peak = splat(-INFINITY)
    cdef vector sums
    cdef Py_ssize_t j
    for j from 0 <= j < whole by LANES:
        sums = (load(result + j) + shift) - shift
        store(out + j, sums)
        prefetch(next_out + j)
        least = vmin(least, vabs(sums))
        peak = vmax(peak, sums)
    if rest > 0:
        # The planes have room for a vector past their end. Its spare lanes repeat the first sum.
        sums = blend(first_lanes(rest), load(result + whole), splat(result[0]))
        sums = (sums + shift) - shift
        store_first(out + whole, sums, rest)
        least = vmin(least, vabs(sums))
        peak = vmax(peak, sums)
    if tile.wants_peaks:
        tile.row_peaks[row] = lane_max(peak)
    return least
