"""Place sites to cover the most, by iterated local search among any kind of `Places`.

Take the best place, cover its disk, and repeat. Then lift each site and put it back at its best
place until little moves. Then, many times, perturb a few neighbouring sites by about a radius, let
their neighbourhood settle, and keep the result if it is no worse. Last, move each site to the most
central place that loses nothing. Sites that start from a coarser search are only moved a little.
"""

cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for

include "fastgrid/_sites/cover/demand.pxi"
include "fastgrid/_sites/cover/places.pxi"
include "fastgrid/_sites/cover/cells.pxi"
include "fastgrid/_sites/cover/candidates.pxi"

cdef double SETTLED = 1e-4  # a pass over all the sites that gains less is the last

cdef enum:
    LIFTS = 80  # for each site, spent on perturbations: about eight of them
    SPARE_RUNS = 60_000  # A small problem gets more lifts, until they have moved so many runs.
    MOST_PERTURBED = 4
    NEIGHBOURS = 5  # that a move unsettles; more cost time where sites crowd, and gain little
    VISITS = 24  # to sites, in settling a neighbourhood
    CENTRINGS = 2  # Moving one site can change what its neighbour alone covers.

cdef struct Move:
    Py_ssize_t site
    Place origin


@cython.final
@cython.internal
cdef class Search:
    cdef Places places
    cdef Arena memory
    cdef Py_ssize_t count, wanted
    cdef Place* sites
    cdef double* gains  # once the sites are ranked, in the rounded weights
    cdef Py_ssize_t* first_site  # in each tile, or -1
    cdef Py_ssize_t* next_site
    cdef Py_ssize_t* unsettled  # a stack
    cdef uint8_t* is_unsettled
    cdef Py_ssize_t waiting, moved
    cdef Py_ssize_t lifts  # that are left for perturbations
    cdef Move[VISITS + MOST_PERTURBED] journal
    cdef uint64_t random

    cdef int lay(self, Places places, Py_ssize_t count) except -1:
        cdef Py_ssize_t size = places.down * places.across * sizeof(Py_ssize_t)
        self.places, self.wanted, self.random, self.memory = places, count, 1, Arena()
        self.first_site = <Py_ssize_t*>memset(self.memory.take(size, 1), -1, size)
        self.sites = <Place*>self.memory.reserve(count, sizeof(Place))
        self.gains = <double*>self.memory.reserve(count, sizeof(double))
        self.next_site = <Py_ssize_t*>self.memory.reserve(count, sizeof(Py_ssize_t))
        self.unsettled = <Py_ssize_t*>self.memory.reserve(count, sizeof(Py_ssize_t))
        self.is_unsettled = <uint8_t*>self.memory.zeros(count, 1)
        return 0

    cdef void run(self, Worker* worker) noexcept nogil:
        cdef Place place
        cdef bint has_starts = self.count > 0
        if has_starts:
            self.sweep(True, worker)
        while self.count < self.wanted:
            place = self.places.best_anywhere(Place(0, 0, 0), worker)
            if place.gain == 0:  # all that can be covered is
                break
            self.put_down(self.count, place)
            self.count += 1
        if not self.places.are_apart:
            if self.count == self.wanted > 1 and not has_starts:
                self.improve(worker)
            self.centre(worker)
        self.rank(worker)

    cdef void centre(self, Worker* worker) noexcept nogil:
        cdef Py_ssize_t site, _pass
        for _pass in range(CENTRINGS):
            for site in range(self.count):
                if interrupted(worker):
                    return
                self.put_down(site, self.places.central(self.lift(site)))

    cdef void improve(self, Worker* worker) noexcept nogil:
        cdef Py_ssize_t site = 0
        self.sweep(False, worker)
        self.lifts = max(LIFTS * self.count, SPARE_RUNS // self.places.usual_runs)
        while self.lifts > 0 and not interrupted(worker):
            site = (site + 1) % self.count
            self.perturb(site, worker)
        self.sweep(False, worker)

    cdef void put_down(self, Py_ssize_t site, Place place) noexcept nogil:
        cdef Py_ssize_t tile = self.places.tile_of(place)
        self.places.change(place, 1)
        self.places.outdate(place, 0)
        self.sites[site] = place
        self.next_site[site] = self.first_site[tile]
        self.first_site[tile] = site

    cdef Place lift(self, Py_ssize_t site) noexcept nogil:
        """Return its place, with what it would gain there."""
        cdef Place place = self.sites[site]
        cdef Py_ssize_t* link = &self.first_site[self.places.tile_of(place)]
        while link[0] != site:
            link = &self.next_site[link[0]]
        link[0] = self.next_site[site]
        self.lifts -= 1
        cdef double covered = self.places.demand.covered
        self.places.change(place, -1)
        place.gain = covered - self.places.demand.covered
        self.places.outdate(place, place.gain)
        return place

    cdef inline void unsettle(self, Py_ssize_t site) noexcept nogil:
        if not self.is_unsettled[site]:
            self.is_unsettled[site] = True
            self.unsettled[self.waiting] = site
            self.waiting += 1

    cdef void unsettle_around(self, Place place, double radii) noexcept nogil:
        """The nearest few sites within so many radii."""
        cdef Nearby near = Nearby(place, 0, 0, 0)
        cdef Py_ssize_t[NEIGHBOURS + 1] sites
        cdef double[NEIGHBOURS + 1] gaps
        cdef Py_ssize_t k, tile, site, count = 0
        cdef double gap
        while self.places.next_run(&near):
            for tile in range(near.first, near.end):
                site = self.first_site[tile]
                while site >= 0:
                    gap = self.places.separation(place, self.sites[site])
                    if gap < radii * radii:
                        k = count
                        while k and gaps[k - 1] > gap:
                            sites[k], gaps[k] = sites[k - 1], gaps[k - 1]
                            k -= 1
                        sites[k], gaps[k] = site, gap
                        count = min(count + 1, <Py_ssize_t>NEIGHBOURS)
                    site = self.next_site[site]
        for k in range(count):
            self.unsettle(sites[k])

    cdef Py_ssize_t take_unsettled(self) noexcept nogil:
        """One of them, at random."""
        cdef Py_ssize_t k = draw(&self.random, self.waiting), site = self.unsettled[k]
        self.waiting -= 1
        self.unsettled[k] = self.unsettled[self.waiting]
        self.is_unsettled[site] = False
        return site

    cdef void move(self, Py_ssize_t site, Place origin, Place place) noexcept nogil:
        """Put down a lifted site. If it has moved, its neighbours may want to."""
        if place.row != origin.row or place.col != origin.col:
            self.journal[self.moved] = Move(site, origin)
            self.moved += 1
            self.unsettle_around(origin, 2)
            self.unsettle_around(place, 2)
        self.put_down(site, place)

    cdef void settle(self, Worker* worker) noexcept nogil:
        cdef Py_ssize_t site, visits = 0
        cdef Place origin
        while self.waiting:
            site = self.take_unsettled()
            visits += 1
            if visits <= VISITS and not interrupted(worker):
                origin = self.lift(site)
                self.move(site, origin, self.places.best_near(origin, worker))

    cdef void sweep(self, bint nearby, Worker* worker) noexcept nogil:
        """Move each site in turn, nearby or anywhere, until a pass gains little."""
        cdef Py_ssize_t site
        cdef double before = 0
        while self.places.demand.covered > before * (1 + SETTLED):
            before = self.places.demand.covered
            for site in range(self.count):
                if interrupted(worker):
                    return
                if nearby:
                    self.move_nearby(site, worker)
                else:
                    self.move_anywhere(site, worker)

    cdef void move_nearby(self, Py_ssize_t site, Worker* worker) noexcept nogil:
        cdef Place place = self.places.climb(self.places.best_near(self.lift(site), worker))
        if place.gain == 0:
            place = self.places.best_anywhere(place, worker)
        self.put_down(site, place)

    cdef void move_anywhere(self, Py_ssize_t site, Worker* worker) noexcept nogil:
        cdef Place origin = self.lift(site)
        self.moved = 0
        self.move(site, origin, self.places.best_anywhere(origin, worker))
        self.settle(worker)

    cdef void perturb(self, Py_ssize_t first, Worker* worker) noexcept nogil:
        cdef Py_ssize_t[MOST_PERTURBED] chosen
        cdef Py_ssize_t k, site, count = 1, wanted = 2 + draw(&self.random, MOST_PERTURBED - 1)
        cdef double covered = self.places.demand.covered
        cdef Place origin, centre, home = self.sites[first]
        # Spare lifts also bring in a site from anywhere: two may serve a town better than one.
        cdef Py_ssize_t distant = first
        if self.lifts > LIFTS * self.count and draw(&self.random, 2):
            distant = draw(&self.random, self.count)
        chosen[0] = first
        if distant != first:
            chosen[1], count = distant, 2
        self.unsettle_around(home, 3)
        while self.waiting:
            site = self.take_unsettled()
            if site != first and site != distant and count < wanted:
                chosen[count] = site
                count += 1

        self.moved = 0
        for k in range(count):
            origin = self.lift(chosen[k])
            centre = home if chosen[k] == distant else origin
            self.move(chosen[k], origin, self.places.random_near(centre, origin, &self.random))
            self.unsettle(chosen[k])
        self.settle(worker)
        if self.places.demand.covered < covered:
            self.undo()

    cdef void undo(self) noexcept nogil:
        """Each site goes straight back to where it was before its first move."""
        cdef Py_ssize_t k, site
        for k in range(self.moved):
            site = self.journal[k].site
            if not self.is_unsettled[site]:
                self.is_unsettled[site] = True
                self.lift(site)
                self.put_down(site, self.journal[k].origin)
        for k in range(self.moved):
            self.is_unsettled[self.journal[k].site] = False

    cdef void rank(self, Worker* worker) noexcept nogil:
        """Order the sites so that each adds most to those before it, and give each its gain."""
        cdef Place* sites = self.sites
        cdef Place place
        cdef Py_ssize_t k, done = 0
        for k in range(self.count):
            if interrupted(worker):
                return
            self.places.change(sites[k], -1)
        for k in range(self.count):
            sites[k].gain = self.places.gain_at(sites[k])
        qsort(sites, self.count, sizeof(Place), by_gain)
        # Gains only fall, so the rest stay in order of their last known ones.
        while done < self.count and sites[done].gain > 0 and not interrupted(worker):
            place = sites[done]
            place.gain = self.places.gain_at(place)
            k = done
            while k + 1 < self.count and sites[k + 1].gain > place.gain:
                sites[k] = sites[k + 1]
                k += 1
            sites[k] = place
            if k == done and place.gain > 0:
                self.gains[done] = place.gain
                sites[done].gain = self.places.true_gain(place)
                self.places.change(place, 1)
                done += 1
        self.count = done


cdef int by_gain(const void* first, const void* second) noexcept nogil:
    """The highest first, and equals by their places, so that every qsort agrees."""
    cdef const Place* a = <const Place*>first
    cdef const Place* b = <const Place*>second
    if a.gain != b.gain:
        return -1 if a.gain > b.gain else 1
    if a.row != b.row:
        return -1 if a.row < b.row else 1
    return (a.col > b.col) - (a.col < b.col)


cdef void run_search(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    (<Search>job).run(worker)


def place_sites(Places places, double scale, Py_ssize_t count, starts, threads):
    """Up to `count` of (row, col, gain, gain in the rounded weights).

    The weights are finite and not negative, and times `scale` they total under 2^52. `starts`
    may give the (row, col) that the sites start from.
    """
    cdef Search search = Search()
    cdef Py_ssize_t k
    search.lay(places, count)
    places.start(scale, threads)
    for row, col in starts:
        search.put_down(search.count, Place(row, col, 0))
        search.count += 1
    parallel_for(run_search, <void*>search, 1, 1)
    return [
        (search.sites[k].row, search.sites[k].col, search.sites[k].gain, search.gains[k] / scale)
        for k in range(search.count)
    ]
