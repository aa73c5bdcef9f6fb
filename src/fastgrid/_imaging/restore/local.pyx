"""Filters that look at a pixel's near neighbours."""

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.simd cimport LANES  # no-cython-lint: its header forces inlining

cdef enum:
    REACH = 2  # of the guided filter's square windows
    SIDE = 2 * REACH + 1


cdef inline void box_mean(const double* ring, Py_ssize_t stride, double* columns, double* out,
                          Py_ssize_t count) noexcept nogil:
    """From SIDE rows to the means of `count` windows that start in each column."""
    cdef Py_ssize_t j, k
    cdef double total
    for j in range(count + SIDE - 1):
        total = 0
        for k in range(SIDE):
            total += ring[k * stride + j]
        columns[j] = total
    for j in range(count):
        total = 0
        for k in range(SIDE):
            total += columns[j + k]
        out[j] = total * (1.0 / (SIDE * SIDE))


def guided_filter(const float[:, ::1] noisy, const float[:, ::1] guide, double flatness,
                  float[:, ::1] out):
    """In each window fit `noisy` as slope·guide + offset, and average the fits over each pixel.

    A window whose guide has a variance under `flatness` is flattened. The pictures are periodic.
    The moments are doubles, because a variance is a small difference of large terms.
    """
    cdef Py_ssize_t i, j, k, row, rows = noisy.shape[0], cols = noisy.shape[1]
    cdef Py_ssize_t stride = cols + 4 * REACH
    cdef Arena memory = Arena()
    # Rings of SIDE rows: guide, noisy, guide², their product, slope and offset.
    cdef double* rings = <double*>memory.zeros(6 * SIDE + 5, stride * sizeof(double))
    cdef double* means = rings + 6 * SIDE * stride
    cdef double* columns = means + 4 * stride
    cdef double* line
    cdef double slope
    cdef Py_ssize_t ring = SIDE * stride
    with nogil:
        for i in range(rows + 4 * REACH):
            row, line = (i + 2 * REACH * (rows - 1)) % rows, rings + i % SIDE * stride
            for j in range(cols):
                line[j + 2 * REACH], line[ring + j + 2 * REACH] = guide[row, j], noisy[row, j]
            for j in range(2 * REACH):
                for k in range(2):
                    line[k * ring + 2 * REACH - 1 - j] = line[k * ring + 2 * REACH - 1 - j + cols]
                    line[k * ring + 2 * REACH + cols + j] = line[k * ring + 2 * REACH + j]
            for j in range(stride):
                line[2 * ring + j], line[3 * ring + j] = line[j] * line[j], line[j] * line[ring + j]
            for k in range(4):
                box_mean(rings + k * ring, stride, columns, means + k * stride, cols + 2 * REACH)
            for j in range(cols + 2 * REACH):
                slope = ((means[3 * stride + j] - means[j] * means[stride + j])
                         / (means[2 * stride + j] - means[j] * means[j] + flatness))
                line[4 * ring + j], line[5 * ring + j] = slope, means[stride + j] - slope * means[j]
            row = i - 4 * REACH
            if row >= 0:
                for k in range(2):
                    box_mean(rings + (4 + k) * ring, stride, columns, means + k * stride, cols)
                for j in range(cols):
                    out[row, j] = means[j] * guide[row, j] + means[stride + j]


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
