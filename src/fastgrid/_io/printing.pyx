"""Print one value in fixed point, by the rules in printing.pxd."""

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset


cdef double WHOLE_LIMIT = 1e15  # from here on a double has too few decimals to need rounding

cdef enum:
    FIELD = 24  # bytes that hold any value under WHOLE_LIMIT


cdef char* prepend_digits(char* start, uint64_t number, int least) noexcept:
    """Write at least so many digits before `start`, and return the first."""
    while number or least > 0:
        start -= 1
        start[0] = <char>b"0" + number % 10
        number //= 10
        least -= 1
    return start


cdef Py_ssize_t put(char* out, double value, int decimals, int width, double error) except -1:
    cdef bytes text
    cdef double size = fabs(value)
    if size >= WHOLE_LIMIT:
        text = format(value, f".{decimals}f").encode()
        memcpy(out, <char*>text, len(text))
        return len(text)

    cdef int scale = 100 if decimals == 2 else 1000
    cdef int64_t whole = <int64_t>size
    cdef int64_t fraction = <int64_t>((size - whole) * scale + rounding_step(error, scale))
    cdef uint64_t units = whole * scale + fraction  # The fraction may have rounded up to a whole.

    cdef char[FIELD] field
    memset(field, b" ", FIELD)
    cdef char* start = prepend_digits(field + FIELD, units % scale, decimals) - 1
    start[0] = b"."
    start = prepend_digits(start, units // scale, 1)
    if value < 0 and units:
        start -= 1
        start[0] = b"-"
    cdef Py_ssize_t length = max(field + FIELD - start, width)
    memcpy(out, field + FIELD - length, length)
    return length


def site_line(double value, double error):
    """`%.3f`, and a newline."""
    cdef char[LONGEST] line
    cdef Py_ssize_t length = put(line, value, 3, 0, error)
    return line[:length] + b"\n"
