"""Directional widths: how far apart, along a direction, can two cells be that the budget joins?

The width along u is the largest u·b − u·a over all such cells a and b. It takes no search from each
cell, only dynamic programming in the manner of Bellman and Ford, on the graph of regions.pxd.

Let low[t][v] be the least u·a over the cells a that reach the node v within t removals. One pass
over the graph takes t to t + 1:

    an obstacle:  low[t + 1][v] = min(u·v, low[t] of its four neighbours)
    a region:     low[t + 1][v] = min(low[t][v], low[t + 1] of the obstacles on its border)

For the budget T, the "lead" of a point p of the node v is u·p − low[T][v]: how far p lies ahead of
the hindmost cell that it is joined to. The largest lead is the width.

Eight directions go at once, one in each lane of a vector.
"""

from libc.stdint cimport INT32_MAX, int32_t

from fastgrid._obstacles.regions cimport (
    Adjacency,
    Graph,
    Point,
    border_links,
    first_point,
    point_at,
)
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.simd cimport ceil_div, prefetch
from fastgrid._runtime.threads cimport (
    Task,
    Worker,
    interrupted,
    nested_for,
    parallel_for,
    thread_count,
)

cdef enum:
    BATCH = 4096  # nodes in a task
    LINKS_AHEAD = 48  # of prefetching, which is about one trip to memory
    THREAD_NODES = 20_000  # nodes that repay a thread

# A number for each direction. The compiler turns the loops over its lanes into vector instructions.
cdef struct Octet:
    int32_t[DIRECTIONS] lanes

# Each task works on a local copy of this, which can stay in registers.
cdef struct Job:
    Adjacency graph
    Py_ssize_t budget
    int workers
    Octet downs, acrosses  # the components of u
    Octet* low  # low[t], for each node
    Octet* next_low  # low[t + 1]
    const Octet* own  # what stands for an obstacle's u·v; see `run_passes`
    bint backwards  # whether this pass takes the batches of obstacles from the last
    Octet widths
    Octet thresholds  # for marking


cdef class Widths:
    """Measures the widths of one graph. With a budget of 0, the graph must have no obstacles."""

    cdef Job job
    cdef Graph graph
    cdef Arena memory

    def __init__(self, Graph graph, Py_ssize_t budget, workers):
        cdef Py_ssize_t nodes = graph.adjacency.node_count
        self.graph = graph
        self.memory = Arena()
        self.job.graph = graph.adjacency
        self.job.budget = budget
        self.job.workers = thread_count(workers, 1 + nodes // THREAD_NODES)
        self.job.low = <Octet*>self.memory.take(2 * nodes, sizeof(Octet))
        self.job.next_low = self.job.low + nodes

    def measure(self, list directions):
        """The widths along up to eight directions, each given as (down, across)."""
        cdef Job* job = &self.job
        cdef int k
        for k in range(DIRECTIONS):  # Lanes to spare repeat the directions.
            job.downs.lanes[k], job.acrosses.lanes[k] = directions[k % len(directions)]
        parallel_for(run_passes, job, 1, 1)
        job.widths = all_of(-1)
        parallel_for(find_widths, job, ceil_div(job.graph.node_count, BATCH), 1)
        return [job.widths.lanes[k] for k in range(len(directions))]

    def leader(self, int index):
        """The first point whose lead is the width, along one of the directions just measured."""
        cdef Job job = self.job
        cdef Py_ssize_t node, point
        cdef Point cell
        cdef int32_t projection
        for node in range(1, job.graph.node_count):
            for point in range(first_point(&job.graph, node), first_point(&job.graph, node + 1)):
                cell = point_at(&job.graph, point)
                projection = project_lane(&job, cell, index)
                if projection - job.low[node].lanes[index] == job.widths.lanes[index]:
                    return point

    def mark(self, list thresholds):
        """Mark each point whose lead passes the threshold, along any direction just measured."""
        cdef Job* job = &self.job
        cdef int k
        for k in range(DIRECTIONS):
            job.thresholds.lanes[k] = thresholds[k % len(thresholds)]
        parallel_for(mark_points, job, ceil_div(job.graph.node_count, BATCH), job.workers)


cdef void run_passes(void* shared, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Leave low[T] in `low`."""
    cdef Job* job = <Job*>shared
    cdef Py_ssize_t _removal
    job.low[0] = all_of(INT32_MAX)  # Nothing reaches a wall.
    job.next_low[0] = all_of(INT32_MAX)
    for_nodes(start_nodes, job, job.graph.node_count, worker)
    # The first pass finds u·v in `next_low`. Later ones use low[t][v], which is at most u·v and is
    # still the value of a cell that reaches v. So u·v needs no array of its own.
    job.own = job.next_low
    for _removal in range(job.budget):
        for_nodes(update_obstacles, job, job.graph.first_region, worker)
        for_nodes(update_regions, job, job.graph.node_count - job.graph.first_region, worker)
        job.low, job.next_low = job.next_low, job.low
        job.own = job.low
        job.backwards = not job.backwards  # so that each pass starts on what is still in cache
        if interrupted(worker):
            return


cdef inline void for_nodes(Task task, Job* job, Py_ssize_t nodes, Worker* worker) noexcept nogil:
    nested_for(task, job, ceil_div(nodes, BATCH), job.workers, worker)


cdef inline Py_ssize_t batch_start(Py_ssize_t batch, Py_ssize_t end) noexcept nogil:
    """The first node of a batch, among the nodes from 1 until `end`."""
    return min(max(batch * BATCH, 1), end)


cdef void start_nodes(void* shared, Py_ssize_t batch, Worker* worker) noexcept nogil:
    """Write low[0], and each obstacle's u·v in `next_low`."""
    cdef Job job = (<Job*>shared)[0]
    cdef const Adjacency* graph = &job.graph
    cdef Octet low, unreached = all_of(INT32_MAX)
    cdef Py_ssize_t node, point, end = graph.node_count
    for node in range(batch_start(batch, end), batch_start(batch + 1, end)):
        low = unreached
        if node < graph.first_region:
            job.next_low[node] = project(&job, node)
        else:
            for point in range(first_point(graph, node), first_point(graph, node + 1)):
                low = lower(low, project(&job, point))
        job.low[node] = low


cdef void update_obstacles(void* shared, Py_ssize_t batch, Worker* worker) noexcept nogil:
    cdef Job job = (<Job*>shared)[0]
    cdef const int32_t* links
    cdef Py_ssize_t node, end = job.graph.first_region
    if job.backwards:
        batch = ceil_div(end, BATCH) - 1 - batch
    for node in range(batch_start(batch, end), batch_start(batch + 1, end)):
        links = job.graph.links + 4 * node
        job.next_low[node] = lower(
            lower(lower(job.low[links[0]], job.low[links[1]]), job.own[node]),
            lower(job.low[links[2]], job.low[links[3]]),
        )


cdef void update_regions(void* shared, Py_ssize_t batch, Worker* worker) noexcept nogil:
    cdef Job job = (<Job*>shared)[0]
    cdef const Adjacency* graph = &job.graph
    cdef const int32_t* links = border_links(graph)
    cdef Py_ssize_t region, link, regions = graph.node_count - graph.first_region
    cdef Py_ssize_t last_link = <Py_ssize_t>graph.link_starts[regions] - 1
    cdef Octet low
    for region in range(batch * BATCH, min((batch + 1) * BATCH, regions)):
        low = job.low[graph.first_region + region]
        for link in range(graph.link_starts[region], graph.link_starts[region + 1]):
            low = lower(low, job.next_low[links[link]])
            prefetch(&job.next_low[links[min(link + LINKS_AHEAD, last_link)]])
        job.next_low[graph.first_region + region] = low


cdef void find_widths(void* shared, Py_ssize_t batch, Worker* worker) noexcept nogil:
    """Raise `widths` to the leads of a batch. The batches must run on one thread."""
    cdef Job job = (<Job*>shared)[0]
    visit_leads(&job, batch, marking=False)
    (<Job*>shared).widths = job.widths


cdef void mark_points(void* shared, Py_ssize_t batch, Worker* worker) noexcept nogil:
    cdef Job job = (<Job*>shared)[0]
    visit_leads(&job, batch, marking=True)


cdef inline void visit_leads(Job* job, Py_ssize_t batch, bint marking) noexcept nogil:
    cdef const Adjacency* graph = &job.graph
    cdef Py_ssize_t node, point, end = graph.node_count
    for node in range(batch_start(batch, end), batch_start(batch + 1, end)):
        if node < graph.first_region:  # An obstacle's one point needs no loop.
            visit_lead(job, node, node, marking)
        else:
            for point in range(first_point(graph, node), first_point(graph, node + 1)):
                visit_lead(job, node, point, marking)


cdef inline void visit_lead(Job* job, Py_ssize_t node, Py_ssize_t point,
                            bint marking) noexcept nogil:
    """If `marking`, mark a point whose lead passes a threshold. Otherwise raise the widths."""
    cdef Octet lead = project(job, point)
    cdef Octet low = job.low[node]
    cdef int k, passes = 0
    for k in range(DIRECTIONS):
        lead.lanes[k] -= low.lanes[k]
        passes |= lead.lanes[k] > job.thresholds.lanes[k]
    if marking:
        job.graph.marks[point] |= passes
    else:
        for k in range(DIRECTIONS):
            job.widths.lanes[k] = max(job.widths.lanes[k], lead.lanes[k])


cdef inline int32_t project_lane(const Job* job, Point cell, int lane) noexcept nogil:
    return job.downs.lanes[lane] * cell.row + job.acrosses.lanes[lane] * cell.col


cdef inline Octet project(const Job* job, Py_ssize_t point) noexcept nogil:
    """u·p, for each direction."""
    cdef Point cell = point_at(&job.graph, point)
    cdef Octet result
    cdef int k
    for k in range(DIRECTIONS):
        result.lanes[k] = project_lane(job, cell, k)
    return result


cdef inline Octet all_of(int32_t value) noexcept nogil:
    cdef Octet result
    cdef int k
    for k in range(DIRECTIONS):
        result.lanes[k] = value
    return result


cdef inline Octet lower(Octet a, Octet b) noexcept nogil:
    """The lesser of each lane."""
    cdef int k
    for k in range(DIRECTIONS):
        a.lanes[k] = min(a.lanes[k], b.lanes[k])
    return a
