"""Sums of spans on the globe, with additions alone.

Take the source rows of one output row widest first, and keep their running sum down the columns.
Once the rows at least m wide are in it, its values m columns to either side belong to the output.
That is one pass for each row and about one for each width. Unlike prefix sums it never subtracts,
so it is locally accurate as it stands, and exact for whole numbers.

A missing cell is read as -0.0 and a zero as +0.0. A sum is then -0.0 only if all its cells are
missing.

Needs load.pxi (LaneStats, observe, read_row).
"""

from libc.math cimport copysign
from libc.stdint cimport int32_t
from libc.stdlib cimport qsort

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport Box, Source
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
)
from fastgrid._runtime.threads cimport Worker, interrupted
from fastgrid._sites.globe.sphere cimport INSIDE, SIDES, Geometry, find_widths, shift_of

cdef enum:
    SPAN_ROWS = 32  # output rows that share one conversion of their source rows
    RANKS = 24  # source rows that each of them takes in turn, while those are in cache
    PLAIN_RUN = 6  # a longer run of offsets is summed by doubling
    OVERRUN = 4 * MAX_LANES  # loops may pass the end of a row by this much

cdef struct View:
    # The cells that a piece of work reads, and how.
    const Geometry* geometry
    Source source
    Py_ssize_t top  # the grid's row at which the source starts
    bint by_area

cdef struct Span:
    int32_t width, row

cdef struct SpanScratch:
    double* cells  # the source rows
    double* columns  # a running sum for each output row
    double* doubled
    Span* spans
    int32_t* widths
    Py_ssize_t stride


cdef inline Py_ssize_t padded(Py_ssize_t cols) noexcept nogil:
    return round_up(cols + OVERRUN, LINE) | LINE


cdef SpanScratch new_span_scratch(Arena memory, const Geometry* geometry, Py_ssize_t cols,
                                  Py_ssize_t widest) except *:
    cdef Py_ssize_t count = 2 * geometry.reach + 1, stride = padded(cols + 2 * widest)
    cdef Py_ssize_t rows = min(SPAN_ROWS + count, geometry.rows)
    return SpanScratch(
        <double*>memory.take(rows, padded(min(cols + 2 * widest, geometry.cols)) * sizeof(double)),
        <double*>memory.zeros(SPAN_ROWS, stride * sizeof(double)),
        <double*>memory.zeros(2, stride * sizeof(double)),
        <Span*>memory.take(SPAN_ROWS * (count + 1), sizeof(Span)),
        <int32_t*>memory.take(count, sizeof(int32_t)), stride
    )


cdef inline void fill(double* values, Py_ssize_t count, double value) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        values[j] = value


cdef void read_cells(const View* view, Py_ssize_t row, Py_ssize_t col, Py_ssize_t count,
                     double* out, LaneStats* stats) noexcept nogil:
    """Part of a row, which may pass the grid's edges, and a vector more of missing cells."""
    cdef Py_ssize_t j, before = min(max(-col, 0), count)
    cdef Py_ssize_t inside = max(min(count, view.source.cols - col) - before, 0)
    cdef double scale = view.geometry.areas[row] if view.by_area else 1
    cdef const double* cells = read_row(&view.source, row - view.top, col + before, inside,
                                        out + before)
    cdef LaneStats lanes = stats[0]
    cdef vector values
    fill(out, before, -0.0)
    out += before
    for j from 0 <= j < inside - inside % LANES by LANES:
        values = load(cells + j)
        store(out + j, blend(at_least(values, values), observe(&lanes, values, True) * scale + 0.0,
                             splat(-0.0)))
    for j in range(inside - inside % LANES, inside):
        observe(&lanes, splat(cells[j]), True)
        out[j] = cells[j] * scale + 0.0 if cells[j] == cells[j] else -0.0
    fill(out + inside, count - before - inside + LANES, -0.0)
    stats[0] = lanes


cdef int wider_first(const void* first, const void* second) noexcept nogil:
    cdef Span a = (<const Span*>first)[0], b = (<const Span*>second)[0]
    return b.width - a.width or a.row - b.row


cdef inline void add_rows(double* total, const double* first, const double* second,
                          Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    if second == NULL:
        for j from 0 <= j < count by LANES:
            store(total + j, load(total + j) + load(first + j))
    else:
        for j from 0 <= j < count by LANES:
            store(total + j, load(total + j) + (load(first + j) + load(second + j)))


cdef void add_offsets(double* out, Py_ssize_t cols, const double* centre, Py_ssize_t low,
                      Py_ssize_t high, const SpanScratch* scratch) noexcept nogil:
    """Add to each output the values from `low` to `high` columns away, on both sides."""
    cdef const double* east = centre + low
    cdef const double* west = centre - high
    cdef Py_ssize_t j, k, size = 1, count = high - low + 1
    cols = round_up(cols, LANES)
    if low == 0:
        add_rows(out, centre, NULL, cols)
        east, count = east + 1, count - 1
    while count > PLAIN_RUN:  # east and west hold sums of `size` values, and `count` are to go
        if count % 2:
            add_rows(out, west, east, cols)
            west, east = west + size, east + size
        count //= 2
        for j from 0 <= j < cols + 2 * size * (count - 1) by LANES:
            store(scratch.doubled + j, load(west + j) + load(west + j + size))
            store(scratch.doubled + scratch.stride + j, load(east + j) + load(east + j + size))
        west, east, size = scratch.doubled, scratch.doubled + scratch.stride, 2 * size
    for k in range(count):
        add_rows(out, west + k * size, east + k * size, cols)


cdef void add_side(const View* view, Box box, int side, double* out, Py_ssize_t stride,
                   const SpanScratch* scratch, LaneStats* stats, Worker* worker) noexcept nogil:
    cdef const Geometry* geometry = view.geometry
    cdef Py_ssize_t i, k, rank, widest = -1, reach = geometry.reach, count = 2 * reach + 1
    cdef Span* spans
    for i in range(box.rows):
        spans = scratch.spans + i * (count + 1)
        widest = max(widest, find_widths(geometry, box.top + i, side != INSIDE, scratch.widths))
        for k in range(count):
            spans[k] = Span(scratch.widths[k], box.top + i + k - reach)
        spans[count].width = -1

    # The outputs that reach this copy of the grid, and the part of it that they read.
    cdef Py_ssize_t shift = shift_of(geometry, side), left = max(box.left, shift - widest)
    cdef Py_ssize_t cols = min(box.left + box.cols, shift + geometry.cols + widest) - left
    if widest < 0 or cols <= 0:
        return
    cdef Py_ssize_t first = max(left - widest - shift, 0), top = max(box.top - reach, 0)
    cdef Py_ssize_t seen = min(left + cols + widest - shift, geometry.cols) - first
    cdef Py_ssize_t pitch = padded(seen), before = first + shift - (left - widest)
    for k in range(top, min(box.top + box.rows + reach, geometry.rows)):
        read_cells(view, k, first, seen, scratch.cells + (k - top) * pitch, stats)
    for i in range(box.rows):
        qsort(scratch.spans + i * (count + 1), count, sizeof(Span), wider_first)
        fill(scratch.columns + i * scratch.stride, scratch.stride, -0.0)

    cdef double* columns
    cdef const double* held  # a row that waits for another as wide, to share its pass
    cdef const double* cells
    for rank from 0 <= rank < count by RANKS:
        for i in range(box.rows):
            spans, held = scratch.spans + i * (count + 1), NULL
            columns = scratch.columns + i * scratch.stride + (-before & (LINE - 1))
            for k in range(rank, min(rank + RANKS, count)):
                if spans[k].width < 0:
                    break
                cells = scratch.cells + (spans[k].row - top) * pitch
                if held == NULL and spans[k + 1].width == spans[k].width and k + 1 < rank + RANKS:
                    held = cells
                    continue
                add_rows(columns + before, cells, held, seen)
                held = NULL
                if spans[k + 1].width < spans[k].width:
                    add_offsets(out + i * stride + left - box.left, cols, columns + widest,
                                spans[k + 1].width + 1, spans[k].width, scratch)
        if interrupted(worker):
            return


cdef void sum_spans(const View* view, Box box, double* out, Py_ssize_t stride,
                    const SpanScratch* scratch, LaneStats* stats, Worker* worker) noexcept nogil:
    """The plain sums of up to SPAN_ROWS rows, with -0.0 where every cell is missing."""
    cdef int side
    fill(out, box.rows * stride, -0.0)
    for side in range(SIDES if view.geometry.offsets[1] else 1):
        add_side(view, box, side, out, stride, scratch, stats, worker)


cdef inline bint is_missing(double total) noexcept nogil:
    return (total == 0) & (copysign(1, total) < 0)
