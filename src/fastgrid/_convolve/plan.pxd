"""A plan says how one window of a grid is cut into tiles, and how threads share them."""

from libc.math cimport INFINITY

from fastgrid._convolve.tile cimport TRANSFORM, Tile
from fastgrid._runtime.buffer cimport Box, Tiling, tile_at, tile_count
from fastgrid._runtime.simd cimport fetch_add


cdef struct Plan:
    Tiling tiles
    Tile template  # what all tiles have in common, with the first thread's scratch
    int workers  # threads that each take whole tiles
    Py_ssize_t buffer_size, bits_size, spare_size  # of each one's scratch
    Py_ssize_t tiles_with_missing, tiles_with_infinity  # among the cells seen so far


cdef inline Py_ssize_t tile_cells(const Plan* plan) noexcept nogil:
    return plan.tiles.rows * plan.tiles.cols


cdef inline Py_ssize_t tile_for_turn(const Plan* plan, Py_ssize_t turn) noexcept nogil:
    """Deal out the tiles so that each thread tends to get a run of its own. Threads that worked
    side by side would fault in the same fresh pages."""
    cdef Py_ssize_t run = tile_count(plan.tiles) // plan.workers
    if turn >= run * plan.workers:
        return turn
    return (turn % plan.workers) * run + turn // plan.workers


cdef inline Box with_halo(const Tile* tile, Box box) noexcept nogil:
    """The cells that a box of outputs sees."""
    cdef Py_ssize_t row_halo = tile.offsets.row_reach
    cdef Py_ssize_t col_halo = tile.offsets.col_reach * tile.channels
    cdef Py_ssize_t top = max(box.top - row_halo, 0)
    cdef Py_ssize_t left = max(box.left - col_halo, 0)
    cdef Py_ssize_t bottom = min(box.top + box.rows + row_halo, tile.source.rows)
    cdef Py_ssize_t right = min(box.left + box.cols + col_halo, tile.source.cols)
    return Box(top, left, bottom - top, right - left)


cdef inline void open_tile(Tile* tile, const Plan* plan, Py_ssize_t index, int slot) noexcept nogil:
    """Make a tile ready for the thread in a slot. The caller then says where the results go."""
    tile[0] = plan.template
    tile.box = tile_at(plan.tiles, index)
    tile.seen = with_halo(tile, tile.box)
    tile.buffer += slot * plan.buffer_size
    tile.bits += slot * plan.bits_size
    if tile.method == TRANSFORM:
        tile.transform += slot
        tile.spare += slot * plan.spare_size


cdef inline void note_stats(Plan* plan, const Tile* tile) noexcept nogil:
    if tile.stats.missing:
        fetch_add(&plan.tiles_with_missing, 1)
    if tile.stats.peak == INFINITY:
        fetch_add(&plan.tiles_with_infinity, 1)


cdef inline int check_finite(const Plan* plan) except -1:
    if plan.tiles_with_infinity > 0:
        raise ValueError("grid holds infinity; use NaN for a missing cell")
    return 0


cdef inline void take_tiles_singly(Plan* plan) noexcept nogil:
    """From now on one thread asks for tiles, so the others may help inside each transform."""
    if plan.template.method == TRANSFORM:
        plan.template.workers *= plan.workers


cdef inline object transposed_window(window):
    """A window is (top, left, rows, cols), or None for the whole grid."""
    if window is None:
        return None
    top, left, rows, cols = window
    return left, top, cols, rows
