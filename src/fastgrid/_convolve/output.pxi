"""Write the sums or the means of every tile.

Needs bitplanes.pxi (blank_unseen); mean.pxi (accumulate, divide_band, Division); run.pxi
(open_tile, Plan, Planner, run_tile, tile_cells, tile_for_turn).
"""

from libc.math cimport INFINITY, fabs

from fastgrid._convolve.stencil cimport Offsets, Stencil
from fastgrid._convolve.tile cimport Tile, TileKernel, in_bands
from fastgrid._runtime.buffer cimport PRESENCE, Buffer, Source, cell_at, is_plain, write_row
from fastgrid._runtime.simd cimport SINGLE, fetch_add, peek, scalar
from fastgrid._runtime.threads cimport Worker

cdef struct Output:
    Plan* plan
    Source target
    scalar* sums  # NULL if the target takes them as they are; else a tile for each worker
    scalar* weights  # for means: a tile for each worker
    Py_ssize_t overflowed  # tiles with a sum beyond the scalar's range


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
    if tile.stats.missing:
        weights.source.layer, weights.quadrants = PRESENCE, NULL
        weights.out = output.weights + worker.slot * tile_cells(output.plan)
        weights.out_stride = tile.box.cols
        output.plan.kernel.sum(&weights, worker)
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
        tile.out = <scalar*>cell_at(&output.target.cells, top, left)
        tile.out_stride = output.target.cells.row_stride // <Py_ssize_t>sizeof(scalar)
    else:
        tile.out, tile.out_stride = output.sums + worker.slot * tile_cells(plan), tile.box.cols
    run_tile(plan, &tile, worker)
    if peek(worker.stop):
        return
    if tile.error != tile.error and (SINGLE or holds_infinity(&tile)):
        fetch_add(&output.overflowed, 1)
    if tile.quadrants == NULL:
        blank_unseen(&tile, worker)
    else:
        divide(output, &tile, worker)
    for row in range(0 if output.sums == NULL else tile.box.rows):
        if SINGLE:
            write_row(&output.target, top + row, left, tile.box.cols,
                      <float*>tile.out + row * tile.out_stride)
        else:
            write_row(&output.target, top + row, left, tile.box.cols,
                      <double*>tile.out + row * tile.out_stride)


cdef class Writer(Planner):
    cdef Output output

    cdef int write(self, TileKernel kernel, Buffer grid, Stencil stencil, Buffer out, bint mean,
                   threads, window, bint may_slide, int channels) except -1:
        if channels == 1 and stencil.suits_transpose(grid):
            grid, stencil, out = grid.transposed(), stencil.transposed(), out.transposed()
            window = window and (window[1], window[0], window[3], window[2])
        cdef Plan* plan = &self.plan
        cdef const Offsets* offsets = &stencil.offsets
        cdef double* quadrants
        self.prepare(kernel, grid, stencil, threads, window, may_slide, channels)
        self.output = Output(plan, out.source, NULL, NULL, 0)
        if not is_plain(&out.source, sizeof(scalar)):
            self.output.sums = self.scalars(plan.workers * tile_cells(plan))
        if mean:
            quadrants = <double*>self.memory.take(offsets.row_reach + 1,
                                                  (offsets.col_reach + 1) * sizeof(double))
            with nogil:
                accumulate(offsets, quadrants)
            plan.template.quadrants = quadrants
            self.output.weights = self.scalars(plan.workers * tile_cells(plan))
        return self.run(write_tile, &self.output)
