"""The best sites, one after another, with no full-size output.

One run over the tiles keeps the peak of each tile's rows. Those bound everything else, so only a
tile that can hold the next site needs its sums, which come from a bounded cache or are made
again. Sums from a tile only nominate: a direct sum settles each value. NaN marks a cell where no
site may stand.
"""

from libc.math cimport nextafter

from fastgrid._core.stencil cimport Sum, direct_sum

cdef double TIE = 1e-12  # sums this close to the maximum, relatively, tie with it
cdef double NEGLIGIBLE = 1e-13  # an error in the maximum that is too small to be worth a look
cdef double LOOK_TERMS = 4  # of direct sums, for each cell of a tile: about the cost of the tile

cdef enum:
    SPARE_LOOKS = 16
    CACHE_BYTES = 24 << 20
    CACHE_DISKS = 100  # the cache holds at least this many disks, so that it follows the radius
    CACHE_PER_SITE = 2048  # cells, for callers who want a great many sites

cdef struct Cell:
    Py_ssize_t row, col

cdef struct Candidate:
    Cell cell  # row -1 for none
    Sum sum

cdef struct Search:
    Job* job
    const Source* allowed  # NULL for the cells with data
    const Offsets* spacing
    scalar* peaks  # for each tile, of each row
    scalar* tops  # for each tile
    double* errors
    double worst_error
    scalar** sums  # for each tile, NULL unless it is cached
    scalar* cache
    Py_ssize_t* tenants  # the tile in each place of the cache, or -1
    Py_ssize_t places
    Candidate* taken
    Py_ssize_t taken_count, wanted
    double floor
    double looks  # direct sums that may yet be spent on rivals of the leader
    Candidate leader, answer  # the highest sum, and the first that ties with it


cdef scalar largest(const scalar* values, Py_ssize_t count) noexcept nogil:
    """Passing over NaN; -inf if there is nothing else."""
    cdef vector even = splat(-INFINITY), odd = even
    cdef scalar top = -INFINITY
    cdef Py_ssize_t j
    if count < 2 * LANES:
        for j in range(count):
            top = values[j] if values[j] > top else top
        return top
    for j from 0 <= j < count by 2 * LANES:
        j = min(j, count - 2 * LANES)
        even, odd = vmax(load(values + j), even), vmax(load(values + j + LANES), odd)
    return lane_max(vmax(even, odd))


cdef Py_ssize_t first_from(const scalar* values, Py_ssize_t start, Py_ssize_t count,
                           scalar floor) noexcept nogil:
    """The first index from `start` whose value is at least `floor`, or `count`."""
    while start + LANES <= count and not at_least(load(values + start), splat(floor)):
        start += LANES
    while start < count and not values[start] >= floor:
        start += 1
    return start


cdef struct Ranking:
    const Tile* tile
    const Source* allowed
    scalar* peaks


cdef void rank_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Ranking* ranking = <Ranking*>job
    cdef const Tile* tile = ranking.tile
    cdef Py_ssize_t row, j, count = tile.box.cols
    cdef const double* cells
    cdef scalar* sums
    for row in range(band_start(tile.box.rows, band), band_start(tile.box.rows, band + 1)):
        sums = tile.out + row * tile.out_stride
        if ranking.allowed != NULL:
            cells = read_row(ranking.allowed, tile.box.top + row, tile.box.left, count,
                             scratch_row(tile, worker))
            for j in range(count):
                sums[j] = sums[j] if cells[j] else NAN
        elif tile.survey.missing:
            cells = read_row(&tile.source, tile.box.top + row, tile.box.left, count,
                             scratch_row(tile, worker))
            for j in range(count):
                sums[j] = sums[j] if cells[j] == cells[j] else NAN
        ranking.peaks[row] = largest(sums, count)


cdef inline bint strike(scalar* sums, Py_ssize_t count, double peak) noexcept nogil:
    """Turn sums to NaN, and tell whether the peak was among them."""
    cdef Py_ssize_t j, whole = count - count % LANES
    cdef unsigned found = 0
    for j from 0 <= j < whole by LANES:
        found |= at_least(load(sums + j), splat(peak))
        store(sums + j, splat(NAN))
    if whole < count:  # the cache has room for a vector past its end
        found |= at_least(load(sums + whole), splat(peak)) & ((1 << count - whole) - 1)
        store_first(sums + whole, splat(NAN), count - whole)
    return found


cdef void exclude(Search* search, Py_ssize_t index, scalar* sums, Cell site) noexcept nogil:
    """Strike out the part of a tile that is too near a site."""
    cdef Box box = box_of(search.job, index)
    cdef scalar* peaks = search.peaks + index * search.job.down.step
    cdef Py_ssize_t reach = search.spacing.row_reach, row = site.row - box.top
    cdef Py_ssize_t i, width, begin, end
    cdef scalar* line
    for i in range(max(row - reach, 0), min(row + reach + 1, box.rows)):
        width = search.spacing.widths[max(i - row, row - i)]
        begin = max(site.col - box.left - width, 0)
        end = min(site.col - box.left + width + 1, box.cols)
        if begin < end:
            line = sums + i * search.job.across.step
            if strike(line + begin, end - begin, peaks[i]):
                peaks[i] = largest(line, box.cols)
    search.tops[index] = largest(peaks, box.rows)


cdef void rank_tile(Search* search, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Job* job = search.job
    cdef scalar* sums = search.sums[index]
    cdef Py_ssize_t k
    cdef Cell site
    cdef Tile tile
    cdef Ranking ranking = Ranking(&tile, search.allowed, search.peaks + index * job.down.step)
    open_tile(&tile, job, index, worker.slot)
    tile.out, tile.out_stride, tile.peaks = sums, job.across.step, ranking.peaks
    run_tile(job, &tile, worker)
    if search.allowed != NULL:
        blank_unseen(&tile, worker)
    if search.allowed != NULL or tile.survey.missing or tile.peaks == NULL:
        in_bands(rank_band, &ranking, &tile, worker)
    search.tops[index] = largest(ranking.peaks, tile.box.rows)
    search.errors[index] = tile.error if tile.error == tile.error else INFINITY
    for k in range(search.taken_count):
        site = search.taken[k].cell
        if (tile.box.top - search.spacing.row_reach <= site.row
                < tile.box.top + tile.box.rows + search.spacing.row_reach):
            exclude(search, index, sums, site)


cdef void make_room(Search* search, Py_ssize_t index, int slot, int slots) noexcept nogil:
    """Give a tile an empty place, or the least promising tile's, among one worker's places."""
    cdef Py_ssize_t k, place = slot
    for k from slot <= k < search.places by slots:
        if search.tenants[k] < 0:
            place = k
            break
        if search.tops[search.tenants[k]] < search.tops[search.tenants[place]]:
            place = k
    else:
        search.sums[search.tenants[place]] = NULL
    search.tenants[place] = index
    search.sums[index] = search.cache + place * tile_cells(search.job)


cdef void survey_tile(void* argument, Py_ssize_t turn, Worker* worker) noexcept nogil:
    cdef Search* search = <Search*>argument
    cdef Py_ssize_t index = dealt(search.job, turn)
    if search.sums[index] == NULL:
        make_room(search, index, worker.slot, search.job.workers)
    rank_tile(search, index, worker)


cdef scalar* sums_of(Search* search, Py_ssize_t index, Worker* worker) noexcept nogil:
    """A tile's sums. Making them again may lower its peaks."""
    if search.sums[index] == NULL:
        make_room(search, index, 0, 1)
        rank_tile(search, index, worker)
    return search.sums[index]


cdef inline double tile_looks(const Job* job) noexcept nogil:
    """The direct sums that cost as much as a tile."""
    return LOOK_TERMS * tile_cells(job) / (job.blank.offsets.area + 64.0)


cdef Candidate settle(const Search* search, Cell cell) noexcept nogil:
    cdef const Tile* tile = &search.job.blank
    return Candidate(cell, direct_sum(&tile.source, tile.offsets, cell.row, cell.col))


cdef inline double lowered(double floor, double error) noexcept nogil:
    """The least that a tile can show for a cell whose true sum reaches the floor."""
    if not SINGLE:
        error = min(error, 2 * TOLERANCE * fabs(floor))
    return floor - error if floor < INFINITY else floor


cdef bint nominate(Search* search, Py_ssize_t index, double floor, Cell* cell, Py_ssize_t stop_row,
                   Worker* worker) noexcept nogil:
    """Move on, from `cell` in row order, to a cell of this tile that shows at least `floor`."""
    cdef Box box = box_of(search.job, index)
    cdef const scalar* peaks = search.peaks + index * search.job.down.step
    cdef Py_ssize_t col, row = max(cell.row - box.top, 0), rows = min(box.rows, stop_row - box.top)
    while True:
        row = first_from(peaks, row, rows, floor)
        if row >= rows:
            return False
        col = first_from(sums_of(search, index, worker) + row * search.job.across.step,
                         cell.col - box.left if box.top + row == cell.row else 0, box.cols, floor)
        if col < box.cols:
            cell[0] = Cell(box.top + row, box.left + col)
            return True
        row += 1


cdef bint find_leader(Search* search, Worker* worker) noexcept nogil:
    cdef Py_ssize_t index, tiles = tile_count(search.job)
    cdef double shown, maximum, floor
    cdef Cell cell = Cell(-1, 0)
    cdef Candidate rival
    while True:
        shown = largest(search.tops, tiles)
        if shown == -INFINITY:
            return False
        index = first_from(search.tops, 0, tiles, shown)
        if nominate(search, index, shown, &cell, search.job.blank.source.rows, worker):
            break
        if interrupted(worker):
            return False
    search.leader = settle(search, cell)
    maximum = search.leader.sum.value

    # Round-off may hide a higher sum. On a plateau every cell may, so the look is cut short.
    if not SINGLE:
        search.looks = SPARE_LOOKS + tile_looks(search.job)
    floor = nextafter(maximum + NEGLIGIBLE * fabs(maximum), INFINITY)
    index = first_from(search.tops, 0, tiles, lowered(floor, search.worst_error))
    while index < tiles and search.looks > 0:
        if search.sums[index] == NULL:
            if interrupted(worker):
                return False
            if SINGLE:
                search.looks -= tile_looks(search.job) / 4
        cell = Cell(-1, 0)
        while search.looks > 0 and nominate(search, index, lowered(floor, search.errors[index]),
                                            &cell, search.job.blank.source.rows, worker):
            if cell.row != search.leader.cell.row or cell.col != search.leader.cell.col:
                rival = settle(search, cell)
                search.looks -= 1
                if rival.sum.value > search.leader.sum.value:
                    search.leader = rival
            cell.col += 1
        index = first_from(search.tops, index + 1, tiles, lowered(floor, search.worst_error))
    return search.looks > 0 or not SINGLE


cdef void find_site(Search* search, Worker* worker) noexcept nogil:
    cdef Py_ssize_t tiles = tile_count(search.job)
    cdef Cell cell
    cdef Candidate rival
    search.answer.cell.row = -1
    if not find_leader(search, worker):
        return
    search.answer = search.leader
    cdef double floor = max(tie_floor(search.leader.sum.value), search.floor)
    cdef Py_ssize_t index = first_from(search.tops, 0, tiles, lowered(floor, search.worst_error))
    while index < tiles:
        if search.sums[index] == NULL and interrupted(worker):
            return
        cell = Cell(-1, 0)
        while nominate(search, index, lowered(floor, search.errors[index]), &cell,
                       search.answer.cell.row + 1, worker):
            if cell.row == search.answer.cell.row and cell.col >= search.answer.cell.col:
                break
            rival = settle(search, cell)
            if rival.sum.value >= floor:
                search.answer = rival
                break
            if interrupted(worker):
                return
            cell.col += 1
        index = first_from(search.tops, index + 1, tiles, lowered(floor, search.worst_error))


cdef void take(Search* search, Candidate site) noexcept nogil:
    """Rule out the cells too near a site. A tile out of the cache learns of it when it returns."""
    cdef const Job* job = search.job
    cdef Py_ssize_t top = site.cell.row - job.window.top - search.spacing.row_reach
    cdef Py_ssize_t left = site.cell.col - job.window.left - search.spacing.col_reach
    cdef Py_ssize_t bottom = min(top + 2 * search.spacing.row_reach + 1, job.window.rows)
    cdef Py_ssize_t right = min(left + 2 * search.spacing.col_reach + 1, job.window.cols)
    cdef Py_ssize_t i, j, index
    search.taken[search.taken_count] = site
    search.taken_count += 1
    for i in range(max(top, 0) // job.down.step, ceil_div(bottom, job.down.step)):
        for j in range(max(left, 0) // job.across.step, ceil_div(right, job.across.step)):
            index = i * job.across.tiles + j
            if search.sums[index] != NULL:
                exclude(search, index, search.sums[index], site.cell)


cdef void take_sites(void* argument, Py_ssize_t turn, Worker* worker) noexcept nogil:
    """Take sites until `wanted` are, and leave the next as the answer."""
    cdef Search* search = <Search*>argument
    find_site(search, worker)
    while (search.taken_count < search.wanted and search.answer.cell.row >= 0
           and fabs(search.leader.sum.value) < INFINITY and not interrupted(worker)):
        take(search, search.answer)
        find_site(search, worker)


cpdef double tie_floor(double maximum) noexcept nogil:
    """The least sum that ties with a maximum."""
    return maximum - TIE * fabs(maximum)


cdef class Chooser(Tiling):
    """Up to `count` sites of a window, best first.

    `spacing` holds the cells that a site rules out, and `taken` the sites, maybe outside the
    window, that are taken already. A site ties with the maximum only if it reaches `floor`.
    """

    cdef Search search

    def __init__(self, Buffer grid, Stencil stencil, threads, window, Buffer allowed,
                 Py_ssize_t count,
                 Stencil spacing, taken, double floor):
        cdef Search* search = &self.search
        self.plan(grid, stencil, threads, window, True)
        self.held += (allowed, spacing)
        search.job, search.floor, search.wanted = &self.job, floor, len(taken) + count - 1
        search.allowed = &allowed.source if allowed is not None else NULL
        search.spacing = &spacing.offsets if spacing is not None else NULL
        search.taken = <Candidate*>self.memory.reserve(search.wanted + 1, sizeof(Candidate))
        for row, col in taken:
            search.taken[search.taken_count].cell = Cell(row, col)
            search.taken_count += 1
        self.make_cache(count)
        self.run(survey_tile, search)

        cdef Py_ssize_t index
        for index in range(tile_count(&self.job)):
            search.worst_error = max(search.worst_error, search.errors[index])
        if SINGLE and search.worst_error == INFINITY:
            return
        # A screen has this many looks in all: at most a tile and a quarter of the survey.
        search.looks = (SPARE_LOOKS + count
                        + tile_looks(&self.job) * (1 + min(count, tile_count(&self.job)) // 4))
        if self.job.blank.transform != NULL:  # from here on, tiles come one at a time
            self.job.blank.workers *= self.job.workers
        parallel_for(take_sites, search, 1, 1)
        if search.answer.cell.row >= 0 and not fabs(search.leader.sum.value) < INFINITY:
            raise ValueError("a sum is too large for float64")

    cdef int make_cache(self, Py_ssize_t count) except -1:
        cdef Search* search = &self.search
        cdef Py_ssize_t k, tiles = tile_count(&self.job), cells = tile_cells(&self.job)
        cdef double room = max(<double>CACHE_BYTES / sizeof(scalar), <double>CACHE_PER_SITE * count,
                               <double>CACHE_DISKS * self.job.blank.offsets.area)
        # Each worker needs a place for the tile in hand, and one for its best so far.
        search.places = <Py_ssize_t>min(max(room / cells if count > 1 else 0,
                                            2.0 * self.job.workers), <double>tiles)
        search.cache = self.scalars(search.places * cells + LINE)
        search.peaks = self.scalars(tiles * (self.job.down.step + 1))
        search.tops = search.peaks + tiles * self.job.down.step
        search.errors = <double*>self.memory.take(tiles, sizeof(double))
        search.tenants = <Py_ssize_t*>self.memory.take(search.places, sizeof(Py_ssize_t))
        search.sums = <scalar**>self.memory.take(tiles, sizeof(scalar*))
        for k in range(search.places):
            search.tenants[k] = -1
        for k in range(tiles):
            search.sums[k] = search.cache + k * cells if search.places == tiles else NULL
        return 0

    @property
    def gave_up(self):
        return SINGLE and self.search.looks <= 0

    def sites(self, site_type):
        """Tuples (row, col, sum) of the given type, for a search that began with none taken."""
        cdef Py_ssize_t k
        cdef Candidate site
        cdef list sites = []
        for k in range(self.search.taken_count + (self.search.answer.cell.row >= 0)):
            site = self.search.taken[k] if k < self.search.taken_count else self.search.answer
            sites.append(tuple.__new__(site_type, (site.cell.row, site.cell.col, site.sum.value)))
        return sites

    def last(self):
        """The last site's (row, col, sum, sum of magnitudes, maximum); None if none was left."""
        cdef Cell cell = self.search.answer.cell
        cdef Sum total = self.search.answer.sum
        if cell.row < 0:
            return None
        return cell.row, cell.col, total.value, total.magnitude, self.search.leader.sum.value
