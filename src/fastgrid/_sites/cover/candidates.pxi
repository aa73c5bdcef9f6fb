"""A list of candidates as `Places`, for covering scattered points.

The points and the candidates both lie in the order of a k-d tree. So a disk is a few runs over the
points, and consecutive candidates make a compact tile. The demand is the list of the points'
weights, folded into short rows so that a change has few prefix sums to correct.
"""

cimport cython
from libc.stdint cimport int64_t

from fastgrid._runtime.buffer cimport Buffer
from fastgrid._runtime.simd cimport ceil_div
from fastgrid._sites.cover.demand cimport Demand, RowRun, prefix_row, uncovered_at
from fastgrid._sites.cover.place cimport Place, Random, TileWalk, draw, walk_around
from fastgrid._sites.run_lists cimport Point, Run, RunLists, doubles_of, lists_of, squared_distance

cdef enum:
    TILE = 16  # candidates in a tile
    TILES_ACROSS = 64  # in a row of the table of bounds
    ROW = 128  # weights in a row of the demand

TILE_SIZE = TILE
ROW_SIZE = ROW


cdef double list_gain(const Demand* demand, RunLists lists, Py_ssize_t index) noexcept nogil:
    """The uncovered weight in one list of runs over the points."""
    cdef size_t first, last, row  # unsigned, so that dividing by ROW is a shift
    cdef double total = 0
    cdef Run run
    for run in lists.runs[lists.starts[index]:lists.starts[index + 1]]:
        first = run.first
        last = run.end - 1
        total += (prefix_row(demand, last // ROW)[last % ROW + 1]
                  - prefix_row(demand, first // ROW)[first % ROW])
        for row in range(first // ROW, last // ROW):  # The prefix sums start afresh at each fold.
            total += prefix_row(demand, row)[ROW] - prefix_row(demand, row + 1)[0]
    return total


@cython.final
cdef class Candidates(Places):
    """The `candidates` for covering some `points`, whose `weights` are in rows of ROW_SIZE.

    `disks` has each candidate's runs over the points. For each tile, `unions` has runs over the
    points that include all its disks, and `neighbours` has runs over the candidates that include
    every one within two radii of any of its own.
    """

    cdef const Point* points
    cdef const Point* candidates
    cdef Py_ssize_t count  # of candidates
    cdef double radius
    cdef RunLists disks, unions, neighbours

    def __init__(self, Buffer weights, points, candidates, double radius, *, disks, unions,
                 neighbours):
        self.borrowed = (weights, points, candidates, disks, unions, neighbours)
        self.points = <Point*>doubles_of(points)
        self.candidates = <Point*>doubles_of(candidates)
        self.count = len(candidates)
        self.radius = radius
        self.disks = lists_of(disks)
        self.unions = lists_of(unions)
        self.neighbours = lists_of(neighbours)

        cdef Py_ssize_t tiles = ceil_div(self.count, TILE)
        cdef Py_ssize_t tiles_across = min(tiles, <Py_ssize_t>TILES_ACROSS)
        self.allocate(weights, ceil_div(tiles, tiles_across), tiles_across)

        cdef const int64_t* starts = self.disks.starts
        cdef Py_ssize_t k, most_runs = 0
        for k in range(self.count):
            most_runs = max(most_runs, starts[k + 1] - starts[k])
        # Each fold of the demand may cut one run in two.
        self.runs = <RowRun*>self.memory.take(most_runs + self.demand.rows, sizeof(RowRun))
        self.usual_runs = 1 + starts[self.count] // self.count

    cdef Py_ssize_t find_runs(self, Place place) noexcept nogil:
        cdef Py_ssize_t row, first, end, count = 0
        cdef Run run
        for run in self.disks.runs[self.disks.starts[place.col]:self.disks.starts[place.col + 1]]:
            for row in range(run.first // ROW, ceil_div(run.end, ROW)):
                first = max(run.first - row * ROW, 0)
                end = min(run.end - row * ROW, <Py_ssize_t>ROW)
                self.runs[count] = RowRun(row, first, end)
                count += 1
        return count

    cdef double gain_at(self, Place place) noexcept nogil:
        return list_gain(&self.demand, self.disks, place.col)

    cdef Py_ssize_t tile_of(self, Place place) noexcept nogil:
        return place.col // TILE

    cdef double union_gain(self, Py_ssize_t tile) noexcept nogil:
        if tile >= self.unions.count:  # The last row of the table of bounds need not be full.
            return 0
        return list_gain(&self.demand, self.unions, tile)

    cdef Place best_in(self, Py_ssize_t tile) noexcept nogil:
        cdef Place best = Place(0, 0, 0)
        cdef Py_ssize_t k
        cdef double gain
        for k in range(tile * TILE, min((tile + 1) * TILE, self.count)):
            gain = list_gain(&self.demand, self.disks, k)
            if gain > best.gain:
                best = Place(0, k, gain)
        return best

    cdef bint next_tiles(self, TileWalk* walk) noexcept nogil:
        """A step is one run of neighbours, without any tile that the step before has given."""
        cdef Py_ssize_t tile = self.tile_of(walk.place)
        cdef Py_ssize_t index = self.neighbours.starts[tile] + walk.step
        if index == self.neighbours.starts[tile + 1]:
            return False
        cdef Run run = self.neighbours.runs[index]
        walk.first = max(run.first // TILE, walk.end)
        walk.end = ceil_div(run.end, TILE)
        walk.step += 1
        return True

    cdef double squared_separation(self, Place a, Place b) noexcept nogil:
        cdef double squared = squared_distance(&self.candidates[a.col], &self.candidates[b.col])
        return squared / self.radius / self.radius

    cdef Place random_near(self, Place centre, Place fallback, Random* random) noexcept nogil:
        """Any neighbour of the centre's tile. Where candidates are sparse, those reach far."""
        cdef const int64_t* starts = self.neighbours.starts + self.tile_of(centre)
        cdef Py_ssize_t count = 0
        cdef Run run
        for run in self.neighbours.runs[starts[0]:starts[1]]:
            count += run.end - run.first
        cdef Py_ssize_t index = draw(random, count)
        for run in self.neighbours.runs[starts[0]:starts[1]]:
            if index < run.end - run.first:
                return Place(0, run.first + index, 0)
            index -= run.end - run.first
        return fallback

    cdef Place most_central(self, Place place) noexcept nogil:
        cdef Point centre = self.centre_of_mass(place)
        cdef double squared, least = squared_distance(&self.candidates[place.col], &centre)
        cdef TileWalk walk = walk_around(place)
        cdef Py_ssize_t k
        while self.next_tiles(&walk):
            for k in range(walk.first * TILE, min(walk.end * TILE, self.count)):
                squared = squared_distance(&self.candidates[k], &centre)
                if squared < least and list_gain(&self.demand, self.disks, k) >= place.gain:
                    least = squared
                    place.col = k
        return place

    cdef Point centre_of_mass(self, Place place) noexcept nogil:
        """That of the uncovered weights in a disk, or the disk's centre if there are none."""
        cdef Point centre = self.candidates[place.col]
        cdef double[3] moments = [0, 0, 0]  # about the disk's centre, so that little cancels
        cdef double weight, mass = 0
        cdef Py_ssize_t j, axis
        cdef Run run
        for run in self.disks.runs[self.disks.starts[place.col]:self.disks.starts[place.col + 1]]:
            for j in range(run.first, run.end):
                weight = uncovered_at(&self.demand, j) * self.demand.scale
                mass += weight
                for axis in range(3):
                    moments[axis] += weight * (self.points[j].xyz[axis] - centre.xyz[axis])
        if mass > 0:
            for axis in range(3):
                centre.xyz[axis] += moments[axis] / mass
        return centre
