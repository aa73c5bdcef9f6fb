"""A map's free cells as bits, so that jump point search can scan 64 cells at a time.

There are two copies: one whose words run along the rows, and one whose words run along the columns.
A "line" is a row of the first or a column of the second, and a "place" is a position along it.

The bits are packed in tiles of 64 by 64 cells, each when a search first reads it. A ring of tiles
with no free cell lies around the map, so a scan needs no test for the edge.
"""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

from fastgrid._obstacles.terrain cimport Map, Position, flags_of
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport Source
from fastgrid._runtime.simd cimport ceil_div, highest_bit, lowest_bit, zero_bytes

cdef enum:
    WORD = 64  # cells in a word, and lines in a tile
    WORD_BITS = 6

cdef enum:  # the two axes
    ALONG_ROWS, ALONG_COLUMNS

cdef enum:  # the lines on either side of a scan, as bits
    LINE_BEFORE = 1
    LINE_AFTER = 2

# One copy. Word k of a line is words[k * count + line], so neighbouring lines lie side by side.
cdef struct Lines:
    uint64_t* words
    Py_ssize_t count  # of lines, with those of the ring
    Py_ssize_t line_stride, word_stride  # in `is_packed`, of the next 64 lines and of the next word

cdef struct Bitmap:
    const Map* map
    Lines[2] lines  # by axis
    uint64_t* closed  # a bit for each cell that the search has closed, arranged like the rows
    uint8_t* is_packed  # for each tile

# Where a scan stopped.
cdef struct Stop:
    Py_ssize_t steps
    bint is_free  # whether the cell there is
    int openings  # LINE_BEFORE and LINE_AFTER, for each that opens there


cdef int reserve_bitmap(Bitmap* bitmap, const Map* map, Arena memory) except -1:
    cdef Py_ssize_t tile_rows = ceil_div(map.rows, WORD) + 2
    cdef Py_ssize_t tile_cols = ceil_div(map.cols, WORD) + 2
    cdef Py_ssize_t rows = tile_rows * WORD
    cdef Py_ssize_t cols = tile_cols * WORD
    cdef Py_ssize_t size = tile_rows * tile_cols * WORD  # words in one copy
    cdef uint64_t* words = <uint64_t*>memory.reserve(3 * size, sizeof(uint64_t))
    bitmap.map = map
    # Each pointer skips the ring, so that the ring has the negative indices.
    bitmap.lines[ALONG_ROWS] = Lines(words + rows + WORD, rows, tile_cols, 1)
    bitmap.lines[ALONG_COLUMNS] = Lines(words + size + cols + WORD, cols, 1, tile_cols)
    bitmap.closed = words + 2 * size + rows + WORD
    bitmap.is_packed = <uint8_t*>memory.zeros(tile_rows * tile_cols, 1) + tile_cols + 1
    return 0


cdef inline Py_ssize_t line_of(Position cell, int axis) noexcept nogil:
    return cell.row if axis == ALONG_ROWS else cell.col


cdef inline Py_ssize_t place_of(Position cell, int axis) noexcept nogil:
    return cell.col if axis == ALONG_ROWS else cell.row


cdef inline uint64_t bit_of(Py_ssize_t place) noexcept nogil:
    return 1ULL << (place & (WORD - 1))


cdef inline uint64_t* word_at(const Bitmap* bitmap, int axis, Py_ssize_t line,
                              Py_ssize_t word) noexcept nogil:
    """The address of one word of a line. Indices −1 and 1 give that word of the lines beside it."""
    cdef const Lines* lines = &bitmap.lines[axis]
    cdef const uint8_t* is_packed = bitmap.is_packed + word * lines.word_stride
    cdef Py_ssize_t tile_before = (line - 1) >> WORD_BITS
    cdef Py_ssize_t tile_after = (line + 1) >> WORD_BITS
    if not (is_packed[tile_before * lines.line_stride] & is_packed[tile_after * lines.line_stride]):
        pack_beside(bitmap, axis, line, word)
    return lines.words + word * lines.count + line


cdef inline bint is_free(const Bitmap* bitmap, Position cell) noexcept nogil:
    cdef uint64_t word = word_at(bitmap, ALONG_ROWS, cell.row, cell.col >> WORD_BITS)[0]
    return (word & bit_of(cell.col)) != 0


cdef void set_free(const Bitmap* bitmap, Position cell) noexcept nogil:
    word_at(bitmap, ALONG_ROWS, cell.row, cell.col >> WORD_BITS)[0] |= bit_of(cell.col)
    word_at(bitmap, ALONG_COLUMNS, cell.col, cell.row >> WORD_BITS)[0] |= bit_of(cell.row)


cdef inline uint64_t* closed_word(const Bitmap* bitmap, Position cell) noexcept nogil:
    """The word that has a cell's closed bit. The cell's tile must have been packed."""
    return bitmap.closed + (cell.col >> WORD_BITS) * bitmap.lines[ALONG_ROWS].count + cell.row


cdef inline bint is_closed(const Bitmap* bitmap, Position cell) noexcept nogil:
    return (closed_word(bitmap, cell)[0] & bit_of(cell.col)) != 0


cdef inline void set_closed(const Bitmap* bitmap, Position cell) noexcept nogil:
    closed_word(bitmap, cell)[0] |= bit_of(cell.col)


cdef inline Stop scan(const Bitmap* bitmap, int axis, Py_ssize_t line, Py_ssize_t place, int step,
                      Py_ssize_t limit) noexcept nogil:
    """Go along a line from a place, by steps of 1 or −1, for at most `limit` steps.

    Stop at the first cell that is not free, or where one of the two lines beside it opens.
    """
    cdef Py_ssize_t word = place >> WORD_BITS
    cdef Py_ssize_t first_bit = 0 if step > 0 else WORD - 1  # by which the scan enters a word
    cdef uint64_t ahead = -2 * bit_of(place) if step > 0 else bit_of(place) - 1  # the bits past it
    cdef uint64_t stops, opens_before, opens_after
    cdef uint64_t last_before = 0, last_after = 0  # the previous words of the lines beside it
    cdef const uint64_t* words  # of the line before, this line and the line after
    while True:
        words = word_at(bitmap, axis, line, word) - 1
        opens_before = openings_of(words[0], last_before, step)
        opens_after = openings_of(words[2], last_after, step)
        stops = (~words[1] | opens_before | opens_after) & ahead
        if stops:
            break
        word += step
        if step * (word * WORD + first_bit - place) > limit:
            return Stop(steps=limit, is_free=True, openings=0)
        last_before, last_after = words[0], words[2]
        ahead = ~0ULL

    cdef int bit = lowest_bit(stops) if step > 0 else highest_bit(stops)
    cdef Py_ssize_t steps = step * (word * WORD + bit - place)
    if steps > limit:
        return Stop(steps=limit, is_free=True, openings=0)
    cdef int openings = LINE_BEFORE * ((opens_before >> bit) & 1)
    openings |= LINE_AFTER * ((opens_after >> bit) & 1)
    return Stop(steps=steps, is_free=(words[1] >> bit) & 1, openings=openings)


cdef inline uint64_t openings_of(uint64_t word, uint64_t last_word, int step) noexcept nogil:
    """The cells where a line opens: those that are free, and follow one that is not."""
    if step > 0:
        return word & ~((word << 1) | (last_word >> (WORD - 1)))
    return word & ~((word >> 1) | (last_word << (WORD - 1)))


cdef int count_specks(const Bitmap* bitmap, Position cell) noexcept nogil:
    """Count the specks in a cell's tile: the obstacles whose four neighbours are all free."""
    cdef const uint64_t* rows = word_at(bitmap, ALONG_ROWS, cell.row, cell.col >> WORD_BITS)
    rows -= cell.row & (WORD - 1)
    cdef uint64_t specks
    cdef int i, count = 0
    for i in range(1, WORD - 1):
        specks = ~rows[i] & (rows[i] << 1) & (rows[i] >> 1) & rows[i - 1] & rows[i + 1]
        while specks:
            specks &= specks - 1
            count += 1
    return count


cdef void pack_beside(const Bitmap* bitmap, int axis, Py_ssize_t line,
                      Py_ssize_t word) noexcept nogil:
    """Pack the one or two tiles that hold a word of a line, and of the lines beside it."""
    cdef Py_ssize_t tile
    for tile in range((line - 1) >> WORD_BITS, ((line + 1) >> WORD_BITS) + 1):
        if axis == ALONG_ROWS:
            pack_tile(bitmap, tile, word)
        else:
            pack_tile(bitmap, word, tile)


cdef void pack_tile(const Bitmap* bitmap, Py_ssize_t tile_row, Py_ssize_t tile_col) noexcept nogil:
    cdef const Map* map = bitmap.map
    cdef const Lines* by_rows = &bitmap.lines[ALONG_ROWS]
    cdef const Lines* by_cols = &bitmap.lines[ALONG_COLUMNS]
    cdef uint8_t* is_packed = bitmap.is_packed + tile_row * by_rows.line_stride + tile_col
    if is_packed[0]:
        return
    is_packed[0] = True

    cdef Py_ssize_t top = tile_row * WORD
    cdef Py_ssize_t left = tile_col * WORD
    cdef uint64_t* rows = by_rows.words + tile_col * by_rows.count + top
    cdef uint64_t* cols = by_cols.words + tile_row * by_cols.count + left
    memset(closed_word(bitmap, Position(top, left)), 0, WORD * sizeof(uint64_t))
    memset(rows, 0, WORD * sizeof(uint64_t))
    memset(cols, 0, WORD * sizeof(uint64_t))
    if not (0 <= top < map.rows and 0 <= left < map.cols):  # It is in the ring.
        return

    cdef Py_ssize_t i, width = min(map.cols - left, <Py_ssize_t>WORD)
    for i in range(min(map.rows - top, <Py_ssize_t>WORD)):
        rows[i] = zero_cells(map.obstacles, top + i, left, width)
        if map.walls != NULL:
            rows[i] &= zero_cells(map.walls, top + i, left, width)
    memcpy(cols, rows, WORD * sizeof(uint64_t))
    transpose_bits(cols)


cdef inline uint64_t zero_cells(const Source* source, Py_ssize_t row, Py_ssize_t col,
                                Py_ssize_t count) noexcept nogil:
    """A word with a bit for each of up to 64 cells of a row, which is set if the cell is zero."""
    cdef uint8_t[WORD] scratch
    cdef const uint8_t* flags = flags_of(source, row, col, count, scratch)
    if count == WORD:
        return zero_bytes(flags)
    cdef uint8_t[WORD] padded
    memset(padded, 1, WORD)
    memcpy(padded, flags, count)
    return zero_bytes(padded)


cdef void transpose_bits(uint64_t* words) noexcept nogil:
    """Transpose 64 by 64 bits in place, by swapping ever smaller blocks."""
    swap_blocks(words, 32, 0x00000000FFFFFFFFULL)
    swap_blocks(words, 16, 0x0000FFFF0000FFFFULL)
    swap_blocks(words, 8, 0x00FF00FF00FF00FFULL)
    swap_blocks(words, 4, 0x0F0F0F0F0F0F0F0FULL)
    swap_blocks(words, 2, 0x3333333333333333ULL)
    swap_blocks(words, 1, 0x5555555555555555ULL)


cdef inline void swap_blocks(uint64_t* words, int side, uint64_t left_blocks) noexcept nogil:
    """In every square of two by two blocks, swap the two blocks that are off the diagonal."""
    cdef uint64_t differing
    cdef Py_ssize_t _square, i
    for _square in range(WORD // (2 * side)):
        for i in range(side):
            differing = ((words[i] >> side) ^ words[i + side]) & left_blocks
            words[i] ^= differing << side
            words[i + side] ^= differing
        words += 2 * side
