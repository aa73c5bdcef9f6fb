"""Fourier passes, in the form that reduces polynomials.

A block of n coefficients is a polynomial modulo x^n - c. With r^R = c and w = exp(2 pi i / R), one
pass of radix R splits it into its remainders modulo x^(n/R) - r w^k: multiply chunk j by r^j, and
take a DFT across the R chunks. After the last pass each remainder is the polynomial's value at
one root, where convolution is a product. Three things follow.

- A block has one set of twiddles, so a pass streams through memory. It does not care whether a
  coefficient is one vector or a whole row of them, and it needs no shuffles.
- Undoing the passes in reverse restores the order, so nothing is ever bit-reversed.
- Starting from x^n - i takes 2n real coefficients, the upper half as imaginary parts, modulo
  x^2n + 1. That is a real transform with no untangling step.
"""

from fastgrid._fft.schedule cimport LAST_RADIX, MAX_RADIX, Passes, Schedule, kept_schedule
from fastgrid._runtime.simd cimport LANES, REGISTERS, SINGLE, load, scalar, store, vector

cdef struct Complex:
    vector re, im

cdef struct Planes:
    scalar* re
    scalar* im


cdef inline int largest_radix() noexcept nogil:
    """With 16 registers, a radix above 8 spills so much that one more pass is faster."""
    return MAX_RADIX if REGISTERS > 16 else 8


cdef Schedule schedule_for(Py_ssize_t length, bint down_columns, int last=LAST_RADIX):
    return kept_schedule(length, down_columns, last, largest_radix(), SINGLE)


cdef inline Complex plus(Complex a, Complex b) noexcept nogil:
    return Complex(a.re + b.re, a.im + b.im)


cdef inline Complex minus(Complex a, Complex b) noexcept nogil:
    return Complex(a.re - b.re, a.im - b.im)


cdef inline Complex times_i(Complex a) noexcept nogil:
    return Complex(-a.im, a.re)


cdef inline Complex scaled(Complex a, scalar factor) noexcept nogil:
    return Complex(a.re * factor, a.im * factor)


cdef inline Complex times_root(Complex a, const scalar* root) noexcept nogil:
    return Complex(a.re * root[0] - a.im * root[1], a.im * root[0] + a.re * root[1])


cdef inline void dft2(Complex* low, Complex* high, Complex a, Complex b) noexcept nogil:
    low[0], high[0] = plus(a, b), minus(a, b)


cdef inline void dft3(Complex* z) noexcept nogil:
    cdef Complex both = plus(z[1], z[2]), apart = times_i(minus(z[1], z[2]))
    dft2(&z[1], &z[2], minus(z[0], scaled(both, 0.5)), scaled(apart, 0.8660254037844386))
    z[0] = plus(z[0], both)


cdef inline void dft4(Complex* z, int step) noexcept nogil:
    cdef Complex[4] t
    dft2(&t[0], &t[1], z[0], z[2 * step])
    dft2(&t[2], &t[3], z[step], z[3 * step])
    dft2(&z[0], &z[2 * step], t[0], t[2])
    dft2(&z[step], &z[3 * step], t[1], times_i(t[3]))


cdef inline void dft5(Complex* z) noexcept nogil:
    cdef scalar cos1 = 0.30901699437494745, cos2 = -0.8090169943749475
    cdef scalar sin1 = 0.9510565162951535, sin2 = 0.5877852522924731
    cdef Complex[4] t
    dft2(&t[0], &t[1], z[1], z[4])
    dft2(&t[2], &t[3], z[2], z[3])
    dft2(&z[1], &z[4], plus(plus(z[0], scaled(t[0], cos1)), scaled(t[2], cos2)),
         times_i(plus(scaled(t[1], sin1), scaled(t[3], sin2))))
    dft2(&z[2], &z[3], plus(plus(z[0], scaled(t[0], cos2)), scaled(t[2], cos1)),
         times_i(minus(scaled(t[1], sin2), scaled(t[3], sin1))))
    z[0] = plus(z[0], plus(t[0], t[2]))


cdef inline void dft8(Complex* z) noexcept nogil:
    cdef scalar half_root2 = 0.7071067811865476
    cdef Complex[8] t
    cdef int k
    for k in range(8):
        t[k] = z[k]
    dft4(t, 2)
    dft4(t + 1, 2)
    dft2(&z[0], &z[4], t[0], t[1])
    dft2(&z[1], &z[5], t[2], scaled(plus(times_i(t[3]), t[3]), half_root2))
    dft2(&z[2], &z[6], t[4], times_i(t[5]))
    dft2(&z[3], &z[7], t[6], scaled(minus(times_i(t[7]), t[7]), half_root2))


cdef inline void dft16(Complex* z) noexcept nogil:
    """Only for the pass within the rows that get transposed."""
    cdef scalar cos1 = 0.9238795325112867, sin1 = 0.3826834323650898, cos2 = 0.7071067811865476
    cdef scalar[8] roots = [1, 0, cos1, sin1, cos2, cos2, sin1, cos1]
    cdef Complex[2][8] halves
    cdef Complex odd
    cdef int k
    for k in range(16):
        halves[k % 2][k // 2] = z[k]
    dft8(halves[0])
    dft8(halves[1])
    for k in range(8):
        odd = times_root(halves[1][k], &roots[k % 4 * 2]) if k % 4 else halves[1][k]
        dft2(&z[k], &z[k + 8], halves[0][k], times_i(odd) if k >= 4 else odd)


cdef inline void prime_power_dft(int radix, Complex* z) noexcept nogil:
    if radix == 2:
        dft2(&z[0], &z[1], z[0], z[1])
    elif radix == 3:
        dft3(z)
    elif radix == 4:
        dft4(z, 1)
    elif radix == 5:
        dft5(z)
    elif radix == 8:
        dft8(z)
    elif radix == 16:
        dft16(z)


cdef inline void dft(int radix, Complex* z) noexcept nogil:
    """Coprime factors need no twiddles between them (Good and Thomas)."""
    cdef int i, j, even = radix & -radix, odd = radix // even
    cdef Complex[5] column
    cdef Complex[5][4] table
    if even == 1 or odd == 1:
        prime_power_dft(radix, z)
        return
    for i in range(even):
        for j in range(odd):
            column[j] = z[(odd * i + even * j) % radix]
        prime_power_dft(odd, column)
        for j in range(odd):
            table[j][i] = column[j]
    for j in range(odd):
        prime_power_dft(even, table[j])
    for i in range(radix):
        z[i] = table[i % odd][i % even]


cdef inline void butterfly(int radix, bint inverse, Complex* z, const scalar* roots) noexcept nogil:
    """Split, or merge but for a factor of `radix`.

    Swapping real and imaginary parts conjugates everything, so one DFT serves both ways.
    """
    cdef int k
    if inverse:
        for k in range(radix):
            z[k] = Complex(z[k].im, z[k].re)
        dft(radix, z)
    for k in range(1, radix):
        z[k] = times_root(z[k], &roots[2 * k - 2])
    if inverse:
        for k in range(radix):
            z[k] = Complex(z[k].im, z[k].re)
    else:
        dft(radix, z)


cdef inline void fetch(int count, Complex* z, Planes data, Py_ssize_t stride) noexcept nogil:
    cdef int k
    for k in range(count):
        z[k] = Complex(load(data.re + k * stride), load(data.im + k * stride))


cdef inline void put(int count, const Complex* z, Planes data, Py_ssize_t stride) noexcept nogil:
    cdef int k
    for k in range(count):
        store(data.re + k * stride, z[k].re)
        store(data.im + k * stride, z[k].im)


cdef inline Planes advanced(Planes data, Py_ssize_t count) noexcept nogil:
    return Planes(data.re + count, data.im + count)


cdef struct Pass:
    # One pass over `blocks` adjacent blocks, on the first `span` scalars of each chunk.
    Planes data
    const scalar* twiddles
    Py_ssize_t blocks, chunk, span


cdef inline void butterflies(int radix, bint inverse, const Pass* sweep) noexcept nogil:
    cdef Planes data = sweep.data
    cdef Py_ssize_t j, block, chunk = sweep.chunk, span = sweep.span
    cdef scalar[2 * MAX_RADIX] roots
    cdef Complex[MAX_RADIX] z
    cdef int k
    for block in range(sweep.blocks):
        for k in range(2 * radix - 2):
            roots[k] = sweep.twiddles[block * (2 * radix - 2) + k]
        for j from 0 <= j < span by LANES:
            fetch(radix, z, advanced(data, j), chunk)
            butterfly(radix, inverse, z, roots)
            put(radix, z, advanced(data, j), chunk)
        data = advanced(data, radix * chunk)


cdef inline void by_radix(int radix, bint inverse, const Pass* sweep) noexcept nogil:
    if radix == 2:
        butterflies(2, inverse, sweep)
    elif radix == 3:
        butterflies(3, inverse, sweep)
    elif radix == 4:
        butterflies(4, inverse, sweep)
    elif radix == 5:
        butterflies(5, inverse, sweep)
    elif radix == 6:
        butterflies(6, inverse, sweep)
    elif radix == 8:
        butterflies(8, inverse, sweep)
    elif radix == 10 and largest_radix() >= 10:
        butterflies(10, inverse, sweep)
    elif radix == 12 and largest_radix() >= 12:
        butterflies(12, inverse, sweep)


cdef void split(int radix, const Pass* sweep) noexcept nogil:
    by_radix(radix, False, sweep)


cdef void merge(int radix, const Pass* sweep) noexcept nogil:
    by_radix(radix, True, sweep)


cdef inline const scalar* roots_of(const Passes* passes, int level,
                                   Py_ssize_t block) noexcept nogil:
    return <const scalar*>passes.twiddles[level] + block * (2 * passes.radices[level] - 2)


cdef inline Pass pass_of(const Passes* passes, int level, Py_ssize_t block, Planes data,
                         Py_ssize_t size) noexcept nogil:
    """The pass that splits one block, whose planes hold `size` scalars."""
    cdef Py_ssize_t chunk = size // passes.radices[level]
    return Pass(data, roots_of(passes, level, block), 1, chunk, chunk)
