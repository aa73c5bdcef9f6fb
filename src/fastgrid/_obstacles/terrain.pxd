"""An obstacle map in the form that the searches read: one byte a cell, inside a border of walls.

The rows lie end to end, so a cell is one flat index. Its neighbours are 1 and `pitch` away, and the
border saves a search from testing for the edge of the map.

To "lay out" a cell is to fill in its byte from the caller's arrays. A search that may stay near its
start lays out only the patches of the map that it comes to.
"""

from libc.stdint cimport int64_t, uint8_t

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport BOOL, INT8, UINT8, Buffer, Source, cell_at

# What a cell's byte starts as. A search closes a cell by clearing its OPEN bits.
cdef enum Ground:
    WALL = 0
    FREE = 1
    OBSTACLE = 2

cdef enum:
    OPEN = FREE | OBSTACLE
    PATCH_ROW_BITS = 4  # A patch is 16 by 32 cells.
    PATCH_COL_BITS = 5

cdef enum PatchState:
    BLANK = 0
    LAID
    SURROUNDED  # It is laid out, and so are the patches around it.

cdef struct Position:
    int64_t row, col

cdef struct Map:
    uint8_t* ground
    Py_ssize_t rows, cols
    Py_ssize_t pitch  # cols + 1, as one wall both ends a row and starts the next
    const Source* obstacles
    const Source* walls  # or NULL
    uint8_t obstacle_ground  # what an obstacle is laid out as
    uint8_t* patches  # a PatchState for each
    Py_ssize_t patch_rows, patch_cols


cdef class Terrain:
    cdef Map map
    cdef Arena memory
    cdef Buffer obstacles, walls

    cdef int attach(self, Buffer obstacles, Buffer walls, Ground obstacle_ground) except -1
    cdef void lay_out(self) noexcept nogil
    cdef void forget_patches(self) noexcept nogil


cdef Terrain lazy_terrain(Buffer obstacles, Buffer walls)
cdef void surround_patch(const Map* map, Py_ssize_t patch_row, Py_ssize_t patch_col) noexcept nogil
cdef const uint8_t* converted_flags(const Source* source, Py_ssize_t row, Py_ssize_t col,
                                    Py_ssize_t count, uint8_t* scratch) noexcept nogil


cdef inline bint is_same(Position first, Position second) noexcept nogil:
    return first.row == second.row and first.col == second.col


cdef inline Py_ssize_t index_of(const Map* map, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    return (row + 1) * map.pitch + col


cdef inline uint8_t* ground_at(const Map* map, Position cell) noexcept nogil:
    return map.ground + index_of(map, cell.row, cell.col)


cdef inline void lay_around(const Map* map, Position cell) noexcept nogil:
    """Make sure that a cell of a lazy terrain, and its neighbours, are laid out."""
    cdef Py_ssize_t patch_row = cell.row >> PATCH_ROW_BITS
    cdef Py_ssize_t patch_col = cell.col >> PATCH_COL_BITS
    if map.patches[patch_row * map.patch_cols + patch_col] != SURROUNDED:
        surround_patch(map, patch_row, patch_col)


cdef inline const uint8_t* flags_of(const Source* source, Py_ssize_t row, Py_ssize_t col,
                                    Py_ssize_t count, uint8_t* scratch) noexcept nogil:
    """Part of a row of the caller's array, as bytes that are zero where its cells are zero."""
    if source.cells.col_stride == 1 and source.kind in (BOOL, INT8, UINT8):
        return <const uint8_t*>cell_at(&source.cells, row, col)
    return converted_flags(source, row, col, count, scratch)


cdef inline Ground given_ground(const Map* map, Position cell) noexcept nogil:
    """A cell's ground in the caller's arrays, whatever a search has laid out or closed."""
    cdef uint8_t scratch
    if map.walls != NULL and flags_of(map.walls, cell.row, cell.col, 1, &scratch)[0]:
        return WALL
    return OBSTACLE if flags_of(map.obstacles, cell.row, cell.col, 1, &scratch)[0] else FREE
