"""Load rows of a grid as scalars, whatever type it holds, and gather statistics on the way."""

from fastgrid._convolve.stats cimport LaneStats, merged, new_lane_stats, observe
from fastgrid._convolve.tile cimport Tile
from fastgrid._runtime.buffer cimport Source, cell_at, convert_row, is_plain
from fastgrid._runtime.simd cimport (
    LANES,
    SINGLE,
    lane_max,
    load,
    load_doubles,
    prefetch,
    scalar,
    splat,
    store,
    vector,
)

cdef struct RowToLoad:
    const void* cells
    bint holds_doubles  # rather than scalars; a constant in each inlined copy
    Py_ssize_t count
    const char* next_row  # in the source, whose cells are `col_stride` bytes apart
    Py_ssize_t col_stride


cdef const scalar* read_row(const Source* source, Py_ssize_t row, Py_ssize_t col,
                            Py_ssize_t count, scalar* scratch) noexcept nogil:
    """Part of a row: where it lies if it holds scalars, and otherwise converted in `scratch`."""
    if is_plain(source, sizeof(scalar)):
        return <const scalar*>cell_at(&source.cells, row, col)
    if SINGLE:
        convert_row(source, row, col, count, <float*>scratch)
    else:
        convert_row(source, row, col, count, <double*>scratch)
    return scratch


cdef inline void load_row(const Tile* tile, Py_ssize_t row, scalar* out, LaneStats* lanes,
                          bint for_transform) noexcept nogil:
    """Copy the part of a row that the tile sees, with zeros for missing cells."""
    cdef const Source* source = &tile.source
    cdef RowToLoad given
    given.cells = cell_at(&source.cells, row, tile.seen.left)
    given.count = tile.seen.cols
    given.next_row = cell_at(&source.cells, row + 1, tile.seen.left)
    given.col_stride = source.cells.col_stride
    if SINGLE and is_plain(source, sizeof(double)):  # A copy of its own narrows them as it goes.
        given.holds_doubles = True
        copy_row(given, out, lanes, for_transform)
        return
    if not is_plain(source, sizeof(scalar)):
        given.cells = read_row(source, row, tile.seen.left, given.count, out)
    given.holds_doubles = False
    copy_row(given, out, lanes, for_transform)


cdef inline void copy_row(RowToLoad row, scalar* out, LaneStats* lanes,
                          bint for_transform) noexcept nogil:
    cdef LaneStats even = lanes[0], odd = new_lane_stats()  # two chains, to hide latency
    cdef vector last
    cdef Py_ssize_t j = 0
    if row.count < LANES:
        for j in range(row.count):
            out[j] = lane_max(observe(&even, splat(load_cell(row, j)), for_transform))
    else:
        # The last vector may overlap the one before, and is read first in case the copy is in
        # place. A cell that is counted twice only loosens the bound on the error.
        last = observe(&odd, load_cells(row, row.count - LANES), for_transform)
        while j + 2 * LANES < row.count:
            store(out + j, observe(&even, load_cells(row, j), for_transform))
            store(out + j + LANES, observe(&odd, load_cells(row, j + LANES), for_transform))
            if for_transform:  # Its rows are too short for the hardware to see the next one coming.
                prefetch(row.next_row + j * row.col_stride)
                if LANES >= 8:
                    prefetch(row.next_row + (j + LANES) * row.col_stride)
            j += 2 * LANES
        if j + LANES < row.count:
            store(out + j, observe(&even, load_cells(row, j), for_transform))
        store(out + row.count - LANES, last)
    lanes[0] = merged(even, odd)


cdef inline double load_cell(RowToLoad row, Py_ssize_t j) noexcept nogil:
    if row.holds_doubles:
        return (<const double*>row.cells)[j]
    return (<const scalar*>row.cells)[j]


cdef inline vector load_cells(RowToLoad row, Py_ssize_t j) noexcept nogil:
    if row.holds_doubles:
        return load_doubles(<const double*>row.cells + j)
    return load(<const scalar*>row.cells + j)
