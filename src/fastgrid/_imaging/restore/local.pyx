"""Filters that look at a pixel's near neighbours."""

from fastgrid._runtime.simd cimport LANES  # no-cython-lint: its header forces inlining


def prominence(const double[:, ::1] picture, double leeway, double[:, ::1] out):
    """How far each inner pixel lies beyond all but one of its eight neighbours, less `leeway`
    times the range of the middle six. A NaN among the neighbours is passed over."""
    cdef Py_ssize_t i, j, k, stride = picture.shape[1]
    cdef double value, highest, high, low, lowest
    cdef const double* corner
    cdef double* line
    with nogil:
        for i in range(out.shape[0]):
            corner, line = &picture[i, 0], &out[i, 0]
            for j in range(stride - 2):
                highest = high = -1e300
                lowest = low = 1e300
                for k in range(9):
                    if k != 4:
                        value = corner[k // 3 * stride + j + k % 3]
                        high = max(high, min(value, highest))
                        low = min(low, max(value, lowest))
                        highest, lowest = max(highest, value), min(lowest, value)
                value = corner[stride + j + 1]
                line[j] = max(value - high, low - value) - leeway * (high - low)
