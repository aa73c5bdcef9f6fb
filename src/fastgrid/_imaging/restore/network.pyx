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

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport FLOAT32, Box, Buffer, Tiling, tile_at, tile_count
from fastgrid._runtime.simd cimport LANES, REGISTERS, load, round_up, scalar, splat, store, vector
from fastgrid._runtime.threads cimport Worker, parallel_for

import numpy as np

cdef enum:
    MAX_LAYERS = 3
    MAX_CHANNELS = 16
    HALO = 4  # the sum of the dilations
    GROUP = 4  # rows of the output that are made together
    MIXTURES = GROUP + 2
    # With their halos, these fill whole groups and whole steps.
    TILE_ROWS = 92
    TILE_COLS = 184
    # The sums of so many channels, on so many vectors of columns, stay in registers.
    CHANNELS = REGISTERS // 4
    VECTORS = 3
    STEP = VECTORS * LANES

WEIGHT_MIXTURES = np.divide(
    [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], 24
)

ctypedef scalar Line[TILE_COLS + 6 * HALO]  # one channel of a row

cdef struct Scratch:
    Line rows[TILE_ROWS + 4 * HALO][MAX_CHANNELS]
    Line mixtures[MIXTURES][MAX_CHANNELS]
    Line products[MIXTURES][MAX_CHANNELS]

cdef struct Layer:
    const scalar* weights  # by mixture, input, column and output
    Py_ssize_t inputs, outputs, dilation

cdef struct Network:
    Layer[MAX_LAYERS] layers
    const float* inputs[MAX_CHANNELS]
    float* out
    Scratch* scratch
    Tiling tiles
    Py_ssize_t depth, rows, cols, pitch
    scalar deviation


def correct(planes, layers, double deviation, out, int workers):
    """Write the first plane, corrected. The planes are laid out like `out`. A layer is its weights,
    by input, row, column and output, and its dilation. It has 16 outputs, but the last has 1."""
    cdef Network net
    cdef Layer* layer
    cdef Py_ssize_t k
    net.rows, net.cols = out.shape
    net.pitch = out.strides[0] // sizeof(float)
    net.out = <float*>Buffer(out).pitched(FLOAT32, net.pitch)
    net.deviation = deviation
    net.depth = len(layers)
    for k, plane in enumerate(planes):
        net.inputs[k] = <float*>Buffer(plane).pitched(FLOAT32, net.pitch)
    mixed = []
    for k, (weights, dilation) in enumerate(layers):
        layer = &net.layers[k]
        layer.inputs, _, _, layer.outputs = weights.shape
        layer.dilation = dilation
        mixtures = np.einsum("mr,irco->mico", WEIGHT_MIXTURES, weights)
        mixed.append(Buffer(mixtures.reshape(MIXTURES, -1).astype(np.float32, order="C")))
        layer.weights = <scalar*>(<Buffer>mixed[k]).packed(FLOAT32)
    net.tiles = Tiling(Box(0, 0, net.rows, net.cols), TILE_ROWS, TILE_COLS)
    cdef Arena memory = Arena()
    workers = min(workers, tile_count(net.tiles))
    net.scratch = <Scratch*>memory.take(workers, sizeof(Scratch))
    parallel_for(correct_tile, &net, tile_count(net.tiles), workers)


cdef void correct_tile(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Network* net = <Network*>argument
    cdef Scratch* scratch = &net.scratch[worker.slot]
    cdef Box tile = tile_at(net.tiles, index)
    cdef Py_ssize_t i, j, k, dilation, place, width = round_up(tile.cols + 2 * HALO, STEP)

    # Each layer makes whole groups of rows, so the one before it must make what those need.
    cdef Py_ssize_t[MAX_LAYERS] heights
    cdef Py_ssize_t needed = tile.rows
    for k in reversed(range(net.depth)):
        dilation = net.layers[k].dilation
        heights[k] = round_up(needed, GROUP * dilation)
        needed = heights[k] + 2 * dilation
    for i in range(needed):
        read_row(net, tile.top + i - HALO, tile.left - HALO, width + HALO, scratch.rows[i])

    for k in range(net.depth):
        dilation = net.layers[k].dilation
        for i from 0 <= i < heights[k] by GROUP * dilation:
            for j in range(dilation):
                apply_layer(net.layers[k], scratch, i + j, width)

    for i in range(tile.rows):
        place = (tile.top + i) * net.pitch + tile.left
        for j in range(tile.cols):
            net.out[place + j] = net.inputs[0][place + j] + net.deviation * scratch.rows[i][0][j]


cdef void read_row(const Network* net, Py_ssize_t row, Py_ssize_t left, Py_ssize_t width,
                   Line* out) noexcept nogil:
    cdef Py_ssize_t place = min(max(row, 0), net.rows - 1) * net.pitch + left
    cdef Py_ssize_t j, k, start = max(-left, 0), stop = min(net.cols - left, width)
    cdef const float* first = net.inputs[0]
    cdef const float* plane
    cdef scalar scale = 1 / net.deviation
    for k in range(net.layers[0].inputs):
        plane = net.inputs[k]
        for j in range(start, stop):
            out[k][j] = (plane[place + j] - first[place + j] if k else first[place + j]) * scale
        for j in range(start):
            out[k][j] = out[k][start]
        for j in range(stop, width):
            out[k][j] = out[k][stop - 1]


cdef void apply_layer(Layer layer, Scratch* scratch, Py_ssize_t top,
                      Py_ssize_t width) noexcept nogil:
    """Replace a group of rows by the layer's output. A pixel's taps start in its own place."""
    cdef Py_ssize_t k, channel, col, size = layer.inputs * 3 * layer.outputs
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

    for k in range(MIXTURES):
        if layer.outputs > 1:
            correlate(CHANNELS, layer, layer.weights + k * size, scratch, k, width)
        else:
            correlate(1, layer, layer.weights + k * size, scratch, k, width)

    for channel in range(layer.outputs):
        for col from 0 <= col < width by LANES:
            for k in range(MIXTURES):
                values[k] = load(&scratch.products[k][channel][col])
            mix_products(values)
            for k in range(GROUP):
                if layer.outputs > 1:
                    values[k] /= splat(1) + values[k] * values[k]
                store(&scratch.rows[top + k * layer.dilation][channel][col], values[k])


cdef inline void mix_inputs(vector* rows) noexcept nogil:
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
    cdef vector near_even = rows[1] + rows[2]
    cdef vector near_odd = rows[1] - rows[2]
    cdef vector far_even = rows[3] + rows[4]
    cdef vector far_odd = rows[3] - rows[4]
    rows[0] += near_even + far_even
    rows[1] = near_odd + splat(2) * far_odd
    rows[2] = near_even + splat(4) * far_even
    rows[3] = near_odd + splat(8) * far_odd + rows[5]


cdef inline void correlate(int channels, Layer layer, const scalar* all_weights,
                           Scratch* scratch, Py_ssize_t mixture, Py_ssize_t width) noexcept nogil:
    """One mixture's products, along the row, for `channels` outputs at a time."""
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
