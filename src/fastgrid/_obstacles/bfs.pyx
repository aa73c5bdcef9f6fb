"""The 0-1 breadth-first search: how few obstacles must be removed to reach a cell?

A step onto a free cell costs 0, and a step onto an obstacle costs 1. The cells with the same least
cost form a level, and the search finishes one level before it starts the next:

    for each cost, from 0 to the budget:
        while this level has a cell waiting:
            take it, and for each of its four neighbours that has not been seen:
                if the neighbour is free, add it to this level
                if it is an obstacle, defer it to the next level
        start the next level with the deferred cells

A cell costs the same to enter from every side, so the first way found to it is a cheapest one. No
cell is queued twice, and no table of distances is needed.

The map is one byte a cell, FREE, OBSTACLE or WALL, with walls all around it (terrain.pxd). A cell
is an index into those bytes. Once a cell has been seen, its byte is cleared to look like a wall.

The hot loop is `spread_costs`, with `add_neighbours`. `ZeroOneSearch`, further down, is the same
search for one goal, and also finds the route. Running the search from every cell would give the
farthest pair; farthest_pair.pyx gets the same answer from only a few.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memmove

from fastgrid._obstacles.pacer cimport NO_TRIAL, Pacer, count_cells, start_pacer
from fastgrid._obstacles.search cimport (
    EXHAUSTED,
    FAILED,
    FOUND,
    GAVE_UP,
    Outcome,
    Search,
    trial_size,
)
from fastgrid._obstacles.steps cimport DIRECTION_SHIFT, DOWN, LEFT, RIGHT, UP
from fastgrid._obstacles.terrain cimport FREE, OBSTACLE, OPEN, WALL, Map, Terrain, index_of
from fastgrid._runtime.buffer cimport INT32, INT64, Buffer
from fastgrid._runtime.simd cimport prefetch

# A waiting cell. Its low 31 bits are the cell's index. The rest matter only for a route: 2 bits say
# which of the four steps led to the cell, and the bits above them count the steps from the start.
ctypedef uint64_t Entry

cdef enum:
    CELL_MASK = 0x7FFFFFFF
    NEIGHBOUR_SHIFT = 31
    STEPS_SHIFT = 33
    REWIND_AFTER = 1 << 14  # entries taken, which is few enough to stay in cache

# The textbook's deque, as two arrays: one for this level and one for the next.
cdef struct Deque:
    Entry* current  # Those from `head` until `tail` are waiting.
    Py_ssize_t head, tail
    Entry* deferred
    Py_ssize_t deferred_count


cdef int spread_costs(Map map, Deque deque, Py_ssize_t budget, int32_t* costs) except -1 nogil:
    """Write the cost of every cell within the budget. The deque starts with the sources."""
    cdef double rows_per_cell = 1.0 / map.pitch
    cdef Py_ssize_t cost, cell
    cdef Pacer pacer
    start_pacer(&pacer, NO_TRIAL)
    for cost in range(budget + 1):
        while deque.head < deque.tail:
            cell = deque.current[deque.head] & CELL_MASK
            deque.head += 1
            cost_at(costs, &map, cell, rows_per_cell)[0] = cost
            add_neighbours(&deque, &map, cell, 0)
            rewind(&deque)
            count_cells(&pacer, 1)  # This lets Ctrl-C in.
        if deque.deferred_count == 0:
            break
        deque.current, deque.deferred = deque.deferred, deque.current
        deque.head = 0
        deque.tail = deque.deferred_count
        deque.deferred_count = 0
    return 0


cdef inline void add_neighbours(Deque* deque, const Map* map, Py_ssize_t cell,
                                Entry steps) noexcept nogil:
    """Add those of a cell's neighbours that have not been seen. They are `steps` from the start."""
    cdef Py_ssize_t[4] offsets = [-map.pitch, -1, 1, map.pitch]
    cdef uint8_t* here = map.ground + cell
    cdef Entry base = (steps << STEPS_SHIFT) + cell
    cdef uint8_t[4] grounds
    cdef Entry k
    for k in range(4):  # The loads all come first, so that none has to wait for a store.
        grounds[k] = here[offsets[k]]
    for k in range(4):
        here[offsets[k]] = grounds[k] & ~OPEN
        add(deque, base + offsets[k] + (k << NEIGHBOUR_SHIFT), grounds[k])


cdef inline void add(Deque* deque, Entry entry, uint8_t ground) noexcept nogil:
    """Add a free cell to this level, an obstacle to the next, and any other cell to neither.

    On a random map the CPU could not predict an `if` here. So the entry is written past the end of
    both arrays, and the ground decides which of them grows to take it in. FREE is 1, OBSTACLE is 2.
    """
    deque.current[deque.tail] = entry
    deque.deferred[deque.deferred_count] = entry
    deque.tail += ground & FREE
    deque.deferred_count += (ground & OBSTACLE) >> 1


cdef inline void add_source(Deque* deque, const Map* map, Py_ssize_t cell) noexcept nogil:
    add(deque, cell, map.ground[cell])
    map.ground[cell] &= ~OPEN


cdef inline void rewind(Deque* deque) noexcept nogil:
    """Now and then, move the waiting entries to the front, so that little memory is touched."""
    if deque.head >= REWIND_AFTER and 2 * deque.head > deque.tail:
        deque.tail -= deque.head
        memmove(deque.current, deque.current + deque.head, deque.tail * sizeof(Entry))
        deque.head = 0


cdef inline int32_t* cost_at(int32_t* costs, const Map* map, Py_ssize_t cell,
                             double rows_per_cell) noexcept nogil:
    """The address of a cell's cost. Unlike the map, the array of costs has no border."""
    cdef Py_ssize_t rows_above = <Py_ssize_t>((cell + 0.5) * rows_per_cell)  # a fast cell // pitch
    cdef int32_t* address = costs + cell - map.cols - rows_above
    # The costs above and below are written soon. Without this, their misses take half the time.
    prefetch(address - map.cols)
    prefetch(address + map.cols)
    return address


cdef Entry* reserve_entries(Terrain terrain) except NULL:
    """Room for every cell and one more. Only the pages that a search reaches take memory."""
    return <Entry*>terrain.memory.reserve(terrain.map.rows * terrain.map.cols + 1, sizeof(Entry))


cdef Deque empty_deque(Terrain terrain) except *:
    return Deque(current=reserve_entries(terrain), head=0, tail=0,
                 deferred=reserve_entries(terrain), deferred_count=0)


cdef Py_ssize_t highest_cost(const Map* map, budget) except -1:
    """The budget as a C integer. No cell costs more than there are cells."""
    cdef Py_ssize_t cells = map.rows * map.cols
    return cells if budget is None else min(budget, cells)


def fill_costs(Terrain terrain, Buffer sources, budget, Buffer costs):
    """Write the cost of each cell within the budget. `sources` has a (row, col) in each row."""
    cdef const Map* map = &terrain.map
    cdef const int64_t* pairs = <int64_t*>sources.packed(INT64)
    cdef int32_t* out = <int32_t*>costs.packed(INT32)
    cdef Py_ssize_t k, last_cost = highest_cost(map, budget)
    cdef Deque deque = empty_deque(terrain)
    with nogil:
        for k in range(sources.source.rows):
            add_source(&deque, map, index_of(map, pairs[2 * k], pairs[2 * k + 1]))
        spread_costs(map[0], deque, last_cost, out)


cdef extern from "<stdint.h>":
    const Entry END "UINT64_MAX"  # ends an array of entries, and compares above them all

cdef uint8_t[4] DIRECTION_TO = [UP, LEFT, RIGHT, DOWN]  # each neighbour in `add_neighbours`


cdef class ZeroOneSearch(Search):
    """The route with the fewest removals, and of those the shortest. It takes no diagonal steps.

    For the shortest, each level must be taken in order of steps from the start. A level's seeds,
    which are the obstacles deferred by the level before, are in that order. So are the free cells
    that it adds. The search therefore keeps the seeds in a third array, and merges the two.
    """

    cdef Deque deque
    cdef Entry* seeds
    cdef Py_ssize_t budget

    def __init__(self, Terrain terrain, start, goal, budget):
        Search.__init__(self, terrain, start, goal, False)
        self.deque = empty_deque(terrain)
        self.seeds = reserve_entries(terrain)
        self.budget = highest_cost(&terrain.map, budget)

    cdef Outcome explore(self) except FAILED nogil:
        cdef Map map = self.terrain.map  # Local copies can stay in registers.
        cdef Deque deque = self.deque
        cdef Entry* seeds = self.seeds
        cdef Py_ssize_t goal = index_of(&map, self.goal.row, self.goal.col)
        cdef Py_ssize_t cost, cell
        cdef const Entry* next_seed
        cdef Entry entry, steps
        cdef uint8_t direction
        self.terrain.lay_out()
        if map.ground[goal] == WALL:
            return EXHAUSTED
        add_source(&deque, &map, index_of(&map, self.start.row, self.start.col))
        seeds[0] = END
        for cost in range(self.budget + 1):
            next_seed = seeds
            while True:
                entry = take_nearest(&deque, &next_seed)
                if entry == END:
                    break
                cell = entry & CELL_MASK
                steps = entry >> STEPS_SHIFT
                direction = DIRECTION_TO[(entry >> NEIGHBOUR_SHIFT) & 3]
                map.ground[cell] = direction << DIRECTION_SHIFT  # for `Search.trace` to follow back
                if cell == goal:
                    return FOUND
                if count_cells(&self.pacer, 1):
                    self.cost_reached = (cost << 31) | steps  # The steps settle a tie.
                    return GAVE_UP
                add_neighbours(&deque, &map, cell, steps + 1)
                rewind(&deque)
            if deque.deferred_count == 0:
                break
            deque.deferred[deque.deferred_count] = END
            seeds, deque.deferred = deque.deferred, seeds
            deque.head = deque.tail = deque.deferred_count = 0
        return EXHAUSTED


cdef inline Entry take_nearest(Deque* deque, const Entry** next_seed) noexcept nogil:
    """Take the next free cell or the next seed, whichever has fewer steps. END if neither."""
    deque.current[deque.tail] = END
    cdef Entry waiting = deque.current[deque.head]
    cdef Entry seed = next_seed[0][0]
    deque.head += waiting < seed  # As in `add`, a branch could not be predicted.
    next_seed[0] += waiting >= seed
    return min(waiting, seed)


def flood_route(Terrain terrain, start, goal, budget=None):
    """The route's cells as int64 (row, col) pairs in a bytearray, or None if there is none."""
    cdef Search search = ZeroOneSearch(terrain, start, goal, budget)
    search.run_from_better_end(trial_size(&terrain.map))
    return search.route()
