"""Scans of an array of scalars, a vector at a time."""

from libc.math cimport INFINITY

from fastgrid._runtime.simd cimport (
    LANES,
    at_least,
    lane_max,
    lane_sum,
    load,
    scalar,
    splat,
    vector,
    vmax,
)


cdef inline scalar largest(const scalar* values, Py_ssize_t count) noexcept nogil:
    """The largest value that is not NaN, or -INFINITY if there is none."""
    cdef vector even = splat(-INFINITY), odd = splat(-INFINITY)  # two chains, to hide latency
    cdef scalar top = -INFINITY
    cdef Py_ssize_t j
    if count < 2 * LANES:
        for j in range(count):
            top = max(top, values[j])
        return top
    for j from 0 <= j < count by 2 * LANES:
        j = min(j, count - 2 * LANES)  # The last step overlaps the one before.
        even = vmax(load(values + j), even)
        odd = vmax(load(values + j + LANES), odd)
    return lane_max(vmax(even, odd))


cdef inline Py_ssize_t first_from(const scalar* values, Py_ssize_t start, Py_ssize_t count,
                                  scalar floor) noexcept nogil:
    """The first index from `start` whose value is at least `floor`, or `count`."""
    while start + LANES <= count and not at_least(load(values + start), splat(floor)):
        start += LANES
    while start < count and not values[start] >= floor:
        start += 1
    return start


cdef inline double total_of(const scalar* values, Py_ssize_t count) noexcept nogil:
    cdef vector total = splat(0)
    cdef double rest = 0
    cdef Py_ssize_t whole = count - count % LANES
    cdef Py_ssize_t j
    for j from 0 <= j < whole by LANES:
        total += load(values + j)
    for j in range(whole, count):
        rest += values[j]
    return lane_sum(total) + rest
