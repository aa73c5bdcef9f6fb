"""Undo the diamond blur by Gaussian elimination.

lu.pxi is the elimination itself, and system.pxi makes the blur of a shape into four band matrices.
This file owns their memory, and takes a stack of images through them, one image to a vector lane.
"""

from fastgrid._convolve.stencil cimport Diamond
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport FLOAT64, Buffer
from fastgrid._runtime.simd cimport (
    LANES,
    MAX_DOUBLE_LANES,
    ceil_div,
    lane_max,
    lane_sum,
    load,
    prefetch,
    splat,
    store,
    transpose_block,
    vabs,
    vector,
    vmax,
)
from fastgrid._runtime.threads cimport Worker, parallel_for, thread_count

include "fastgrid/_imaging/deblur/system.pxi"

# Up to so many cells the condition number is at most about 12,000, so one solve will do. Its error
# is then under this share of the largest result: condition * size * epsilon, with room to spare.
cdef Py_ssize_t UNREFINED_CELLS = 100
cdef double UNREFINED_ERROR = 1e-9

cdef enum:
    THREAD_WORK = 400_000  # multiplies that repay a thread
    GROUPS = 16  # groups of LANES images in a task

cdef struct Stack:
    const System* system
    const double* blurred
    double* out
    Py_ssize_t count, cells
    double unit
    double* scratch  # four images of vectors for each worker
    bint overflowed


cdef inline void interleave(const double* images, Py_ssize_t count, Py_ssize_t cells,
                            double* vectors) noexcept nogil:
    """From up to LANES images to a vector for each cell. Spare lanes repeat the first image."""
    cdef Py_ssize_t j, lane
    cdef Py_ssize_t in_squares = cells - cells % LANES if count == LANES else 0
    for j from 0 <= j < in_squares by LANES:
        transpose_block(images + j, cells, vectors + j * LANES, LANES)
    for j in range(in_squares, cells):
        store(vectors + j * LANES, splat(images[j]))
    for lane in range(1, count):
        for j in range(in_squares, cells):
            vectors[j * LANES + lane] = images[lane * cells + j]


cdef inline void separate(const double* vectors, Py_ssize_t count, Py_ssize_t cells,
                          double* images) noexcept nogil:
    """Undo `interleave`."""
    cdef Py_ssize_t j, lane
    cdef Py_ssize_t in_squares = cells - cells % LANES if count == LANES else 0
    for j from 0 <= j < in_squares by LANES:
        transpose_block(vectors + j * LANES, LANES, images + j, cells)
    for lane in range(count):
        for j in range(in_squares, cells):
            images[lane * cells + j] = vectors[j * LANES + lane]


cdef bint is_near_a_tie(const double* image, Py_ssize_t cells, double unit) noexcept nogil:
    """Whether refinement could change how some value rounds to a whole number of units."""
    cdef vector units, peak = splat(0), farthest = splat(0)
    cdef Py_ssize_t j
    for j in range(cells):
        units = load(image + j * LANES) * (1 / unit)
        peak = vmax(peak, vabs(units))
        farthest = vmax(farthest, vabs(units - rounded(units)))
    return lane_max(farthest + UNREFINED_ERROR * peak) >= 0.5


cdef inline bint is_finite(const double* image, Py_ssize_t cells) noexcept nogil:
    cdef vector zero_or_nan = splat(0)
    cdef Py_ssize_t j
    for j in range(cells):
        zero_or_nan += load(image + j * LANES) * 0
    return lane_sum(zero_or_nan) == 0


cdef inline void solve_group(Stack* stack, Py_ssize_t first, double* scratch) noexcept nogil:
    """Solve up to LANES images, from number `first` on."""
    cdef Py_ssize_t j, cells = stack.cells
    cdef Py_ssize_t count = min(stack.count - first, LANES)
    cdef const double* blurred = stack.blurred + first * cells
    cdef double* out = stack.out + first * cells
    cdef double* image = scratch
    cdef double* sums = scratch + cells * LANES
    cdef double* spare = scratch + 2 * cells * LANES
    cdef vector total
    interleave(blurred, count, cells, image)
    for j in range(cells):
        prefetch(blurred + (cells + j) * LANES)
        prefetch(out + j * LANES)
        total = load(image + j * LANES) * stack.system.counts[j]
        store(image + j * LANES, total)
        store(sums + j * LANES, total)
    invert(stack.system, image, spare)
    if cells > UNREFINED_CELLS or (stack.unit and is_near_a_tie(image, cells, stack.unit)):
        refine(stack.system, image, sums, spare)
    if not is_finite(image, cells):
        stack.overflowed = True
    separate(image, count, cells, out)


cdef void solve_groups(void* job, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Stack* stack = <Stack*>job
    cdef double* scratch = stack.scratch + 4 * stack.cells * LANES * worker.slot
    cdef Py_ssize_t first, start = task * GROUPS * LANES
    cdef Py_ssize_t end = min(start + GROUPS * LANES, stack.count)
    for first from start <= first < end by LANES:
        solve_group(stack, first, scratch)


def cost(rows, cols, distance):
    """The multiplies and the bytes that factoring a shape takes."""
    cdef Shape shape = shape_of(rows, cols, distance)
    cdef Matrix matrix = block_of(&shape, 0).matrix
    cdef double size = matrix.size
    cdef double band = matrix.band + MAX_DOUBLE_LANES
    multiplies = size * min(2 * band * band, size * size / 3)
    doubles = size * (matrix.pitch + 2)
    return 4 * multiplies, 4 * doubles * sizeof(double)


cdef class Factors:
    """The factors for one shape: an `Inverse`, as select.py describes it."""

    cdef System system
    cdef Arena memory
    cdef Diamond diamond
    cdef readonly double growth

    def __init__(self, Py_ssize_t rows, Py_ssize_t cols, Py_ssize_t distance, workers):
        cdef System* system = &self.system
        cdef Arena scratch = Arena()
        cdef Matrix* matrix
        cdef int odd
        self.memory = Arena()
        system.shape = shape_of(rows, cols, distance)
        self.diamond = Diamond((system.shape.rows, system.shape.cols), distance)
        system.shape.widths = self.diamond.offsets.widths
        system.counts = <double*>self.memory.take(rows * cols, sizeof(double))
        for odd in range(4):
            system.blocks[odd] = block_of(&system.shape, odd)
            matrix = &system.blocks[odd].matrix
            matrix.entries = <double*>self.memory.take(entry_count(matrix), sizeof(double))
            matrix.swaps = <int*>self.memory.take(2 * matrix.size, sizeof(int))
            matrix.tops = matrix.swaps + matrix.size
            matrix.scratch = <double*>scratch.take(matrix.size + 1, sizeof(vector))

        matrix = &system.blocks[0].matrix
        cdef double work = 4.0 * matrix.size * matrix.band * matrix.band
        parallel_for(factor_block, system, 4, thread_count(workers, 1 + work / THREAD_WORK))
        with nogil:
            count_cells(&system.shape, system.counts)
        self.growth = self.worst_growth(system.counts[rows // 2 * cols + cols // 2])

    cdef double worst_growth(self, double largest_count) noexcept:
        cdef double worst = 0
        cdef int odd
        for odd in range(4):
            if self.system.blocks[odd].growth == SINGULAR:
                return SINGULAR
            worst = max(worst, self.system.blocks[odd].growth)
        return worst * largest_count

    def solve(self, Buffer blurred, Buffer out, threads, double unit=0):
        cdef Arena memory = Arena()
        cdef Stack stack
        stack.system = &self.system
        stack.blurred = <double*>blurred.packed(FLOAT64)
        stack.out = <double*>out.packed(FLOAT64)
        stack.cells = self.system.shape.rows * self.system.shape.cols
        stack.count = blurred.source.rows * blurred.source.cols // stack.cells
        stack.unit = unit
        stack.overflowed = False
        cdef Py_ssize_t tasks = ceil_div(stack.count, GROUPS * LANES)
        cdef double work = <double>stack.count * stack.cells * self.system.blocks[0].matrix.pitch
        cdef int workers = thread_count(threads, min(<double>tasks, 1 + work / THREAD_WORK))
        stack.scratch = <double*>memory.take(workers * 4 * stack.cells, sizeof(vector))
        parallel_for(solve_groups, &stack, tasks, workers)
        return not stack.overflowed
