"""How far connected cells can lie apart along a direction, for eight directions at once.

For a direction u, let low[t][v] be the least u . a over the cells a that reach node v within t
removals. One sweep over the graph takes t to t + 1:

    obstacle:  low[t + 1][v] = min(u . v, low[t] of its four neighbours)
    region:    low[t + 1][v] = min(low[t][v], low[t + 1] of the obstacles on its border)

A point p of node v then leads a pair by u . p - low[T][v], and the largest lead is the width.
There are eight directions at every SIMD level, so that the same pair wins on every CPU.
"""

from libc.stdint cimport INT32_MAX, int32_t

from fastgrid._obstacles.regions cimport Graph, Network, Point, first_point, point_at
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.threads cimport (
    Task,
    Worker,
    interrupted,
    nested_for,
    parallel_for,
    thread_count,
)
from fastgrid._runtime.simd cimport ceil_div, prefetch

cdef enum:
    BATCH = 4096  # nodes in a task
    LINKS_AHEAD = 48  # of prefetching; about one trip to memory
    THREAD_NODES = 20_000  # nodes that repay a thread

DIRECTIONS = 8

cdef struct Octet:  # the compiler turns the loops over its lanes into vector instructions
    int32_t[8] lanes

cdef struct Sweep:
    Network network
    Octet downs, acrosses  # the directions' components
    Octet* old
    Octet* new
    const Octet* own  # holds u . v, or something lower that is as true
    Py_ssize_t budget
    int workers
    bint backwards  # every other sweep, so that each starts on what is still in cache
    Octet bar


cdef inline Octet all_of(int32_t value) noexcept nogil:
    cdef Octet result
    cdef int k
    for k in range(8):
        result.lanes[k] = value
    return result


cdef inline Octet lower(Octet a, Octet b) noexcept nogil:
    cdef int k
    for k in range(8):
        a.lanes[k] = min(a.lanes[k], b.lanes[k])
    return a


cdef inline Octet along(const Sweep* sweep, Point point) noexcept nogil:
    cdef Octet result
    cdef int k
    for k in range(8):
        result.lanes[k] = sweep.downs.lanes[k] * point.row + sweep.acrosses.lanes[k] * point.col
    return result


cdef void start_nodes(void* job, Py_ssize_t batch, Worker* worker) noexcept nogil:
    cdef Sweep sweep = (<Sweep*>job)[0]
    cdef const Network* network = &sweep.network
    cdef Octet low, nothing = all_of(INT32_MAX)
    cdef Py_ssize_t node, point
    for node in range(max(batch * BATCH, 1), min((batch + 1) * BATCH, network.nodes)):
        low = nothing
        if node < network.first_region:
            sweep.new[node] = along(&sweep, point_at(network, node))
        else:
            for point in range(first_point(network, node), first_point(network, node + 1)):
                low = lower(low, along(&sweep, point_at(network, point)))
        sweep.old[node] = low


cdef void sweep_obstacles(void* job, Py_ssize_t batch, Worker* worker) noexcept nogil:
    cdef Sweep sweep = (<Sweep*>job)[0]
    cdef const int32_t* links
    cdef Py_ssize_t node
    if sweep.backwards:
        batch = (sweep.network.first_region - 1) // BATCH - batch
    for node in range(max(batch * BATCH, 1), min((batch + 1) * BATCH, sweep.network.first_region)):
        links = sweep.network.links + 4 * node
        sweep.new[node] = lower(
            lower(lower(sweep.old[links[0]], sweep.old[links[1]]), sweep.own[node]),
            lower(sweep.old[links[2]], sweep.old[links[3]]),
        )


cdef void sweep_regions(void* job, Py_ssize_t batch, Worker* worker) noexcept nogil:
    cdef Sweep sweep = (<Sweep*>job)[0]
    cdef Py_ssize_t region, link, first = sweep.network.first_region
    cdef const int32_t* borders = sweep.network.links + 4 * first
    cdef Py_ssize_t last = <Py_ssize_t>sweep.network.link_starts[sweep.network.nodes - first] - 1
    cdef Octet low
    for region in range(batch * BATCH, min((batch + 1) * BATCH, sweep.network.nodes - first)):
        low = sweep.old[first + region]
        for link in range(sweep.network.link_starts[region], sweep.network.link_starts[region + 1]):
            low = lower(low, sweep.new[borders[link]])
            prefetch(&sweep.new[borders[min(link + LINKS_AHEAD, last)]])
        sweep.new[first + region] = low


cdef inline void for_nodes(Task task, Sweep* sweep, Py_ssize_t nodes,
                           Worker* worker) noexcept nogil:
    nested_for(task, sweep, ceil_div(nodes, BATCH), sweep.workers, worker)


cdef void run_sweeps(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>job
    cdef Py_ssize_t _removal
    sweep.old[0] = all_of(INT32_MAX)
    sweep.new[0] = all_of(INT32_MAX)
    for_nodes(start_nodes, sweep, sweep.network.nodes, worker)
    sweep.own = sweep.new
    for _removal in range(sweep.budget):
        for_nodes(sweep_obstacles, sweep, sweep.network.first_region, worker)
        for_nodes(sweep_regions, sweep, sweep.network.nodes - sweep.network.first_region, worker)
        sweep.old, sweep.new = sweep.new, sweep.old
        sweep.own, sweep.backwards = sweep.old, not sweep.backwards
        if interrupted(worker):
            return


cdef inline void scan_lead(Sweep* sweep, Py_ssize_t node, Py_ssize_t point,
                           bint marking) noexcept nogil:
    """Mark a point whose lead passes the bar, or else raise the bar to its lead."""
    cdef Octet lead = along(sweep, point_at(&sweep.network, point)), low = sweep.old[node]
    cdef int k, passes = 0
    for k in range(8):
        lead.lanes[k] -= low.lanes[k]
        passes |= lead.lanes[k] > sweep.bar.lanes[k]
    if marking:
        sweep.network.marks[point] |= passes
    else:
        for k in range(8):
            sweep.bar.lanes[k] = max(sweep.bar.lanes[k], lead.lanes[k])


cdef inline void scan_leads(Sweep* shared, Py_ssize_t batch, bint marking) noexcept nogil:
    cdef Sweep sweep = shared[0]
    cdef const Network* network = &sweep.network
    cdef Py_ssize_t node, point
    for node in range(max(batch * BATCH, 1), min((batch + 1) * BATCH, network.nodes)):
        if node < network.first_region:
            scan_lead(&sweep, node, node, marking)
            continue
        for point in range(first_point(network, node), first_point(network, node + 1)):
            scan_lead(&sweep, node, point, marking)
    if not marking:
        shared.bar = sweep.bar


cdef void find_widths(void* job, Py_ssize_t batch, Worker* worker) noexcept nogil:
    scan_leads(<Sweep*>job, batch, False)


cdef void mark_points(void* job, Py_ssize_t batch, Worker* worker) noexcept nogil:
    scan_leads(<Sweep*>job, batch, True)


cdef class Widths:
    """The sweeps over one graph. With a budget of 0, the graph must have no obstacles."""

    cdef Sweep sweep
    cdef Graph graph
    cdef Arena memory

    def __init__(self, Graph graph, Py_ssize_t budget, workers):
        cdef Py_ssize_t nodes = graph.network.nodes
        self.graph, self.memory = graph, Arena()
        self.sweep.network, self.sweep.budget = graph.network, budget
        self.sweep.workers = thread_count(workers, 1 + nodes // THREAD_NODES)
        self.sweep.old = <Octet*>self.memory.take(2 * nodes, sizeof(Octet))
        self.sweep.new = self.sweep.old + nodes

    def measure(self, list directions):
        """The widths along up to eight (down, across)."""
        cdef Sweep* sweep = &self.sweep
        cdef int k
        for k in range(8):
            down, across = directions[k % len(directions)]
            sweep.downs.lanes[k], sweep.acrosses.lanes[k] = down, across
        parallel_for(run_sweeps, sweep, 1, 1)
        sweep.bar = all_of(-1)
        parallel_for(find_widths, sweep, ceil_div(sweep.network.nodes, BATCH), 1)
        return [sweep.bar.lanes[k] for k in range(len(directions))]

    def leader(self, int lane):
        """The first point that leads by one of the widths just measured."""
        cdef Sweep sweep = self.sweep
        cdef const Network* network = &sweep.network
        cdef Py_ssize_t node, point
        cdef Point cell
        for node in range(1, network.nodes):
            for point in range(first_point(network, node), first_point(network, node + 1)):
                cell = point_at(network, point)
                if (sweep.downs.lanes[lane] * cell.row + sweep.acrosses.lanes[lane] * cell.col
                        - sweep.old[node].lanes[lane] == sweep.bar.lanes[lane]):
                    return point

    def mark(self, list bars):
        """Mark each point that leads by more than the bar in one of the directions measured."""
        cdef int k
        for k in range(8):
            self.sweep.bar.lanes[k] = bars[k % len(bars)]
        parallel_for(mark_points, &self.sweep, ceil_div(self.sweep.network.nodes, BATCH),
                     self.sweep.workers)
