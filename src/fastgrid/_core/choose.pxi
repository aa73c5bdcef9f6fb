"""The best sites, one after another, with no full-size output.

One run over the tiles keeps the peak of each tile's rows. Those bound everything else, so only a
tile that can hold the next site needs its sums, which come from a bounded cache or are made
again. Sums from a tile only nominate: a direct sum settles each value. NaN marks a cell where no
site may stand.
"""

from libc.math cimport nextafter

from fastgrid._core.grid cimport blank
from fastgrid._core.stencil cimport Sum, direct_sum

cdef double TIE = 1e-12  # sums this close to the maximum, relatively, tie with it
cdef double NEGLIGIBLE = 1e-13  # an error in the maximum that is too small to be worth a look
cdef double LOOK_TERMS = 4  # of direct sums, for each cell of a tile: about the cost of the tile

cdef enum:
    CACHE_CELLS = 1 << 22
    CACHE_DISKS = 100  # the cache holds at least this many disks, so that it follows the radius
    CACHE_PER_SITE = 2048  # cells, for callers who want a great many sites
    FEW_TILES = 12  # with so few, keeping the sums beats making one tile again

cdef struct Cell:
    Py_ssize_t row, col

cdef struct Candidate:
    Cell cell  # row -1 for none
    Sum sum

cdef struct Search:
    Job* job
    Strided allowed
    const Offsets* spacing
    double* peaks  # for each tile, of each row
    double* tops  # for each tile
    double* errors
    double** sums  # for each tile, NULL unless it is cached
    double* cache
    Py_ssize_t* tenants  # the tile in each place of the cache
    Py_ssize_t places, occupied
    Candidate* taken
    Py_ssize_t taken_count, wanted
    double floor
    Candidate leader, answer  # the highest sum, and the first that ties with it


cdef double largest(const double* values, Py_ssize_t count) noexcept nogil:
    """Passing over NaN; -inf if there is nothing else."""
    cdef vector even = splat(-INFINITY), odd = even
    cdef double top = -INFINITY
    cdef Py_ssize_t j
    if count < 2 * LANES:
        for j in range(count):
            top = values[j] if values[j] > top else top
        return top
    for j from 0 <= j < count by 2 * LANES:
        j = min(j, count - 2 * LANES)
        even, odd = vmax(load(values + j), even), vmax(load(values + j + LANES), odd)
    return lane_max(vmax(even, odd))


cdef Py_ssize_t first_from(const double* values, Py_ssize_t start, Py_ssize_t count,
                           double floor) noexcept nogil:
    """The first index from `start` whose value is at least `floor`, or `count`."""
    while start + LANES <= count and not at_least(load(values + start), splat(floor)):
        start += LANES
    while start < count and not values[start] >= floor:
        start += 1
    return start


cdef struct Ranking:
    const Tile* tile
    const Strided* allowed
    double* peaks


cdef void rank_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Ranking* ranking = <Ranking*>job
    cdef const Tile* tile = ranking.tile
    cdef Py_ssize_t row, j, count = tile.box.cols
    cdef const double* cells
    cdef double* sums
    for row in range(band_start(tile.box.rows, band), band_start(tile.box.rows, band + 1)):
        sums = tile.out + row * tile.out_stride
        if ranking.allowed.data != NULL:
            blank(sums, count, cell_at(ranking.allowed, tile.box.top + row, tile.box.left),
                  ranking.allowed.col_stride, False)
        elif tile.survey.missing:
            cells = read_row(&tile.source, tile.box.top + row, tile.box.left, count,
                             tile.rows + worker.slot * tile.row_size)
            for j in range(count):
                sums[j] = sums[j] if cells[j] == cells[j] else NAN
        ranking.peaks[row] = largest(sums, count)


cdef inline bint strike(double* sums, Py_ssize_t count, double peak) noexcept nogil:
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


cdef void exclude(Search* search, Py_ssize_t index, double* sums, Cell site) noexcept nogil:
    """Strike out the part of a tile that is too near a site."""
    cdef Box box = box_of(search.job, index)
    cdef double* peaks = search.peaks + index * search.job.down.step
    cdef Py_ssize_t reach = search.spacing.row_reach, row = site.row - box.top
    cdef Py_ssize_t i, width, begin, end
    cdef double* line
    for i in range(max(row - reach, 0), min(row + reach + 1, box.rows)):
        width = search.spacing.widths[max(i - row, row - i)]
        begin = max(site.col - box.left - width, 0)
        end = min(site.col - box.left + width + 1, box.cols)
        if begin < end:
            line = sums + i * search.job.across.step
            if strike(line + begin, end - begin, peaks[i]):
                peaks[i] = largest(line, box.cols)
    search.tops[index] = largest(peaks, box.rows)


cdef void rank_tile(Search* search, Py_ssize_t index, double* sums, Worker* worker) noexcept nogil:
    cdef Job* job = search.job
    cdef Py_ssize_t k
    cdef Cell site
    cdef Tile tile
    cdef Ranking ranking = Ranking(&tile, &search.allowed, search.peaks + index * job.down.step)
    open_tile(&tile, job, index, worker.slot)
    tile.out, tile.out_stride, tile.peaks = sums, job.across.step, ranking.peaks
    run_tile(job, &tile, worker)
    if search.allowed.data != NULL:
        blank_unseen(&tile, worker)
    if search.allowed.data != NULL or tile.survey.missing or tile.peaks == NULL:
        in_bands(rank_band, &ranking, &tile, worker)
    search.tops[index] = largest(ranking.peaks, tile.box.rows)
    search.errors[index] = tile.error if tile.error == tile.error else INFINITY
    for k in range(search.taken_count):
        site = search.taken[k].cell
        if (tile.box.top - search.spacing.row_reach <= site.row
                < tile.box.top + tile.box.rows + search.spacing.row_reach):
            exclude(search, index, sums, site)


cdef void survey_tile(void* argument, Py_ssize_t turn, Worker* worker) noexcept nogil:
    cdef Search* search = <Search*>argument
    cdef Py_ssize_t index = dealt(search.job, turn)
    cdef double* sums = search.sums[index]
    if sums == NULL:  # the cache is still empty, so it lends each worker a place
        sums = search.cache + worker.slot * tile_cells(search.job)
    rank_tile(search, index, sums, worker)


cdef double* sums_of(Search* search, Py_ssize_t index, Worker* worker) noexcept nogil:
    """A tile's sums. Making them again may lower its peaks, and evicts the least promising."""
    cdef Py_ssize_t k, place = search.occupied
    if search.sums[index] != NULL:
        return search.sums[index]
    if place < search.places:
        search.occupied += 1
    else:
        place = 0
        for k in range(search.places):
            if search.tops[search.tenants[k]] < search.tops[search.tenants[place]]:
                place = k
        search.sums[search.tenants[place]] = NULL
    search.tenants[place] = index
    search.sums[index] = search.cache + place * tile_cells(search.job)
    rank_tile(search, index, search.sums[index], worker)
    return search.sums[index]


cdef Candidate settle(const Search* search, Cell cell) noexcept nogil:
    cdef const Tile* tile = &search.job.blank
    return Candidate(cell, direct_sum(&tile.source, tile.offsets, cell.row, cell.col))


cdef inline double lowered(double floor, double error) noexcept nogil:
    """The least that a tile can show for a cell whose true sum reaches the floor."""
    return floor - min(error, 2 * TOLERANCE * fabs(floor)) if floor < INFINITY else floor


cdef bint nominate(Search* search, Py_ssize_t index, double floor, Cell* cell, Py_ssize_t stop_row,
                   Worker* worker) noexcept nogil:
    """Move on, from `cell` in row order, to a cell of this tile that shows at least `floor`."""
    cdef Box box = box_of(search.job, index)
    cdef const double* peaks = search.peaks + index * search.job.down.step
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
    cdef double looks = 16 + LOOK_TERMS * tile_cells(search.job) / (
        search.job.blank.offsets.area + 64.0
    )
    floor = nextafter(maximum + NEGLIGIBLE * fabs(maximum), INFINITY)
    index = first_from(search.tops, 0, tiles, lowered(floor, INFINITY))
    while index < tiles and looks > 0:
        if search.sums[index] == NULL and interrupted(worker):
            return False
        cell = Cell(-1, 0)
        while looks > 0 and nominate(search, index, lowered(floor, search.errors[index]), &cell,
                                     search.job.blank.source.rows, worker):
            if cell.row != search.leader.cell.row or cell.col != search.leader.cell.col:
                rival = settle(search, cell)
                if rival.sum.value > search.leader.sum.value:
                    search.leader = rival
            cell.col += 1
            looks -= 1
        index = first_from(search.tops, index + 1, tiles, lowered(floor, INFINITY))
    return True


cdef void find_site(Search* search, Worker* worker) noexcept nogil:
    cdef Py_ssize_t tiles = tile_count(search.job)
    cdef Cell cell
    cdef Candidate rival
    search.answer.cell.row = -1
    if not find_leader(search, worker):
        return
    search.answer = search.leader
    cdef double floor = max(tie_floor(search.leader.sum.value), search.floor)
    cdef Py_ssize_t index = first_from(search.tops, 0, tiles, lowered(floor, INFINITY))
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
        index = first_from(search.tops, index + 1, tiles, lowered(floor, INFINITY))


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


cdef class Chooser:
    """The sites of a convolution's window, best first. More than one needs `keep_apart`."""

    cdef Search search
    cdef Convolution convolution
    cdef Grid allowed
    cdef Stencil spacing
    cdef Py_ssize_t count

    def __init__(self, Convolution convolution, Grid allowed=None, Py_ssize_t count=1):
        cdef Search* search = &self.search
        cdef Job* job = &convolution.job
        cdef Py_ssize_t index, tiles = tile_count(job)
        cdef double room = max(<double>CACHE_CELLS, <double>CACHE_DISKS * job.blank.offsets.area,
                               <double>CACHE_PER_SITE * count)
        self.convolution, self.allowed, self.count = convolution, allowed, count
        search.job = job
        if allowed is not None:
            search.allowed = allowed.source.cells

        search.places = <Py_ssize_t>min(room / tile_cells(job), <double>tiles)
        if count == 1 and (tiles > FEW_TILES or job.blank.transform == NULL):
            search.places = 1
        search.places = max(search.places, job.workers)
        search.cache = convolution.doubles(search.places * tile_cells(job) + LINE)
        search.peaks = convolution.doubles(tiles * (job.down.step + 2))
        search.tops = search.peaks + tiles * job.down.step
        search.errors = search.tops + tiles
        search.tenants = <Py_ssize_t*>convolution.memory.take(search.places, sizeof(Py_ssize_t))
        search.sums = <double**>convolution.memory.take(tiles, sizeof(double*))
        for index in range(tiles):
            search.sums[index] = (search.cache + index * tile_cells(job)
                                  if search.places == tiles else NULL)
        convolution.run(survey_tile, search)

    def keep_apart(self, Stencil spacing, taken=()):
        """Set the cells that a site rules out, and the sites, maybe outside, taken already."""
        self.spacing, self.search.spacing = spacing, &spacing.offsets
        self.search.taken = <Candidate*>self.convolution.memory.reserve(
            self.count + len(taken), sizeof(Candidate)
        )
        for row, col in taken:
            take(&self.search, Candidate(Cell(row, col), Sum(0, 0)))

    cdef bint search_on(self, Py_ssize_t more, double floor) except -1:
        cdef Search* search = &self.search
        search.wanted, search.floor = search.taken_count + more, floor
        spread(take_sites, search, 1, 1)
        if search.answer.cell.row >= 0 and not fabs(search.leader.sum.value) < INFINITY:
            raise ValueError("a sum is too large for float64")
        return search.answer.cell.row >= 0

    def choose(self, site_type):
        """Up to `count` sites, as tuples (row, col, sum) of the given type."""
        cdef bint one_more = self.search_on(self.count - 1, -INFINITY)
        cdef Py_ssize_t k
        cdef Candidate site
        cdef list sites = []
        for k in range(self.search.taken_count + one_more):
            site = self.search.taken[k] if k < self.search.taken_count else self.search.answer
            sites.append(tuple.__new__(site_type, (site.cell.row, site.cell.col, site.sum.value)))
        return sites

    def best(self, double floor=-INFINITY):
        """The first cell that ties with the maximum and reaches `floor`, or None if none is left.

        Returns (row, col, sum, sum of magnitudes, maximum).
        """
        if not self.search_on(0, floor):
            return None
        cdef Cell cell = self.search.answer.cell
        cdef Sum total = self.search.answer.sum
        return cell.row, cell.col, total.value, total.magnitude, self.search.leader.sum.value
