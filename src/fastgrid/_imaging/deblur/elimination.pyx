"""Undo the diamond blur by Gaussian elimination.

With K the 0/1 diamond matrix and c the cell counts, solve K x = c b. K commutes with both flips,
so it splits into four blocks, one for each choice of even or odd along the two axes. With the
shorter side running fastest, each block is a band matrix, factored with partial pivoting.

The factoring puts vector lanes down a column, and the solving puts them across images. Neither
sums across lanes or fuses a multiply, so every SIMD level gives the same bits.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from fastgrid._runtime.buffer cimport FLOAT64, Buffer
from fastgrid._convolve.stencil cimport Diamond
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for, thread_count
from fastgrid._runtime.simd cimport (
    LANES,
    blend,
    ceil_div,
    lane_max,
    lane_sum,
    load,
    prefetch,
    round_up,
    splat,
    store,
    transpose_block,
    vabs,
    vector,
    vmax,
)

# Rounding cannot tell a singular block from a nearly singular one, so a block that amplifies a
# test vector by this much is eliminated again, exactly, modulo a prime.
cdef double SUSPECT_GROWTH = 1e6
cdef double HARMLESS_GROWTH = 100
cdef double PRIME = 67108859  # under 2^26, so that products are exact in doubles
cdef double UNREFINED_ERROR = 1e-9  # of the largest result: condition * size * epsilon, and more

cdef enum:
    UNREFINED_CELLS = 100  # the condition number is at most about 12,000, so one solve will do
    THREAD_WORK = 400_000  # multiplies that repay a thread
    GROUPS = 16  # groups of LANES images in a task
    PANEL = 5  # rows of an inverse that are multiplied at once; it divides a 10 by 10's blocks
    INVERTED_SIZE = 40  # beyond this, a block's band makes substitution the cheaper
    INVERTED_COUNT = 256  # images that repay inverting the blocks

cdef struct Shape:
    Py_ssize_t long, short
    Py_ssize_t distance  # along the long side, once the diamond is cut to the image
    const Py_ssize_t* widths  # the diamond's, across the short side
    Py_ssize_t long_step, short_step  # between an image's cells

cdef struct Band:
    Py_ssize_t long, short, size  # its half-sides, and their product
    int long_sign, short_sign
    Py_ssize_t band, pitch
    double* entries  # (i, j) is at j * pitch + i; the factors keep 1 / pivot on the diagonal
    int* swaps
    int* tops  # the first row of U that is non-zero in each column
    double* scratch  # a vector for each unknown, and one more
    double growth
    double* inverse  # NULL, or panels of PANEL rows, each by columns

cdef struct System:
    Shape shape
    Band[4] blocks
    double* counts


cdef void measure_block(Band* block, const Shape* shape, int index) noexcept nogil:
    block.long_sign, block.short_sign = -1 if index & 2 else 1, -1 if index & 1 else 1
    block.long = (shape.long + (block.long_sign > 0)) // 2
    block.short = (shape.short + (block.short_sign > 0)) // 2
    block.size = block.long * block.short
    block.band = max(min(shape.distance * block.short, block.size - 1), 0)
    block.pitch = round_up(min(3 * block.band + 1, block.size), 8)  # row swaps double U's band


cdef inline Py_ssize_t entry_count(const Band* block) noexcept nogil:
    return block.size * (block.pitch + 1) + 8


cdef void fill(Band* block, const Shape* shape) noexcept nogil:
    """Each column is the diamonds around one cell and its mirror images, with their signs."""
    cdef Py_ssize_t i, j, row, col, mirror, centre_row, centre_col, width, reach = shape.distance
    cdef double sign
    cdef double* column
    memset(block.entries, 0, entry_count(block) * sizeof(double))
    for i in range(block.long):
        for j in range(block.short):
            column = block.entries + (i * block.short + j) * block.pitch
            for mirror in range(4):
                centre_row = shape.long - 1 - i if mirror & 2 else i
                centre_col = shape.short - 1 - j if mirror & 1 else j
                if (mirror & 2 and centre_row == i) or (mirror & 1 and centre_col == j):
                    continue
                sign = ((block.long_sign if mirror & 2 else 1)
                        * (block.short_sign if mirror & 1 else 1))
                for row in range(max(centre_row - reach, 0), min(i + reach + 1, block.long)):
                    width = shape.widths[max(row - centre_row, centre_row - row)]
                    for col in range(max(centre_col - width, 0),
                                     min(centre_col + width + 1, block.short)):
                        column[row * block.short + col] += sign


cdef inline vector rounded(vector values) noexcept nogil:
    cdef double rounder = 1.5 * 2.0 ** 52
    return (values + rounder) - rounder


cdef inline vector reduced(vector values, bint modular) noexcept nogil:
    return values - PRIME * rounded(values * (1 / PRIME)) if modular else values


cdef double modular_inverse(double value) noexcept nogil:
    cdef int64_t prime = <int64_t>PRIME, base = <int64_t>value, power = prime - 2, result = 1
    while power:  # Fermat's little theorem
        result = result * base % prime if power & 1 else result
        base, power = base * base % prime, power >> 1
    return result


cdef inline bint factor(Band* block, bint modular, Worker* worker) noexcept nogil:
    """LU in place. False if a column has no pivot."""
    cdef Py_ssize_t i, j, k, pivot, first, end, last = -1, pitch = block.pitch
    cdef double* multipliers = block.scratch
    cdef double* column
    cdef double* other
    cdef double largest, inverse, entry
    cdef uint64_t below
    cdef vector scaled
    for k in range(block.size):
        column, end = block.entries + k * pitch, min(k + block.band + 1, block.size)
        pivot, largest = k, 0
        for i in range(k, end):
            pivot = i if fabs(column[i]) > largest else pivot
            largest = max(largest, fabs(column[i]))
        if largest == 0 or ((k % 64 == 63 or block.band > 256) and interrupted(worker)):
            return False
        for j in range(last + 1, min(pivot + block.band + 1, block.size)):
            block.tops[j], last = k, j
        block.swaps[k] = pivot
        if pivot != k:
            for j in range(k, last + 1):
                other = block.entries + j * pitch
                other[k], other[pivot] = other[pivot], other[k]

        # Whole aligned vectors, with zero multipliers for the lanes outside the column's band.
        inverse = modular_inverse(column[k]) if modular else 1 / column[k]
        first = k + 1 - (k + 1) % LANES
        for i from first <= i < end by LANES:
            below = ((<uint64_t>1 << min(end - i, LANES)) - 1) >> max(k + 1 - i, 0)
            below <<= max(k + 1 - i, 0)
            scaled = reduced(load(column + i) * inverse, modular)
            store(multipliers + i, blend(below, scaled, splat(0)))
            store(column + i, blend(below, scaled, load(column + i)))
        column[k] = inverse
        for j in range(k + 1, last + 1):
            other = block.entries + j * pitch
            entry = other[k]
            for i from first <= i < end by LANES:
                store(other + i, reduced(load(other + i) - load(multipliers + i) * entry, modular))
    return True


cdef inline void subtract(double* unknowns, Py_ssize_t begin, Py_ssize_t end,
                          const double* column, vector known) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(begin, end):
        store(unknowns + i * LANES, load(unknowns + i * LANES) - known * column[i])


cdef void substitute(const Band* factors, double* unknowns) noexcept nogil:
    """Solve in place, with a vector of right-hand sides for each unknown."""
    cdef Band block = factors[0]
    cdef Py_ssize_t k
    cdef vector known
    for k in range(block.size):
        known = load(unknowns + block.swaps[k] * LANES)
        store(unknowns + block.swaps[k] * LANES, load(unknowns + k * LANES))
        store(unknowns + k * LANES, known)
        subtract(unknowns, k + 1, min(k + block.band + 1, block.size),
                 block.entries + k * block.pitch, known)
    for k in reversed(range(block.size)):
        known = load(unknowns + k * LANES) * block.entries[k * block.pitch + k]
        store(unknowns + k * LANES, known)
        subtract(unknowns, block.tops[k], k, block.entries + k * block.pitch, known)


cdef void write_inverse(const Band* block, double* unknowns) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(block.size):
        for i in range(round_up(block.size, PANEL)):
            store(unknowns + i * LANES, splat(i == j))
        substitute(block, unknowns)
        for i in range(round_up(block.size, PANEL)):
            block.inverse[(i - i % PANEL) * block.size + j * PANEL + i % PANEL] = (
                unknowns[i * LANES]
            )


cdef void multiply(const Band* block, double* unknowns) noexcept nogil:
    """What `substitute` does, by the inverse. Its sums stay in registers."""
    cdef vector[INVERTED_SIZE] products
    cdef vector[PANEL] sums
    cdef const double* entries = block.inverse
    cdef Py_ssize_t i, j, k
    for i from 0 <= i < block.size by PANEL:
        for k in range(PANEL):
            sums[k] = splat(0)
        for j in range(block.size):
            for k in range(PANEL):
                sums[k] += load(unknowns + j * LANES) * entries[k]
            entries += PANEL
        for k in range(PANEL):
            products[i + k] = sums[k]
    for i in range(block.size):
        store(unknowns + i * LANES, products[i])


cdef double growth_of(const Band* block) noexcept nogil:
    """The most that the inverse makes of noise of deviation 1, by a step of inverse iteration."""
    cdef uint64_t state = 1
    cdef double growth = 0, energy = 0
    cdef Py_ssize_t k
    for k in range(block.size):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's generator
        store(block.scratch + k * LANES, splat(<int64_t>state * 2.0 ** -62))
    substitute(block, block.scratch)
    for k in range(block.size):
        growth = max(growth, fabs(block.scratch[k * LANES]))
        energy += block.scratch[k * LANES] ** 2
    if growth > HARMLESS_GROWTH:  # the noise may have had little of the worst direction
        substitute(block, block.scratch)
        for k in range(block.size):
            growth = max(growth, fabs(block.scratch[k * LANES]) / sqrt(energy))
    return growth if energy < INFINITY else INFINITY


cdef void prepare_block(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Factor one block, and set its growth: -1 if it is singular."""
    cdef System* system = <System*>job
    cdef Band* block = &system.blocks[index]
    fill(block, &system.shape)
    block.growth = growth_of(block) if factor(block, False, worker) else INFINITY
    if not (block.growth < SUSPECT_GROWTH or interrupted(worker)):
        fill(block, &system.shape)
        if factor(block, True, worker):
            fill(block, &system.shape)
            factor(block, False, worker)
        else:
            block.growth = -1


cdef void count_cells(const Shape* shape, double* counts) noexcept nogil:
    cdef Py_ssize_t i, j, row, width, count
    for i in range((shape.long + 1) // 2):
        for j in range(shape.short):
            count = 0
            for row in range(max(i - shape.distance, 0), min(i + shape.distance + 1, shape.long)):
                width = shape.widths[max(row - i, i - row)]
                count += min(j + width + 1, shape.short) - max(j - width, 0)
            counts[i * shape.long_step + j * shape.short_step] = count
            counts[(shape.long - 1 - i) * shape.long_step + j * shape.short_step] = count


cdef inline void hadamard(vector* corners) noexcept nogil:
    """Between four mirrored cells and the four blocks. It is its own inverse, but for a 4."""
    cdef vector a = corners[0] + corners[1], b = corners[0] - corners[1]
    cdef vector c = corners[2] + corners[3], d = corners[2] - corners[3]
    corners[0], corners[1], corners[2], corners[3] = a + c, b + d, a - c, b - d


cdef inline void fold(const System* system, double* cells, double* folded,
                      bint unfolding) noexcept nogil:
    cdef Shape shape = system.shape
    cdef double* starts[4]
    cdef double* places[4]
    cdef vector[4] corners
    cdef Py_ssize_t i, j
    cdef bint present
    cdef int k
    for k in range(4):
        starts[k] = folded
        folded += system.blocks[k].size * LANES
    for i in range((shape.long + 1) // 2):
        for j in range((shape.short + 1) // 2):
            for k in range(4):
                places[k] = cells + LANES * (
                    (shape.long - 1 - i if k & 2 else i) * shape.long_step
                    + (shape.short - 1 - j if k & 1 else j) * shape.short_step
                )
                corners[k] = load(places[k]) * 0.25
            if not unfolding:
                hadamard(corners)
            for k in range(4):
                present = i < system.blocks[k].long and j < system.blocks[k].short
                if unfolding:
                    corners[k] = splat(0)
                    if present:
                        corners[k] = load(starts[k])
                elif present:
                    store(starts[k], corners[k])
                starts[k] += present * LANES
            if unfolding:
                hadamard(corners)
                for k in range(4):
                    store(places[k], corners[k])


cdef void invert(const System* system, double* cells, double* folded) noexcept nogil:
    """Replace a vector of images by K's inverse times them."""
    cdef Py_ssize_t k, start = 0
    fold(system, cells, folded, False)
    for k in range(4):
        if system.blocks[k].inverse == NULL:
            substitute(&system.blocks[k], folded + start)
        else:
            multiply(&system.blocks[k], folded + start)
        start += system.blocks[k].size * LANES
    fold(system, cells, folded, True)


cdef void refine(const System* system, double* cells, double* sums, double* scratch) noexcept nogil:
    """One step of refinement, which spends `sums`, the right-hand sides.

    The solution is first rounded so coarsely that every sum in K x is exact, as in extended
    precision. What error remains comes from rounding the input.
    """
    cdef Shape shape = system.shape
    cdef Py_ssize_t i, j, k, row, width, size = shape.long * shape.short * LANES
    cdef vector total, rounder = splat(0)
    cdef double* running
    for k from 0 <= k < size by LANES:
        rounder = vmax(rounder, vabs(load(cells + k)))
    rounder *= 4.0 * shape.short * min(2 * shape.distance + 1, shape.long)
    for i in range(shape.long):
        running, total = scratch + i * (shape.short + 1) * LANES, splat(0)
        store(running, total)
        for j in range(shape.short):
            k = (i * shape.long_step + j * shape.short_step) * LANES
            store(cells + k, (load(cells + k) + rounder) - rounder)
            total += load(cells + k)
            store(running + (j + 1) * LANES, total)
    for i in range(shape.long):
        for j in range(shape.short):
            total = splat(0)
            for row in range(max(i - shape.distance, 0), min(i + shape.distance + 1, shape.long)):
                width = shape.widths[max(row - i, i - row)]
                running = scratch + row * (shape.short + 1) * LANES
                total += (load(running + min(j + width + 1, shape.short) * LANES)
                          - load(running + max(j - width, 0) * LANES))
            k = (i * shape.long_step + j * shape.short_step) * LANES
            store(sums + k, load(sums + k) - total)
    invert(system, sums, scratch)
    for k from 0 <= k < size by LANES:
        store(cells + k, load(cells + k) + load(sums + k))


cdef bint near_half_way(const double* cells, Py_ssize_t size, double unit) noexcept nogil:
    """Whether refinement could change how some value rounds to a whole number of units."""
    cdef vector units, peak = splat(0), off = splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < size by LANES:
        units = load(cells + j) * (1 / unit)
        peak, off = vmax(peak, vabs(units)), vmax(off, vabs(units - rounded(units)))
    return lane_max(off + UNREFINED_ERROR * peak) >= 0.5


cdef struct Stack:
    const System* system
    const double* blurred
    double* out
    Py_ssize_t count, cells
    double unit
    double* scratch  # four vectors a cell, for each worker
    double* peaks  # for each worker, the largest input; NaN if a result is not finite


cdef inline void interleave(double* images, Py_ssize_t count, Py_ssize_t cells, double* vectors,
                            bint back) noexcept nogil:
    """From up to LANES images to a vector a cell, or back. Spare lanes repeat the first image."""
    cdef Py_ssize_t j, lane, whole = cells - cells % LANES if count == LANES else 0
    for j from 0 <= j < whole by LANES:
        if back:
            transpose_block(vectors + j * LANES, LANES, images + j, cells)
        else:
            transpose_block(images + j, cells, vectors + j * LANES, LANES)
    for j in range(whole, cells):
        if back:
            images[j] = vectors[j * LANES]
        else:
            store(vectors + j * LANES, splat(images[j]))
    for lane in range(1, count):
        for j in range(whole, cells):
            if back:
                images[lane * cells + j] = vectors[j * LANES + lane]
            else:
                vectors[j * LANES + lane] = images[lane * cells + j]


cdef void solve_groups(void* job, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Stack* stack = <Stack*>job
    cdef Py_ssize_t first, j, count, size = stack.cells * LANES
    cdef double* cells = stack.scratch + 4 * size * worker.slot
    cdef double* sums = cells + size
    cdef vector values, peak = splat(0), check = splat(0)
    cdef Py_ssize_t end = min((task + 1) * GROUPS * LANES, stack.count)
    for first from task * GROUPS * LANES <= first < end by LANES:
        count = min(stack.count - first, LANES)
        interleave(<double*>stack.blurred + first * stack.cells, count, stack.cells, cells, False)
        for j in range(stack.cells):
            prefetch(stack.blurred + (first + LANES) * stack.cells + j * LANES)
            prefetch(stack.out + first * stack.cells + j * LANES)
            values = load(cells + j * LANES)
            peak = vmax(peak, vabs(values))
            store(cells + j * LANES, values * stack.system.counts[j])
            store(sums + j * LANES, values * stack.system.counts[j])
        invert(stack.system, cells, sums + size)
        if stack.cells > UNREFINED_CELLS or (stack.unit and near_half_way(cells, size, stack.unit)):
            refine(stack.system, cells, sums, sums + size)
        for j from 0 <= j < size by LANES:
            check += load(cells + j) * 0
        interleave(stack.out + first * stack.cells, count, stack.cells, cells, True)
    if stack.peaks[worker.slot] >= 0:
        stack.peaks[worker.slot] = max(stack.peaks[worker.slot], lane_max(peak)) + lane_sum(check)


cdef Shape shape_of(Py_ssize_t rows, Py_ssize_t cols, Py_ssize_t distance) noexcept:
    if rows >= cols:
        return Shape(rows, cols, min(distance, rows - 1), NULL, cols, 1)
    return Shape(cols, rows, min(distance, cols - 1), NULL, 1, cols)


def cost(rows, cols, distance):
    """The multiplies and the bytes that factoring a shape takes."""
    cdef Shape shape = shape_of(rows, cols, distance)
    cdef Band block
    measure_block(&block, &shape, 0)
    cdef double size = block.size, band = block.band + 8
    return 4 * size * min(2 * band * band, size * size / 3), 32 * size * (block.pitch + 2)


cdef class Factors:
    """The factors for one shape. `growth` is as for any `Inverse`."""

    cdef System system
    cdef Arena memory
    cdef Diamond diamond
    cdef readonly double growth

    def __init__(self, Py_ssize_t rows, Py_ssize_t cols, Py_ssize_t distance, workers):
        cdef System* system = &self.system
        cdef Arena scratch = Arena()
        cdef Band* block
        cdef int k
        self.memory = Arena()
        system.shape = shape_of(rows, cols, distance)
        self.diamond = Diamond((system.shape.long, system.shape.short), distance)
        system.shape.widths = self.diamond.offsets.widths
        system.counts = <double*>self.memory.take(rows * cols, sizeof(double))
        for k in range(4):
            block = &system.blocks[k]
            measure_block(block, &system.shape, k)
            block.entries = <double*>self.memory.take(entry_count(block), sizeof(double))
            block.swaps = <int*>self.memory.take(2 * block.size, sizeof(int))
            block.tops = block.swaps + block.size
            block.scratch = <double*>scratch.take(block.size + 1, LANES * sizeof(double))
        block = &system.blocks[0]
        cdef double work = 4.0 * block.size * block.band * block.band
        parallel_for(prepare_block, system, 4, thread_count(workers, 1 + work / THREAD_WORK))
        with nogil:
            count_cells(&system.shape, system.counts)
        for k in range(4):
            if system.blocks[k].growth < 0:
                self.growth = -1
                break
            if not system.blocks[k].growth <= self.growth:
                self.growth = min(INFINITY, system.blocks[k].growth)
        if self.growth > 0:
            self.growth *= system.counts[rows // 2 * cols + cols // 2]

    def solve(self, Buffer blurred, Buffer out, threads, double unit=0):
        """Deblur images that lie one after another; `out` may be `blurred`.

        Give `unit` if the results will be rounded to multiples of it, so that ties are settled.
        Returns the largest magnitude in the input, or NaN if a result is not finite.
        """
        cdef const Band* block = &self.system.blocks[0]
        cdef Arena memory = Arena()
        cdef Stack stack
        cdef System system = self.system
        cdef int slot, k
        stack.system, stack.unit = &system, unit
        stack.blurred, stack.out = <double*>blurred.packed(FLOAT64), <double*>out.packed(FLOAT64)
        stack.cells = self.system.shape.long * self.system.shape.short
        stack.count = blurred.source.rows * blurred.source.cols // stack.cells
        if stack.count >= INVERTED_COUNT and block.size <= INVERTED_SIZE:
            for k in range(4):
                system.blocks[k].inverse = <double*>memory.take(INVERTED_SIZE**2, sizeof(double))
                write_inverse(&system.blocks[k],
                              <double*>memory.take(INVERTED_SIZE, sizeof(vector)))
        cdef Py_ssize_t tasks = ceil_div(stack.count, GROUPS * LANES)
        cdef double work = <double>stack.count * stack.cells * block.pitch
        cdef int workers = thread_count(threads, min(<double>tasks, 1 + work / THREAD_WORK))
        stack.scratch = <double*>memory.take(workers * (4 * stack.cells * LANES + 1),
                                             sizeof(double))
        stack.peaks = stack.scratch + workers * 4 * stack.cells * LANES
        memset(stack.peaks, 0, workers * sizeof(double))
        parallel_for(solve_groups, &stack, tasks, workers)
        for slot in range(1, workers):
            stack.peaks[0] = max(stack.peaks[0], stack.peaks[slot]) + 0 * stack.peaks[slot]
        return stack.peaks[0]
