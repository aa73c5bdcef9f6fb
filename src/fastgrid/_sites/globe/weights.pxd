"""The weights of a disk on the globe, which differ from one row of outputs to the next."""

from libc.math cimport asin, sqrt
from libc.stdint cimport int32_t

from fastgrid._convolve.stencil cimport apply_decay
from fastgrid._runtime.simd cimport LANES, SCALAR_EPSILON, load, splat, store, vector
from fastgrid._runtime.threads cimport Worker, call_back, interrupted
from fastgrid._sites.globe.sphere cimport Chords, Geometry, chords_of, find_widths, sines_on
from fastgrid._sites.globe.view cimport fill


cdef enum:
    TERMS = 26  # of the Taylor series of asin, which are enough for arguments up to 1/2
    POLL_ROWS = 64  # of weights, between two looks for Ctrl-C

cdef struct Decay:
    int rule  # the index of a name in DECAYS
    void* function  # a Python callable that is used in place of the rule, or NULL
    double unit  # in metres; distances are counted in it
    double radius  # in that unit
    double[TERMS] asin_series

cdef struct Weights:
    # Those of one output row, on one side. The table has a row for each of the 2 * reach + 1 source
    # rows, with the weight at each column offset from 0 up, and then zeros.
    double* table
    Py_ssize_t stride
    int32_t* widths  # of those rows


cdef inline Decay new_decay(int rule, void* function, double unit, double radius) noexcept nogil:
    """Both `unit` and `radius` are given in metres."""
    cdef Decay decay
    cdef int k
    decay.rule = rule
    decay.function = function
    decay.unit = unit
    decay.radius = radius / unit
    decay.asin_series[0] = 1
    for k in range(1, TERMS):
        decay.asin_series[k] = decay.asin_series[k - 1] * (2 * k - 1) ** 2 / (2 * k * (2 * k + 1))
    return decay


cdef inline void scaled_arcsines(const Decay* decay, double* values, Py_ssize_t count,
                                 double scale) noexcept nogil:
    """Replace some ascending values by scale * asin(value), in whole vectors.

    Most disks are small, and then a few terms of the series are much quicker than the C library.
    """
    cdef double largest = values[count - 1]
    cdef Py_ssize_t j, k
    if largest > 0.5:
        for j in range(count):
            values[j] = scale * asin(min(values[j], 1))
        return

    cdef Py_ssize_t terms = 1
    cdef double power = largest**2
    while power > SCALAR_EPSILON and terms < TERMS:
        power *= largest**2
        terms += 1
    cdef vector sine, series
    for j from 0 <= j < count by LANES:
        sine = load(values + j)
        series = splat(0)
        for k in reversed(range(terms)):
            series = series * (sine * sine) + decay.asin_series[k]
        store(values + j, series * sine * scale)


cdef inline void write_distances(const Geometry* geometry, const Decay* decay, Chords chords,
                                 int side, Py_ssize_t count, double* out) noexcept nogil:
    """Write the distances between two rows at the first `count` column offsets."""
    cdef const double* sines = sines_on(geometry, side).values
    cdef Py_ssize_t j
    for j in range(count):
        out[j] = max(sqrt(chords.base + chords.factor * sines[j]) - geometry.slack, 0)
    scaled_arcsines(decay, out, count, geometry.diameter / decay.unit)


cdef inline void find_weights(const Geometry* geometry, const Decay* decay, Py_ssize_t row,
                              int side, Weights weights, Worker* worker) noexcept nogil:
    """Fill in the weights and the widths of an output row."""
    cdef Py_ssize_t height = 2 * geometry.reach + 1
    cdef Py_ssize_t k, count
    cdef Chords chords
    cdef double* out
    find_widths(geometry, row, side, weights.widths)
    for k in range(height):
        if (k + 1) % POLL_ROWS == 0 and interrupted(worker):
            return
        out = weights.table + k * weights.stride
        count = weights.widths[k] + 1
        if count > 0:
            chords = chords_of(geometry, row, row - geometry.reach + k)
            write_distances(geometry, decay, chords, side, count, out)
        if decay.function == NULL:
            apply_decay(decay.rule, out, count, decay.radius)
            fill(out + count, weights.stride - count, 0)
        else:  # The function takes the whole table at once, with -1 outside the disk.
            fill(out + count, weights.stride - count, -1)
    if decay.function != NULL:
        call_back(decay.function, weights.table, height * weights.stride, worker)
