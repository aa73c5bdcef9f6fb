"""Lay out an obstacle map for searching."""

from libc.string cimport memset

from fastgrid._runtime.buffer cimport Buffer, read_doubles

from fastgrid._limits import MAX_CELLS, MAX_MAP_SIDE

cdef enum:
    STRIP = 1024  # cells that are converted at a time


def check_size(rows, cols):
    if (rows + 2) * (cols + 1) > MAX_CELLS or max(rows, cols) >= MAX_MAP_SIDE:
        raise ValueError(
            f"a map of {rows:,} by {cols:,} is past the limit of {MAX_CELLS:,} cells, "
            f"border included, and {MAX_MAP_SIDE:,} a side"
        )


cdef const uint8_t* converted_flags(const Source* source, Py_ssize_t row, Py_ssize_t col,
                                    Py_ssize_t count, uint8_t* scratch) noexcept nogil:
    cdef double[STRIP] converted
    cdef const double* values = read_doubles(source, row, col, count, converted)
    cdef Py_ssize_t j
    for j in range(count):
        scratch[j] = values[j] != 0
    return scratch


cdef void lay_box(const Map* map, Box box) noexcept nogil:
    """Lay some cells, and the border beside them."""
    cdef uint8_t[STRIP] scratch
    cdef const uint8_t* flags
    cdef uint8_t* ground
    cdef uint8_t blocked = map.blocked
    cdef Py_ssize_t row, col, j, count, right = box.left + box.cols
    for row in range(box.top, box.top + box.rows):
        for col from box.left <= col < right by STRIP:
            ground, count = map.ground + index_of(map, row, col), min(right - col,
                                                                      <Py_ssize_t>STRIP)
            flags = flags_of(map.obstacles, row, col, count, scratch)
            for j in range(count):
                ground[j] = blocked if flags[j] else <uint8_t>FREE
            if map.walls != NULL:
                flags = flags_of(map.walls, row, col, count, scratch)
                for j in range(count):
                    ground[j] = <uint8_t>CLOSED if flags[j] else ground[j]
        if box.left == 0:
            map.ground[index_of(map, row, -1)] = CLOSED
        if right == map.cols:
            map.ground[index_of(map, row, right)] = CLOSED
    if box.top == 0:
        memset(map.ground + index_of(map, -1, box.left - 1), CLOSED, box.cols + 2)
    if box.top + box.rows == map.rows:
        memset(map.ground + index_of(map, map.rows, box.left - 1), CLOSED, box.cols + 2)


cdef void lay_around(const Map* map, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    cdef Py_ssize_t i, j, top, left, last_row = map.rows - 1 >> PATCH_ROW_BITS
    row, col = row >> PATCH_ROW_BITS, col >> PATCH_COL_BITS
    for i in range(max(row - 1, 0), min(row + 1, last_row) + 1):
        for j in range(max(col - 1, 0), min(col + 2, map.patch_cols)):
            if not map.patches[i * map.patch_cols + j]:
                map.patches[i * map.patch_cols + j] = LAID
                top, left = i << PATCH_ROW_BITS, j << PATCH_COL_BITS
                lay_box(map, Box(top, left, min(map.rows - top, 1 << PATCH_ROW_BITS),
                                 min(map.cols - left, 1 << PATCH_COL_BITS)))
    map.patches[row * map.patch_cols + col] = SURROUNDED


cdef class Terrain:
    """A map that a search uses up. `treat` may turn every obstacle "free" or "closed".

    Unless it is `whole`, the search lays out what it needs.
    """

    def __init__(self, Buffer obstacles, Buffer walls=None, treat=None, bint whole=True):
        cdef Map* map = &self.map
        map.rows, map.cols = obstacles.source.rows, obstacles.source.cols
        check_size(map.rows, map.cols)
        self.obstacles, self.walls, self.memory = obstacles, walls, Arena()
        map.obstacles, map.walls = &obstacles.source, NULL if walls is None else &walls.source
        map.blocked = OBSTACLE if treat is None else FREE if treat == "free" else CLOSED
        map.pitch, map.patch_cols = map.cols + 1, (map.cols - 1 >> PATCH_COL_BITS) + 1
        cdef Py_ssize_t size = (map.rows + 2) * map.pitch + 1  # with a corner before the first row
        map.ground = <uint8_t*>self.memory.take(size, 1) + 1
        if whole:
            with nogil:
                self.lay_out()
        else:
            map.patches = <uint8_t*>self.memory.take((map.rows >> PATCH_ROW_BITS) + 1,
                                                     map.patch_cols)

    cdef void lay_out(self) noexcept nogil:
        lay_box(&self.map, Box(0, 0, self.map.rows, self.map.cols))

    cdef void forget(self) noexcept nogil:
        """Let a search start afresh."""
        memset(self.map.patches, 0, ((self.map.rows >> PATCH_ROW_BITS) + 1) * self.map.patch_cols)
