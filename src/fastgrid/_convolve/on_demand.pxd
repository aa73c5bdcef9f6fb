"""Sums a tile at a time, for a caller that wants only the highest of them, and no full-size array.

The engine is compiled for two number types at each SIMD level, and the caller is compiled once. So
the engine hands over a table of functions, in a capsule as NumPy's bit generators do, and the
caller holds the engine's numbers as `Scalars`, which hide their type.
"""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New

from fastgrid._convolve.plan cimport Plan
from fastgrid._runtime.buffer cimport Source
from fastgrid._runtime.threads cimport Worker


cdef struct TileRequest:
    Py_ssize_t index
    const Source* mask  # not zero where a sum is wanted; or NULL for the cells with data
    void* sums  # takes them in rows of the plan's `tiles.cols`, with NaN where there is none
    void* row_peaks  # takes the largest sum of each row

cdef struct TileReport:
    double error  # a bound on the round-off in any sum; it may be INFINITY
    bint saw_negative  # Terms can cancel only if some cell is negative.

cdef struct Engine:
    Plan* plan
    Py_ssize_t scalar_size
    # A second bound on a sum's round-off, over its own sum of |cell * weight|; it may be INFINITY.
    double relative_error
    TileReport (*sum_tile)(Plan* plan, TileRequest request, Worker* worker) noexcept nogil
    double (*largest)(const void* values, Py_ssize_t count) noexcept nogil
    Py_ssize_t (*first_from)(const void* values, Py_ssize_t start, Py_ssize_t count,
                             double floor) noexcept nogil
    bint (*blank)(void* values, Py_ssize_t count, double floor) noexcept nogil

cdef struct Scalars:
    # An array of the engine's floats or doubles. It needs a cache line to spare at its end.
    const Engine* engine
    char* data


cdef inline object capsule_of(Engine* engine):
    return PyCapsule_New(engine, "fastgrid.Engine", NULL)


cdef inline Engine* engine_in(capsule) except NULL:
    return <Engine*>PyCapsule_GetPointer(capsule, "fastgrid.Engine")


cdef inline Scalars skip(Scalars values, Py_ssize_t count) noexcept nogil:
    """The array without its first `count` values."""
    return Scalars(values.engine, values.data + count * values.engine.scalar_size)


cdef inline double value_at(Scalars values, Py_ssize_t index) noexcept nogil:
    if values.engine.scalar_size == sizeof(float):
        return (<float*>values.data)[index]
    return (<double*>values.data)[index]


cdef inline void set_value(Scalars values, Py_ssize_t index, double value) noexcept nogil:
    if values.engine.scalar_size == sizeof(float):
        (<float*>values.data)[index] = value
    else:
        (<double*>values.data)[index] = value


cdef inline double largest(Scalars values, Py_ssize_t count) noexcept nogil:
    """The largest value that is not NaN, or -INFINITY if there is none."""
    return values.engine.largest(values.data, count)


cdef inline Py_ssize_t first_from(Scalars values, Py_ssize_t start, Py_ssize_t count,
                                  double floor) noexcept nogil:
    """The first index from `start` whose value is at least `floor`, or `count`."""
    return values.engine.first_from(values.data, start, count, floor)


cdef inline bint blank(Scalars values, Py_ssize_t count, double floor) noexcept nogil:
    """Turn values to NaN. Return whether any of them was at least `floor`."""
    return values.engine.blank(values.data, count, floor)
