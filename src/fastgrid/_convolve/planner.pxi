"""Make a plan: choose the method, the tiles and the threads, and allocate the scratch."""

from libc.stdint cimport uint64_t

from fastgrid._convolve.bitplanes cimport BIT_PLANES, bit_plane_size
from fastgrid._convolve.footprint cimport Footprint, footprint_of, slides
from fastgrid._convolve.plan cimport Plan
from fastgrid._convolve.stencil cimport Stencil
from fastgrid._convolve.tile cimport SLIDE, TRANSFORM, Tile, Transform
from fastgrid._fft.schedule cimport Schedule
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport Box, Buffer, tile_count
from fastgrid._runtime.simd cimport LANES, LINE, round_up, scalar
from fastgrid._runtime.threads cimport thread_count

cdef enum:
    # The cells of a transform that repay waking a thread. A sliding cell counts (reach + 1) / 4.
    THREAD_CELLS = 25_000


cdef class Planner:
    """Owns a plan, and keeps alive all that it points to."""

    cdef Plan plan
    cdef Arena memory
    cdef tuple held

    cdef int prepare(self, Buffer grid, Stencil stencil, threads, window, int channels,
                     bint may_slide) except -1:
        """`window` is (top, left, rows, cols), or None for the whole grid."""
        self.memory = Arena()
        self.held = grid, stencil
        self.plan.template.source = grid.source
        self.plan.template.offsets = &stencil.offsets
        self.plan.template.channels = channels
        cdef Box box = Box(0, 0, grid.source.rows, grid.source.cols)
        if window is not None:
            box.top, box.left, box.rows, box.cols = window

        cdef Footprint shape = footprint_of(&stencil.offsets, channels)
        if may_slide and slides(shape):
            return self.prepare_slide(box, shape.reach, threads)
        return self.prepare_transform(box, threads)

    cdef int prepare_slide(self, Box window, int reach, threads) except -1:
        cdef Plan* plan = &self.plan
        cdef double work = <double>window.rows * window.cols * (reach + 1) / 4
        cdef int workers = thread_count(threads, 1 + work / THREAD_CELLS)
        plan.template.method = SLIDE
        plan.tiles = cut_for_sliding(window)
        plan.workers = min(workers, tile_count(plan.tiles))
        plan.template.workers = 1
        plan.template.seen = most_seen(plan)
        plan.buffer_size = slide_buffer_size(plan.tiles.cols)
        return self.allocate(workers)

    cdef int prepare_transform(self, Box window, threads) except -1:
        cdef Plan* plan = &self.plan
        cdef Tile* template = &plan.template
        cdef TransformCut cut = cut_for_transform(window, &template.source, template.offsets)
        cdef Py_ssize_t tiles = tile_count(cut.tiles)
        cdef Py_ssize_t cells = cut.rows * cut.cols
        cdef int workers = thread_count(threads, 1 + <double>tiles * cells / THREAD_CELLS)
        template.method = TRANSFORM
        plan.tiles = cut.tiles
        if shares_evenly(tiles, workers) and cells <= LARGE_TILE:
            plan.workers = min(workers, tiles)
            template.workers = 1
        else:
            plan.workers = 1
            template.workers = workers

        template.seen = most_seen(plan)
        plan.buffer_size = transform_buffer_size(cut.rows, template.seen)
        self.allocate(workers)
        plan.spare_size = spare_size(template, workers)  # Most tiles never touch it.
        template.spare = <double*>self.memory.reserve(plan.workers * plan.spare_size,
                                                      sizeof(double))
        template.transform = self.new_transforms(cut.rows, cut.cols, workers)
        return 0

    cdef int allocate(self, int workers) except -1:
        """Take the scratch that both methods need, for so many threads in all."""
        cdef Plan* plan = &self.plan
        cdef Tile* template = &plan.template
        plan.bits_size = <int>BIT_PLANES * bit_plane_size(template)
        template.row_size = round_up(template.seen.cols, LINE)
        template.buffer = self.scalars(plan.workers * plan.buffer_size)
        template.bits = <uint64_t*>self.memory.take(plan.workers * plan.bits_size, sizeof(uint64_t))
        template.rows = self.scalars(workers * template.row_size)
        return 0

    cdef Transform* new_transforms(self, Py_ssize_t rows, Py_ssize_t cols, int workers) except NULL:
        """One for each thread that takes whole tiles."""
        # The last pass down the columns works within the LANES rows that get transposed.
        cdef Schedule down = schedule_for(rows // 2, True, LANES)
        cdef Schedule across = schedule_for(cols, False)
        self.held += down, across
        cdef Transform* transforms = <Transform*>self.memory.take(workers, sizeof(Transform))
        cdef scalar* lines = self.scalars(workers * line_size(cols))
        cdef scalar* spectrum
        cdef int slot
        for slot in range(self.plan.workers):
            spectrum = self.scalars(rows // 2 * cols)
            transforms[slot] = Transform(rows, cols, &down.passes, &across.passes, lines, spectrum,
                                         False, False)
        return transforms

    cdef scalar* scalars(self, Py_ssize_t count) except NULL:
        return <scalar*>self.memory.take(count, sizeof(scalar))


cdef Box most_seen(const Plan* plan) noexcept:
    """The most rows and columns that any tile sees."""
    cdef const Tile* tile = &plan.template
    cdef Py_ssize_t rows = plan.tiles.rows + 2 * tile.offsets.row_reach
    cdef Py_ssize_t cols = plan.tiles.cols + 2 * tile.offsets.col_reach * tile.channels
    return Box(0, 0, min(rows, tile.source.rows), min(cols, tile.source.cols))
