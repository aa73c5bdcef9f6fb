"""Sums under a disk on the globe. The error of each follows only the cells in its own disk.

Uniform weights need only additions (uniform.pxi). Other weights are applied by Fourier transforms
(row_transform.pxi), a strip of rows at a time. Their round-off follows all the cells of a tile, so
it can swamp a small sum that lies near large cells. Each sum therefore comes with a floor, under
which it is not trusted. Such a sum is 0 or missing if a uniform sum of magnitudes finds nothing in
its disk, and is otherwise summed again term by term (direct.pxi).
"""

from libc.math cimport INFINITY, NAN, fabs

from fastgrid._convolve.scan cimport first_from
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport (
    MAGNITUDES,
    PRESENCE,
    VALUES,
    Box,
    Buffer,
    Source,
    Tiling,
    tile_at,
    tile_count,
    write_row,
)
from fastgrid._runtime.simd cimport ceil_div, lane_max, round_up
from fastgrid._runtime.threads cimport Task, Worker, parallel_for, thread_count
from fastgrid._sites.globe.job cimport (
    THREAD_TERMS,
    Job,
    Strip,
    Workspace,
    new_workspace,
    strip_index,
)
from fastgrid._sites.globe.sphere cimport EASTERN, INSIDE, Geometry, Sphere, widest_of
from fastgrid._sites.globe.view cimport Extremes, View, fill, is_missing, no_extremes, padded
from fastgrid._sites.globe.weights cimport new_decay

include "fastgrid/_fft/passes.pxi"
include "fastgrid/_fft/lines.pxi"
include "fastgrid/_sites/globe/uniform.pxi"
include "fastgrid/_sites/globe/row_transform.pxi"
include "fastgrid/_sites/globe/direct.pxi"
include "fastgrid/_sites/globe/coarsen.pxi"

from fastgrid._convolve.stencil import DECAYS

cdef enum:
    LEAST_TILE_COLS = 512  # Rows of about this length stay in the L1 cache.
    TILE_WIDTHS = 6  # A tile is also at least so many widths of a disk, so its halo stays minor.
    LEAST_STRIP_ROWS = 4 * TILE_ROWS  # Each strip transforms the rows of its halo afresh.

cdef struct Writing:
    # Outputs that are finished and written a tile at a time.
    const Job* job
    const UniformScratch* scratch  # for each worker
    Tiling tiles
    const Strip* strip  # their sums from the transforms, or NULL if the weights are uniform
    Source target
    Box window  # the part of the grid that the target stands for


cdef inline Box tile_for(const Writing* writing, Py_ssize_t task) noexcept nogil:
    """Tasks alternate between the two halves, so that two threads touch different new pages."""
    cdef Py_ssize_t index = task // 2
    if task % 2:
        index += ceil_div(tile_count(writing.tiles), 2)
    return tile_at(writing.tiles, index)


cdef inline Box row_of(Box tile, Py_ssize_t i) noexcept nogil:
    return Box(tile.top + i, tile.left, 1, tile.cols)


cdef inline void put_row(const Writing* writing, Box row, const double* sums) noexcept nogil:
    write_row(&writing.target, row.top - writing.window.top, row.left - writing.window.left,
              row.cols, sums)


cdef void write_uniform_tile(void* argument, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Writing* writing = <Writing*>argument
    cdef const Job* job = writing.job
    cdef const UniformScratch* scratch = &writing.scratch[worker.slot]
    cdef Box tile = tile_for(writing, task)
    cdef Py_ssize_t i, j
    cdef double* sums
    sum_uniformly(&job.view, tile, scratch, &job.workspaces[worker.slot].extremes, worker)
    for i in range(tile.rows):
        sums = scratch.sums + i * padded(tile.cols)
        for j in range(tile.cols):
            sums[j] = NAN if is_missing(sums[j]) else sums[j]
        put_row(writing, row_of(tile, i), sums)


cdef inline bint any_marked(const double* marks, Py_ssize_t count) noexcept nogil:
    return first_from(marks, 0, count, 1) < count


cdef bint mark_doubtful(const Strip* strip, Box tile) noexcept nogil:
    """Replace each floor in a tile by a mark: 1 if its sum is not to be trusted, and otherwise 0.
    Return whether any is 1."""
    cdef bint has_doubts = False
    cdef Py_ssize_t i, j, start
    cdef const double* sums
    cdef double* floors
    cdef double size
    for i in range(tile.rows):
        start = strip_index(strip, tile.top + i, tile.left)
        sums = strip.sums + start
        floors = strip.floors + start
        for j in range(tile.cols):
            size = fabs(sums[j])
            floors[j] = 0 if (floors[j] <= size) & (size < INFINITY) else 1  # & vectorises
        has_doubts = has_doubts or any_marked(floors, tile.cols)
    return has_doubts


cdef void repair_tile(const Writing* writing, Box tile, Worker* worker) noexcept nogil:
    """Make the marked sums of a tile accurate."""
    cdef const UniformScratch* scratch = &writing.scratch[worker.slot]
    cdef View view = writing.job.view
    cdef Extremes ignored = no_extremes()
    if view.source.layer == VALUES:
        view.source.layer = MAGNITUDES
    sum_uniformly(&view, tile, scratch, &ignored, worker)

    cdef Py_ssize_t i, j, start
    cdef const double* magnitudes
    cdef double* sums
    cdef double* marks
    for i in range(tile.rows):
        magnitudes = scratch.sums + i * padded(tile.cols)
        start = strip_index(writing.strip, tile.top + i, tile.left)
        sums = writing.strip.sums + start
        marks = writing.strip.floors + start
        for j in range(tile.cols):
            if magnitudes[j] == 0:
                sums[j] = NAN if is_missing(magnitudes[j]) else 0
                marks[j] = 0
        if any_marked(marks, tile.cols):
            sum_directly(writing.job, row_of(tile, i), marks, sums, worker)


cdef void write_weighted_tile(void* argument, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Writing* writing = <Writing*>argument
    cdef const Strip* strip = writing.strip
    cdef Box tile = tile_for(writing, task)
    cdef Py_ssize_t i
    if mark_doubtful(strip, tile):
        repair_tile(writing, tile, worker)
    for i in range(tile.rows):
        put_row(writing, row_of(tile, i), strip.sums + strip_index(strip, tile.top + i, tile.left))


cdef void clear_row(void* argument, Py_ssize_t i, Worker* worker) noexcept nogil:
    cdef const Strip* strip = <Strip*>argument
    fill(strip.sums + i * strip.stride, strip.stride, 0)
    fill(strip.floors + i * strip.stride, strip.stride, 0)


cdef struct OneSum:
    const Job* job
    Box cell
    double total


cdef void sum_one(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef OneSum* one = <OneSum*>argument
    cdef double mark = 1
    sum_directly(one.job, one.cell, &mark, &one.total, worker)


cdef class WindowSums:
    """The sums over one window of a grid, which is given as (top, left, rows, cols).

    `cells` holds whole rows of the grid from row `top` on, as far as the window's disks reach.
    `decay` is a name, whose rule counts distances in `unit` metres. Or it is a function, which is
    given a buffer of distances in metres, with -1 outside the disk, and turns them into weights.
    """

    cdef Job job
    cdef Box window
    cdef bint is_uniform
    cdef Py_ssize_t tile_cols
    cdef UniformScratch* scratch  # for each worker
    cdef Arena memory
    cdef tuple borrowed  # the objects that the job points into

    def __init__(self, Sphere sphere, Buffer cells, Py_ssize_t top, window, decay, double unit,
                 double radius, threads):
        cdef const Geometry* geometry = &sphere.geometry
        self.borrowed = (sphere, cells, decay)
        self.window.top, self.window.left, self.window.rows, self.window.cols = window
        self.is_uniform = decay == "uniform"
        self.job.view = View(geometry, cells.source, top, by_area=False)
        if callable(decay):
            self.job.decay = new_decay(0, <void*>decay, 1, radius)
            threads = 1  # It must run on the caller's thread.
        else:
            self.job.decay = new_decay(DECAYS.index(decay), NULL, unit, radius)
        cdef double terms = <double>self.window.rows * self.window.cols * (2 * geometry.reach + 1)
        self.job.workers = thread_count(threads, 1 + terms / THREAD_TERMS)
        self.allocate()

    cdef int allocate(self) except -1:
        cdef const Geometry* geometry = self.job.view.geometry
        cdef Py_ssize_t widest = widest_of(geometry, self.window.top, self.window.rows, INSIDE)
        # A disk can be wider across an edge: by rounding, or where coarse cells pass a full turn.
        if geometry.sides > 1:
            widest = max(widest, widest_of(geometry, self.window.top, self.window.rows, EASTERN))
        cdef Py_ssize_t least_cols = max(<Py_ssize_t>LEAST_TILE_COLS, TILE_WIDTHS * widest)
        cdef Py_ssize_t tiles_across = max(self.window.cols // least_cols, 1)
        self.tile_cols = ceil_div(self.window.cols, tiles_across)

        cdef Arena memory = Arena()
        cdef int slot
        self.memory = memory
        self.scratch = <UniformScratch*>memory.take(self.job.workers, sizeof(UniformScratch))
        self.job.workspaces = <Workspace*>memory.take(self.job.workers, sizeof(Workspace))
        for slot in range(self.job.workers):
            self.scratch[slot] = new_uniform_scratch(geometry, self.tile_cols, widest, memory)
            if not self.is_uniform:
                self.job.workspaces[slot] = new_workspace(geometry, widest, memory)
        return 0

    def write(self, Buffer out, bint by_area=False, bint presence=False):
        """Write the window's sums, and return the lowest and the highest cell that was read.

        With `presence`, a cell counts as 1 if it has data. With `by_area`, it is also multiplied by
        its area.
        """
        cdef Job* job = &self.job
        cdef int slot
        job.view.by_area = by_area
        job.view.source.layer = PRESENCE if presence else VALUES
        for slot in range(job.workers):
            job.workspaces[slot].extremes = no_extremes()

        if self.is_uniform:
            self.write_tiles(write_uniform_tile, self.window, NULL, out)
        else:
            self.write_strips(out)

        cdef double lowest = INFINITY, highest = -INFINITY
        for slot in range(job.workers):
            lowest = min(lowest, -lane_max(-job.workspaces[slot].extremes.lowest))
            highest = max(highest, lane_max(job.workspaces[slot].extremes.highest))
        return lowest, highest

    cdef int write_strips(self, Buffer out) except -1:
        cdef const Geometry* geometry = self.job.view.geometry
        # A strip is at least as tall as its halo, and has as many tiles for each of two threads.
        cdef Py_ssize_t rows = max(<Py_ssize_t>LEAST_STRIP_ROWS, 2 * geometry.reach)
        rows = min(round_up(rows, 2 * TILE_ROWS), self.window.rows)
        cdef Tiling strips = Tiling(self.window, rows, self.window.cols)

        cdef Arena memory = Arena()
        cdef Strip strip
        strip.stride = padded(self.window.cols)
        strip.sums = <double*>memory.take(2 * rows, strip.stride * sizeof(double))
        strip.floors = strip.sums + rows * strip.stride

        cdef Py_ssize_t index
        cdef int side
        for index in range(tile_count(strips)):
            strip.box = tile_at(strips, index)
            parallel_for(clear_row, &strip, strip.box.rows, self.job.workers)
            for side in range(geometry.sides):
                add_transforms(&self.job, &strip, side)
            self.write_tiles(write_weighted_tile, strip.box, &strip, out)
        return 0

    cdef int write_tiles(self, Task task, Box box, const Strip* strip, Buffer out) except -1:
        cdef Tiling tiles = Tiling(box, TILE_ROWS, self.tile_cols)
        cdef Writing writing = Writing(&self.job, self.scratch, tiles, strip, out.source,
                                       self.window)
        return parallel_for(task, &writing, tile_count(tiles), self.job.workers)

    def sum_at(self, Py_ssize_t row, Py_ssize_t col):
        """The sum at a cell of the window, term by term. The decay may not be uniform."""
        cdef OneSum one = OneSum(&self.job, Box(row, col, 1, 1), 0)
        parallel_for(sum_one, &one, 1, 1)
        return one.total
