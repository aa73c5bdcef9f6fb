"""How a window is cut into tiles."""

from libc.math cimport log2

cdef struct Axis:
    Py_ssize_t tiles
    Py_ssize_t step  # outputs in a tile
    Py_ssize_t length  # of the transform

cdef enum:
    SLIDE_ROWS = 64
    SLIDE_COLS = 512  # keeps the ring of rows in L1

# The cost of a cell along one axis, in passes of radix 2: what loading, transposing and storing
# add, and what each doubling adds once a tile has left L2. Fitted to timings of all lengths.
cdef double FIXED_PASSES = 8
cdef double CACHED_LENGTH = 256
cdef double UNCACHED_PASSES = 2


cdef void cut_for_sliding(Axis* down, Axis* across, const Box* window,
                          Py_ssize_t reach) noexcept:
    across.step = round_up(ceil_div(window.cols, ceil_div(window.cols, SLIDE_COLS)), LINE)
    across.tiles = ceil_div(window.cols, across.step)
    down.step = SLIDE_ROWS * max(1, 256 // across.step)
    down.step = ceil_div(window.rows, ceil_div(window.rows, down.step))
    down.tiles = ceil_div(window.rows, down.step)


cdef Axis cut_axis(Py_ssize_t start, Py_ssize_t count, Py_ssize_t side, Py_ssize_t reach,
                   bint down_columns) noexcept:
    """The cheapest transform length, with factors 2, 3 and 5, for `count` outputs from `start`."""
    # Where a lone tile ends at both edges of the grid, one run of zeros serves the two.
    cdef Py_ssize_t whole = count + reach + min(reach, max(start, side - start - count))
    cdef Py_ssize_t unit = 4 * LANES if down_columns else LINE
    cdef Py_ssize_t odd, length, tiles
    cdef double cost, least = INFINITY
    cdef Axis best = Axis(0, 0, 0)
    for odd in (1, 3, 5, 9, 15, 25):
        length = (unit if odd == 1 or not down_columns else unit // 2) * odd
        while True:
            if length >= whole or length > 2 * reach:
                tiles = 1 if length >= whole else ceil_div(count, length - 2 * reach)
                cost = tiles * (length + 16) * (
                    FIXED_PASSES + log2(length)
                    + UNCACHED_PASSES * max(0.0, log2(length / CACHED_LENGTH))
                )
                if cost < least:
                    least, best = cost, Axis(tiles, ceil_div(count, tiles), length)
            if length >= min(whole, 16 * reach + 256):
                break
            length *= 2
    return best


cdef inline bint shares_evenly(Py_ssize_t tiles, int workers) noexcept:
    """Whether a tile to a thread leaves the threads idle for at most a sixth of the time."""
    return 6 * tiles >= 5 * round_up(tiles, workers)
