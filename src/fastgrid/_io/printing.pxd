"""Rows of `%8.2f`."""

cdef enum:
    LONG = 320  # bytes that hold any double

# A value within `error` of half-way counts as half-way. Returns the end of the text.
cdef char* put_values(char* out, const double* values, Py_ssize_t count, double error) except NULL
