"""The cells of a grid as `Places`, on the plane or on the globe.

The demand is the grid itself, so a disk is one run in each row that it reaches. A tile is a
rectangle of cells, and the gains along each of its rows are summed together, in vectors.
"""

cimport cython
from libc.math cimport ceil, floor, sqrt
from libc.stdint cimport int32_t, uint8_t

from fastgrid._convolve.scan cimport largest
from fastgrid._convolve.stencil cimport Offsets, Stencil
from fastgrid._runtime.buffer cimport BOOL, Box, Buffer, Tiling, tile_at
from fastgrid._runtime.simd cimport ceil_div
from fastgrid._runtime.threads cimport Worker
from fastgrid._sites.cover.cell_disks cimport (
    STRETCH,
    DiskPart,
    Disks,
    clamp,
    column_offset,
    column_on,
    disk_gain,
    disk_part,
    globe_disks,
    plane_disks,
    stretch_gains,
    swept_gain,
)
from fastgrid._sites.cover.demand cimport RowRun, uncovered_at
from fastgrid._sites.cover.place cimport Place, Random, TileWalk, draw, is_same_place
from fastgrid._sites.globe.sphere cimport Sphere

cdef enum:
    TILE_ROWS = 16
    TILE_COLS = STRETCH  # so that one call of `stretch_gains` serves a row of a tile
    SAMPLES = 4  # that `best_near` takes between a site and its rim, along each axis
    TRIES = 8  # that `random_near` has at drawing an allowed cell

cdef struct Nearest:
    # A search for the nearest cell to a point, among those that gain as much as `place`.
    double row, col  # the point
    double aspect  # the width of a cell, in rows
    Place place  # the nearest so far
    double squared_distance  # of that, in rows


@cython.final
cdef class Cells(Places):
    """The `allowed` cells of a grid of weights. Their `disk` is a `Sphere` or a `Stencil`."""

    cdef Disks disks
    cdef const uint8_t* allowed
    cdef int32_t* tile_widest  # for each row of tiles, the greatest width of its disks
    cdef int32_t* union_widths  # scratch, with an element for each row of the grid

    def __init__(self, Buffer weights, Buffer allowed, disk):
        cdef Py_ssize_t rows = weights.source.rows, cols = weights.source.cols
        cdef const Offsets* offsets
        self.allocate(weights, ceil_div(rows, TILE_ROWS), ceil_div(cols, TILE_COLS))
        self.borrowed = (weights, allowed, disk)
        self.allowed = <uint8_t*>allowed.packed(BOOL)
        if isinstance(disk, Sphere):
            self.disks = globe_disks(&(<Sphere>disk).geometry, self.memory)
        else:
            offsets = &(<Stencil?>disk).offsets
            self.disks = plane_disks(rows, cols, offsets, self.memory)
            self.are_disjoint = offsets.row_reach == 0 and offsets.col_reach == 0

        self.usual_runs = 2 * self.disks.reach + 1
        self.runs = <RowRun*>self.memory.take(self.disks.sides * self.usual_runs, sizeof(RowRun))
        self.union_widths = <int32_t*>self.memory.take(rows, sizeof(int32_t))
        self.tile_widest = <int32_t*>self.memory.zeros(self.tiles_down, sizeof(int32_t))
        cdef Py_ssize_t row, tile_row
        for row in range(rows):
            tile_row = row // TILE_ROWS
            self.tile_widest[tile_row] = max(self.tile_widest[tile_row], self.disks.widest[row])

    cdef Py_ssize_t find_runs(self, Place place) noexcept nogil:
        cdef Py_ssize_t k, first, end, count = 0
        cdef DiskPart part
        cdef int side
        for side in range(self.disks.sides):
            part = disk_part(&self.disks, place.row, place.col, side)
            for k in range(part.top, part.bottom):
                first = max(part.col - part.widths[k], 0)
                end = min(part.col + part.widths[k] + 1, self.disks.cols)
                if first < end:
                    self.runs[count] = RowRun(k, first, end)
                    count += 1
        return count

    cdef double gain_at(self, Place place) noexcept nogil:
        return disk_gain(&self.disks, &self.demand, place.row, place.col)

    # Tiles.

    cdef Py_ssize_t tile_of(self, Place place) noexcept nogil:
        return place.row // TILE_ROWS * self.tiles_across + place.col // TILE_COLS

    cdef inline Box box_of(self, Py_ssize_t tile) noexcept nogil:
        cdef Box grid = Box(0, 0, self.disks.rows, self.disks.cols)
        return tile_at(Tiling(grid, TILE_ROWS, TILE_COLS), tile)

    cdef double union_gain(self, Py_ssize_t tile) noexcept nogil:
        cdef Box box = self.box_of(tile)
        cdef double total = 0
        cdef int side
        for side in range(self.disks.sides):
            total += swept_gain(&self.demand, self.union_part(box, side), box.cols)
        return total

    cdef DiskPart union_part(self, Box box, int side) noexcept nogil:
        """The union of the disks around the cells of a box's first column, on one side."""
        cdef Py_ssize_t top = max(box.top - self.disks.reach, 0)
        cdef Py_ssize_t bottom = min(box.top + box.rows + self.disks.reach, self.disks.rows)
        cdef int32_t* widths = self.union_widths
        cdef Py_ssize_t row, k
        cdef DiskPart part
        for k in range(top, bottom):
            widths[k] = -1
        for row in range(box.top, box.top + box.rows):
            part = disk_part(&self.disks, row, box.left, side)
            for k in range(part.top, part.bottom):
                widths[k] = max(widths[k], part.widths[k])
        return DiskPart(top, bottom, column_on(&self.disks, box.left, side), widths)

    cdef Place best_in(self, Py_ssize_t tile) noexcept nogil:
        cdef Box box = self.box_of(tile)
        cdef Place best = Place(0, 0, 0)
        cdef double[STRETCH] gains
        cdef const uint8_t* allowed
        cdef Py_ssize_t row, j
        for row in range(box.top, box.top + box.rows):
            allowed = self.allowed + row * self.disks.cols + box.left
            if not any_set(allowed, box.cols):
                continue
            stretch_gains(&self.disks, &self.demand, row, box.left, gains)
            if largest(gains, STRETCH) <= best.gain:
                continue
            for j in range(box.cols):
                if allowed[j] and gains[j] > best.gain:
                    best = Place(row, box.left + j, gains[j])
        return best

    cdef bint next_tiles(self, TileWalk* walk) noexcept nogil:
        """A step is a row of tiles within two radii. It has a run on each side."""
        cdef const Disks* disks = &self.disks
        cdef Place place = walk.place
        cdef Py_ssize_t top = max(place.row - 2 * disks.reach, 0)
        cdef Py_ssize_t bottom = min(place.row + 2 * disks.reach + 1, disks.rows)
        cdef Py_ssize_t tile_row = top // TILE_ROWS + walk.step
        if tile_row * TILE_ROWS >= bottom:
            return False

        cdef Py_ssize_t col = column_on(disks, place.col, walk.side)
        cdef Py_ssize_t width = disks.widest[place.row] + self.tile_widest[tile_row]
        cdef Py_ssize_t left = clamp(col - width, 0, disks.cols)
        cdef Py_ssize_t right = clamp(col + width + 1, 0, disks.cols)
        walk.first = tile_row * self.tiles_across + left // TILE_COLS
        walk.end = tile_row * self.tiles_across + ceil_div(right, TILE_COLS)
        walk.side += 1
        if walk.side == disks.sides:
            walk.side = 0
            walk.step += 1
        return True

    # Moves.

    cdef double squared_separation(self, Place a, Place b) noexcept nogil:
        cdef const Disks* disks = &self.disks
        cdef double diameter = disks.widest[a.row] + disks.widest[b.row] + 1  # in columns
        cdef double down = (a.row - b.row) / (disks.reach + 0.5)
        cdef double across = 2 * column_offset(disks, a.col, b.col) / diameter
        return down * down + across * across

    cdef bint try_cell(self, Py_ssize_t row, Py_ssize_t col, Place* best) noexcept nogil:
        """Make a cell the `best` if it is allowed and gains more. It may lie off the grid."""
        cdef const Disks* disks = &self.disks
        if disks.sides > 1:
            col = (col + 2 * disks.cols) % disks.cols
        if not (0 <= row < disks.rows and 0 <= col < disks.cols):
            return False
        if not self.allowed[row * disks.cols + col]:
            return False
        cdef double gain = disk_gain(disks, &self.demand, row, col)
        if gain <= best.gain:
            return False
        best[0] = Place(row, col, gain)
        return True

    cdef Place best_near(self, Place start, Worker* worker) noexcept nogil:
        """A pattern search: sample a lattice over the disk, and then climb from the best sample,
        halving the step whenever none of the eight neighbours is better."""
        cdef Py_ssize_t row_step = max(self.disks.reach // SAMPLES, 1)
        cdef Py_ssize_t col_step = max(self.disks.widest[start.row] // SAMPLES, 1)
        cdef Place best = self.best_of_lattice(start, row_step, col_step, SAMPLES)
        cdef Place centre = start  # whose neighbours have been tried at this step
        while True:
            if is_same_place(best, centre):
                if row_step == 1 and col_step == 1:
                    return best
                row_step = ceil_div(row_step, 2)
                col_step = ceil_div(col_step, 2)
            centre = best
            best = self.best_of_lattice(centre, row_step, col_step, 1)

    cdef Place best_of_lattice(self, Place centre, Py_ssize_t row_step, Py_ssize_t col_step,
                               int steps) noexcept nogil:
        """The best point of a lattice, within `steps` and a half of its centre."""
        cdef Place best = centre
        cdef int i, j
        for i in range(-steps, steps + 1):
            for j in range(-steps, steps + 1):
                if 0 < i * i + j * j <= steps * (steps + 1):
                    self.try_cell(centre.row + i * row_step, centre.col + j * col_step, &best)
        return best

    cdef Place refine(self, Place start) noexcept nogil:
        """A lattice can miss the allowed cells where they are few, so climb by whole tiles."""
        cdef Place best = self.best_of_nearest_tiles(start)
        while best.gain > start.gain:
            start = best
            best = self.best_of_nearest_tiles(start)
        return best

    cdef Place best_of_nearest_tiles(self, Place centre) noexcept nogil:
        """The best place in the four tiles around a cell, or that cell if none gains more."""
        cdef Place corner, other, best = centre
        cdef Py_ssize_t i, j
        for i in range(-1, 2, 2):
            for j in range(-1, 2, 2):
                corner.row = clamp(centre.row + i * TILE_ROWS // 2, 0, self.disks.rows - 1)
                corner.col = clamp(centre.col + j * TILE_COLS // 2, 0, self.disks.cols - 1)
                other = self.best_in(self.tile_of(corner))
                if other.gain > best.gain:
                    best = other
        return best

    cdef Place random_near(self, Place centre, Place fallback, Random* random) noexcept nogil:
        cdef Py_ssize_t row_reach = self.disks.reach + 1
        cdef Py_ssize_t col_reach = self.disks.widest[centre.row] + 1
        cdef Place place = Place(fallback.row, fallback.col, -1)  # Any allowed cell gains more.
        cdef Py_ssize_t _try, row, col
        for _try in range(TRIES):
            row = centre.row - row_reach + draw(random, 2 * row_reach + 1)
            col = centre.col - col_reach + draw(random, 2 * col_reach + 1)
            if self.try_cell(row, col, &place):
                break
        return place

    # Centring.

    cdef Place most_central(self, Place place) noexcept nogil:
        cdef Py_ssize_t count = self.find_runs(place)
        cdef double weight, mass = 0, row_moment = 0, col_moment = 0
        cdef Py_ssize_t j
        cdef RowRun run
        for run in self.runs[:count]:
            for j in range(run.first, run.end):
                weight = uncovered_at(&self.demand, run.row * self.disks.cols + j)
                weight *= self.demand.scale  # so that the moments cannot overflow
                mass += weight
                row_moment += weight * (run.row - place.row)
                col_moment += weight * column_offset(&self.disks, j, place.col)
        if mass == 0:
            return place
        return self.nearest_as_good(place, row_moment / mass, col_moment / mass)

    cdef Place nearest_as_good(self, Place place, double down, double across) noexcept nogil:
        """Of the places that gain as much as one, the nearest to a point at this offset from it."""
        cdef const Disks* disks = &self.disks
        cdef Nearest nearest
        nearest.row = place.row + down
        nearest.col = place.col + across
        if disks.sides > 1:
            nearest.col -= disks.cols * floor((nearest.col + 0.5) / disks.cols)
        nearest.aspect = (disks.reach + 0.5) / (disks.widest[place.row] + 0.5)
        nearest.place = place
        nearest.squared_distance = down**2 + (nearest.aspect * across) ** 2

        # Work outwards from the point, so that the circle to be searched shrinks early.
        cdef Py_ssize_t row_above = <Py_ssize_t>nearest.row
        cdef Py_ssize_t k
        for k in range(<Py_ssize_t>sqrt(nearest.squared_distance) + 2):
            self.search_row(&nearest, row_above - k)
            self.search_row(&nearest, row_above + 1 + k)
        return nearest.place

    cdef void search_row(self, Nearest* nearest, Py_ssize_t row) noexcept nogil:
        """Try the cells of one row that are nearer than the nearest so far."""
        cdef const Disks* disks = &self.disks
        cdef double squared_down = (row - nearest.row) ** 2
        if not (0 <= row < disks.rows and squared_down < nearest.squared_distance):
            return
        cdef double width = sqrt(nearest.squared_distance - squared_down) / nearest.aspect
        cdef Py_ssize_t first = max(<Py_ssize_t>ceil(nearest.col - width), 0)
        cdef Py_ssize_t end = min(<Py_ssize_t>(nearest.col + width) + 1, disks.cols)
        cdef const uint8_t* allowed = self.allowed + row * disks.cols
        cdef double[STRETCH] gains
        cdef double squared_distance
        cdef Py_ssize_t left, col
        cdef bint is_as_good
        for left from first <= left < end by STRETCH:
            stretch_gains(disks, &self.demand, row, left, gains)
            for col in range(left, min(left + STRETCH, end)):
                squared_distance = squared_down + (nearest.aspect * (col - nearest.col)) ** 2
                is_as_good = allowed[col] and gains[col - left] >= nearest.place.gain
                if is_as_good and squared_distance < nearest.squared_distance:
                    nearest.place = Place(row, col, gains[col - left])
                    nearest.squared_distance = squared_distance


cdef inline bint any_set(const uint8_t* flags, Py_ssize_t count) noexcept nogil:
    cdef uint8_t bits = 0
    cdef Py_ssize_t j
    for j in range(count):
        bits |= flags[j]
    return bits != 0
