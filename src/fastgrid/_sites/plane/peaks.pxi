"""An index of the highest sums, which needs no full-size array.

It keeps the peak, or largest sum, of each tile and of each of its rows. So only a tile that may
hold the next site needs its sums. They come from a cache of bounded size, or are computed again.
A sum is NaN where no site may stand.
"""

from libc.math cimport INFINITY

from fastgrid._convolve.on_demand cimport (
    Engine,
    Scalars,
    TileReport,
    TileRequest,
    blank,
    first_from,
    largest,
    set_value,
    skip,
    value_at,
)
from fastgrid._convolve.plan cimport Plan, tile_cells, tile_for_turn
from fastgrid._convolve.stencil cimport Offsets
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport Box, Source, Tiling, tile_at, tile_count
from fastgrid._runtime.simd cimport MAX_LANES, ceil_div
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for
from fastgrid._sites.ties cimport Cell

cdef enum:
    # The cache has the largest of these sizes.
    CACHE_BYTES = 24 << 20
    CACHE_DISKS = 100  # so that it follows the radius
    CACHE_CELLS_PER_SITE = 2048  # for callers who want a great many sites

    NONE = -1  # in place of the index of a tile, or of a place in the cache

cdef struct Cache:
    Py_ssize_t size  # places, each for the sums of one tile
    Scalars sums
    Py_ssize_t* tile_in  # for each place
    Py_ssize_t* place_of  # for each tile

cdef struct Peaks:
    const Engine* engine
    Plan* plan
    Py_ssize_t tiles
    Scalars of_tiles
    Scalars of_rows  # for each tile in turn
    TileReport* reports  # for each tile
    TileReport worst  # of them all
    Cache cache

    # Where a site may stand: on an allowed cell, and not within the spacing of one that is taken.
    const Source* allowed  # or NULL for the cells with data
    const Offsets* spacing
    Cell* taken
    Py_ssize_t taken_count

cdef struct Scan:
    # A walk in row order through one tile's candidates: the cells whose sums reach a floor.
    Py_ssize_t tile
    Box box
    double floor
    Cell cell  # how far it has come


cdef int allocate_peaks(Peaks* peaks, const Engine* engine, Py_ssize_t sites,
                        Arena memory) except -1:
    """Make room for an index from which so many sites will be taken."""
    cdef Plan* plan = engine.plan
    peaks.engine = engine
    peaks.plan = plan
    peaks.tiles = tile_count(plan.tiles)
    peaks.of_tiles = new_scalars(engine, peaks.tiles, memory)
    peaks.of_rows = new_scalars(engine, peaks.tiles * plan.tiles.rows, memory)
    peaks.reports = <TileReport*>memory.take(peaks.tiles, sizeof(TileReport))

    cdef Cache* cache = &peaks.cache
    cdef Py_ssize_t k
    cache.size = cache_size(peaks, sites)
    cache.sums = new_scalars(engine, cache.size * tile_cells(plan), memory)
    cache.tile_in = <Py_ssize_t*>memory.take(cache.size, sizeof(Py_ssize_t))
    cache.place_of = <Py_ssize_t*>memory.take(peaks.tiles, sizeof(Py_ssize_t))
    if cache.size == peaks.tiles:
        for k in range(peaks.tiles):
            cache.tile_in[k] = cache.place_of[k] = k
    else:
        for k in range(cache.size):
            cache.tile_in[k] = NONE
        for k in range(peaks.tiles):
            cache.place_of[k] = NONE
    return 0


cdef Scalars new_scalars(const Engine* engine, Py_ssize_t count, Arena memory) except *:
    return Scalars(engine, <char*>memory.take(count + MAX_LANES, engine.scalar_size))


cdef Py_ssize_t cache_size(const Peaks* peaks, Py_ssize_t sites) noexcept:
    # Each worker needs a place for the tile in hand, and one for its best so far.
    cdef double size = 2 * peaks.plan.workers
    cdef double cells
    if sites > 1:
        cells = max(<double>CACHE_BYTES / peaks.engine.scalar_size,
                    <double>CACHE_DISKS * peaks.plan.template.offsets.area,
                    <double>CACHE_CELLS_PER_SITE * sites)
        size = max(size, cells / tile_cells(peaks.plan))
    return <Py_ssize_t>min(size, <double>peaks.tiles)


cdef inline bint is_cached(const Peaks* peaks, Py_ssize_t tile) noexcept nogil:
    return peaks.cache.place_of[tile] != NONE


cdef inline Scalars cached_sums(const Peaks* peaks, Py_ssize_t tile) noexcept nogil:
    """A tile's sums, in rows as long as a whole tile's."""
    return skip(peaks.cache.sums, peaks.cache.place_of[tile] * tile_cells(peaks.plan))


cdef inline Scalars row_peaks_of(const Peaks* peaks, Py_ssize_t tile) noexcept nogil:
    return skip(peaks.of_rows, tile * peaks.plan.tiles.rows)


cdef int find_peaks(Peaks* peaks) except -1:
    """Sum every tile once."""
    cdef Py_ssize_t tile
    parallel_for(take_turn, peaks, peaks.tiles, peaks.plan.workers)
    peaks.worst = TileReport(0, False)
    for tile in range(peaks.tiles):
        peaks.worst.error = max(peaks.worst.error, peaks.reports[tile].error)
        peaks.worst.saw_negative |= peaks.reports[tile].saw_negative
    return 0


cdef void take_turn(void* job, Py_ssize_t turn, Worker* worker) noexcept nogil:
    cdef Peaks* peaks = <Peaks*>job
    cdef Py_ssize_t tile = tile_for_turn(peaks.plan, turn)
    if not is_cached(peaks, tile):
        give_place(peaks, tile, cheapest_place(peaks, worker.slot, peaks.plan.workers))
    sum_into_cache(peaks, tile, worker)


cdef Py_ssize_t cheapest_place(const Peaks* peaks, int slot, int workers) noexcept nogil:
    """An empty place, or else that of the tile with the lowest peak. The workers divide the places
    between them, so that they need no lock."""
    cdef const Py_ssize_t* tile_in = peaks.cache.tile_in
    cdef Py_ssize_t place, cheapest = slot
    for place from slot <= place < peaks.cache.size by workers:
        if tile_in[place] == NONE:
            return place
        if value_at(peaks.of_tiles, tile_in[place]) < value_at(peaks.of_tiles, tile_in[cheapest]):
            cheapest = place
    return cheapest


cdef void give_place(Peaks* peaks, Py_ssize_t tile, Py_ssize_t place) noexcept nogil:
    cdef Cache* cache = &peaks.cache
    if cache.tile_in[place] != NONE:
        cache.place_of[cache.tile_in[place]] = NONE
    cache.tile_in[place] = tile
    cache.place_of[tile] = place


cdef void sum_into_cache(Peaks* peaks, Py_ssize_t tile, Worker* worker) noexcept nogil:
    """Compute a tile's sums and peaks, leaving out what the sites so far have ruled out."""
    cdef Box box = tile_at(peaks.plan.tiles, tile)
    cdef Scalars row_peaks = row_peaks_of(peaks, tile)
    cdef TileRequest request = TileRequest(tile, peaks.allowed, cached_sums(peaks, tile).data,
                                           row_peaks.data)
    peaks.reports[tile] = peaks.engine.sum_tile(peaks.plan, request, worker)
    set_value(peaks.of_tiles, tile, largest(row_peaks, box.rows))

    cdef Py_ssize_t k, reach
    for k in range(peaks.taken_count):
        reach = peaks.spacing.row_reach
        if box.top - reach <= peaks.taken[k].row < box.top + box.rows + reach:
            blank_around(peaks, tile, peaks.taken[k])


cdef void rule_out_around(Peaks* peaks, Cell site) noexcept nogil:
    """Take a site. A tile that is not cached keeps its old peaks until it is summed again."""
    peaks.taken[peaks.taken_count] = site
    peaks.taken_count += 1

    # The box around the site's spacing, counted from the window's corner.
    cdef Tiling tiles = peaks.plan.tiles
    cdef Py_ssize_t row = site.row - tiles.area.top, col = site.col - tiles.area.left
    cdef Py_ssize_t top = max(row - peaks.spacing.row_reach, 0)
    cdef Py_ssize_t left = max(col - peaks.spacing.col_reach, 0)
    cdef Py_ssize_t bottom = min(row + peaks.spacing.row_reach + 1, tiles.area.rows)
    cdef Py_ssize_t right = min(col + peaks.spacing.col_reach + 1, tiles.area.cols)

    cdef Py_ssize_t tiles_across = ceil_div(tiles.area.cols, tiles.cols)
    cdef Py_ssize_t i, j
    for i in range(top // tiles.rows, ceil_div(bottom, tiles.rows)):
        for j in range(left // tiles.cols, ceil_div(right, tiles.cols)):
            if is_cached(peaks, i * tiles_across + j):
                blank_around(peaks, i * tiles_across + j, site)


cdef void blank_around(Peaks* peaks, Py_ssize_t tile, Cell site) noexcept nogil:
    """Blank the sums of a cached tile that are too near a site, and lower its peaks."""
    cdef Box box = tile_at(peaks.plan.tiles, tile)
    cdef Py_ssize_t row = site.row - box.top, col = site.col - box.left
    cdef Py_ssize_t reach = peaks.spacing.row_reach
    cdef Scalars row_peaks = row_peaks_of(peaks, tile)
    cdef Scalars sums = cached_sums(peaks, tile)
    cdef Py_ssize_t stride = peaks.plan.tiles.cols
    cdef bint held_peak
    cdef Py_ssize_t i, width, begin, end
    for i in range(max(row - reach, 0), min(row + reach + 1, box.rows)):
        width = peaks.spacing.widths[max(i - row, row - i)]
        begin = max(col - width, 0)
        end = min(col + width + 1, box.cols)
        if begin >= end:
            continue
        held_peak = blank(skip(sums, i * stride + begin), end - begin, value_at(row_peaks, i))
        if held_peak:
            set_value(row_peaks, i, largest(skip(sums, i * stride), box.cols))
    set_value(peaks.of_tiles, tile, largest(row_peaks, box.rows))


cdef inline Scan start_scan(const Peaks* peaks, Py_ssize_t tile, double floor) noexcept nogil:
    cdef Box box = tile_at(peaks.plan.tiles, tile)
    return Scan(tile, box, floor, Cell(box.top, box.left))


cdef bint find_candidate(Peaks* peaks, Scan* scan, Worker* worker) noexcept nogil:
    """Move a scan on until it stands on a candidate. Return False if there are no more.

    If the tile must be summed again, its peaks may turn out lower than they were.
    """
    cdef Scalars row_peaks = row_peaks_of(peaks, scan.tile)
    cdef Box box = scan.box
    cdef Py_ssize_t first_row = scan.cell.row - box.top
    cdef Py_ssize_t row = first_from(row_peaks, first_row, box.rows, scan.floor)
    cdef Py_ssize_t first_col, col
    cdef Scalars sums
    while row < box.rows:
        if not is_cached(peaks, scan.tile):
            give_place(peaks, scan.tile, cheapest_place(peaks, 0, 1))
            sum_into_cache(peaks, scan.tile, worker)
        sums = skip(cached_sums(peaks, scan.tile), row * peaks.plan.tiles.cols)
        first_col = scan.cell.col - box.left if row == first_row else 0
        col = first_from(sums, first_col, box.cols, scan.floor)
        if col < box.cols:
            scan.cell = Cell(box.top + row, box.left + col)
            return True
        row = first_from(row_peaks, row + 1, box.rows, scan.floor)
    return False


cdef bint find_highest_shown(Peaks* peaks, Cell* cell, Worker* worker) noexcept nogil:
    """Find the cell whose sum looks highest. Return False if no cell is left, or on Ctrl-C."""
    cdef double peak
    cdef Scan scan
    while True:  # A peak may be out of date, and the scan then corrects it.
        peak = largest(peaks.of_tiles, peaks.tiles)
        if peak == -INFINITY:
            return False
        scan = start_scan(peaks, first_from(peaks.of_tiles, 0, peaks.tiles, peak), peak)
        if find_candidate(peaks, &scan, worker):
            cell[0] = scan.cell
            return True
        if interrupted(worker):
            return False
