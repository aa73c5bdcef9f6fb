"""The loops over runs: find the points in a ball as runs, and sum weights over runs.

Points have three coordinates. A list of runs is `starts`, where each place's runs begin, and
`spans`, the first and the end index of each run.
"""

from libc.math cimport INFINITY, asin, sqrt
from libc.stdint cimport int32_t, int64_t

from fastgrid._convolve.stencil cimport apply_decay
from fastgrid._runtime.buffer cimport FLOAT64, INT32, INT64, Buffer, Source, read_doubles
from fastgrid._runtime.simd cimport ceil_div
from fastgrid._runtime.threads cimport Task, Worker, interrupted, parallel_for, thread_count

cdef enum:
    LEAF = 8  # points
    BATCH = 64  # places in a task
    PIECE = 256  # of a run, that is read at a time

LEAF_SIZE = LEAF

cdef struct Job:
    Py_ssize_t count  # of places
    const double* places
    int64_t* starts
    int32_t* spans  # NULL while runs are only counted
    const double* points
    # To find runs: a complete binary tree of boxes, each a low and a high corner, from node 1.
    const double* boxes
    Py_ssize_t point_count, capacity
    const double* radii
    # To sum them.
    Source weights
    double* out
    int decay
    double unit, radius, diameter  # of the sphere that a chord is bent onto, or 0

cdef struct Walk:
    const double* centre
    double limit  # the squared radius
    int32_t* spans
    Py_ssize_t count, end


cdef inline double squared_distance(const double* a, const double* b) noexcept nogil:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2


cdef inline void add_run(Walk* walk, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    if first != walk.end:
        walk.count += 1
        if walk.spans != NULL:
            walk.spans[2 * walk.count - 2] = first
    if walk.spans != NULL:
        walk.spans[2 * walk.count - 1] = end
    walk.end = end


cdef void visit(const Job* job, Walk* walk, Py_ssize_t node, Py_ssize_t first,
                Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k, end = min(first + size, job.point_count)
    cdef double below, above, nearest = 0, farthest = 0
    if first >= end:
        return
    for k in range(3):
        below = job.boxes[6 * node + k] - walk.centre[k]
        above = walk.centre[k] - job.boxes[6 * node + 3 + k]
        nearest += max(below, above, 0) ** 2
        farthest += min(below, above) ** 2
    if not nearest < walk.limit:
        return
    if farthest < walk.limit:
        add_run(walk, first, end)
    elif size > LEAF:
        visit(job, walk, 2 * node, first, size // 2)
        visit(job, walk, 2 * node + 1, first + size // 2, size // 2)
    else:
        for k in range(first, end):
            if squared_distance(job.points + 3 * k, walk.centre) < walk.limit:
                add_run(walk, k, k + 1)


cdef void find_batch(void* argument, Py_ssize_t batch, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>argument
    cdef Py_ssize_t k
    cdef Walk walk
    for k in range(batch * BATCH, min((batch + 1) * BATCH, job.count)):
        walk = Walk(job.places + 3 * k, job.radii[k] ** 2, NULL, 0, -1)
        if job.spans != NULL:
            walk.spans = job.spans + 2 * job.starts[k]
        if walk.centre[0] + walk.centre[1] + walk.centre[2] < INFINITY:
            visit(job, &walk, 1, 0, job.capacity)
        if job.spans == NULL:
            job.starts[k + 1] = walk.count


cdef double sum_piece(const Job* job, Py_ssize_t place, Py_ssize_t first,
                      Py_ssize_t count) noexcept nogil:
    cdef double[PIECE] scratch, factors
    cdef const double* weights = read_doubles(&job.weights, 0, first, count, scratch)
    cdef double[4] totals = [0, 0, 0, 0]  # chains of additions, side by side
    cdef Py_ssize_t j, k
    cdef const double* centre
    if job.points != NULL:
        centre = job.places + 3 * place
        for j in range(count):
            factors[j] = sqrt(squared_distance(job.points + 3 * (first + j), centre))
            if job.diameter:
                factors[j] = job.diameter * asin(min(factors[j] / job.diameter, 1))
            factors[j] /= job.unit
        apply_decay(job.decay, factors, count, job.radius / job.unit)
        for j in range(count):
            factors[j] *= weights[j]
        weights = factors
    for j in range(0, count - 3, 4):
        for k in range(4):
            totals[k] += weights[j + k] if weights[j + k] == weights[j + k] else 0
    for j in range(count - count % 4, count):
        totals[0] += weights[j] if weights[j] == weights[j] else 0
    return (totals[0] + totals[1]) + (totals[2] + totals[3])


cdef double sum_place(const Job* job, Py_ssize_t place) noexcept nogil:
    cdef Py_ssize_t k, first, end
    cdef double total = 0
    for k in range(job.starts[place], job.starts[place + 1]):
        end = job.spans[2 * k + 1]
        for first from job.spans[2 * k] <= first < end by PIECE:
            total += sum_piece(job, place, first, min(end - first, <Py_ssize_t>PIECE))
    return total


cdef void sum_batch(void* argument, Py_ssize_t batch, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>argument
    cdef Py_ssize_t k
    for k in range(batch * BATCH, min((batch + 1) * BATCH, job.count)):
        job.out[k] = sum_place(job, k)


cdef void take_all(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>argument
    cdef Py_ssize_t place, k, j
    for place in range(job.count):
        if interrupted(worker):
            return
        job.out[place] = sum_place(job, place)
        for k in range(job.starts[place], job.starts[place + 1]):
            for j in range(job.spans[2 * k], job.spans[2 * k + 1]):
                (<double*>job.weights.cells.data)[j] = 0


cdef double* doubles(array) except NULL:
    return <double*>Buffer(array.reshape(1, -1)).packed(FLOAT64)


cdef int lay_runs(Job* job, starts, spans) except -1:
    job.count = len(starts) - 1
    job.starts = <int64_t*>Buffer(starts[None]).packed(INT64)
    job.spans = NULL if spans is None else <int32_t*>Buffer(spans).packed(INT32)
    return 0


cdef int in_batches(Task task, Job* job) except -1:
    cdef Py_ssize_t batches = ceil_div(job.count, BATCH)
    return parallel_for(task, job, batches, thread_count(None, batches))


def find(points, boxes, places, radii, starts, spans):
    """Without `spans`, count each place's runs into `starts[1:]`. With them, fill them."""
    cdef Job job
    lay_runs(&job, starts, spans)
    job.points, job.point_count = doubles(points), len(points)
    job.boxes, job.capacity = doubles(boxes), len(boxes) // 2 * LEAF
    job.places, job.radii = doubles(places), doubles(radii)
    in_batches(find_batch, &job)


def total(weights, runs, out, decay=None):
    """Sum each place's weights, passing over NaN. `decay` is the points, the places, the index of a
    named decay, its unit, the radius, and the diameter of the sphere or 0."""
    cdef Buffer row = Buffer(weights[None])
    cdef Job job
    lay_runs(&job, runs.starts, runs.spans)
    job.weights, job.out, job.points = row.source, doubles(out), NULL
    if decay is not None:
        points, places, job.decay, job.unit, job.radius, job.diameter = decay
        job.points, job.places = doubles(points), doubles(places)
    in_batches(sum_batch, &job)


def take(weights, runs, out):
    """For each place in turn, sum its float64 weights and then set them to 0."""
    cdef Buffer row = Buffer(weights[None])
    cdef Job job
    row.packed(FLOAT64)
    lay_runs(&job, runs.starts, runs.spans)
    job.weights, job.out, job.points = row.source, doubles(out), NULL
    parallel_for(take_all, &job, 1, 1)
