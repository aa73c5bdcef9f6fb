"""Bit planes: sets of a tile's cells or outputs, at one bit each.

A plane is laid out by rows, which are `pitch_of(tile)` words apart. Bit j of a row stands for
column j of the cells seen, or of the box in a plane of outputs.
"""

from libc.math cimport fabs
from libc.stdint cimport uint64_t

from fastgrid._convolve.tile cimport Tile
from fastgrid._runtime.simd cimport LANES, at_least, ceil_div, load, scalar, splat, vabs


cdef enum BitPlane:
    DILATED, DILATING, DILATING_TOO  # the result of `dilate`, and its scratch
    MARKS  # cells, for a moment
    NONZERO, INEXACT, POSTPONED  # see local_accuracy.pxi
    BIT_PLANES  # their number

cdef enum:
    DILATION_WORDS = 1024  # that are dilated together, so that they stay in L1


cdef inline Py_ssize_t pitch_of(const Tile* tile) noexcept nogil:
    """A row ends in spare bits, so that a shift of the whole plane cannot reach the next row."""
    return ceil_div(tile.seen.cols + tile.offsets.col_reach, 64)


cdef inline Py_ssize_t bit_plane_size(const Tile* tile) noexcept nogil:
    """In words. There are two to spare for each strip that `dilate` works on."""
    cdef Py_ssize_t words = (tile.seen.rows + 1) * pitch_of(tile)
    return words + 2 * (words // DILATION_WORDS + 1)


cdef inline uint64_t* bit_plane(const Tile* tile, BitPlane plane) noexcept nogil:
    """The word before the plane's first is spare."""
    return tile.bits + <int>plane * bit_plane_size(tile) + 1


cdef inline uint64_t mark_word(const scalar* values, Py_ssize_t count,
                               double least) noexcept nogil:
    """A bit for each value whose magnitude is at least `least`, among the first 64 of `count`."""
    cdef Py_ssize_t whole = count - count % LANES
    cdef uint64_t word = 0
    cdef Py_ssize_t j
    if count >= 64:  # The compiler unrolls the usual case.
        for j from 0 <= j < 64 by LANES:
            word |= <uint64_t>at_least(vabs(load(values + j)), splat(least)) << j
        return word
    for j from 0 <= j < whole by LANES:
        word |= <uint64_t>at_least(vabs(load(values + j)), splat(least)) << j
    for j in range(whole, count):
        word |= <uint64_t>(fabs(values[j]) >= least) << j
    return word


cdef inline void add_bits(uint64_t* out, const uint64_t* bits, Py_ssize_t words) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(words):
        out[k] |= bits[k]
