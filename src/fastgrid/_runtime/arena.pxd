"""Scratch memory."""


cdef class Arena:
    cdef void* newest

    # Each gives `count` items of `size` bytes, which are aligned to a cache line and live as long
    # as the arena. Only `zeros` sets them. `reserve` is for memory that will be mostly untouched.
    cdef void* take(self, Py_ssize_t count, Py_ssize_t size) except NULL
    cdef void* reserve(self, Py_ssize_t count, Py_ssize_t size) except NULL
    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t size) except NULL
