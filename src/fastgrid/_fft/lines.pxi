"""Transforms of LANES lines at once, one to a lane.

Needs passes.pxi (merge, Pass, pass_of, Planes, split).
"""

from fastgrid._fft.schedule cimport Passes
from fastgrid._runtime.simd cimport LANES, LINE, scalar


cdef void transform_line(const Passes* passes, Planes line, Py_ssize_t length,
                         bint inverse) noexcept nogil:
    cdef Py_ssize_t k, level, blocks = length if inverse else 1
    cdef Pass sweep
    for k in range(passes.count):
        level = passes.count - 1 - k if inverse else k
        blocks //= passes.radices[level] if inverse else 1
        sweep = pass_of(passes, level, 0, line, length * LANES // blocks)
        sweep.blocks = blocks
        if inverse:
            merge(passes.radices[level], &sweep)
        else:
            split(passes.radices[level], &sweep)
            blocks *= passes.radices[level]


cdef inline Py_ssize_t planes_size(Py_ssize_t length) noexcept nogil:
    """In scalars. The padding keeps its two planes in different sets of the cache."""
    return 2 * (length * LANES + LINE)


cdef inline Planes line_at(scalar* lines, Py_ssize_t length, Py_ssize_t index) noexcept nogil:
    lines += index * planes_size(length)
    return Planes(lines, lines + planes_size(length) // 2)
