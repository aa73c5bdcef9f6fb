"""Whole transforms of LANES sequences at once, one to a lane. Such an array of vectors is a line.

Include this after passes.pxi.
"""

from fastgrid._fft.butterflies cimport Planes
from fastgrid._fft.schedule cimport Passes
from fastgrid._runtime.simd cimport LANES, LINE, scalar


cdef void transform_line(const Passes* passes, Planes line, Py_ssize_t length,
                         bint inverse) noexcept nogil:
    """Transform in place. The inverse leaves a factor of `length`."""
    cdef Py_ssize_t size = length * LANES
    cdef Py_ssize_t blocks
    cdef Pass this_pass
    cdef int level
    if inverse:
        blocks = length
        for level in reversed(range(passes.count)):
            blocks //= passes.radices[level]
            this_pass = pass_of(passes, level, 0, line, size // blocks)
            this_pass.blocks = blocks
            merge(passes.radices[level], &this_pass)
    else:
        blocks = 1
        for level in range(passes.count):
            this_pass = pass_of(passes, level, 0, line, size // blocks)
            this_pass.blocks = blocks
            split(passes.radices[level], &this_pass)
            blocks *= passes.radices[level]


cdef inline Py_ssize_t planes_size(Py_ssize_t length) noexcept nogil:
    """The scalars that a line takes. The padding puts its two planes in different cache sets."""
    return 2 * (length * LANES + LINE)


cdef inline Planes line_at(scalar* lines, Py_ssize_t length, Py_ssize_t index) noexcept nogil:
    """One of several lines that lie end to end."""
    cdef scalar* start = lines + index * planes_size(length)
    return Planes(start, start + planes_size(length) // 2)
