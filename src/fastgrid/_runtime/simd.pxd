"""The vector type and the CPU helpers of simd.h.

Loops that step by LANES use `for ... from`, because Cython compiles `range` only with a literal
step.
"""

from libc.stdint cimport uint8_t, uint64_t


cdef extern from "simd.h" nogil:
    ctypedef double scalar  # float in a module that is built with SINGLE
    # LANES scalars, at any alignment. Cython takes it for a double, so + - * / work, with
    # scalars too; but a scalar can be assigned to it only through splat().
    ctypedef double vector
    enum:
        LANES  # 16, 8, 4, 2 or 1
        LINE  # scalars in a cache line
        REGISTERS  # for vectors
        SINGLE
        FASTGRID_CHECKED
    const double SCALAR_EPSILON "OF_SCALAR(EPSILON)"
    const double SCALAR_MIN "OF_SCALAR(MIN)"
    const double SCALAR_MAX "OF_SCALAR(MAX)"

    vector load(const scalar* address)
    vector load_doubles(const double* address)
    void store(scalar* address, vector v)
    void store_first(scalar* address, vector v, int count)  # fewer than LANES
    vector splat(double x)
    vector vabs(vector v)
    vector nan_to_zero(vector v)
    vector vmax(vector a, vector b)  # b where either is NaN
    vector vmin(vector a, vector b)
    unsigned at_least(vector a, vector b)  # bit k is a[k] >= b[k]
    vector blend(uint64_t bits, vector a, vector b)  # a[k] if bit k is set, else b[k]
    vector shifted(vector a, vector b, int count)  # the lanes of a and then b, from lane `count`
    void transpose(vector* rows)  # LANES vectors, in place

    int cpu_level()  # 0 baseline, 1 x86-64-v3, 2 x86-64-v4
    int lowest_bit(uint64_t word)  # which is not 0
    int highest_bit(uint64_t word)  # the same
    uint64_t zero_bytes(const uint8_t* bytes)  # of 64: bit k is bytes[k] == 0
    void prefetch(const void* address)
    void prefer_huge_pages(void* start, size_t size)
    Py_ssize_t fetch_add(Py_ssize_t* counter, Py_ssize_t step)  # atomic
    Py_ssize_t peek(Py_ssize_t* counter)  # atomic
    void* exchange(void** slot, void* pointer)  # atomic

cdef enum:
    MAX_LANES = 16  # of floats, at any SIMD level
    MAX_DOUBLE_LANES = MAX_LANES // 2


cdef inline Py_ssize_t ceil_div(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return (count + step - 1) // step


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return ceil_div(count, step) * step


cdef inline unsigned first_lanes(int count) noexcept nogil:
    """A bit for each of the first `count` lanes, as `blend` takes them."""
    return (1 << count) - 1


cdef inline double lane_sum(vector v) noexcept nogil:
    cdef scalar[LANES] lanes
    cdef int k
    store(lanes, v)
    for k in range(1, LANES):
        lanes[0] += lanes[k]
    return lanes[0]


cdef inline double lane_max(vector v) noexcept nogil:
    cdef scalar[LANES] lanes
    cdef int k
    store(lanes, v)
    for k in range(1, LANES):
        lanes[0] = max(lanes[0], lanes[k])
    return lanes[0]


cdef inline void transpose_block(const scalar* source, Py_ssize_t source_stride, scalar* out,
                                 Py_ssize_t out_stride) noexcept nogil:
    """Transpose a square of LANES by LANES scalars."""
    cdef vector[MAX_LANES] square
    cdef int k
    for k in range(LANES):
        square[k] = load(source + k * source_stride)
    transpose(square)
    for k in range(LANES):
        store(out + k * out_stride, square[k])
