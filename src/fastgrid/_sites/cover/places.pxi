"""Where sites may stand, and which of those places would gain most.

The places are grouped in tiles, and each tile has a bound on its gains. The tile with the highest
bound has it tightened, first to what all its disks cover together and then to its best gain, until
an exact one leads.

Needs demand.pxi (change_run, Demand, lay_demand, Run, start_row, uncovered_at).
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t, uint64_t

from fastgrid._convolve.scan cimport first_from, largest
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport Buffer
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for, thread_count

cdef enum:
    STALE, BOUNDED, EXACT  # how tight a tile's bound is

cdef struct Place:
    Py_ssize_t row, col  # a candidate is a column of row 0
    double gain

cdef struct Nearby:
    # The tiles whose disks may overlap one place's, a run at a time.
    Place place
    Py_ssize_t step  # runs so far
    Py_ssize_t first, end


cdef inline Py_ssize_t draw(uint64_t* random, Py_ssize_t count) noexcept nogil:
    random[0] = random[0] * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's
    return (random[0] >> 33) * <uint64_t>count >> 31


@cython.internal
cdef class Places:
    cdef Arena memory
    cdef tuple held
    cdef Demand demand
    cdef Run* runs  # of the last disk that was laid
    cdef Py_ssize_t usual_runs  # in a disk, as a measure of what a move costs
    cdef bint are_apart  # each disk is its own cell, so taking the best in turn is optimal
    cdef Py_ssize_t down, across  # the tiles form a table
    cdef double* bounds
    cdef double* row_bounds  # the highest in each row of tiles
    cdef uint8_t* states
    cdef Place* best  # of an exact tile

    cdef int lay(self, Buffer weights, Py_ssize_t down, Py_ssize_t across) except -1:
        self.memory, self.down, self.across = Arena(), down, across
        lay_demand(&self.demand, weights, self.memory)
        self.bounds = <double*>self.memory.take(down * across + down, sizeof(double))
        self.row_bounds = self.bounds + down * across
        self.states = <uint8_t*>self.memory.take(down * across, 1)
        self.best = <Place*>self.memory.take(down * across, sizeof(Place))
        return 0

    cdef int start(self, double scale, threads) except -1:
        """Uncover everything."""
        cdef Demand* demand = &self.demand
        cdef Py_ssize_t tile
        demand.scale, demand.covered = scale, 0
        for tile in range(self.down * self.across):
            self.bounds[tile], self.states[tile] = INFINITY, STALE
        for tile in range(self.down):
            self.row_bounds[tile] = INFINITY
        return parallel_for(start_row, demand, demand.rows,
                            thread_count(threads, demand.rows * demand.cols / 50_000.0))

    def remove(self, Py_ssize_t row, Py_ssize_t col):
        """Set the weights in a place's disk to 0."""
        cdef Py_ssize_t j, k
        for k in range(self.lay_runs(Place(row, col, 0))):
            for j in range(self.runs[k].first, self.runs[k].end):
                self.demand.weights[self.runs[k].row * self.demand.cols + j] = 0

    cdef void change(self, Place place, int step) noexcept nogil:
        """Put a site down (1) or lift it (-1)."""
        cdef Py_ssize_t k
        for k in range(self.lay_runs(place)):
            change_run(&self.demand, self.runs[k], step)

    cdef double true_gain(self, Place place) noexcept nogil:
        """In the weights as they were given."""
        cdef Py_ssize_t j, k
        cdef double part, total = 0
        for k in range(self.lay_runs(place)):
            part = 0
            for j in range(self.runs[k].first, self.runs[k].end):
                part += uncovered_at(&self.demand, self.runs[k].row * self.demand.cols + j)
            total += part
        return total

    cdef void outdate(self, Place place, double freed) noexcept nogil:
        """Loosen the bounds around a place where so much has been uncovered."""
        cdef Nearby near = Nearby(place, 0, 0, 0)
        cdef Py_ssize_t tile, row
        while self.next_run(&near):
            row = near.first // self.across
            for tile in range(near.first, near.end):
                if tile == (row + 1) * self.across:
                    row += 1
                self.states[tile] = STALE
                self.bounds[tile] += freed
                self.row_bounds[row] = max(self.row_bounds[row], self.bounds[tile])

    cdef Place best_anywhere(self, Place known, Worker* worker) noexcept nogil:
        """The best place, or `known` if none gains more."""
        cdef Py_ssize_t row, tile
        cdef double top
        while True:
            top = largest(self.row_bounds, self.down)
            if top <= known.gain:
                return known
            row = first_from(self.row_bounds, 0, self.down, top)
            tile = first_from(self.bounds, row * self.across, (row + 1) * self.across, top)
            if self.states[tile] == EXACT:
                return self.best[tile]
            if self.states[tile] == STALE:
                self.bounds[tile] = min(top, self.union_gain(tile))
            elif interrupted(worker):
                return known
            else:
                self.best[tile] = self.best_in(tile)
                self.bounds[tile] = self.best[tile].gain
            self.states[tile] += 1
            self.row_bounds[row] = largest(self.bounds + row * self.across, self.across)

    # What each kind of place provides.

    cdef Py_ssize_t lay_runs(self, Place place) noexcept nogil:
        """Write a disk to `runs`, and return their count. None is empty."""

    cdef double gain_at(self, Place place) noexcept nogil:
        pass

    cdef Py_ssize_t tile_of(self, Place place) noexcept nogil:
        pass

    cdef double union_gain(self, Py_ssize_t tile) noexcept nogil:
        """No less than what any of a tile's places would gain."""

    cdef Place best_in(self, Py_ssize_t tile) noexcept nogil:
        pass

    cdef bint next_run(self, Nearby* near) noexcept nogil:
        """Runs may be empty, and may overlap."""

    cdef double separation(self, Place a, Place b) noexcept nogil:
        """Squared, in radii, and near enough for telling neighbours."""

    cdef Place best_near(self, Place start, Worker* worker) noexcept nogil:
        """A good place that is quick to find, or `start` if it finds none that gains more."""

    cdef Place climb(self, Place start) noexcept nogil:
        """Move to the best place that is close by, until none gains more."""
        return start

    cdef Place random_near(self, Place centre, Place fallback, uint64_t* random) noexcept nogil:
        pass

    cdef Place central(self, Place place) noexcept nogil:
        """Of the places that gain as much, the nearest to the centre of mass of this one's gain."""
