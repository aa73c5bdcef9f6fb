"""The best sites, one after another.

A tile's sums have round-off, so they only propose candidates, and a direct sum gives each its
value. On a plateau every cell is a candidate, so the direct sums have a budget. What happens when
it runs out is the `Policy` of each number type.

Needs peaks.pxi (Cell, first_from, first_pass_tile, largest, make_cache, next_candidate, Peaks,
Site, take); run.pxi (Plan, Planner, tile_cells, tile_count).
"""

from libc.math cimport INFINITY, fabs, nextafter

from fastgrid._convolve.stencil cimport Stencil, Sum, direct_sum
from fastgrid._convolve.tile cimport Tile, TileKernel
from fastgrid._runtime.buffer cimport Buffer
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for

cdef double TIE = 1e-12  # sums this close to the maximum, relatively, tie with it
cdef double NEGLIGIBLE = 1e-13  # an error in the maximum that is too small to be worth a sum
cdef double TERMS_PER_CELL = 4  # of direct sums, that cost about as much as a cell of a tile
cdef double SPARE_SUMS = 16  # in any budget

cdef struct Policy:
    TileKernel kernel
    double relative_error  # of any sum that the kernel gives; INFINITY if there is no such bound
    double recompute_cost  # to the budget, of a tile that has left the cache, as a share of a tile
    # Whether the budget holds, asked once for each site after its candidates have been summed.
    bint (*within_budget)(SiteState* search) noexcept nogil

cdef struct SiteState:
    Peaks peaks
    Policy policy
    Py_ssize_t wanted
    double floor
    double budget  # direct sums that may yet be spent on finding the highest
    Site highest, answer  # the highest sum, and the first that ties with it


cdef inline double sums_per_tile(const Plan* plan) noexcept nogil:
    """The direct sums that cost as much as a tile."""
    return TERMS_PER_CELL * tile_cells(plan) / (plan.template.offsets.area + 64.0)


cdef Site sum_exactly(const Plan* plan, Cell cell) noexcept nogil:
    cdef const Tile* tile = &plan.template
    return Site(cell, direct_sum(&tile.source, tile.offsets, cell.row, cell.col))


cdef inline double least_shown(const SiteState* search, double floor, double error) noexcept nogil:
    """The least that a tile with this error can show for a cell whose sum reaches the floor."""
    cdef double relative = 2 * search.policy.relative_error * fabs(floor)
    return floor - (relative if relative < error else error) if floor < INFINITY else floor


cdef inline Py_ssize_t next_tile(const SiteState* search, Py_ssize_t start,
                                 double floor) noexcept nogil:
    """The first tile from `start` that may hold a sum of at least `floor`, or the count."""
    return first_from(search.peaks.tile_peaks, start, tile_count(search.peaks.plan),
                      least_shown(search, floor, search.peaks.worst_error))


cdef bint find_highest(SiteState* search, Worker* worker) noexcept nogil:
    cdef Peaks* peaks = &search.peaks
    cdef Py_ssize_t index, tiles = tile_count(peaks.plan), rows = peaks.plan.template.source.rows
    cdef double shown, maximum, floor
    cdef Cell cell = Cell(-1, 0)
    cdef Site other
    while True:
        shown = largest(peaks.tile_peaks, tiles)
        if shown == -INFINITY:
            return False
        index = first_from(peaks.tile_peaks, 0, tiles, shown)
        if next_candidate(peaks, index, shown, &cell, rows, worker):
            break
        if interrupted(worker):
            return False
    search.highest = sum_exactly(peaks.plan, cell)
    maximum = search.highest.sum.value

    # Round-off may hide a higher sum.
    floor = nextafter(maximum + NEGLIGIBLE * fabs(maximum), INFINITY)
    index = next_tile(search, 0, floor)
    while index < tiles and search.budget > 0:
        if peaks.sums[index] == NULL:
            if interrupted(worker):
                return False
            search.budget -= search.policy.recompute_cost * sums_per_tile(peaks.plan)
        cell = Cell(-1, 0)
        while search.budget > 0 and next_candidate(
            peaks, index, least_shown(search, floor, peaks.errors[index]), &cell, rows, worker
        ):
            if cell.row != search.highest.cell.row or cell.col != search.highest.cell.col:
                other = sum_exactly(peaks.plan, cell)
                search.budget -= 1
                if other.sum.value > search.highest.sum.value:
                    search.highest = other
            cell.col += 1
        index = next_tile(search, index + 1, floor)
    return search.policy.within_budget(search)


cdef void find_site(SiteState* search, Worker* worker) noexcept nogil:
    cdef Peaks* peaks = &search.peaks
    cdef Cell cell
    cdef Site other
    search.answer.cell.row = -1
    if not find_highest(search, worker):
        return
    search.answer = search.highest
    cdef double floor = max(tie_floor(search.highest.sum.value), search.floor)
    cdef Py_ssize_t index = next_tile(search, 0, floor)
    while index < tile_count(peaks.plan):
        if peaks.sums[index] == NULL and interrupted(worker):
            return
        cell = Cell(-1, 0)
        while next_candidate(peaks, index, least_shown(search, floor, peaks.errors[index]), &cell,
                             search.answer.cell.row + 1, worker):
            if cell.row == search.answer.cell.row and cell.col >= search.answer.cell.col:
                break
            other = sum_exactly(peaks.plan, cell)
            if other.sum.value >= floor:
                search.answer = other
                break
            if interrupted(worker):
                return
            cell.col += 1
        index = next_tile(search, index + 1, floor)


cdef void take_sites(void* job, Py_ssize_t turn, Worker* worker) noexcept nogil:
    """Take sites until `wanted` are, and leave the next as the answer."""
    cdef SiteState* search = <SiteState*>job
    find_site(search, worker)
    while (search.peaks.taken_count < search.wanted and search.answer.cell.row >= 0
           and fabs(search.highest.sum.value) < INFINITY and not interrupted(worker)):
        take(&search.peaks, search.answer)
        find_site(search, worker)


cpdef double tie_floor(double maximum) noexcept nogil:
    """The least sum that ties with a maximum."""
    return maximum - TIE * fabs(maximum)


cdef class SiteSearch(Planner):
    """Up to `count` sites of a window, best first.

    `spacing` holds the cells that a site rules out, and `taken` the sites, maybe outside the
    window, that are taken already. A site ties with the maximum only if it reaches `floor`.
    """

    cdef SiteState search

    def __init__(self, Buffer grid, Stencil stencil, threads, window, Buffer allowed,
                 Py_ssize_t count, Stencil spacing, taken, double floor):
        cdef SiteState* search = &self.search
        cdef Peaks* peaks = &search.peaks
        cdef Py_ssize_t index
        search.policy = self.policy()
        search.floor, search.wanted = floor, len(taken) + count - 1
        self.prepare(search.policy.kernel, grid, stencil, threads, window, True)
        self.held += (allowed, spacing)
        peaks.plan = &self.plan
        peaks.allowed = &allowed.source if allowed is not None else NULL
        peaks.spacing = &spacing.offsets if spacing is not None else NULL
        peaks.taken = <Site*>self.memory.reserve(search.wanted + 1, sizeof(Site))
        for row, col in taken:
            peaks.taken[peaks.taken_count].cell = Cell(row, col)
            peaks.taken_count += 1
        make_cache(peaks, self, count)
        self.run(first_pass_tile, peaks)
        for index in range(tile_count(&self.plan)):
            peaks.worst_error = max(peaks.worst_error, peaks.errors[index])

        search.budget = self.first_budget(count)
        if search.budget <= 0:
            return
        if self.plan.template.transform != NULL:  # from here on, tiles come one at a time
            self.plan.template.workers *= self.plan.workers
        parallel_for(take_sites, search, 1, 1)
        if search.answer.cell.row >= 0 and not fabs(search.highest.sum.value) < INFINITY:
            raise ValueError("a sum is too large for float64")

    cdef Policy policy(self):
        raise NotImplementedError

    cdef double first_budget(self, Py_ssize_t count) except -1:
        """The budget, once every tile has been summed; 0 to give up."""
        raise NotImplementedError

    @property
    def gave_up(self):
        return self.search.budget <= 0

    def sites(self, site_type):
        """Tuples (row, col, sum) of the given type, for a search that began with none taken."""
        cdef Py_ssize_t k
        cdef Site site
        cdef list sites = []
        cdef const Peaks* peaks = &self.search.peaks
        for k in range(peaks.taken_count + (self.search.answer.cell.row >= 0)):
            site = peaks.taken[k] if k < peaks.taken_count else self.search.answer
            sites.append(site_type(site.cell.row, site.cell.col, site.sum.value))
        return sites

    def last(self):
        """The last site's (row, col, sum, sum of magnitudes, maximum); None if none was left."""
        cdef Cell cell = self.search.answer.cell
        cdef Sum total = self.search.answer.sum
        if cell.row < 0:
            return None
        return cell.row, cell.col, total.value, total.magnitude, self.search.highest.sum.value
