"""Denoising by shrinkage of the discrete cosine transforms (DCT) of sliding 8×8 blocks.

Each block's coefficient c is multiplied by the gain p⁴ / (p⁴ + t²), where p is the same
coefficient of a cleaner pilot picture and t is a threshold on p². A pixel is the weighted mean
of what the blocks over it make of it. A block weighs the inverse of the noise that it lets
through, so a flat block beside an edge outvotes one that straddles the edge and rings.

The vector lanes hold blocks that start in neighbouring columns. Such blocks share their
transforms down the columns, so those are done once for a whole row of blocks. A tile works out
every block that touches it and writes only its own pixels, so threads never meet.
"""

from libc.string cimport memcpy, memset

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport FLOAT32, FLOAT64, Box, Buffer, Tiling, tile_at, tile_count
from fastgrid._runtime.simd cimport LANES, load, round_up, scalar, splat, store, vector
from fastgrid._runtime.threads cimport Worker, parallel_for


cdef enum:
    SIDE = 8  # of a block
    HALO = SIDE - 1
    ROW_STEP = 2  # Blocks start on every second row. Twice as many would gain only 0.03 dB.
    TILE = 136  # a multiple of ROW_STEP whose scratch, 0.4 MB, stays in L2
    SPAN = TILE + 3 * SIDE  # a tile with its halo, in whole vectors

# cos(kπ/16) / 2, the entries of the orthonormal DCT-II matrix.
cdef scalar C1 = 0.4903926402016152, C2 = 0.4619397662556434, C3 = 0.4157348061512726
cdef scalar C4 = 0.3535533905932738, C5 = 0.2777851165098011, C6 = 0.1913417161825449
cdef scalar C7 = 0.0975451610080641

# Even an emptied block errs, by the detail that it lost. Counting that as one coefficient's noise
# gained 0.4 dB on the smoothest tuning picture.
cdef scalar LOST_DETAIL = 1.0 / (SIDE * SIDE)

ctypedef scalar Row[SPAN]

cdef struct Scratch:
    Row noisy[SPAN]
    Row pilot[SPAN]
    Row total[SPAN]  # the weighted sum of the blocks over each pixel
    Row weight[SPAN]  # of the block whose top left corner is here
    # The current row of blocks, transformed down the columns only.
    Row noisy_strip[SIDE]
    Row pilot_strip[SIDE]
    Row total_strip[SIDE]

cdef struct Job:
    const float* noisy
    const float* pilot
    const double* thresholds
    float* out
    Py_ssize_t rows, cols
    Py_ssize_t pitch  # from one row to the next, in all three pictures
    Tiling tiles
    Scratch* scratch  # one for each thread


def shrink(noisy, pilot, thresholds, out, int workers):
    """Denoise `noisy` into `out`. The pictures share one layout; the 8×8 thresholds are above 0."""
    cdef Job job
    job.rows, job.cols = out.shape
    job.pitch = out.strides[0] // sizeof(float)
    job.noisy = <float*>Buffer(noisy).pitched(FLOAT32, job.pitch)
    job.pilot = <float*>Buffer(pilot).pitched(FLOAT32, job.pitch)
    job.out = <float*>Buffer(out).pitched(FLOAT32, job.pitch)
    job.thresholds = <double*>Buffer(thresholds).packed(FLOAT64)
    job.tiles = Tiling(Box(0, 0, job.rows, job.cols), TILE, TILE)
    cdef Arena memory = Arena()
    workers = min(workers, tile_count(job.tiles))
    job.scratch = <Scratch*>memory.take(workers, sizeof(Scratch))
    parallel_for(shrink_tile, &job, tile_count(job.tiles), workers)


cdef void shrink_tile(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>argument
    cdef Scratch* scratch = &job.scratch[worker.slot]
    cdef Box tile = tile_at(job.tiles, index)
    cdef Py_ssize_t blocks_across = round_up(tile.cols + HALO, LANES)
    cdef Py_ssize_t top
    read_tile(job, tile, scratch)
    for top from 0 <= top < tile.rows + HALO by ROW_STEP:
        shrink_strip(scratch, top, blocks_across, job.thresholds)
    write_means(job, tile, scratch)


cdef void read_tile(Job* job, Box tile, Scratch* scratch) noexcept nogil:
    """Copy a tile and its halo, mirrored at the picture's border, and clear the sums."""
    cdef Py_ssize_t[SPAN] source_col
    cdef Py_ssize_t i, j, start, left = tile.left - HALO
    cdef bint is_within_cols = left >= 0 and left + SPAN <= job.cols
    for j in range(SPAN):
        source_col[j] = mirror(left + j, job.cols)
    for i in range(tile.rows + 2 * HALO):
        start = mirror(tile.top - HALO + i, job.rows) * job.pitch
        if is_within_cols:
            memcpy(scratch.noisy[i], job.noisy + start + left, sizeof(Row))
            memcpy(scratch.pilot[i], job.pilot + start + left, sizeof(Row))
        else:
            for j in range(SPAN):
                scratch.noisy[i][j] = job.noisy[start + source_col[j]]
                scratch.pilot[i][j] = job.pilot[start + source_col[j]]
        memset(scratch.total[i], 0, sizeof(Row))
        memset(scratch.weight[i], 0, sizeof(Row))


cdef inline Py_ssize_t mirror(Py_ssize_t index, Py_ssize_t size) noexcept nogil:
    """The index within `size` that any other reflects to. The edge is repeated."""
    if index < 0:
        index = -1 - index
    index %= 2 * size
    return min(index, 2 * size - 1 - index)


cdef void shrink_strip(
    Scratch* scratch, Py_ssize_t top, Py_ssize_t blocks, const double* thresholds
) noexcept nogil:
    """Add to the sums so many blocks, which start in row `top`."""
    cdef Py_ssize_t col, k, width = blocks + HALO
    cdef vector[SIDE] line, pilot_line
    for col from 0 <= col < width by LANES:
        dct(&scratch.noisy[top][col], SPAN, line)
        dct(&scratch.pilot[top][col], SPAN, pilot_line)
        for k in range(SIDE):
            store(&scratch.noisy_strip[k][col], line[k])
            store(&scratch.pilot_strip[k][col], pilot_line[k])

    memset(scratch.total_strip, 0, SIDE * sizeof(Row))
    for col from 0 <= col < blocks by LANES:
        store(&scratch.weight[top][col], shrink_blocks(scratch, col, thresholds))

    for col from 0 <= col < width by LANES:
        for k in range(SIDE):
            line[k] = load(&scratch.total_strip[k][col])
        inverse_dct(line)
        for k in range(SIDE):
            add(&scratch.total[top + k][col], line[k])


cdef inline vector shrink_blocks(
    Scratch* scratch, Py_ssize_t col, const double* thresholds
) noexcept nogil:
    """Add LANES blocks to the strip's sum, and return their weights."""
    cdef vector[SIDE][SIDE] block
    cdef vector[SIDE] pilot
    cdef vector threshold, power, gain, weight
    cdef vector passed_noise = splat(0)
    cdef int i, j
    for i in range(SIDE):
        dct(&scratch.noisy_strip[i][col], 1, block[i])
        dct(&scratch.pilot_strip[i][col], 1, pilot)
        for j in range(SIDE):
            threshold = splat(thresholds[i * SIDE + j])
            power = pilot[j] * pilot[j]
            gain = power * power / (power * power + threshold * threshold)
            if i == j == 0:  # The block's mean always passes.
                gain = splat(1)
            block[i][j] *= gain
            passed_noise += (gain * gain + LOST_DETAIL) * threshold
        inverse_dct(block[i])

    weight = splat(1) / passed_noise
    for j in range(SIDE):  # Stores at neighbouring j overlap, and would stall in an inner loop.
        for i in range(SIDE):
            add(&scratch.total_strip[i][col + j], weight * block[i][j])
    return weight


cdef void write_means(Job* job, Box tile, Scratch* scratch) noexcept nogil:
    """Divide each pixel's sum by the weight of the blocks over it."""
    cdef Row column_weight
    cdef scalar weight
    cdef Py_ssize_t i, j, k
    cdef float* out
    for i in range(tile.rows):
        for j in range(tile.cols + HALO):
            weight = 0
            for k in range(SIDE):
                weight += scratch.weight[i + k][j]
            column_weight[j] = weight
        out = job.out + (tile.top + i) * job.pitch + tile.left
        for j in range(tile.cols):
            weight = 0
            for k in range(SIDE):
                weight += column_weight[j + k]
            out[j] = <float>(scratch.total[i + HALO][j + HALO] / weight)


cdef inline void add(scalar* address, vector v) noexcept nogil:
    store(address, load(address) + v)


cdef inline void dct(const scalar* first, Py_ssize_t stride, vector* out) noexcept nogil:
    """The DCT-II of 8 vectors. Even frequencies see mirrored sums, and odd ones differences."""
    cdef vector[4] even, odd
    cdef vector near, far
    cdef int k
    for k in range(4):
        near = load(first + k * stride)
        far = load(first + (SIDE - 1 - k) * stride)
        even[k] = near + far
        odd[k] = near - far
    out[0] = C4 * ((even[0] + even[3]) + (even[1] + even[2]))
    out[4] = C4 * ((even[0] + even[3]) - (even[1] + even[2]))
    out[2] = C2 * (even[0] - even[3]) + C6 * (even[1] - even[2])
    out[6] = C6 * (even[0] - even[3]) - C2 * (even[1] - even[2])
    mix_odd(odd)
    for k in range(4):
        out[2 * k + 1] = odd[k]


cdef inline void inverse_dct(vector* line) noexcept nogil:
    """The inverse of `dct`, in place."""
    cdef vector outer_mean = C4 * (line[0] + line[4])
    cdef vector outer_swing = C2 * line[2] + C6 * line[6]
    cdef vector inner_mean = C4 * (line[0] - line[4])
    cdef vector inner_swing = C6 * line[2] - C2 * line[6]
    cdef vector[4] even, odd
    cdef int k
    even[0] = outer_mean + outer_swing
    even[3] = outer_mean - outer_swing
    even[1] = inner_mean + inner_swing
    even[2] = inner_mean - inner_swing
    for k in range(4):
        odd[k] = line[2 * k + 1]
    mix_odd(odd)
    for k in range(4):
        line[k] = even[k] + odd[k]
        line[SIDE - 1 - k] = even[k] - odd[k]


cdef inline void mix_odd(vector* odd) noexcept nogil:
    """The odd frequencies' 4×4 matrix. It is symmetric, so it serves both directions."""
    cdef vector a = odd[0], b = odd[1], c = odd[2], d = odd[3]
    odd[0] = C1 * a + C3 * b + C5 * c + C7 * d
    odd[1] = C3 * a - C7 * b - C1 * c - C5 * d
    odd[2] = C5 * a - C1 * b + C7 * c + C3 * d
    odd[3] = C7 * a - C5 * b + C3 * c - C1 * d
