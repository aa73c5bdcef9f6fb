"""A tile: one box of outputs, the cells that it sees, and the scratch that one worker needs."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastgrid._convolve.stencil cimport Offsets
from fastgrid._runtime.buffer cimport Box, Source
from fastgrid._runtime.simd cimport scalar
from fastgrid._runtime.threads cimport Task, Worker, nested_for


cdef enum:
    BORDER = 32  # a transformed tile's buffer has room for the cells seen and this many more a side
    BANDS = 16  # pieces of a pass that threads share; fixed, so that no result depends on them

cdef struct Stats:
    double lowest, highest  # of the cells with data
    double peak  # the largest magnitude
    double energy  # the sum of squares, if the tile was transformed
    bint missing

cdef struct Tile:
    Source source
    const Offsets* offsets
    void* transform  # NULL if the table slides
    int channels  # side by side in each row of the source; more than one only if the table slides
    int workers  # threads inside this tile
    Box box, seen
    scalar* out
    Py_ssize_t out_stride
    scalar* peaks  # NULL, or room for the largest sum of each row; NULL again if repairs spoil them
    const double* quadrants  # NULL for sums; for means, the weight within each pair of offsets
    double rounder  # added to each sum and taken away, to round it to a whole number; or 0
    double weight_ceiling  # weights from this up are left out of the transform, unless it is 0
    Py_ssize_t divided  # rows of `out` that are means already

    Stats stats  # of the cells seen
    double error  # a bound on the round-off in any output

    scalar* buffer  # the ring of rows, or the transform's plane
    scalar* rows  # a row for each worker, `row_size` apart
    Py_ssize_t row_size
    uint64_t* bits  # the bit planes
    double* spare  # as much as the kernel asks for

cdef struct TileKernel:
    # Each number type has its own. `sum` writes a tile's sums, and sets its `stats` and `error`.
    void (*sum)(Tile* tile, Worker* worker) noexcept nogil
    Py_ssize_t (*spare_size)(const Tile* tile, int workers) noexcept nogil  # may be NULL


cdef inline scalar* scratch_row(const Tile* tile, const Worker* worker) noexcept nogil:
    return tile.rows + worker.slot * tile.row_size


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
