"""Build the graph of regions.pxd from a map, in four passes over its cells.

The first two are connected-component labelling by union-find. The last two are a counting sort of
the links and the corners by their region.

On a random map the CPU cannot predict a cell's ground, so the first two passes compute with flags
of 0 or 1 where plainer code would branch.
"""

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from fastgrid._obstacles.terrain cimport FREE, OBSTACLE, Map, index_of
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.simd cimport ceil_div
from fastgrid._runtime.threads cimport Task, Worker, parallel_for

cdef enum:
    BATCH = 1 << 16  # cells between looks for Ctrl-C

cdef struct Builder:
    Map map
    Adjacency* graph
    int32_t* nodes  # for each cell. Until they are numbered, its parent in the union-find forest.
    Py_ssize_t begin, end  # the indices of the map's cells
    int32_t obstacle_count
    int32_t next_obstacle, next_region  # the numbers that the next nodes will get


cdef int contract(const Map* map, Adjacency* graph, Arena memory) except -1:
    """Fill in all of `graph` but its marks, with arrays from `memory`."""
    cdef Arena scratch = Arena()
    cdef Builder builder
    builder.map = map[0]
    builder.graph = graph
    builder.nodes = <int32_t*>scratch.take(map.rows + 2, map.pitch * sizeof(int32_t))
    builder.begin = index_of(map, 0, 0)
    builder.end = index_of(map, map.rows, -1)
    number_nodes(&builder)
    make_lists(&builder, memory)
    return 0


cdef int number_nodes(Builder* builder) except -1:
    # The passes leave out the border above and below the map, which belongs to node 0.
    memset(builder.nodes, 0, builder.begin * sizeof(int32_t))
    memset(builder.nodes + builder.end, 0, (builder.map.pitch + 1) * sizeof(int32_t))
    builder.obstacle_count = 0
    run_pass(join_cells, builder)
    builder.graph.first_region = 1 + builder.obstacle_count
    builder.next_obstacle = 1
    builder.next_region = builder.graph.first_region
    run_pass(number_cells, builder)
    builder.graph.node_count = builder.next_region
    return 0


cdef int make_lists(Builder* builder, Arena memory) except -1:
    """Entry k + 1 of each array of starts belongs to region k.

    It first counts the region's items, and then says where the next of them goes. So in the end it
    is where the list of region k + 1 starts.
    """
    cdef Adjacency* graph = builder.graph
    cdef Py_ssize_t regions = graph.node_count - graph.first_region
    graph.link_starts = <uint32_t*>memory.zeros(regions + 1, sizeof(uint32_t))
    graph.point_starts = <uint32_t*>memory.zeros(regions + 1, sizeof(uint32_t))
    graph.point_starts[0] = graph.first_region
    run_pass(count_items, builder)
    cdef Py_ssize_t links = counts_to_starts(graph.link_starts, regions)
    cdef Py_ssize_t points = counts_to_starts(graph.point_starts, regions)
    graph.links = <int32_t*>memory.take(4 * graph.first_region + links, sizeof(int32_t))
    graph.points = <uint32_t*>memory.take(points, sizeof(uint32_t))
    graph.col_bits = int(builder.map.cols - 1).bit_length()
    run_pass(write_items, builder)
    return 0


cdef Py_ssize_t counts_to_starts(uint32_t* entries, Py_ssize_t regions) noexcept:
    """Replace each entry but the first with the sum of those before it. Return the sum of all."""
    cdef Py_ssize_t k, count, total = entries[0]
    for k in range(1, regions + 1):
        count = entries[k]
        entries[k] = total
        total += count
    return total


cdef int run_pass(Task task, Builder* builder) except -1:
    """Run a task on each batch of cells, in order and on one thread."""
    return parallel_for(task, builder, ceil_div(builder.end - builder.begin, BATCH), 1)


cdef inline Py_ssize_t batch_start(const Builder* builder, Py_ssize_t batch) noexcept nogil:
    return min(builder.begin + batch * BATCH, builder.end)


cdef void join_cells(void* job, Py_ssize_t batch, Worker* worker) noexcept nogil:
    """Join each free cell to those above it and to its left. A parent comes before its child."""
    cdef Builder* builder = <Builder*>job
    cdef const uint8_t* ground = builder.map.ground
    cdef int32_t* parents = builder.nodes
    cdef Py_ssize_t cell, pitch = builder.map.pitch, obstacles = 0
    cdef int left_is_free, above_is_free
    for cell in range(batch_start(builder, batch), batch_start(builder, batch + 1)):
        obstacles += ground[cell] // OBSTACLE
        left_is_free = ground[cell - 1] & FREE
        above_is_free = ground[cell - pitch] & FREE
        # The parent is the free cell above, or else the free cell to the left, or else itself.
        parents[cell] = cell - max(above_is_free * pitch, left_is_free)
        # If the cell above and to the left is free, it has joined those two already.
        if ground[cell] & left_is_free & above_is_free and ground[cell - pitch - 1] != FREE:
            unite(parents, cell - 1, cell - pitch)
    builder.obstacle_count += obstacles


cdef inline void unite(int32_t* parents, int32_t first, int32_t second) noexcept nogil:
    cdef int32_t first_root = find_root(parents, first)
    cdef int32_t second_root = find_root(parents, second)
    parents[max(first_root, second_root)] = min(first_root, second_root)


cdef inline int32_t find_root(int32_t* parents, int32_t cell) noexcept nogil:
    while parents[cell] != cell:
        parents[cell] = parents[parents[cell]]  # path halving
        cell = parents[cell]
    return cell


cdef void number_cells(void* job, Py_ssize_t batch, Worker* worker) noexcept nogil:
    """Replace each cell's parent with its node. The parent comes earlier, so it has its own."""
    cdef Builder* builder = <Builder*>job
    cdef const uint8_t* ground = builder.map.ground
    cdef int32_t* nodes = builder.nodes
    cdef int32_t next_obstacle = builder.next_obstacle
    cdef int32_t next_region = builder.next_region
    cdef int32_t is_free, is_obstacle, is_root, parents_node, region
    cdef Py_ssize_t cell
    for cell in range(batch_start(builder, batch), batch_start(builder, batch + 1)):
        is_free = ground[cell] & FREE
        is_obstacle = ground[cell] // OBSTACLE
        is_root = nodes[cell] == cell
        parents_node = nodes[nodes[cell]]
        region = next_region if is_root else parents_node
        nodes[cell] = is_free * region + is_obstacle * next_obstacle
        next_region += is_free & is_root
        next_obstacle += is_obstacle
    builder.next_obstacle = next_obstacle
    builder.next_region = next_region


cdef void count_items(void* job, Py_ssize_t batch, Worker* worker) noexcept nogil:
    list_items(<Builder*>job, batch, writing=False)


cdef void write_items(void* job, Py_ssize_t batch, Worker* worker) noexcept nogil:
    list_items(<Builder*>job, batch, writing=True)


cdef inline void list_items(const Builder* builder, Py_ssize_t batch, bint writing) noexcept nogil:
    """Go through the links and the points of a batch of cells, to count them or to write them."""
    cdef Adjacency graph = builder.graph[0]  # A local copy can stay in registers.
    cdef const uint8_t* ground = builder.map.ground
    cdef const int32_t* nodes = builder.nodes
    cdef Py_ssize_t cell, pitch = builder.map.pitch
    cdef Py_ssize_t begin = batch_start(builder, batch)
    cdef Py_ssize_t row = begin // pitch - 1
    cdef Py_ssize_t col = begin % pitch
    cdef uint32_t* next_point
    for cell in range(begin, batch_start(builder, batch + 1)):
        if ground[cell] == OBSTACLE:
            link_obstacle(&graph, &nodes[cell], pitch, writing)
            if writing:
                graph.points[nodes[cell]] = (row << graph.col_bits) | col
        elif is_corner(&ground[cell], pitch):
            next_point = &graph.point_starts[nodes[cell] - graph.first_region + 1]
            if writing:
                graph.points[next_point[0]] = (row << graph.col_bits) | col
            next_point[0] += 1
        col += 1
        if col == pitch:
            row += 1
            col = 0


cdef inline bint is_corner(const uint8_t* ground, Py_ssize_t pitch) noexcept nogil:
    cdef int free_left_and_right = ground[-1] & ground[1]
    cdef int free_above_and_below = ground[-pitch] & ground[pitch]
    return ground[0] & ~free_left_and_right & ~free_above_and_below & FREE


cdef inline void link_obstacle(const Adjacency* graph, const int32_t* node, Py_ssize_t pitch,
                               bint writing) noexcept nogil:
    """Link an obstacle to its four neighbours, and each region among them back to it, once.

    `node` points at the obstacle's place in `Builder.nodes`.
    """
    cdef int32_t obstacle = node[0]
    cdef int32_t[4] neighbours = [node[-pitch], node[-1], node[1], node[pitch]]
    cdef uint32_t* next_link
    cdef bint is_new_region
    cdef int k, earlier
    for k in range(4):
        if writing:
            graph.links[4 * <Py_ssize_t>obstacle + k] = neighbours[k]
        is_new_region = neighbours[k] >= graph.first_region
        for earlier in range(k):
            is_new_region &= neighbours[k] != neighbours[earlier]
        if is_new_region:
            next_link = &graph.link_starts[neighbours[k] - graph.first_region + 1]
            if writing:
                border_links(graph)[next_link[0]] = obstacle
            next_link[0] += 1
