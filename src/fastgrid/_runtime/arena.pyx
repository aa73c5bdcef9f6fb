"""Scratch memory that lives as long as the object that took it."""

cimport cython
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastgrid._runtime.simd cimport FASTGRID_CHECKED, exchange, prefer_huge_pages


# Fresh pages cost about as much as a transform of them, so freed blocks of middling size wait
# here for the next call: a few of each power of two, 36 MB in all.
cdef enum:
    SMALLEST_KEPT = 15
    LARGEST_KEPT = 23
    SPARES = 4  # or half as many of a huge page and up
    CACHE_LINE = 64
    HUGE_PAGE = 1 << 21

cdef void* spare[LARGEST_KEPT + 1][SPARES]

cdef struct Header:
    void* older
    int size_class  # 0 if the block is not to be kept


cdef inline int spares_of(int size_class) noexcept:
    return (SPARES if 1 << size_class < HUGE_PAGE else SPARES // 2) if size_class else 0


cdef void* allocate(void** newest, Py_ssize_t count, Py_ssize_t size, bint dense) except NULL:
    if <double>count * size > 2.0 ** 62:
        raise MemoryError
    cdef size_t needed = count * size
    cdef int k, size_class = 0
    cdef Header* header = NULL
    if dense and not FASTGRID_CHECKED and 1 << (SMALLEST_KEPT - 1) < needed <= 1 << LARGEST_KEPT:
        size_class = SMALLEST_KEPT
        while needed > <size_t>1 << size_class:
            size_class += 1
        needed = <size_t>1 << size_class
        for k in range(spares_of(size_class)):
            if header == NULL:
                header = <Header*>exchange(&spare[size_class][k], NULL)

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
        cdef int k, size_class
        while self.newest != NULL:
            header = <Header*>self.newest
            self.newest, size_class = header.older, header.size_class
            for k in range(spares_of(size_class)):  # The newest goes first, and the oldest out.
                if header != NULL:
                    header = <Header*>exchange(&spare[size_class][k], header)
            free(header)
