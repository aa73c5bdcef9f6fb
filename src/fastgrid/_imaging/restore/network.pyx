"""A small convolutional network that corrects an estimate, given others of the same picture.

Its inputs are the estimate and the others' differences from it, in deviations of the noise. Each
layer is a 3×3 correlation with taps `dilation` apart, and each but the last is followed by
v / (1 + v²). With no biases the network is odd, so a negative gives the negative; and its
correction is bounded by a multiple of the noise. Beyond the picture, its edge is repeated.

A task takes a tile through all the layers, in place. The lanes hold neighbouring columns. Down the
columns it uses Winograd's minimal filter F(4, 3), as in Lavin and Gray (2016): six rows are mixed,
each mixture meets one row of mixed weights, and the six products mix into four rows of the output.
That takes half of the multiplications.
"""

from libc.string cimport memcpy

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport FLOAT32, Box, Buffer, Tiling, tile_at, tile_count
from fastgrid._runtime.simd cimport LANES, REGISTERS, load, round_up, scalar, splat, store, vector
from fastgrid._runtime.threads cimport Worker, parallel_for

import numpy as np

cdef enum:
    MAX_LAYERS = 3
    MAX_CHANNELS = 16
    HALO = 4  # how far the network sees, which is the sum of the dilations
    GROUP = 4  # rows of the output that are made together
    MIXTURES = GROUP + 2
    # The sums for so many channels, on so many vectors of columns, stay in registers.
    CHANNELS = REGISTERS // 4
    VECTORS = 3
    STEP = VECTORS * LANES
    # With their halos, these fill whole groups of rows and whole steps of columns.
    TILE_ROWS = 92
    TILE_COLS = 184

# The matrix G of F(4, 3), which mixes three rows of weights into six.
WEIGHT_MIXTURES = np.divide(
    [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], 24
)

ctypedef scalar Line[TILE_COLS + 6 * HALO]  # one channel of a row, with its halo and some to spare

cdef struct Scratch:
    Line rows[TILE_ROWS + 4 * HALO][MAX_CHANNELS]
    Line mixtures[MIXTURES][MAX_CHANNELS]
    Line products[MIXTURES][MAX_CHANNELS]

cdef struct Layer:
    const scalar* weights  # by mixture, input, column and output
    Py_ssize_t inputs, outputs, dilation

cdef struct Job:
    Layer[MAX_LAYERS] layers
    Py_ssize_t layer_count
    const float* planes[MAX_CHANNELS]
    float* out
    Py_ssize_t rows, cols
    Py_ssize_t pitch  # from one row to the next, in the planes and in `out`
    scalar deviation
    Tiling tiles
    Scratch* scratch  # one for each thread


def correct(planes, layers, double deviation, out, int workers):
    """Write the first plane, corrected, to `out`. The planes are laid out like `out`.

    A layer is a pair of its weights and its dilation. The weights go by input, row, column and
    output. Each layer has 16 outputs, but the last has 1.
    """
    cdef Arena memory = Arena()
    cdef Job job
    cdef Py_ssize_t k
    job.rows, job.cols = out.shape
    job.pitch = out.strides[0] // sizeof(float)
    job.out = <float*>Buffer(out).pitched(FLOAT32, job.pitch)
    job.deviation = deviation
    for k, plane in enumerate(planes):
        job.planes[k] = <float*>Buffer(plane).pitched(FLOAT32, job.pitch)
    job.layer_count = len(layers)
    for k, (weights, dilation) in enumerate(layers):
        job.layers[k] = mixed_layer(weights, dilation, memory)
    job.tiles = Tiling(Box(0, 0, job.rows, job.cols), TILE_ROWS, TILE_COLS)
    workers = min(workers, tile_count(job.tiles))
    job.scratch = <Scratch*>memory.take(workers, sizeof(Scratch))
    parallel_for(correct_tile, &job, tile_count(job.tiles), workers)


cdef Layer mixed_layer(weights, Py_ssize_t dilation, Arena memory) except *:
    inputs, _, _, outputs = weights.shape
    mixed = np.einsum("mr,irco->mico", WEIGHT_MIXTURES, weights)
    packed = mixed.reshape(MIXTURES, -1).astype(np.float32, order="C")
    cdef scalar* kept = <scalar*>memory.take(packed.size, sizeof(scalar))
    memcpy(kept, Buffer(packed).packed(FLOAT32), packed.nbytes)
    return Layer(kept, inputs, outputs, dilation)


cdef void correct_tile(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>argument
    cdef Scratch* scratch = &job.scratch[worker.slot]
    cdef Box tile = tile_at(job.tiles, index)
    cdef Py_ssize_t width = round_up(tile.cols + 2 * HALO, STEP)
    cdef Py_ssize_t i, j, k, dilation, start

    # Each layer makes whole groups of rows, so the one before it must make what those need.
    cdef Py_ssize_t[MAX_LAYERS] heights
    cdef Py_ssize_t needed = tile.rows
    for k in reversed(range(job.layer_count)):
        dilation = job.layers[k].dilation
        heights[k] = round_up(needed, GROUP * dilation)
        needed = heights[k] + 2 * dilation
    for i in range(needed):
        read_row(job, tile.top + i - HALO, tile.left - HALO, width + HALO, scratch.rows[i])

    # The rows of a group lie `dilation` apart, so that many groups interleave.
    for k in range(job.layer_count):
        dilation = job.layers[k].dilation
        for i from 0 <= i < heights[k] by GROUP * dilation:
            for j in range(dilation):
                apply_layer(job.layers[k], scratch, i + j, width)

    for i in range(tile.rows):
        start = (tile.top + i) * job.pitch + tile.left
        for j in range(tile.cols):
            job.out[start + j] = job.planes[0][start + j] + job.deviation * scratch.rows[i][0][j]


cdef void read_row(const Job* job, Py_ssize_t row, Py_ssize_t left, Py_ssize_t width,
                   Line* out) noexcept nogil:
    """Write the network's inputs for part of a row, which may reach beyond the picture."""
    cdef Py_ssize_t offset = min(max(row, 0), job.rows - 1) * job.pitch + left
    cdef Py_ssize_t start = max(-left, 0)
    cdef Py_ssize_t stop = min(job.cols - left, width)
    cdef const float* first = job.planes[0]
    cdef const float* plane
    cdef scalar scale = 1 / job.deviation
    cdef Py_ssize_t j, k
    for j in range(start, stop):
        out[0][j] = first[offset + j] * scale
    for k in range(1, job.layers[0].inputs):
        plane = job.planes[k]
        for j in range(start, stop):
            out[k][j] = (plane[offset + j] - first[offset + j]) * scale
    for k in range(job.layers[0].inputs):
        for j in range(start):
            out[k][j] = out[k][start]
        for j in range(stop, width):
            out[k][j] = out[k][stop - 1]


cdef void apply_layer(Layer layer, Scratch* scratch, Py_ssize_t top,
                      Py_ssize_t width) noexcept nogil:
    """Replace a group of rows by the layer's output.

    Each output takes the place of its top left tap, which no later group needs. So every layer
    moves the picture up and to the left, and the last leaves the tile without its halo.
    """
    cdef bint is_last = layer.outputs == 1
    cdef Py_ssize_t k, channel, col
    cdef vector[MIXTURES] values
    for channel in range(layer.inputs):
        for col from 0 <= col < width by LANES:
            for k in range(MIXTURES):
                values[k] = load(&scratch.rows[top + k * layer.dilation][channel][col])
            mix_inputs(values)
            for k in range(MIXTURES):
                store(&scratch.mixtures[k][channel][col], values[k])
        for k in range(MIXTURES):  # The last taps reach these, for pixels that are not kept.
            for col in range(width, width + HALO):
                scratch.mixtures[k][channel][col] = 0

    for k in range(MIXTURES):  # The first argument is a constant, so that the loops are unrolled.
        if is_last:
            correlate(1, layer, scratch, k, width)
        else:
            correlate(CHANNELS, layer, scratch, k, width)

    for channel in range(layer.outputs):
        for col from 0 <= col < width by LANES:
            for k in range(MIXTURES):
                values[k] = load(&scratch.products[k][channel][col])
            mix_products(values)
            for k in range(GROUP):
                if not is_last:
                    values[k] /= splat(1) + values[k] * values[k]
                store(&scratch.rows[top + k * layer.dilation][channel][col], values[k])


cdef inline void mix_inputs(vector* rows) noexcept nogil:
    """Multiply six rows, in place, by the matrix Bᵀ of F(4, 3)."""
    cdef vector near_even = rows[4] - splat(4) * rows[2]
    cdef vector near_odd = rows[3] - splat(4) * rows[1]
    cdef vector far_even = rows[4] - rows[2]
    cdef vector far_odd = splat(2) * (rows[3] - rows[1])
    rows[0] = splat(4) * rows[0] - splat(5) * rows[2] + rows[4]
    rows[5] = splat(4) * rows[1] - splat(5) * rows[3] + rows[5]
    rows[1] = near_even + near_odd
    rows[2] = near_even - near_odd
    rows[3] = far_even + far_odd
    rows[4] = far_even - far_odd


cdef inline void mix_products(vector* rows) noexcept nogil:
    """Multiply six rows by the matrix Aᵀ of F(4, 3). The first four take the result."""
    cdef vector near_even = rows[1] + rows[2]
    cdef vector near_odd = rows[1] - rows[2]
    cdef vector far_even = rows[3] + rows[4]
    cdef vector far_odd = rows[3] - rows[4]
    rows[0] += near_even + far_even
    rows[1] = near_odd + splat(2) * far_odd
    rows[2] = near_even + splat(4) * far_even
    rows[3] = near_odd + splat(8) * far_odd + rows[5]


cdef inline void correlate(int channels, Layer layer, Scratch* scratch, Py_ssize_t mixture,
                           Py_ssize_t width) noexcept nogil:
    """Correlate a mixture with its weights along the row, for `channels` outputs at a time."""
    cdef const scalar* all_weights = layer.weights + mixture * layer.inputs * 3 * layer.outputs
    cdef const scalar* weights
    cdef const scalar* line
    cdef vector[CHANNELS][VECTORS] sums
    cdef vector[VECTORS] values
    cdef Py_ssize_t col, first, source, tap, outputs = layer.outputs, dilation = layer.dilation
    cdef int c, v
    for col from 0 <= col < width by STEP:
        for first from 0 <= first < outputs by channels:
            weights = all_weights + first
            for c in range(channels):
                for v in range(VECTORS):
                    sums[c][v] = splat(0)
            for source in range(layer.inputs):
                line = &scratch.mixtures[mixture][source][col]
                for tap in range(3):
                    for v in range(VECTORS):
                        values[v] = load(line + tap * dilation + v * LANES)
                    for c in range(channels):
                        for v in range(VECTORS):
                            sums[c][v] += values[v] * weights[c]
                    weights += outputs
            for c in range(channels):
                for v in range(VECTORS):
                    store(&scratch.products[mixture][first + c][col + v * LANES], sums[c][v])
