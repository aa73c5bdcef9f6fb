"""Sums and means under a stencil, and the best sites: cut the work into tiles, and run them.

The parts are included rather than imported, because each is compiled once per SIMD level.
The tiling depends on the shapes alone, so no result depends on the number of threads.
"""

from fastgrid._core.grid cimport PRESENCE, Grid
from fastgrid._core.runtime cimport spread, thread_count
from fastgrid._core.stencil cimport Stencil

include "fastgrid/_core/tile.pxi"
include "fastgrid/_core/slide.pxi"
include "fastgrid/_core/fourier.pxi"
include "fastgrid/_core/transform.pxi"
include "fastgrid/_core/cover.pxi"
include "fastgrid/_core/repair.pxi"
include "fastgrid/_core/tiling.pxi"

cdef enum:
    # Cells of transform, or of sliding at reach 1, that repay waking a thread.
    THREAD_CELLS = 25_000

cdef struct Job:
    Tile blank  # what all tiles have in common, with the first worker's scratch
    Box window
    Axis down, across
    int workers  # threads across tiles
    Py_ssize_t buffer_size, bits_size
    double* spares  # room for a tile of outputs, for each worker
    double* out
    Py_ssize_t out_stride
    const double* quadrants  # for means: the weight within each pair of offsets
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


cdef inline void blank_unseen(const Tile* tile, Worker* worker) noexcept nogil:
    """A sum over nothing but missing cells is NaN."""
    if tile.survey.missing and tile.offsets.area:
        fill_uncovered(tile, mark(tile, MARKS, 0, worker), NAN, worker)


cdef struct Division:
    const Tile* tile
    const double* quadrants
    const Tile* weights  # the weights of the cells with data, or NULL if none is missing


cdef void divide_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Division* division = <Division*>job
    cdef const Tile* tile = division.tile
    cdef Py_ssize_t row_reach = tile.offsets.row_reach, col_reach = tile.offsets.col_reach
    cdef double* totals = tile.rows + worker.slot * tile.row_size
    cdef const double* above = NULL
    cdef const double* below = NULL
    cdef const double* up
    cdef const double* down
    cdef double* out
    cdef Py_ssize_t row, j, left, right
    for row in range(band_start(tile.box.rows, band), band_start(tile.box.rows, band + 1)):
        up = division.quadrants + min(tile.box.top + row, row_reach) * (col_reach + 1)
        down = (division.quadrants
                + min(tile.source.rows - 1 - tile.box.top - row, row_reach) * (col_reach + 1))
        if division.weights != NULL:
            totals = division.weights.out + row * division.weights.out_stride
        elif up != above or down != below:
            above, below = up, down
            for j in range(tile.box.cols):
                left = min(tile.box.left + j, col_reach)
                right = min(tile.source.cols - 1 - tile.box.left - j, col_reach)
                totals[j] = (up[left] + up[right]) + (down[left] + down[right])
        out = tile.out + row * tile.out_stride
        for j in range(tile.box.cols):
            out[j] /= totals[j]


cdef void write_tile(void* argument, Py_ssize_t turn, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>argument
    cdef Tile tile, weights
    cdef Division division = Division(&tile, job.quadrants, NULL)
    open_tile(&tile, job, dealt(job, turn), worker.slot)
    tile.out_stride = job.out_stride
    tile.out = (job.out + (tile.box.top - job.window.top) * job.out_stride
                + tile.box.left - job.window.left)
    run_tile(job, &tile, worker)
    if job.quadrants == NULL:
        blank_unseen(&tile, worker)
        return
    if tile.survey.missing:
        weights = tile
        weights.source.layer = PRESENCE
        weights.out, weights.out_stride = job.spares + worker.slot * tile_cells(job), tile.box.cols
        sum_tile(&weights, worker)
        division.weights = &weights
    in_bands(divide_band, &division, &tile, worker)


cdef void accumulate(const Offsets* offsets, double* quadrants) noexcept nogil:
    """Running sums of a quadrant's weights, with the axes halved so that four of them add up."""
    cdef Py_ssize_t i, j, cols = offsets.col_reach + 1
    cdef double along
    for i in range(offsets.row_reach + 1):
        along = -offsets.weights[i * cols] / 2
        for j in range(i * cols, (i + 1) * cols):
            along += offsets.weights[j]
            quadrants[j] = quadrants[j - cols] + along if i else along / 2


cdef class Convolution:
    """A stencil laid over a window (top, left, rows, cols) of a grid.

    `method` is "slide" or "transform"; None picks the faster.
    """

    cdef Job job
    cdef Arena memory
    cdef tuple held

    def __init__(self, Grid grid, Stencil stencil, threads, window=None, method=None):
        cdef Job* job = &self.job
        cdef const Offsets* offsets = &stencil.offsets
        cdef Py_ssize_t reach = max(offsets.row_reach, offsets.col_reach)
        cdef bint slides = reach <= MAX_SLIDE and method != "transform"
        cdef double work
        self.memory, self.held = Arena(), (grid, stencil)
        job.window = Box(0, 0, grid.source.rows, grid.source.cols)
        if window is not None:
            job.window.top, job.window.left, job.window.rows, job.window.cols = window

        if slides:
            cut_for_sliding(&job.down, &job.across, &job.window)
            work = <double>job.window.rows * job.window.cols * (reach + 1) / 4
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
        job.blank.buffer = self.doubles(job.workers * job.buffer_size)
        job.blank.bits = <uint64_t*>self.doubles(job.workers * job.bits_size)
        job.blank.rows = self.doubles(workers * job.blank.row_size)
        if not slides:
            self.prepare_transform(workers)

    cdef double* doubles(self, Py_ssize_t count) except NULL:
        return <double*>self.memory.take(count, sizeof(double))

    cdef int prepare_transform(self, int workers) except -1:
        cdef Py_ssize_t rows = self.job.down.length, cols = self.job.across.length
        cdef Schedule down = schedule_for(rows // 2, True), across = schedule_for(cols, False)
        self.held += (down, across)
        cdef Transform* transforms = <Transform*>self.memory.take(workers, sizeof(Transform))
        cdef double* lines = self.doubles(workers * line_size(cols))
        cdef int slot
        for slot in range(self.job.workers):
            transforms[slot] = Transform(rows, cols, &down.passes, &across.passes,
                                         self.doubles(rows // 2 * cols), False, lines)
        self.job.blank.transform = transforms
        return 0

    cdef int run(self, Task task, void* argument) except -1:
        spread(task, argument, tile_count(&self.job), self.job.workers)
        if self.job.infinite:
            raise ValueError("grid holds infinity; use NaN for a missing cell")
        return 0

    def write(self, Grid out, bint mean=False):
        """Write the window's sums or means. Return whether a cell was missing."""
        cdef Job* job = &self.job
        cdef const Offsets* offsets = job.blank.offsets
        cdef double* quadrants = NULL
        if mean:
            quadrants = self.doubles((offsets.row_reach + 1) * (offsets.col_reach + 1))
            with nogil:
                accumulate(offsets, quadrants)
            job.spares = self.doubles(job.workers * tile_cells(job))
        job.quadrants = quadrants
        job.out = <double*>out.source.cells.data
        job.out_stride = out.source.cells.row_stride // <Py_ssize_t>sizeof(double)
        self.run(write_tile, job)
        return job.missing > 0


include "fastgrid/_core/choose.pxi"
