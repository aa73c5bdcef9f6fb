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

cdef struct Ground:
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


cdef inline const int32_t* widths_at(const Ground* ground, Py_ssize_t row, int side) noexcept nogil:
    """Indexed by the source row."""
    cdef Py_ssize_t slot = row % KEPT_ROWS, count = 2 * ground.reach + 1
    if ground.globe == NULL:
        return ground.widths + (ground.reach - row)
    cdef int32_t* widths = ground.widths + 2 * slot * count
    if ground.kept[slot] != row:
        ground.kept[slot] = row
        find_widths(ground.globe, row, False, widths)
        find_widths(ground.globe, row, True, widths + count)
    return widths + ((side != INSIDE) * count + ground.reach - row)


cdef inline Py_ssize_t column_on(const Ground* ground, Py_ssize_t col, int side) noexcept nogil:
    """Where a column lies, seen from the grid or from one of its copies."""
    return col - shift_of(ground.globe, side) if side != INSIDE else col


cdef inline bint reaches(const Ground* ground, Py_ssize_t row, Py_ssize_t first,
                         Py_ssize_t last) noexcept nogil:
    return last + ground.widest[row] >= 0 and first - ground.widest[row] < ground.cols


cdef inline double* prefix_row(const Ground* ground, Py_ssize_t row) noexcept nogil:
    return ground.prefix + row * ground.pitch + TILE_COLS + LINE


cdef inline Py_ssize_t clamp(Py_ssize_t value, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    return min(max(value, low), high)


cdef void start_row(void* job, Py_ssize_t row, Worker* worker) noexcept nogil:
    cdef const Ground* ground = <Ground*>job
    cdef double* prefix = prefix_row(ground, row)
    cdef double total = 0
    cdef Py_ssize_t j
    memset(ground.covering + row * ground.cols, 0, ground.cols * sizeof(int32_t))
    for j in range(-TILE_COLS, 1):
        prefix[j] = 0
    for j in range(ground.cols):
        total += ceil(ground.weights[row * ground.cols + j] * ground.scale)
        prefix[j + 1] = total
    for j in range(ground.cols + 1, ground.cols + TILE_COLS):
        prefix[j] = total


cdef double gain_at(const Ground* ground, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    cdef const int32_t* widths
    cdef const double* prefix
    cdef Py_ssize_t k, at
    cdef double total = 0
    cdef int side
    for side in range(ground.sides):
        widths, at = widths_at(ground, row, side), column_on(ground, col, side)
        if not reaches(ground, row, at, at):
            continue
        for k in range(max(row - ground.reach, 0), min(row + ground.reach + 1, ground.rows)):
            prefix = prefix_row(ground, k)
            if widths[k] >= 0:
                total += (prefix[clamp(at + widths[k] + 1, 0, ground.cols)]
                          - prefix[clamp(at - widths[k], 0, ground.cols)])
    return total


cdef inline void gains_along(const Ground* ground, Py_ssize_t row, Py_ssize_t col,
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
    for side in range(ground.sides):
        widths, at = widths_at(ground, row, side), column_on(ground, col, side)
        if not reaches(ground, row, at, at + TILE_COLS):
            continue
        for k in range(max(row - ground.reach, 0), min(row + ground.reach + 1, ground.rows)):
            if widths[k] >= 0:
                after = prefix_row(ground, k) + clamp(at + widths[k] + 1, -TILE_COLS, ground.cols)
                before = prefix_row(ground, k) + clamp(at - widths[k], -TILE_COLS, ground.cols)
                for j in range(TILE_COLS // LANES):
                    totals[j] += load(after + j * LANES) - load(before + j * LANES)
    for j in range(TILE_COLS // LANES):
        store(gains + j * LANES, totals[j])


cdef void change_span(Ground* ground, Py_ssize_t row, Py_ssize_t first, Py_ssize_t end,
                      int step) noexcept nogil:
    cdef int32_t* covering = ground.covering + row * ground.cols
    cdef const double* weights = ground.weights + row * ground.cols
    cdef double* prefix = prefix_row(ground, row)
    cdef double[TILE_COLS] lanes
    cdef double total = 0, scale = ground.scale, sign = -step
    cdef Py_ssize_t j, k, count = end - first
    cdef int32_t alone = step < 0
    cdef vector changes
    cdef Py_ssize_t lead = (first + 1) % LANES  # zeros in front, which align the stores
    cdef double* span = ground.span + lead
    store(ground.span, splat(0))
    for j in range(count):
        span[j] = ceil(weights[first + j] * scale) * (sign if covering[first + j] == alone else 0)
        covering[first + j] += step
    store(span + count, splat(0))
    first, count = first - lead, count + lead
    for j from 0 <= j < count by LANES:
        changes = load(ground.span + j)
        for k in range(3):  # the prefix sums of a vector
            if 1 << k < LANES:
                changes += shifted(splat(0), changes, LANES - (1 << k))
        store(prefix + first + j + 1, load(prefix + first + j + 1) + (changes + total))
        store(lanes, changes)
        total += lanes[LANES - 1]
    ground.covered -= total
    if total == 0:
        return
    end = first + round_up(count, LANES)
    if ground.cols - end < end:
        for j from end + 1 <= j < ground.cols + TILE_COLS by LANES:
            store(prefix + j, load(prefix + j) + total)
    else:  # only differences matter, so the shorter end takes the change
        for j from end >= j >= -TILE_COLS by LANES:
            store(prefix + j + 1 - LANES, load(prefix + j + 1 - LANES) - total)


cdef void change_disk(Ground* ground, Place place, int step) noexcept nogil:
    """Put a site down (1) or lift it (-1)."""
    cdef const int32_t* widths
    cdef Py_ssize_t k, at, first, end
    cdef int side
    for side in range(ground.sides):
        widths, at = widths_at(ground, place.row, side), column_on(ground, place.col, side)
        for k in range(max(place.row - ground.reach, 0),
                       min(place.row + ground.reach + 1, ground.rows)):
            first, end = max(at - widths[k], 0), min(at + widths[k] + 1, ground.cols)
            if first < end:
                change_span(ground, k, first, end, step)


cdef double true_gain(const Ground* ground, Place place) noexcept nogil:
    """In the weights as they were given."""
    cdef const int32_t* widths
    cdef Py_ssize_t j, k, at
    cdef double part, total = 0
    cdef int side
    for side in range(ground.sides):
        widths, at = widths_at(ground, place.row, side), column_on(ground, place.col, side)
        for k in range(max(place.row - ground.reach, 0),
                       min(place.row + ground.reach + 1, ground.rows)):
            part = 0
            for j in range(k * ground.cols + max(at - widths[k], 0),
                           k * ground.cols + min(at + widths[k] + 1, ground.cols)):
                part += 0 if ground.covering[j] else ground.weights[j]
            total += part
    return total
