"""Write the sums or the means of every tile to an array."""

from libc.math cimport INFINITY, fabs

from fastgrid._convolve.means cimport (
    Divisors,
    accumulate_weights,
    divisors_at,
    means_of,
    new_divisors,
)
from fastgrid._convolve.plan cimport (
    Plan,
    note_stats,
    open_tile,
    tile_cells,
    tile_for_turn,
    transposed_window,
)
from fastgrid._convolve.stats cimport Stats
from fastgrid._convolve.stencil cimport Offsets, Stencil
from fastgrid._convolve.tile cimport (
    Tile,
    band_start,
    in_bands,
    may_have_overflowed,
    out_row,
    scratch_row,
)
from fastgrid._runtime.buffer cimport (
    PRESENCE,
    Buffer,
    Source,
    cell_at,
    is_plain,
    tile_count,
    write_row,
)
from fastgrid._runtime.simd cimport (
    LANES,
    SINGLE,
    fetch_add,
    lane_max,
    load,
    peek,
    scalar,
    splat,
    store,
)
from fastgrid._runtime.threads cimport Worker, parallel_for

cdef struct Output:
    Plan* plan
    Source target
    bint is_staged  # whether results must be converted on their way to the target
    scalar* staging  # if so, a tile for each worker
    scalar* weights  # for means, a tile for each worker
    Py_ssize_t overflows  # tiles with a sum beyond the range of a scalar

cdef struct Division:
    const Tile* tile
    const Tile* weights  # If some cell is missing, its sums are the weights on cells with data.


cdef class Writer(Planner):
    cdef Output output

    cdef int write(self, Buffer grid, Stencil stencil, Buffer out, bint mean, threads, window,
                   int channels, bint may_slide) except -1:
        if channels == 1 and stencil.suits_transpose(grid):
            grid, stencil, out = grid.transposed(), stencil.transposed(), out.transposed()
            window = transposed_window(window)
        self.prepare(grid, stencil, threads, window, channels, may_slide)

        cdef Plan* plan = &self.plan
        self.output.plan = plan
        self.output.target = out.source
        self.output.is_staged = not is_plain(&out.source, sizeof(scalar))
        if self.output.is_staged:
            self.output.staging = self.scalars(plan.workers * tile_cells(plan))
        if mean:
            self.prepare_means()
        return parallel_for(write_tile, &self.output, tile_count(plan.tiles), plan.workers)

    cdef int prepare_means(self) except -1:
        cdef Plan* plan = &self.plan
        cdef const Offsets* offsets = plan.template.offsets
        cdef Py_ssize_t count = (offsets.row_reach + 1) * (offsets.col_reach + 1)
        cdef double* running = <double*>self.memory.take(count, sizeof(double))
        with nogil:
            accumulate_weights(offsets, running)
        plan.template.wants_means = True
        plan.template.running_weights = running
        self.output.weights = self.scalars(plan.workers * tile_cells(plan))
        return 0


cdef void write_tile(void* job, Py_ssize_t turn, Worker* worker) noexcept nogil:
    cdef Output* output = <Output*>job
    cdef Plan* plan = output.plan
    cdef Tile tile
    open_tile(&tile, plan, tile_for_turn(plan, turn), worker.slot)
    cdef Py_ssize_t top = tile.box.top - plan.tiles.area.top
    cdef Py_ssize_t left = tile.box.left - plan.tiles.area.left
    if output.is_staged:
        tile.out = output.staging + worker.slot * tile_cells(plan)
        tile.out_stride = tile.box.cols
    else:
        tile.out = <scalar*>cell_at(&output.target.cells, top, left)
        tile.out_stride = output.target.cells.row_stride // <Py_ssize_t>sizeof(scalar)

    sum_tile(&tile, worker)
    note_stats(plan, &tile)
    if peek(worker.stop):
        return
    # Only float64 repairs a tile that may have overflowed, so only its sums can be believed.
    if may_have_overflowed(&tile) and (SINGLE or holds_infinity(&tile)):
        fetch_add(&output.overflows, 1)
    if tile.wants_means:
        divide(output, &tile, worker)
    else:
        blank_empty_sums(&tile, worker)
    if output.is_staged:
        copy_out(&tile, &output.target, top, left)


cdef bint holds_infinity(const Tile* tile) noexcept nogil:
    cdef Py_ssize_t row, j
    for row in range(tile.box.rows):
        for j in range(tile.box.cols):
            if fabs(out_row(tile, row)[j]) == INFINITY:
                return True
    return False


cdef void copy_out(const Tile* tile, const Source* target, Py_ssize_t top,
                   Py_ssize_t left) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(tile.box.rows):
        if SINGLE:
            write_row(target, top + row, left, tile.box.cols, <float*>out_row(tile, row))
        else:
            write_row(target, top + row, left, tile.box.cols, <double*>out_row(tile, row))


cdef void divide(const Output* output, const Tile* tile, Worker* worker) noexcept nogil:
    """Turn what are still sums into means."""
    cdef Tile weights = tile[0]
    if tile.stats.missing:
        weights.source.layer = PRESENCE
        weights.wants_means = False
        weights.out = output.weights + worker.slot * tile_cells(output.plan)
        weights.out_stride = tile.box.cols
        sum_tile(&weights, worker)
    cdef Division division = Division(tile, &weights)
    in_bands(divide_band, &division, tile, worker)


cdef void divide_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Tile* tile = (<Division*>job).tile
    cdef const Tile* weights = (<Division*>job).weights
    cdef Stats stats = tile.stats
    cdef Divisors inside_grid = new_divisors(scratch_row(tile, worker))
    cdef Py_ssize_t whole = tile.box.cols - tile.box.cols % LANES
    cdef Py_ssize_t first_row = max(band_start(tile.box.rows, band), tile.mean_rows)
    cdef const scalar* divisors
    cdef scalar* out
    cdef Py_ssize_t row, j
    for row in range(first_row, band_start(tile.box.rows, band + 1)):
        if stats.missing:
            divisors = out_row(weights, row)
        else:
            divisors = divisors_at(tile, row, &inside_grid)
        out = out_row(tile, row)
        for j from 0 <= j < whole by LANES:
            store(out + j, means_of(load(out + j), load(divisors + j), &stats))
        for j in range(whole, tile.box.cols):
            out[j] = lane_max(means_of(splat(out[j]), splat(divisors[j]), &stats))
