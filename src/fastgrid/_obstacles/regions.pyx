"""Contract a map's free regions, and search the graph that results."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from fastgrid._runtime.threads cimport Task, Worker, interrupted, parallel_for
from fastgrid._runtime.simd cimport ceil_div
from fastgrid._obstacles.terrain cimport CLOSED, FREE, OBSTACLE, Map, index_of

cdef enum:
    BATCH = 1 << 16  # cells or nodes between looks at Ctrl-C

cdef struct Builder:
    Map map
    Network* network
    int32_t* labels  # for each cell, its node; at first, a free cell's parent in a forest
    Py_ssize_t begin, end


cdef inline int32_t find_root(int32_t* parents, int32_t cell) noexcept nogil:
    while parents[cell] != cell:
        parents[cell] = parents[parents[cell]]
        cell = parents[cell]
    return cell


cdef inline Py_ssize_t batch_start(const Builder* builder, Py_ssize_t batch) noexcept nogil:
    return min(builder.begin + batch * BATCH, builder.end)


cdef void join_cells(void* job, Py_ssize_t batch, Worker* worker) noexcept nogil:
    """Union-find in row order. A parent always comes before its child."""
    cdef Builder* builder = <Builder*>job
    cdef const uint8_t* ground = builder.map.ground
    cdef int32_t* parents = builder.labels
    cdef Py_ssize_t cell, pitch = builder.map.pitch, obstacles = 0
    cdef int32_t left, above
    for cell in range(batch_start(builder, batch), batch_start(builder, batch + 1)):
        obstacles += ground[cell] >> 1
        parents[cell] = cell - max(ground[cell - 1] & FREE, (ground[cell - pitch] & FREE) * pitch)
        if (ground[cell] & ground[cell - 1] & ground[cell - pitch] & FREE
                and not ground[cell - pitch - 1] & FREE):
            left, above = find_root(parents, cell - 1), find_root(parents, cell - pitch)
            parents[max(left, above)] = min(left, above)
    builder.network.first_region += obstacles


cdef void number_cells(void* job, Py_ssize_t batch, Worker* worker) noexcept nogil:
    cdef Builder* builder = <Builder*>job
    cdef int32_t* labels = builder.labels
    cdef int32_t obstacle = builder.network.first_region, region = builder.network.nodes
    cdef int32_t free, blocked, root, inherited
    cdef Py_ssize_t cell
    for cell in range(batch_start(builder, batch), batch_start(builder, batch + 1)):
        free, blocked = builder.map.ground[cell] & FREE, builder.map.ground[cell] >> 1
        root, inherited = labels[cell] == cell, labels[labels[cell]]
        labels[cell] = free * (region if root else inherited) + blocked * obstacle
        region += free & root
        obstacle += blocked
    builder.network.first_region, builder.network.nodes = obstacle, region


cdef inline void list_cells(const Builder* builder, Py_ssize_t batch, bint writing) noexcept nogil:
    """A counting sort: count each region's links and points, and later write them."""
    cdef Network network = builder.network[0]
    cdef const uint8_t* ground = builder.map.ground
    cdef const int32_t* labels = builder.labels
    cdef Py_ssize_t cell, region, pitch = builder.map.pitch, begin = batch_start(builder, batch)
    cdef Py_ssize_t row = begin // pitch - 1, col = begin % pitch
    cdef int32_t* borders = network.links + 4 * network.first_region if writing else NULL
    cdef int32_t[4] around
    cdef int k, earlier
    cdef bint fresh
    for cell in range(begin, batch_start(builder, batch + 1)):
        if ground[cell] == OBSTACLE:
            around[0], around[1] = labels[cell - pitch], labels[cell - 1]
            around[2], around[3] = labels[cell + 1], labels[cell + pitch]
            if writing:
                network.points[labels[cell]] = row << network.col_bits | col
            for k in range(4):
                if writing:
                    network.links[4 * <Py_ssize_t>labels[cell] + k] = around[k]
                fresh = around[k] >= network.first_region
                for earlier in range(k):
                    fresh &= around[k] != around[earlier]
                if fresh:
                    region = around[k] - network.first_region + 1
                    if writing:
                        borders[network.link_starts[region]] = labels[cell]
                    network.link_starts[region] += 1
        elif (ground[cell] & ~(ground[cell - 1] & ground[cell + 1])
              & ~(ground[cell - pitch] & ground[cell + pitch])):
            region = labels[cell] - network.first_region + 1
            if writing:
                network.points[network.point_starts[region]] = row << network.col_bits | col
            network.point_starts[region] += 1
        col += 1
        if col == pitch:
            row, col = row + 1, 0


cdef void count_lists(void* job, Py_ssize_t batch, Worker* worker) noexcept nogil:
    list_cells(<Builder*>job, batch, False)


cdef void write_lists(void* job, Py_ssize_t batch, Worker* worker) noexcept nogil:
    list_cells(<Builder*>job, batch, True)


cdef int in_order(Task task, Builder* builder) except -1:
    return parallel_for(task, builder, ceil_div(builder.end - builder.begin, BATCH), 1)


cdef struct Flood:
    const Network* network
    int32_t* queue
    uint8_t* seen
    Py_ssize_t count  # nodes in the queue: first the sources, and in the end all that were reached
    Py_ssize_t budget


cdef inline void reach_from(Flood* flood, Py_ssize_t begin, Py_ssize_t end, int32_t least,
                            Worker* worker) noexcept nogil:
    """Queue the unseen neighbours, numbered `least` or more, of part of the queue."""
    cdef const Network* network = flood.network
    cdef Py_ssize_t k, link, node, count = flood.count
    cdef int32_t other
    cdef uint8_t fresh
    for k in range(begin, end):
        node = flood.queue[k]
        for link in range(first_link(network, node), first_link(network, node + 1)):
            other = network.links[link]
            fresh = (other >= least) & (flood.seen[other] ^ 1)
            flood.seen[other] |= fresh
            flood.queue[count] = other
            count += fresh
        if k % BATCH == BATCH - 1 and interrupted(worker):
            break
    flood.count = count


cdef void run_flood(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    """The 0-1 search, a level at a time: regions join for nothing, and obstacles for one."""
    cdef Flood* flood = <Flood*>job
    cdef Py_ssize_t k, end, begin = 0, budget = flood.budget
    for k in range(flood.count):
        flood.seen[flood.queue[k]] = 1
    while begin < flood.count:
        reach_from(flood, begin, flood.count, flood.network.first_region, worker)
        if budget == 0:
            break
        end = flood.count
        reach_from(flood, begin, end, 1, worker)
        begin, budget = end, budget - 1


cdef Py_ssize_t node_of(const Network* network, Py_ssize_t point) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = network.nodes
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if first_point(network, middle) <= point else (low, middle)
    return low


cdef class Graph:
    """The contracted graph of a terrain."""

    def __init__(self, Terrain terrain):
        cdef Network* network = &self.network
        cdef Map map = terrain.map
        cdef Arena scratch = Arena()
        cdef Builder builder = Builder(
            map, network, <int32_t*>scratch.take(map.rows + 2, map.pitch * sizeof(int32_t)),
            index_of(&map, 0, 0), index_of(&map, map.rows, -1)
        )
        self.terrain, self.memory = terrain, Arena()
        memset(builder.labels, 0, builder.begin * sizeof(int32_t))
        memset(builder.labels + builder.end, 0, (map.pitch + 1) * sizeof(int32_t))
        network.first_region = 1
        in_order(join_cells, &builder)
        network.first_region, network.nodes = 1, network.first_region
        in_order(number_cells, &builder)

        cdef Py_ssize_t k, regions = network.nodes - network.first_region
        network.link_starts = <uint32_t*>self.memory.zeros(regions + 1, sizeof(uint32_t))
        network.point_starts = <uint32_t*>self.memory.zeros(regions + 1, sizeof(uint32_t))
        in_order(count_lists, &builder)
        # Entry k + 1 is region k's count, then its cursor, and so in the end the next one's start.
        cdef Py_ssize_t links = 0, points = network.first_region
        network.point_starts[0] = points
        for k in range(1, regions + 1):
            network.link_starts[k], links = links, links + network.link_starts[k]
            network.point_starts[k], points = points, points + network.point_starts[k]
        network.links = <int32_t*>self.memory.take(4 * network.first_region + links,
                                                   sizeof(int32_t))
        network.points = <uint32_t*>self.memory.take(points, sizeof(uint32_t))
        network.col_bits = int(map.cols - 1).bit_length()
        in_order(write_lists, &builder)

        network.marks = <uint8_t*>self.memory.zeros(points, 1)
        self.seen = <uint8_t*>self.memory.zeros(network.nodes, 1)
        self.queue = <int32_t*>self.memory.reserve(network.nodes, sizeof(int32_t))

    def __len__(self):
        return self.network.nodes - 1

    def probe(self, Py_ssize_t point, Py_ssize_t budget):
        """The farthest partner of a point: ((squared distance, cell, cell), nodes visited)."""
        cdef const Network* network = &self.network
        self.queue[0] = node_of(network, point)
        cdef Flood flood = Flood(network, self.queue, self.seen, 1,
                                 budget - (self.queue[0] < network.first_region))
        parallel_for(run_flood, &flood, 1, 1)
        cdef Point other, start = point_at(network, point), end = start
        cdef int64_t down, across, farthest = 0
        cdef Py_ssize_t k, node
        with nogil:
            for k in range(flood.count):
                node = flood.queue[k]
                flood.seen[node] = 0
                for point in range(first_point(network, node), first_point(network, node + 1)):
                    other = point_at(network, point)
                    down, across = other.row - start.row, other.col - start.col
                    if down * down + across * across > farthest:
                        farthest, end = down * down + across * across, other
        return (farthest, (start.row, start.col), (end.row, end.col)), flood.count

    def marked(self, Py_ssize_t most):
        """The marked points, or None if there are more than `most`."""
        cdef Py_ssize_t point, count = 0, end = first_point(&self.network, self.network.nodes)
        with nogil:
            for point in range(end):
                count += self.network.marks[point]
        if count <= most:
            return [point for point in range(end) if self.network.marks[point]]

    def prune(self, Py_ssize_t budget, Py_ssize_t most):
        """Clear the marks. If they reach at most `most` nodes, close the terrain's other points.

        Returns whether it did, in which case a new graph of the terrain is smaller.
        """
        cdef const Network* network = &self.network
        cdef Map* map = &self.terrain.map
        cdef Flood flood = Flood(network, self.queue, self.seen, 0, budget)
        cdef Py_ssize_t node, k
        cdef uint8_t marked
        cdef Point point
        with nogil:
            for node in range(1, network.nodes):
                marked = 0
                for k in range(first_point(network, node), first_point(network, node + 1)):
                    marked |= network.marks[k]
                flood.queue[flood.count] = node
                flood.count += marked
            memset(network.marks, 0, first_point(network, network.nodes))
        if flood.count <= most:
            parallel_for(run_flood, &flood, 1, 1)
        with nogil:
            for node in range(1, network.nodes if flood.count <= most else 0):
                if not flood.seen[node]:
                    for k in range(first_point(network, node), first_point(network, node + 1)):
                        point = point_at(network, k)
                        map.ground[index_of(map, point.row, point.col)] = CLOSED
            memset(flood.seen, 0, network.nodes)
        return flood.count <= most
