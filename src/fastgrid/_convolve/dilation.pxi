"""Find, exactly, which of a tile's outputs have some kind of cell under the stencil.

The cells of that kind are marked in a bit plane, which is then dilated by the stencil's shape, 64
cells at a time. This tells which sums are over nothing but missing cells, or nothing but zeros,
which a transform's round-off would hide.
"""

from libc.math cimport NAN
from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastgrid._convolve.bitplanes cimport (
    DILATED,
    DILATING,
    DILATING_TOO,
    DILATION_WORDS,
    MARKS,
    BitPlane,
    add_bits,
    bit_plane,
    mark_word,
    pitch_of,
)
from fastgrid._convolve.stencil cimport Offsets
from fastgrid._convolve.tile cimport (
    Tile,
    band_start,
    in_bands,
    left_halo,
    out_row,
    scratch_row,
    top_halo,
)
from fastgrid._runtime.simd cimport LANES, blend, ceil_div, load, scalar, splat, store, vector
from fastgrid._runtime.threads cimport Worker, interrupted, nested_for

cdef struct Marking:
    const Tile* tile
    double least
    uint64_t* marks

cdef struct Dilation:
    const Tile* tile
    const uint64_t* marks
    Py_ssize_t pitch
    Py_ssize_t strip_rows

cdef struct Strip:
    # Some rows of the box, in the columns of the cells seen.
    Py_ssize_t top, rows
    uint64_t* bits
    uint64_t* spare  # Both arrays have a word of zeros at each end.

cdef struct Filling:
    const Tile* tile
    const uint64_t* reached
    double value


cdef const uint64_t* mark(const Tile* tile, BitPlane plane, double least,
                          Worker* worker) noexcept nogil:
    """Fill a plane with a bit for each cell seen whose magnitude is at least `least`."""
    cdef Marking marking = Marking(tile, least, bit_plane(tile, plane))
    in_bands(mark_band, &marking, tile, worker)
    return marking.marks


cdef void mark_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Marking marking = (<Marking*>job)[0]
    cdef const Tile* tile = marking.tile
    cdef Py_ssize_t cols = tile.seen.cols
    cdef Py_ssize_t pitch = pitch_of(tile)
    cdef const scalar* cells
    cdef uint64_t* words
    cdef Py_ssize_t row, k
    for row in range(band_start(tile.seen.rows, band), band_start(tile.seen.rows, band + 1)):
        cells = read_row(&tile.source, tile.seen.top + row, tile.seen.left, cols,
                         scratch_row(tile, worker))
        words = marking.marks + row * pitch
        for k in range(pitch):
            if 64 * k < cols:
                words[k] = mark_word(cells + 64 * k, cols - 64 * k, marking.least)
            else:
                words[k] = 0


cdef const uint64_t* dilate(const Tile* tile, const uint64_t* marks, Worker* worker) noexcept nogil:
    """A plane with a bit for each output whose stencil holds a marked cell."""
    cdef Py_ssize_t pitch = pitch_of(tile)
    cdef Dilation dilation = Dilation(tile, marks, pitch, ceil_div(DILATION_WORDS, pitch))
    cdef Py_ssize_t strips = ceil_div(tile.box.rows, dilation.strip_rows)
    nested_for(dilate_strip, &dilation, strips, tile.workers, worker)
    return bit_plane(tile, DILATED)


cdef void dilate_strip(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Take in the marks under the stencil's widest row first, and its narrowest last.

    In between, everything so far is widened by the difference in the rows' widths. As in Horner's
    rule, each row is thus widened by its own width in the end.
    """
    cdef const Dilation* dilation = <Dilation*>job
    cdef const Offsets* offsets = dilation.tile.offsets
    cdef Strip strip = empty_strip(dilation, index)
    cdef Py_ssize_t i, next_width
    for i in range(offsets.row_reach + 1):
        add_marks(dilation, &strip, i)
        if i > 0:
            add_marks(dilation, &strip, -i)
        next_width = offsets.widths[i + 1] if i < offsets.row_reach else 0
        widen_strip(&strip, strip.rows * dilation.pitch, offsets.widths[i] - next_width)
        if i % 64 == 63 and interrupted(worker):
            break
    store_strip(dilation, &strip)


cdef inline Strip empty_strip(const Dilation* dilation, Py_ssize_t index) noexcept nogil:
    cdef const Tile* tile = dilation.tile
    cdef Strip strip
    strip.top = index * dilation.strip_rows
    strip.rows = min(dilation.strip_rows, tile.box.rows - strip.top)
    cdef Py_ssize_t start = strip.top * dilation.pitch + 2 * index
    cdef Py_ssize_t words = strip.rows * dilation.pitch
    strip.bits = bit_plane(tile, DILATING) + start
    strip.spare = bit_plane(tile, DILATING_TOO) + start
    memset(strip.bits - 1, 0, (words + 2) * sizeof(uint64_t))
    memset(strip.spare - 1, 0, (words + 2) * sizeof(uint64_t))
    return strip


cdef void add_marks(const Dilation* dilation, Strip* strip, Py_ssize_t offset) noexcept nogil:
    """Add to each row of a strip the marks that lie `offset` rows below it."""
    cdef Py_ssize_t shift = top_halo(dilation.tile) + strip.top + offset
    cdef Py_ssize_t begin = max(0, -shift)
    cdef Py_ssize_t end = min(strip.rows, dilation.tile.seen.rows - shift)
    cdef Py_ssize_t pitch = dilation.pitch
    if begin < end:
        add_bits(strip.bits + begin * pitch, dilation.marks + (begin + shift) * pitch,
                 (end - begin) * pitch)


cdef inline void widen_strip(Strip* strip, Py_ssize_t words, Py_ssize_t distance) noexcept nogil:
    """Spread each bit by a distance to either side, in steps that double."""
    cdef Py_ssize_t done = 0
    cdef int step
    while done < distance:
        step = min(distance - done, done + 1, 63)
        spread_bits(strip.bits, strip.spare, words, step)
        strip.bits, strip.spare = strip.spare, strip.bits
        done += step


cdef void spread_bits(const uint64_t* bits, uint64_t* out, Py_ssize_t words,
                      int step) noexcept nogil:
    """Keep each bit, and copy it `step` places to the left and to the right."""
    cdef uint64_t moved_right, moved_left
    cdef Py_ssize_t k
    for k in range(words):
        moved_right = (bits[k] << step) | (bits[k - 1] >> (64 - step))
        moved_left = (bits[k] >> step) | (bits[k + 1] << (64 - step))
        out[k] = bits[k] | moved_right | moved_left


cdef inline void store_strip(const Dilation* dilation, const Strip* strip) noexcept nogil:
    """Copy a strip to the result, shifted from the columns of the cells to those of the box."""
    cdef uint64_t* out = bit_plane(dilation.tile, DILATED) + strip.top * dilation.pitch
    cdef Py_ssize_t skipped = left_halo(dilation.tile) // 64
    cdef int shift = left_halo(dilation.tile) % 64
    cdef Py_ssize_t words = strip.rows * dilation.pitch - skipped
    cdef const uint64_t* bits = strip.bits + skipped
    cdef Py_ssize_t k
    for k in range(words):
        # The second shift is made in two steps, because C does not define one by 64.
        out[k] = (bits[k] >> shift) | (bits[k + 1] << 1 << (63 - shift))
    memset(out + words, 0, skipped * sizeof(uint64_t))


cdef const uint64_t* fill_unreached(const Tile* tile, const uint64_t* marks, double value,
                                    Worker* worker) noexcept nogil:
    """Give a value to each output whose stencil holds no marked cell. Return the others."""
    cdef Filling filling = Filling(tile, dilate(tile, marks, worker), value)
    in_bands(fill_band, &filling, tile, worker)
    return filling.reached


cdef void fill_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Filling* filling = <Filling*>job
    cdef const Tile* tile = filling.tile
    cdef Py_ssize_t pitch = pitch_of(tile)
    cdef vector value = splat(filling.value)
    cdef uint64_t reached
    cdef scalar* out
    cdef Py_ssize_t row, k, j, count, whole
    for row in range(band_start(tile.box.rows, band), band_start(tile.box.rows, band + 1)):
        for k in range(ceil_div(tile.box.cols, 64)):
            reached = filling.reached[row * pitch + k]
            if ~reached == 0:
                continue
            out = out_row(tile, row) + 64 * k
            count = min(tile.box.cols - 64 * k, 64)
            whole = count - count % LANES
            for j from 0 <= j < whole by LANES:
                store(out + j, blend(reached >> j, load(out + j), value))
            for j in range(whole, count):
                if not (reached >> j) & 1:
                    out[j] = filling.value


cdef void blank_empty_sums(const Tile* tile, Worker* worker) noexcept nogil:
    """Turn each sum over nothing but missing cells to NaN."""
    cdef Py_ssize_t row, j
    if not tile.stats.missing or tile.offsets.area == 0:
        return
    cdef bint has_data = tile.stats.lowest <= tile.stats.highest
    if has_data:
        fill_unreached(tile, mark(tile, MARKS, 0, worker), NAN, worker)
    else:
        for row in range(tile.box.rows):
            for j in range(tile.box.cols):
                out_row(tile, row)[j] = NAN
