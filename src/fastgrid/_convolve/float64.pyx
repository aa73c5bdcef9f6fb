"""Sums and means under a stencil, locally accurate, and the best sites among them.

The parts are included rather than imported, because each is compiled for each SIMD level, and
again in float32 by float32.pyx.
"""

from libc.math cimport INFINITY, fabs

from fastgrid._convolve.stencil cimport Offsets, Stencil
from fastgrid._convolve.tile cimport Tile, TileKernel, in_bands
from fastgrid._runtime.buffer cimport PRESENCE, Buffer, Source, cell_at, is_plain, write_row
from fastgrid._runtime.simd cimport fetch_add, peek
from fastgrid._runtime.threads cimport Worker

include "fastgrid/_convolve/load.pxi"
include "fastgrid/_convolve/mean.pxi"
include "fastgrid/_convolve/slide.pxi"
include "fastgrid/_convolve/fft.pxi"
include "fastgrid/_convolve/overlap_save.pxi"
include "fastgrid/_convolve/bitplanes.pxi"
include "fastgrid/_convolve/direct.pxi"
include "fastgrid/_convolve/local_accuracy.pxi"
include "fastgrid/_convolve/plan.pxi"
include "fastgrid/_convolve/run.pxi"
include "fastgrid/_convolve/peaks.pxi"
include "fastgrid/_convolve/search.pxi"

cdef struct Output:
    Plan* plan
    Source target
    double* sums  # NULL if the target takes them as they are; else a tile for each worker
    double* weights  # for means: a tile for each worker
    Py_ssize_t overflowed  # tiles with a sum that is too large to take the mean of


cdef bint holds_infinity(const Tile* tile) noexcept nogil:
    cdef Py_ssize_t row, j
    for row in range(tile.box.rows):
        for j in range(tile.box.cols):
            if fabs(tile.out[row * tile.out_stride + j]) == INFINITY:
                return True
    return False


cdef void divide(Output* output, Tile* tile, Worker* worker) noexcept nogil:
    cdef Tile weights = tile[0]
    cdef Division division = Division(tile, NULL)
    if tile.error != tile.error and holds_infinity(tile):
        fetch_add(&output.overflowed, 1)
    if tile.stats.missing:
        weights.source.layer, weights.quadrants = PRESENCE, NULL
        weights.out = output.weights + worker.slot * tile_cells(output.plan)
        weights.out_stride = tile.box.cols
        sum_tile(&weights, worker)
        division.weights = &weights
    in_bands(divide_band, &division, tile, worker)


cdef void write_tile(void* job, Py_ssize_t turn, Worker* worker) noexcept nogil:
    cdef Output* output = <Output*>job
    cdef Plan* plan = output.plan
    cdef Tile tile
    open_tile(&tile, plan, tile_for_turn(plan, turn), worker.slot)
    cdef Py_ssize_t row, top = tile.box.top - plan.window.top
    cdef Py_ssize_t left = tile.box.left - plan.window.left
    if output.sums == NULL:
        tile.out = <double*>cell_at(&output.target.cells, top, left)
        tile.out_stride = output.target.cells.row_stride // <Py_ssize_t>sizeof(double)
    else:
        tile.out, tile.out_stride = output.sums + worker.slot * tile_cells(plan), tile.box.cols
    run_tile(plan, &tile, worker)
    if peek(worker.stop):
        return
    if tile.quadrants == NULL:
        blank_unseen(&tile, worker)
    else:
        divide(output, &tile, worker)
    for row in range(0 if output.sums == NULL else tile.box.rows):
        write_row(&output.target, top + row, left, tile.box.cols, tile.out + row * tile.out_stride)


def write(Buffer grid, Stencil stencil, Buffer out, bint mean, threads, window=None,
          bint may_slide=True):
    """Write the sums or the means of a window (top, left, rows, cols), by default the whole grid.

    `out` holds float64 or float32, in any layout. Return whether a cell was missing.
    """
    if stencil.suits_transpose(grid):
        grid, stencil, out = grid.transposed(), stencil.transposed(), out.transposed()
        window = window and (window[1], window[0], window[3], window[2])
    cdef Planner planner = Planner.__new__(Planner)
    cdef Plan* plan = &planner.plan
    cdef const Offsets* offsets = &stencil.offsets
    cdef Output output = Output(plan, out.source, NULL, NULL, 0)
    cdef double* quadrants
    planner.prepare(TileKernel(sum_tile, direct_size), grid, stencil, threads, window, may_slide)
    if not is_plain(&out.source):
        output.sums = planner.scalars(plan.workers * tile_cells(plan))
    if mean:
        quadrants = planner.scalars((offsets.row_reach + 1) * (offsets.col_reach + 1))
        with nogil:
            accumulate(offsets, quadrants)
        plan.template.quadrants = quadrants
        output.weights = planner.scalars(plan.workers * tile_cells(plan))
    planner.run(write_tile, &output)
    planner.check_finite()
    if output.overflowed:
        raise ValueError("a sum is too large for float64")
    return plan.missing > 0


cdef bint renew_budget(SiteState* search) noexcept nogil:
    """Each site may spend a tile's work. A cell passed over is higher by less than round-off."""
    search.budget = SPARE_SUMS + sums_per_tile(search.peaks.plan)
    return True


cdef class Exact(SiteSearch):
    """The search on locally accurate sums, which never gives up."""

    cdef Policy policy(self):
        return Policy(TileKernel(sum_tile, direct_size), TOLERANCE, 0, renew_budget)

    cdef double first_budget(self, Py_ssize_t count) except -1:
        self.check_finite()
        renew_budget(&self.search)
        return self.search.budget
