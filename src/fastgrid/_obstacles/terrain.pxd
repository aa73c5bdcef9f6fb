"""An obstacle map as one byte a cell, with flat indices and a closed border."""

from libc.stdint cimport uint8_t

from fastgrid._runtime.buffer cimport Buffer
from fastgrid._runtime.arena cimport Arena


cdef enum Ground:
    CLOSED = 0
    FREE = 1
    OBSTACLE = 2

cdef struct Map:
    uint8_t* ground
    Py_ssize_t rows, cols
    Py_ssize_t pitch  # cols + 1: one closed cell ends a row and starts the next


cdef class Terrain:
    cdef Map map
    cdef Arena memory
    cdef Buffer obstacles, walls
    cdef uint8_t blocked

    cdef int lay_out(self) except -1


cdef inline Py_ssize_t index_of(const Map* map, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    return (row + 1) * map.pitch + col
