"""Where a site would gain most: exactly over the whole grid, or quickly near where it is.

Each tile of places has a bound on its gains. The tile with the highest bound has it tightened,
first to what all its disks cover together and then to its best gain, until an exact one leads.

Needs uncovered.pxi (clamp, column_on, Demand, gain_at, gains_along, Place, prefix_row, TILE_COLS,
TILE_ROWS, widths_at).
"""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from fastgrid._convolve.scan cimport first_from, largest
from fastgrid._runtime.buffer cimport Box
from fastgrid._runtime.simd cimport ceil_div
from fastgrid._runtime.threads cimport Worker, interrupted

cdef enum:
    STALE, BOUNDED, EXACT  # how tight a tile's bound is
    SAMPLES = 4  # that a quick search takes from a site to its rim, along each axis

cdef struct Tiles:
    Py_ssize_t down, across
    double* bounds
    double* row_bounds  # the highest in each row of tiles
    uint8_t* states
    Place* best  # of an exact tile
    int32_t* widest  # of the disks in each row of tiles
    int32_t* outline  # scratch


cdef inline Box tile_box(const Demand* demand, const Tiles* tiles, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t top = index // tiles.across * TILE_ROWS, left = index % tiles.across * TILE_COLS
    return Box(top, left, min(demand.rows - top, <Py_ssize_t>TILE_ROWS),
               min(demand.cols - left, <Py_ssize_t>TILE_COLS))


cdef double union_gain(const Demand* demand, Box box, int32_t* outline) noexcept nogil:
    cdef Py_ssize_t row, k, at, top = max(box.top - demand.reach, 0)
    cdef Py_ssize_t bottom = min(box.top + box.rows + demand.reach, demand.rows)
    cdef const int32_t* widths
    cdef double total = 0
    cdef int side
    for side in range(demand.sides):
        memset(outline + top, -1, (bottom - top) * sizeof(int32_t))
        for row in range(box.top, box.top + box.rows):
            widths = widths_at(demand, row, side)
            for k in range(max(row - demand.reach, 0), min(row + demand.reach + 1, demand.rows)):
                outline[k] = max(outline[k], widths[k])
        at = column_on(demand, box.left, side)
        for k in range(top, bottom):
            if outline[k] >= 0:
                total += (prefix_row(demand, k)[clamp(at + box.cols + outline[k], 0, demand.cols)]
                          - prefix_row(demand, k)[clamp(at - outline[k], 0, demand.cols)])
    return total


cdef Place best_in(const Demand* demand, Box box) noexcept nogil:
    cdef Place best = Place(0, 0, 0)
    cdef double[TILE_COLS] gains
    cdef Py_ssize_t row, j
    cdef const uint8_t* allowed
    cdef uint8_t any_allowed
    for row in range(box.top, box.top + box.rows):
        allowed, any_allowed = demand.allowed + row * demand.cols + box.left, 0
        for j in range(box.cols):
            any_allowed |= allowed[j]
        if not any_allowed:
            continue
        gains_along(demand, row, box.left, gains)
        if largest(gains, TILE_COLS) > best.gain:
            for j in range(box.cols):
                if allowed[j] and gains[j] > best.gain:
                    best = Place(row, box.left + j, gains[j])
    return best


cdef Place best_anywhere(const Demand* demand, Tiles* tiles, Place known,
                         Worker* worker) noexcept nogil:
    """The best place, or `known` if none gains more."""
    cdef Py_ssize_t row, index
    cdef double top
    while True:
        top = largest(tiles.row_bounds, tiles.down)
        if top <= known.gain:
            return known
        row = first_from(tiles.row_bounds, 0, tiles.down, top)
        index = first_from(tiles.bounds, row * tiles.across, (row + 1) * tiles.across, top)
        if tiles.states[index] == EXACT:
            return tiles.best[index]
        if tiles.states[index] == STALE:
            top = min(top, union_gain(demand, tile_box(demand, tiles, index), tiles.outline))
        elif interrupted(worker):
            return known
        else:
            tiles.best[index] = best_in(demand, tile_box(demand, tiles, index))
            top = tiles.best[index].gain
        tiles.bounds[index] = top
        tiles.states[index] += 1
        tiles.row_bounds[row] = largest(tiles.bounds + row * tiles.across, tiles.across)


cdef struct Nearby:
    # The tiles whose disks may overlap one place's, a run of a row at a time.
    Place place
    Py_ssize_t row, last_row, first, end
    int side


cdef inline Nearby nearby(const Demand* demand, Place place) noexcept nogil:
    return Nearby(place, max(place.row - 2 * demand.reach, 0) // TILE_ROWS,
                  min(place.row + 2 * demand.reach, demand.rows - 1) // TILE_ROWS, 0, 0, -1)


cdef bint next_run(const Demand* demand, const Tiles* tiles, Nearby* near) noexcept nogil:
    """Runs may be empty, and may overlap on the globe."""
    near.side += 1
    if near.side == demand.sides:
        near.row, near.side = near.row + 1, 0
    if near.row > near.last_row:
        return False
    cdef Py_ssize_t width = demand.widest[near.place.row] + tiles.widest[near.row]
    cdef Py_ssize_t at = column_on(demand, near.place.col, near.side)
    near.first = near.row * tiles.across + clamp(at - width, 0, demand.cols) // TILE_COLS
    near.end = near.row * tiles.across + ceil_div(clamp(at + width + 1, 0, demand.cols), TILE_COLS)
    return True


cdef void outdate(const Demand* demand, Tiles* tiles, Place place, double freed) noexcept nogil:
    """Loosen the bounds around a place where so much has been uncovered."""
    cdef Nearby near = nearby(demand, place)
    cdef Py_ssize_t index
    while next_run(demand, tiles, &near):
        for index in range(near.first, near.end):
            tiles.states[index] = STALE
            tiles.bounds[index] += freed
            tiles.row_bounds[near.row] = max(tiles.row_bounds[near.row], tiles.bounds[index])


cdef inline bint try_place(const Demand* demand, Py_ssize_t row, Py_ssize_t col,
                           Place* best) noexcept nogil:
    if demand.sides > 1:
        col = (col + 2 * demand.cols) % demand.cols
    if not (0 <= row < demand.rows and 0 <= col < demand.cols
            and demand.allowed[row * demand.cols + col]):
        return False
    cdef double gain = gain_at(demand, row, col)
    if gain <= best.gain:
        return False
    best[0] = Place(row, col, gain)
    return True


cdef Place best_near(const Demand* demand, Place start) noexcept nogil:
    """Sample the places within about a radius, and climb from the best."""
    cdef Place centre, best = start
    cdef Py_ssize_t down = max(demand.reach // SAMPLES, 1)
    cdef Py_ssize_t across = max(demand.widest[start.row] // SAMPLES, 1)
    cdef int i, j
    cdef bint climbed = True
    for i in range(-SAMPLES, SAMPLES + 1):
        for j in range(-SAMPLES, SAMPLES + 1):
            if 0 < i * i + j * j <= SAMPLES * (SAMPLES + 1):
                try_place(demand, start.row + i * down, start.col + j * across, &best)
    while climbed or down > 1 or across > 1:
        if not climbed or best.row == start.row and best.col == start.col:
            down, across = (down + 1) // 2, (across + 1) // 2
        centre, climbed = best, False
        for i in range(-1, 2):
            for j in range(-1, 2):
                if i or j:
                    climbed |= try_place(demand, centre.row + i * down, centre.col + j * across,
                                         &best)
    return best
