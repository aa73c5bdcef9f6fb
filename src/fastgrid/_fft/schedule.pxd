"""The radices and the twiddles of a transform of one length."""

from fastgrid._runtime.arena cimport Arena


cdef enum:
    MAX_PASSES = 32
    MAX_RADIX = 12
    LAST_RADIX = 8  # along rows

cdef struct Passes:
    int count
    int[MAX_PASSES] radices
    const void* twiddles[MAX_PASSES]  # scalars: for each block, (cos, sin) of r^1 .. r^(R-1)


cdef class Schedule:
    cdef Passes passes
    cdef Arena memory


# The fewest passes that divide a length, and then the smallest radices. None if there is no way.
cdef list radices_of(Py_ssize_t length, int largest)

# `last` and `largest` are radices. The twiddles are float32 if `single`, and else float64.
cdef Schedule kept_schedule(Py_ssize_t length, bint down_columns, int last, int largest,
                            bint single)
