"""Print answers in fixed point: half-way rounds away from zero, and zero has no sign."""

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from fastgrid._runtime.simd cimport lowest_bit


cdef double WHOLE_LIMIT = 1e15  # from here on a double has too few decimals to need rounding
# An error bound beyond this part of the last place says nothing about ties, so it is cut to it.
cdef double MAX_SLACK = 1e-3

cdef enum:
    SHORT = 24  # bytes for any value under WHOLE_LIMIT


cdef inline Py_ssize_t put(char* out, double value, int decimals, int width,
                           double error) except -1:
    """Write a value, right-aligned, to 2 or 3 decimals. Return the count of bytes."""
    cdef char[2 * SHORT] digits
    cdef char* start = digits + SHORT
    cdef bytes text
    if fabs(value) >= WHOLE_LIMIT:
        text = format(value, f".{decimals}f").encode()
        memcpy(out, <char*>text, len(text))
        return len(text)

    cdef int _place, scale = 100 if decimals == 2 else 1000
    cdef int64_t whole = <int64_t>fabs(value)
    cdef double half = 0.5 + min(error * scale, MAX_SLACK)
    cdef size_t units = whole * scale + <int64_t>((fabs(value) - whole) * scale + half)
    cdef bint negative = (value < 0) & (units != 0)
    memset(digits, b" ", 2 * SHORT)
    for _place in range(decimals):
        start -= 1
        start[0], units = 48 + units % 10, units // 10
    start -= 1
    start[0] = b"."
    while True:
        start -= 1
        start[0], units = 48 + units % 10, units // 10
        if not units:
            break
    (start - 1)[0] = b"-" if negative else b" "
    cdef Py_ssize_t length = max(digits + SHORT - start + negative, width)
    memcpy(out, digits + SHORT - length, SHORT)
    return length


def site_line(double value, double error):
    """`%.3f`. A value within `error` of half-way counts as half-way."""
    cdef char[LONG] line
    return line[: put(line, value, 3, 0, error)] + b"\n"


cdef inline bint put_word(char* out, double value, double half) noexcept:
    """`%8.2f` of a value that fills no more than the width, with no branch on its digits."""
    if not fabs(value) < 9999:
        return False
    cdef int64_t whole = <int64_t>fabs(value)
    cdef uint64_t units = whole * 100 + <int64_t>((fabs(value) - whole) * 100 + half)
    # Split into halves three times, which leaves a digit in each byte, the highest first.
    cdef uint64_t word = units // 10000 | units % 10000 << 32
    cdef uint64_t high = word * 5243 >> 19 & 0x0000007F0000007FULL
    word = high | (word - 100 * high) << 16
    high = word * 103 >> 10 & 0x000F000F000F000FULL
    word = high | (word - 10 * high) << 8
    word = (word >> 8 & 0xFFFFFFFFFFULL) | (word & 0xFFFF000000000000ULL)
    cdef int blanks = lowest_bit(word | 1ULL << 32) & 56
    word += 0x30302E3030303030ULL - (0x1010101010ULL & ((1ULL << blanks) - 1))  # "00000.00"
    word += <uint64_t>((value < 0) & (units != 0)) * (45 - 32) << (blanks - 8)
    memcpy(out, &word, sizeof(word))
    return True


cdef char* put_values(char* out, const double* values, Py_ssize_t count, double error) except NULL:
    cdef double half = 0.5 + min(error * 100, MAX_SLACK)
    cdef Py_ssize_t k
    for k in range(count):
        out += 8 if put_word(out, values[k], half) else put(out, values[k], 2, 8, error)
    return out
