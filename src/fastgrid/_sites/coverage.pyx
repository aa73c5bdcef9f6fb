"""Place sites to cover the most, by iterated local search.

Take the best place, cover its disk, and repeat. Then lift each site and put it back at its best
place until little moves. Then, many times, throw a few neighbouring sites about a radius at
random, let their neighbourhood settle, and keep the result if it is no worse.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t, uint8_t
from libc.string cimport memset

from fastgrid._convolve.scan cimport first_from, largest
from fastgrid._convolve.stencil cimport Offsets, Stencil
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport BOOL, FLOAT64, Buffer
from fastgrid._runtime.simd cimport LINE, ceil_div, round_up
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for, thread_count
from fastgrid._sites.sphere cimport SIDES, Sphere, find_widths

include "fastgrid/_sites/uncovered.pxi"
include "fastgrid/_sites/best_place.pxi"

cdef double SETTLED = 1e-4  # a pass over all the sites that gains less is the last

cdef enum:
    LIFTS = 80  # for each site, spent on throws: about eight of them
    SPARE_ROWS = 60_000  # A small problem gets more lifts, until they have moved so many rows.
    MOST_THROWN = 4
    NEIGHBOURS = 5  # that a move unsettles; more cost time where sites crowd, and gain little
    VISITS = 24  # to sites, in settling a neighbourhood

cdef struct Move:
    Py_ssize_t site
    Place origin

cdef struct Layout:
    Demand demand
    Tiles tiles
    Py_ssize_t count, wanted
    Place* sites
    Py_ssize_t* first_site  # in each tile, or -1
    Py_ssize_t* next_site
    Py_ssize_t* unsettled  # a stack
    uint8_t* is_unsettled
    Py_ssize_t waiting, moved
    Py_ssize_t lifts  # that are left for throws
    Move[VISITS + MOST_THROWN] journal
    uint64_t random
    double* gains


cdef inline Py_ssize_t draw(Layout* layout, Py_ssize_t count) noexcept nogil:
    layout.random = layout.random * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's
    return (layout.random >> 33) * <uint64_t>count >> 31


cdef inline Py_ssize_t* sites_of_tile(Layout* layout, Place place) noexcept nogil:
    return &layout.first_site[place.row // TILE_ROWS * layout.tiles.across + place.col // TILE_COLS]


cdef void put_down(Layout* layout, Py_ssize_t site, Place place) noexcept nogil:
    cdef Py_ssize_t* first = sites_of_tile(layout, place)
    change_disk(&layout.demand, place, 1)
    outdate(&layout.demand, &layout.tiles, place, 0)
    layout.sites[site], layout.next_site[site], first[0] = place, first[0], site


cdef Place lift(Layout* layout, Py_ssize_t site) noexcept nogil:
    """Return its place, with what it would gain there."""
    cdef Place place = layout.sites[site]
    cdef Py_ssize_t* link = sites_of_tile(layout, place)
    while link[0] != site:
        link = &layout.next_site[link[0]]
    link[0], layout.lifts = layout.next_site[site], layout.lifts - 1
    cdef double covered = layout.demand.covered
    change_disk(&layout.demand, place, -1)
    place.gain = covered - layout.demand.covered
    outdate(&layout.demand, &layout.tiles, place, place.gain)
    return place


cdef inline double separation(const Demand* demand, Place a, Place b) noexcept nogil:
    """Squared, in radii, and near enough for telling neighbours."""
    cdef Py_ssize_t across = max(a.col - b.col, b.col - a.col)
    if demand.sides > 1:
        across = min(across, demand.cols - across)
    return (((a.row - b.row) / (demand.reach + 0.5)) ** 2
            + (2 * across / (demand.widest[a.row] + demand.widest[b.row] + 1.0)) ** 2)


cdef inline void unsettle(Layout* layout, Py_ssize_t site) noexcept nogil:
    if not layout.is_unsettled[site]:
        layout.is_unsettled[site], layout.unsettled[layout.waiting] = True, site
        layout.waiting += 1


cdef void unsettle_around(Layout* layout, Place place, double radii) noexcept nogil:
    """The nearest few sites within so many radii."""
    cdef Nearby near = nearby(&layout.demand, place)
    cdef Py_ssize_t[NEIGHBOURS + 1] sites
    cdef double[NEIGHBOURS + 1] gaps
    cdef Py_ssize_t k, index, site, count = 0
    cdef double gap
    while next_run(&layout.demand, &layout.tiles, &near):
        for index in range(near.first, near.end):
            site = layout.first_site[index]
            while site >= 0:
                gap, k = separation(&layout.demand, place, layout.sites[site]), count
                if gap < radii * radii:
                    while k and gaps[k - 1] > gap:
                        sites[k], gaps[k], k = sites[k - 1], gaps[k - 1], k - 1
                    sites[k], gaps[k], count = site, gap, min(count + 1, <Py_ssize_t>NEIGHBOURS)
                site = layout.next_site[site]
    for k in range(count):
        unsettle(layout, sites[k])


cdef Py_ssize_t take_unsettled(Layout* layout) noexcept nogil:
    """One of them, at random."""
    cdef Py_ssize_t k = draw(layout, layout.waiting), site = layout.unsettled[k]
    layout.waiting -= 1
    layout.unsettled[k], layout.is_unsettled[site] = layout.unsettled[layout.waiting], False
    return site


cdef void move(Layout* layout, Py_ssize_t site, Place origin, Place place) noexcept nogil:
    """Put down a lifted site. If it has moved, its neighbours may want to."""
    if place.row != origin.row or place.col != origin.col:
        layout.journal[layout.moved] = Move(site, origin)
        layout.moved += 1
        unsettle_around(layout, origin, 2)
        unsettle_around(layout, place, 2)
    put_down(layout, site, place)


cdef void settle(Layout* layout, Worker* worker) noexcept nogil:
    cdef Py_ssize_t site, visits = 0
    cdef Place origin
    while layout.waiting:
        site, visits = take_unsettled(layout), visits + 1
        if visits <= VISITS and not interrupted(worker):
            origin = lift(layout, site)
            move(layout, site, origin, best_near(&layout.demand, origin))


cdef void settle_everywhere(Layout* layout, Worker* worker) noexcept nogil:
    cdef Py_ssize_t site
    cdef Place origin
    cdef double before = 0
    while layout.demand.covered > before * (1 + SETTLED):
        before = layout.demand.covered
        for site in range(layout.count):
            layout.moved, origin = 0, lift(layout, site)
            move(layout, site, origin, best_anywhere(&layout.demand, &layout.tiles, origin, worker))
            settle(layout, worker)
            if interrupted(worker):
                return


cdef void throw_around(Layout* layout, Py_ssize_t first, Worker* worker) noexcept nogil:
    cdef const Demand* demand = &layout.demand
    cdef Py_ssize_t[MOST_THROWN] thrown
    cdef Py_ssize_t k, site, _try, width, count = 1, wanted = 2 + draw(layout, MOST_THROWN - 1)
    cdef double covered = demand.covered
    cdef Place origin, centre, place, home = layout.sites[first]
    # Spare lifts also try a guest from anywhere: two sites may serve a town better than one.
    cdef Py_ssize_t guest = first
    if layout.lifts > LIFTS * layout.count and draw(layout, 2):
        guest = draw(layout, layout.count)
    thrown[0], thrown[1], layout.moved = first, guest, 0
    count += guest != first
    unsettle_around(layout, layout.sites[first], 3)
    while layout.waiting:
        site = take_unsettled(layout)
        if site != first and site != guest and count < wanted:
            thrown[count], count = site, count + 1
    for k in range(count):
        origin = lift(layout, thrown[k])
        centre = home if thrown[k] == guest else origin
        place, width = Place(origin.row, origin.col, -1), demand.widest[centre.row] + 1
        for _try in range(8):
            if try_place(demand, centre.row + draw(layout, 2 * demand.reach + 3) - demand.reach - 1,
                         centre.col + draw(layout, 2 * width + 1) - width, &place):
                break
        move(layout, thrown[k], origin, place)
        unsettle(layout, thrown[k])
    settle(layout, worker)
    if demand.covered < covered:
        undo(layout)


cdef void undo(Layout* layout) noexcept nogil:
    """Each site goes straight back to where it was before its first move."""
    cdef Py_ssize_t k, site
    for k in range(layout.moved):
        site = layout.journal[k].site
        if not layout.is_unsettled[site]:
            layout.is_unsettled[site] = True
            lift(layout, site)
            put_down(layout, site, layout.journal[k].origin)
    for k in range(layout.moved):
        layout.is_unsettled[layout.journal[k].site] = False


cdef void search(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Layout* layout = <Layout*>job
    cdef Py_ssize_t k = 0
    cdef Place place
    while layout.count < layout.wanted:
        place = best_anywhere(&layout.demand, &layout.tiles, Place(0, 0, 0), worker)
        if place.gain == 0:  # all that can be covered is
            return
        put_down(layout, layout.count, place)
        layout.count += 1
    if layout.count > 1:
        settle_everywhere(layout, worker)
        layout.lifts = max(LIFTS * layout.count, SPARE_ROWS // (2 * layout.demand.reach + 1))
        while layout.lifts > 0:
            k += 1
            throw_around(layout, k % layout.count, worker)
            if interrupted(worker):
                return
        settle_everywhere(layout, worker)


cdef void rank(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Order the sites so that each adds most to those before it, and give each its true gain."""
    cdef Layout* layout = <Layout*>job
    cdef Demand* demand = &layout.demand
    cdef double* gains = layout.gains
    cdef Place* sites = layout.sites
    cdef Py_ssize_t k, done = 0
    cdef double top
    for k in range(layout.count):
        change_disk(demand, sites[k], -1)
    for k in range(layout.count):
        gains[k] = gain_at(demand, sites[k].row, sites[k].col)
    while done < layout.count and not interrupted(worker):
        top = largest(gains + done, layout.count - done)
        if top == 0:
            break
        k = first_from(gains, done, layout.count, top)
        gains[k] = gain_at(demand, sites[k].row, sites[k].col)
        if gains[k] == top:
            sites[k], sites[done] = sites[done], sites[k]
            gains[k], gains[done] = gains[done], top
            sites[done].gain = true_gain(demand, sites[done])
            change_disk(demand, sites[done], 1)
            done += 1
    layout.count = done


cdef int lay_demand(Demand* demand, disk, Arena memory) except -1:
    cdef const Offsets* offsets = NULL
    cdef Py_ssize_t k, count
    demand.sides = 1
    if isinstance(disk, Sphere):
        demand.globe = &(<Sphere>disk).geometry
        demand.reach, demand.sides = demand.globe.reach, SIDES if demand.globe.offsets[1] else 1
    else:
        offsets = &(<Stencil?>disk).offsets
        demand.reach = offsets.row_reach
    count, demand.pitch = 2 * demand.reach + 1, round_up(demand.cols + 2 * (TILE_COLS + LINE),
                                                         LINE) | LINE
    demand.covering = <int32_t*>memory.take(demand.rows, demand.cols * sizeof(int32_t))
    demand.prefix = <double*>memory.take(demand.rows, demand.pitch * sizeof(double))
    demand.span = <double*>memory.take(demand.cols + 2 * LINE, sizeof(double))
    demand.widths = <int32_t*>memory.take(count if offsets else 2 * KEPT_ROWS * count,
                                          sizeof(int32_t))
    demand.kept = <Py_ssize_t*>memset(memory.take(KEPT_ROWS, sizeof(Py_ssize_t)), -1,
                                      KEPT_ROWS * sizeof(Py_ssize_t))
    demand.widest = <int32_t*>memory.take(demand.rows, sizeof(int32_t))
    for k in range(count if offsets else 0):
        demand.widths[k] = offsets.widths[max(k - demand.reach, demand.reach - k)]
    for k in range(demand.rows):
        demand.widest[k] = offsets.col_reach if offsets else max(
            find_widths(demand.globe, k, False, demand.widths),
            find_widths(demand.globe, k, True, demand.widths),
        )
    return 0


cdef int lay_tiles(Tiles* tiles, const Demand* demand, Arena memory) except -1:
    tiles.down, tiles.across = ceil_div(demand.rows, TILE_ROWS), ceil_div(demand.cols, TILE_COLS)
    cdef Py_ssize_t k, count = tiles.down * tiles.across
    tiles.bounds = <double*>memory.take(count + tiles.down, sizeof(double))
    tiles.row_bounds = tiles.bounds + count
    tiles.states = <uint8_t*>memory.zeros(count, 1)
    tiles.best = <Place*>memory.take(count, sizeof(Place))
    tiles.widest = <int32_t*>memory.zeros(tiles.down, sizeof(int32_t))
    tiles.outline = <int32_t*>memory.take(demand.rows, sizeof(int32_t))
    for k in range(count + tiles.down):
        tiles.bounds[k] = INFINITY
    for k in range(demand.rows):
        tiles.widest[k // TILE_ROWS] = max(tiles.widest[k // TILE_ROWS], demand.widest[k])
    return 0


def place_sites(Buffer weights, double scale, Buffer allowed, disk, Py_ssize_t count, threads):
    """Up to `count` of (row, col, gain, rounded gain), for a `Sphere` or a `Stencil`.

    The weights are finite and not negative, and times `scale` they total under 2^52.
    """
    cdef Arena memory = Arena()
    cdef Layout* layout = <Layout*>memory.zeros(1, sizeof(Layout))
    cdef Demand* demand = &layout.demand
    demand.rows, demand.cols, demand.scale = weights.source.rows, weights.source.cols, scale
    demand.weights = <double*>weights.packed(FLOAT64)
    demand.allowed = <uint8_t*>allowed.packed(BOOL)
    lay_demand(demand, disk, memory)
    lay_tiles(&layout.tiles, demand, memory)
    cdef Py_ssize_t k, size = layout.tiles.down * layout.tiles.across * sizeof(Py_ssize_t)
    layout.wanted, layout.random = count, 1
    layout.first_site = <Py_ssize_t*>memset(memory.take(size, 1), -1, size)
    layout.sites = <Place*>memory.reserve(count, sizeof(Place))
    layout.next_site = <Py_ssize_t*>memory.reserve(count, sizeof(Py_ssize_t))
    layout.unsettled = <Py_ssize_t*>memory.reserve(count, sizeof(Py_ssize_t))
    layout.gains = <double*>memory.reserve(count, sizeof(double))
    layout.is_unsettled = <uint8_t*>memory.zeros(count, 1)
    parallel_for(start_row, demand, demand.rows,
                 thread_count(threads, demand.rows * demand.cols / 50_000.0))
    parallel_for(search, layout, 1, 1)
    parallel_for(rank, layout, 1, 1)
    return [(layout.sites[k].row, layout.sites[k].col, layout.sites[k].gain,
             layout.gains[k] / scale)
            for k in range(layout.count)]
