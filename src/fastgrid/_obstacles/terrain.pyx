"""Lay out an obstacle map for searching."""

from libc.string cimport memset

from fastgrid._runtime.buffer cimport BOOL, Buffer

from fastgrid._limits import MAX_CELLS, MAX_MAP_SIDE


def check_size(rows, cols):
    if (rows + 2) * (cols + 1) > MAX_CELLS or max(rows, cols) >= MAX_MAP_SIDE:
        raise ValueError(
            f"a map of {rows:,} by {cols:,} is past the limit of {MAX_CELLS:,} cells, "
            f"border included, and {MAX_MAP_SIDE:,} a side"
        )


cdef void lay_row(uint8_t* ground, Py_ssize_t cols, const uint8_t* obstacles,
                  const uint8_t* walls, uint8_t blocked) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(cols):
        ground[j] = blocked if obstacles[j] else <uint8_t>FREE
    if walls != NULL:
        for j in range(cols):
            ground[j] = <uint8_t>CLOSED if walls[j] else ground[j]
    ground[cols] = CLOSED


cdef class Terrain:
    """A map that a search uses up. `treat` may turn every obstacle "free" or "closed"."""

    def __init__(self, Buffer obstacles, Buffer walls=None, treat=None):
        cdef Py_ssize_t rows = obstacles.source.rows, cols = obstacles.source.cols
        check_size(rows, cols)
        self.obstacles, self.walls, self.memory = obstacles, walls, Arena()
        self.blocked = OBSTACLE if treat is None else FREE if treat == "free" else CLOSED
        self.map = Map(<uint8_t*>self.memory.take(rows + 2, cols + 1), rows, cols, cols + 1)
        self.lay_out()

    cdef int lay_out(self) except -1:
        cdef Py_ssize_t row, rows = self.map.rows, cols = self.map.cols
        cdef const uint8_t* blocks = <uint8_t*>self.obstacles.packed(BOOL)
        cdef uint8_t* bars = NULL if self.walls is None else <uint8_t*>self.walls.packed(BOOL)
        with nogil:
            memset(self.map.ground, CLOSED, cols + 1)
            memset(self.map.ground + index_of(&self.map, rows, 0), CLOSED, cols + 1)
            for row in range(rows):
                lay_row(self.map.ground + index_of(&self.map, row, 0), cols, blocks + row * cols,
                        NULL if bars == NULL else bars + row * cols, self.blocked)
        return 0
