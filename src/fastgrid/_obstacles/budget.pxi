"""The shortest route within a budget of removals: a resource-constrained shortest path.

The method is label setting, in the order of A*. A state is a cell together with the removals made
on the way to it. States are taken by estimate, and among equal estimates by removals. So a cell is
first entered by its shortest route, and a later state is worth entering only if it has made fewer
removals; any other is dominated.

The states wait in the queues of frontier.pxd, except that there is a stack for each number of
removals. There can be as many states as cells times budget, unless a bound prunes them (bound.pxd).
"""

cimport cython
from libc.stdint cimport INT32_MAX, INT64_MAX, UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from fastgrid._obstacles.bound cimport Bound, least_length_from
from fastgrid._obstacles.frontier cimport (
    RISE_AMOUNTS,
    RISES,
    State,
    add_state,
    cell_of,
    first_estimate,
    least_estimate,
    rises_from,
    start_state,
    stepped,
    take_newest,
    take_oldest,
)
from fastgrid._obstacles.lazy_grid cimport (
    LazyGrid,
    allocate_around,
    number_at,
    release_grid,
    reset_grid,
)
from fastgrid._obstacles.queues cimport Queue, discard_all, is_empty, item_count, push, release
from fastgrid._obstacles.search cimport (
    EXHAUSTED,
    FAILED,
    FOUND,
    GAVE_UP,
    Label,
    Outcome,
    Search,
    add_label,
)
from fastgrid._obstacles.steps cimport (
    allowed_steps,
    ground_beside,
    length_between,
    neighbour,
    take_side,
)
from fastgrid._obstacles.terrain cimport (
    OBSTACLE,
    OPEN,
    Map,
    Position,
    ground_at,
    is_same,
    lay_around,
)


@cython.final
cdef class BudgetSearch(Search):
    # The caller sets these.
    cdef int32_t budget  # for the cells between the two ends
    cdef bint enters_once  # whether to enter no cell twice, which suits a budget that cannot bind
    cdef Py_ssize_t states_per_cell  # It gives up beyond so many states for each cell entered,
    cdef Py_ssize_t extra_states  # and so many more.
    cdef const Bound* bound  # or NULL
    cdef int64_t longest  # With a bound, it seeks only routes up to this length.

    cdef Queue[RISES] queues  # The stacks stand in for the first of these.
    cdef Queue stacks  # a list of stacks, by removals
    cdef int32_t first_stack, last_stack  # No stack outside this range holds a state.
    cdef Queue labels  # one for each state that was entered
    cdef LazyGrid needed  # for each cell, the removals that a state must have left to enter it

    def __dealloc__(self):
        release(self.queues, RISES)
        release(self.stack(0), self.stack_count())
        release(&self.stacks, 1)
        release(&self.labels, 1)
        release_grid(&self.needed)

    cdef Outcome explore(self) except FAILED nogil:
        cdef Map map = self.fresh_map()
        cdef Py_ssize_t states = 0, cells = 0  # that have been entered
        cdef int32_t removals_left
        cdef int32_t* needed
        cdef State state
        self.restart(&map)
        while not is_empty(self.stack(self.first_stack)) or self.refill():
            state = take_newest(self.stack(self.first_stack))
            removals_left = self.budget - state.removals
            allocate_around(&self.needed, state.row)
            needed = number_at(&self.needed, cell_of(state))
            if removals_left < needed[0]:
                continue
            if self.bound != NULL and self.is_too_long(state):
                continue
            if needed[0] == 0:
                cells += 1
            needed[0] = INT32_MAX if self.enters_once else removals_left + 1
            add_label(&self.labels, Label(state.row, state.col, state.origin))
            if is_same(cell_of(state), self.goal):
                return FOUND
            if self.trial_ends(1, state.estimate):
                return GAVE_UP
            if states > self.states_per_cell * cells + self.extra_states or states == UINT32_MAX:
                return GAVE_UP
            if self.diagonal:  # With a constant, the compiler makes a copy with unrolled loops.
                self.expand(&map, state, states, True)
            else:
                self.expand(&map, state, states, False)
            states += 1
        return EXHAUSTED

    cdef int trace(self) except -1 nogil:
        return self.trace_labels(&self.labels)

    cdef int restart(self, const Map* map) except -1 nogil:
        reset_grid(&self.needed, map, self.start.row)
        discard_all(self.queues, RISES)
        discard_all(self.stack(0), self.stack_count())
        discard_all(&self.labels, 1)
        self.first_stack = self.last_stack = 0
        return self.add_to_stack(start_state(self.start))

    cdef inline int expand(self, const Map* map, State state, uint32_t label,
                           bint diagonal) except -1 nogil:
        """Queue each step from a state that is not dominated. `label` is the state's own."""
        cdef Position cell = cell_of(state)
        lay_around(map, cell)
        cdef const uint8_t* ground = ground_at(map, cell)
        cdef const uint8_t* rises = rises_from(cell, self.goal, diagonal)
        cdef unsigned sides = allowed_steps(map, ground, OPEN, diagonal)
        sides &= self.undominated_sides(map, state, 8 if diagonal else 4)
        cdef int direction, rise
        cdef State step
        while sides:
            direction = take_side(&sides)
            rise = rises[direction]
            step = stepped(state, direction, RISE_AMOUNTS[rise], label)
            step.removals += removals_to_enter(map, ground, direction)
            if rise == 0:
                self.add_to_stack(step)
            else:
                add_state(&self.queues[rise], step)
        return 0

    cdef inline unsigned undominated_sides(self, const Map* map, State state,
                                           int directions) noexcept nogil:
        """The sides where a step would arrive with as many removals left as that cell needs."""
        cdef Position cell = cell_of(state)
        cdef const uint8_t* ground = ground_at(map, cell)
        cdef unsigned sides = 0
        cdef int32_t removals_left, needed
        cdef int direction
        for direction in range(directions):
            removals_left = self.budget - state.removals - removals_to_enter(map, ground, direction)
            needed = number_at(&self.needed, neighbour(cell, direction))[0]
            sides |= <unsigned>(removals_left >= needed) << direction
        return sides

    cdef inline bint is_too_long(self, State state) noexcept nogil:
        """Whether the bound shows that every route through a state is longer than `longest`."""
        cdef Position cell = cell_of(state)
        cdef int64_t direct = length_between(cell, self.goal, self.diagonal)
        cdef int64_t start_estimate = length_between(self.start, self.goal, self.diagonal)
        cdef int64_t so_far = start_estimate + state.estimate - direct
        cdef int64_t bounded = least_length_from(self.bound, cell, self.budget - state.removals)
        return so_far + max(direct, bounded) > self.longest

    cdef inline Queue* stack(self, int32_t removals) noexcept nogil:
        return <Queue*>self.stacks.head + removals

    cdef inline Py_ssize_t stack_count(self) noexcept nogil:
        return item_count(&self.stacks, sizeof(Queue))

    cdef inline int add_to_stack(self, State state) except -1 nogil:
        while self.stack_count() <= state.removals:
            memset(push(&self.stacks, sizeof(Queue)), 0, sizeof(Queue))
        self.first_stack = min(self.first_stack, state.removals)
        self.last_stack = max(self.last_stack, state.removals)
        return add_state(self.stack(state.removals), state)

    cdef bint refill(self) except -1 nogil:
        """Go on to the next stack with states, or else the next estimate. Return False if none."""
        while self.first_stack < self.last_stack:
            self.first_stack += 1
            if not is_empty(self.stack(self.first_stack)):
                return True
        cdef int64_t estimate = least_estimate(self.queues, RISES)
        if estimate == INT64_MAX:
            return False
        self.first_stack = INT32_MAX
        self.last_stack = 0
        cdef int rise
        for rise in range(RISES):
            while first_estimate(&self.queues[rise]) == estimate:
                self.add_to_stack(take_oldest(&self.queues[rise]))
        return True


cdef inline int removals_to_enter(const Map* map, const uint8_t* ground,
                                  int direction) noexcept nogil:
    return 1 if ground_beside(map, ground, direction) == OBSTACLE else 0
