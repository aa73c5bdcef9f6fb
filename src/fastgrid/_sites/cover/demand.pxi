"""The weight that no site covers yet, as prefix sums along rows.

Weights are scaled and rounded up to whole numbers that total under 2^53. Every sum of them is then
exact, so prefix sums lose nothing, and no choice depends on the order of additions.
"""

from libc.math cimport ceil
from libc.stdint cimport int32_t
from libc.string cimport memset

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport FLOAT64, Buffer
from fastgrid._runtime.simd cimport LANES, LINE, load, round_up, shifted, splat, store, vector
from fastgrid._runtime.threads cimport Worker

cdef enum:
    PADDING = 32  # at each end of a row of prefix sums

cdef struct Run:
    Py_ssize_t row, first, end

cdef struct Demand:
    Py_ssize_t rows, cols, pitch
    double* weights
    double scale
    int32_t* covering  # how many sites cover each weight
    double* prefix  # sums along each row of what is uncovered, but for a constant
    double* span  # scratch
    double covered


cdef int lay_demand(Demand* demand, Buffer weights, Arena memory) except -1:
    demand.rows, demand.cols = weights.shape
    demand.weights = <double*>weights.packed(FLOAT64)
    demand.pitch = round_up(demand.cols + 2 * (PADDING + LINE), LINE) | LINE
    demand.covering = <int32_t*>memory.take(demand.rows, demand.cols * sizeof(int32_t))
    demand.prefix = <double*>memory.take(demand.rows, demand.pitch * sizeof(double))
    demand.span = <double*>memory.take(demand.cols + 2 * LINE, sizeof(double))
    return 0


cdef inline double* prefix_row(const Demand* demand, Py_ssize_t row) noexcept nogil:
    return demand.prefix + row * demand.pitch + PADDING + LINE


cdef inline double uncovered_at(const Demand* demand, Py_ssize_t index) noexcept nogil:
    """In the weights as they were given."""
    return 0 if demand.covering[index] else demand.weights[index]


cdef void start_row(void* job, Py_ssize_t row, Worker* worker) noexcept nogil:
    cdef const Demand* demand = <Demand*>job
    cdef double* prefix = prefix_row(demand, row)
    cdef double total = 0
    cdef Py_ssize_t j
    memset(demand.covering + row * demand.cols, 0, demand.cols * sizeof(int32_t))
    for j in range(-PADDING, 1):
        prefix[j] = 0
    for j in range(demand.cols):
        total += ceil(demand.weights[row * demand.cols + j] * demand.scale)
        prefix[j + 1] = total
    for j in range(demand.cols + 1, demand.cols + PADDING):
        prefix[j] = total


cdef void change_span(Demand* demand, Py_ssize_t row, Py_ssize_t first, Py_ssize_t end,
                      int step) noexcept nogil:
    """The span lies to one side of the row's middle, and that end of the row takes the change."""
    cdef bint is_right = first >= demand.cols // 2
    cdef int32_t* covering = demand.covering + row * demand.cols
    cdef const double* weights = demand.weights + row * demand.cols
    cdef double* prefix = prefix_row(demand, row)
    cdef double[PADDING] lanes
    cdef double total = 0, scale = demand.scale, sign = -step
    cdef Py_ssize_t j, k, count = end - first
    cdef int32_t alone = step < 0
    cdef vector changes
    cdef Py_ssize_t lead = (first + 1) % LANES  # zeros in front, which align the stores
    cdef double* span = demand.span + lead
    store(demand.span, splat(0))
    for j in range(count):
        span[j] = ceil(weights[first + j] * scale) * (sign if covering[first + j] == alone else 0)
        covering[first + j] += step
    store(span + count, splat(0))
    first, count = first - lead, count + lead
    for j from 0 <= j < count by LANES:
        changes = load(demand.span + j)
        for k in range(3):  # the prefix sums of a vector
            if 1 << k < LANES:
                changes += shifted(splat(0), changes, LANES - (1 << k))
        store(prefix + first + j + 1, load(prefix + first + j + 1) + (changes + total))
        store(lanes, changes)
        total += lanes[LANES - 1]
    demand.covered -= total
    if total == 0:
        return
    end = first + round_up(count, LANES)
    if is_right:
        for j from end + 1 <= j < demand.cols + PADDING by LANES:
            store(prefix + j, load(prefix + j) + total)
    else:
        for j from end >= j >= -PADDING by LANES:
            store(prefix + j + 1 - LANES, load(prefix + j + 1 - LANES) - total)


cdef inline void change_run(Demand* demand, Run run, int step) noexcept nogil:
    """Cover a run once more (1) or once less (-1).

    Each weight always changes the same end of its row, so the sums cannot drift.
    """
    cdef Py_ssize_t middle = demand.cols // 2
    if run.first < middle:
        change_span(demand, run.row, run.first, min(run.end, middle), step)
    if run.end > middle:
        change_span(demand, run.row, max(run.first, middle), run.end, step)
