"""Sums with uniform weights on the globe, by additions alone.

For one row of outputs, take its source rows in order of their widths, widest first, and keep their
running sum down each column. Once that holds all the rows of width m or more, its values m columns
to the left and to the right of an output belong to that output. So the cost is one pass for each
source row, and about one for each distinct width.

Unlike prefix sums, this never subtracts. The error of a sum therefore follows only the cells in its
own disk, and sums of whole numbers are exact.
"""

from libc.stdint cimport int32_t
from libc.stdlib cimport qsort

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport Box
from fastgrid._runtime.simd cimport LANES, LINE, load, round_up, store
from fastgrid._runtime.threads cimport Worker, interrupted
from fastgrid._sites.globe.sphere cimport Geometry, find_widths, shift_of
from fastgrid._sites.globe.view cimport Extremes, View, fill, outputs_reaching, padded, read_cells

cdef enum:
    TILE_ROWS = 32  # output rows, which share one reading of their source rows
    TURN_ROWS = 24  # source rows that an output row adds before the next, which finds them cached
    PLAIN_OFFSETS = 6  # More offsets than this at one width are summed by doubling.

cdef struct SourceRow:
    int32_t width, row

cdef struct UniformScratch:
    double* sums  # the result, whose stride is padded(the tile's columns)
    double* cells  # the source rows
    double* running  # a row of running sums for each output row
    double* doubled  # two rows for `add_offsets`
    Py_ssize_t stride  # of `running` and `doubled`
    SourceRow* sources  # a list for each output row, which ends with a width of -1
    Py_ssize_t list_size
    int32_t* widths

cdef struct Layout:
    # Where the cells that a tile reads on one side lie in the scratch.
    Box outputs  # those that reach this side
    Py_ssize_t halo  # The running sums pass the outputs by so many columns at each end.
    Box seen  # the cells that are read, in the grid's own columns
    Py_ssize_t seen_stride
    Py_ssize_t unseen  # the running sums that come before the first cell


cdef UniformScratch new_uniform_scratch(const Geometry* geometry, Py_ssize_t tile_cols,
                                        Py_ssize_t widest, Arena memory) except *:
    cdef Py_ssize_t height = 2 * geometry.reach + 1
    cdef Py_ssize_t seen_rows = min(TILE_ROWS + height, geometry.rows)
    cdef Py_ssize_t seen_cols = min(tile_cols + 2 * widest, geometry.cols)
    cdef UniformScratch scratch
    scratch.sums = <double*>memory.take(TILE_ROWS, padded(tile_cols) * sizeof(double))
    scratch.cells = <double*>memory.take(seen_rows, padded(seen_cols) * sizeof(double))
    scratch.stride = padded(tile_cols + 2 * widest)
    scratch.running = <double*>memory.zeros(TILE_ROWS, scratch.stride * sizeof(double))
    scratch.doubled = <double*>memory.zeros(2, scratch.stride * sizeof(double))
    scratch.list_size = height + 1
    scratch.sources = <SourceRow*>memory.take(TILE_ROWS * scratch.list_size, sizeof(SourceRow))
    scratch.widths = <int32_t*>memory.take(height, sizeof(int32_t))
    return scratch


cdef inline void add_row(double* total, const double* row, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    for j from 0 <= j < count by LANES:
        store(total + j, load(total + j) + load(row + j))


cdef inline void add_two_rows(double* total, const double* first, const double* second,
                              Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    for j from 0 <= j < count by LANES:
        store(total + j, load(total + j) + (load(first + j) + load(second + j)))


cdef void add_offsets(double* out, Py_ssize_t cols, const double* values, Py_ssize_t low,
                      Py_ssize_t high, const UniformScratch* scratch) noexcept nogil:
    """Add to each out[j] the values from `low` to `high` columns away from j, on both sides."""
    cols = round_up(cols, LANES)
    if low == 0:
        add_row(out, values, cols)
        low = 1

    # On each side, `count` terms are still to be added. They lie `size` apart, and each is the sum
    # of `size` values. Adding neighbouring terms together halves their count.
    cdef const double* west = values - high
    cdef const double* east = values + low
    cdef double* doubled_west = scratch.doubled
    cdef double* doubled_east = scratch.doubled + scratch.stride
    cdef Py_ssize_t count = high - low + 1
    cdef Py_ssize_t size = 1
    cdef Py_ssize_t j, k
    while count > PLAIN_OFFSETS:
        if count % 2:
            add_two_rows(out, west, east, cols)
            west += size
            east += size
        count //= 2
        for j from 0 <= j < cols + 2 * size * (count - 1) by LANES:
            store(doubled_west + j, load(west + j) + load(west + j + size))
            store(doubled_east + j, load(east + j) + load(east + j + size))
        west = doubled_west
        east = doubled_east
        size *= 2
    for k in range(count):
        add_two_rows(out, west + k * size, east + k * size, cols)


cdef inline const double* cells_of(const UniformScratch* scratch, const Layout* layout,
                                   SourceRow source) noexcept nogil:
    return scratch.cells + (source.row - layout.seen.top) * layout.seen_stride


cdef inline void take_turn(const UniformScratch* scratch, const Layout* layout, Py_ssize_t i,
                           Py_ssize_t first, double* out) noexcept nogil:
    """Add up to TURN_ROWS source rows for the tile's row i, from index `first` of its list."""
    cdef const SourceRow* sources = scratch.sources + i * scratch.list_size
    cdef Py_ssize_t alignment = -layout.unseen & (LINE - 1)  # puts the first cell on a cache line
    cdef double* running = scratch.running + i * scratch.stride + alignment
    cdef Py_ssize_t k = first, end = first + TURN_ROWS
    cdef int32_t width
    while k < end and sources[k].width >= 0:
        width = sources[k].width
        if k + 1 < end and sources[k + 1].width == width:  # Two rows can share a pass.
            add_two_rows(running + layout.unseen, cells_of(scratch, layout, sources[k]),
                         cells_of(scratch, layout, sources[k + 1]), layout.seen.cols)
            k += 2
        else:
            add_row(running + layout.unseen, cells_of(scratch, layout, sources[k]),
                    layout.seen.cols)
            k += 1
        if sources[k].width < width:
            add_offsets(out, layout.outputs.cols, running + layout.halo, sources[k].width + 1,
                        width, scratch)


cdef Py_ssize_t list_sources(const Geometry* geometry, Box tile, int side,
                             const UniformScratch* scratch) noexcept nogil:
    """List the source rows of each of a tile's rows, unsorted. Return their greatest width."""
    cdef Py_ssize_t height = 2 * geometry.reach + 1
    cdef Py_ssize_t i, k, widest = -1
    cdef SourceRow* sources
    for i in range(tile.rows):
        widest = max(widest, find_widths(geometry, tile.top + i, side, scratch.widths))
        sources = scratch.sources + i * scratch.list_size
        for k in range(height):
            sources[k] = SourceRow(scratch.widths[k], tile.top + i - geometry.reach + k)
        sources[height].width = -1
    return widest


cdef int widest_first(const void* first, const void* second) noexcept nogil:
    """Equal widths go in the order of their rows, so that every qsort agrees."""
    cdef const SourceRow* a = <const SourceRow*>first
    cdef const SourceRow* b = <const SourceRow*>second
    if a.width != b.width:
        return b.width - a.width
    return a.row - b.row


cdef Layout layout_of(const Geometry* geometry, Box outputs, int side,
                      Py_ssize_t halo) noexcept nogil:
    cdef Py_ssize_t start = outputs.left - halo - shift_of(geometry, side)  # of the running sums
    cdef Py_ssize_t left = max(start, 0)
    cdef Py_ssize_t right = min(start + outputs.cols + 2 * halo, geometry.cols)
    cdef Py_ssize_t top = max(outputs.top - geometry.reach, 0)
    cdef Py_ssize_t bottom = min(outputs.top + outputs.rows + geometry.reach, geometry.rows)
    cdef Box seen = Box(top, left, bottom - top, right - left)
    return Layout(outputs, halo, seen, padded(seen.cols), left - start)


cdef void add_side(const View* view, Box tile, int side, const UniformScratch* scratch,
                   Extremes* extremes, Worker* worker) noexcept nogil:
    cdef const Geometry* geometry = view.geometry
    cdef Py_ssize_t widest = list_sources(geometry, tile, side, scratch)
    cdef Box outputs = outputs_reaching(geometry, tile, side, widest)
    if outputs.cols == 0:
        return

    cdef Layout layout = layout_of(geometry, outputs, side, widest)
    cdef Py_ssize_t height = 2 * geometry.reach + 1
    cdef Py_ssize_t i, first
    for i in range(layout.seen.rows):
        read_cells(view, layout.seen.top + i, layout.seen.left, layout.seen.cols,
                   scratch.cells + i * layout.seen_stride, extremes)
    for i in range(tile.rows):
        qsort(scratch.sources + i * scratch.list_size, height, sizeof(SourceRow), widest_first)
        fill(scratch.running + i * scratch.stride, scratch.stride, -0.0)

    cdef double* out = scratch.sums + (outputs.left - tile.left)
    for first from 0 <= first < height by TURN_ROWS:
        for i in range(tile.rows):
            take_turn(scratch, &layout, i, first, out + i * padded(tile.cols))
        if interrupted(worker):
            return


cdef void sum_uniformly(const View* view, Box tile, const UniformScratch* scratch,
                        Extremes* extremes, Worker* worker) noexcept nogil:
    """Write a tile's sums to `scratch.sums`, with -0.0 where a whole disk is missing."""
    cdef int side
    fill(scratch.sums, tile.rows * padded(tile.cols), -0.0)
    for side in range(view.geometry.sides):
        add_side(view, tile, side, scratch, extremes, worker)
