"""A small convolutional network that corrects an estimate, given others of the same picture.

Its inputs are the estimate and the others' differences from it, in deviations of the noise. Each
layer is a 3×3 correlation with taps `dilation` apart, and each but the last is followed by
v / (1 + v²). With no biases the network is odd, so a negative gives the negative; and its
correction is bounded by a multiple of the noise. Beyond the picture, its edge is repeated.

The lanes hold neighbouring columns. A task takes a band of rows through all the layers a row at a
time, so each layer keeps only the few rows that the next still needs.
"""

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport FLOAT32, Buffer
from fastgrid._runtime.simd cimport (
    LANES,
    REGISTERS,
    ceil_div,
    load,
    round_up,
    scalar,
    splat,
    store,
    vector,
)
from fastgrid._runtime.threads cimport Worker, parallel_for

cdef enum:
    MAX_INPUTS = 8
    MAX_LAYERS = 8
    BAND = 96  # rows in a task, at most
    # The sums of so many channels, on so many vectors of columns, stay in registers.
    CHANNELS = REGISTERS // 4
    VECTORS = 3
    STEP = VECTORS * LANES

cdef struct Layer:
    const scalar* weights  # by input, row, column and output
    Py_ssize_t inputs, outputs, dilation
    Py_ssize_t ring  # where its input's last 2 * dilation + 1 rows lie in a thread's scratch

cdef struct Network:
    Layer[MAX_LAYERS] layers
    const float* inputs[MAX_INPUTS]
    float* out
    scalar* scratch
    Py_ssize_t depth, halo, rows, cols, pitch, band
    Py_ssize_t stride, size  # of a channel's row, and of a thread's scratch
    scalar deviation


def correct(planes, layers, double deviation, out, int workers):
    """Write the first plane, corrected. The planes are laid out like `out`. A layer is its weights
    and its dilation; one that is not the last has a multiple of 8 outputs, and the last has 1."""
    cdef Network net
    cdef Layer* layer
    cdef Py_ssize_t k, lines = 0
    net.rows, net.cols = out.shape
    net.pitch = out.strides[0] // sizeof(float)
    net.out = <float*>Buffer(out).pitched(FLOAT32, net.pitch)
    net.deviation, net.depth, net.halo = deviation, len(layers), 0
    net.band = ceil_div(net.rows, round_up(ceil_div(net.rows, BAND), 2))
    for k, plane in enumerate(planes):
        net.inputs[k] = <float*>Buffer(plane).pitched(FLOAT32, net.pitch)
    for k, (weights, dilation) in enumerate(layers):
        layer = &net.layers[k]
        layer.inputs, _, _, layer.outputs = weights.shape
        layer.weights = <scalar*>Buffer(weights.reshape(layer.inputs, -1)).packed(FLOAT32)
        layer.dilation, layer.ring = dilation, lines
        lines += (2 * layer.dilation + 1) * layer.inputs
        net.halo += layer.dilation
    net.stride = round_up(round_up(net.cols + 2 * net.halo, STEP) + 2 * net.halo, 32) + 16
    net.size = (lines + 1) * net.stride
    cdef Arena memory = Arena()
    net.scratch = <scalar*>memory.zeros(workers * net.size, sizeof(scalar))
    parallel_for(correct_band, &net, ceil_div(net.rows, net.band), workers)


cdef void correct_band(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Network* net = <Network*>argument
    cdef scalar* scratch = net.scratch + worker.slot * net.size
    cdef scalar* change = scratch + net.size - net.stride
    cdef Py_ssize_t j, k, row, step, place, top = index * net.band
    for step in range(min(net.band, net.rows - top) + 2 * net.halo):
        read_row(net, top + step - net.halo, ring_row(net, scratch, 0, step))
        row = step
        for k in range(net.depth):
            row -= 2 * net.layers[k].dilation
            if row < 0:
                break
            if k + 1 < net.depth:
                correlate(CHANNELS, net, scratch, k, row, ring_row(net, scratch, k + 1, row))
            else:
                correlate(1, net, scratch, k, row, change)
                place = (top + row) * net.pitch
                for j in range(net.cols):
                    net.out[place + j] = net.inputs[0][place + j] + net.deviation * change[j]


cdef inline scalar* ring_row(const Network* net, scalar* scratch, Py_ssize_t level,
                             Py_ssize_t row) noexcept nogil:
    cdef const Layer* layer = &net.layers[level]
    return scratch + (layer.ring + row % (2 * layer.dilation + 1) * layer.inputs) * net.stride


cdef void read_row(const Network* net, Py_ssize_t row, scalar* out) noexcept nogil:
    cdef Py_ssize_t j, k, place = min(max(row, 0), net.rows - 1) * net.pitch, halo = net.halo
    cdef const float* first = net.inputs[0] + place
    cdef const float* line
    cdef scalar scale = 1 / net.deviation
    for k in range(net.layers[0].inputs):
        line = net.inputs[k] + place
        for j in range(net.cols):
            out[halo + j] = (line[j] - first[j] if k else first[j]) * scale
        for j in range(halo):
            out[j], out[halo + net.cols + j] = out[halo], out[halo + net.cols - 1]
        out += net.stride


cdef inline void correlate(int channels, const Network* net, scalar* scratch, Py_ssize_t level,
                           Py_ssize_t row, scalar* out) noexcept nogil:
    """A row of a layer's output, `channels` at a time. Its taps start in that row and column."""
    cdef Layer layer = net.layers[level]
    cdef const scalar* lines[3]
    cdef const scalar* weights
    cdef vector[CHANNELS][VECTORS] sums
    cdef vector[VECTORS] values
    cdef vector total
    cdef Py_ssize_t col, first, source, i, j, stride = net.stride
    cdef int c, v
    for i in range(3):
        lines[i] = ring_row(net, scratch, level, row + i * layer.dilation)
    for col from 0 <= col < net.cols + 2 * net.halo by STEP:
        for first from 0 <= first < layer.outputs by channels:
            weights = layer.weights + first
            for c in range(channels):
                for v in range(VECTORS):
                    sums[c][v] = splat(0)
            for source in range(layer.inputs):
                for i in range(3):
                    for j in range(3):
                        for v in range(VECTORS):
                            values[v] = load(lines[i] + source * stride + col + j * layer.dilation
                                             + v * LANES)
                        for c in range(channels):
                            for v in range(VECTORS):
                                sums[c][v] += values[v] * weights[c]
                        weights += layer.outputs
            for c in range(channels):
                for v in range(VECTORS):
                    total = sums[c][v]
                    if channels > 1:
                        total /= splat(1) + total * total
                    store(out + (first + c) * stride + col + v * LANES, total)
