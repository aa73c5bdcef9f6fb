"""A job: cut a window into tiles, give each worker its scratch, and run `sum_tile` on them.

The tiling depends on the shapes alone, so no result depends on the number of threads.
"""

from fastgrid._runtime.buffer cimport Buffer
from fastgrid._runtime.threads cimport parallel_for, thread_count
from fastgrid._runtime.simd cimport fetch_add
from fastgrid._core.stencil cimport Stencil

cdef enum:
    # Cells of transform, or of sliding at reach 1, that repay waking a thread.
    THREAD_CELLS = 25_000

cdef struct Job:
    Tile blank  # what all tiles have in common, with the first worker's scratch
    Box window
    Axis down, across
    int workers  # threads across tiles
    Py_ssize_t buffer_size, bits_size
    Py_ssize_t missing, infinite  # tiles that saw such a cell


cdef inline Py_ssize_t tile_count(const Job* job) noexcept nogil:
    return job.down.tiles * job.across.tiles


cdef inline Py_ssize_t tile_cells(const Job* job) noexcept nogil:
    return job.down.step * job.across.step


cdef inline Box box_of(const Job* job, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t top = index // job.across.tiles * job.down.step
    cdef Py_ssize_t left = index % job.across.tiles * job.across.step
    return Box(job.window.top + top, job.window.left + left,
               min(job.down.step, job.window.rows - top),
               min(job.across.step, job.window.cols - left))


cdef inline Py_ssize_t dealt(const Job* job, Py_ssize_t turn) noexcept nogil:
    """Give each thread a run of tiles of its own, or they would fault in the same fresh pages."""
    cdef Py_ssize_t run = tile_count(job) // job.workers
    return turn % job.workers * run + turn // job.workers if turn < run * job.workers else turn


cdef void open_tile(Tile* tile, const Job* job, Py_ssize_t index, int slot) noexcept nogil:
    cdef const Offsets* offsets = job.blank.offsets
    cdef Box box = box_of(job, index)
    cdef Py_ssize_t top = max(box.top - offsets.row_reach, 0)
    cdef Py_ssize_t left = max(box.left - offsets.col_reach, 0)
    tile[0] = job.blank
    tile.box = box
    tile.seen = Box(top, left, min(box.top + box.rows + offsets.row_reach, tile.source.rows) - top,
                    min(box.left + box.cols + offsets.col_reach, tile.source.cols) - left)
    tile.buffer += slot * job.buffer_size
    tile.bits += slot * job.bits_size
    if tile.transform != NULL:
        tile.transform = <Transform*>tile.transform + slot


cdef void run_tile(Job* job, Tile* tile, Worker* worker) noexcept nogil:
    sum_tile(tile, worker)
    if tile.survey.missing:
        fetch_add(&job.missing, 1)
    if tile.survey.peak == INFINITY:
        fetch_add(&job.infinite, 1)


cdef class Tiling:
    """A stencil laid over a window (top, left, rows, cols) of a grid."""

    cdef Job job
    cdef Arena memory
    cdef tuple held

    cdef int plan(self, Buffer grid, Stencil stencil, threads, window, bint may_slide) except -1:
        cdef Job* job = &self.job
        cdef const Offsets* offsets = &stencil.offsets
        cdef Shape shape = shape_of(offsets)
        cdef bint slides = may_slide and slides_faster(shape)
        cdef double work
        self.memory, self.held = Arena(), (grid, stencil)
        job.window = Box(0, 0, grid.source.rows, grid.source.cols)
        if window is not None:
            job.window.top, job.window.left, job.window.rows, job.window.cols = window

        if slides:
            cut_for_sliding(&job.down, &job.across, &job.window)
            work = <double>job.window.rows * job.window.cols * (shape.reach + 1) / 4
        else:
            cut_for_transform(&job.down, &job.across, &job.window, &grid.source, offsets)
            work = <double>tile_count(job) * job.down.length * job.across.length
        cdef int workers = thread_count(threads, 1 + work / THREAD_CELLS)
        if slides or (shares_evenly(tile_count(job), workers)
                      and job.down.length * job.across.length <= LARGE_TILE):
            job.workers, job.blank.workers = min(workers, tile_count(job)), 1
        else:
            job.workers, job.blank.workers = 1, workers

        cdef Box seen = Box(0, 0, min(job.down.step + 2 * offsets.row_reach, grid.source.rows),
                            min(job.across.step + 2 * offsets.col_reach, grid.source.cols))
        job.buffer_size = (slide_size(job.across.step) if slides
                           else job.down.length * plane_stride(seen.cols) + STAGGER + LINE)
        job.bits_size = BIT_PLANES * bit_plane_size(&seen, offsets)
        job.blank.source, job.blank.offsets = grid.source, offsets
        job.blank.row_size = round_up(seen.cols, LINE)
        job.blank.buffer = self.scalars(job.workers * job.buffer_size)
        job.blank.bits = <uint64_t*>self.memory.take(job.workers * job.bits_size, sizeof(uint64_t))
        job.blank.rows = <double*>self.memory.take(workers * job.blank.row_size, sizeof(double))
        return 0 if slides else self.prepare_transform(workers)

    cdef scalar* scalars(self, Py_ssize_t count) except NULL:
        return <scalar*>self.memory.take(count, sizeof(scalar))

    cdef int prepare_transform(self, int workers) except -1:
        cdef Py_ssize_t rows = self.job.down.length, cols = self.job.across.length
        cdef Schedule down = schedule_for(rows // 2, True), across = schedule_for(cols, False)
        self.held += (down, across)
        cdef Transform* transforms = <Transform*>self.memory.take(workers, sizeof(Transform))
        cdef scalar* lines = self.scalars(workers * line_size(cols))
        cdef int slot
        for slot in range(self.job.workers):
            transforms[slot] = Transform(rows, cols, &down.passes, &across.passes,
                                         self.scalars(rows // 2 * cols), False, lines)
        self.job.blank.transform = transforms
        return 0

    cdef int run(self, Task task, void* argument) except -1:
        parallel_for(task, argument, tile_count(&self.job), self.job.workers)
        if self.job.infinite and not SINGLE:  # a float32 may have overflowed
            raise ValueError("grid holds infinity; use NaN for a missing cell")
        return 0
