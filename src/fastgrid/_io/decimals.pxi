"""Plain decimals, from text to correctly rounded doubles, by Clinger's fast path.

Up to 15 digits make a whole number that a double holds exactly, as it does each power of ten here.
One division then rounds correctly. Python's own conversion takes several times as long.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t


cdef enum:
    ZERO = 48  # in ASCII
    EXACT_DIGITS = 15

cdef double[EXACT_DIGITS + 1] POWERS_OF_TEN = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15
]

cdef uint8_t[256] ENDS_TOKEN
ENDS_TOKEN[:] = [byte in b" \t\r\n\f\v,;#\0" for byte in range(256)]


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - ZERO) < 10


cdef inline const uint8_t* read_digits(const uint8_t* text, uint64_t* number) noexcept nogil:
    """Append the digits at the start of the text to a number, and return their end."""
    while is_digit(text[0]):
        number[0] = 10 * number[0] + <uint8_t>(text[0] - ZERO)
        text += 1
    return text


cdef inline const uint8_t* read_decimal(const uint8_t* text, double* value) noexcept nogil:
    """Read a token such as 7 or -12.50, and return its end. Return NULL for any other kind."""
    cdef uint64_t number = 0
    cdef int64_t sign = 1
    cdef Py_ssize_t places = 0
    if text[0] == b"-":
        sign = -1
        text += 1
    cdef const uint8_t* end = read_digits(text, &number)
    cdef Py_ssize_t digits = end - text
    if end[0] == b".":
        text = end + 1
        end = read_digits(text, &number)
        places = end - text
    if not (0 < digits + places <= EXACT_DIGITS and ENDS_TOKEN[end[0]]):
        return NULL
    value[0] = sign * <int64_t>number / POWERS_OF_TEN[places]
    return end
