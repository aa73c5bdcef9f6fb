"""An obstacle map as one byte a cell, with flat indices and a closed border."""

from libc.stdint cimport int64_t, uint8_t

from fastgrid._runtime.buffer cimport BOOL, INT8, UINT8, Box, Buffer, Source, cell_at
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

cdef struct Position:
    int64_t row, col

cdef struct Map:
    uint8_t* ground
    Py_ssize_t rows, cols
    Py_ssize_t pitch  # cols + 1: one closed cell ends a row and starts the next
    const Source* obstacles
    const Source* walls  # or NULL
    uint8_t blocked  # what an obstacle becomes
    uint8_t* patches
    Py_ssize_t patch_cols


cdef class Terrain:
    cdef Map map
    cdef Arena memory
    cdef Buffer obstacles, walls

    cdef void lay_out(self) noexcept nogil
    cdef void forget(self) noexcept nogil


cdef void lay_around(const Map* map, Py_ssize_t row, Py_ssize_t col) noexcept nogil


cdef const uint8_t* converted_flags(const Source* source, Py_ssize_t row, Py_ssize_t col,
                                    Py_ssize_t count, uint8_t* scratch) noexcept nogil


cdef inline const uint8_t* flags_of(const Source* source, Py_ssize_t row, Py_ssize_t col,
                                    Py_ssize_t count, uint8_t* scratch) noexcept nogil:
    """Bytes that are not zero where some cells of a row are not."""
    if source.cells.col_stride == 1 and source.kind in (BOOL, INT8, UINT8):
        return <const uint8_t*>cell_at(&source.cells, row, col)
    return converted_flags(source, row, col, count, scratch)


cdef inline Ground given_ground(const Map* map, Position cell) noexcept nogil:
    """As the caller's arrays have it, whatever a search has laid out or closed."""
    cdef uint8_t scratch
    if map.walls != NULL and flags_of(map.walls, cell.row, cell.col, 1, &scratch)[0]:
        return CLOSED
    return OBSTACLE if flags_of(map.obstacles, cell.row, cell.col, 1, &scratch)[0] else FREE


cdef inline Py_ssize_t index_of(const Map* map, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    return (row + 1) * map.pitch + col


cdef inline void ensure_around(const Map* map, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    """Make a cell and its neighbours ready to be read."""
    if map.patches[(row >> PATCH_ROW_BITS) * map.patch_cols + (col >> PATCH_COL_BITS)] < SURROUNDED:
        lay_around(map, row, col)
