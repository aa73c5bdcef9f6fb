"""The butterflies of passes.pxi: small discrete Fourier transforms (DFTs), held in registers.

Each lane of a vector belongs to a transform of its own, so no lane ever meets another. Callers
pass the radix as a constant, and the compiler then unrolls every loop here.
"""

from fastgrid._runtime.simd cimport load, scalar, store, vector


cdef struct Complex:
    vector re, im

cdef struct Planes:
    # An array of complex numbers, with the real and the imaginary parts stored apart.
    scalar* re
    scalar* im


cdef inline Planes advanced(Planes data, Py_ssize_t count) noexcept nogil:
    return Planes(data.re + count, data.im + count)


cdef inline void fetch(int count, Complex* z, Planes data, Py_ssize_t stride) noexcept nogil:
    cdef int k
    for k in range(count):
        z[k] = Complex(load(data.re + k * stride), load(data.im + k * stride))


cdef inline void put(int count, const Complex* z, Planes data, Py_ssize_t stride) noexcept nogil:
    cdef int k
    for k in range(count):
        store(data.re + k * stride, z[k].re)
        store(data.im + k * stride, z[k].im)


cdef inline Complex plus(Complex a, Complex b) noexcept nogil:
    return Complex(a.re + b.re, a.im + b.im)


cdef inline Complex minus(Complex a, Complex b) noexcept nogil:
    return Complex(a.re - b.re, a.im - b.im)


cdef inline Complex times_i(Complex a) noexcept nogil:
    return Complex(-a.im, a.re)


cdef inline Complex scaled(Complex a, scalar factor) noexcept nogil:
    return Complex(a.re * factor, a.im * factor)


cdef inline Complex times_root(Complex a, const scalar* root) noexcept nogil:
    """`root` points to a cosine and a sine."""
    return Complex(a.re * root[0] - a.im * root[1], a.im * root[0] + a.re * root[1])


cdef inline void dft2(Complex* low, Complex* high, Complex a, Complex b) noexcept nogil:
    low[0] = plus(a, b)
    high[0] = minus(a, b)


cdef inline void dft3(Complex* z) noexcept nogil:
    cdef scalar sin1 = 0.8660254037844386
    cdef Complex total = plus(z[1], z[2])
    cdef Complex difference = times_i(minus(z[1], z[2]))
    dft2(&z[1], &z[2], minus(z[0], scaled(total, 0.5)), scaled(difference, sin1))
    z[0] = plus(z[0], total)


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
    """Only overlap-save uses this radix, for the pass across 16 lanes' worth of rows."""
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
        odd = halves[1][k]
        if k % 4 != 0:
            odd = times_root(odd, &roots[k % 4 * 2])
        if k >= 4:
            odd = times_i(odd)
        dft2(&z[k], &z[k + 8], halves[0][k], odd)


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
    """A radix of 6, 10 or 12 takes the prime-factor algorithm (Good and Thomas), which needs no
    twiddles between the odd factor and the power of two."""
    cdef int even = radix & -radix
    cdef int odd = radix // even
    cdef Complex[5] column
    cdef Complex[5][4] table
    cdef int i, j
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


cdef inline void swap_parts(int count, Complex* z) noexcept nogil:
    cdef int k
    for k in range(count):
        z[k] = Complex(z[k].im, z[k].re)


cdef inline void twiddle(int radix, Complex* z, const scalar* roots) noexcept nogil:
    cdef int k
    for k in range(1, radix):
        z[k] = times_root(z[k], &roots[2 * (k - 1)])


cdef inline void butterfly(int radix, bint inverse, Complex* z, const scalar* roots) noexcept nogil:
    """Multiply by the twiddles and take the DFT. The inverse undoes that, times `radix`.

    Swapping the real and imaginary parts, before and after, conjugates every factor in between.
    So one DFT and one table of twiddles serve both directions.
    """
    if inverse:
        swap_parts(radix, z)
        dft(radix, z)
        twiddle(radix, z, roots)
        swap_parts(radix, z)
    else:
        twiddle(radix, z, roots)
        dft(radix, z)
