"""Scratch memory that lives as long as the object that took it."""

cimport cython
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastgrid._runtime.simd cimport FASTGRID_CHECKED, exchange, prefer_huge_pages


# Fresh pages cost about as much as a transform of them, so freed blocks of middling size wait
# here for the next call: at most two of each power of two, 32 MB in all.
cdef enum:
    SMALLEST_KEPT = 15
    LARGEST_KEPT = 23
    CACHE_LINE = 64
    HUGE_PAGE = 1 << 21

cdef void* spare[LARGEST_KEPT + 1][2]

cdef struct Header:
    void* older
    int size_class  # 0 if the block is not to be kept


cdef void* allocate(void** newest, Py_ssize_t count, Py_ssize_t size, bint dense) except NULL:
    if <double>count * size > 2.0 ** 62:
        raise MemoryError
    cdef size_t needed = count * size
    cdef int size_class = 0
    cdef Header* header = NULL
    if dense and not FASTGRID_CHECKED and 1 << (SMALLEST_KEPT - 1) < needed <= 1 << LARGEST_KEPT:
        size_class = SMALLEST_KEPT
        while needed > <size_t>1 << size_class:
            size_class += 1
        needed = <size_t>1 << size_class
        header = <Header*>exchange(&spare[size_class][0], NULL)
        if header == NULL:
            header = <Header*>exchange(&spare[size_class][1], NULL)

    cdef size_t alignment = HUGE_PAGE if dense and needed >= HUGE_PAGE else CACHE_LINE
    # Slack after a block would hide an overrun from a sanitizer, so checked builds have none.
    cdef size_t slack = 0 if FASTGRID_CHECKED else alignment
    cdef bint fresh = header == NULL
    if fresh:
        header = <Header*>malloc(sizeof(Header) + slack + needed)
        if header == NULL:
            raise MemoryError
    header.older, header.size_class = newest[0], size_class
    newest[0] = header
    if FASTGRID_CHECKED:
        return header + 1
    cdef void* start = <void*>((<uintptr_t>(header + 1) + alignment - 1) & ~(alignment - 1))
    if fresh and alignment == HUGE_PAGE:
        prefer_huge_pages(start, needed)
    return start


@cython.freelist(8)
cdef class Arena:
    """Owns scratch memory, so that its users have no clean-up paths."""

    cdef void* take(self, Py_ssize_t count, Py_ssize_t size) except NULL:
        return allocate(&self.newest, count, size, True)

    cdef void* reserve(self, Py_ssize_t count, Py_ssize_t size) except NULL:
        return allocate(&self.newest, count, size, False)

    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t size) except NULL:
        return memset(self.take(count, size), 0, count * size)

    def __dealloc__(self):
        cdef Header* header
        while self.newest != NULL:
            header = <Header*>self.newest
            self.newest = header.older
            if header.size_class:
                free(exchange(&spare[header.size_class][1],
                              exchange(&spare[header.size_class][0], header)))
            else:
                free(header)
