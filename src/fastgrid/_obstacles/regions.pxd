"""An obstacle map as a graph, with each free region contracted to one node.

Node 0 stands for every closed cell. Obstacles come next, in row order, and then the regions. An
obstacle has one point and four links. A region's points are its corner cells, which include its
whole convex hull, and its links are the obstacles on its border.
"""

from libc.stdint cimport int32_t, uint8_t, uint32_t

from fastgrid._runtime.arena cimport Arena
from fastgrid._obstacles.terrain cimport Terrain


cdef struct Point:
    int32_t row, col

cdef struct Network:
    Py_ssize_t first_region, nodes
    int32_t* links
    uint32_t* points  # a row, and under it a column of `col_bits` bits
    int col_bits
    uint32_t* link_starts  # for each region and one more, counted from the obstacles' last link
    uint32_t* point_starts
    uint8_t* marks  # for each point: whether it may still end a farther pair


cdef class Graph:
    cdef Network network
    cdef Terrain terrain
    cdef Arena memory
    cdef int32_t* queue
    cdef uint8_t* seen


cdef inline Py_ssize_t first_link(const Network* network, Py_ssize_t node) noexcept nogil:
    if node < network.first_region:
        return 4 * node
    return 4 * network.first_region + network.link_starts[node - network.first_region]


cdef inline Py_ssize_t first_point(const Network* network, Py_ssize_t node) noexcept nogil:
    if node < network.first_region:
        return node
    return network.point_starts[node - network.first_region]


cdef inline Point point_at(const Network* network, Py_ssize_t point) noexcept nogil:
    cdef uint32_t packed = network.points[point]
    return Point(packed >> network.col_bits, packed & ((1 << network.col_bits) - 1))
