"""A* for the shortest route that removes nothing. frontier.pxd describes its queues."""

from libc.stdint cimport int64_t, uint8_t, uint32_t

from fastgrid._obstacles.frontier cimport (
    RISE_AMOUNTS,
    RISES,
    STRAIGHT_RISES,
    State,
    add_state,
    cell_of,
    last_direction,
    origin_of,
    refill_stack,
    rises_from,
    start_state,
    stepped,
    take_newest,
    useful_sides,
)
from fastgrid._obstacles.queues cimport Queue, discard_all, is_empty, release
from fastgrid._obstacles.search cimport EXHAUSTED, FAILED, FOUND, GAVE_UP, Outcome, Search
from fastgrid._obstacles.steps cimport (
    STRAIGHT,
    allowed_steps,
    close_cell,
    length_between,
    take_side,
)
from fastgrid._obstacles.terrain cimport FREE, Map, Position, ground_at, is_same, lay_around

cdef enum:
    # A hasty search must come this much nearer to the goal for each cell that it closes,
    LEAST_GAIN = 2 * STRAIGHT // 3
    PATIENCE = 32  # though it may fall so many cells behind that pace.


cdef class AStar(Search):
    cdef bint is_hasty  # whether it gives up unless it runs nearly straight to the goal
    cdef Queue[RISES] queues

    def __dealloc__(self):
        release(self.queues, RISES)

    cdef Outcome explore(self) except FAILED nogil:
        # With `diagonal` a constant, the compiler makes a copy of the loop for each case.
        if self.diagonal:
            return explore_free_cells(self, True)
        return explore_free_cells(self, False)


cdef inline Outcome explore_free_cells(AStar search, bint diagonal) except FAILED nogil:
    cdef Map map = search.fresh_map()
    cdef Position cell, goal = search.goal
    cdef Queue* queues = search.queues
    cdef int rise_count = RISES if diagonal else STRAIGHT_RISES
    cdef int64_t nearest = length_between(search.start, goal, diagonal)  # of any closed cell
    cdef int64_t required = nearest + PATIENCE * LEAST_GAIN  # how near a hasty search must be
    cdef uint8_t* ground
    cdef State state
    discard_all(queues, RISES)
    add_state(&queues[0], start_state(search.start))
    while not is_empty(&queues[0]) or refill_stack(queues, rise_count):
        state = take_newest(&queues[0])
        cell = cell_of(state)
        ground = ground_at(&map, cell)
        if ground[0] != FREE:  # It was closed while it waited.
            continue
        close_cell(ground, last_direction(state))
        if is_same(cell, goal):
            return FOUND
        if search.trial_ends(1, state.estimate):
            return GAVE_UP
        if search.is_hasty:
            nearest = min(nearest, length_between(cell, goal, diagonal))
            required -= LEAST_GAIN
            if nearest > required:
                return GAVE_UP
        lay_around(&map, cell)
        add_free_steps(queues, state, allowed_steps(&map, ground, FREE, diagonal),
                       rises_from(cell, goal, diagonal), diagonal)
    return EXHAUSTED


cdef inline int add_free_steps(Queue* queues, State state, unsigned allowed, const uint8_t* rises,
                               bint diagonal) except -1 nogil:
    """Queue each useful step from a state, by its rise."""
    cdef unsigned sides = allowed & useful_sides(state)
    cdef unsigned remaining = sides
    cdef int direction, rise
    cdef uint32_t origin
    while remaining:
        direction = take_side(&remaining)
        rise = rises[direction]
        # Only a diagonal step can make a side needless.
        origin = origin_of(direction, sides) if diagonal else direction
        add_state(&queues[rise], stepped(state, direction, RISE_AMOUNTS[rise], origin))
    return 0
