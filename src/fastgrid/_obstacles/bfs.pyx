"""The 0-1 breadth-first search: fewest removals first, then fewest steps.

Entering a cell costs the same from every side, so a cell is final when it is first seen. The
deque is two arrays: `queue` for free cells, which belong to this level, and `deferred` for
obstacles, which seed the next. Each is in order of steps, so merging a level's seeds with its
queue visits the level in order of steps too. On a random map no branch on a neighbour can be
predicted, so each neighbour is written to both arrays and only the counts depend on it.
"""

from libc.stdint cimport UINT64_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memmove

from fastgrid._runtime.buffer cimport INT32, INT64, Buffer
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for
from fastgrid._runtime.simd cimport prefetch
from fastgrid._obstacles.search cimport (
    EXHAUSTED,
    FAILED,
    FOUND,
    PAUSED,
    Outcome,
    Search,
    is_same,
    trial_size,
)
from fastgrid._obstacles.terrain cimport FREE, OBSTACLE, Map, Position, Terrain, index_of

# An entry is its steps, the side that it was entered by, and its flat index, high bits to low.
ctypedef uint64_t Entry

cdef enum:
    SIDE_SHIFT = 31
    STEPS_SHIFT = 33
    INDEX_MASK = 0x7FFFFFFF
    TRAIL = 12  # bits of a ground byte that keep the side, once its cell is closed
    BATCH = 1 << 14  # cells between pauses, to poll Ctrl-C and move the queue back to its start

cdef struct Flood:
    Map map
    Entry* seeds
    Entry* queue
    Entry* deferred
    Py_ssize_t queued, deferred_count
    Py_ssize_t budget
    int32_t* costs  # or NULL, to look for the goal
    Py_ssize_t goal
    Py_ssize_t trial  # cells to visit before giving up, or 0 to go on to the end
    Entry last  # the entry that the search stopped at, or UINT64_MAX if it ran out
    Py_ssize_t cost  # of that entry


cdef inline void enter(Flood* flood, Py_ssize_t cell, uint8_t ground, Entry entry) noexcept nogil:
    flood.map.ground[cell] = ground & TRAIL
    flood.queue[flood.queued] = flood.deferred[flood.deferred_count] = entry | cell
    flood.queued += ground & FREE
    flood.deferred_count += (ground & OBSTACLE) >> 1


cdef inline void traverse(Flood* outcome, bint routing, Worker* worker) noexcept nogil:
    cdef Flood flood = outcome[0]  # a copy, which can live in registers
    cdef Py_ssize_t cell, pitch = flood.map.pitch
    cdef Py_ssize_t cost = 0, head = 0, next_seed = 0, until_pause = flood.trial or BATCH
    cdef double per_row = 1.0 / pitch
    cdef Entry entry, seed
    cdef Py_ssize_t[4] steps = [-pitch, -1, 1, pitch]
    cdef uint8_t[4] around
    cdef int32_t* out
    cdef int side
    flood.seeds[0] = UINT64_MAX
    while True:
        if routing:
            flood.queue[flood.queued] = UINT64_MAX
            entry, seed = flood.queue[head], flood.seeds[next_seed]
            head += entry < seed
            next_seed += entry >= seed
            entry = min(entry, seed)
        else:  # with no order to keep, the seeds are the start of the queue
            entry = flood.queue[head] if head < flood.queued else UINT64_MAX
            head += 1

        if entry == UINT64_MAX:
            if flood.deferred_count == 0 or cost == flood.budget:
                break
            if routing:
                flood.deferred[flood.deferred_count] = UINT64_MAX
                flood.seeds, flood.deferred, flood.queued = flood.deferred, flood.seeds, 0
            else:
                flood.queue, flood.deferred = flood.deferred, flood.queue
                flood.queued = flood.deferred_count
            head = next_seed = flood.deferred_count = 0
            cost += 1
            continue

        cell = entry & INDEX_MASK
        if routing:
            flood.map.ground[cell] = (entry >> (SIDE_SHIFT - 2)) & TRAIL
            if cell == flood.goal:
                break
            entry = ((entry >> STEPS_SHIFT) + 1) << STEPS_SHIFT
        else:
            out = flood.costs + cell - flood.map.cols - <Py_ssize_t>((cell + 0.5) * per_row)
            out[0] = cost
            # Each cell of a frontier has its own cache line, so misses would take half the time.
            prefetch(out - flood.map.cols)
            prefetch(out + flood.map.cols)
            entry = 0
        for side in range(4):  # every load before any store, whose address it would wait for
            around[side] = flood.map.ground[cell + steps[side]]
        for side in range(4):
            enter(&flood, cell + steps[side], around[side],
                  entry | <Entry>(side * routing) << SIDE_SHIFT)

        until_pause -= 1
        if until_pause == 0:
            until_pause = BATCH
            if flood.trial or interrupted(worker):
                break
            if 2 * head > flood.queued:
                flood.queued -= head
                memmove(flood.queue, flood.queue + head, flood.queued * sizeof(Entry))
                head = 0
    outcome.last, outcome.cost = entry, cost


cdef void spread_costs(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    traverse(<Flood*>job, False, worker)


cdef int prepare(Flood* flood, Terrain terrain, budget) except -1:
    cdef Py_ssize_t cells = terrain.map.rows * terrain.map.cols
    flood.map, flood.costs = terrain.map, NULL
    flood.budget = cells if budget is None else min(budget, cells)
    flood.queued = flood.deferred_count = flood.trial = 0
    # Only the pages that a search reaches are ever touched.
    flood.seeds = <Entry*>terrain.memory.reserve(cells + 1, sizeof(Entry))
    flood.queue = <Entry*>terrain.memory.reserve(cells + 1, sizeof(Entry))
    flood.deferred = <Entry*>terrain.memory.reserve(cells + 1, sizeof(Entry))
    return 0


cdef void begin_at(Flood* flood, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    cdef Py_ssize_t cell = index_of(&flood.map, row, col)
    enter(flood, cell, flood.map.ground[cell], 0)


def fill_costs(Terrain terrain, Buffer sources, budget, Buffer costs):
    """Write the cost of each cell within the budget. `sources` has a (row, col) in each row."""
    cdef const int64_t* cells = <int64_t*>sources.packed(INT64)
    cdef Flood flood
    cdef Py_ssize_t k
    prepare(&flood, terrain, budget)
    flood.costs = <int32_t*>costs.packed(INT32)
    for k in range(sources.source.rows):
        begin_at(&flood, cells[2 * k], cells[2 * k + 1])
    parallel_for(spread_costs, &flood, 1, 1)


cdef class FloodSearch(Search):
    """The route with the fewest removals and then the shortest, with no diagonals."""

    cdef Flood flood

    def __init__(self, Terrain terrain, start, goal, budget=None):
        Search.__init__(self, terrain, start, goal, False)
        prepare(&self.flood, terrain, budget)

    cdef Outcome explore(self) except FAILED nogil:
        cdef Flood* flood = &self.flood
        self.terrain.lay_out()
        flood.goal = index_of(&flood.map, self.goal.row, self.goal.col)
        flood.trial = self.until_pause if self.is_trial else 0
        flood.queued = flood.deferred_count = 0
        if flood.map.ground[flood.goal]:
            begin_at(flood, self.start.row, self.start.col)
        traverse(flood, True, &self.worker)
        if self.stop:
            return FAILED
        if flood.last == UINT64_MAX:
            return EXHAUSTED
        self.reached = flood.cost << 31 | flood.last >> STEPS_SHIFT
        return FOUND if <Py_ssize_t>(flood.last & INDEX_MASK) == flood.goal else PAUSED

    cdef int trace(self) except -1 nogil:
        cdef Position cell = self.goal
        cdef int side
        self.visit(cell)
        while not is_same(cell, self.start):
            side = self.flood.map.ground[index_of(&self.flood.map, cell.row, cell.col)] >> 2
            cell.row += (side == 0) - (side == 3)
            cell.col += (side == 1) - (side == 2)
            self.visit(cell)
        return 0


def flood_route(Terrain terrain, start, goal, budget=None):
    """The route's cells as int64 (row, col) pairs in a bytearray, or None if there is none."""
    cdef Search search = FloodSearch(terrain, start, goal, budget)
    search.run_from_better_end(trial_size(&terrain.map))
    return search.route()
