"""The cells of a grid as places. A disk is a run in each row, on the plane or on the globe.

Needs demand.pxi (Demand, PADDING, prefix_row, Run, uncovered_at); places.pxi (draw, Nearby, Place,
Places).
"""

cimport cython
from libc.math cimport ceil, floor, sqrt
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from fastgrid._convolve.scan cimport largest
from fastgrid._convolve.stencil cimport Offsets, Stencil
from fastgrid._runtime.buffer cimport BOOL, Box, Buffer, Tiling, tile_at
from fastgrid._runtime.simd cimport LANES, ceil_div, load, splat, store, vector
from fastgrid._runtime.threads cimport Worker
from fastgrid._sites.globe.sphere cimport INSIDE, SIDES, Geometry, Sphere, find_widths, shift_of

cdef enum:
    TILE_ROWS = 16
    TILE_COLS = PADDING
    KEPT_ROWS = 128  # whose disks are kept, on the globe
    SAMPLES = 4  # that a quick search takes from a site to its rim, along each axis
    TRIES = 8  # to draw a cell that is allowed

cdef struct Disks:
    Py_ssize_t rows, cols, reach
    const Geometry* globe  # NULL on the plane
    int sides  # 1, or SIDES if disks may cross the grid's edges
    int32_t* widths  # for each kept row, those of its disk inside the grid and across an edge
    Py_ssize_t* kept  # which rows those are
    int32_t* widest  # of each row's disk


cdef inline Py_ssize_t clamp(Py_ssize_t value, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    return min(max(value, low), high)


cdef inline const int32_t* widths_at(const Disks* disks, Py_ssize_t row, int side) noexcept nogil:
    """Indexed by the source row."""
    cdef Py_ssize_t slot = row % KEPT_ROWS, count = 2 * disks.reach + 1
    if disks.globe == NULL:
        return disks.widths + (disks.reach - row)
    cdef int32_t* widths = disks.widths + 2 * slot * count
    if disks.kept[slot] != row:
        disks.kept[slot] = row
        find_widths(disks.globe, row, False, widths)
        find_widths(disks.globe, row, True, widths + count)
    return widths + ((side != INSIDE) * count + disks.reach - row)


cdef inline Py_ssize_t column_on(const Disks* disks, Py_ssize_t col, int side) noexcept nogil:
    """Where a column lies, seen from the grid or from one of its copies."""
    return col - shift_of(disks.globe, side) if side != INSIDE else col


cdef inline bint reaches(const Disks* disks, Py_ssize_t row, Py_ssize_t first,
                         Py_ssize_t last) noexcept nogil:
    return last + disks.widest[row] >= 0 and first - disks.widest[row] < disks.cols


cdef inline Py_ssize_t top_of(const Disks* disks, Py_ssize_t row) noexcept nogil:
    return max(row - disks.reach, 0)


cdef inline Py_ssize_t bottom_of(const Disks* disks, Py_ssize_t row) noexcept nogil:
    return min(row + disks.reach + 1, disks.rows)


cdef inline Py_ssize_t offset_of(const Disks* disks, Py_ssize_t col,
                                 Py_ssize_t origin) noexcept nogil:
    """In columns, the shorter way round."""
    cdef Py_ssize_t offset = col - origin
    if disks.sides > 1 and 2 * offset > disks.cols:
        return offset - disks.cols
    if disks.sides > 1 and 2 * offset < -disks.cols:
        return offset + disks.cols
    return offset


cdef double disk_gain(const Disks* disks, const Demand* demand, Py_ssize_t row,
                      Py_ssize_t col) noexcept nogil:
    cdef const int32_t* widths
    cdef const double* prefix
    cdef Py_ssize_t k, at
    cdef double total = 0
    cdef int side
    for side in range(disks.sides):
        widths, at = widths_at(disks, row, side), column_on(disks, col, side)
        if not reaches(disks, row, at, at):
            continue
        for k in range(top_of(disks, row), bottom_of(disks, row)):
            prefix = prefix_row(demand, k)
            if widths[k] >= 0:
                total += (prefix[clamp(at + widths[k] + 1, 0, disks.cols)]
                          - prefix[clamp(at - widths[k], 0, disks.cols)])
    return total


cdef void gains_along(const Disks* disks, const Demand* demand, Py_ssize_t row, Py_ssize_t col,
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
    for side in range(disks.sides):
        widths, at = widths_at(disks, row, side), column_on(disks, col, side)
        if not reaches(disks, row, at, at + TILE_COLS):
            continue
        for k in range(top_of(disks, row), bottom_of(disks, row)):
            if widths[k] >= 0:
                after = prefix_row(demand, k) + clamp(at + widths[k] + 1, -TILE_COLS, disks.cols)
                before = prefix_row(demand, k) + clamp(at - widths[k], -TILE_COLS, disks.cols)
                for j in range(TILE_COLS // LANES):
                    totals[j] += load(after + j * LANES) - load(before + j * LANES)
    for j in range(TILE_COLS // LANES):
        store(gains + j * LANES, totals[j])


@cython.final
cdef class Cells(Places):
    """The `allowed` cells of a grid of weights, under a `Sphere` or a `Stencil`."""

    cdef Disks disks
    cdef const uint8_t* allowed
    cdef int32_t* tile_widest  # of the disks in each row of tiles
    cdef int32_t* outline  # scratch

    def __init__(self, Buffer weights, Buffer allowed, disk):
        cdef Disks* disks = &self.disks
        cdef const Offsets* offsets = NULL
        cdef Py_ssize_t k
        disks.rows, disks.cols = weights.shape
        self.lay(weights, ceil_div(disks.rows, TILE_ROWS), ceil_div(disks.cols, TILE_COLS))
        self.held, self.allowed = (weights, allowed, disk), <uint8_t*>allowed.packed(BOOL)
        if isinstance(disk, Sphere):
            disks.globe = &(<Sphere>disk).geometry
            disks.reach, disks.sides = disks.globe.reach, SIDES if disks.globe.offsets[1] else 1
        else:
            offsets = &(<Stencil?>disk).offsets
            disks.reach, disks.sides = offsets.row_reach, 1

        cdef Py_ssize_t count = 2 * disks.reach + 1
        self.usual_runs = count
        self.are_apart = offsets != NULL and offsets.row_reach == offsets.col_reach == 0
        self.runs = <Run*>self.memory.take(disks.sides * count, sizeof(Run))
        self.outline = <int32_t*>self.memory.take(disks.rows, sizeof(int32_t))
        self.tile_widest = <int32_t*>self.memory.zeros(self.down, sizeof(int32_t))
        disks.widest = <int32_t*>self.memory.take(disks.rows, sizeof(int32_t))
        disks.widths = <int32_t*>self.memory.take(count if offsets else 2 * KEPT_ROWS * count,
                                                  sizeof(int32_t))
        disks.kept = <Py_ssize_t*>self.memory.take(KEPT_ROWS, sizeof(Py_ssize_t))
        memset(disks.kept, -1, KEPT_ROWS * sizeof(Py_ssize_t))
        for k in range(count if offsets else 0):
            disks.widths[k] = offsets.widths[max(k - disks.reach, disks.reach - k)]
        for k in range(disks.rows):
            disks.widest[k] = offsets.col_reach if offsets else max(
                find_widths(disks.globe, k, False, disks.widths),
                find_widths(disks.globe, k, True, disks.widths),
            )
            self.tile_widest[k // TILE_ROWS] = max(self.tile_widest[k // TILE_ROWS],
                                                   disks.widest[k])

    cdef Py_ssize_t lay_runs(self, Place place) noexcept nogil:
        cdef const Disks* disks = &self.disks
        cdef const int32_t* widths
        cdef Py_ssize_t k, at, count = 0
        cdef int side
        for side in range(disks.sides):
            widths, at = widths_at(disks, place.row, side), column_on(disks, place.col, side)
            for k in range(top_of(disks, place.row), bottom_of(disks, place.row)):
                self.runs[count] = Run(k, max(at - widths[k], 0),
                                       min(at + widths[k] + 1, disks.cols))
                if self.runs[count].first < self.runs[count].end:
                    count += 1
        return count

    cdef double gain_at(self, Place place) noexcept nogil:
        return disk_gain(&self.disks, &self.demand, place.row, place.col)

    cdef Py_ssize_t tile_of(self, Place place) noexcept nogil:
        return place.row // TILE_ROWS * self.across + place.col // TILE_COLS

    cdef inline Box box_of(self, Py_ssize_t tile) noexcept nogil:
        cdef Box grid = Box(0, 0, self.disks.rows, self.disks.cols)
        return tile_at(Tiling(grid, TILE_ROWS, TILE_COLS), tile)

    cdef double union_gain(self, Py_ssize_t tile) noexcept nogil:
        cdef const Disks* disks = &self.disks
        cdef Box box = self.box_of(tile)
        cdef Py_ssize_t row, k, at, top = top_of(disks, box.top)
        cdef Py_ssize_t bottom = bottom_of(disks, box.top + box.rows - 1)
        cdef int32_t* outline = self.outline
        cdef const int32_t* widths
        cdef const double* prefix
        cdef double total = 0
        cdef int side
        for side in range(disks.sides):
            memset(outline + top, -1, (bottom - top) * sizeof(int32_t))
            for row in range(box.top, box.top + box.rows):
                widths = widths_at(disks, row, side)
                for k in range(top_of(disks, row), bottom_of(disks, row)):
                    outline[k] = max(outline[k], widths[k])
            at = column_on(disks, box.left, side)
            for k in range(top, bottom):
                prefix = prefix_row(&self.demand, k)
                if outline[k] >= 0:
                    total += (prefix[clamp(at + box.cols + outline[k], 0, disks.cols)]
                              - prefix[clamp(at - outline[k], 0, disks.cols)])
        return total

    cdef Place best_in(self, Py_ssize_t tile) noexcept nogil:
        cdef Box box = self.box_of(tile)
        cdef Place best = Place(0, 0, 0)
        cdef double[TILE_COLS] gains
        cdef Py_ssize_t row, j
        cdef const uint8_t* allowed
        cdef uint8_t any_allowed
        for row in range(box.top, box.top + box.rows):
            allowed, any_allowed = self.allowed + row * self.disks.cols + box.left, 0
            for j in range(box.cols):
                any_allowed |= allowed[j]
            if not any_allowed:
                continue
            gains_along(&self.disks, &self.demand, row, box.left, gains)
            if largest(gains, TILE_COLS) > best.gain:
                for j in range(box.cols):
                    if allowed[j] and gains[j] > best.gain:
                        best = Place(row, box.left + j, gains[j])
        return best

    cdef bint next_run(self, Nearby* near) noexcept nogil:
        cdef const Disks* disks = &self.disks
        cdef Py_ssize_t row = max(near.place.row - 2 * disks.reach, 0) // TILE_ROWS
        cdef int side = near.step % SIDES if disks.sides > 1 else INSIDE
        row += near.step // SIDES if disks.sides > 1 else near.step
        if row * TILE_ROWS > min(near.place.row + 2 * disks.reach, disks.rows - 1):
            return False
        cdef Py_ssize_t width = disks.widest[near.place.row] + self.tile_widest[row]
        cdef Py_ssize_t at = column_on(disks, near.place.col, side)
        near.first = row * self.across + clamp(at - width, 0, disks.cols) // TILE_COLS
        near.end = row * self.across + ceil_div(clamp(at + width + 1, 0, disks.cols), TILE_COLS)
        near.step += 1
        return True

    cdef double separation(self, Place a, Place b) noexcept nogil:
        cdef const Disks* disks = &self.disks
        cdef double width = disks.widest[a.row] + disks.widest[b.row] + 1
        cdef double down = (a.row - b.row) / (disks.reach + 0.5)
        cdef double across = 2 * offset_of(disks, a.col, b.col) / width
        return down * down + across * across

    cdef inline bint try_place(self, Py_ssize_t row, Py_ssize_t col, Place* best) noexcept nogil:
        cdef const Disks* disks = &self.disks
        if disks.sides > 1:
            col = (col + 2 * disks.cols) % disks.cols
        if not (0 <= row < disks.rows and 0 <= col < disks.cols
                and self.allowed[row * disks.cols + col]):
            return False
        cdef double gain = disk_gain(disks, &self.demand, row, col)
        if gain <= best.gain:
            return False
        best[0] = Place(row, col, gain)
        return True

    cdef Place best_near(self, Place start, Worker* worker) noexcept nogil:
        """Sample the places within about a radius, and climb from the best."""
        cdef Place centre, best = start
        cdef Py_ssize_t down = max(self.disks.reach // SAMPLES, 1)
        cdef Py_ssize_t across = max(self.disks.widest[start.row] // SAMPLES, 1)
        cdef int i, j
        cdef bint climbed = True
        for i in range(-SAMPLES, SAMPLES + 1):
            for j in range(-SAMPLES, SAMPLES + 1):
                if 0 < i * i + j * j <= SAMPLES * (SAMPLES + 1):
                    self.try_place(start.row + i * down, start.col + j * across, &best)
        while climbed or down > 1 or across > 1:
            if not climbed or best.row == start.row and best.col == start.col:
                down, across = (down + 1) // 2, (across + 1) // 2
            centre, climbed = best, False
            for i in range(-1, 2):
                for j in range(-1, 2):
                    if i or j:
                        climbed |= self.try_place(centre.row + i * down, centre.col + j * across,
                                                  &best)
        return best

    cdef Place climb(self, Place start) noexcept nogil:
        """Every cell of the four nearest tiles is tried, since the allowed ones may be few."""
        cdef Place other, best = start
        cdef Py_ssize_t i, j
        start.gain = -1
        while best.gain > start.gain:
            start = best
            for i in range(-1, 2, 2):
                for j in range(-1, 2, 2):
                    other.row = clamp(start.row + i * TILE_ROWS // 2, 0, self.disks.rows - 1)
                    other.col = clamp(start.col + j * TILE_COLS // 2, 0, self.disks.cols - 1)
                    other = self.best_in(self.tile_of(other))
                    if other.gain > best.gain:
                        best = other
        return best

    cdef Place random_near(self, Place centre, Place fallback, uint64_t* random) noexcept nogil:
        cdef Py_ssize_t _try, row, col
        cdef Py_ssize_t height = self.disks.reach + 1, width = self.disks.widest[centre.row] + 1
        cdef Place place = Place(fallback.row, fallback.col, -1)
        for _try in range(TRIES):
            row = centre.row + draw(random, 2 * height + 1) - height
            col = centre.col + draw(random, 2 * width + 1) - width
            if self.try_place(row, col, &place):
                break
        return place

    cdef Place central(self, Place place) noexcept nogil:
        cdef const Disks* disks = &self.disks
        cdef Py_ssize_t j, k
        cdef double weight, mass = 0, down = 0, across = 0
        cdef Run run
        for k in range(self.lay_runs(place)):
            run = self.runs[k]
            for j in range(run.first, run.end):
                weight = uncovered_at(&self.demand, run.row * disks.cols + j) * self.demand.scale
                mass += weight
                down += weight * (run.row - place.row)
                across += weight * offset_of(disks, j, place.col)
        return self.nearest(place, down / mass, across / mass) if mass else place

    cdef Place nearest(self, Place place, double down, double across) noexcept nogil:
        """Of the places that gain as much, the nearest to a point at this offset from it."""
        cdef const Disks* disks = &self.disks
        cdef double aspect = (disks.reach + 0.5) / (disks.widest[place.row] + 0.5)
        cdef double row = place.row + down, col = place.col + across
        cdef double width, gap, least = down**2 + (aspect * across) ** 2
        cdef double[TILE_COLS] gains
        cdef Py_ssize_t i, j, left, end, step
        if disks.sides > 1:
            col -= disks.cols * floor((col + 0.5) / disks.cols)
        for step in range(2 * <Py_ssize_t>sqrt(least) + 4):  # outwards, above and below in turn
            i = <Py_ssize_t>row + (step // 2 + 1 if step % 2 else -(step // 2))
            if not (0 <= i < disks.rows and (i - row) ** 2 < least):
                continue
            width = sqrt(least - (i - row) ** 2) / aspect
            end = min(<Py_ssize_t>(col + width) + 1, disks.cols)
            for left from max(<Py_ssize_t>ceil(col - width), 0) <= left < end by TILE_COLS:
                gains_along(disks, &self.demand, i, left, gains)
                for j in range(left, min(left + TILE_COLS, end)):
                    gap = (i - row) ** 2 + (aspect * (j - col)) ** 2
                    if (gap < least and gains[j - left] >= place.gain
                            and self.allowed[i * disks.cols + j]):
                        least, place = gap, Place(i, j, gains[j - left])
        return place
