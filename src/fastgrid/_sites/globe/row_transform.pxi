"""Weighted sums on the globe, by Fourier transforms along the rows alone.

Each pair of rows has its own weights, but along them the sum is a convolution. So the source rows
are transformed once, each row of weights is transformed as it is needed, and the products are
summed over the source rows before the one transform back.

The lanes hold neighbouring output rows, and two column tiles are the real and imaginary parts of
one transform. A row of weights is even, so its spectrum is real and two of them share one too.

Needs passes.pxi (Planes); load.pxi (LaneStats, new_lane_stats, reduce_lanes); spans.pxi (fill,
padded, read_cells, View).
"""

from libc.math cimport INFINITY, asin, sqrt
from libc.stdint cimport int32_t

from fastgrid._convolve.stencil cimport apply_decay
from fastgrid._convolve.tile cimport clear
from fastgrid._fft.schedule cimport Passes
from fastgrid._runtime.simd cimport (
    LANES,
    MAX_LANES,
    SCALAR_EPSILON,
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
from fastgrid._runtime.threads cimport Worker, call_back, interrupted
from fastgrid._sites.globe.sphere cimport INSIDE, Chords, Geometry, chords_of, find_widths

cdef enum:
    TERMS = 26  # of the series of asin, enough for chords up to 1/2
    PAIRS = 4  # of rows of weights, whose spectra are held at once

cdef double[TERMS] ASIN
ASIN[0] = 1
for _term in range(1, TERMS):
    ASIN[_term] = ASIN[_term - 1] * (2 * _term - 1) ** 2 / (2 * _term * (2 * _term + 1))

cdef struct Decay:
    int rule
    void* function  # a Python callable in place of the rule, or NULL
    double unit, radius  # metres in a unit of distance; the radius in those units

cdef struct Weights:
    # For one output row, a row of weights for each source row.
    double* table
    int32_t* widths
    Py_ssize_t stride

cdef struct Spectra:
    # Of the source rows, by LANES of them, then frequency, then tile.
    double* values
    double* norms  # by pair of tiles, then row
    const Passes* passes
    Py_ssize_t length, step, pairs  # of a transform; outputs in a tile
    Py_ssize_t top, rows  # which may pass the grid's
    Py_ssize_t left, cols, widest, shift  # of the outputs; where the copy of the grid starts


cdef void write_distances(const Geometry* geometry, Chords chords, const double* sines,
                          Py_ssize_t count, double scale, double* out) noexcept nogil:
    cdef Py_ssize_t j, k, terms = 1
    cdef vector chord, series
    for j in range(count):
        out[j] = max(sqrt(chords.base + chords.factor * sines[j]) - geometry.slack, 0)
    cdef double largest = out[count - 1], power = largest**2
    if largest > 0.5:
        for j in range(count):
            out[j] = scale * asin(min(out[j], 1))
        return
    while power > SCALAR_EPSILON and terms < TERMS:
        power, terms = power * largest**2, terms + 1
    for j from 0 <= j < count by LANES:
        chord, series = load(out + j), splat(0)
        for k in reversed(range(terms)):
            series = series * (chord * chord) + ASIN[k]
        store(out + j, series * chord * scale)


cdef void find_weights(const Geometry* geometry, const Decay* decay, Py_ssize_t row, int side,
                       Weights weights, Worker* worker) noexcept nogil:
    cdef Py_ssize_t k, count, rows = 2 * geometry.reach + 1
    cdef double* out
    find_widths(geometry, row, side != INSIDE, weights.widths)
    for k in range(rows):
        if k % 64 == 63 and interrupted(worker):
            return
        out, count = weights.table + k * weights.stride, weights.widths[k] + 1
        if count:
            write_distances(geometry, chords_of(geometry, row, row + k - geometry.reach),
                            geometry.sines[side != INSIDE], count, geometry.diameter / decay.unit,
                            out)
        if decay.function == NULL:
            apply_decay(decay.rule, out, count, decay.radius)
        fill(out + count, weights.stride - count, 0 if decay.function == NULL else -1)
    if decay.function != NULL:
        call_back(decay.function, weights.table, rows * weights.stride, worker)


cdef void transform_rows(const View* view, const Spectra* spectra, Py_ssize_t first, double* rows,
                         Planes line, LaneStats* stats) noexcept nogil:
    """Fill the spectra of LANES source rows, from `first` on, in every tile."""
    cdef Py_ssize_t i, j, row, pair, length = spectra.length, step = spectra.step
    cdef Py_ssize_t count = (2 * spectra.pairs - 1) * step + length, stride = padded(count)
    cdef double* out
    cdef vector energy, peak
    for i in range(LANES):
        row = spectra.top + first + i
        if max(view.top, 0) <= row < view.top + view.source.rows:
            read_cells(view, row, spectra.left - spectra.widest - spectra.shift, count,
                       rows + i * stride, stats)
        else:
            clear(rows + i * stride, count)
    for pair in range(spectra.pairs):
        for j from 0 <= j < length by LANES:
            transpose_block(rows + 2 * pair * step + j, stride, line.re + j * LANES, LANES)
            transpose_block(rows + (2 * pair + 1) * step + j, stride, line.im + j * LANES, LANES)
        energy = peak = splat(0)
        for j from 0 <= j < length * LANES by LANES:
            energy += load(line.re + j) * load(line.re + j) + load(line.im + j) * load(line.im + j)
            peak = vmax(peak, vmax(vabs(load(line.re + j)), vabs(load(line.im + j))))
        out = spectra.norms + pair * spectra.rows + first
        store(out, energy)
        store(rows + LANES * stride, peak)
        for i in range(LANES):  # the peak stands in where the squares leave the range
            out[i] = (sqrt(out[i]) if 1e-280 < out[i] < INFINITY
                      else rows[LANES * stride + i] * sqrt(2.0 * length))
        transform_line(spectra.passes, line, length, False)
        out = spectra.values + first * 2 * spectra.pairs * length + 2 * pair * LANES
        for j in range(length):
            store(out + 2 * j * spectra.pairs * LANES, load(line.re + j * LANES))
            store(out + (2 * j * spectra.pairs + 1) * LANES, load(line.im + j * LANES))


cdef vector lay_weights(const double* table, Py_ssize_t lane_stride, Py_ssize_t count,
                        double* line, Py_ssize_t length) noexcept nogil:
    """Put a row of weights in each lane, with its mirror image. Return their sums of squares."""
    cdef Py_ssize_t j, whole = round_up(count, LANES)
    cdef vector total = splat(0)
    for j from 0 <= j < whole by LANES:
        transpose_block(table + j, lane_stride, line + j * LANES, LANES)
    clear(line + count * LANES, (length - count) * LANES)
    for j in range(1, count):
        total += load(line + j * LANES) * load(line + j * LANES)
        store(line + (length - j) * LANES, load(line + j * LANES))
    return total + total + load(line) * load(line)


cdef inline vector root_of(vector squares) noexcept nogil:
    """Never less than what underflow may have lost."""
    cdef double[MAX_LANES] lanes
    cdef int k
    store(lanes, squares)
    for k in range(LANES):
        lanes[k] = sqrt(lanes[k]) + 1e-150
    return load(lanes)


cdef void multiply_rows(const Spectra* spectra, Py_ssize_t first, double* gains,
                        double* sums) noexcept nogil:
    """Add the products of 2 * PAIRS source rows, from `first` on, and their weights."""
    cdef Py_ssize_t j, _tile, length = spectra.length, tiles = 2 * spectra.pairs
    cdef Py_ssize_t size = tiles * length  # of a row's spectra
    cdef const double* values = spectra.values + first * size
    cdef vector[2 * PAIRS] gain
    cdef vector total
    cdef Planes line
    cdef int k
    for j in range(length):
        for k in range(PAIRS):
            line = line_at(gains, length, k)
            gain[2 * k], gain[2 * k + 1] = load(line.re + j * LANES), load(line.im + j * LANES)
        for _tile in range(tiles):
            total = load(sums)
            for k in range(2 * PAIRS):
                total += gain[k] * shifted(load(values + (k - k % LANES) * size),
                                           load(values + (k - k % LANES + LANES) * size), k % LANES)
            store(sums, total)
            values, sums = values + LANES, sums + LANES


cdef void add_direct(const View* view, Weights weights, Py_ssize_t row, Py_ssize_t col,
                     double* cells, vector* sums) noexcept nogil:
    """Add the terms of four vectors of outputs, from a column of the grid or of a copy."""
    cdef LaneStats lanes
    cdef Py_ssize_t j, k, width, reach = view.geometry.reach
    cdef const double* line
    cdef vector[4] totals
    cdef int i
    for k in range(2 * reach + 1):
        width, line, lanes = weights.widths[k], weights.table + k * weights.stride, new_lane_stats()
        if width < 0:
            continue
        read_cells(view, row + k - reach, col - width, 2 * width + 4 * LANES, cells, &lanes)
        if reduce_lanes(&lanes).peak == 0:
            continue
        for i in range(4):
            totals[i] = load(cells + width + i * LANES) * line[0]
        for j in range(1, width + 1):
            for i in range(4):
                totals[i] += load(cells + width - j + i * LANES) * line[j]
                totals[i] += load(cells + width + j + i * LANES) * line[j]
        for i in range(4):
            sums[i] += totals[i]
