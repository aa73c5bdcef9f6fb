"""Rows of `%8.2f`."""

# The most bytes that `put_image` may write.
cdef Py_ssize_t image_size(const double* values, Py_ssize_t rows, Py_ssize_t cols) noexcept

# A value within `error` of half-way counts as half-way. Returns the end of the text.
cdef char* put_image(char* out, const double* values, Py_ssize_t rows, Py_ssize_t cols,
                     double error) except NULL
