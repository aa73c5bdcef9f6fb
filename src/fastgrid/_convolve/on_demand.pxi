"""The engine's side of on_demand.pxd, which says what each function does."""

from libc.math cimport NAN

from fastgrid._convolve.on_demand cimport Engine, TileReport, TileRequest, capsule_of
from fastgrid._convolve.plan cimport Plan, note_stats, open_tile
from fastgrid._convolve.scan cimport first_from, largest
from fastgrid._convolve.stencil cimport Stencil
from fastgrid._convolve.tile cimport Tile, band_start, in_bands, out_row, scratch_row
from fastgrid._runtime.buffer cimport Buffer, Source
from fastgrid._runtime.simd cimport (
    LANES,
    at_least,
    first_lanes,
    load,
    scalar,
    splat,
    store,
    store_first,
)
from fastgrid._runtime.threads cimport Worker

cdef struct Masking:
    const Tile* tile
    const Source* mask


cdef class SumsOnDemand(Planner):
    """A stencil laid over a window of a grid. Nothing is summed until a tile is asked for."""

    cdef Engine engine

    def __init__(self, Buffer grid, Stencil stencil, threads, window):
        self.prepare(grid, stencil, threads, window, 1, True)
        self.engine = Engine(&self.plan, sizeof(scalar), relative_error(), sum_requested_tile,
                             largest_scalar, first_scalar_from, blank_scalars)

    def capsule(self):
        """The `Engine`, which lasts as long as this object."""
        return capsule_of(&self.engine)


cdef TileReport sum_requested_tile(Plan* plan, TileRequest request, Worker* worker) noexcept nogil:
    cdef Tile tile
    open_tile(&tile, plan, request.index, worker.slot)
    tile.out = <scalar*>request.sums
    tile.out_stride = plan.tiles.cols
    tile.wants_peaks = True
    tile.row_peaks = <scalar*>request.row_peaks
    sum_tile(&tile, worker)
    note_stats(plan, &tile)

    cdef Masking masking = Masking(&tile, request.mask)
    if request.mask != NULL:
        blank_empty_sums(&tile, worker)
    if request.mask != NULL or tile.stats.missing or tile.was_repaired:
        in_bands(mask_band, &masking, &tile, worker)
    return TileReport(tile.error, tile.stats.lowest < 0)


cdef void mask_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    """Turn the sums that are not wanted to NaN, and find the peaks of the rows again."""
    cdef const Tile* tile = (<Masking*>job).tile
    cdef const Source* mask = (<Masking*>job).mask
    cdef Py_ssize_t count = tile.box.cols
    cdef scalar* scratch = scratch_row(tile, worker)
    cdef const scalar* cells
    cdef scalar* sums
    cdef Py_ssize_t row, j
    for row in range(band_start(tile.box.rows, band), band_start(tile.box.rows, band + 1)):
        sums = out_row(tile, row)
        if mask != NULL:
            cells = read_row(mask, tile.box.top + row, tile.box.left, count, scratch)
            for j in range(count):
                sums[j] = sums[j] if cells[j] != 0 else NAN
        elif tile.stats.missing:
            cells = read_row(&tile.source, tile.box.top + row, tile.box.left, count, scratch)
            for j in range(count):
                sums[j] = sums[j] if cells[j] == cells[j] else NAN
        tile.row_peaks[row] = largest(sums, count)


cdef double largest_scalar(const void* values, Py_ssize_t count) noexcept nogil:
    return largest(<const scalar*>values, count)


cdef Py_ssize_t first_scalar_from(const void* values, Py_ssize_t start, Py_ssize_t count,
                                  double floor) noexcept nogil:
    return first_from(<const scalar*>values, start, count, floor)


cdef bint blank_scalars(void* start, Py_ssize_t count, double floor) noexcept nogil:
    cdef scalar* values = <scalar*>start
    cdef Py_ssize_t rest = count % LANES
    cdef Py_ssize_t whole = count - rest
    cdef unsigned found = 0
    cdef Py_ssize_t j
    for j from 0 <= j < whole by LANES:
        found |= at_least(load(values + j), splat(floor))
        store(values + j, splat(NAN))
    if rest > 0:
        found |= at_least(load(values + whole), splat(floor)) & first_lanes(rest)
        store_first(values + whole, splat(NAN), rest)
    return found != 0
