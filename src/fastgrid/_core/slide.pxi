"""Small stencils: slide the offset table along a ring of rows.

With a the cells and w the weights of one quadrant, mirrored rows are added first and mirrored
columns last, which leaves a quarter of the multiplies:

    partial[k][j] = sum over i of w[i][k] * (a[row - i][j] + a[row + i][j])
    out[row][j]   = sum over k of partial[k][j - k] + partial[k][j + k]

Each reach gets its own unrolled copy, so the folded rows stay in registers.
"""

from libc.float cimport DBL_EPSILON

from fastgrid._core.simd cimport round_up

cdef enum:
    MAX_SLIDE = 6  # beyond this reach the transform is faster


cdef inline Py_ssize_t slide_stride(Py_ssize_t cols) noexcept nogil:
    """Rows have a cache line of margin on each side, and an odd number of lines in all."""
    return round_up(cols + 2 * LINE, LINE) | LINE


cdef inline Py_ssize_t slide_size(Py_ssize_t cols) noexcept nogil:
    return (3 * MAX_SLIDE + 2) * slide_stride(cols)


cdef inline void weigh_columns(int reach, const double* weights, double** ring, double* partials,
                               Py_ssize_t stride, Py_ssize_t count) noexcept nogil:
    cdef vector[MAX_SLIDE + 1] folded
    cdef vector partial
    cdef Py_ssize_t j
    cdef int i, k
    for j from LINE - round_up(reach, LANES) <= j < LINE + count + reach by LANES:
        folded[0] = load(ring[reach] + j)
        for i in range(1, reach + 1):
            folded[i] = load(ring[reach - i] + j) + load(ring[reach + i] + j)
        for k in range(reach + 1):
            partial = folded[0] * weights[k * (MAX_SLIDE + 1)]
            for i in range(1, reach + 1):
                partial += folded[i] * weights[k * (MAX_SLIDE + 1) + i]
            store(partials + k * stride + j, partial)


cdef inline vector gather(int reach, const double* partials, Py_ssize_t stride) noexcept nogil:
    cdef vector total = load(partials)
    cdef int k
    for k in range(1, reach + 1):
        total += load(partials + k * stride - k) + load(partials + k * stride + k)
    return total


cdef inline void add_columns(int reach, const double* partials, Py_ssize_t stride,
                             Py_ssize_t count, double* out) noexcept nogil:
    cdef double[LINE] lanes
    cdef Py_ssize_t j
    if count < LANES:
        store(lanes, gather(reach, partials, stride))
        for j in range(count):
            out[j] = lanes[j]
        return
    for j from 0 <= j < count - LANES by LANES:
        store(out + j, gather(reach, partials + j, stride))
    store(out + count - LANES, gather(reach, partials + count - LANES, stride))


cdef inline void slide_reach(int reach, Tile* tile) noexcept nogil:
    cdef const Offsets* offsets = tile.offsets
    cdef Py_ssize_t row, stride = slide_stride(tile.box.cols)
    cdef Py_ssize_t margin = LINE - (tile.box.left - tile.seen.left)
    cdef double* partials = tile.buffer + (2 * reach + 1) * stride
    cdef double* ring[2 * MAX_SLIDE + 1]
    cdef double* newest
    cdef double[(MAX_SLIDE + 1) * (MAX_SLIDE + 1)] weights
    cdef Gauge gauge = new_gauge()
    cdef int i, k
    for k in range(reach + 1):
        for i in range(reach + 1):
            weights[k * (MAX_SLIDE + 1) + i] = (
                offsets.weights[i * (offsets.col_reach + 1) + k]
                if i <= offsets.row_reach and k <= offsets.col_reach else 0
            )
    for i in range(2 * reach + 1):
        ring[i] = tile.buffer + i * stride
    clear(tile.buffer, (2 * reach + 1) * stride)

    for row in range(tile.box.top - reach, tile.box.top + tile.box.rows + reach):
        newest = ring[0]
        for i in range(2 * reach):
            ring[i] = ring[i + 1]
        ring[2 * reach] = newest
        if tile.seen.top <= row < tile.seen.top + tile.seen.rows:
            load_row(tile, row, newest + margin, &gauge, False)
        else:
            clear(newest, stride)
        if row - reach >= tile.box.top:
            weigh_columns(reach, weights, ring, partials, stride, tile.box.cols)
            add_columns(reach, partials + LINE, stride, tile.box.cols,
                        tile.out + (row - reach - tile.box.top) * tile.out_stride)
    tile.survey = read_gauge(&gauge)
    tile.error = (2 * reach + 2) * DBL_EPSILON * tile.survey.peak * offsets.total


cdef void slide(Tile* tile) noexcept nogil:
    cdef Py_ssize_t reach = max(tile.offsets.row_reach, tile.offsets.col_reach)
    if reach <= 1:
        slide_reach(1, tile)
    elif reach == 2:
        slide_reach(2, tile)
    elif reach == 3:
        slide_reach(3, tile)
    elif reach == 4:
        slide_reach(4, tile)
    elif reach == 5:
        slide_reach(5, tile)
    else:
        slide_reach(6, tile)
