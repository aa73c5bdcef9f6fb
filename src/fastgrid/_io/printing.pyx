"""Print answers in fixed point: half-way rounds away from zero, and zero has no sign."""

from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset


cdef double WHOLE_LIMIT = 1e15  # from here on a double has too few decimals to need rounding

cdef enum:
    SHORT = 24  # bytes for any value under WHOLE_LIMIT


cdef Py_ssize_t put(char* out, double value, int decimals, int width, double error) except -1:
    cdef char[2 * SHORT] digits
    cdef char* start = digits + SHORT
    cdef bytes text
    if fabs(value) >= WHOLE_LIMIT:
        text = format(value, f".{decimals}f").encode()
        memcpy(out, <char*>text, len(text))
        return len(text)

    cdef int _place, scale = 100 if decimals == 2 else 1000
    cdef int64_t whole = <int64_t>fabs(value)
    cdef double half = half_for(error, scale)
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
