"""A map's free cells as bits: along the rows, and again along the columns.

It is packed in tiles of 64 by 64 cells as a search reaches them. A ring of tiles with no free cell
lies around the map, so a scan needs no other test to end.
"""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

from fastgrid._obstacles.terrain cimport Map, Position, flags_of
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport Source
from fastgrid._runtime.simd cimport ceil_div, zero_bytes

cdef enum:
    WORD = 64
    WORD_BITS = 6

cdef enum Axis:
    ALONG_ROWS, ALONG_COLUMNS

# Rows or columns, from −WORD on. Word k of each line is followed by word k of the next.
cdef struct Lines:
    uint64_t* words
    Py_ssize_t count
    Py_ssize_t line_stride, word_stride  # in `is_packed`, for a tile's worth

cdef struct Bitmap:
    const Map* map
    Lines[2] lines  # by Axis
    uint64_t* closed  # laid out like the rows, for the search's own use
    uint8_t* is_packed  # for each tile


cdef int reserve_bitmap(Bitmap* bitmap, const Map* map, Arena memory) except -1:
    cdef Py_ssize_t down = ceil_div(map.rows, WORD) + 2
    cdef Py_ssize_t across = ceil_div(map.cols, WORD) + 2
    cdef Py_ssize_t size = down * across * WORD
    cdef uint64_t* words = <uint64_t*>memory.reserve(3 * size, sizeof(uint64_t))
    bitmap.map = map
    bitmap.lines[0] = Lines(words + (down + 1) * WORD, down * WORD, across, 1)
    bitmap.lines[1] = Lines(words + size + (across + 1) * WORD, across * WORD, 1, across)
    bitmap.closed = bitmap.lines[0].words + 2 * size
    bitmap.is_packed = <uint8_t*>memory.zeros(down * across, 1) + across + 1
    return 0


cdef inline uint64_t* word_at(const Bitmap* bitmap, int axis, Py_ssize_t line,
                              Py_ssize_t word) noexcept nogil:
    """The words before and after it, of the lines to either side, can be read too."""
    cdef const Lines* lines = &bitmap.lines[axis]
    cdef const uint8_t* is_packed = bitmap.is_packed + word * lines.word_stride
    if not (is_packed[(line - 1 >> WORD_BITS) * lines.line_stride]
            & is_packed[(line + 1 >> WORD_BITS) * lines.line_stride]):
        pack_beside(bitmap, axis, line, word)
    return lines.words + word * lines.count + line


cdef inline bint is_free(const Bitmap* bitmap, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    return word_at(bitmap, ALONG_ROWS, row, col >> WORD_BITS)[0] >> (col & WORD - 1) & 1


cdef inline uint64_t* closed_word(const Bitmap* bitmap, Py_ssize_t row,
                                  Py_ssize_t col) noexcept nogil:
    return bitmap.closed + (col >> WORD_BITS) * bitmap.lines[0].count + row


cdef inline uint64_t bit_of(Py_ssize_t place) noexcept nogil:
    return 1ULL << (place & WORD - 1)


cdef void set_free(const Bitmap* bitmap, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    word_at(bitmap, ALONG_ROWS, row, col >> WORD_BITS)[0] |= bit_of(col)
    word_at(bitmap, ALONG_COLUMNS, col, row >> WORD_BITS)[0] |= bit_of(row)


cdef int count_specks(const Bitmap* bitmap, Position cell) noexcept nogil:
    """The obstacles with four free neighbours, in a cell's tile."""
    cdef const uint64_t* rows = word_at(bitmap, ALONG_ROWS, cell.row, cell.col >> WORD_BITS)
    rows -= cell.row & WORD - 1
    cdef uint64_t specks
    cdef int i, count = 0
    for i in range(1, WORD - 1):
        specks = ~rows[i] & rows[i] << 1 & rows[i] >> 1 & rows[i - 1] & rows[i + 1]
        while specks:
            specks &= specks - 1
            count += 1
    return count


cdef void pack_beside(const Bitmap* bitmap, int axis, Py_ssize_t line,
                      Py_ssize_t word) noexcept nogil:
    cdef Py_ssize_t band
    for band in range(line - 1 >> WORD_BITS, (line + 1 >> WORD_BITS) + 1):
        if axis == ALONG_ROWS:
            pack_tile(bitmap, band, word)
        else:
            pack_tile(bitmap, word, band)


cdef void pack_tile(const Bitmap* bitmap, Py_ssize_t down, Py_ssize_t across) noexcept nogil:
    cdef uint8_t* is_packed = bitmap.is_packed + down * bitmap.lines[0].line_stride + across
    if is_packed[0]:
        return
    is_packed[0] = True
    cdef const Map* map = bitmap.map
    cdef Py_ssize_t i, top = down * WORD, left = across * WORD
    cdef Py_ssize_t count = min(map.cols - left, <Py_ssize_t>WORD)
    cdef uint64_t* rows = bitmap.lines[0].words + across * bitmap.lines[0].count + top
    cdef uint64_t* cols = bitmap.lines[1].words + down * bitmap.lines[1].count + left
    memset(closed_word(bitmap, top, left), 0, WORD * sizeof(uint64_t))
    memset(rows, 0, WORD * sizeof(uint64_t))
    memset(cols, 0, WORD * sizeof(uint64_t))
    if not (0 <= top < map.rows and 0 <= left < map.cols):
        return
    for i in range(min(map.rows - top, <Py_ssize_t>WORD)):
        rows[i] = zeros_of(map.obstacles, top + i, left, count)
        if map.walls != NULL:
            rows[i] &= zeros_of(map.walls, top + i, left, count)
    memcpy(cols, rows, WORD * sizeof(uint64_t))
    transpose_bits(cols)


cdef inline uint64_t zeros_of(const Source* source, Py_ssize_t row, Py_ssize_t col,
                              Py_ssize_t count) noexcept nogil:
    cdef uint8_t[WORD] scratch
    cdef const uint8_t* flags = flags_of(source, row, col, count, scratch)
    if count == WORD:
        return zero_bytes(flags)
    cdef uint8_t[WORD] padded
    memset(padded, 1, WORD)
    memcpy(padded, flags, count)
    return zero_bytes(padded)


cdef void transpose_bits(uint64_t* words) noexcept nogil:
    swap_blocks(words, 32, 0x00000000FFFFFFFFULL)
    swap_blocks(words, 16, 0x0000FFFF0000FFFFULL)
    swap_blocks(words, 8, 0x00FF00FF00FF00FFULL)
    swap_blocks(words, 4, 0x0F0F0F0F0F0F0F0FULL)
    swap_blocks(words, 2, 0x3333333333333333ULL)
    swap_blocks(words, 1, 0x5555555555555555ULL)


cdef inline void swap_blocks(uint64_t* words, int side, uint64_t left_blocks) noexcept nogil:
    """Swap the two blocks that are off the diagonal, in every square of twice their side."""
    cdef uint64_t differing
    cdef Py_ssize_t square, i
    for square in range(WORD // (2 * side)):
        for i in range(side):
            differing = (words[i] >> side ^ words[i + side]) & left_blocks
            words[i] ^= differing << side
            words[i + side] ^= differing
        words += 2 * side
