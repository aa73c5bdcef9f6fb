"""How the sums on the globe read their cells.

A missing cell is read as -0.0, and a zero as +0.0. In IEEE arithmetic a sum is -0.0 only if all its
terms are, so a plain sum also tells whether it has met any data.
"""

from libc.math cimport INFINITY, copysign

from fastgrid._runtime.buffer cimport Box, Source, read_doubles
from fastgrid._runtime.simd cimport (
    LANES,
    LINE,
    MAX_LANES,
    at_least,
    blend,
    load,
    round_up,
    splat,
    store,
    vector,
    vmax,
    vmin,
)
from fastgrid._sites.globe.sphere cimport Geometry, shift_of


cdef enum:
    OVERRUN = 4 * MAX_LANES  # A vector loop may pass the end of a row by this much.

cdef struct View:
    const Geometry* geometry
    Source source  # whole rows of the grid
    Py_ssize_t top  # the grid's row at which the source starts
    bint by_area  # whether each cell is multiplied by its area

cdef struct Extremes:
    # The lowest and the highest cell that each lane has seen.
    vector lowest, highest


cdef inline Py_ssize_t padded(Py_ssize_t cols) noexcept nogil:
    """A stride for rows of scratch. An odd number of cache lines spreads them over the cache."""
    return round_up(cols + OVERRUN, LINE) | LINE


cdef inline void fill(double* values, Py_ssize_t count, double value) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        values[j] = value


cdef inline bint is_missing(double total) noexcept nogil:
    return (total == 0) & (copysign(1, total) < 0)  # with no branch, so that loops vectorise


cdef inline Extremes no_extremes() noexcept nogil:
    return Extremes(splat(INFINITY), splat(-INFINITY))


cdef inline void observe(Extremes* extremes, vector cells) noexcept nogil:
    """Take in some cells, passing over NaN."""
    extremes.lowest = vmin(cells, extremes.lowest)
    extremes.highest = vmax(cells, extremes.highest)


cdef inline void read_cells(const View* view, Py_ssize_t row, Py_ssize_t col, Py_ssize_t count,
                            double* out, Extremes* extremes) noexcept nogil:
    """Write part of a row, and then a vector of missing cells. Cells off the grid are missing."""
    cdef Py_ssize_t before = min(max(-col, 0), count)
    cdef Py_ssize_t inside = max(min(count, view.source.cols - col) - before, 0)
    fill(out, before, -0.0)
    out += before

    cdef const double* cells = read_doubles(&view.source, row - view.top, col + before, inside, out)
    cdef double scale = view.geometry.areas[row] if view.by_area else 1
    cdef Extremes seen = extremes[0]  # a copy, which can stay in registers
    cdef Py_ssize_t j, whole = inside - inside % LANES
    cdef vector values
    # Adding 0.0 turns a cell of -0.0 into +0.0. Only NaN fails to be at least itself.
    for j from 0 <= j < whole by LANES:
        values = load(cells + j)
        observe(&seen, values)
        store(out + j, blend(at_least(values, values), values * scale + 0.0, splat(-0.0)))
    for j in range(whole, inside):
        observe(&seen, splat(cells[j]))
        out[j] = cells[j] * scale + 0.0 if cells[j] == cells[j] else -0.0
    extremes[0] = seen
    fill(out + inside, count - before - inside + LANES, -0.0)


cdef inline Box outputs_reaching(const Geometry* geometry, Box box, int side,
                                 Py_ssize_t widest) noexcept nogil:
    """The part of a box whose disks may reach the grid's copy on one side. `widest` is their
    greatest width there. The result has no columns if there is no such part."""
    if widest < 0:
        return Box(box.top, box.left, box.rows, 0)
    cdef Py_ssize_t shift = shift_of(geometry, side)
    cdef Py_ssize_t left = max(box.left, shift - widest)
    cdef Py_ssize_t right = min(box.left + box.cols, shift + geometry.cols + widest)
    return Box(box.top, left, box.rows, max(right - left, 0))
