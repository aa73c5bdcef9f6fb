"""Cut a window into tiles. The cut depends on the shapes alone, and never on the threads.

A transformed tile wastes its halo, so long transforms waste least, but short ones stay in cache.
The lengths along the two axes are chosen together, by a model of their cost.
"""

from libc.math cimport INFINITY, log2

from fastgrid._convolve.stencil cimport Offsets
from fastgrid._fft.schedule cimport LAST_RADIX, next_fast_length
from fastgrid._runtime.buffer cimport Box, Source, Tiling
from fastgrid._runtime.simd cimport LANES, LINE, ceil_div, round_up

cdef enum:
    # Long rows stream from memory best, but a grid with few rows needs narrow tiles to share out.
    WIDE_SLIDE = 4096
    NARROW_SLIDE = 512
    SLIDE_ROWS = 64
    SHORT_ROW = 256  # A sliding tile of shorter rows has more of them.

    LARGEST_ODD = 25  # part of a transform's length
    MAX_OPTIONS = 48
    LARGE_TILE = 1 << 20  # cells; beyond this the threads share each tile, to save memory

# The model was fitted to timings of 17 lengths along each axis. A cell's time, relative to the
# least, grows by DOUBLING as the columns double, and likewise for rows longer than L1_LINE.
cdef double DOUBLING = 0.08
cdef double L1_LINE = 256
cdef double ROW_OVERHEAD = 16  # cells
cdef double SPECTRUM_TILES = 0.6  # the cost of the stencil's own transform
cdef double FRESH_PAGES = 1.4  # the penalty for a tile too large for the arena to keep
cdef double SHARING = 1.25  # the penalty for tiles that two threads cannot divide between them

cdef struct Axis:
    Py_ssize_t side  # of the grid
    Py_ssize_t start, count  # of the window
    Py_ssize_t reach
    bint down_columns

cdef struct Option:
    # One way to cut an axis.
    Py_ssize_t length  # of the transform
    Py_ssize_t tiles
    double rate  # the relative time of a cell

cdef struct Options:
    int count
    Option[MAX_OPTIONS] each

cdef struct TransformCut:
    Tiling tiles
    Py_ssize_t rows, cols  # the transform's lengths


cdef inline Py_ssize_t even_step(Py_ssize_t count, Py_ssize_t longest) noexcept:
    """The side of the fewest equal pieces, at most `longest` each, that make up `count`."""
    return ceil_div(count, ceil_div(count, longest))


cdef inline bint shares_evenly(Py_ssize_t tiles, int workers) noexcept:
    """Whether threads that take whole tiles are idle for at most a sixth of the time."""
    return 6 * tiles >= 5 * round_up(tiles, workers)


cdef Tiling cut_for_sliding(Box window) noexcept:
    cdef Py_ssize_t widest = WIDE_SLIDE if window.rows >= 8 * SLIDE_ROWS else NARROW_SLIDE
    cdef Py_ssize_t cols = round_up(even_step(window.cols, widest), LINE)
    cdef Py_ssize_t tallest = SLIDE_ROWS * max(1, SHORT_ROW // cols)
    return Tiling(window, even_step(window.rows, tallest), cols)


cdef TransformCut cut_for_transform(Box window, const Source* grid,
                                    const Offsets* offsets) noexcept:
    cdef Options down, across
    list_options(&down, Axis(grid.rows, window.top, window.rows, offsets.row_reach, True))
    list_options(&across, Axis(grid.cols, window.left, window.cols, offsets.col_reach, False))

    cdef Option rows = down.each[0], cols = across.each[0]
    cdef double cost, least = INFINITY
    cdef int i, j
    for i in range(down.count):
        for j in range(across.count):
            cost = cost_of(down.each[i], across.each[j])
            if cost < least:
                least = cost
                rows, cols = down.each[i], across.each[j]
    cdef Tiling tiles = Tiling(window, ceil_div(window.rows, rows.tiles),
                               ceil_div(window.cols, cols.tiles))
    return TransformCut(tiles, rows.length, cols.length)


cdef void list_options(Options* options, Axis axis) noexcept:
    # A lone tile needs the halo on both sides, but beyond the grid's edges one run of zeros
    # serves for both, since the transform wraps around.
    cdef Py_ssize_t outside = max(axis.start, axis.side - axis.start - axis.count)
    cdef Py_ssize_t lone_length = axis.count + axis.reach + min(axis.reach, outside)

    # The columns are folded into two planes, and each has at least two blocks of LANES rows.
    cdef Py_ssize_t unit = 2 * LANES if axis.down_columns else max(<int>LAST_RADIX, <int>LANES)
    cdef Py_ssize_t possible = 2 * unit if axis.down_columns else unit
    # A shorter transform than these would be nearly all halo, and a longer one saves little more.
    cdef Py_ssize_t shortest = max(min(lone_length, 5 * axis.reach // 2 + 32), possible)
    cdef Py_ssize_t limit = 2 * max(min(lone_length, 16 * axis.reach + 256), shortest)

    cdef Py_ssize_t length = next_fast_length(shortest, unit, LARGEST_ODD)
    cdef Py_ssize_t tiles
    options.count = 0
    while length < limit:
        tiles = 1 if length >= lone_length else ceil_div(axis.count, length - 2 * axis.reach)
        options.each[options.count] = Option(length, tiles, rate_of(length, axis.down_columns))
        options.count += 1
        length = next_fast_length(length + 1, unit, LARGEST_ODD)


cdef inline double rate_of(Py_ssize_t length, bint down_columns) noexcept:
    if down_columns:
        return 1 + DOUBLING * log2(length / 16.0)
    return 1 + DOUBLING * max(0.0, log2(length / L1_LINE)) + ROW_OVERHEAD / length


cdef inline double cost_of(Option down, Option across) noexcept:
    cdef Py_ssize_t tiles = down.tiles * across.tiles
    cdef double cells = <double>down.length * across.length
    cdef double cost = (tiles + SPECTRUM_TILES) * cells * down.rate * across.rate
    if cells > LARGE_TILE:
        return cost * FRESH_PAGES
    if not shares_evenly(tiles, 2):
        return cost * SHARING
    return cost
