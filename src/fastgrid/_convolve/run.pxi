"""Run a kernel on each tile of a window, with scratch for each worker.

The cut into tiles depends on the shapes alone, so no result depends on the number of threads.

Needs bitplanes.pxi (bit_plane_size, BIT_PLANES); overlap_save.pxi (line_size, plane_stride,
STAGGER, Transform); passes.pxi (schedule_for); plan.pxi (Axis, cut_for_sliding, cut_for_transform,
LARGE_TILE, shares_evenly); slide.pxi (Footprint, footprint_of, slide_size, slides_faster).
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from fastgrid._convolve.stencil cimport Offsets, Stencil
from fastgrid._convolve.tile cimport BORDER, Tile, TileKernel
from fastgrid._fft.schedule cimport Schedule
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport Box, Buffer, Tiling, tile_at
from fastgrid._runtime.simd cimport LANES, LINE, fetch_add, round_up, scalar
from fastgrid._runtime.threads cimport Task, Worker, parallel_for, thread_count

cdef enum:
    # Cells of transform, or of sliding at reach 1, that repay waking a thread.
    THREAD_CELLS = 25_000

cdef struct Plan:
    TileKernel kernel
    Tile template  # what all tiles have in common, with the first worker's scratch
    Box window
    Axis down, across
    int workers  # threads across tiles
    Py_ssize_t buffer_size, bits_size, spare_size
    Py_ssize_t missing, infinite  # tiles that saw such a cell


cdef inline Py_ssize_t tile_count(const Plan* plan) noexcept nogil:
    return plan.down.tiles * plan.across.tiles


cdef inline Py_ssize_t tile_cells(const Plan* plan) noexcept nogil:
    return plan.down.step * plan.across.step


cdef inline Box box_of(const Plan* plan, Py_ssize_t index) noexcept nogil:
    return tile_at(Tiling(plan.window, plan.down.step, plan.across.step), index)


cdef inline Py_ssize_t tile_for_turn(const Plan* plan, Py_ssize_t turn) noexcept nogil:
    """Give each thread a run of tiles of its own, or they would fault in the same fresh pages."""
    cdef Py_ssize_t run = tile_count(plan) // plan.workers
    return turn % plan.workers * run + turn // plan.workers if turn < run * plan.workers else turn


cdef void open_tile(Tile* tile, const Plan* plan, Py_ssize_t index, int slot) noexcept nogil:
    cdef const Offsets* offsets = plan.template.offsets
    cdef Box box = box_of(plan, index)
    cdef Py_ssize_t top = max(box.top - offsets.row_reach, 0)
    cdef Py_ssize_t halo = offsets.col_reach * plan.template.channels, left = max(box.left - halo,
                                                                                  0)
    tile[0] = plan.template
    tile.box = box
    tile.seen = Box(top, left, min(box.top + box.rows + offsets.row_reach, tile.source.rows) - top,
                    min(box.left + box.cols + halo, tile.source.cols) - left)
    tile.buffer += slot * plan.buffer_size
    tile.bits += slot * plan.bits_size
    tile.spare += slot * plan.spare_size
    if tile.transform != NULL:
        tile.transform = <Transform*>tile.transform + slot


cdef void run_tile(Plan* plan, Tile* tile, Worker* worker) noexcept nogil:
    plan.kernel.sum(tile, worker)
    if tile.stats.missing:
        fetch_add(&plan.missing, 1)
    if tile.stats.peak == INFINITY:
        fetch_add(&plan.infinite, 1)


cdef class Planner:
    """A stencil laid over a window (top, left, rows, cols) of a grid."""

    cdef Plan plan
    cdef Arena memory
    cdef tuple held

    cdef int prepare(self, TileKernel kernel, Buffer grid, Stencil stencil, threads, window,
                     bint may_slide, int channels=1) except -1:
        cdef Plan* plan = &self.plan
        cdef const Offsets* offsets = &stencil.offsets
        cdef Footprint shape = footprint_of(offsets)
        cdef bint slides = may_slide and slides_faster(shape)
        cdef double work
        self.memory, self.held = Arena(), (grid, stencil)
        plan.kernel, plan.window = kernel, Box(0, 0, grid.source.rows, grid.source.cols)
        if window is not None:
            plan.window.top, plan.window.left, plan.window.rows, plan.window.cols = window

        if slides:
            cut_for_sliding(&plan.down, &plan.across, &plan.window)
            work = <double>plan.window.rows * plan.window.cols * (shape.reach + 1) / 4
        else:
            cut_for_transform(&plan.down, &plan.across, &plan.window, &grid.source, offsets)
            work = <double>tile_count(plan) * plan.down.length * plan.across.length
        cdef int workers = thread_count(threads, 1 + work / THREAD_CELLS)
        if slides or (shares_evenly(tile_count(plan), workers)
                      and plan.down.length * plan.across.length <= LARGE_TILE):
            plan.workers, plan.template.workers = min(workers, tile_count(plan)), 1
        else:
            plan.workers, plan.template.workers = 1, workers

        cdef Box seen = Box(0, 0, min(plan.down.step + 2 * offsets.row_reach, grid.source.rows),
                            min(plan.across.step + 2 * offsets.col_reach * channels,
                                grid.source.cols))
        plan.buffer_size = slide_size(plan.across.step) if slides else max(
            plan.down.length * plane_stride(seen.cols) + STAGGER + LINE,
            (seen.rows + BORDER) * plane_stride(seen.cols + BORDER),
        )
        plan.bits_size = BIT_PLANES * bit_plane_size(&seen, offsets)
        plan.template.source, plan.template.offsets = grid.source, offsets
        plan.template.channels = channels
        plan.template.row_size = round_up(seen.cols, LINE)
        plan.template.buffer = self.scalars(plan.workers * plan.buffer_size)
        plan.template.bits = <uint64_t*>self.memory.take(plan.workers * plan.bits_size,
                                                         sizeof(uint64_t))
        plan.template.rows = self.scalars(workers * plan.template.row_size)
        if kernel.spare_size != NULL and not slides:  # most tiles never touch it
            plan.template.seen = seen
            plan.spare_size = kernel.spare_size(&plan.template, workers)
            plan.template.spare = <double*>self.memory.reserve(plan.workers * plan.spare_size,
                                                               sizeof(double))
        return 0 if slides else self.prepare_transform(workers)

    cdef scalar* scalars(self, Py_ssize_t count) except NULL:
        return <scalar*>self.memory.take(count, sizeof(scalar))

    cdef int prepare_transform(self, int workers) except -1:
        cdef Py_ssize_t rows = self.plan.down.length, cols = self.plan.across.length
        # The last pass down the columns works within the LANES rows that get transposed.
        cdef Schedule down = schedule_for(rows // 2, True, LANES)
        cdef Schedule across = schedule_for(cols, False)
        self.held += (down, across)
        cdef Transform* transforms = <Transform*>self.memory.take(workers, sizeof(Transform))
        cdef scalar* lines = self.scalars(workers * line_size(cols))
        cdef int slot
        for slot in range(self.plan.workers):
            transforms[slot] = Transform(rows, cols, &down.passes, &across.passes,
                                         self.scalars(rows // 2 * cols), False, False,
                                         lines)
        self.plan.template.transform = transforms
        return 0

    cdef int run(self, Task task, void* argument) except -1:
        return parallel_for(task, argument, tile_count(&self.plan), self.plan.workers)

    cdef int check_finite(self) except -1:
        if self.plan.infinite:
            raise ValueError("grid holds infinity; use NaN for a missing cell")
        return 0
