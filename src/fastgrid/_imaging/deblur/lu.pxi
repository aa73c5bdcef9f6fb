"""Gaussian elimination with partial pivoting, on a band matrix.

`factor` turns the matrix into its LU factors, and `substitute` solves with them. Factoring puts
vector lanes down a column, and substitution puts a different right-hand side in each lane. Neither
sums across lanes or fuses a multiply with an add, so every SIMD level gives the same bits.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t, uint64_t

from fastgrid._runtime.simd cimport (
    LANES,
    MAX_DOUBLE_LANES,
    blend,
    first_lanes,
    load,
    round_up,
    splat,
    store,
    vector,
)
from fastgrid._runtime.threads cimport Worker, interrupted


cdef double PRIME = 67108859  # under 2^26, so that products are exact in doubles
cdef double HARMLESS_GROWTH = 100  # too little to be worth a closer estimate

cdef struct Matrix:
    Py_ssize_t size
    Py_ssize_t band  # the diagonals to each side of the main one
    Py_ssize_t pitch  # Entry (i, j) is at j * pitch + i. Columns overlap where they are zero.
    double* entries  # The factors keep 1 / pivot on the diagonal.
    int* swaps  # the row that each step took as its pivot
    int* tops  # the first row of U that is not zero in each column
    double* scratch  # a vector for each unknown, and one more


cdef inline Matrix band_matrix(Py_ssize_t size, Py_ssize_t band) noexcept nogil:
    """The layout, with no memory yet."""
    band = max(min(band, size - 1), 0)
    cdef Py_ssize_t height = min(3 * band + 1, size)  # Row swaps double the band of U.
    return Matrix(size, band, round_up(height, MAX_DOUBLE_LANES), NULL, NULL, NULL, NULL)


cdef inline Py_ssize_t entry_count(const Matrix* matrix) noexcept nogil:
    return matrix.size * (matrix.pitch + 1) + MAX_DOUBLE_LANES


cdef inline double* column_of(const Matrix* matrix, Py_ssize_t j) noexcept nogil:
    return matrix.entries + j * matrix.pitch


cdef inline bint factor(const Matrix* given, bint modular, Worker* worker) noexcept nogil:
    """LU in place. False if a column has no pivot, or if the call is interrupted.

    With `modular`, the arithmetic is modulo PRIME, and so has no rounding.
    """
    cdef Matrix matrix = given[0]
    cdef Py_ssize_t j, k, pivot, end
    cdef Py_ssize_t last = -1  # the last column that any pivot row has reached
    cdef double* column
    for k in range(matrix.size):
        end = min(k + matrix.band + 1, matrix.size)
        pivot = largest_in(column_of(&matrix, k), k, end)
        if column_of(&matrix, k)[pivot] == 0:
            return False
        if (k % 64 == 63 or matrix.band > 256) and interrupted(worker):  # Narrow steps are quick.
            return False
        while last < min(pivot + matrix.band, matrix.size - 1):
            last += 1
            matrix.tops[last] = k
        matrix.swaps[k] = pivot
        if pivot != k:
            for j in range(k, last + 1):
                column = column_of(&matrix, j)
                column[k], column[pivot] = column[pivot], column[k]
        eliminate(&matrix, k, end, last, modular)
    return True


cdef inline Py_ssize_t largest_in(const double* column, Py_ssize_t start,
                                  Py_ssize_t end) noexcept nogil:
    cdef Py_ssize_t i, found = start
    cdef double largest = 0
    for i in range(start, end):
        found = i if fabs(column[i]) > largest else found
        largest = max(largest, fabs(column[i]))
    return found


cdef inline void eliminate(const Matrix* matrix, Py_ssize_t k, Py_ssize_t end, Py_ssize_t last,
                           bint modular) noexcept nogil:
    """The hot loop: subtract multiples of row k from the rows below it, down to `end`.

    It works on whole, aligned vectors, in which a lane outside those rows has a multiplier of 0.
    """
    cdef double* column = column_of(matrix, k)
    cdef double* multipliers = matrix.scratch
    cdef double inverse = modular_inverse(column[k]) if modular else 1 / column[k]
    cdef double entry
    cdef Py_ssize_t i, j, first = (k + 1) - (k + 1) % LANES
    cdef uint64_t inside
    cdef vector scaled
    for i from first <= i < end by LANES:
        inside = first_lanes(min(end - i, LANES)) & ~first_lanes(max(k + 1 - i, 0))
        scaled = reduced(load(column + i) * inverse, modular)
        store(multipliers + i, blend(inside, scaled, splat(0)))
        store(column + i, blend(inside, scaled, load(column + i)))
    column[k] = inverse
    for j in range(k + 1, last + 1):
        column = column_of(matrix, j)
        entry = column[k]
        for i from first <= i < end by LANES:
            store(column + i, reduced(load(column + i) - load(multipliers + i) * entry, modular))


cdef void substitute(const Matrix* factors, double* unknowns) noexcept nogil:
    """Solve in place, forward through L and back through U. Each unknown is a vector."""
    cdef Matrix lu = factors[0]
    cdef Py_ssize_t k
    cdef vector known
    for k in range(lu.size):
        known = load(unknowns + lu.swaps[k] * LANES)
        store(unknowns + lu.swaps[k] * LANES, load(unknowns + k * LANES))
        store(unknowns + k * LANES, known)
        subtract(unknowns, k + 1, min(k + lu.band + 1, lu.size), column_of(&lu, k), known)
    for k in reversed(range(lu.size)):
        known = load(unknowns + k * LANES) * column_of(&lu, k)[k]
        store(unknowns + k * LANES, known)
        subtract(unknowns, lu.tops[k], k, column_of(&lu, k), known)


cdef inline void subtract(double* unknowns, Py_ssize_t start, Py_ssize_t end,
                          const double* column, vector known) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(start, end):
        store(unknowns + i * LANES, load(unknowns + i * LANES) - known * column[i])


cdef double growth_of(const Matrix* factors) noexcept nogil:
    """The most that solving makes of noise of deviation 1, by a step of inverse iteration."""
    cdef double* noise = factors.scratch
    cdef double growth = 0, energy = 0
    cdef uint64_t state = 1
    cdef Py_ssize_t k
    for k in range(factors.size):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's generator
        store(noise + k * LANES, splat(<int64_t>state * 2.0 ** -62))
    substitute(factors, noise)
    for k in range(factors.size):
        growth = max(growth, fabs(noise[k * LANES]))
        energy += noise[k * LANES] ** 2
    if growth > HARMLESS_GROWTH:  # The noise may have had little of the worst direction.
        substitute(factors, noise)
        for k in range(factors.size):
            growth = max(growth, fabs(noise[k * LANES]) / sqrt(energy))
    return growth if energy < INFINITY else INFINITY


cdef inline vector rounded(vector values) noexcept nogil:
    """To whole numbers: a sum this large has no bits left for a fraction."""
    cdef double rounder = 1.5 * 2.0 ** 52
    return (values + rounder) - rounder


cdef inline vector reduced(vector values, bint modular) noexcept nogil:
    if modular:
        return values - PRIME * rounded(values * (1 / PRIME))
    return values


cdef double modular_inverse(double value) noexcept nogil:
    """value ** (PRIME - 2), by Fermat's little theorem."""
    cdef int64_t prime = <int64_t>PRIME
    cdef int64_t power = prime - 2
    cdef int64_t base = <int64_t>value
    cdef int64_t result = 1
    while power:
        if power & 1:
            result = result * base % prime
        base = base * base % prime
        power >>= 1
    return result
