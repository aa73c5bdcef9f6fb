"""Sums under a disk on the globe, locally accurate.

Uniform weights go to spans.pxi. Others go to row_transform.pxi, whose error follows the rows of a
tile. An output too small for that error is zero if the spans show only zeros under it, and is
otherwise summed directly.
"""

from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int32_t

from fastgrid._convolve.scan cimport first_from, total_of
from fastgrid._convolve.tile cimport Stats, clear
from fastgrid._fft.schedule cimport Schedule
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport (
    FLOAT64,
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
from fastgrid._runtime.simd cimport (
    LANES,
    LINE,
    MAX_LANES,
    SCALAR_EPSILON,
    ceil_div,
    load,
    round_up,
    splat,
    store,
    vector,
)
from fastgrid._runtime.threads cimport Task, Worker, interrupted, parallel_for, thread_count
from fastgrid._sites.globe.sphere cimport INSIDE, SIDES, Geometry, Sphere, find_widths, shift_of

include "fastgrid/_convolve/load.pxi"
include "fastgrid/_fft/passes.pxi"
include "fastgrid/_fft/lines.pxi"
include "fastgrid/_sites/globe/spans.pxi"
include "fastgrid/_sites/globe/row_transform.pxi"

from fastgrid._convolve.stencil import DECAYS

# The least output that is good to 1e-9, over the product of the norms of cells and weights.
cdef double RESOLVED = 2 * SCALAR_EPSILON / 1e-9
cdef double UNRESOLVED = 1e-295  # under this, products may have underflowed

cdef enum:
    SPAN_COLS = 512  # the fewest in a tile of spans, whose rows then stay in L1
    THREAD_TERMS = 200_000  # outputs times source rows that repay a thread

cdef struct Scratch:
    SpanScratch spans
    LaneStats stats
    Weights weights  # of the first lane; the others follow
    double* sums  # SPAN_ROWS rows
    double* rows
    double* lines  # PAIRS for weights, and then the sums of products

cdef struct Band:
    # Output rows that are worked on at once.
    View view
    Decay decay
    Box box
    Source target  # whose first cell is at `origin`
    Box origin
    Py_ssize_t tile_cols
    Scratch* scratch  # for each worker
    Spectra spectra
    int side
    double* sums  # of the transforms
    double* floors  # under which each is inexact
    Py_ssize_t stride


cdef inline Box tile_of(const Band* band, Py_ssize_t index) noexcept nogil:
    """Turns alternate between two halves, so that two threads write to different fresh pages."""
    cdef Tiling tiles = Tiling(band.box, SPAN_ROWS, band.tile_cols)
    cdef Py_ssize_t half = ceil_div(tile_count(tiles), 2)
    return tile_at(tiles, index // 2 + index % 2 * half)


cdef inline void put_row(const Band* band, Box box, Py_ssize_t i,
                         const double* sums) noexcept nogil:
    write_row(&band.target, box.top + i - band.origin.top, box.left - band.origin.left, box.cols,
              sums)


cdef void write_spans(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Band* band = <Band*>job
    cdef Scratch* scratch = &band.scratch[worker.slot]
    cdef Box box = tile_of(band, index)
    cdef Py_ssize_t i, j, stride = padded(box.cols)
    cdef double* sums
    sum_spans(&band.view, box, scratch.sums, stride, &scratch.spans, &scratch.stats, worker)
    for i in range(box.rows):
        sums = scratch.sums + i * stride
        for j in range(box.cols):
            sums[j] = NAN if is_missing(sums[j]) else sums[j]
        put_row(band, box, i, sums)


cdef void transform_sources(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Band* band = <Band*>job
    cdef Scratch* scratch = &band.scratch[worker.slot]
    transform_rows(&band.view, &band.spectra, index * LANES, scratch.rows,
                   line_at(scratch.lines, band.spectra.length, 0), &scratch.stats)


cdef void transform_outputs(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Add to the sums and the floors of LANES output rows."""
    cdef const Band* band = <Band*>job
    cdef const Spectra* spectra = &band.spectra
    cdef Scratch* scratch = &band.scratch[worker.slot]
    cdef Py_ssize_t i, j, k, tile, start, first = index * LANES, length = spectra.length
    cdef Py_ssize_t count = 2 * band.view.geometry.reach + 1, size = count * scratch.weights.stride
    cdef Weights weights = scratch.weights
    cdef double* sums = line_at(scratch.lines, length, PAIRS).re
    cdef double* errors = line_at(sums, length, spectra.pairs).re
    cdef double* out
    cdef Planes line
    cdef vector total
    for i in range(LANES):
        weights.table = scratch.weights.table + i * size
        find_weights(band.view.geometry, &band.decay,
                     band.box.top + min(first + i, band.box.rows - 1), band.side, weights, worker)
    clear(sums, errors - sums + spectra.pairs * LANES)
    for start from 0 <= start < count by 2 * PAIRS:
        for k from start <= k < start + 2 * PAIRS by 2:
            line, total = line_at(scratch.lines, length, (k - start) // 2), splat(0)
            for i in range(2):
                out = line.im if i else line.re
                if k + i < count:
                    total += lay_weights(scratch.weights.table + (k + i) * weights.stride, size,
                                         spectra.widest + 1, out, length)
                else:
                    clear(out, length * LANES)
            transform_line(spectra.passes, line, length, False)
            for j in range(spectra.pairs):  # the two rows share their round-off
                out = spectra.norms + j * spectra.rows + first + k
                store(errors + j * LANES,
                      load(errors + j * LANES) + root_of(total) * (load(out) + load(out + 1)))
        multiply_rows(spectra, first + start, scratch.lines, sums)
        if interrupted(worker):
            return

    cdef Py_ssize_t stride = padded(length), left
    cdef double floor, scale = 1.0 / length
    for tile in range(ceil_div(spectra.cols, spectra.step)):
        line = line_at(scratch.lines, length, 0)
        if tile % 2 == 0:
            for j in range(length):
                out = sums + (2 * j * spectra.pairs + tile) * LANES
                store(line.re + j * LANES, load(out))
                store(line.im + j * LANES, load(out + LANES))
            transform_line(spectra.passes, line, length, True)
        for j from 0 <= j < length by LANES:
            transpose_block((line.im if tile % 2 else line.re) + j * LANES, LANES, scratch.rows + j,
                            stride)
        for i in range(min(<Py_ssize_t>LANES, band.box.rows - first)):
            left = (first + i) * band.stride + spectra.left - band.box.left + tile * spectra.step
            floor = errors[tile // 2 * LANES + i] * RESOLVED + UNRESOLVED
            for j in range(min(spectra.step, spectra.cols - tile * spectra.step)):
                band.sums[left + j] += scale * scratch.rows[i * stride + spectra.widest + j]
                band.floors[left + j] += floor


cdef void clear_row(void* job, Py_ssize_t row, Worker* worker) noexcept nogil:
    cdef const Band* band = <Band*>job
    clear(band.sums + row * band.stride, band.stride)


cdef void sum_directly(const Band* band, Py_ssize_t row, Box box, double* sums,
                       const double* floors, Worker* worker) noexcept nogil:
    """Replace the sums of one row that are under their floors."""
    cdef const Geometry* geometry = band.view.geometry
    cdef Scratch* scratch = &band.scratch[worker.slot]
    cdef double[4 * MAX_LANES] found
    cdef vector[4] totals
    cdef Py_ssize_t j, k
    cdef int side
    for j in range(box.cols):
        sums[j] = 0 if floors[j] else sums[j]
    for side in range(SIDES if geometry.offsets[1] else 1):
        find_weights(geometry, &band.decay, row, side, scratch.weights, worker)
        j = first_from(floors, 0, box.cols, 1)
        while j < box.cols and not interrupted(worker):
            for k in range(4):
                totals[k] = splat(0)
            add_direct(&band.view, scratch.weights, row, box.left + j - shift_of(geometry, side),
                       scratch.rows, totals)
            for k in range(4):
                store(found + k * LANES, totals[k])
            for k in range(min(<Py_ssize_t>4 * LANES, box.cols - j)):
                sums[j + k] += found[k] if floors[j + k] else 0
            j = first_from(floors, min(j + 4 * LANES, box.cols), box.cols, 1)


cdef void finish_rows(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Make the transforms' sums locally accurate, and write them."""
    cdef const Band* band = <Band*>job
    cdef Scratch* scratch = &band.scratch[worker.slot]
    cdef Box box = tile_of(band, index)
    cdef Py_ssize_t i, j, start = (box.top - band.box.top) * band.stride + box.left - band.box.left
    cdef Py_ssize_t stride = padded(box.cols)
    cdef double* sums
    cdef double* floors
    cdef const double* seen
    cdef View magnitudes = band.view
    cdef LaneStats unused = new_lane_stats()
    cdef bint inexact = False
    for i in range(box.rows):
        sums, floors = band.sums + start + i * band.stride, band.floors + start + i * band.stride
        for j in range(box.cols):  # from here on, a floor of 1 marks an inexact sum
            floors[j] = 0 if (floors[j] <= fabs(sums[j])) & (fabs(sums[j]) < INFINITY) else 1
        inexact |= first_from(floors, 0, box.cols, 1) < box.cols
    if inexact:
        if magnitudes.source.layer == VALUES:
            magnitudes.source.layer = MAGNITUDES
        sum_spans(&magnitudes, box, scratch.sums, stride, &scratch.spans, &unused, worker)
    for i in range(box.rows):
        sums, floors = band.sums + start + i * band.stride, band.floors + start + i * band.stride
        seen = scratch.sums + i * stride
        for j in range(box.cols if inexact else 0):
            if seen[j] == 0:
                sums[j], floors[j] = NAN if is_missing(seen[j]) else 0, 0
        if inexact and first_from(floors, 0, box.cols, 1) < box.cols:
            sum_directly(band, box.top + i, box, sums, floors, worker)
        put_row(band, box, i, sums)


cdef struct OneSum:
    const Band* band
    Box cell
    double total


cdef void sum_one(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef OneSum* one = <OneSum*>job
    cdef double floor = 1
    sum_directly(one.band, one.cell.top, one.cell, &one.total, &floor, worker)


cdef Py_ssize_t line_length(Py_ssize_t cols, Py_ssize_t widest) noexcept:
    """A longer transform wastes less on its halo, but the weights are transformed at it too."""
    cdef Py_ssize_t odd, length, best = 0
    cdef double cost, least = INFINITY
    for odd in (1, 3, 5, 9, 15):
        length = 2 * LAST_RADIX * odd
        while length < 2 * (cols + 2 * widest) + 4 * LAST_RADIX:
            if length > 2 * widest + LANES:
                cost = length * (ceil_div(cols, 2 * (length - 2 * widest)) + 2.5)
                if cost < least:
                    least, best = cost, length
            length *= 2
    return best


cdef class WindowSums:
    """Sums over one window (top, left, rows, cols) of a grid. `cells` holds whole rows, from `top`
    on, as far as the disks reach.

    `decay` is a name, with distances in `unit` metres; or a function that is given a buffer of
    distances in metres, and turns them into weights.
    """

    cdef Band band
    cdef Arena memory
    cdef tuple held
    cdef int workers
    cdef Py_ssize_t widest
    cdef bint is_uniform

    def __init__(self, Sphere sphere, Buffer cells, Py_ssize_t top, window, decay, double unit,
                 double radius, threads):
        cdef Band* band = &self.band
        cdef const Geometry* geometry = &sphere.geometry
        cdef Py_ssize_t count = 2 * geometry.reach + 1
        cdef Scratch* scratch
        cdef int slot
        self.memory, self.held = Arena(), (sphere, cells, decay)
        band.view = View(geometry, cells.source, top, False)
        band.origin.top, band.origin.left, band.origin.rows, band.origin.cols = window
        if callable(decay):  # it runs on the caller's thread
            band.decay, threads = Decay(0, <void*>decay, 1, radius), 1
        else:
            band.decay = Decay(DECAYS.index(decay), NULL, unit, radius / unit)
        self.is_uniform = decay == "uniform"
        self.workers = thread_count(
            threads, 1 + <double>band.origin.rows * band.origin.cols * count / THREAD_TERMS
        )
        self.widest = self.widest_of(band.origin, False)
        cdef Py_ssize_t cols = band.origin.cols
        band.tile_cols = ceil_div(cols, max(cols // max(<Py_ssize_t>SPAN_COLS, 6 * self.widest), 1))
        band.scratch = <Scratch*>self.memory.take(self.workers, sizeof(Scratch))
        for slot in range(self.workers):
            scratch = &band.scratch[slot]
            scratch.spans = new_span_scratch(self.memory, geometry, band.tile_cols, self.widest)
            scratch.sums = <double*>self.memory.take(SPAN_ROWS,
                                                     padded(band.tile_cols) * sizeof(double))
            if not self.is_uniform:
                scratch.weights = Weights(
                    <double*>self.memory.take(LANES * count, padded(self.widest) * sizeof(double)),
                    scratch.spans.widths, round_up(self.widest + 1, LINE),
                )

    cdef Py_ssize_t widest_of(self, Box box, bint across_edge) except -2:
        cdef const Geometry* geometry = self.band.view.geometry
        cdef Arena memory = Arena()
        cdef int32_t* widths = <int32_t*>memory.take(2 * geometry.reach + 1, sizeof(int32_t))
        cdef Py_ssize_t row, widest = -1 if across_edge else 0
        with nogil:
            for row in range(box.top, box.top + box.rows):
                widest = max(widest, find_widths(geometry, row, across_edge, widths))
        return widest

    cdef int for_tiles(self, Task task) except -1:
        cdef Band* band = &self.band
        cdef Tiling tiles = Tiling(band.box, SPAN_ROWS, band.tile_cols)
        return parallel_for(task, band, tile_count(tiles), self.workers)

    cdef int add_transforms(self, int side) except -1:
        cdef Band* band = &self.band
        cdef Spectra* spectra = &band.spectra
        cdef const Geometry* geometry = band.view.geometry
        cdef Arena memory = Arena()
        cdef int slot
        band.side, spectra.shift = side, shift_of(geometry, side)
        spectra.widest = self.widest_of(band.box, side != INSIDE)
        spectra.left = max(band.box.left, spectra.shift - spectra.widest)
        spectra.cols = min(band.box.left + band.box.cols,
                           spectra.shift + geometry.cols + spectra.widest) - spectra.left
        if spectra.widest < 0 or spectra.cols <= 0:
            return 0
        cdef Py_ssize_t length = line_length(spectra.cols, spectra.widest)
        cdef Schedule schedule = schedule_for(length, False)
        spectra.passes, spectra.length = &schedule.passes, length
        spectra.step = length - 2 * spectra.widest
        spectra.pairs = ceil_div(spectra.cols, 2 * spectra.step)
        spectra.top = band.box.top - geometry.reach
        spectra.rows = round_up(band.box.rows + 2 * geometry.reach + 2 * PAIRS + LANES, LINE) | LINE
        spectra.values = <double*>memory.take(2 * spectra.pairs * length,
                                              spectra.rows * sizeof(double))
        spectra.norms = <double*>memory.take(spectra.pairs, spectra.rows * sizeof(double))
        for slot in range(self.workers):
            band.scratch[slot].rows = <double*>memory.take(
                LANES + 1, padded(2 * spectra.pairs * spectra.step + length) * sizeof(double)
            )
            band.scratch[slot].lines = <double*>memory.take(
                2 * (PAIRS + spectra.pairs) + 1, (length + spectra.pairs + LINE) * sizeof(vector)
            )
        parallel_for(transform_sources, band, spectra.rows // LANES, self.workers)
        return parallel_for(transform_outputs, band, ceil_div(band.box.rows, LANES), self.workers)

    cdef int lend_rows(self, Arena memory) except -1:
        """Room for what a direct sum reads."""
        cdef int slot
        for slot in range(self.workers):
            self.band.scratch[slot].rows = <double*>memory.take(
                padded(2 * self.widest + OVERRUN), sizeof(double)
            )
        return 0

    def write(self, Buffer out, bint by_area=False, bint presence=False):
        """Write the sums of the cells, or of 1 for each that has data, and if `by_area` times the
        cell's area. Return the lowest and the highest cell seen."""
        cdef Band* band = &self.band
        cdef const Geometry* geometry = band.view.geometry
        cdef Arena memory = Arena()
        cdef int side, slot
        band.target, band.box = out.source, band.origin
        band.view.by_area, band.view.source.layer = by_area, PRESENCE if presence else VALUES
        for slot in range(self.workers):
            band.scratch[slot].stats = new_lane_stats()
        cdef Py_ssize_t top, height = round_up(max(4 * SPAN_ROWS, 2 * geometry.reach),
                                               2 * SPAN_ROWS)
        if self.is_uniform:
            self.for_tiles(write_spans)
        else:
            band.stride, height = padded(band.box.cols), min(height, band.box.rows)
            band.sums = <double*>memory.take(2 * height, band.stride * sizeof(double))
            band.floors = band.sums + height * band.stride
            for top in range(0, band.origin.rows, height):
                band.box.top = band.origin.top + top
                band.box.rows = min(height, band.origin.rows - top)
                parallel_for(clear_row, band, 2 * height, self.workers)
                for side in range(SIDES if geometry.offsets[1] else 1):
                    self.add_transforms(side)
                self.lend_rows(memory)
                self.for_tiles(finish_rows)
        for slot in range(1, self.workers):
            band.scratch[0].stats = merged(band.scratch[0].stats, band.scratch[slot].stats)
        cdef Stats stats = reduce_lanes(&band.scratch[0].stats)
        return stats.lowest, stats.highest

    def sum_at(self, Py_ssize_t row, Py_ssize_t col):
        """The direct sum at a cell of the window, under a decay."""
        cdef OneSum one = OneSum(&self.band, Box(row, col, 1, 1), 0)
        cdef Arena memory = Arena()
        self.lend_rows(memory)
        parallel_for(sum_one, &one, 1, 1)
        return one.total


cdef struct Coarsening:
    Source source
    double* out
    double* rows  # two for each worker
    Py_ssize_t factor


cdef void coarsen_row(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Coarsening* work = <Coarsening*>job
    cdef Py_ssize_t row, j, cols = work.source.cols, count = ceil_div(cols, work.factor)
    cdef double* columns = work.rows + 2 * worker.slot * padded(cols)
    cdef const double* cells
    clear(columns, cols)
    for row in range(index * work.factor, min((index + 1) * work.factor, work.source.rows)):
        cells = read_row(&work.source, row, 0, cols, columns + padded(cols))
        for j in range(cols):
            columns[j] += fabs(cells[j]) if cells[j] == cells[j] else 0
    for j in range(count):
        work.out[index * count + j] = total_of(columns + j * work.factor,
                                               min(work.factor, cols - j * work.factor))


def coarsen(Buffer cells, Py_ssize_t factor, Buffer out, threads):
    """Write the total magnitude of each square of cells."""
    cdef double size = <double>cells.source.rows * cells.source.cols
    cdef int workers = thread_count(threads, 1 + size / THREAD_TERMS)
    cdef Arena memory = Arena()
    cdef Coarsening work = Coarsening(
        cells.source, <double*>out.packed(FLOAT64),
        <double*>memory.take(2 * workers, padded(cells.source.cols) * sizeof(double)), factor
    )
    parallel_for(coarsen_row, &work, out.source.rows, workers)
