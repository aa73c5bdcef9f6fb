"""How a window is cut into tiles."""

from libc.math cimport INFINITY, log2

from fastgrid._convolve.stencil cimport Offsets
from fastgrid._fft.schedule cimport LAST_RADIX
from fastgrid._runtime.buffer cimport Box, Source
from fastgrid._runtime.simd cimport LANES, LINE, ceil_div, round_up

cdef struct Axis:
    Py_ssize_t tiles
    Py_ssize_t step  # outputs in a tile
    Py_ssize_t length  # of the transform

cdef enum:
    MAX_OPTIONS = 48
    LARGE_TILE = 1 << 20  # cells; beyond this the threads share a tile, to save memory
    SLIDE_ROWS = 64
    # Long rows stream from memory best, but a grid with few rows needs narrow tiles to share out.
    WIDE_SLIDE = 4096
    NARROW_SLIDE = 512

cdef struct Options:
    # The transform lengths worth trying along one axis, and the time of a cell at each.
    int count
    Axis[MAX_OPTIONS] axes
    double[MAX_OPTIONS] rates

# Fitted to timings of 17 lengths along each axis. A cell's time, relative to the least, grows
# by this with each doubling down the columns, and likewise along rows once a line has left L1.
cdef double DOUBLING = 0.08
cdef double L1_LINE = 256
cdef double ROW_OVERHEAD = 16  # cells
cdef double SPECTRUM_TILES = 0.6  # the stencil's own transform, which each thread makes
cdef double FRESH_PAGES = 1.4  # for a tile too large for the arena to keep
cdef double SHARING = 1.25  # for tiles that two threads cannot divide between them


cdef void cut_for_sliding(Axis* down, Axis* across, const Box* window) noexcept:
    cdef Py_ssize_t widest = WIDE_SLIDE if window.rows >= 8 * SLIDE_ROWS else NARROW_SLIDE
    across.step = round_up(ceil_div(window.cols, ceil_div(window.cols, widest)), LINE)
    across.tiles = ceil_div(window.cols, across.step)
    down.step = SLIDE_ROWS * max(1, 256 // across.step)
    down.step = ceil_div(window.rows, ceil_div(window.rows, down.step))
    down.tiles = ceil_div(window.rows, down.step)


cdef void list_options(Options* options, Py_ssize_t start, Py_ssize_t count, Py_ssize_t side,
                       Py_ssize_t reach, bint down_columns) noexcept:
    """Lengths with factors 2, 3 and 5, for `count` outputs from `start`."""
    # Where a lone tile ends at both edges of the grid, one run of zeros serves the two.
    cdef Py_ssize_t whole = count + reach + min(reach, max(start, side - start - count))
    cdef Py_ssize_t unit = 2 * LANES if down_columns else max(<int>LAST_RADIX, <int>LANES)
    cdef Py_ssize_t odd, length, tiles, longest = min(whole, 16 * reach + 256)
    cdef Py_ssize_t shortest = max(min(whole, 5 * reach // 2 + 32), unit << down_columns)
    options.count = 0
    for odd in (1, 3, 5, 9, 15, 25):
        length = unit * odd
        while length < 2 * max(longest, shortest):
            if length >= shortest:
                tiles = 1 if length >= whole else ceil_div(count, length - 2 * reach)
                options.axes[options.count] = Axis(tiles, ceil_div(count, tiles), length)
                options.rates[options.count] = (
                    1 + DOUBLING * log2(length / 16.0) if down_columns else
                    1 + DOUBLING * max(0.0, log2(length / L1_LINE)) + ROW_OVERHEAD / length
                )
                options.count += 1
            length *= 2


cdef void cut_for_transform(Axis* down, Axis* across, const Box* window, const Source* source,
                            const Offsets* offsets) noexcept:
    cdef Options rows, cols
    cdef Py_ssize_t tiles
    cdef double cells, cost, least = INFINITY
    cdef int i, j
    list_options(&rows, window.top, window.rows, source.rows, offsets.row_reach, True)
    list_options(&cols, window.left, window.cols, source.cols, offsets.col_reach, False)
    for i in range(rows.count):
        for j in range(cols.count):
            tiles = rows.axes[i].tiles * cols.axes[j].tiles
            cells = <double>rows.axes[i].length * cols.axes[j].length
            cost = (tiles + SPECTRUM_TILES) * cells * rows.rates[i] * cols.rates[j]
            cost *= FRESH_PAGES if cells > LARGE_TILE else 1 if shares_evenly(tiles, 2) else SHARING
            if cost < least:
                least, down[0], across[0] = cost, rows.axes[i], cols.axes[j]


cdef inline bint shares_evenly(Py_ssize_t tiles, int workers) noexcept:
    """Whether a tile to a thread leaves the threads idle for at most a sixth of the time."""
    return 6 * tiles >= 5 * round_up(tiles, workers)
