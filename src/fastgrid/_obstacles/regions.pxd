"""An obstacle map as a graph, in which each region is contracted to one node.

A region is a connected component of free cells. Moving within it costs nothing, so one node can
stand for all of it. Node 0 stands for every wall. The obstacles come next, in reading order, and
then the regions. Each node has a list of links and a list of points:

                 its links                     its points
    an obstacle  its four neighbours' nodes    its own cell
    a region     the obstacles on its border   its corners

The points are the only cells that can end a farthest pair. A corner is a free cell that does not
lie between two free cells, either in its row or in its column. Every vertex of a region's convex
hull is a corner.
"""

from libc.stdint cimport int32_t, uint8_t, uint32_t

from fastgrid._obstacles.terrain cimport Terrain
from fastgrid._runtime.arena cimport Arena


cdef struct Point:
    int32_t row, col

# The nodes' lists lie end to end, in the order of the nodes.
cdef struct Adjacency:
    Py_ssize_t first_region, node_count
    int32_t* links
    uint32_t* points  # each a row, with a column in its low `col_bits` bits
    int col_bits
    # Where each region's list starts, and where the last one ends.
    uint32_t* link_starts  # counted from `border_links`
    uint32_t* point_starts
    uint8_t* marks  # for each point, 1 if it may still end a farther pair


cdef class Graph:
    cdef Adjacency adjacency
    cdef Terrain terrain
    cdef Arena memory
    cdef int32_t* queue  # of a search
    cdef uint8_t* seen  # for each node; all 0 between searches


cdef inline int32_t* border_links(const Adjacency* graph) noexcept nogil:
    """Where the regions' links start."""
    return graph.links + 4 * graph.first_region


cdef inline Py_ssize_t first_link(const Adjacency* graph, Py_ssize_t node) noexcept nogil:
    """A node's links run from this index until the next node's."""
    if node < graph.first_region:
        return 4 * node
    return 4 * graph.first_region + graph.link_starts[node - graph.first_region]


cdef inline Py_ssize_t first_point(const Adjacency* graph, Py_ssize_t node) noexcept nogil:
    """A node's points run from this index until the next node's."""
    if node < graph.first_region:
        return node
    return graph.point_starts[node - graph.first_region]


cdef inline Point point_at(const Adjacency* graph, Py_ssize_t point) noexcept nogil:
    cdef uint32_t packed = graph.points[point]
    return Point(packed >> graph.col_bits, packed & ((1 << graph.col_bits) - 1))
