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
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for
from fastgrid._runtime.simd cimport LANES  # no-cython-lint: its header forces inlining
from fastgrid._obstacles.terrain cimport FREE, OBSTACLE, Map, Terrain, index_of

# An entry is its steps, the side that it was entered by, and its flat index, high bits to low.
ctypedef uint64_t Entry

cdef enum:
    SIDE_SHIFT = 31
    STEPS_SHIFT = 33
    INDEX_MASK = 0x7FFFFFFF
    TRAIL = 12  # bits of a ground byte that keep the side, once its cell is closed
    BATCH = 1 << 14  # cells between pauses, to poll Ctrl-C and move the queue back to its start
    TRIAL_SHARE = 128  # a trial search visits one cell in this many

cdef struct Search:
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


cdef inline void enter(Search* search, Py_ssize_t cell, uint8_t ground, Entry entry) noexcept nogil:
    search.map.ground[cell] = ground & TRAIL
    search.queue[search.queued] = search.deferred[search.deferred_count] = entry | cell
    search.queued += ground & FREE
    search.deferred_count += (ground & OBSTACLE) >> 1


cdef inline void traverse(Search* outcome, bint routing, Worker* worker) noexcept nogil:
    cdef Search search = outcome[0]  # a copy, which can live in registers
    cdef Py_ssize_t cell, pitch = search.map.pitch
    cdef Py_ssize_t cost = 0, head = 0, next_seed = 0, until_pause = search.trial or BATCH
    cdef double per_row = 1.0 / pitch
    cdef Entry entry, seed
    cdef Py_ssize_t[4] steps = [-pitch, -1, 1, pitch]
    cdef uint8_t[4] around
    cdef int side
    search.seeds[0] = UINT64_MAX
    while True:
        if routing:
            search.queue[search.queued] = UINT64_MAX
            entry, seed = search.queue[head], search.seeds[next_seed]
            head += entry < seed
            next_seed += entry >= seed
            entry = min(entry, seed)
        else:  # with no order to keep, the seeds are the start of the queue
            entry = search.queue[head] if head < search.queued else UINT64_MAX
            head += 1

        if entry == UINT64_MAX:
            if search.deferred_count == 0 or cost == search.budget:
                break
            if routing:
                search.deferred[search.deferred_count] = UINT64_MAX
                search.seeds, search.deferred, search.queued = search.deferred, search.seeds, 0
            else:
                search.queue, search.deferred = search.deferred, search.queue
                search.queued = search.deferred_count
            head = next_seed = search.deferred_count = 0
            cost += 1
            continue

        cell = entry & INDEX_MASK
        if routing:
            search.map.ground[cell] = (entry >> (SIDE_SHIFT - 2)) & TRAIL
            if cell == search.goal:
                break
            entry = ((entry >> STEPS_SHIFT) + 1) << STEPS_SHIFT
        else:
            search.costs[cell - search.map.cols - <Py_ssize_t>((cell + 0.5) * per_row)] = cost
            entry = 0
        for side in range(4):  # every load before any store, whose address it would wait for
            around[side] = search.map.ground[cell + steps[side]]
        for side in range(4):
            enter(&search, cell + steps[side], around[side],
                  entry | <Entry>(side * routing) << SIDE_SHIFT)

        until_pause -= 1
        if until_pause == 0:
            until_pause = BATCH
            if search.trial or interrupted(worker):
                break
            if 2 * head > search.queued:
                search.queued -= head
                memmove(search.queue, search.queue + head, search.queued * sizeof(Entry))
                head = 0
    outcome.last, outcome.cost = entry, cost


cdef void run(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Search* search = <Search*>job
    if search.costs == NULL:
        traverse(search, True, worker)
    else:
        traverse(search, False, worker)


cdef int prepare(Search* search, Terrain terrain, budget, Arena memory) except -1:
    cdef Py_ssize_t cells = terrain.map.rows * terrain.map.cols
    search.map, search.costs = terrain.map, NULL
    search.budget = cells if budget is None else min(budget, cells)
    search.queued = search.deferred_count = search.trial = 0
    # Only the pages that a search reaches are ever touched.
    search.seeds = <Entry*>memory.reserve(cells + 1, sizeof(Entry))
    search.queue = <Entry*>memory.reserve(cells + 1, sizeof(Entry))
    search.deferred = <Entry*>memory.reserve(cells + 1, sizeof(Entry))
    return 0


cdef void begin_at(Search* search, Py_ssize_t row, Py_ssize_t col) noexcept:
    cdef Py_ssize_t cell = index_of(&search.map, row, col)
    enter(search, cell, search.map.ground[cell], 0)


def fill_costs(Terrain terrain, Buffer sources, budget, Buffer costs):
    """Write the cost of each cell within the budget. `sources` has a (row, col) in each row."""
    cdef const int64_t* cells = <int64_t*>sources.packed(INT64)
    cdef Arena memory = Arena()
    cdef Search search
    cdef Py_ssize_t k
    prepare(&search, terrain, budget, memory)
    search.costs = <int32_t*>costs.packed(INT32)
    for k in range(sources.source.rows):
        begin_at(&search, cells[2 * k], cells[2 * k + 1])
    parallel_for(run, &search, 1, 1)


cdef bint search_between(Search* search, start, goal, Py_ssize_t trial) except -1:
    """Whether the search came to an end, by reaching the goal or running out of cells."""
    search.goal, search.trial = index_of(&search.map, goal[0], goal[1]), trial
    search.queued = search.deferred_count = 0
    if search.map.ground[search.goal]:
        begin_at(search, start[0], start[1])
    parallel_for(run, search, 1, 1)
    return search.last == UINT64_MAX or <Py_ssize_t>(search.last & INDEX_MASK) == search.goal


def flood_route(Terrain terrain, start, goal, budget=None):
    """The route's cells as int64 (row, col) pairs in a bytearray, or None if there is none.

    Searching from the more enclosed end can visit a small part of what the other would, as in a
    maze. That is the end from which a short trial gets farther.
    """
    cdef Arena memory = Arena()
    cdef Search search
    prepare(&search, terrain, budget, memory)
    cdef Py_ssize_t trial = search.map.rows * search.map.cols // TRIAL_SHARE
    cdef bint backwards = False
    terrain.lay_out()
    if not search_between(&search, start, goal, trial):
        reached = search.cost, search.last
        terrain.lay_out()
        backwards = search_between(&search, goal, start, trial)
        if not backwards:
            backwards = (search.cost, search.last) > reached
            terrain.lay_out()
            search_between(&search, goal if backwards else start, start if backwards else goal, 0)
    if search.last == UINT64_MAX:
        return None

    cdef Py_ssize_t k, place, side, row, col, count = (search.last >> STEPS_SHIFT) + 1
    row, col = start if backwards else goal
    route = bytearray(2 * count * sizeof(int64_t))
    cdef int64_t* cells = <int64_t*><char*>route
    with nogil:
        for k in range(count):
            place = 2 * (k if backwards else count - 1 - k)
            cells[place], cells[place + 1] = row, col
            side = search.map.ground[index_of(&search.map, row, col)] >> 2
            row += (side == 0) - (side == 3)
            col += (side == 1) - (side == 2)
    return route
