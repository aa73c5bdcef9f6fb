"""Which of a tile's outputs have some kind of cell under the stencil, exactly, at a bit a cell.

Needs load.pxi (read_row).
"""

from libc.math cimport NAN, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastgrid._convolve.stencil cimport Offsets
from fastgrid._convolve.tile cimport Tile, band_start, in_bands, scratch_row
from fastgrid._runtime.buffer cimport Box
from fastgrid._runtime.simd cimport (
    LANES,
    at_least,
    blend,
    ceil_div,
    load,
    scalar,
    splat,
    store,
    vabs,
    vector,
)
from fastgrid._runtime.threads cimport Worker, interrupted, nested_for

cdef enum:
    # The bit planes: the three that `dilate` works in, and those that its callers fill.
    DILATED, SPARE, SECOND_SPARE, MARKS, NONZERO, INEXACT, PENDING, BIT_PLANES

cdef enum:
    BAND_WORDS = 1024  # that are dilated together, so that they stay in L1


cdef inline Py_ssize_t pitch_for(Py_ssize_t cols, const Offsets* offsets) noexcept nogil:
    """Words in a row. The spare bits keep rows apart when a plane is shifted as a whole."""
    return ceil_div(cols + offsets.col_reach, 64)


cdef inline Py_ssize_t bit_plane_size(const Box* seen, const Offsets* offsets) noexcept nogil:
    """With two words to spare for each band of `dilate`."""
    cdef Py_ssize_t words = (seen.rows + 1) * pitch_for(seen.cols, offsets)
    return words + 2 * (words // BAND_WORDS + 1)


cdef inline uint64_t* bit_plane(const Tile* tile, int index) noexcept nogil:
    return tile.bits + index * bit_plane_size(&tile.seen, tile.offsets) + 1


cdef inline uint64_t mark_word(const scalar* values, Py_ssize_t count,
                               double least) noexcept nogil:
    """A bit for each of up to 64 values whose magnitude is at least `least`."""
    cdef uint64_t word = 0
    cdef Py_ssize_t j, whole = count - count % LANES
    if count >= 64:
        for j from 0 <= j < 64 by LANES:
            word |= <uint64_t>at_least(vabs(load(values + j)), splat(least)) << j
        return word
    for j from 0 <= j < whole by LANES:
        word |= <uint64_t>at_least(vabs(load(values + j)), splat(least)) << j
    for j in range(whole, count):
        word |= <uint64_t>(fabs(values[j]) >= least) << j
    return word


cdef void dilate_rows(const uint64_t* bits, uint64_t* out, Py_ssize_t words,
                      int step) noexcept nogil:
    """Sideways. It reads the word before and the word after."""
    cdef Py_ssize_t k
    for k in range(words):
        out[k] = (bits[k] | bits[k] << step | bits[k - 1] >> (64 - step)
                  | bits[k] >> step | bits[k + 1] << (64 - step))


cdef void join(uint64_t* out, const uint64_t* bits, Py_ssize_t words) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(words):
        out[k] |= bits[k]


cdef struct Marking:
    const Tile* tile
    double least
    uint64_t* marks


cdef void mark_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Tile* tile = (<Marking*>job).tile
    cdef Py_ssize_t row, k, cols = tile.seen.cols, pitch = pitch_for(cols, tile.offsets)
    cdef uint64_t* marks = (<Marking*>job).marks
    cdef const scalar* cells
    for row in range(band_start(tile.seen.rows, band), band_start(tile.seen.rows, band + 1)):
        cells = read_row(&tile.source, tile.seen.top + row, tile.seen.left, cols,
                         scratch_row(tile, worker))
        for k in range(pitch):
            marks[row * pitch + k] = (
                mark_word(cells + 64 * k, cols - 64 * k, (<Marking*>job).least)
                if 64 * k < cols else 0
            )


cdef const uint64_t* mark(const Tile* tile, int plane, double least, Worker* worker) noexcept nogil:
    """A bit for each cell seen whose magnitude is `least` or more."""
    cdef Marking marking = Marking(tile, least, bit_plane(tile, plane))
    in_bands(mark_band, &marking, tile, worker)
    return marking.marks


cdef struct Dilation:
    const Tile* tile
    const uint64_t* marks
    Py_ssize_t pitch
    Py_ssize_t band_rows


cdef const uint64_t* dilate(const Tile* tile, const uint64_t* marks, Worker* worker) noexcept nogil:
    """A bit for each output whose stencil holds a marked cell."""
    cdef Py_ssize_t pitch = pitch_for(tile.seen.cols, tile.offsets)
    cdef Dilation job = Dilation(tile, marks, pitch, ceil_div(BAND_WORDS, pitch))
    nested_for(dilate_band, &job, ceil_div(tile.box.rows, job.band_rows), tile.workers, worker)
    return bit_plane(tile, DILATED)


cdef void dilate_band(void* argument, Py_ssize_t band, Worker* worker) noexcept nogil:
    """Like Horner's rule: take in the widest rows first, and dilate sideways as the rows narrow."""
    cdef const Dilation* job = <Dilation*>argument
    cdef const Tile* tile = job.tile
    cdef const Offsets* offsets = tile.offsets
    cdef Py_ssize_t first = band * job.band_rows, rows = min(job.band_rows, tile.box.rows - first)
    cdef Py_ssize_t top = tile.box.top - tile.seen.top + first
    cdef Py_ssize_t left = tile.box.left - tile.seen.left
    cdef Py_ssize_t pitch = job.pitch, words = rows * pitch
    cdef Py_ssize_t i, k, side, shift, begin, end, done, step, growth
    # Each band has its own part of two planes, with a word of zeros at each end.
    cdef uint64_t* reached = bit_plane(tile, SPARE) + first * pitch + 2 * band
    cdef uint64_t* spare = bit_plane(tile, SECOND_SPARE) + first * pitch + 2 * band
    memset(reached - 1, 0, (words + 2) * sizeof(uint64_t))
    memset(spare - 1, 0, (words + 2) * sizeof(uint64_t))
    for i in range(offsets.row_reach + 1):
        for side in range(2 if i else 1):
            shift = top + (i if side else -i)
            begin = max(0, -shift)
            end = min(rows, tile.seen.rows - shift)
            if begin < end:
                join(reached + begin * pitch, job.marks + (begin + shift) * pitch,
                     (end - begin) * pitch)
        growth = offsets.widths[i] - (offsets.widths[i + 1] if i < offsets.row_reach else 0)
        done = 0
        while done < growth:
            step = min(growth - done, done + 1, 63)
            dilate_rows(reached, spare, words, step)
            reached, spare = spare, reached
            done += step
        if i % 64 == 63 and interrupted(worker):
            break

    cdef uint64_t* out = bit_plane(tile, DILATED) + first * pitch
    cdef Py_ssize_t skipped = left // 64
    reached += skipped  # from the cells' columns to the outputs'
    for k in range(words - skipped):
        out[k] = reached[k] >> left % 64 | reached[k + 1] << 1 << (63 - left % 64)
    memset(out + words - skipped, 0, skipped * sizeof(uint64_t))


cdef struct Filling:
    const Tile* tile
    const uint64_t* reached
    double value


cdef void fill_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Filling* filling = <Filling*>job
    cdef const Tile* tile = filling.tile
    cdef Py_ssize_t row, k, j, count, pitch = pitch_for(tile.seen.cols, tile.offsets)
    cdef vector value = splat(filling.value)
    cdef uint64_t word
    cdef scalar* out
    for row in range(band_start(tile.box.rows, band), band_start(tile.box.rows, band + 1)):
        for k in range(ceil_div(tile.box.cols, 64)):
            word = filling.reached[row * pitch + k]
            if not ~word:
                continue
            out, count = tile.out + row * tile.out_stride + 64 * k, min(tile.box.cols - 64 * k, 64)
            for j from 0 <= j < count - LANES + 1 by LANES:
                store(out + j, blend(word >> j, load(out + j), value))
            for j in range(count - count % LANES, count):
                out[j] = out[j] if word >> j & 1 else filling.value


cdef const uint64_t* fill_unreached(const Tile* tile, const uint64_t* marks, double value,
                                    Worker* worker) noexcept nogil:
    """Give `value` to the outputs that `dilate` leaves out, and return its plane."""
    cdef Filling filling = Filling(tile, dilate(tile, marks, worker), value)
    in_bands(fill_band, &filling, tile, worker)
    return filling.reached


cdef inline void blank_unseen(const Tile* tile, Worker* worker) noexcept nogil:
    """A sum over nothing but missing cells is NaN."""
    if not (tile.stats.missing and tile.offsets.area):
        return
    cdef Py_ssize_t row, j
    if tile.stats.lowest <= tile.stats.highest:
        fill_unreached(tile, mark(tile, MARKS, 0, worker), NAN, worker)
        return
    for row in range(tile.box.rows):  # The tile saw no data at all.
        for j in range(tile.box.cols):
            tile.out[row * tile.out_stride + j] = NAN
