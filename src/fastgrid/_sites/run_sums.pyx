"""The loops behind runs.py: find the points in each of many balls, and sum weights over runs.

Finding is a range search in a k-d tree. The points lie in the tree's order, so a node is a run of
them, and a node that lies wholly inside the ball is taken without a look at its points. The search
is made twice: first to count the runs, and then, once they have room, to write them.
"""

from libc.math cimport INFINITY, asin, sqrt
from libc.stdint cimport int64_t

from fastgrid._convolve.stencil cimport apply_decay
from fastgrid._runtime.buffer cimport FLOAT64, INT64, Buffer, Source, read_doubles
from fastgrid._runtime.simd cimport ceil_div
from fastgrid._runtime.threads cimport Task, Worker, interrupted, parallel_for, thread_count
from fastgrid._sites.run_lists cimport Point, Run, RunLists, doubles_of, lists_of, squared_distance

cdef enum:
    LEAF = 8  # points in a leaf of the tree
    BATCH = 64  # places in one task
    PIECE = 256  # weights that are converted at a time, on the stack
    CHAINS = 4  # independent sums, which hide the latency of an addition

LEAF_SIZE = LEAF


cdef int in_batches(Task task, void* job, Py_ssize_t places) except -1:
    cdef Py_ssize_t batches = ceil_div(places, BATCH)
    return parallel_for(task, job, batches, thread_count(None, batches))


# Finding runs.

cdef struct Extent:
    Point low, high

cdef struct Tree:
    const Point* points
    const Extent* extents  # The root is node 1, and the children of node i are 2i and 2i + 1.
    Py_ssize_t count  # of points
    Py_ssize_t capacity  # the points that the leaves could hold

cdef struct Ball:
    const Point* centre
    double squared_radius
    Run* runs  # where its runs go, or NULL if they are only counted
    Py_ssize_t run_count
    Py_ssize_t end  # of the latest run

cdef struct FindJob:
    Tree tree
    const Point* centres
    const double* radii
    RunLists found  # whose `runs` are NULL if they are only counted


cdef inline void add_run(Ball* ball, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    """Start a run, or lengthen the latest one if that ends at `first`."""
    if first != ball.end:
        if ball.runs != NULL:
            ball.runs[ball.run_count].first = first
        ball.run_count += 1
    if ball.runs != NULL:
        ball.runs[ball.run_count - 1].end = end
    ball.end = end


cdef void visit(const Tree* tree, Ball* ball, Py_ssize_t node, Py_ssize_t first,
                Py_ssize_t size) noexcept nogil:
    """Add the ball's points under a node, which has room for `size` of them from `first` on."""
    cdef Py_ssize_t end = min(first + size, tree.count)
    if first >= end:
        return

    cdef const Extent* extent = &tree.extents[node]
    cdef double nearest = 0, farthest = 0  # squared distances from the centre to the extent
    cdef double below, above
    cdef Py_ssize_t axis, k
    for axis in range(3):
        below = extent.low.xyz[axis] - ball.centre.xyz[axis]
        above = ball.centre.xyz[axis] - extent.high.xyz[axis]
        nearest += max(below, above, 0) ** 2
        farthest += min(below, above) ** 2

    if not nearest < ball.squared_radius:  # An extent of NaN is passed over too.
        return
    if farthest < ball.squared_radius:
        add_run(ball, first, end)
    elif size > LEAF:
        visit(tree, ball, 2 * node, first, size // 2)
        visit(tree, ball, 2 * node + 1, first + size // 2, size // 2)
    else:
        for k in range(first, end):
            if squared_distance(&tree.points[k], ball.centre) < ball.squared_radius:
                add_run(ball, k, k + 1)


cdef inline bint is_on_map(const Point* point) noexcept nogil:
    """A place off the map of its coordinate system has coordinates of NaN or infinity."""
    return point.xyz[0] + point.xyz[1] + point.xyz[2] < INFINITY


cdef void find_batch(void* argument, Py_ssize_t batch, Worker* worker) noexcept nogil:
    cdef const FindJob* job = <FindJob*>argument
    cdef bint only_counts = job.found.runs == NULL
    cdef Py_ssize_t place
    cdef Ball ball
    for place in range(batch * BATCH, min((batch + 1) * BATCH, job.found.count)):
        ball = Ball(&job.centres[place], job.radii[place] ** 2, runs=NULL, run_count=0, end=-1)
        if not only_counts:
            ball.runs = job.found.runs + job.found.starts[place]
        if is_on_map(ball.centre):
            visit(&job.tree, &ball, 1, 0, job.tree.capacity)
        if only_counts:
            job.found.starts[place + 1] = ball.run_count


cdef int find(tree, centres, radii, RunLists found) except -1:
    cdef Py_ssize_t leaves = len(tree.extents) // 2
    cdef FindJob job
    job.tree = Tree(<Point*>doubles_of(tree.points), <Extent*>doubles_of(tree.extents),
                    len(tree.points), leaves * LEAF)
    job.centres = <Point*>doubles_of(centres)
    job.radii = doubles_of(radii)
    job.found = found
    return in_batches(find_batch, &job, found.count)


def count_runs(tree, centres, radii, counts):
    """Write the number of runs in each ball to `counts[1:]`."""
    cdef int64_t* out = <int64_t*>Buffer(counts[None]).packed(INT64)
    find(tree, centres, radii, RunLists(len(centres), out, NULL))


def write_runs(tree, centres, radii, runs):
    """Fill `runs.spans`, where `runs.starts` has made room for each ball."""
    find(tree, centres, radii, lists_of(runs))


# Summing over runs.

cdef struct Decay:
    # See `PointDecay` in runs.py.
    const Point* points
    const Point* centres
    int rule
    double unit, radius, diameter

cdef struct SumJob:
    Source weights  # one row
    RunLists disks
    const Decay* decay  # NULL if every weight counts in full
    double* out


cdef inline double nan_as_zero(double value) noexcept nogil:
    return value if value == value else 0


cdef inline double nan_sum(const double* values, Py_ssize_t count) noexcept nogil:
    cdef double[CHAINS] totals = [0, 0, 0, 0]
    cdef Py_ssize_t whole = count - count % CHAINS
    cdef Py_ssize_t j, k
    for j from 0 <= j < whole by CHAINS:
        for k in range(CHAINS):
            totals[k] += nan_as_zero(values[j + k])
    for j in range(whole, count):
        totals[0] += nan_as_zero(values[j])
    return (totals[0] + totals[1]) + (totals[2] + totals[3])


cdef inline void find_factors(const Decay* decay, Py_ssize_t place, Py_ssize_t first,
                              Py_ssize_t count, double* factors) noexcept nogil:
    """Write the decay from a place to each of `count` points."""
    cdef double distance
    cdef Py_ssize_t j
    for j in range(count):
        distance = sqrt(squared_distance(&decay.points[first + j], &decay.centres[place]))
        if decay.diameter:
            distance = decay.diameter * asin(min(distance / decay.diameter, 1))
        factors[j] = distance / decay.unit
    apply_decay(decay.rule, factors, count, decay.radius / decay.unit)


cdef double sum_piece(const SumJob* job, Py_ssize_t place, Py_ssize_t first,
                      Py_ssize_t count) noexcept nogil:
    cdef double[PIECE] scratch, terms
    cdef const double* weights = read_doubles(&job.weights, 0, first, count, scratch)
    cdef Py_ssize_t j
    if job.decay == NULL:
        return nan_sum(weights, count)
    find_factors(job.decay, place, first, count, terms)
    for j in range(count):
        terms[j] *= weights[j]
    return nan_sum(terms, count)


cdef double sum_disk(const SumJob* job, Py_ssize_t place) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t first
    cdef Run run
    for run in job.disks.runs[job.disks.starts[place]:job.disks.starts[place + 1]]:
        for first from run.first <= first < run.end by PIECE:
            total += sum_piece(job, place, first, min(run.end - first, <Py_ssize_t>PIECE))
    return total


cdef void sum_batch(void* argument, Py_ssize_t batch, Worker* worker) noexcept nogil:
    cdef const SumJob* job = <SumJob*>argument
    cdef Py_ssize_t place
    for place in range(batch * BATCH, min((batch + 1) * BATCH, job.disks.count)):
        job.out[place] = sum_disk(job, place)


cdef void take_in_turn(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const SumJob* job = <SumJob*>argument
    cdef double* weights = <double*>job.weights.cells.data
    cdef Py_ssize_t place, j
    cdef Run run
    for place in range(job.disks.count):
        if interrupted(worker):
            return
        job.out[place] = sum_disk(job, place)
        for run in job.disks.runs[job.disks.starts[place]:job.disks.starts[place + 1]]:
            for j in range(run.first, run.end):
                weights[j] = 0


def total(weights, runs, out, decay):
    """Sum each place's weights, passing over NaN. `decay` is a `PointDecay` or None."""
    cdef Buffer row = Buffer(weights[None])
    cdef SumJob job = SumJob(row.source, lists_of(runs), NULL, doubles_of(out))
    cdef Decay given
    if decay is not None:
        given = Decay(<Point*>doubles_of(decay.points), <Point*>doubles_of(decay.centres),
                      decay.rule, decay.unit, decay.radius, decay.diameter)
        job.decay = &given
    in_batches(sum_batch, &job, job.disks.count)


def take(weights, runs, out):
    """For each place in turn, sum its weights and then set them to 0."""
    cdef Buffer row = Buffer(weights[None])
    row.packed(FLOAT64)  # raises for any other layout
    cdef SumJob job = SumJob(row.source, lists_of(runs), NULL, doubles_of(out))
    parallel_for(take_in_turn, &job, 1, 1)
