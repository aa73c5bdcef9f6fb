"""Scratch memory that lives as long as the object that took it."""

cimport cython
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastgrid._runtime.simd cimport FASTGRID_CHECKED, exchange, prefer_huge_pages


# Fresh pages cost about as much as a transform of them, so freed blocks of middling size wait
# here for the next call: a few of each size class, 36 MB in all. Class k holds 2^k bytes.
cdef enum:
    SMALLEST_CLASS = 15
    LARGEST_CLASS = 23
    NO_CLASS = 0  # of a block that is not to be kept
    SPARES = 4  # or half as many of a huge page and up
    CACHE_LINE = 64
    HUGE_PAGE = 1 << 21

cdef void* spare[LARGEST_CLASS + 1][SPARES]

cdef struct Header:  # at the start of each block
    void* older  # the arena's block before this one
    int size_class


cdef int class_of(size_t size) noexcept:
    cdef int size_class = SMALLEST_CLASS
    if FASTGRID_CHECKED or not 1 << (SMALLEST_CLASS - 1) < size <= 1 << LARGEST_CLASS:
        return NO_CLASS
    while size > <size_t>1 << size_class:
        size_class += 1
    return size_class


cdef inline int spares_of(int size_class) noexcept:
    if size_class == NO_CLASS:
        return 0
    return SPARES if 1 << size_class < HUGE_PAGE else SPARES // 2


cdef Header* take_spare(int size_class) noexcept:
    """NULL if there is none."""
    cdef void* block
    cdef int k
    for k in range(spares_of(size_class)):
        block = exchange(&spare[size_class][k], NULL)
        if block != NULL:
            return <Header*>block
    return NULL


cdef void release(Header* header) noexcept:
    """The block becomes the first spare of its class. If they were full, the oldest is freed."""
    cdef int k, size_class = header.size_class
    for k in range(spares_of(size_class)):
        header = <Header*>exchange(&spare[size_class][k], header)
        if header == NULL:
            return
    free(header)


cdef inline void* start_of(Header* header, size_t alignment) noexcept:
    return <void*>((<uintptr_t>(header + 1) + alignment - 1) & ~(alignment - 1))


cdef void* allocate(void** newest, Py_ssize_t count, Py_ssize_t item_size,
                    bint is_dense) except NULL:
    """A dense block is one that will be written all through."""
    if <double>count * item_size > 2.0 ** 62:
        raise MemoryError
    cdef size_t size = count * item_size
    cdef int size_class = class_of(size) if is_dense else NO_CLASS
    if size_class != NO_CLASS:
        size = <size_t>1 << size_class
    cdef size_t alignment = HUGE_PAGE if is_dense and size >= HUGE_PAGE else CACHE_LINE
    if FASTGRID_CHECKED:  # Slack after a block would hide an overrun from a sanitizer.
        alignment = 1

    cdef Header* header = take_spare(size_class)
    if header == NULL:
        header = <Header*>malloc(sizeof(Header) + alignment - 1 + size)
        if header == NULL:
            raise MemoryError
        if alignment == HUGE_PAGE:
            prefer_huge_pages(start_of(header, alignment), size)
    header[0] = Header(newest[0], size_class)
    newest[0] = header
    return start_of(header, alignment)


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
            release(header)
