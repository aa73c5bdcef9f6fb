"""Points in space and lists of runs: the arrays of runs.py, as the kernels see them."""

from libc.stdint cimport int32_t, int64_t

from fastgrid._runtime.buffer cimport FLOAT64, INT32, INT64, Buffer


cdef struct Point:
    double[3] xyz

cdef struct Run:
    # The indices from `first` up to, but not including, `end`.
    int32_t first, end

cdef struct RunLists:
    # List i is runs[starts[i]:starts[i + 1]].
    Py_ssize_t count
    int64_t* starts
    Run* runs


cdef inline RunLists lists_of(runs) except *:
    """View a `Runs`, which the caller keeps alive."""
    cdef int64_t* starts = <int64_t*>Buffer(runs.starts[None]).packed(INT64)
    return RunLists(len(runs.starts) - 1, starts, <Run*>Buffer(runs.spans).packed(INT32))


cdef inline double* doubles_of(array) except NULL:
    """View a float64 array in C order, which the caller keeps alive."""
    return <double*>Buffer(array.reshape(1, -1)).packed(FLOAT64)


cdef inline double squared_distance(const Point* a, const Point* b) noexcept nogil:
    return (a.xyz[0] - b.xyz[0]) ** 2 + (a.xyz[1] - b.xyz[1]) ** 2 + (a.xyz[2] - b.xyz[2]) ** 2
