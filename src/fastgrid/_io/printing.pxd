"""Fixed point. A value within `error` of half-way counts as half-way."""

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef enum:
    LONG = 320  # bytes that hold any double

# Write a value, right-aligned, to 2 or 3 decimals. Return the count of bytes.
cdef Py_ssize_t put(char* out, double value, int decimals, int width, double error) except -1


cdef inline double half_for(double error, int scale) noexcept:
    """What rounding adds. A bound beyond a thousandth of the last place says nothing of ties."""
    return 0.5 + min(error * scale, 1e-3)


cdef inline uint64_t below(uint64_t a, uint64_t b) noexcept:
    """All ones if a < b. A comparison would become a branch."""
    return -((a - b) >> 63)


cdef inline uint64_t word_of(double value, double half) noexcept:
    """The bytes of `%8.2f`, with no branch, so that a loop fills vectors; 0 if it may not fit."""
    cdef uint64_t bits = 0
    cdef double size = 0
    memcpy(&bits, &value, sizeof(bits))
    cdef uint64_t negative = bits >> 63, fits = below(bits << 1 >> 1, 0x40C3878000000000ULL)  # 9999
    bits &= fits >> 1
    memcpy(&size, &bits, sizeof(size))
    cdef int32_t whole = <int32_t>size
    cdef uint32_t units = whole * 100 + <int32_t>((size - whole) * 100 + half)
    # Split into halves three times, which leaves a digit in each byte, the highest first.
    cdef uint64_t word = units // 10000 | <uint64_t>(units % 10000) << 32
    cdef uint64_t high = word * 5243 >> 19 & 0x0000007F0000007FULL
    word = high | (word - 100 * high) << 16
    high = word * 103 >> 10 & 0x000F000F000F000FULL
    word = high | (word - 10 * high) << 8
    word = (word >> 8 & 0xFFFFFFFFFFULL) | (word & 0xFFFF000000000000ULL)
    cdef uint64_t blanks = (0x10 | below(units, 100000) & 0x1000 | below(units, 10000) & 0x100000
                            | below(units, 1000) & 0x10000000)
    cdef uint64_t minus = (blanks ^ blanks >> 8) // 16 * (45 - 32) & -negative & below(0, units)
    return (word + 0x30302E3030303030ULL - blanks + minus) & fits  # "00000.00"
