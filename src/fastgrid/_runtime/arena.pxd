"""Scratch memory."""


cdef class Arena:
    cdef void* newest

    # Uninitialised and aligned to a cache line. It lives as long as the arena.
    cdef void* take(self, Py_ssize_t count, Py_ssize_t size) except NULL
    cdef void* reserve(self, Py_ssize_t count, Py_ssize_t size) except NULL  # mostly left untouched
    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t size) except NULL
