"""An int32 for each cell of a map, which starts as 0. A row takes memory only once it is needed.

A search spreads from one cell, so the rows that it needs are consecutive. Like the map, the grid
has a border of one cell. A struct of zeros is an empty grid, and its owner must release it.
"""

from libc.stdint cimport int32_t
from libc.stdlib cimport calloc, free

from fastgrid._obstacles.queues cimport raise_memory_error
from fastgrid._obstacles.terrain cimport Map, Position

cdef struct LazyGrid:
    int32_t** rows  # Row r is rows[r + 1], because of the border.
    Py_ssize_t width  # with the border
    Py_ssize_t top, bottom  # The rows from `top` until `bottom` have memory.


cdef inline void* zeroed_memory(size_t count, size_t size) except NULL nogil:
    cdef void* block = calloc(count, size)
    if block == NULL:
        raise_memory_error()
    return block


cdef inline void release_grid(LazyGrid* grid) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(grid.top, grid.bottom):
        free(grid.rows[row + 1])
    free(grid.rows)


cdef inline int reset_grid(LazyGrid* grid, const Map* map, Py_ssize_t start_row) except -1 nogil:
    """Start afresh, for a search that spreads from `start_row`."""
    release_grid(grid)
    # The grid is valid before the allocation, so that it can still be released if that fails.
    grid[0] = LazyGrid(rows=NULL, width=map.cols + 2, top=start_row, bottom=start_row)
    grid.rows = <int32_t**>zeroed_memory(map.rows + 2, sizeof(int32_t*))
    return 0


cdef inline int allocate_row(LazyGrid* grid, Py_ssize_t row) except -1 nogil:
    grid.rows[row + 1] = <int32_t*>zeroed_memory(grid.width, sizeof(int32_t))
    return 0


cdef inline int allocate_around(LazyGrid* grid, Py_ssize_t row) except -1 nogil:
    """Make sure that a row has memory, and so have the two beside it."""
    while grid.top > row - 1:
        allocate_row(grid, grid.top - 1)
        grid.top -= 1
    while grid.bottom <= row + 1:
        allocate_row(grid, grid.bottom)
        grid.bottom += 1
    return 0


cdef inline int32_t* number_at(const LazyGrid* grid, Position cell) noexcept nogil:
    """The address of a cell's number. Its row must have memory."""
    return grid.rows[cell.row + 1] + cell.col + 1
