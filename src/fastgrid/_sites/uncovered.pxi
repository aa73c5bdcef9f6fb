"""The weight that no site covers yet, and what a site would gain from it.

Weights are scaled and rounded up to whole numbers that total under 2^53. Every sum of them is then
exact, so prefix sums lose nothing, and no choice depends on the order of additions.
"""

from libc.math cimport ceil
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from fastgrid._runtime.simd cimport LANES, LINE, load, round_up, shifted, splat, store, vector
from fastgrid._runtime.threads cimport Worker
from fastgrid._sites.sphere cimport INSIDE, Geometry, find_widths, shift_of

cdef enum:
    TILE_ROWS = 16
    TILE_COLS = 32  # also the padding of a row of prefix sums
    KEPT_ROWS = 128  # whose disks are kept, on the globe

cdef struct Place:
    Py_ssize_t row, col
    double gain

cdef struct Demand:
    Py_ssize_t rows, cols, pitch, reach
    const double* weights
    const uint8_t* allowed
    double scale
    int32_t* covering  # how many sites cover each cell
    double* prefix  # sums along each row of what is uncovered, but for a constant
    double* span  # scratch
    double covered

    const Geometry* globe  # NULL on the plane
    int sides  # 1, or SIDES if disks may cross the grid's edges
    int32_t* widths  # for each kept row, those of its disk inside the grid and across an edge
    Py_ssize_t* kept  # which rows those are
    int32_t* widest  # of each row's disk


cdef inline const int32_t* widths_at(const Demand* demand, Py_ssize_t row, int side) noexcept nogil:
    """Indexed by the source row."""
    cdef Py_ssize_t slot = row % KEPT_ROWS, count = 2 * demand.reach + 1
    if demand.globe == NULL:
        return demand.widths + (demand.reach - row)
    cdef int32_t* widths = demand.widths + 2 * slot * count
    if demand.kept[slot] != row:
        demand.kept[slot] = row
        find_widths(demand.globe, row, False, widths)
        find_widths(demand.globe, row, True, widths + count)
    return widths + ((side != INSIDE) * count + demand.reach - row)


cdef inline Py_ssize_t column_on(const Demand* demand, Py_ssize_t col, int side) noexcept nogil:
    """Where a column lies, seen from the grid or from one of its copies."""
    return col - shift_of(demand.globe, side) if side != INSIDE else col


cdef inline bint reaches(const Demand* demand, Py_ssize_t row, Py_ssize_t first,
                         Py_ssize_t last) noexcept nogil:
    return last + demand.widest[row] >= 0 and first - demand.widest[row] < demand.cols


cdef inline double* prefix_row(const Demand* demand, Py_ssize_t row) noexcept nogil:
    return demand.prefix + row * demand.pitch + TILE_COLS + LINE


cdef inline Py_ssize_t clamp(Py_ssize_t value, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    return min(max(value, low), high)


cdef void start_row(void* job, Py_ssize_t row, Worker* worker) noexcept nogil:
    cdef const Demand* demand = <Demand*>job
    cdef double* prefix = prefix_row(demand, row)
    cdef double total = 0
    cdef Py_ssize_t j
    memset(demand.covering + row * demand.cols, 0, demand.cols * sizeof(int32_t))
    for j in range(-TILE_COLS, 1):
        prefix[j] = 0
    for j in range(demand.cols):
        total += ceil(demand.weights[row * demand.cols + j] * demand.scale)
        prefix[j + 1] = total
    for j in range(demand.cols + 1, demand.cols + TILE_COLS):
        prefix[j] = total


cdef double gain_at(const Demand* demand, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    cdef const int32_t* widths
    cdef const double* prefix
    cdef Py_ssize_t k, at
    cdef double total = 0
    cdef int side
    for side in range(demand.sides):
        widths, at = widths_at(demand, row, side), column_on(demand, col, side)
        if not reaches(demand, row, at, at):
            continue
        for k in range(max(row - demand.reach, 0), min(row + demand.reach + 1, demand.rows)):
            prefix = prefix_row(demand, k)
            if widths[k] >= 0:
                total += (prefix[clamp(at + widths[k] + 1, 0, demand.cols)]
                          - prefix[clamp(at - widths[k], 0, demand.cols)])
    return total


cdef inline void gains_along(const Demand* demand, Py_ssize_t row, Py_ssize_t col,
                             double* gains) noexcept nogil:
    """The gains of TILE_COLS cells."""
    cdef vector[TILE_COLS] totals
    cdef const int32_t* widths
    cdef const double* after
    cdef const double* before
    cdef Py_ssize_t j, k, at
    cdef int side
    for j in range(TILE_COLS // LANES):
        totals[j] = splat(0)
    for side in range(demand.sides):
        widths, at = widths_at(demand, row, side), column_on(demand, col, side)
        if not reaches(demand, row, at, at + TILE_COLS):
            continue
        for k in range(max(row - demand.reach, 0), min(row + demand.reach + 1, demand.rows)):
            if widths[k] >= 0:
                after = prefix_row(demand, k) + clamp(at + widths[k] + 1, -TILE_COLS, demand.cols)
                before = prefix_row(demand, k) + clamp(at - widths[k], -TILE_COLS, demand.cols)
                for j in range(TILE_COLS // LANES):
                    totals[j] += load(after + j * LANES) - load(before + j * LANES)
    for j in range(TILE_COLS // LANES):
        store(gains + j * LANES, totals[j])


cdef void change_span(Demand* demand, Py_ssize_t row, Py_ssize_t first, Py_ssize_t end,
                      int step) noexcept nogil:
    """The span lies to one side of the row's middle, and that end of the row takes the change."""
    cdef bint is_right = first >= demand.cols // 2
    cdef int32_t* covering = demand.covering + row * demand.cols
    cdef const double* weights = demand.weights + row * demand.cols
    cdef double* prefix = prefix_row(demand, row)
    cdef double[TILE_COLS] lanes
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
        for j from end + 1 <= j < demand.cols + TILE_COLS by LANES:
            store(prefix + j, load(prefix + j) + total)
    else:
        for j from end >= j >= -TILE_COLS by LANES:
            store(prefix + j + 1 - LANES, load(prefix + j + 1 - LANES) - total)


cdef void change_disk(Demand* demand, Place place, int step) noexcept nogil:
    """Put a site down (1) or lift it (-1)."""
    cdef const int32_t* widths
    cdef Py_ssize_t k, at, first, end, middle = demand.cols // 2
    cdef int side
    for side in range(demand.sides):
        widths, at = widths_at(demand, place.row, side), column_on(demand, place.col, side)
        for k in range(max(place.row - demand.reach, 0),
                       min(place.row + demand.reach + 1, demand.rows)):
            first, end = max(at - widths[k], 0), min(at + widths[k] + 1, demand.cols)
            # Each cell always changes the same end of its row, so the sums cannot drift.
            if first < min(end, middle):
                change_span(demand, k, first, min(end, middle), step)
            if max(first, middle) < end:
                change_span(demand, k, max(first, middle), end, step)


cdef double true_gain(const Demand* demand, Place place) noexcept nogil:
    """In the weights as they were given."""
    cdef const int32_t* widths
    cdef Py_ssize_t j, k, at
    cdef double part, total = 0
    cdef int side
    for side in range(demand.sides):
        widths, at = widths_at(demand, place.row, side), column_on(demand, place.col, side)
        for k in range(max(place.row - demand.reach, 0),
                       min(place.row + demand.reach + 1, demand.rows)):
            part = 0
            for j in range(k * demand.cols + max(at - widths[k], 0),
                           k * demand.cols + min(at + widths[k] + 1, demand.cols)):
                part += 0 if demand.covering[j] else demand.weights[j]
            total += part
    return total
