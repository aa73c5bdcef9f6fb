"""A queue that grows as it needs to. It serves as a stack and as a list too.

Its items have one size, which the caller knows. They are added at the tail, and taken from either
end. A struct of zeros is an empty queue, and its owner must call `release`.
"""

cimport cython
from cpython.exc cimport PyErr_NoMemory
from libc.stdlib cimport free, realloc
from libc.string cimport memmove

cdef enum:
    LEAST_ROOM = 2048  # bytes

cdef struct Queue:
    char* head  # The items lie from here until `tail`.
    char* tail
    char* start  # The memory lies from here until `end`.
    char* end


cdef inline bint is_empty(const Queue* queue) noexcept nogil:
    return queue.head == queue.tail


cdef inline Py_ssize_t item_count(const Queue* queue, Py_ssize_t size) noexcept nogil:
    return <size_t>(queue.tail - queue.head) // <size_t>size


cdef inline void* push(Queue* queue, size_t size) except NULL nogil:
    """Add an item at the tail, and return its address for the caller to fill in."""
    if cython.unlikely(<size_t>(queue.end - queue.tail) < size):
        make_room(queue)
    queue.tail += size
    return queue.tail - size


cdef inline void* pop_newest(Queue* queue, size_t size) noexcept nogil:
    """Take the item at the tail. Its address is good until the next `push`."""
    queue.tail -= size
    return queue.tail


cdef inline void* pop_oldest(Queue* queue, size_t size) noexcept nogil:
    """Take the item at the head. Its address is good until the next `push`."""
    queue.head += size
    return queue.head - size


cdef inline void discard_all(Queue* queues, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        queues[k].head = queues[k].start
        queues[k].tail = queues[k].start


cdef inline void release(Queue* queues, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        free(queues[k].start)


cdef inline int make_room(Queue* queue) except -1 nogil:
    """Move the items to the start of the memory, and double it if they fill half."""
    cdef size_t used = queue.tail - queue.head
    cdef size_t room = queue.end - queue.start
    cdef char* start = queue.start
    if queue.head != start:
        memmove(start, queue.head, used)
    if 2 * used >= room:
        room = max(2 * room, <size_t>LEAST_ROOM)
        start = <char*>realloc(start, room)
        if start == NULL:
            raise_memory_error()
    queue[0] = Queue(head=start, tail=start + used, start=start, end=start + room)
    return 0


cdef inline int raise_memory_error() except -1 with gil:
    PyErr_NoMemory()
