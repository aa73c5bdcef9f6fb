"""Sums and means under a stencil, locally accurate, and the best sites among them.

The parts are included rather than imported, because each is compiled for each SIMD level, and
again in float32 by screen.pyx.
"""

from fastgrid._runtime.buffer cimport PRESENCE

include "fastgrid/_core/tile.pxi"
include "fastgrid/_core/mean.pxi"
include "fastgrid/_core/slide.pxi"
include "fastgrid/_core/fourier.pxi"
include "fastgrid/_core/transform.pxi"
include "fastgrid/_core/cover.pxi"
include "fastgrid/_core/repair.pxi"
include "fastgrid/_core/tiling.pxi"
include "fastgrid/_core/job.pxi"
include "fastgrid/_core/choose.pxi"

cdef struct Output:
    Job* job
    double* cells
    Py_ssize_t stride
    double* spares  # for means: room for a tile of weights, for each worker
    Py_ssize_t overflowed  # tiles with a sum that is too large to take the mean of


cdef bint holds_infinity(const Tile* tile) noexcept nogil:
    cdef Py_ssize_t row, j
    for row in range(tile.box.rows):
        for j in range(tile.box.cols):
            if fabs(tile.out[row * tile.out_stride + j]) == INFINITY:
                return True
    return False


cdef void write_tile(void* argument, Py_ssize_t turn, Worker* worker) noexcept nogil:
    cdef Output* output = <Output*>argument
    cdef Job* job = output.job
    cdef Tile tile, weights
    cdef Division division = Division(&tile, NULL)
    open_tile(&tile, job, dealt(job, turn), worker.slot)
    tile.out_stride = output.stride
    tile.out = (output.cells + (tile.box.top - job.window.top) * output.stride
                + tile.box.left - job.window.left)
    run_tile(job, &tile, worker)
    if tile.quadrants == NULL:
        blank_unseen(&tile, worker)
        return
    if tile.error != tile.error and holds_infinity(&tile):
        fetch_add(&output.overflowed, 1)
    if tile.survey.missing:
        weights = tile
        weights.source.layer, weights.quadrants = PRESENCE, NULL
        weights.out = output.spares + worker.slot * tile_cells(job)
        weights.out_stride = tile.box.cols
        sum_tile(&weights, worker)
        division.weights = &weights
    in_bands(divide_band, &division, &tile, worker)


def write(Buffer grid, Stencil stencil, Buffer out, bint mean, threads, window=None,
          bint may_slide=True):
    """Write the sums or the means of a window (top, left, rows, cols), by default the whole grid.

    Return whether a cell was missing.
    """
    cdef Tiling tiling = Tiling.__new__(Tiling)
    cdef Job* job = &tiling.job
    cdef const Offsets* offsets = &stencil.offsets
    cdef Output output = Output(job, <double*>out.source.cells.data,
                                out.source.cells.row_stride // <Py_ssize_t>sizeof(double), NULL, 0)
    cdef double* quadrants
    tiling.plan(grid, stencil, threads, window, may_slide)
    if mean:
        quadrants = tiling.scalars((offsets.row_reach + 1) * (offsets.col_reach + 1))
        with nogil:
            accumulate(offsets, quadrants)
        job.blank.quadrants = quadrants
        output.spares = tiling.scalars(job.workers * tile_cells(job))
    tiling.run(write_tile, &output)
    if output.overflowed:
        raise ValueError("a sum is too large for float64")
    return job.missing > 0
