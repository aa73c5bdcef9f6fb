"""Which lengths transform quickly, and the radices and twiddles for one of them."""

from fastgrid._runtime.arena cimport Arena


cdef enum:
    MAX_PASSES = 32
    MAX_RADIX = 12
    LAST_RADIX = 8  # of a transform along rows

cdef struct Passes:
    int count
    int[MAX_PASSES] radices
    # For each pass, and in it each block: the cosine and the sine of r^1 to r^(R-1). They are
    # floats or doubles, as `kept_schedule` was asked.
    const void* twiddles[MAX_PASSES]


cdef class Schedule:
    cdef Passes passes
    cdef Arena memory


# The first length, from `least` on, that is `unit` times a product of 2s, 3s and 5s. The 3s and 5s
# multiply to at most `largest_odd`, if that is given.
cpdef Py_ssize_t next_fast_length(Py_ssize_t least, Py_ssize_t unit,
                                  Py_ssize_t largest_odd=*) noexcept

# The schedule whose last radix is `last`, and whose others are at most `largest`. Its twiddles are
# float32 if `single`, and otherwise float64.
cdef Schedule kept_schedule(Py_ssize_t length, bint down_columns, int last, int largest,
                            bint single)
