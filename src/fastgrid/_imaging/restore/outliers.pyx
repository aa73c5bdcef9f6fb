"""How far each pixel stands out from its neighbours, by which picture.py finds stuck pixels."""

from fastgrid._runtime.buffer cimport FLOAT64, Buffer
from fastgrid._runtime.simd cimport LANES, load, nan_to_zero, splat, store, vector, vmax, vmin


def prominence(Buffer padded, double leeway, Buffer out):
    """Write how far each pixel lies outside its neighbours' range, less `leeway` times that range.

    The range leaves out the highest and the lowest of the eight, so that two stuck pixels do not
    hide each other. One NaN among them is passed over, and with more the result is not above 0.
    `padded` has one more pixel on every side than `out`, whose rows hold whole vectors.
    """
    cdef const double* pixels = <double*>padded.packed(FLOAT64)
    cdef double* heights = <double*>out.packed(FLOAT64)
    cdef Py_ssize_t i, j, pitch = padded.source.cols, cols = out.source.cols
    with nogil:
        for i in range(out.source.rows):
            for j from 0 <= j < cols by LANES:
                store(heights + i * cols + j, prominence_at(pixels + i * pitch + j, pitch, leeway))


cdef inline vector prominence_at(const double* corner, Py_ssize_t pitch,
                                 double leeway) noexcept nogil:
    """For LANES pixels, given the top left corner of the first one's 3×3 square."""
    cdef double huge = 1e300
    cdef vector highest = splat(-huge), second_highest = splat(-huge)
    cdef vector lowest = splat(huge), second_lowest = splat(huge)
    cdef vector value, known_count = splat(0)
    cdef Py_ssize_t k
    for k in range(9):
        if k != 4:
            value = load(corner + k // 3 * pitch + k % 3)
            known_count += nan_to_zero(value * 0 + 1)
            # vmax and vmin give their second argument if either is NaN, so NaN changes nothing.
            second_highest = vmax(vmin(highest, value), second_highest)
            second_lowest = vmin(vmax(lowest, value), second_lowest)
            highest = vmax(value, highest)
            lowest = vmin(value, lowest)
    value = load(corner + pitch + 1)
    cdef vector outside = vmax(value - second_highest, second_lowest - value)
    cdef vector ceiling = (known_count - 6) * huge  # It is above 0 only if seven are known.
    return vmin(ceiling, outside - leeway * (second_highest - second_lowest))
