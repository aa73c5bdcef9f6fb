"""Load rows of a tile, and gather their statistics on the way."""

from libc.math cimport INFINITY

from fastgrid._convolve.tile cimport Stats, Tile
from fastgrid._runtime.buffer cimport Source, cell_at, convert_row, is_plain
from fastgrid._runtime.simd cimport (
    LANES,
    SINGLE,
    lane_max,
    lane_sum,
    load,
    load_doubles,
    nan_to_zero,
    prefetch,
    scalar,
    splat,
    store,
    vector,
    vmax,
    vmin,
)

cdef struct LaneStats:
    # Running statistics, one set to a lane.
    vector lowest, highest, energy
    vector probe  # a plain sum, which a missing cell turns to NaN


cdef inline LaneStats new_lane_stats() noexcept nogil:
    return LaneStats(splat(INFINITY), splat(-INFINITY), splat(0), splat(0))


cdef inline Stats reduce_lanes(const LaneStats* lanes) noexcept nogil:
    cdef double probe = lane_sum(lanes.probe)
    cdef double lowest = -lane_max(-lanes.lowest), highest = lane_max(lanes.highest)
    return Stats(lowest, highest, max(highest, -lowest, 0), lane_sum(lanes.energy), probe != probe)


cdef inline LaneStats merged(LaneStats a, LaneStats b) noexcept nogil:
    return LaneStats(vmin(a.lowest, b.lowest), vmax(a.highest, b.highest), a.energy + b.energy,
                     a.probe + b.probe)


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


cdef inline vector observe(LaneStats* lanes, vector cells, bint transforming) noexcept nogil:
    lanes.probe += cells
    lanes.lowest, lanes.highest = vmin(cells, lanes.lowest), vmax(cells, lanes.highest)
    cells = nan_to_zero(cells)
    if transforming:
        lanes.energy += cells * cells
    return cells


cdef inline vector load_cells(const void* cells, Py_ssize_t j, bint doubles) noexcept nogil:
    return load_doubles(<const double*>cells + j) if doubles else load(<const scalar*>cells + j)


cdef inline void copy_row(const Tile* tile, Py_ssize_t row, const void* cells, bint doubles,
                          scalar* out, LaneStats* lanes, bint transforming) noexcept nogil:
    cdef Py_ssize_t j = 0, count = tile.seen.cols
    cdef LaneStats even = lanes[0], odd = new_lane_stats()  # two chains of dependent additions
    cdef vector last
    # A tile's rows are too short for the hardware to see the next one coming.
    cdef const char* coming = cell_at(&tile.source.cells, row + 1, tile.seen.left)
    cdef Py_ssize_t step = tile.source.cells.col_stride
    # The last vector may overlap the one before. Counting a cell twice only loosens the bound.
    if count < LANES:
        for j in range(count):
            last = splat((<const double*>cells)[j] if doubles else (<const scalar*>cells)[j])
            out[j] = lane_max(observe(&even, last, transforming))
    else:
        last = observe(&odd, load_cells(cells, count - LANES, doubles), transforming)
        while j + 2 * LANES < count:
            store(out + j, observe(&even, load_cells(cells, j, doubles), transforming))
            store(out + j + LANES,
                  observe(&odd, load_cells(cells, j + LANES, doubles), transforming))
            if transforming:
                prefetch(coming + j * step)
            if transforming and LANES >= 8:
                prefetch(coming + (j + LANES) * step)
            j += 2 * LANES
        if j + LANES < count:
            store(out + j, observe(&even, load_cells(cells, j, doubles), transforming))
        store(out + count - LANES, last)
    lanes[0] = merged(even, odd)


cdef inline void load_row(const Tile* tile, Py_ssize_t row, scalar* out, LaneStats* lanes,
                          bint transforming) noexcept nogil:
    """Copy the seen part of a row, with zeros for missing cells."""
    cdef const void* cells = cell_at(&tile.source.cells, row, tile.seen.left)
    if SINGLE and is_plain(&tile.source, sizeof(double)):
        copy_row(tile, row, cells, True, out, lanes, transforming)
        return
    if not is_plain(&tile.source, sizeof(scalar)):
        cells = read_row(&tile.source, row, tile.seen.left, tile.seen.cols, out)
    copy_row(tile, row, cells, False, out, lanes, transforming)
