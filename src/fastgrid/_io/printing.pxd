"""Print answers in fixed point. Half-way rounds away from zero, and zero has no sign.

A computed value is only near its true one, so one within `error` of half-way counts as half-way.
"""

from libc.stdint cimport int32_t, uint32_t, uint64_t

from fastgrid._runtime.buffer cimport Bits


cdef enum:
    LONGEST = 320  # bytes that hold any double

# Write a value to 2 or 3 decimals, right-aligned in `width`. Return the count of bytes.
cdef Py_ssize_t put(char* out, double value, int decimals, int width, double error) except -1


cdef inline double rounding_step(double error, int scale) noexcept:
    """What is added to value * scale before it is cut to a whole number.

    A bound beyond a thousandth of the last place says nothing of ties.
    """
    return 0.5 + min(error * scale, 1e-3)


# The rest writes `%8.2f` into one 64-bit word, whose lowest byte is the first character. It uses
# masks in place of branches, so that a loop over values fills vectors.

cdef inline uint64_t below(uint64_t a, uint64_t b) noexcept:
    """All ones if a < b, and otherwise 0."""
    return -((a - b) >> 63)


cdef inline uint64_t eight_digits(uint32_t number) noexcept:
    """A decimal digit in each byte. Each step splits every part in two, dividing by a multiply."""
    cdef uint64_t parts = (number // 10000) | (<uint64_t>(number % 10000) << 32)
    cdef uint64_t hundreds = (parts * 5243 >> 19) & 0x0000007F0000007FULL
    parts = hundreds | ((parts - 100 * hundreds) << 16)
    cdef uint64_t tens = (parts * 103 >> 10) & 0x000F000F000F000FULL
    return tens | ((parts - 10 * tens) << 8)


cdef inline uint64_t leading_zeros(uint32_t hundredths) noexcept:
    """A 1 in each byte of "00000.00" that is to be blank."""
    return (0x01
            | (below(hundredths, 100000) & 0x0100)
            | (below(hundredths, 10000) & 0x010000)
            | (below(hundredths, 1000) & 0x01000000))


cdef inline uint64_t eight_columns(double value, double step) noexcept:
    """The characters of a value under 9999 in size, or 0 for any other."""
    cdef Bits size, limit
    size.number = value
    limit.number = 9999
    cdef uint64_t is_negative = -(size.word >> 63)
    size.word &= ~(1ULL << 63)
    cdef uint64_t fits = below(size.word, limit.word)
    size.word &= fits
    cdef int32_t whole = <int32_t>size.number
    cdef uint32_t hundredths = whole * 100 + <int32_t>((size.number - whole) * 100 + step)

    cdef uint64_t digits = eight_digits(hundredths)
    cdef uint64_t before_point = (digits >> 8) & 0x000000FFFFFFFFFFULL
    cdef uint64_t after_point = digits & 0xFFFF000000000000ULL
    cdef uint64_t text = 0x30302E3030303030ULL + (before_point | after_point)  # "00000.00"
    cdef uint64_t blanks = leading_zeros(hundredths)
    cdef uint64_t last_blank = blanks ^ (blanks >> 8)
    text -= blanks * (0x30 - 0x20)  # from "0" to " "
    text += (last_blank * (0x2D - 0x20)) & is_negative & below(0, hundredths)  # from " " to "-"
    return text & fits
