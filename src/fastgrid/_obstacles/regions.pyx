"""Search a map as a graph of obstacles and regions.

regions.pxd describes the graph, and contraction.pxi builds it.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libc.string cimport memset

from fastgrid._obstacles.pacer cimport NO_TRIAL, Pacer, count_cells, start_pacer
from fastgrid._obstacles.terrain cimport WALL, Map, Position, ground_at

include "fastgrid/_obstacles/contraction.pxi"

cdef struct Flood:
    const Adjacency* graph
    uint8_t* seen
    int32_t* queue  # It starts with the sources, and ends with every node that they reach.
    Py_ssize_t count


cdef class Graph:
    """The contracted graph of a terrain that is laid out whole."""

    def __init__(self, Terrain terrain):
        cdef Adjacency* graph = &self.adjacency
        self.terrain = terrain
        self.memory = Arena()
        contract(&terrain.map, graph, self.memory)
        graph.marks = <uint8_t*>self.memory.zeros(point_count(graph), 1)
        self.seen = <uint8_t*>self.memory.zeros(graph.node_count, 1)
        self.queue = <int32_t*>self.memory.reserve(graph.node_count, sizeof(int32_t))

    def __len__(self):
        """The number of obstacles and regions."""
        return self.adjacency.node_count - 1

    def farthest_from(self, Py_ssize_t point, Py_ssize_t budget):
        """Find the farthest point that the budget joins to this one.

        Return the pair, as (squared distance, cell, cell), and the number of nodes reached.
        """
        cdef const Adjacency* graph = &self.adjacency
        cdef Point end, start = point_at(graph, point)
        cdef Flood flood = Flood(graph, self.seen, self.queue, count=1)
        cdef Py_ssize_t k
        flood.queue[0] = node_of(graph, point)
        if flood.queue[0] < graph.first_region:  # The start is an obstacle, and must be removed.
            budget -= 1
        with nogil:
            spread(&flood, budget)
            end = farthest_reached(&flood, start)
            for k in range(flood.count):
                flood.seen[flood.queue[k]] = False
        PyErr_CheckSignals()  # A short search never looks, and thousands may run in a row.
        pair = squared_distance(start, end), (start.row, start.col), (end.row, end.col)
        return pair, flood.count

    def marked_points(self, Py_ssize_t most):
        """The marked points, or None if there are more than `most`."""
        cdef const uint8_t* marks = self.adjacency.marks
        cdef Py_ssize_t point, end = point_count(&self.adjacency), count = 0
        with nogil:
            for point in range(end):
                count += marks[point]
        if count > most:
            return None
        return [point for point in range(end) if marks[point]]

    def prune(self, Py_ssize_t budget, Py_ssize_t most):
        """Cut the terrain down to what the marked points reach, if that is at most `most` nodes.

        Return whether it did, in which case a new graph of the terrain is smaller. Either way, the
        marks are cleared.
        """
        cdef const Adjacency* graph = &self.adjacency
        cdef Flood flood = Flood(graph, self.seen, self.queue, count=0)
        with nogil:
            queue_marked_nodes(&flood)
            memset(graph.marks, 0, point_count(graph))
            if flood.count <= most:
                spread(&flood, budget)
            if flood.count <= most:
                wall_off_unseen(&flood, &self.terrain.map)
            memset(flood.seen, 0, graph.node_count)
        return flood.count <= most


cdef int spread(Flood* flood, Py_ssize_t budget) except -1 nogil:
    """The 0-1 search of bfs.pyx, on the graph. Each level follows the last in the one queue."""
    cdef Py_ssize_t k, level_end, level_start = 0
    cdef Pacer pacer
    start_pacer(&pacer, NO_TRIAL)
    for k in range(flood.count):
        flood.seen[flood.queue[k]] = True
    while level_start < flood.count:
        # The regions beside a level join it at no cost. No region has a link to another.
        add_neighbours(flood, level_start, flood.graph.first_region, &pacer)
        if budget == 0:
            break
        # The neighbours that are still unseen are obstacles, and they start the next level.
        level_end = flood.count
        add_neighbours(flood, level_start, 1, &pacer)
        level_start = level_end
        budget -= 1
    return 0


cdef inline int add_neighbours(Flood* flood, Py_ssize_t first, int32_t least_node,
                               Pacer* pacer) except -1 nogil:
    """Add the unseen neighbours, numbered `least_node` or more, of the queue from `first` on."""
    cdef const Adjacency* graph = flood.graph
    cdef Py_ssize_t k, link, node, count = flood.count
    cdef int32_t other
    cdef uint8_t is_new
    for k in range(first, flood.count):
        node = flood.queue[k]
        for link in range(first_link(graph, node), first_link(graph, node + 1)):
            other = graph.links[link]
            # A branch could not be predicted, so `is_new` is used as the number 0 or 1.
            is_new = (other >= least_node) & (flood.seen[other] ^ 1)
            flood.seen[other] |= is_new
            flood.queue[count] = other
            count += is_new
        count_cells(pacer, 1)
    flood.count = count
    return 0


cdef Point farthest_reached(const Flood* flood, Point start) noexcept nogil:
    cdef const Adjacency* graph = flood.graph
    cdef Point other, farthest = start
    cdef int64_t squared, most = 0
    cdef Py_ssize_t k, node, point
    for k in range(flood.count):
        node = flood.queue[k]
        for point in range(first_point(graph, node), first_point(graph, node + 1)):
            other = point_at(graph, point)
            squared = squared_distance(start, other)
            if squared > most:
                most = squared
                farthest = other
    return farthest


cdef void queue_marked_nodes(Flood* flood) noexcept nogil:
    cdef const Adjacency* graph = flood.graph
    cdef Py_ssize_t node, point
    cdef uint8_t is_marked
    for node in range(1, graph.node_count):
        is_marked = False
        for point in range(first_point(graph, node), first_point(graph, node + 1)):
            is_marked |= graph.marks[point]
        flood.queue[flood.count] = node
        flood.count += is_marked  # with no branch, as in `add_neighbours`


cdef void wall_off_unseen(const Flood* flood, const Map* map) noexcept nogil:
    """Turn the points of the unseen nodes into walls.

    The inner cells of an unseen region stay. They do no harm, as walls can join no new pair.
    """
    cdef const Adjacency* graph = flood.graph
    cdef Py_ssize_t node, point
    cdef Point cell
    for node in range(1, graph.node_count):
        if not flood.seen[node]:
            for point in range(first_point(graph, node), first_point(graph, node + 1)):
                cell = point_at(graph, point)
                ground_at(map, Position(cell.row, cell.col))[0] = WALL


cdef inline Py_ssize_t point_count(const Adjacency* graph) noexcept nogil:
    return first_point(graph, graph.node_count)


cdef inline int64_t squared_distance(Point first, Point second) noexcept nogil:
    cdef int64_t down = second.row - first.row
    cdef int64_t across = second.col - first.col
    return down * down + across * across


cdef Py_ssize_t node_of(const Adjacency* graph, Py_ssize_t point) noexcept nogil:
    """The node that a point belongs to, by binary search."""
    cdef Py_ssize_t middle, low = 0, high = graph.node_count
    while high - low > 1:
        middle = (low + high) // 2
        if first_point(graph, middle) <= point:
            low = middle
        else:
            high = middle
    return low
