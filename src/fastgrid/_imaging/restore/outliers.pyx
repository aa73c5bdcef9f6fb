"""How far each pixel stands out from its neighbours."""

from fastgrid._runtime.buffer cimport FLOAT64, Buffer
from fastgrid._runtime.simd cimport LANES, load, nan_to_zero, splat, store, vector, vmax, vmin


def prominence(Buffer picture, double leeway, Buffer out):
    """How far each inner pixel lies beyond all but one of its eight neighbours, less `leeway`
    times the range of the middle six. One NaN among the neighbours is passed over, and with more
    nothing stands out. The width of `out` is a multiple of 8."""
    cdef Py_ssize_t i, j, k, stride = picture.source.cols, cols = out.source.cols
    cdef const double* pixels = <double*>picture.packed(FLOAT64)
    cdef double* heights = <double*>out.packed(FLOAT64)
    cdef vector value, known, highest, high, low, lowest
    cdef const double* corner
    with nogil:
        for i in range(out.source.rows):
            for j from 0 <= j < cols by LANES:
                corner = pixels + i * stride + j
                highest = high = splat(-1e300)
                lowest = low = splat(1e300)
                known = splat(0)
                for k in range(9):
                    if k != 4:
                        value = load(corner + k // 3 * stride + k % 3)
                        known += nan_to_zero(value * 0 + 1)
                        high, low = vmax(vmin(highest, value), high), vmin(vmax(lowest, value), low)
                        highest, lowest = vmax(value, highest), vmin(value, lowest)
                value = load(corner + stride + 1)
                value = vmax(value - high, low - value) - leeway * (high - low)
                store(heights + i * cols + j, vmin((known - 6) * 1e300, value))
