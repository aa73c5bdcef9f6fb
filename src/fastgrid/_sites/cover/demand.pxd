"""The demand: a table of weights, how many sites cover each, and prefix sums of the uncovered ones.

The prefix sums run along the rows, so the uncovered weight in any part of a row is the difference
of two of them. Only differences are ever read. When a weight changes, it is therefore enough to
correct the sums from there to the nearer end of its row.

The weights are scaled, and rounded up to whole numbers that total under 2^53. Every sum of them is
then exact, so no error builds up, and no choice depends on the order of additions.
"""

from libc.math cimport ceil
from libc.stdint cimport int32_t
from libc.string cimport memset

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport FLOAT64, Buffer
from fastgrid._runtime.simd cimport (
    LANES,
    LINE,
    MAX_LANES,
    load,
    round_up,
    shifted,
    splat,
    store,
    vector,
)
from fastgrid._runtime.threads cimport Worker


cdef enum:
    # A row of prefix sums goes on for so many columns past each end, as if over weights of 0.
    # Another cache line beyond that takes the vector stores that overshoot.
    PADDING = 32

cdef enum Change:
    UNCOVER = -1
    COVER = 1

cdef struct RowRun:
    # The columns of one row from `first` up to, but not including, `end`.
    Py_ssize_t row, first, end

cdef struct Demand:
    Py_ssize_t rows, cols
    double* weights  # as they were given
    double scale  # by which they are multiplied before rounding
    int32_t* covering  # how many sites cover each weight
    double covered  # the total of the rounded weights that are covered
    double* prefix
    Py_ssize_t pitch  # from one row of `prefix` to the next
    double* changes  # scratch for one row


cdef inline Demand new_demand(Buffer weights, Arena memory) except *:
    """Allocate a demand. Its rows are filled by `uncover_row`, once it has a scale."""
    cdef Demand demand
    demand.rows, demand.cols = weights.shape
    demand.weights = <double*>weights.packed(FLOAT64)
    demand.scale = 1
    demand.covering = <int32_t*>memory.take(demand.rows, demand.cols * sizeof(int32_t))
    demand.covered = 0
    # An odd number of cache lines spreads a column over all the sets of the cache.
    demand.pitch = round_up(demand.cols + 2 * (PADDING + LINE), LINE) | LINE
    demand.prefix = <double*>memory.take(demand.rows, demand.pitch * sizeof(double))
    demand.changes = <double*>memory.take(demand.cols + 2 * LINE, sizeof(double))
    return demand


cdef inline double* prefix_row(const Demand* demand, Py_ssize_t row) noexcept nogil:
    """Element j is the uncovered weight to the left of column j, plus the row's own constant."""
    return demand.prefix + row * demand.pitch + PADDING + LINE


cdef inline double uncovered_at(const Demand* demand, Py_ssize_t index) noexcept nogil:
    """A weight as it was given, or 0 if it is covered."""
    return 0 if demand.covering[index] else demand.weights[index]


cdef inline void uncover_row(void* job, Py_ssize_t row, Worker* worker) noexcept nogil:
    """A task that sets up one row of a demand, with nothing covered."""
    cdef const Demand* demand = <Demand*>job
    cdef const double* weights = demand.weights + row * demand.cols
    cdef double* prefix = prefix_row(demand, row)
    cdef double total = 0
    cdef Py_ssize_t j
    memset(demand.covering + row * demand.cols, 0, demand.cols * sizeof(int32_t))
    for j in range(-PADDING, 1):
        prefix[j] = 0
    for j in range(demand.cols):
        total += ceil(weights[j] * demand.scale)
        prefix[j + 1] = total
    for j in range(demand.cols + 1, demand.cols + PADDING):
        prefix[j] = total


cdef inline void recount(Demand* demand, RowRun run, Change change,
                         double* changes) noexcept nogil:
    """Update `covering` along a run, and write what that adds to each uncovered weight."""
    cdef Py_ssize_t start = run.row * demand.cols + run.first
    cdef int32_t* covering = demand.covering + start
    cdef const double* weights = demand.weights + start
    cdef double scale = demand.scale
    cdef double sign = -<int>change
    # Only the first site to cover a weight changes anything, and the last to leave it.
    cdef int32_t deciding_count = 0 if change == COVER else 1
    cdef Py_ssize_t j
    for j in range(run.end - run.first):
        changes[j] = ceil(weights[j] * scale) * (sign if covering[j] == deciding_count else 0)
        covering[j] += <int>change


cdef inline double add_running_sums(double* out, const double* values,
                                    Py_ssize_t count) noexcept nogil:
    """Add values[0] + ... + values[j] to each out[j], in whole vectors. Return their total."""
    cdef double[MAX_LANES] lanes
    cdef double total = 0
    cdef vector sums
    cdef Py_ssize_t j, k
    for j from 0 <= j < count by LANES:
        sums = load(values + j)
        for k in range(3):  # a Hillis-Steele scan of up to 2^3 lanes
            if 1 << k < LANES:
                sums += shifted(splat(0), sums, LANES - (1 << k))
        store(out + j, load(out + j) + (sums + total))
        store(lanes, sums)
        total += lanes[LANES - 1]
    return total


cdef inline void change_half(Demand* demand, RowRun run, Change change) noexcept nogil:
    """Cover or uncover a run that lies in one half of its row."""
    # Zeros before and after the changes let the prefix sums be updated in whole, aligned vectors.
    cdef Py_ssize_t lead = (run.first + 1) % LANES
    cdef Py_ssize_t count = lead + run.end - run.first
    store(demand.changes, splat(0))
    recount(demand, run, change, demand.changes + lead)
    store(demand.changes + count, splat(0))

    cdef double* prefix = prefix_row(demand, run.row)
    cdef Py_ssize_t start = run.first + 1 - lead
    cdef double total = add_running_sums(prefix + start, demand.changes, count)
    if total == 0:
        return
    demand.covered -= total

    # The sums from `stop` on now lack the total. Add it to them, or take it from all the others.
    cdef Py_ssize_t stop = start + round_up(count, LANES)
    cdef Py_ssize_t j
    if run.first >= demand.cols // 2:
        for j from stop <= j < demand.cols + PADDING by LANES:
            store(prefix + j, load(prefix + j) + total)
    else:
        for j from stop >= j > -PADDING by LANES:
            store(prefix + j - LANES, load(prefix + j - LANES) - total)


cdef inline void change_run(Demand* demand, RowRun run, Change change) noexcept nogil:
    """Cover a run once more, or once less.

    The run is split at the middle of its row. Each weight then always corrects the same end of the
    row, so the row's constant cannot drift out of the range in which sums are exact.
    """
    cdef Py_ssize_t middle = demand.cols // 2
    if run.first < middle:
        change_half(demand, RowRun(run.row, run.first, min(run.end, middle)), change)
    if run.end > middle:
        change_half(demand, RowRun(run.row, max(run.first, middle), run.end), change)
