"""The best sites, one after another.

A tile's sums have round-off, so they only propose candidates, and a direct sum gives each its
value. On a plateau every cell is a candidate, so the direct sums have a budget. What happens when
it runs out is the `Policy` of each number type.

Needs peaks.pxi (Cell, first_pass_tile, make_cache, next_candidate, Peaks, Site, take); run.pxi
(box_of, Plan, Planner, tile_cells, tile_count).
"""

from libc.math cimport INFINITY, fabs, nextafter

from fastgrid._convolve.scan cimport first_from, largest
from fastgrid._convolve.stencil cimport Stencil, direct_sum, tie_floor
from fastgrid._convolve.tile cimport Tile, TileKernel
from fastgrid._runtime.buffer cimport Buffer
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for

cdef double NEGLIGIBLE = 1e-13  # an error in the maximum that is too small to be worth a sum
cdef double TERMS_PER_CELL = 4  # of direct sums, that cost about as much as a cell of a tile
cdef double SPARE_SUMS = 16  # in any budget

cdef struct Policy:
    TileKernel kernel
    double relative_error  # of a sum whose terms do not cancel; INFINITY for no such bound
    double recompute_cost  # to the budget, of a tile that has left the cache, as a share of a tile
    # Whether the budget holds, asked once for each site after its candidates have been summed.
    bint (*within_budget)(SiteState* search) noexcept nogil

cdef struct SiteState:
    Peaks peaks
    Policy policy
    Py_ssize_t wanted
    double floor
    bint transposed  # the grid's rows are the caller's columns
    double relative_error  # assumed in the pass in hand
    double budget  # direct sums that may yet be spent on finding the highest
    Site highest, answer  # the highest sum, and the first that ties with it


cdef inline double sums_per_tile(const Plan* plan) noexcept nogil:
    """The direct sums that cost as much as a tile."""
    return TERMS_PER_CELL * tile_cells(plan) / (plan.template.offsets.area + 64.0)


cdef Site sum_exactly(const Plan* plan, Cell cell) noexcept nogil:
    cdef const Tile* tile = &plan.template
    return Site(cell, direct_sum(&tile.source, tile.offsets, cell.row, cell.col), cell, 0)


cdef inline double least_shown(const SiteState* search, double floor, double error) noexcept nogil:
    """The least that a tile with this error can show for a cell whose sum reaches the floor."""
    cdef double relative = 2 * search.relative_error * fabs(floor)
    return floor - (relative if relative < error else error) if floor < INFINITY else floor


cdef inline Py_ssize_t next_tile(const SiteState* search, Py_ssize_t start,
                                 double floor) noexcept nogil:
    """The first tile from `start` that may hold a sum of at least `floor`, or the count."""
    return first_from(search.peaks.tile_peaks, start, tile_count(search.peaks.plan),
                      least_shown(search, floor, search.peaks.worst_error))


cdef void look_higher(SiteState* search, Worker* worker) noexcept nogil:
    """Sum the cells where round-off may hide a higher sum, while the budget lasts."""
    cdef Peaks* peaks = &search.peaks
    cdef double maximum = search.highest.sum.value
    cdef double floor = nextafter(maximum + NEGLIGIBLE * fabs(maximum), INFINITY)
    cdef Py_ssize_t index = next_tile(search, 0, floor), rows = peaks.plan.template.source.rows
    cdef Cell cell
    cdef Site other
    while index < tile_count(peaks.plan) and search.budget > 0:
        if peaks.sums[index] == NULL:
            if interrupted(worker):
                return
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


cdef void look_earlier(SiteState* search, double budget, Worker* worker) noexcept nogil:
    """Move the answer to the first cell that ties with the highest sum."""
    cdef Peaks* peaks = &search.peaks
    cdef double floor = max(tie_floor(search.highest.sum.value), search.floor)
    cdef Py_ssize_t index = next_tile(search, 0, floor), rows = peaks.plan.template.source.rows
    cdef Cell cell
    cdef Cell* first = &search.answer.cell
    cdef Site other
    while index < tile_count(peaks.plan):
        if peaks.sums[index] == NULL and interrupted(worker):
            return
        cell = Cell(-1, 0)
        while next_candidate(peaks, index, least_shown(search, floor, peaks.errors[index]), &cell,
                             rows if search.transposed else first.row + 1, worker):
            if (cell.col + (cell.row >= first.row) > first.col if search.transposed
                    else cell.row == first.row and cell.col >= first.col):
                cell = Cell(cell.row + 1, box_of(peaks.plan, index).left)
                continue
            other = sum_exactly(peaks.plan, cell)
            if other.sum.value >= floor:
                search.answer = other
            budget -= 1
            if budget < 0 or interrupted(worker):
                return
            cell.col += 1
        index = next_tile(search, index + 1, floor)


cdef void find_site(SiteState* search, Worker* worker) noexcept nogil:
    cdef Peaks* peaks = &search.peaks
    cdef Py_ssize_t tiles = tile_count(peaks.plan)
    cdef Cell cell = Cell(-1, 0)
    cdef double shown
    search.answer.cell.row = -1
    while True:
        shown = largest(peaks.tile_peaks, tiles)
        if shown == -INFINITY:
            return
        if next_candidate(peaks, first_from(peaks.tile_peaks, 0, tiles, shown), shown, &cell,
                          peaks.plan.template.source.rows, worker):
            break
        if interrupted(worker):
            return
    search.highest = sum_exactly(peaks.plan, cell)

    # Where terms may cancel, only the tile's own error holds. A huge cell can make that admit
    # every output, so it gets a second pass, on a budget.
    cdef bint may_cancel = peaks.signed_tiles and peaks.worst_error > (
        2 * search.policy.relative_error * fabs(search.highest.sum.value)
    )
    search.relative_error = search.policy.relative_error
    look_higher(search, worker)
    if may_cancel:
        search.relative_error = INFINITY
        look_higher(search, worker)
    if not search.policy.within_budget(search):
        return
    search.answer, search.relative_error = search.highest, search.policy.relative_error
    look_earlier(search, INFINITY, worker)
    if may_cancel:
        search.relative_error = INFINITY
        look_earlier(search, search.budget, worker)
    search.answer.highest, search.answer.maximum = search.highest.cell, search.highest.sum.value


cdef void take_sites(void* job, Py_ssize_t turn, Worker* worker) noexcept nogil:
    """Take sites until `wanted` are, and leave the next as the answer."""
    cdef SiteState* search = <SiteState*>job
    find_site(search, worker)
    while (search.peaks.taken_count < search.wanted and search.answer.cell.row >= 0
           and fabs(search.highest.sum.value) < INFINITY and not interrupted(worker)):
        take(&search.peaks, search.answer)
        find_site(search, worker)


cdef class SiteSearch(Planner):
    """Up to `count` sites of a window, best first.

    `spacing` holds the cells that a site rules out, and `taken` the sites, maybe outside the
    window, that are taken already. A site ties with the maximum only if it reaches `floor`.
    If the grid is `transposed`, a tie goes to the first cell in column order.
    """

    cdef SiteState search
    cdef Py_ssize_t given  # sites that were taken already

    def __init__(self, Buffer grid, Stencil stencil, threads, window, Buffer allowed,
                 Py_ssize_t count, Stencil spacing, taken, double floor, bint transposed):
        cdef SiteState* search = &self.search
        cdef Peaks* peaks = &search.peaks
        cdef Py_ssize_t index
        search.policy, search.transposed = self.policy(), transposed
        search.floor, search.wanted = floor, len(taken) + count - 1
        self.prepare(search.policy.kernel, grid, stencil, threads, window, True)
        self.held += (allowed, spacing)
        peaks.plan = &self.plan
        peaks.allowed = &allowed.source if allowed is not None else NULL
        peaks.spacing = &spacing.offsets if spacing is not None else NULL
        peaks.taken = <Site*>self.memory.reserve(search.wanted + 1, sizeof(Site))
        for row, col in taken:
            peaks.taken[peaks.taken_count].cell = Cell(col, row) if transposed else Cell(row, col)
            peaks.taken_count += 1
        self.given = peaks.taken_count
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

    cdef Site* found(self, Py_ssize_t k) noexcept:
        """The sites that the search took, in order, and then NULL."""
        cdef Peaks* peaks = &self.search.peaks
        k += self.given
        if k < peaks.taken_count:
            return &peaks.taken[k]
        if k == peaks.taken_count and self.search.answer.cell.row >= 0:
            return &self.search.answer
        return NULL

    cdef tuple position(self, Cell cell):
        return (cell.col, cell.row) if self.search.transposed else (cell.row, cell.col)

    def sites(self, site_type):
        """What `site_type` makes of each (row, col, sum)."""
        cdef list sites = []
        cdef Site* site
        while (site := self.found(len(sites))) != NULL:
            sites.append(site_type(*self.position(site.cell), site.sum.value))
        return sites

    def details(self):
        """For each site: its sum of magnitudes, and the highest sum and its (row, col)."""
        cdef list details = []
        cdef Site* site
        while (site := self.found(len(details))) != NULL:
            details.append((site.sum.magnitude, site.maximum, self.position(site.highest)))
        return details
