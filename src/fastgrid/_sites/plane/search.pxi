"""Take the best sites, one after another, from the index of peaks.

The sums that a tile *shows* have round-off, so they only propose candidates. A direct sum then
gives each candidate its value. A site takes three steps:

1. Sum the cell that shows the most.
2. Sum every cell whose true sum could be higher, allowing for round-off, and keep the highest.
3. Sum the earlier cells that could tie with that one. The rule of ties.pxd picks the site.

On a plateau every cell is a candidate in step 2, so its sums have a budget. When that runs out in
float32, the search gives up. In float64 it goes on with the highest so far, since any cell that
it has passed over is higher by less than the round-off.
"""

from libc.math cimport INFINITY, fabs, isfinite, nextafter

from fastgrid._convolve.on_demand cimport first_from
from fastgrid._convolve.plan cimport Plan, tile_cells
from fastgrid._convolve.stencil cimport Sum, direct_sum
from fastgrid._runtime.threads cimport Worker, interrupted
from fastgrid._sites.ties cimport Cell, comes_first, tie_floor

cdef double NEGLIGIBLE = 1e-13  # A sum that is higher by less, relatively, is not looked for.

# What a direct sum costs, counted in its terms.
cdef double SUM_OVERHEAD = 64
cdef double TERMS_PER_CELL = 4  # that take about as long as one cell of a tile
cdef double SPARE_SUMS = 16  # in any budget

cdef struct Budget:
    # Counted in direct sums.
    double left
    double tile_charge  # for a tile that has left the cache and must be summed again
    bint is_per_site  # whether each site has a fresh budget, rather than all sharing one

cdef struct Summed:
    Cell cell
    Sum sum

cdef struct Site:
    Summed winner
    Summed highest  # whose sum the winner ties with

cdef struct Search:
    Peaks peaks
    Budget budget
    double least_tie  # see `tie_floor`
    bint is_transposed  # whether the grid's rows are the caller's columns
    Site* sites
    Py_ssize_t wanted, found

cdef struct Target:
    # The cells that a step looks for are those whose true sums reach the floor.
    double floor
    double relative_error  # that the step assumes in what tiles show; it may be INFINITY


cdef inline double sums_per_tile(const Plan* plan) noexcept nogil:
    """The number of direct sums that cost as much as a tile."""
    return TERMS_PER_CELL * tile_cells(plan) / (plan.template.offsets.area + SUM_OVERHEAD)


cdef Budget budget_per_site(const Peaks* peaks) noexcept nogil:
    """In float64, each site may spend as much as a tile costs."""
    return Budget(SPARE_SUMS + sums_per_tile(peaks.plan), 0, True)


cdef Budget shared_budget(const Peaks* peaks, Py_ssize_t sites) noexcept nogil:
    """In float32, all the sites may spend one tile's cost, and up to a quarter of every tile's."""
    cdef double per_tile = sums_per_tile(peaks.plan)
    cdef Py_ssize_t tiles = 1 + min(sites, peaks.tiles) // 4
    return Budget(SPARE_SUMS + sites + per_tile * tiles, per_tile / 4, False)


cdef void take_sites(void* job, Py_ssize_t turn, Worker* worker) noexcept nogil:
    """Stop early if no cell is left, the budget is spent, or a sum is too large."""
    cdef Search* search = <Search*>job
    cdef Site site
    while search.found < search.wanted and find_site(search, &site, worker):
        search.sites[search.found] = site
        search.found += 1
        if not isfinite(site.highest.sum.value):
            return
        if search.found < search.wanted:
            if interrupted(worker):
                return
            rule_out_around(&search.peaks, site.winner.cell)


cdef bint find_site(Search* search, Site* site, Worker* worker) noexcept nogil:
    cdef Peaks* peaks = &search.peaks
    cdef Cell cell
    if not find_highest_shown(peaks, &cell, worker):
        return False
    site.highest = sum_at(peaks, cell)

    # A sum's error is small beside the sum itself only if its terms do not cancel. Where they may,
    # only the tile's own bound holds. One huge cell can make that admit every output, so each step
    # runs first on the hopeful assumption, and then again without it, on the budget.
    cdef double hopeful = peaks.engine.relative_error
    cdef bint may_cancel = (peaks.worst.saw_negative
                            and peaks.worst.error > 2 * hopeful * fabs(site.highest.sum.value))
    look_higher(search, &site.highest, hopeful, worker)
    if may_cancel:
        look_higher(search, &site.highest, INFINITY, worker)
    if search.budget.is_per_site:
        search.budget = budget_per_site(peaks)
    if search.budget.left <= 0:
        return False

    cdef double floor = tie_floor(site.highest.sum.value, search.least_tie)
    site.winner = site.highest
    look_earlier(search, &site.winner, Target(floor, hopeful), INFINITY, worker)
    if may_cancel:
        look_earlier(search, &site.winner, Target(floor, INFINITY), search.budget.left, worker)
    return True


cdef inline Summed sum_at(const Peaks* peaks, Cell cell) noexcept nogil:
    cdef const Plan* plan = peaks.plan
    cdef Sum total = direct_sum(&plan.template.source, plan.template.offsets, cell.row, cell.col)
    return Summed(cell, total)


cdef inline double least_shown(Target target, double error) noexcept nogil:
    """The least that a tile with this error can show for a cell that reaches the target."""
    if target.floor == INFINITY:
        return INFINITY
    if target.relative_error < INFINITY:
        error = min(error, 2 * target.relative_error * fabs(target.floor))
    return target.floor - error


cdef inline Py_ssize_t next_tile(const Peaks* peaks, Py_ssize_t start,
                                 Target target) noexcept nogil:
    """The first tile from `start` that may reach the target, or the number of tiles."""
    return first_from(peaks.of_tiles, start, peaks.tiles, least_shown(target, peaks.worst.error))


cdef void look_higher(Search* search, Summed* highest, double relative_error,
                      Worker* worker) noexcept nogil:
    """Take step 2, for as long as the budget lasts."""
    cdef Peaks* peaks = &search.peaks
    cdef Budget* budget = &search.budget
    cdef double floor = highest.sum.value + NEGLIGIBLE * fabs(highest.sum.value)
    cdef Target target = Target(nextafter(floor, INFINITY), relative_error)
    cdef Py_ssize_t tile = next_tile(peaks, 0, target)
    cdef Scan scan
    cdef Summed rival
    while tile < peaks.tiles and budget.left > 0:
        if not is_cached(peaks, tile):
            if interrupted(worker):
                return
            budget.left -= budget.tile_charge
        scan = start_scan(peaks, tile, least_shown(target, peaks.reports[tile].error))
        while budget.left > 0 and find_candidate(peaks, &scan, worker):
            if scan.cell.row != highest.cell.row or scan.cell.col != highest.cell.col:
                rival = sum_at(peaks, scan.cell)
                budget.left -= 1
                if rival.sum.value > highest.sum.value:
                    highest[0] = rival
            scan.cell.col += 1
        tile = next_tile(peaks, tile + 1, target)


cdef void look_earlier(Search* search, Summed* winner, Target target, double sums_left,
                       Worker* worker) noexcept nogil:
    """Take step 3: move the winner to the first cell that reaches the target."""
    cdef Peaks* peaks = &search.peaks
    cdef Py_ssize_t tile = next_tile(peaks, 0, target)
    cdef Scan scan
    cdef Summed rival
    while tile < peaks.tiles:
        if not is_cached(peaks, tile) and interrupted(worker):
            return
        scan = start_scan(peaks, tile, least_shown(target, peaks.reports[tile].error))
        while find_earlier_candidate(search, &scan, winner.cell, worker):
            rival = sum_at(peaks, scan.cell)
            if rival.sum.value >= target.floor:
                winner[0] = rival
            sums_left -= 1
            if sums_left < 0 or interrupted(worker):
                return
            scan.cell.col += 1
        tile = next_tile(peaks, tile + 1, target)


cdef bint find_earlier_candidate(Search* search, Scan* scan, Cell winner,
                                 Worker* worker) noexcept nogil:
    """Like `find_candidate`, but pass over the cells that would lose a tie with the winner."""
    if not search.is_transposed:  # All the rows below the winner would.
        scan.box.rows = min(scan.box.rows, winner.row + 1 - scan.box.top)
    while find_candidate(&search.peaks, scan, worker):
        if comes_first(turned(search, scan.cell), turned(search, winner)):
            return True
        scan.cell = Cell(scan.cell.row + 1, scan.box.left)  # The rest of its row would lose too.
    return False


cdef inline Cell turned(const Search* search, Cell cell) noexcept nogil:
    """Turn a cell of the grid that is searched into the caller's, or back."""
    return Cell(cell.col, cell.row) if search.is_transposed else cell
