"""A* over a grid, with no heap.

A cell's estimate is the length so far, plus the length to the goal on an empty map. A step raises
it by one of only six amounts, and cells are taken in order of estimate. So a plain queue for each
amount is in order too, and the next estimate is the least of their heads. Cells with the current
estimate wait on a stack, which makes the search run on towards the goal.

    FREE_ONLY   never enters an obstacle, and runs down a corridor without queueing its cells.
    FEWEST      defers obstacles to a second set of queues, which seed the next count of removals.
    BUDGETED    has a stack for each count, and enters a cell again only with fewer removals.
"""

from libc.stdint cimport INT64_MAX, UINT32_MAX, int32_t, int64_t, uint32_t, uint8_t
from libc.stdlib cimport realloc
from libc.string cimport memmove

from fastgrid._obstacles.terrain cimport CLOSED, FREE, OBSTACLE, Map, ensure_around, index_of
from fastgrid._runtime.simd cimport lowest_bit
from fastgrid._runtime.threads cimport Worker, interrupted

cdef enum Mode:
    FREE_ONLY, FEWEST, BUDGETED

cdef enum Outcome:
    FOUND, EXHAUSTED, PAUSED, NO_MEMORY

cdef enum:
    # Their ratio is so near the root of 2 that it orders any routes of 470,000 diagonals rightly.
    STRAIGHT = 470_832
    DIAGONAL = 665_857
    RISES = 6
    REGIONS = 45  # around the goal, in each of which a direction has one rise
    WAS_FREE = 4  # Closing a cell moves its ground up two bits, and puts its direction above.
    CORRIDORS = RISES  # the queue of their far ends, which is kept in order by insertion
    MOST_CORRIDORS = 64
    POLL = 1 << 14  # cells between looks at Ctrl-C

cdef int[8] DOWN = [-1, 1, 0, 0, -1, -1, 1, 1]
cdef int[8] ACROSS = [0, 0, -1, 1, -1, 1, -1, 1]
cdef int64_t[RISES] AMOUNTS = [
    0, 2 * STRAIGHT, 2 * STRAIGHT - DIAGONAL, 2 * (DIAGONAL - STRAIGHT), DIAGONAL, 2 * DIAGONAL
]
cdef uint8_t[2][REGIONS][8] RISE_OF  # without and with diagonals

# After a step, the sides that lead to cells which the step before had a shorter way to.
cdef uint8_t[8][256] SKIPPED

cdef struct Position:
    int64_t row, col

cdef struct Waiting:
    int64_t estimate
    int32_t row, col
    uint32_t origin  # the last direction, under the sides to skip; if BUDGETED, the last label
    int32_t removals

cdef struct Label:
    int32_t row, col
    uint32_t parent

cdef struct Queue:
    Waiting* head
    Waiting* tail
    Waiting* start
    Waiting* end

cdef struct Frontier:
    Map map
    Mode mode
    bint diagonal
    Position start, goal
    Py_ssize_t budget, trial  # the most removals; cells to close before pausing
    Queue[3 * RISES] queues  # this count's; its seeds; the next count's seeds
    Queue* stacks  # for each count if BUDGETED, else one
    Py_ssize_t deepest  # stack in use
    Label* labels
    size_t label_count, label_room
    int64_t estimate
    Outcome outcome


cdef inline int64_t empty_length(Py_ssize_t down, Py_ssize_t across, bint diagonal) noexcept nogil:
    down, across = max(down, -down), max(across, -across)
    return STRAIGHT * (down + across) - diagonal * (2 * STRAIGHT - DIAGONAL) * min(down, across)


cdef inline int region_of(Py_ssize_t down, Py_ssize_t across, bint diagonal) noexcept nogil:
    cdef Py_ssize_t lead = max(down, -down) - max(across, -across)
    return (3 * ((down > 0) + (down >= 0)) + (across > 0) + (across >= 0)
            + (9 * (min(max(lead, -2), 2) + 2) if diagonal else 0))


cdef void tabulate_rises() noexcept:
    cdef int diagonal, down, across, k, rise
    for diagonal in range(2):
        for down in range(-3, 4):
            for across in range(-3, 4):
                for k in range(8 if diagonal else 4):
                    for rise in range(RISES):
                        if (AMOUNTS[rise] + empty_length(down, across, diagonal)
                                == empty_length(DOWN[k], ACROSS[k], True)
                                + empty_length(down + DOWN[k], across + ACROSS[k], diagonal)):
                            RISE_OF[diagonal][region_of(down, across, diagonal)][k] = rise


cdef void tabulate_skips() noexcept:
    cdef int step, onward, direct, sides
    for step in range(8):
        for onward in range(8):
            for direct in range(8):
                if (DOWN[step] + DOWN[onward] == DOWN[direct]
                        and ACROSS[step] + ACROSS[onward] == ACROSS[direct]):
                    for sides in range(256):
                        SKIPPED[step][sides] |= (sides >> direct & 1) << onward


tabulate_rises()
tabulate_skips()


cdef bint make_room(Queue* queue) noexcept nogil:
    cdef size_t count = queue.tail - queue.head, room = queue.end - queue.start
    cdef Waiting* start = queue.start
    if count:
        memmove(start, queue.head, count * sizeof(Waiting))
    if 2 * count >= room:
        room = max(2 * room, <size_t>128)
        start = <Waiting*>realloc(start, room * sizeof(Waiting))
        if start == NULL:
            return False
    queue[0] = Queue(start, start + count, start, start + room)
    return True


cdef inline bint push(Queue* queue, Waiting entry) noexcept nogil:
    if queue.tail == queue.end and not make_room(queue):
        return False
    queue.tail[0] = entry
    queue.tail += 1
    return True


cdef inline bint raise_estimate(Frontier* search, Mode mode, bint diagonal) noexcept nogil:
    """Move the entries with the next estimate to the stacks. False if the search is over."""
    cdef Py_ssize_t k, rises = RISES if diagonal else 2
    cdef Queue* queue
    cdef int64_t least
    cdef int _attempt, group
    for _attempt in range(2):
        least = INT64_MAX
        for group in range(1 if mode == BUDGETED else 2):
            for k in range(not group, 1 if group and mode == FREE_ONLY else rises):
                queue = &search.queues[group * RISES + k]
                least = min(least, queue.head.estimate) if queue.head < queue.tail else least
        if least < INT64_MAX or mode != FEWEST:
            break
        for k in range(RISES, RISES + rises):
            search.queues[k], search.queues[k + RISES] = search.queues[k + RISES], search.queues[k]
    if least == INT64_MAX:
        search.outcome = EXHAUSTED
        return False
    search.estimate = least
    for group in range(1 if mode == BUDGETED else 2):
        for k in range(not group, 1 if group and mode == FREE_ONLY else rises):
            queue = &search.queues[group * RISES + k]
            while queue.head < queue.tail and queue.head.estimate == least:
                if not push(&search.stacks[queue.head.removals], queue.head[0]):
                    return False
                queue.head += 1
    return True


cdef bint add_label(Frontier* search, Waiting entry) noexcept nogil:
    cdef Label* labels = search.labels
    if search.label_count == search.label_room:
        search.label_room = 2 * search.label_room + 256
        labels = NULL if search.label_room > UINT32_MAX else <Label*>realloc(
            labels, search.label_room * sizeof(Label)
        )
        if labels == NULL:
            return False
    labels[search.label_count] = Label(entry.row, entry.col, entry.origin)
    search.labels, search.label_count = labels, search.label_count + 1
    return True


cdef inline unsigned is_free(uint8_t ground) noexcept nogil:
    return ground & (FREE | WAS_FREE) != 0


cdef inline bint in_corridor(unsigned free_sides) noexcept nogil:
    """Whether a cell has at most two free sides, with no diagonal open between them."""
    return 0x177F >> (free_sides & 0x0F) & 1 and not diagonals_of(free_sides) & free_sides


cdef inline unsigned diagonals_of(unsigned free_sides) noexcept nogil:
    """Those whose two sides are free."""
    return (((free_sides & 1) * 0x30 | (free_sides >> 1 & 1) * 0xC0)
            & ((free_sides >> 2 & 1) * 0x50 | (free_sides >> 3 & 1) * 0xA0))


cdef inline bint follow(Frontier* search, const Map* map, const Py_ssize_t* steps, Waiting entry,
                        int k, bint diagonal, Py_ssize_t* closed) noexcept nogil:
    """Close a corridor at once, and queue its far end. No route enters it but from its ends."""
    cdef Position goal = search.goal
    cdef Py_ssize_t row = entry.row, col = entry.col, cell = index_of(map, row, col), length = 0
    cdef Py_ssize_t last = index_of(map, goal.row, goal.col)
    cdef unsigned free_sides, onward
    cdef int side
    while True:
        row, col, cell, length = row + DOWN[k], col + ACROSS[k], cell + steps[k], length + 1
        ensure_around(map, row, col)
        free_sides = 0
        for side in range(8 if diagonal else 4):
            free_sides |= is_free(map.ground[cell + steps[side]]) << side
        if cell == last or length == POLL or not in_corridor(free_sides):
            break
        onward = free_sides & 0x0F & ~(1 << (k ^ 1))
        if map.ground[cell] == FREE:
            map.ground[cell] = WAS_FREE | k << 4
        else:
            onward = 0
        if not onward:
            closed[0] += length
            return True
        k = lowest_bit(onward)
    closed[0] += length
    entry = Waiting(entry.estimate + STRAIGHT * length
                    + empty_length(row - goal.row, col - goal.col, diagonal)
                    - empty_length(entry.row - goal.row, entry.col - goal.col, diagonal),
                    row, col, k, 0)
    cdef Queue* queue = &search.queues[CORRIDORS]
    if not push(queue, entry):
        return False
    cdef Waiting* place = queue.tail - 1
    while place > queue.head and (place - 1).estimate > entry.estimate:
        place[0], place = (place - 1)[0], place - 1
    place[0] = entry
    return True


cdef inline void explore(Frontier* search, Mode mode, bint diagonal, Worker* worker) noexcept nogil:
    cdef Map map = search.map
    cdef Position goal = search.goal
    cdef Py_ssize_t cell, count = 0, closed = 0, pause = search.trial or POLL
    cdef Py_ssize_t[8] steps
    cdef const uint8_t* rises
    cdef Queue* stack = search.stacks
    cdef Queue* queue
    cdef const Queue* corridors = &search.queues[CORRIDORS]
    cdef Waiting entry, step
    cdef unsigned sides, open_sides, free_sides, ground, removal
    cdef int k
    for k in range(8):
        steps[k] = DOWN[k] * map.pitch + ACROSS[k]
    search.outcome, search.estimate = NO_MEMORY, 0
    if not push(stack, Waiting(0, search.start.row, search.start.col, 0, 0)):
        return
    while True:
        if stack.head == stack.tail:
            if mode == BUDGETED and count < search.deepest:
                count += 1
            elif raise_estimate(search, mode, diagonal):
                count = 0
            else:
                return
            stack = search.stacks + count
            continue
        stack.tail -= 1
        entry = stack.tail[0]
        cell = index_of(&map, entry.row, entry.col)
        if mode == BUDGETED:
            if map.fewest[cell] <= count:
                continue
            map.fewest[cell] = count
            if not add_label(search, entry):
                return
        else:
            ground = map.ground[cell]
            if not ground & (FREE | OBSTACLE):
                continue
            map.ground[cell] = ground << 2 | (entry.origin & 7) << 4
        if entry.row == goal.row and entry.col == goal.col:
            search.outcome = FOUND
            return
        closed += 1
        if closed >= pause:
            pause += POLL
            if search.trial or interrupted(worker):
                search.outcome = PAUSED
                return

        ensure_around(&map, entry.row, entry.col)
        open_sides = free_sides = 0
        for k in range(8 if diagonal else 4):
            ground = map.ground[cell + steps[k]]
            if mode == BUDGETED:
                removal = ground >> 1
                open_sides |= <unsigned>((ground != CLOSED) & (count + removal <= search.budget)
                                         & (count + removal < map.fewest[cell + steps[k]])) << k
            else:
                open_sides |= <unsigned>(ground & (FREE | (mode == FEWEST) * OBSTACLE) != 0) << k
            free_sides |= is_free(ground) << k
        if diagonal:
            open_sides &= 0x0F | diagonals_of(free_sides)
        if diagonal and mode != BUDGETED:
            open_sides &= ~(entry.origin >> 3)
        sides = open_sides
        if (mode == FREE_ONLY and in_corridor(free_sides)
                and corridors.tail - corridors.head < MOST_CORRIDORS):
            while open_sides:
                k, open_sides = lowest_bit(open_sides), open_sides & (open_sides - 1)
                if not follow(search, &map, steps, entry, k, diagonal, &closed):
                    return
        rises = RISE_OF[diagonal][region_of(entry.row - goal.row, entry.col - goal.col, diagonal)]
        while open_sides:
            k, open_sides = lowest_bit(open_sides), open_sides & (open_sides - 1)
            step = Waiting(entry.estimate + AMOUNTS[rises[k]], entry.row + DOWN[k],
                           entry.col + ACROSS[k], k | (SKIPPED[k][sides] << 3 if diagonal else 0),
                           0)
            removal = 0 if mode == FREE_ONLY else map.ground[cell + steps[k]] >> 1
            queue = &search.queues[rises[k]] if rises[k] else stack
            if mode == FEWEST and removal:
                queue = &search.queues[2 * RISES + rises[k]]
            elif mode == BUDGETED:
                step.origin, step.removals = search.label_count - 1, count + removal
                search.deepest = max(search.deepest, count + removal)
                queue += removal * (not rises[k])
            if not push(queue, step):
                return


cdef void run_search(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Frontier* search = <Frontier*>job
    if search.mode == FREE_ONLY and not search.diagonal:
        explore(search, FREE_ONLY, False, worker)
    elif search.mode == FREE_ONLY:
        explore(search, FREE_ONLY, True, worker)
    elif search.mode == FEWEST:
        explore(search, FEWEST, search.diagonal, worker)
    elif search.diagonal:
        explore(search, BUDGETED, True, worker)
    else:
        explore(search, BUDGETED, False, worker)
