"""The blur of one shape as a linear system, K x = c b.

K is the 0/1 matrix that sums each cell's diamond, c holds the diamonds' counts of cells, and b is
the blurred image. K commutes with both flips of the image, so it splits into four blocks, one for
each choice of even or odd along the two axes. The unknowns of a block are a quarter of the image.
The image is taken with its long side down, which makes each block a matrix with a narrow band.

An image here has a vector for each cell, so LANES images are solved at once.
"""

from libc.math cimport INFINITY
from libc.string cimport memset

from fastgrid._runtime.simd cimport LANES, load, splat, store, vabs, vector, vmax
from fastgrid._runtime.threads cimport Worker, interrupted

include "fastgrid/_imaging/deblur/lu.pxi"

# Rounding cannot tell a singular block from a nearly singular one, so a block that amplifies
# noise by this much is eliminated again, exactly, modulo a prime.
cdef double SUSPECT_GROWTH = 1e6
cdef double SINGULAR = -1  # in place of a growth

cdef enum:  # A cell's four mirror images, and the blocks that are odd under each flip, have flags.
    ACROSS = 1
    DOWN = 2

cdef struct Shape:
    Py_ssize_t rows, cols  # with rows >= cols
    Py_ssize_t reach  # of the diamond, up and down, once it is cut to the image
    const Py_ssize_t* widths  # its reach to each side, so many rows from its centre
    Py_ssize_t row_step, col_step  # in the caller's image, which may lie the other way

cdef struct Block:
    Py_ssize_t rows, cols  # of its quarter. An odd part has no middle row or column.
    Matrix matrix
    double growth

cdef struct System:
    Shape shape
    Block[4] blocks
    double* counts


cdef Shape shape_of(Py_ssize_t rows, Py_ssize_t cols, Py_ssize_t distance) noexcept:
    """The caller sets `widths`."""
    if rows >= cols:
        return Shape(rows, cols, min(distance, rows - 1), NULL, cols, 1)
    return Shape(cols, rows, min(distance, cols - 1), NULL, 1, cols)


cdef Block block_of(const Shape* shape, int odd) noexcept nogil:
    cdef Py_ssize_t rows = shape.rows // 2 if odd & DOWN else (shape.rows + 1) // 2
    cdef Py_ssize_t cols = shape.cols // 2 if odd & ACROSS else (shape.cols + 1) // 2
    return Block(rows, cols, band_matrix(rows * cols, shape.reach * cols), 0)


cdef inline Py_ssize_t mirrored(Py_ssize_t index, Py_ssize_t side, bint is_flipped) noexcept nogil:
    return side - 1 - index if is_flipped else index


cdef inline Py_ssize_t cell_of(const Shape* shape, Py_ssize_t i, Py_ssize_t j,
                               int flips) noexcept nogil:
    """The index of a mirror image of (i, j), in the caller's image."""
    return (mirrored(i, shape.rows, flips & DOWN) * shape.row_step
            + mirrored(j, shape.cols, flips & ACROSS) * shape.col_step)


cdef inline Py_ssize_t width_at(const Shape* shape, Py_ssize_t rows_away) noexcept nogil:
    return shape.widths[max(rows_away, -rows_away)]


cdef inline void add_diamond(const Shape* shape, const Block* block, double* column, Py_ssize_t i,
                             Py_ssize_t j, double sign) noexcept nogil:
    """Add `sign` for each cell of the block's quarter that is in the diamond around (i, j)."""
    cdef Py_ssize_t row, col, width
    for row in range(max(i - shape.reach, 0), min(i + shape.reach + 1, block.rows)):
        width = width_at(shape, row - i)
        for col in range(max(j - width, 0), min(j + width + 1, block.cols)):
            column[row * block.cols + col] += sign


cdef void fill(const System* system, int odd) noexcept nogil:
    """Write a block's matrix. A column is the diamonds around one cell and its mirror images."""
    cdef const Shape* shape = &system.shape
    cdef const Block* block = &system.blocks[odd]
    cdef Py_ssize_t i, j, row, col
    cdef double* column
    cdef double sign
    cdef int flips
    memset(block.matrix.entries, 0, entry_count(&block.matrix) * sizeof(double))
    for i in range(block.rows):
        for j in range(block.cols):
            column = column_of(&block.matrix, i * block.cols + j)
            for flips in range(4):
                row = mirrored(i, shape.rows, flips & DOWN)
                col = mirrored(j, shape.cols, flips & ACROSS)
                if (flips & DOWN and row == i) or (flips & ACROSS and col == j):
                    continue  # The middle row or column is its own image.
                sign = -1 if (flips & odd) in (DOWN, ACROSS) else 1
                add_diamond(shape, block, column, row, col, sign)


cdef void factor_block(void* job, Py_ssize_t odd, Worker* worker) noexcept nogil:
    """Factor one block, and set its growth."""
    cdef System* system = <System*>job
    cdef Block* block = &system.blocks[odd]
    fill(system, odd)
    block.growth = INFINITY
    if factor(&block.matrix, False, worker):
        block.growth = growth_of(&block.matrix)
    if block.growth < SUSPECT_GROWTH or interrupted(worker):
        return
    fill(system, odd)
    if not factor(&block.matrix, True, worker):
        block.growth = SINGULAR
        return
    fill(system, odd)
    factor(&block.matrix, False, worker)


cdef void count_cells(const Shape* shape, double* counts) noexcept nogil:
    cdef Py_ssize_t i, j, row, width, count
    for i in range((shape.rows + 1) // 2):
        for j in range(shape.cols):
            count = 0
            for row in range(max(i - shape.reach, 0), min(i + shape.reach + 1, shape.rows)):
                width = width_at(shape, row - i)
                count += min(j + width + 1, shape.cols) - max(j - width, 0)
            counts[cell_of(shape, i, j, 0)] = count
            counts[cell_of(shape, i, j, DOWN)] = count


cdef inline void hadamard(vector* four) noexcept nogil:
    """Between four mirrored cells and the four blocks. It is its own inverse, but for a 4."""
    cdef vector top_sum = four[0] + four[1]
    cdef vector top_difference = four[0] - four[1]
    cdef vector bottom_sum = four[2] + four[3]
    cdef vector bottom_difference = four[2] - four[3]
    four[0] = top_sum + bottom_sum
    four[1] = top_difference + bottom_difference
    four[2] = top_sum - bottom_sum
    four[3] = top_difference - bottom_difference


cdef inline void fold(const System* system, const double* image, double** parts) noexcept nogil:
    """Split an image into each block's part."""
    cdef Shape shape = system.shape
    cdef const Block* block
    cdef vector[4] four
    cdef Py_ssize_t i, j
    cdef int k
    for i in range((shape.rows + 1) // 2):
        for j in range((shape.cols + 1) // 2):
            for k in range(4):
                four[k] = load(image + cell_of(&shape, i, j, k) * LANES) * 0.25
            hadamard(four)
            for k in range(4):
                block = &system.blocks[k]
                if i < block.rows and j < block.cols:
                    store(parts[k] + (i * block.cols + j) * LANES, four[k])


cdef inline void unfold(const System* system, double** parts, double* image) noexcept nogil:
    cdef Shape shape = system.shape
    cdef const Block* block
    cdef vector[4] four
    cdef Py_ssize_t i, j
    cdef int k
    for i in range((shape.rows + 1) // 2):
        for j in range((shape.cols + 1) // 2):
            for k in range(4):
                block = &system.blocks[k]
                four[k] = splat(0)
                if i < block.rows and j < block.cols:
                    four[k] = load(parts[k] + (i * block.cols + j) * LANES)
            hadamard(four)
            for k in range(4):
                store(image + cell_of(&shape, i, j, k) * LANES, four[k])


cdef void invert(const System* system, double* image, double* scratch) noexcept nogil:
    """Multiply an image by K's inverse. The scratch holds another image."""
    cdef double* parts[4]
    cdef int k
    for k in range(4):
        parts[k] = scratch
        scratch += system.blocks[k].matrix.size * LANES
    fold(system, image, parts)
    for k in range(4):
        substitute(&system.blocks[k].matrix, parts[k])
    unfold(system, parts, image)


cdef inline void coarsen(Shape shape, double* image) noexcept nogil:
    """Round an image so coarsely that a sum over any diamond or row of it is exact."""
    cdef Py_ssize_t k, size = shape.rows * shape.cols * LANES
    cdef vector peak = splat(0)
    for k from 0 <= k < size by LANES:
        peak = vmax(peak, vabs(load(image + k)))
    cdef vector rounder = peak * (4.0 * shape.cols * min(2 * shape.reach + 1, shape.rows))
    for k from 0 <= k < size by LANES:
        store(image + k, (load(image + k) + rounder) - rounder)


cdef inline void subtract_blur(Shape shape, const double* image, double* sums,
                               double* scratch) noexcept nogil:
    """Take K times an image from `sums`, by running sums along its rows."""
    cdef Py_ssize_t i, j, k, row, width
    cdef Py_ssize_t pitch = (shape.cols + 1) * LANES
    cdef const double* running
    cdef vector total
    for i in range(shape.rows):
        total = splat(0)
        store(scratch + i * pitch, total)
        for j in range(shape.cols):
            total += load(image + cell_of(&shape, i, j, 0) * LANES)
            store(scratch + i * pitch + (j + 1) * LANES, total)
    for i in range(shape.rows):
        for j in range(shape.cols):
            total = splat(0)
            for row in range(max(i - shape.reach, 0), min(i + shape.reach + 1, shape.rows)):
                width = width_at(&shape, row - i)
                running = scratch + row * pitch
                total += (load(running + min(j + width + 1, shape.cols) * LANES)
                          - load(running + max(j - width, 0) * LANES))
            k = cell_of(&shape, i, j, 0) * LANES
            store(sums + k, load(sums + k) - total)


cdef void refine(const System* system, double* image, double* sums, double* scratch) noexcept nogil:
    """One step of iterative refinement. It overwrites `sums`, which are c b.

    The residual is exact, as if in extended precision, so what error remains comes from the
    rounding of the input. The scratch holds two images.
    """
    cdef Py_ssize_t k, size = system.shape.rows * system.shape.cols * LANES
    coarsen(system.shape, image)
    subtract_blur(system.shape, image, sums, scratch)
    invert(system, sums, scratch)
    for k from 0 <= k < size by LANES:
        store(image + k, load(image + k) + load(sums + k))
