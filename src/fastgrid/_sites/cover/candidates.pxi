"""Given points as places. A disk is a list of runs over the points that carry the weights.

Both kinds of point lie in the order of a k-d tree, so a disk has few runs, and neighbouring
candidates make a compact tile.

Needs demand.pxi (Demand, prefix_row, Run, uncovered_at); places.pxi (draw, Nearby, Place, Places).
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from fastgrid._runtime.buffer cimport FLOAT64, INT32, INT64, Buffer
from fastgrid._runtime.simd cimport ceil_div
from fastgrid._runtime.threads cimport Worker

cdef enum:
    TILE = 16  # candidates
    TILES_ACROSS = 64
    ROW = 128  # weights in a row of prefix sums

TILE_SIZE, ROW_SIZE = TILE, ROW

cdef struct RunLists:
    const int64_t* starts  # of each list
    const int32_t* spans  # the first and the end of each run


cdef RunLists lists_of(runs) except *:
    return RunLists(<int64_t*>Buffer(runs.starts[None]).packed(INT64),
                    <int32_t*>Buffer(runs.spans).packed(INT32))


cdef double gain_of(const Demand* demand, RunLists lists, Py_ssize_t index) noexcept nogil:
    cdef size_t first, last, row
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(lists.starts[index], lists.starts[index + 1]):
        first, last = lists.spans[2 * k], lists.spans[2 * k + 1] - 1
        for row in range(first // ROW, last // ROW):
            total += prefix_row(demand, row)[ROW] - prefix_row(demand, row + 1)[0]
        total += (prefix_row(demand, last // ROW)[last % ROW + 1]
                  - prefix_row(demand, first // ROW)[first % ROW])
    return total


cdef inline double squared_distance(const double* a, const double* b) noexcept nogil:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2


@cython.final
cdef class Candidates(Places):
    """The weights are in rows of ROW. `disks` has each candidate's runs over the `points`.

    For each TILE of candidates, `unions` has runs that hold all its disks, and `neighbours` has
    runs over the candidates that hold every one within two radii of any of its own.
    """

    cdef const double* points
    cdef const double* candidates
    cdef Py_ssize_t count
    cdef double radius
    cdef RunLists disks, unions, neighbours

    def __init__(self, Buffer weights, Buffer points, Buffer candidates, double radius, disks,
                 unions, neighbours):
        self.held = weights, points, candidates, disks, unions, neighbours
        self.points = <double*>points.packed(FLOAT64)
        self.candidates = <double*>candidates.packed(FLOAT64)
        self.count, self.radius = candidates.source.rows, radius
        self.disks = lists_of(disks)
        self.unions = lists_of(unions)
        self.neighbours = lists_of(neighbours)
        cdef Py_ssize_t k, most = 0, tiles = ceil_div(self.count, TILE)
        cdef Py_ssize_t across = min(tiles, <Py_ssize_t>TILES_ACROSS)
        self.lay(weights, ceil_div(tiles, across), across)
        for k in range(self.count):
            most = max(most, self.disks.starts[k + 1] - self.disks.starts[k])
        self.runs = <Run*>self.memory.take(most + self.demand.rows, sizeof(Run))
        self.usual_runs = 1 + self.disks.starts[self.count] // self.count

    cdef Py_ssize_t lay_runs(self, Place place) noexcept nogil:
        cdef Py_ssize_t k, row, first, end, count = 0
        for k in range(self.disks.starts[place.col], self.disks.starts[place.col + 1]):
            first, end = self.disks.spans[2 * k], self.disks.spans[2 * k + 1]
            for row in range(first // ROW, ceil_div(end, ROW)):
                self.runs[count] = Run(row, max(first - row * ROW, 0),
                                       min(end - row * ROW, <Py_ssize_t>ROW))
                count += 1
        return count

    cdef double gain_at(self, Place place) noexcept nogil:
        return gain_of(&self.demand, self.disks, place.col)

    cdef Py_ssize_t tile_of(self, Place place) noexcept nogil:
        return place.col // TILE

    cdef double union_gain(self, Py_ssize_t tile) noexcept nogil:
        return gain_of(&self.demand, self.unions, tile) if tile * TILE < self.count else 0

    cdef Place best_in(self, Py_ssize_t tile) noexcept nogil:
        cdef Place best = Place(0, 0, 0)
        cdef Py_ssize_t k
        cdef double gain
        for k in range(tile * TILE, min((tile + 1) * TILE, self.count)):
            gain = gain_of(&self.demand, self.disks, k)
            if gain > best.gain:
                best = Place(0, k, gain)
        return best

    cdef bint next_run(self, Nearby* near) noexcept nogil:
        cdef const int64_t* starts = self.neighbours.starts + self.tile_of(near.place)
        cdef Py_ssize_t k = starts[0] + near.step
        if k == starts[1]:
            return False
        near.first = max(self.neighbours.spans[2 * k] // TILE, near.end)
        near.end = ceil_div(self.neighbours.spans[2 * k + 1], TILE)
        near.step += 1
        return True

    cdef double separation(self, Place a, Place b) noexcept nogil:
        cdef double gap = squared_distance(self.candidates + 3 * a.col, self.candidates + 3 * b.col)
        return gap / self.radius / self.radius

    cdef Place best_near(self, Place start, Worker* worker) noexcept nogil:
        return self.best_anywhere(start, worker)

    cdef Place random_near(self, Place centre, Place fallback, uint64_t* random) noexcept nogil:
        """Any of the neighbours of its tile. Where candidates are sparse, those reach far."""
        cdef const int64_t* starts = self.neighbours.starts + self.tile_of(centre)
        cdef const int32_t* spans = self.neighbours.spans + 2 * starts[0]
        cdef Py_ssize_t k, left = 0
        for k in range(starts[1] - starts[0]):
            left += spans[2 * k + 1] - spans[2 * k]
        left = draw(random, left)
        while left >= spans[1] - spans[0]:
            left -= spans[1] - spans[0]
            spans += 2
        return Place(0, spans[0] + left, 0)

    cdef Place central(self, Place place) noexcept nogil:
        cdef const double* origin = self.candidates + 3 * place.col
        cdef double[3] centre = [0, 0, 0]
        cdef double weight, gap, mass = 0
        cdef Py_ssize_t j, k, axis
        for k in range(self.disks.starts[place.col], self.disks.starts[place.col + 1]):
            for j in range(self.disks.spans[2 * k], self.disks.spans[2 * k + 1]):
                weight = uncovered_at(&self.demand, j) * self.demand.scale
                mass += weight
                for axis in range(3):
                    centre[axis] += weight * (self.points[3 * j + axis] - origin[axis])
        if not mass:
            return place
        for axis in range(3):
            centre[axis] = origin[axis] + centre[axis] / mass

        cdef double least = squared_distance(origin, centre)
        cdef Nearby near = Nearby(place, 0, 0, 0)
        while self.next_run(&near):
            for k in range(near.first * TILE, min(near.end * TILE, self.count)):
                gap = squared_distance(self.candidates + 3 * k, centre)
                if gap < least and gain_of(&self.demand, self.disks, k) >= place.gain:
                    least, place.col = gap, k
        return place
