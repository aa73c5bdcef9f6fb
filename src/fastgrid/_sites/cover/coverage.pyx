"""Place sites to cover the most weight: the maximal covering location problem.

The method is an iterated local search.

1. Greedy start: put a site at the best place, and repeat.
2. Local search: lift each site and put it down at its best place, until a pass gains little. When a
   site moves, its neighbours become unsettled, and are given the chance to move at once.
3. Perturbation: many times over, move a few neighbouring sites by about a radius at random, and let
   their neighbourhood settle. Undo that if it covers less. Then repeat step 2.
4. Centring: move each site to the most central place that loses nothing.
5. Ranking: order the sites so that each adds most to those before it.

Sites that start from the result of a coarser search are only moved a little, in place of steps 2
and 3. The random numbers have a fixed seed, and all gains are exact, so a result never varies.

The search knows nothing of geometry. It works through `Places` (places.pxi), whose subclasses are
the cells of a grid (cells.pxi) and a list of candidates (candidates.pxi).
"""

cimport cython
from libc.stdint cimport uint8_t
from libc.stdlib cimport qsort

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for
from fastgrid._sites.cover.demand cimport COVER, UNCOVER
from fastgrid._sites.cover.place cimport Place, Random, TileWalk, draw, is_same_place, walk_around

include "fastgrid/_sites/cover/places.pxi"
include "fastgrid/_sites/cover/cells.pxi"
include "fastgrid/_sites/cover/candidates.pxi"

cdef double LEAST_PROGRESS = 1e-4  # A pass over the sites that gains a smaller share is the last.

cdef enum:
    NO_SITE = -1
    LIFTS_PER_SITE = 80  # that perturbations may make; enough for about eight perturbations
    SPARE_RUNS = 60_000  # A small problem gets more lifts, until they have uncovered so many runs.
    MOST_PERTURBED = 4  # sites in one perturbation
    NEIGHBOURS = 5  # that a move unsettles; more cost time where sites crowd, and gain little
    OVERLAP_RADII = 2  # A move unsettles the sites whose disks overlap its own.
    PERTURBED_RADII = 3  # A perturbation takes sites from this far around.
    MOST_VISITS = 24  # to sites, in settling one neighbourhood
    CENTRING_PASSES = 2  # Moving one site can change what its neighbour alone covers.


cdef struct SiteSet:
    Py_ssize_t count
    Py_ssize_t* members
    uint8_t* is_member  # for each site


cdef inline void add_site(SiteSet* sites, Py_ssize_t site) noexcept nogil:
    if not sites.is_member[site]:
        sites.is_member[site] = True
        sites.members[sites.count] = site
        sites.count += 1


cdef inline Py_ssize_t pop_random(SiteSet* sites, Random* random) noexcept nogil:
    cdef Py_ssize_t k = draw(random, sites.count)
    cdef Py_ssize_t site = sites.members[k]
    sites.count -= 1
    sites.members[k] = sites.members[sites.count]
    sites.is_member[site] = False
    return site


cdef struct Neighbours:
    # The nearest sites so far, nearest first. The spare element takes one that drops out.
    Py_ssize_t count
    Py_ssize_t[NEIGHBOURS + 1] sites
    double[NEIGHBOURS + 1] separations


cdef inline void offer(Neighbours* nearest, Py_ssize_t site, double separation) noexcept nogil:
    cdef Py_ssize_t k = nearest.count
    while k > 0 and nearest.separations[k - 1] > separation:
        nearest.sites[k] = nearest.sites[k - 1]
        nearest.separations[k] = nearest.separations[k - 1]
        k -= 1
    nearest.sites[k] = site
    nearest.separations[k] = separation
    if nearest.count < NEIGHBOURS:
        nearest.count += 1


cdef struct Journal:
    # The sites that have moved, and where each stood before its first move.
    Py_ssize_t count
    Py_ssize_t[MOST_PERTURBED + MOST_VISITS] sites
    Place[MOST_PERTURBED + MOST_VISITS] origins


cdef inline void record(Journal* journal, Py_ssize_t site, Place origin) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(journal.count):
        if journal.sites[k] == site:
            return
    journal.sites[journal.count] = site
    journal.origins[journal.count] = origin
    journal.count += 1


ctypedef void (*Relocation)(Search search, Py_ssize_t site, Worker* worker) noexcept nogil


@cython.final
@cython.internal
cdef class Search:
    cdef Places places
    cdef Arena memory
    cdef Py_ssize_t count, wanted  # sites
    cdef Place* sites
    cdef double* unrounded_gains  # of the sites, once they are ranked

    # The sites in each tile form a linked list, which ends with NO_SITE.
    cdef Py_ssize_t* first_site  # for each tile
    cdef Py_ssize_t* next_site  # for each site

    cdef SiteSet unsettled
    cdef Journal journal
    cdef Py_ssize_t lifts_left  # The perturbations go on until these are spent.
    cdef Random random

    def __init__(self, Places places, Py_ssize_t wanted):
        cdef Arena memory = Arena()
        cdef Py_ssize_t tile, tiles = places.tiles_down * places.tiles_across
        self.places = places
        self.memory = memory
        self.wanted = wanted
        self.sites = <Place*>memory.reserve(wanted, sizeof(Place))
        self.unrounded_gains = <double*>memory.reserve(wanted, sizeof(double))
        self.first_site = <Py_ssize_t*>memory.take(tiles, sizeof(Py_ssize_t))
        for tile in range(tiles):
            self.first_site[tile] = NO_SITE
        self.next_site = <Py_ssize_t*>memory.reserve(wanted, sizeof(Py_ssize_t))
        self.unsettled.members = <Py_ssize_t*>memory.reserve(wanted, sizeof(Py_ssize_t))
        self.unsettled.is_member = <uint8_t*>memory.zeros(wanted, sizeof(uint8_t))
        self.random = Random(1)

    cdef void run(self, Worker* worker) noexcept nogil:
        cdef bint has_starts = self.count > 0
        if has_starts:
            self.local_search(Search.move_nearby, worker)
        self.add_greedily(worker)
        if not self.places.are_disjoint:
            # One site is at the best place already, and fewer than were wanted cover all they can.
            if not has_starts and self.count > 1 and self.count == self.wanted:
                self.local_search(Search.move_anywhere, worker)
                self.perturb_repeatedly(worker)
                self.local_search(Search.move_anywhere, worker)
            self.centre(worker)
        self.rank(worker)

    # Single sites.

    cdef void add(self, Place place) noexcept nogil:
        self.put_down(self.count, place)
        self.count += 1

    cdef void put_down(self, Py_ssize_t site, Place place) noexcept nogil:
        cdef Py_ssize_t tile = self.places.tile_of(place)
        self.sites[site] = place
        self.next_site[site] = self.first_site[tile]
        self.first_site[tile] = site
        self.places.change_disk(place, COVER)
        self.places.loosen_bounds(place, 0)

    cdef Place lift(self, Py_ssize_t site) noexcept nogil:
        """Take a site off the map. Return its place, with what it would gain there."""
        cdef Place place = self.sites[site]
        cdef Py_ssize_t* link = &self.first_site[self.places.tile_of(place)]
        while link[0] != site:
            link = &self.next_site[link[0]]
        link[0] = self.next_site[site]

        cdef double covered = self.places.demand.covered
        self.places.change_disk(place, UNCOVER)
        place.gain = covered - self.places.demand.covered
        self.places.loosen_bounds(place, place.gain)
        self.lifts_left -= 1
        return place

    cdef void move(self, Py_ssize_t site, Place origin, Place place) noexcept nogil:
        """Put down a site that was lifted from `origin`. If it has moved, so may its neighbours."""
        if not is_same_place(place, origin):
            record(&self.journal, site, origin)
            self.unsettle_around(origin, OVERLAP_RADII)
            self.unsettle_around(place, OVERLAP_RADII)
        self.put_down(site, place)

    # Steps 1 and 2.

    cdef void add_greedily(self, Worker* worker) noexcept nogil:
        cdef Place place
        while self.count < self.wanted:
            place = self.places.best_anywhere(Place(0, 0, 0), worker)
            if place.gain == 0:  # Nothing more can be covered.
                return
            self.add(place)

    cdef void local_search(self, Relocation relocate, Worker* worker) noexcept nogil:
        """Relocate each site in turn, until a whole pass gains little."""
        cdef double before = 0
        cdef Py_ssize_t site
        while self.places.demand.covered > before * (1 + LEAST_PROGRESS):
            before = self.places.demand.covered
            for site in range(self.count):
                if interrupted(worker):
                    return
                relocate(self, site, worker)

    cdef void move_anywhere(self, Py_ssize_t site, Worker* worker) noexcept nogil:
        """Move a site to the best place of all, and let its neighbours settle."""
        cdef Place origin = self.lift(site)
        self.journal.count = 0
        self.move(site, origin, self.places.best_anywhere(origin, worker))
        self.settle(worker)

    cdef void move_nearby(self, Py_ssize_t site, Worker* worker) noexcept nogil:
        """Move a site to the best place close by, or anywhere if it would gain nothing there."""
        cdef Place place = self.lift(site)
        place = self.places.best_near(place, worker)
        place = self.places.refine(place)
        if place.gain == 0:
            place = self.places.best_anywhere(place, worker)
        self.put_down(site, place)

    cdef void unsettle_around(self, Place place, double radii) noexcept nogil:
        """Unsettle the few nearest sites that are within so many radii of a place."""
        cdef TileWalk walk = walk_around(place)
        cdef Neighbours nearest
        cdef Py_ssize_t tile, site
        cdef double separation
        nearest.count = 0
        while self.places.next_tiles(&walk):
            for tile in range(walk.first, walk.end):
                site = self.first_site[tile]
                while site != NO_SITE:
                    separation = self.places.squared_separation(place, self.sites[site])
                    if separation < radii * radii:
                        offer(&nearest, site, separation)
                    site = self.next_site[site]
        for site in nearest.sites[:nearest.count]:
            add_site(&self.unsettled, site)

    cdef void settle(self, Worker* worker) noexcept nogil:
        """Let the unsettled sites move in random order, up to a limit. None is left unsettled."""
        cdef Py_ssize_t site, visits = 0
        cdef Place origin
        while self.unsettled.count > 0:
            site = pop_random(&self.unsettled, &self.random)
            visits += 1
            if visits <= MOST_VISITS and not interrupted(worker):
                origin = self.lift(site)
                self.move(site, origin, self.places.best_near(origin, worker))

    # Step 3.

    cdef void perturb_repeatedly(self, Worker* worker) noexcept nogil:
        cdef Py_ssize_t site = 0
        self.lifts_left = max(LIFTS_PER_SITE * self.count, SPARE_RUNS // self.places.usual_runs)
        while self.lifts_left > 0 and not interrupted(worker):
            site = (site + 1) % self.count
            self.perturb(site, worker)

    cdef void perturb(self, Py_ssize_t leader, Worker* worker) noexcept nogil:
        """Move a site and some others at random, let them settle, and undo that if it loses."""
        cdef double covered = self.places.demand.covered
        cdef Place home = self.sites[leader]
        cdef Py_ssize_t size = 2 + draw(&self.random, MOST_PERTURBED - 1)
        cdef Py_ssize_t newcomer = self.choose_newcomer(leader)
        cdef Py_ssize_t[MOST_PERTURBED] group
        size = self.choose_group(leader, newcomer, size, group)

        cdef Py_ssize_t site
        cdef Place origin, centre
        self.journal.count = 0
        for site in group[:size]:
            origin = self.lift(site)
            centre = home if site == newcomer else origin
            self.move(site, origin, self.places.random_near(centre, origin, &self.random))
            add_site(&self.unsettled, site)
        self.settle(worker)
        if self.places.demand.covered < covered:
            self.undo()

    cdef Py_ssize_t choose_newcomer(self, Py_ssize_t leader) noexcept nogil:
        """A site from anywhere to join the leader, or NO_SITE. Two may serve a town better than
        one, but only a small problem has the lifts to try that, and does so half the time."""
        cdef bint has_spare_lifts = self.lifts_left > LIFTS_PER_SITE * self.count
        if not has_spare_lifts or draw(&self.random, 2) == 0:
            return NO_SITE
        cdef Py_ssize_t site = draw(&self.random, self.count)
        return NO_SITE if site == leader else site

    cdef Py_ssize_t choose_group(self, Py_ssize_t leader, Py_ssize_t newcomer, Py_ssize_t most,
                                 Py_ssize_t* group) noexcept nogil:
        """Write the leader, any newcomer, and random neighbours of the leader. Return how many."""
        cdef Py_ssize_t site, size = 1
        group[0] = leader
        if newcomer != NO_SITE:
            group[size] = newcomer
            size += 1
        self.unsettle_around(self.sites[leader], PERTURBED_RADII)
        while self.unsettled.count > 0:
            site = pop_random(&self.unsettled, &self.random)
            if site != leader and site != newcomer and size < most:
                group[size] = site
                size += 1
        return size

    cdef void undo(self) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.journal.count):
            self.lift(self.journal.sites[k])
            self.put_down(self.journal.sites[k], self.journal.origins[k])

    # Steps 4 and 5.

    cdef void centre(self, Worker* worker) noexcept nogil:
        cdef Py_ssize_t site, _pass
        cdef Place origin
        for _pass in range(CENTRING_PASSES):
            for site in range(self.count):
                if interrupted(worker):
                    return
                origin = self.lift(site)
                self.put_down(site, self.places.most_central(origin))

    cdef void rank(self, Worker* worker) noexcept nogil:
        """Uncover everything, and choose the sites again in greedy order, each with its gain.

        This is the lazy greedy method. Gains only fall, so the sites wait in the order of their
        last known gains, and the first is the best if it is still first with its gain summed anew.
        The sites that would add nothing are dropped.
        """
        cdef Place* sites = self.sites
        cdef Py_ssize_t k
        for k in range(self.count):
            if interrupted(worker):
                return
            self.places.change_disk(sites[k], UNCOVER)
        for k in range(self.count):
            sites[k].gain = self.places.gain_at(sites[k])
        qsort(sites, self.count, sizeof(Place), by_gain)

        cdef Py_ssize_t ranked = 0
        cdef Place* first = sites  # of those that wait
        while ranked < self.count and first.gain > 0 and not interrupted(worker):
            first.gain = self.places.gain_at(first[0])
            if sink_first(first, self.count - ranked) == 0 and first.gain > 0:
                self.unrounded_gains[ranked] = self.places.unrounded_gain(first[0])
                self.places.change_disk(first[0], COVER)
                ranked += 1
                first += 1
        self.count = ranked


cdef Py_ssize_t sink_first(Place* places, Py_ssize_t count) noexcept nogil:
    """Move the first place behind those that gain more, and return its new index."""
    cdef Place place = places[0]
    cdef Py_ssize_t k = 0
    while k + 1 < count and places[k + 1].gain > place.gain:
        places[k] = places[k + 1]
        k += 1
    places[k] = place
    return k


cdef int by_gain(const void* first, const void* second) noexcept nogil:
    """The highest gain comes first. Equal gains go in reading order, so that every qsort agrees."""
    cdef const Place* a = <const Place*>first
    cdef const Place* b = <const Place*>second
    if a.gain != b.gain:
        return -1 if a.gain > b.gain else 1
    if a.row != b.row:
        return -1 if a.row < b.row else 1
    if a.col != b.col:
        return -1 if a.col < b.col else 1
    return 0


cdef void run_search(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    (<Search>job).run(worker)


def place_sites(Places places, double scale, Py_ssize_t count, starts, threads):
    """Return up to `count` sites as (row, col, gain, gain in the rounded weights), best first.

    The weights are finite and not negative, and times `scale` they total under 2^52. `starts`
    holds the (row, col) of each site that a coarser search has found, or is empty.
    """
    cdef Search search = Search(places, count)
    places.reset(scale, threads)
    for row, col in starts:
        search.add(Place(row, col, 0))
    parallel_for(run_search, <void*>search, 1, 1)  # One task: it drops the GIL, and heeds Ctrl-C.

    cdef Py_ssize_t k
    cdef Place site
    found = []
    for k in range(search.count):
        site = search.sites[k]
        found.append((site.row, site.col, search.unrounded_gains[k], site.gain / scale))
    return found
