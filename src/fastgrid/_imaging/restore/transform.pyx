"""Real Fourier transforms of a whole canvas, in float32, by the passes of _fft/passes.pxi.

The canvas's lower half is taken as the imaginary part of its upper half: torus.py says why that
works. A transform then goes in two stages, with a line in each lane of a vector.

1. A strip of LANES columns at a time is transformed down, and stored transposed.
2. Each strip of that, which holds LANES frequencies down, is transformed along what were the rows.

The inverse takes the stages in reverse. A spectrum therefore has a row for each frequency across
and a column for each frequency down, both in the order that the passes leave them.
"""

from libc.string cimport memcpy

from fastgrid._fft.schedule cimport Passes, Schedule
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport FLOAT32, Buffer
from fastgrid._runtime.simd cimport (
    LANES,
    ceil_div,
    load,
    scalar,
    splat,
    store,
    transpose_block,
    vector,
)
from fastgrid._runtime.threads cimport Task, Worker, parallel_for

include "fastgrid/_fft/passes.pxi"
include "fastgrid/_fft/lines.pxi"

cdef enum:
    TASK_COLS = 32  # columns in a task, so that two threads seldom share a cache line

cdef struct Job:
    Py_ssize_t half_rows, cols
    const Passes* down
    const Passes* across
    scalar* strips  # what lies between the two stages
    scalar* scratch  # a strip of columns for each thread
    # Each function sets those of these that its tasks use.
    const scalar* pixels
    scalar* spectrum  # real and imaginary parts, in turn
    const scalar* gains
    scalar* out


def frequencies(Py_ssize_t length, bint down_columns):
    """The frequency at each place of a transform, in cycles a pixel, from 0 to 1."""
    cdef Schedule schedule = schedule_for(length, down_columns)
    # Down the columns, the fold into real and imaginary parts adds a quarter of a cycle in all.
    cycles = [0.25 if down_columns else 0.0]
    for radix in schedule.passes.radices[: schedule.passes.count]:
        cycles = [(cycle + k) / radix for cycle in cycles for k in range(radix)]
    return cycles


def forward(pixels, spectrum, int workers):
    cdef Transform transform = Transform(pixels.shape, workers)
    transform.job.pixels = values_of(pixels)
    transform.job.spectrum = values_of(spectrum)
    transform.on_columns(forward_columns)
    transform.on_strips(forward_strip)


def inverse(spectrum, out, int workers):
    cdef Transform transform = Transform(out.shape, workers)
    transform.job.spectrum = values_of(spectrum)
    transform.job.out = values_of(out)
    transform.on_strips(inverse_strip)
    transform.on_columns(inverse_columns)


def filter(pixels, gains, out, int workers):
    """Transform, multiply by real gains, and transform back, without storing the spectrum."""
    cdef Transform transform = Transform(pixels.shape, workers)
    transform.job.pixels = values_of(pixels)
    transform.job.gains = values_of(gains)
    transform.job.out = values_of(out)
    transform.on_columns(forward_columns)
    transform.on_strips(filter_strip)
    transform.on_columns(inverse_columns)


cdef scalar* values_of(array) except NULL:
    return <scalar*>Buffer(array).packed(FLOAT32)


cdef class Transform:
    """A job, with the schedules and the memory that it points to."""

    cdef Job job
    cdef int workers
    cdef Schedule down, across
    cdef Arena memory

    def __cinit__(self, shape, int workers):
        cdef Py_ssize_t half_rows = shape[0] // 2
        cdef Py_ssize_t cols = shape[1]
        self.workers = workers
        self.down = schedule_for(half_rows, True)
        self.across = schedule_for(cols, False)
        self.memory = Arena()
        self.job.half_rows = half_rows
        self.job.cols = cols
        self.job.down = &self.down.passes
        self.job.across = &self.across.passes
        self.job.strips = self.take_strips(half_rows // LANES, cols)
        self.job.scratch = self.take_strips(workers, half_rows)

    cdef scalar* take_strips(self, Py_ssize_t count, Py_ssize_t length) except NULL:
        return <scalar*>self.memory.take(count, planes_size(length) * sizeof(scalar))

    cdef int on_columns(self, Task task) except -1:
        return parallel_for(task, &self.job, ceil_div(self.job.cols, TASK_COLS), self.workers)

    cdef int on_strips(self, Task task) except -1:
        return parallel_for(task, &self.job, self.job.half_rows // LANES, self.workers)


cdef void forward_columns(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>argument
    cdef Planes columns = line_at(job.scratch, job.half_rows, worker.slot)
    cdef Planes strip
    cdef Py_ssize_t i, col, first = index * TASK_COLS
    for col from first <= col < min(first + TASK_COLS, job.cols) by LANES:
        for i in range(job.half_rows):
            store(columns.re + i * LANES, load(job.pixels + i * job.cols + col))
            store(columns.im + i * LANES, load(job.pixels + (job.half_rows + i) * job.cols + col))
        transform_line(job.down, columns, job.half_rows, False)
        for i from 0 <= i < job.half_rows by LANES:
            strip = line_at(job.strips, job.cols, i // LANES)
            transpose_block(columns.re + i * LANES, LANES, strip.re + col * LANES, LANES)
            transpose_block(columns.im + i * LANES, LANES, strip.im + col * LANES, LANES)


cdef void inverse_columns(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>argument
    cdef Planes columns = line_at(job.scratch, job.half_rows, worker.slot)
    cdef Planes strip
    cdef Py_ssize_t i, col, first = index * TASK_COLS
    cdef scalar* lower_half = job.out + job.half_rows * job.cols
    cdef vector scale = splat(1.0 / job.half_rows / job.cols)
    for col from first <= col < min(first + TASK_COLS, job.cols) by LANES:
        for i from 0 <= i < job.half_rows by LANES:
            strip = line_at(job.strips, job.cols, i // LANES)
            transpose_block(strip.re + col * LANES, LANES, columns.re + i * LANES, LANES)
            transpose_block(strip.im + col * LANES, LANES, columns.im + i * LANES, LANES)
        transform_line(job.down, columns, job.half_rows, True)
        for i in range(job.half_rows):
            store(job.out + i * job.cols + col, scale * load(columns.re + i * LANES))
            store(lower_half + i * job.cols + col, scale * load(columns.im + i * LANES))


cdef void forward_strip(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>argument
    cdef Planes strip = line_at(job.strips, job.cols, index)
    cdef scalar[2 * LANES] pairs
    cdef Py_ssize_t j, k
    transform_line(job.across, strip, job.cols, False)
    for j in range(job.cols):
        for k in range(LANES):
            pairs[2 * k] = strip.re[j * LANES + k]
            pairs[2 * k + 1] = strip.im[j * LANES + k]
        memcpy(job.spectrum + 2 * (j * job.half_rows + index * LANES), pairs, sizeof(pairs))


cdef void inverse_strip(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>argument
    cdef Planes strip = line_at(job.strips, job.cols, index)
    cdef scalar[2 * LANES] pairs
    cdef Py_ssize_t j, k
    for j in range(job.cols):
        memcpy(pairs, job.spectrum + 2 * (j * job.half_rows + index * LANES), sizeof(pairs))
        for k in range(LANES):
            strip.re[j * LANES + k] = pairs[2 * k]
        for k in range(LANES):
            strip.im[j * LANES + k] = pairs[2 * k + 1]
    transform_line(job.across, strip, job.cols, True)


cdef void filter_strip(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>argument
    cdef Planes strip = line_at(job.strips, job.cols, index)
    cdef vector gain
    cdef Py_ssize_t j
    transform_line(job.across, strip, job.cols, False)
    for j in range(job.cols):
        gain = load(job.gains + j * job.half_rows + index * LANES)
        store(strip.re + j * LANES, gain * load(strip.re + j * LANES))
        store(strip.im + j * LANES, gain * load(strip.im + j * LANES))
    transform_line(job.across, strip, job.cols, True)
