"""A tile: one box of outputs, the cells that it sees, and the scratch that one worker needs."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastgrid._runtime.buffer cimport Box, Source, cell_at, convert_row, is_plain
from fastgrid._runtime.threads cimport Task, Worker, nested_for
from fastgrid._runtime.simd cimport (
    LANES,
    LINE,
    SCALAR_EPSILON,
    SCALAR_MAX,
    SCALAR_MIN,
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
    vabs,
    vector,
    vmax,
    vmin,
)
from fastgrid._core.stencil cimport Offsets

cdef double TOLERANCE = 1e-9  # of an exact output, against its own sum of |cell * weight|

cdef enum:
    MAX_LANES = 8
    BANDS = 16  # pieces of a pass that threads share; fixed, so that no result depends on them

cdef struct Survey:
    double peak  # the largest magnitude
    double energy  # the sum of squares, if the tile was transformed
    bint missing
    bint negative  # likewise

cdef struct Tile:
    Source source
    const Offsets* offsets
    void* transform  # NULL if the table slides
    int workers  # threads inside this tile
    Box box, seen
    scalar* out
    Py_ssize_t out_stride
    scalar* peaks  # NULL, or room for the largest sum of each row; NULL again if repairs spoil them
    const double* quadrants  # NULL for sums; for means, the weight within each pair of offsets
    Py_ssize_t divided  # rows of `out` that are means already

    Survey survey  # of the cells seen
    double error  # a bound on the round-off in any output

    scalar* buffer  # the ring of rows, or the transform's plane
    double* rows  # a row for each worker, `row_size` apart
    Py_ssize_t row_size
    uint64_t* bits  # the bit planes


cdef struct Gauge:
    # A Survey in the making, a lane at a time.
    vector peak, energy, lowest
    vector probe  # a plain sum, which a missing cell turns to NaN


cdef inline Gauge new_gauge() noexcept nogil:
    return Gauge(splat(0), splat(0), splat(0), splat(0))


cdef inline Survey read_gauge(const Gauge* gauge) noexcept nogil:
    cdef double probe = lane_sum(gauge.probe)
    return Survey(lane_max(gauge.peak), lane_sum(gauge.energy), probe != probe,
                  lane_max(-gauge.lowest) > 0)


cdef const double* read_row(const Source* source, Py_ssize_t row, Py_ssize_t col,
                            Py_ssize_t count, double* scratch) noexcept nogil:
    if is_plain(source):
        return <const double*>cell_at(&source.cells, row, col)
    convert_row(source, row, col, count, scratch)
    return scratch


cdef inline double* scratch_row(const Tile* tile, const Worker* worker) noexcept nogil:
    return tile.rows + worker.slot * tile.row_size


cdef inline vector take_in(Gauge* gauge, vector cells, bint transforming) noexcept nogil:
    gauge.probe += cells
    cells = nan_to_zero(cells)
    gauge.peak = vmax(gauge.peak, vabs(cells))
    if transforming:
        gauge.energy += cells * cells
        gauge.lowest = vmin(gauge.lowest, cells)
    return cells


cdef inline void load_row(const Tile* tile, Py_ssize_t row, double* scratch, scalar* out,
                          Gauge* gauge, bint transforming) noexcept nogil:
    """Copy the seen part of a row, with zeros for missing cells."""
    cdef Py_ssize_t j = 0, count = tile.seen.cols
    cdef const double* cells = read_row(&tile.source, row, tile.seen.left, count,
                                        scratch if SINGLE else <double*>out)
    cdef Gauge even = gauge[0], odd = new_gauge()  # two chains of dependent additions
    cdef vector last
    # A tile's rows are too short for the hardware to see the next one coming.
    cdef const char* coming = cell_at(&tile.source.cells, row + 1, tile.seen.left)
    cdef Py_ssize_t step = tile.source.cells.col_stride
    # Both ways may count a cell more than once, which only loosens a bound.
    if count < LANES:
        for j in range(count):
            out[j] = lane_max(take_in(&even, splat(cells[j]), transforming))
    else:
        last = take_in(&odd, load_doubles(cells + count - LANES), transforming)
        while j + 2 * LANES < count:
            store(out + j, take_in(&even, load_doubles(cells + j), transforming))
            store(out + j + LANES, take_in(&odd, load_doubles(cells + j + LANES), transforming))
            if transforming:
                prefetch(coming + j * step)
            if transforming and LANES == 8:
                prefetch(coming + (j + LANES) * step)
            j += 2 * LANES
        if j + LANES < count:
            store(out + j, take_in(&even, load_doubles(cells + j), transforming))
        store(out + count - LANES, last)
    gauge[0] = Gauge(vmax(even.peak, odd.peak), even.energy + odd.energy,
                     vmin(even.lowest, odd.lowest), even.probe + odd.probe)


cdef inline void clear(scalar* start, Py_ssize_t count) noexcept nogil:
    memset(start, 0, count * sizeof(scalar))


cdef inline Py_ssize_t band_start(Py_ssize_t count, Py_ssize_t band) noexcept nogil:
    return count * band // BANDS


cdef inline void in_bands(Task task, void* job, const Tile* tile, Worker* worker) noexcept nogil:
    cdef Py_ssize_t band
    if tile.workers > 1:
        nested_for(task, job, BANDS, tile.workers, worker)
    else:
        for band in range(BANDS):
            task(job, band, worker)
