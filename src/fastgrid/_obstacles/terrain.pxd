"""An obstacle map as one byte a cell, with flat indices and a closed border."""

from libc.stdint cimport int32_t, uint8_t

from fastgrid._runtime.buffer cimport Box, Buffer, Source
from fastgrid._runtime.arena cimport Arena


cdef enum Ground:
    CLOSED = 0
    FREE = 1
    OBSTACLE = 2

cdef enum:
    # A search that may stay near its start lays the map out in patches, of 16 by 32 cells.
    PATCH_ROW_BITS = 4
    PATCH_COL_BITS = 5
    LAID = 1
    SURROUNDED = 2  # its neighbours are laid too

cdef struct Map:
    uint8_t* ground
    Py_ssize_t rows, cols
    Py_ssize_t pitch  # cols + 1: one closed cell ends a row and starts the next
    const Source* obstacles
    const Source* walls  # or NULL
    uint8_t blocked  # what an obstacle becomes
    uint8_t* patches
    Py_ssize_t patch_cols
    int32_t* fewest  # NULL, or a count for each cell, which laying sets to the most there is


cdef class Terrain:
    cdef Map map
    cdef Arena memory
    cdef Buffer obstacles, walls

    cdef int lay_out(self) except -1
    cdef void forget(self) noexcept


cdef void lay_around(const Map* map, Py_ssize_t row, Py_ssize_t col) noexcept nogil


cdef inline Py_ssize_t index_of(const Map* map, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    return (row + 1) * map.pitch + col


cdef inline void ensure_around(const Map* map, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    """Make a cell and its neighbours ready to be read."""
    if map.patches[(row >> PATCH_ROW_BITS) * map.patch_cols + (col >> PATCH_COL_BITS)] < SURROUNDED:
        lay_around(map, row, col)
