"""Real transforms of a whole canvas, in float32, by the passes of passes.pxi.

Down the columns the canvas's lower half is the imaginary part of its upper half, so it repeats
with its sign changed. A strip of LANES columns is transformed at a time, and stored transposed.
Each strip of that is then transformed along what were the rows.

A spectrum therefore has a row for each frequency across and a column for each frequency down,
both in the order that the passes leave them. `turns` tells which is which.
"""

from libc.string cimport memcpy

from fastgrid._fft.schedule cimport LAST_RADIX, Passes, Schedule, radices_of
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport FLOAT32, Buffer
from fastgrid._runtime.simd cimport (
    LANES,
    MAX_LANES,
    ceil_div,
    load,
    scalar,
    splat,
    store,
    transpose_block,
    vector,
)
from fastgrid._runtime.threads cimport Worker, parallel_for

include "fastgrid/_fft/passes.pxi"
include "fastgrid/_fft/lines.pxi"

cdef enum:
    STRIP = 32  # columns in a task, so that two threads seldom share a cache line

cdef struct Sweep:
    const scalar* pixels
    scalar* out
    scalar* waves  # real and imaginary parts, in turn
    const scalar* gains  # one for each wave, or NULL
    Py_ssize_t half, cols
    const Passes* down
    const Passes* across
    scalar* between  # strips of LANES frequencies down: their real parts, then their imaginary
    scalar* lines  # one for each thread


def is_fast(Py_ssize_t length):
    """Whether the passes divide a length. The columns' is half the canvas's height."""
    return length % MAX_LANES == 0 and radices_of(length // LAST_RADIX, largest_radix()) is not None


def turns(Py_ssize_t length, bint down_columns):
    """The frequency at each place of a transform, in turns a pixel."""
    cdef Schedule schedule = schedule_for(length, down_columns)
    places = [0.25 * down_columns]
    for radix in schedule.passes.radices[: schedule.passes.count]:
        places = [(place + k) / radix for place in places for k in range(radix)]
    return places


def forward(pixels, waves, int workers):
    run(start(pixels), NULL, start(waves), NULL, len(pixels) // 2, len(waves), workers)


def inverse(waves, out, int workers):
    run(NULL, start(out), start(waves), NULL, len(out) // 2, len(waves), workers)


def filter(pixels, gains, out, int workers):
    """Forward, times real gains, and back, with no spectrum stored."""
    run(start(pixels), start(out), NULL, start(gains), len(out) // 2, len(gains), workers)


cdef scalar* start(plane) except NULL:
    return <scalar*>Buffer(plane).packed(FLOAT32)


cdef int run(const scalar* pixels, scalar* out, scalar* waves, const scalar* gains,
             Py_ssize_t half, Py_ssize_t cols, int workers) except -1:
    cdef Schedule down = schedule_for(half, True), across = schedule_for(cols, False)
    cdef Arena memory = Arena()
    cdef Sweep job = Sweep(
        pixels, out, waves, gains, half, cols, &down.passes, &across.passes,
        <scalar*>memory.take(half // LANES, planes_size(cols) * sizeof(scalar)),
        <scalar*>memory.take(workers, planes_size(half) * sizeof(scalar)),
    )
    if pixels != NULL:
        parallel_for(split_columns, &job, ceil_div(cols, STRIP), workers)
    parallel_for(along_rows, &job, half // LANES, workers)
    if out != NULL:
        parallel_for(merge_columns, &job, ceil_div(cols, STRIP), workers)
    return 0


cdef void split_columns(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Sweep* job = <Sweep*>argument
    cdef Planes strip, line = line_at(job.lines, job.half, worker.slot)
    cdef Py_ssize_t i, col, first = index * STRIP
    for col from first <= col < min(first + STRIP, job.cols) by LANES:
        for i in range(job.half):
            store(line.re + i * LANES, load(job.pixels + i * job.cols + col))
            store(line.im + i * LANES, load(job.pixels + (job.half + i) * job.cols + col))
        transform_line(job.down, line, job.half, False)
        for i from 0 <= i < job.half by LANES:
            strip = line_at(job.between, job.cols, i // LANES)
            transpose_block(line.re + i * LANES, LANES, strip.re + col * LANES, LANES)
            transpose_block(line.im + i * LANES, LANES, strip.im + col * LANES, LANES)


cdef void along_rows(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Sweep* job = <Sweep*>argument
    cdef Planes strip = line_at(job.between, job.cols, index)
    cdef Py_ssize_t j, k
    cdef scalar[2 * LANES] pairs
    cdef vector gain
    if job.pixels != NULL:
        transform_line(job.across, strip, job.cols, False)
    if job.gains != NULL:
        for j in range(job.cols):
            gain = load(job.gains + j * job.half + index * LANES)
            store(strip.re + j * LANES, gain * load(strip.re + j * LANES))
            store(strip.im + j * LANES, gain * load(strip.im + j * LANES))
    elif job.out == NULL:
        for j in range(job.cols):
            for k in range(LANES):
                pairs[2 * k], pairs[2 * k + 1] = strip.re[j * LANES + k], strip.im[j * LANES + k]
            memcpy(job.waves + 2 * (j * job.half + index * LANES), pairs, sizeof(pairs))
    else:
        for j in range(job.cols):
            memcpy(pairs, job.waves + 2 * (j * job.half + index * LANES), sizeof(pairs))
            for k in range(LANES):
                strip.re[j * LANES + k] = pairs[2 * k]
            for k in range(LANES):
                strip.im[j * LANES + k] = pairs[2 * k + 1]
    if job.out != NULL:
        transform_line(job.across, strip, job.cols, True)


cdef void merge_columns(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Sweep* job = <Sweep*>argument
    cdef Planes strip, line = line_at(job.lines, job.half, worker.slot)
    cdef Py_ssize_t i, col, first = index * STRIP
    cdef vector scale = splat(1.0 / job.half / job.cols)
    for col from first <= col < min(first + STRIP, job.cols) by LANES:
        for i from 0 <= i < job.half by LANES:
            strip = line_at(job.between, job.cols, i // LANES)
            transpose_block(strip.re + col * LANES, LANES, line.re + i * LANES, LANES)
            transpose_block(strip.im + col * LANES, LANES, line.im + i * LANES, LANES)
        transform_line(job.down, line, job.half, True)
        for i in range(job.half):
            store(job.out + i * job.cols + col, scale * load(line.re + i * LANES))
            store(job.out + (job.half + i) * job.cols + col, scale * load(line.im + i * LANES))
