"""Print answers in fixed point: half-way rounds away from zero, and zero has no sign."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from fastgrid._runtime.buffer cimport FLOAT64, Buffer
from fastgrid._runtime.arena cimport Arena

cdef double WHOLE_LIMIT = 1e15  # from here on a double has too few decimals to need rounding
# An error bound beyond this part of the last place says nothing about ties, so it is cut to it.
cdef double MAX_SLACK = 1e-3

cdef enum:
    SHORT = 24  # bytes for any value under WHOLE_LIMIT
    LONG = 320  # and for any double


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


def image_lines(Buffer image, double error):
    """Rows of `%8.2f`. A value within `error` of half-way counts as half-way."""
    cdef const double* values = <double*>image.packed(FLOAT64)
    cdef Py_ssize_t k, row, size = image.source.rows + SHORT, cols = image.source.cols
    for k in range(image.source.rows * cols):
        size += SHORT if fabs(values[k]) < WHOLE_LIMIT else LONG
    cdef Arena memory = Arena()
    cdef char* text = <char*>memory.take(size, 1)
    size = 0
    for row in range(image.source.rows):
        for k in range(row * cols, (row + 1) * cols):
            size += put(text + size, values[k], 2, 8, error)
        text[size] = b"\n"
        size += 1
    return PyBytes_FromStringAndSize(text, size)
