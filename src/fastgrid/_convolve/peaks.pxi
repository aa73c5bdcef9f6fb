"""The peak of each row of each tile, which bounds every sum with no full-size output.

Only a tile that can hold the next site needs its sums. They come from a bounded cache, or are made
again. NaN marks a cell where no site may stand.

Needs bitplanes.pxi (blank_unseen); load.pxi (read_row); run.pxi (box_of, open_tile, Plan, Planner,
run_tile, tile_cells, tile_count, tile_for_turn).
"""

from libc.math cimport INFINITY, NAN

from fastgrid._convolve.scan cimport first_from, largest
from fastgrid._convolve.stencil cimport Offsets, Sum
from fastgrid._convolve.tile cimport Tile, band_start, in_bands, scratch_row
from fastgrid._runtime.buffer cimport Box, Source
from fastgrid._runtime.simd cimport (
    LANES,
    LINE,
    at_least,
    ceil_div,
    fetch_add,
    load,
    scalar,
    splat,
    store,
    store_first,
)
from fastgrid._runtime.threads cimport Worker

cdef enum:
    CACHE_BYTES = 24 << 20
    CACHE_DISKS = 100  # the cache holds at least this many disks, so that it follows the radius
    CACHE_PER_SITE = 2048  # cells, for callers who want a great many sites

cdef struct Cell:
    Py_ssize_t row, col

cdef struct Site:
    Cell cell  # row -1 for none
    Sum sum
    Cell highest  # whose sum it ties with
    double maximum

cdef struct Peaks:
    Plan* plan
    const Source* allowed  # NULL for the cells with data
    const Offsets* spacing
    scalar* row_peaks  # for each tile, of each row
    scalar* tile_peaks  # for each tile
    double* errors
    Py_ssize_t signed_tiles  # with a negative cell, where a sum may be far smaller than its terms
    double worst_error
    scalar** sums  # for each tile, NULL unless it is cached
    scalar* cache
    Py_ssize_t* cached_tiles  # the tile in each place of the cache, or -1
    Py_ssize_t cache_size
    Site* taken
    Py_ssize_t taken_count


cdef struct Ranking:
    const Tile* tile
    const Source* allowed
    scalar* row_peaks


cdef void rank_band(void* job, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Ranking* ranking = <Ranking*>job
    cdef const Tile* tile = ranking.tile
    cdef Py_ssize_t row, j, count = tile.box.cols
    cdef const scalar* cells
    cdef scalar* sums
    for row in range(band_start(tile.box.rows, band), band_start(tile.box.rows, band + 1)):
        sums = tile.out + row * tile.out_stride
        if ranking.allowed != NULL:
            cells = read_row(ranking.allowed, tile.box.top + row, tile.box.left, count,
                             scratch_row(tile, worker))
            for j in range(count):
                sums[j] = sums[j] if cells[j] else NAN
        elif tile.stats.missing:
            cells = read_row(&tile.source, tile.box.top + row, tile.box.left, count,
                             scratch_row(tile, worker))
            for j in range(count):
                sums[j] = sums[j] if cells[j] == cells[j] else NAN
        ranking.row_peaks[row] = largest(sums, count)


cdef inline bint blank_span(scalar* sums, Py_ssize_t count, double peak) noexcept nogil:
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


cdef void exclude(Peaks* peaks, Py_ssize_t index, scalar* sums, Cell site) noexcept nogil:
    """Blank the part of a tile that is too near a site."""
    cdef Box box = box_of(peaks.plan, index)
    cdef scalar* row_peaks = peaks.row_peaks + index * peaks.plan.down.step
    cdef Py_ssize_t reach = peaks.spacing.row_reach, row = site.row - box.top
    cdef Py_ssize_t i, width, begin, end
    cdef scalar* line
    for i in range(max(row - reach, 0), min(row + reach + 1, box.rows)):
        width = peaks.spacing.widths[max(i - row, row - i)]
        begin = max(site.col - box.left - width, 0)
        end = min(site.col - box.left + width + 1, box.cols)
        if begin < end:
            line = sums + i * peaks.plan.across.step
            if blank_span(line + begin, end - begin, row_peaks[i]):
                row_peaks[i] = largest(line, box.cols)
    peaks.tile_peaks[index] = largest(row_peaks, box.rows)


cdef void rank_tile(Peaks* peaks, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Plan* plan = peaks.plan
    cdef scalar* sums = peaks.sums[index]
    cdef Py_ssize_t k
    cdef Cell site
    cdef Tile tile
    cdef Ranking ranking = Ranking(&tile, peaks.allowed, peaks.row_peaks + index * plan.down.step)
    open_tile(&tile, plan, index, worker.slot)
    tile.out, tile.out_stride, tile.peaks = sums, plan.across.step, ranking.row_peaks
    run_tile(plan, &tile, worker)
    if peaks.allowed != NULL:
        blank_unseen(&tile, worker)
    if peaks.allowed != NULL or tile.stats.missing or tile.peaks == NULL:
        in_bands(rank_band, &ranking, &tile, worker)
    peaks.tile_peaks[index] = largest(ranking.row_peaks, tile.box.rows)
    peaks.errors[index] = tile.error if tile.error == tile.error else INFINITY
    if tile.stats.lowest < 0:
        fetch_add(&peaks.signed_tiles, 1)
    for k in range(peaks.taken_count):
        site = peaks.taken[k].cell
        if (tile.box.top - peaks.spacing.row_reach <= site.row
                < tile.box.top + tile.box.rows + peaks.spacing.row_reach):
            exclude(peaks, index, sums, site)


cdef void make_room(Peaks* peaks, Py_ssize_t index, int slot, int slots) noexcept nogil:
    """Give a tile an empty place, or the least promising tile's, among one worker's cache_size."""
    cdef Py_ssize_t k, place = slot
    for k from slot <= k < peaks.cache_size by slots:
        if peaks.cached_tiles[k] < 0:
            place = k
            break
        if peaks.tile_peaks[peaks.cached_tiles[k]] < peaks.tile_peaks[peaks.cached_tiles[place]]:
            place = k
    else:
        peaks.sums[peaks.cached_tiles[place]] = NULL
    peaks.cached_tiles[place] = index
    peaks.sums[index] = peaks.cache + place * tile_cells(peaks.plan)


cdef void first_pass_tile(void* argument, Py_ssize_t turn, Worker* worker) noexcept nogil:
    cdef Peaks* peaks = <Peaks*>argument
    cdef Py_ssize_t index = tile_for_turn(peaks.plan, turn)
    if peaks.sums[index] == NULL:
        make_room(peaks, index, worker.slot, peaks.plan.workers)
    rank_tile(peaks, index, worker)


cdef scalar* sums_of(Peaks* peaks, Py_ssize_t index, Worker* worker) noexcept nogil:
    """A tile's sums. Making them again may lower its peaks."""
    if peaks.sums[index] == NULL:
        make_room(peaks, index, 0, 1)
        rank_tile(peaks, index, worker)
    return peaks.sums[index]


cdef bint next_candidate(Peaks* peaks, Py_ssize_t index, double floor, Cell* cell,
                         Py_ssize_t stop_row, Worker* worker) noexcept nogil:
    """Move on, from `cell` in row order, to a cell of this tile that shows at least `floor`."""
    cdef Box box = box_of(peaks.plan, index)
    cdef const scalar* row_peaks = peaks.row_peaks + index * peaks.plan.down.step
    cdef Py_ssize_t col, row = max(cell.row - box.top, 0), rows = min(box.rows, stop_row - box.top)
    while True:
        row = first_from(row_peaks, row, rows, floor)
        if row >= rows:
            return False
        col = first_from(sums_of(peaks, index, worker) + row * peaks.plan.across.step,
                         cell.col - box.left if box.top + row == cell.row else 0, box.cols, floor)
        if col < box.cols:
            cell[0] = Cell(box.top + row, box.left + col)
            return True
        row += 1


cdef void take(Peaks* peaks, Site site) noexcept nogil:
    """Rule out the cells too near a site. A tile out of the cache learns of it when it returns."""
    cdef const Plan* plan = peaks.plan
    cdef Py_ssize_t top = site.cell.row - plan.window.top - peaks.spacing.row_reach
    cdef Py_ssize_t left = site.cell.col - plan.window.left - peaks.spacing.col_reach
    cdef Py_ssize_t bottom = min(top + 2 * peaks.spacing.row_reach + 1, plan.window.rows)
    cdef Py_ssize_t right = min(left + 2 * peaks.spacing.col_reach + 1, plan.window.cols)
    cdef Py_ssize_t i, j, index
    peaks.taken[peaks.taken_count] = site
    peaks.taken_count += 1
    for i in range(max(top, 0) // plan.down.step, ceil_div(bottom, plan.down.step)):
        for j in range(max(left, 0) // plan.across.step, ceil_div(right, plan.across.step)):
            index = i * plan.across.tiles + j
            if peaks.sums[index] != NULL:
                exclude(peaks, index, peaks.sums[index], site.cell)


cdef int make_cache(Peaks* peaks, Planner planner, Py_ssize_t count) except -1:
    cdef Py_ssize_t k, tiles = tile_count(peaks.plan), cells = tile_cells(peaks.plan)
    cdef double room = max(<double>CACHE_BYTES / sizeof(scalar), <double>CACHE_PER_SITE * count,
                           <double>CACHE_DISKS * peaks.plan.template.offsets.area)
    # Each worker needs a place for the tile in hand, and one for its best so far.
    peaks.cache_size = <Py_ssize_t>min(max(room / cells if count > 1 else 0,
                                           2.0 * peaks.plan.workers), <double>tiles)
    peaks.cache = planner.scalars(peaks.cache_size * cells + LINE)
    peaks.row_peaks = planner.scalars(tiles * (peaks.plan.down.step + 1))
    peaks.tile_peaks = peaks.row_peaks + tiles * peaks.plan.down.step
    peaks.errors = <double*>planner.memory.take(tiles, sizeof(double))
    peaks.cached_tiles = <Py_ssize_t*>planner.memory.take(peaks.cache_size, sizeof(Py_ssize_t))
    peaks.sums = <scalar**>planner.memory.take(tiles, sizeof(scalar*))
    for k in range(peaks.cache_size):
        peaks.cached_tiles[k] = -1
    for k in range(tiles):
        peaks.sums[k] = peaks.cache + k * cells if peaks.cache_size == tiles else NULL
    return 0
