"""The passes of a mixed-radix fast Fourier transform, seen as the reduction of polynomials.

A convolution is a product of polynomials. A block of n coefficients stands for a polynomial modulo
x^n - c. Let R be the radix, r^R = c and w = exp(2 pi i / R). Then x^n - c has the R factors
x^(n/R) - r w^k, and one pass *splits* the block into its remainders modulo each of them. To do so
it cuts the block into R chunks, multiplies chunk j by the twiddle r^j, and takes a DFT across the
chunks. After the last pass each remainder is one number, the polynomial's value at a root, and
there the product is a plain multiplication. To *merge* is to undo a pass.

This form has three merits:

- A block has one set of twiddles, so a pass streams through memory. A coefficient may be one
  vector or a whole row of them, and lanes are never shuffled.
- Merging in the reverse order puts everything back in place, so there is no bit reversal.
- A transform modulo x^n - i takes 2n real coefficients, the second n as imaginary parts, and
  convolves them modulo x^2n + 1. That is a real transform with no step to untangle its halves.
"""

from fastgrid._fft.butterflies cimport Complex, Planes, advanced, butterfly, fetch, put
from fastgrid._fft.schedule cimport LAST_RADIX, MAX_RADIX, Passes, Schedule, kept_schedule
from fastgrid._runtime.simd cimport LANES, REGISTERS, SINGLE, scalar

cdef struct Pass:
    # One pass over adjacent blocks.
    Planes data
    const scalar* twiddles
    Py_ssize_t blocks
    Py_ssize_t chunk  # scalars in a chunk
    Py_ssize_t span  # scalars to work on, from the start of each chunk


cdef inline int largest_radix() noexcept nogil:
    """With 16 registers, a radix above 8 spills so much that one more pass is faster."""
    return MAX_RADIX if REGISTERS > 16 else 8


cdef Schedule schedule_for(Py_ssize_t length, bint down_columns, int last=LAST_RADIX):
    """The schedule that suits this build's registers and number type."""
    return kept_schedule(length, down_columns, last, largest_radix(), SINGLE)


cdef inline const scalar* roots_of(const Passes* passes, int level,
                                   Py_ssize_t block) noexcept nogil:
    """The twiddles of one block, in the pass numbered `level`."""
    return <const scalar*>passes.twiddles[level] + block * 2 * (passes.radices[level] - 1)


cdef inline Pass pass_of(const Passes* passes, int level, Py_ssize_t block, Planes data,
                         Py_ssize_t size) noexcept nogil:
    """The pass over one whole block, which has `size` scalars in each plane."""
    cdef Py_ssize_t chunk = size // passes.radices[level]
    return Pass(data, roots_of(passes, level, block), 1, chunk, chunk)


cdef inline void butterflies(int radix, bint inverse, const Pass* this_pass) noexcept nogil:
    # The compiler knows that no store changes a local copy, so these stay in registers.
    cdef Planes data = this_pass.data
    cdef Py_ssize_t chunk = this_pass.chunk, span = this_pass.span
    cdef scalar[2 * MAX_RADIX] roots
    cdef Complex[MAX_RADIX] z
    cdef int roots_size = 2 * (radix - 1)
    cdef Py_ssize_t block, j
    cdef int k
    for block in range(this_pass.blocks):
        for k in range(roots_size):
            roots[k] = this_pass.twiddles[block * roots_size + k]
        for j from 0 <= j < span by LANES:
            fetch(radix, z, advanced(data, j), chunk)
            butterfly(radix, inverse, z, roots)
            put(radix, z, advanced(data, j), chunk)
        data = advanced(data, radix * chunk)


cdef inline void by_radix(int radix, bint inverse, const Pass* this_pass) noexcept nogil:
    """Each branch makes the radix a constant, and so compiles to an unrolled copy."""
    if radix == 2:
        butterflies(2, inverse, this_pass)
    elif radix == 3:
        butterflies(3, inverse, this_pass)
    elif radix == 4:
        butterflies(4, inverse, this_pass)
    elif radix == 5:
        butterflies(5, inverse, this_pass)
    elif radix == 6:
        butterflies(6, inverse, this_pass)
    elif radix == 8:
        butterflies(8, inverse, this_pass)
    elif radix == 10 and largest_radix() >= 10:
        butterflies(10, inverse, this_pass)
    elif radix == 12 and largest_radix() >= 12:
        butterflies(12, inverse, this_pass)


cdef void split(int radix, const Pass* this_pass) noexcept nogil:
    by_radix(radix, False, this_pass)


cdef void merge(int radix, const Pass* this_pass) noexcept nogil:
    by_radix(radix, True, this_pass)
