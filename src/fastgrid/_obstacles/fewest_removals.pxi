"""Lexicographic A*: the route with the fewest removals, and of those the shortest.

Like the 0-1 search of bfs.pyx, it finishes the level of cells that need so many removals before it
starts the next. Within a level it is A*, on the queues of frontier.pxd. A step onto an obstacle is
deferred to a second set of queues, which become the seeds of the next level.
"""

cimport cython
from libc.stdint cimport uint8_t

from fastgrid._obstacles.frontier cimport (
    RISE_AMOUNTS,
    RISES,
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
from fastgrid._obstacles.steps cimport allowed_steps, close_cell, ground_beside, take_side
from fastgrid._obstacles.terrain cimport OBSTACLE, OPEN, Map, ground_at, is_same, lay_around

cdef enum:
    # Where each set of queues starts. A set has one queue for each rise.
    CURRENT = 0  # the free cells of this level
    SEEDS = RISES  # the obstacles of this level
    DEFERRED = 2 * RISES  # the obstacles of the next level
    QUEUE_COUNT = 3 * RISES


@cython.final
cdef class FewestRemovals(Search):
    cdef Queue[QUEUE_COUNT] queues

    def __dealloc__(self):
        release(self.queues, QUEUE_COUNT)

    cdef Outcome explore(self) except FAILED nogil:
        cdef Map map = self.fresh_map()
        cdef Queue* stack = &self.queues[CURRENT]
        cdef uint8_t* ground
        cdef State state
        discard_all(self.queues, QUEUE_COUNT)
        add_state(stack, start_state(self.start))
        while not is_empty(stack) or self.refill():
            state = take_newest(stack)
            ground = ground_at(&map, cell_of(state))
            if not ground[0] & OPEN:  # It was closed while it waited.
                continue
            close_cell(ground, last_direction(state))
            if is_same(cell_of(state), self.goal):
                return FOUND
            if self.trial_ends(1, state.estimate):
                return GAVE_UP
            self.expand(&map, state, ground)
        return EXHAUSTED

    cdef inline int expand(self, const Map* map, State state,
                           const uint8_t* ground) except -1 nogil:
        """Queue each useful step from a state, in this level or the next."""
        lay_around(map, cell_of(state))
        cdef const uint8_t* rises = rises_from(cell_of(state), self.goal, self.diagonal)
        cdef unsigned sides = allowed_steps(map, ground, OPEN, self.diagonal) & useful_sides(state)
        cdef unsigned remaining = sides
        cdef int direction, rise, is_obstacle
        cdef State step
        while remaining:
            direction = take_side(&remaining)
            rise = rises[direction]
            step = stepped(state, direction, RISE_AMOUNTS[rise], origin_of(direction, sides))
            # The product picks the set of queues. A branch could not be predicted.
            is_obstacle = ground_beside(map, ground, direction) == OBSTACLE
            add_state(&self.queues[is_obstacle * DEFERRED + rise], step)
        return 0

    cdef bint refill(self) except -1 nogil:
        """Refill the stack from this level, or else from the next. Return False if neither can."""
        cdef Queue* queues = self.queues
        cdef int k
        if refill_stack(queues, DEFERRED):
            return True
        for k in range(RISES):
            queues[SEEDS + k], queues[DEFERRED + k] = queues[DEFERRED + k], queues[SEEDS + k]
        return refill_stack(queues, DEFERRED)
