"""The base class of the places where sites may stand. It finds the one that would gain most.

That is a lazy best-first search. The places are grouped in tiles, and each tile has an upper bound
on their gains. The tile with the highest bound has it tightened: first to the weight in the union
of its disks, which is quick to sum, and then to its true best gain. When the highest bound is an
exact one, its place is the best of all. Moving a site loosens only the bounds around it.

The bounds form a table, and the highest of each row is kept, so the highest of all is found by
scanning one column and one row.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t

from fastgrid._convolve.scan cimport first_from, largest
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport Buffer
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for, thread_count
from fastgrid._sites.cover.demand cimport (
    Change,
    Demand,
    RowRun,
    change_run,
    new_demand,
    uncover_row,
    uncovered_at,
)
from fastgrid._sites.cover.place cimport Place, Random, TileWalk, walk_around

cdef enum:
    THREAD_WEIGHTS = 50_000  # that repay a thread, in setting up the prefix sums

cdef enum:  # How tight a tile's bound is.
    LOOSE  # A site has moved nearby.
    UNION  # It is at most the weight in the union of the tile's disks.
    EXACT  # It is the gain of the tile's best place.


@cython.internal
cdef class Places:
    cdef Arena memory
    cdef Demand demand

    cdef Py_ssize_t tiles_down, tiles_across
    cdef double* bounds  # of each tile
    cdef double* row_bounds  # the highest in each row of tiles
    cdef uint8_t* tightness  # of each bound
    cdef Place* best  # in each tile whose bound is exact

    # A subclass sets these.
    cdef tuple borrowed  # the objects that its pointers point into
    cdef RowRun* runs  # room for the runs of any one disk
    cdef Py_ssize_t usual_runs  # in a disk, as a measure of what a move costs
    cdef bint are_disjoint  # whether no two disks overlap, so that the greedy choice is optimal

    cdef int allocate(self, Buffer weights, Py_ssize_t tiles_down,
                      Py_ssize_t tiles_across) except -1:
        cdef Py_ssize_t tiles = tiles_down * tiles_across
        self.memory = Arena()
        self.demand = new_demand(weights, self.memory)
        self.tiles_down, self.tiles_across = tiles_down, tiles_across
        self.bounds = <double*>self.memory.take(tiles, sizeof(double))
        self.row_bounds = <double*>self.memory.take(tiles_down, sizeof(double))
        self.tightness = <uint8_t*>self.memory.take(tiles, sizeof(uint8_t))
        self.best = <Place*>self.memory.take(tiles, sizeof(Place))
        return 0

    cdef int reset(self, double scale, threads) except -1:
        """Uncover everything, and round the weights at this scale."""
        cdef Demand* demand = &self.demand
        cdef Py_ssize_t tile, row
        for tile in range(self.tiles_down * self.tiles_across):
            self.bounds[tile] = INFINITY
            self.tightness[tile] = LOOSE
        for row in range(self.tiles_down):
            self.row_bounds[row] = INFINITY
        demand.scale = scale
        demand.covered = 0
        cdef int workers = thread_count(threads, <double>demand.rows * demand.cols / THREAD_WEIGHTS)
        return parallel_for(uncover_row, demand, demand.rows, workers)

    def erase_disk(self, Py_ssize_t row, Py_ssize_t col):
        """Set the given weights in a place's disk to 0, for the searches that follow."""
        cdef Py_ssize_t count = self.find_runs(Place(row, col, 0))
        cdef Py_ssize_t j
        cdef RowRun run
        for run in self.runs[:count]:
            for j in range(run.first, run.end):
                self.demand.weights[run.row * self.demand.cols + j] = 0

    cdef void change_disk(self, Place place, Change change) noexcept nogil:
        """Cover or uncover a disk. The bounds are not valid again until `loosen_bounds`."""
        cdef Py_ssize_t count = self.find_runs(place)
        cdef RowRun run
        for run in self.runs[:count]:
            change_run(&self.demand, run, change)

    cdef double unrounded_gain(self, Place place) noexcept nogil:
        """What a place would gain, in the weights as they were given."""
        cdef Py_ssize_t count = self.find_runs(place)
        cdef double run_total, total = 0
        cdef Py_ssize_t j
        cdef RowRun run
        for run in self.runs[:count]:
            run_total = 0
            for j in range(run.first, run.end):
                run_total += uncovered_at(&self.demand, run.row * self.demand.cols + j)
            total += run_total
        return total

    cdef void loosen_bounds(self, Place place, double freed) noexcept nogil:
        """Allow for a change to a place's disk, which has uncovered the weight `freed`."""
        cdef TileWalk walk = walk_around(place)
        cdef Py_ssize_t tile, row
        while self.next_tiles(&walk):
            row = walk.first // self.tiles_across
            for tile in range(walk.first, walk.end):
                if tile == (row + 1) * self.tiles_across:
                    row += 1
                self.tightness[tile] = LOOSE
                self.bounds[tile] += freed
                self.row_bounds[row] = max(self.row_bounds[row], self.bounds[tile])

    cdef Place best_anywhere(self, Place known, Worker* worker) noexcept nogil:
        """The best place, or `known` if none gains more."""
        cdef Py_ssize_t row, first, tile
        cdef double highest
        while True:
            highest = largest(self.row_bounds, self.tiles_down)
            if highest <= known.gain:
                return known
            row = first_from(self.row_bounds, 0, self.tiles_down, highest)
            first = row * self.tiles_across
            tile = first_from(self.bounds, first, first + self.tiles_across, highest)
            if self.tightness[tile] == EXACT:
                return self.best[tile]
            if self.tightness[tile] == UNION and interrupted(worker):  # The slow step is next.
                return known
            self.tighten_bound(tile)
            self.row_bounds[row] = largest(self.bounds + first, self.tiles_across)

    cdef void tighten_bound(self, Py_ssize_t tile) noexcept nogil:
        if self.tightness[tile] == LOOSE:
            self.bounds[tile] = min(self.bounds[tile], self.union_gain(tile))
            self.tightness[tile] = UNION
        else:
            self.best[tile] = self.best_in(tile)
            self.bounds[tile] = self.best[tile].gain
            self.tightness[tile] = EXACT

    # A subclass may have quicker ways to do these two.

    cdef Place best_near(self, Place start, Worker* worker) noexcept nogil:
        """A good place that is quick to find, or `start` if that finds none that gains more."""
        return self.best_anywhere(start, worker)

    cdef Place refine(self, Place start) noexcept nogil:
        """Look more closely around a result of `best_near`, for a place that it passed over."""
        return start

    # A subclass provides the rest.

    cdef Py_ssize_t find_runs(self, Place place) noexcept nogil:
        """Write a place's disk to `runs`, and return their count. None of them is empty."""

    cdef double gain_at(self, Place place) noexcept nogil:
        """The uncovered weight in a place's disk."""

    cdef Py_ssize_t tile_of(self, Place place) noexcept nogil:
        """The tile that holds a place. Tiles are numbered in reading order."""

    cdef double union_gain(self, Py_ssize_t tile) noexcept nogil:
        """The uncovered weight in a region that holds the disks of all of a tile's places."""

    cdef Place best_in(self, Py_ssize_t tile) noexcept nogil:
        """The first of a tile's best places. If its gain is 0, it may be any place at all."""

    cdef bint next_tiles(self, TileWalk* walk) noexcept nogil:
        """Advance a walk, or return False at its end. Its runs may be empty, and may overlap."""

    cdef double squared_separation(self, Place a, Place b) noexcept nogil:
        """The squared distance in radii, accurately enough to tell which sites are neighbours."""

    cdef Place random_near(self, Place centre, Place fallback, Random* random) noexcept nogil:
        """A random place about a radius from `centre`, or `fallback`. Its gain means nothing."""

    cdef Place most_central(self, Place place) noexcept nogil:
        """Of the places that gain as much as this one, the nearest to the centre of mass of the
        weights that this one gains."""
