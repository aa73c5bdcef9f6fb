"""A* for the shortest route within a budget of removals, on the queues of frontier.pxi.

A state is a cell with a count of removals. States are taken by estimate and then by count, from a
stack for each count. So a cell is first reached by its shortest route, and is worth entering again
only with fewer removals. Even so the states can be cells times budget, unless a bound from
penalties.pxi prunes them.
"""

cimport cython
from libc.stdint cimport INT32_MAX, INT64_MAX, UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from fastgrid._obstacles.search cimport (
    EXHAUSTED,
    FAILED,
    FOUND,
    PAUSED,
    Label,
    Outcome,
    Queue,
    Search,
    add_label,
    clear,
    is_empty,
    length_between,
    push,
    release,
)
from fastgrid._obstacles.sheet cimport Sheet, number_at, reach_row, release_sheet, start_sheet
from fastgrid._obstacles.steps cimport (
    OPEN,
    across_of,
    cell_of,
    down_of,
    fresh_map,
    ground_beside,
    steps_onto,
)
from fastgrid._obstacles.terrain cimport OBSTACLE, Map, Position, ensure_around
from fastgrid._runtime.simd cimport lowest_bit


@cython.final
cdef class BudgetSearch(Search):
    cdef int32_t budget  # for the cells between the ends
    cdef bint enters_once  # which is enough if the budget cannot bind
    # It pauses once it has more states than so many for each cell reached, plus the allowance.
    cdef Py_ssize_t states_per_cell, allowance
    cdef PenaltySearch bound  # or None
    cdef int64_t longest  # that a route may be, if there is a bound

    cdef Queue[RISES] queues  # The first is not used.
    cdef Queue stacks  # a queue for each count
    cdef int32_t count, deepest  # Only the stacks from the one to the other hold states.
    cdef Queue labels
    cdef Sheet spare  # 1 more than the most removals that were left on entering a cell

    def __dealloc__(self):
        release(self.queues, RISES)
        release(self.stack(0), self.stack_count())
        release(&self.stacks, 1)
        release(&self.labels, 1)
        release_sheet(&self.spare)

    cdef Outcome explore(self) except FAILED nogil:
        cdef Map map = fresh_map(self)
        cdef Py_ssize_t states = 0, cells = 0
        cdef int32_t* spare
        cdef Waiting entry
        start_sheet(&self.spare, &map, self.start.row)
        clear(self.queues, RISES)
        clear(self.stack(0), self.stack_count())
        clear(&self.labels, 1)
        self.count = self.deepest = 0
        self.add_to_stack(Waiting(0, self.start.row, self.start.col, 0, 0))
        while not is_empty(self.stack(self.count)) or self.refill():
            entry = take_newest(self.stack(self.count))
            reach_row(&self.spare, entry.row)
            spare = number_at(&self.spare, entry.row, entry.col)
            if self.budget - entry.removals < spare[0]:
                continue
            if self.bound is not None and self.is_too_long(entry):
                continue
            cells += spare[0] == 0
            spare[0] = INT32_MAX if self.enters_once else self.budget - entry.removals + 1
            add_label(&self.labels, Label(entry.row, entry.col, entry.origin))
            if entry.row == self.goal.row and entry.col == self.goal.col:
                return FOUND
            if self.pauses_after(1, entry.estimate):
                return PAUSED
            if states > self.states_per_cell * cells + self.allowance or states == UINT32_MAX:
                return PAUSED
            if self.diagonal:  # A constant gives a copy with unrolled loops.
                self.expand(&map, entry, states, True)
            else:
                self.expand(&map, entry, states, False)
            states += 1
        return EXHAUSTED

    cdef inline int expand(self, const Map* map, Waiting entry, uint32_t label,
                           bint diagonal) except -1 nogil:
        ensure_around(map, entry.row, entry.col)
        cdef const uint8_t* cell = cell_of(map, entry.row, entry.col)
        cdef const uint8_t* rises = rises_from(entry, self.goal, diagonal)
        cdef unsigned sides = steps_onto(map, cell, OPEN, diagonal)
        sides &= self.sides_to_enter(map, entry, 8 if diagonal else 4)
        cdef int direction
        cdef Waiting step
        while sides:
            direction = lowest_bit(sides)
            sides &= sides - 1
            step = stepped(entry, direction, rises[direction], label)
            step.removals += ground_beside(map, cell, direction) == OBSTACLE
            if rises[direction]:
                add_waiting(&self.queues[rises[direction]], step)
            else:
                self.add_to_stack(step)
        return 0

    cdef inline unsigned sides_to_enter(self, const Map* map, Waiting entry,
                                        int directions) noexcept nogil:
        """Those that a step would enter with more removals left than any has yet."""
        cdef const uint8_t* cell = cell_of(map, entry.row, entry.col)
        cdef unsigned sides = 0
        cdef int32_t left, spare
        cdef int k
        for k in range(directions):
            left = self.budget - entry.removals - (ground_beside(map, cell, k) == OBSTACLE)
            spare = number_at(&self.spare, entry.row + down_of(k), entry.col + across_of(k))[0]
            sides |= <unsigned>(left >= spare) << k
        return sides

    cdef inline bint is_too_long(self, Waiting entry) noexcept nogil:
        cdef Position cell = Position(entry.row, entry.col)
        cdef int64_t to_go = length_between(cell, self.goal, self.diagonal)
        cdef int64_t length = entry.estimate + length_between(self.start, self.goal, self.diagonal)
        cdef int64_t bound = self.bound.cost_from(entry.row, entry.col)
        bound -= self.bound.penalty * (self.budget - entry.removals)
        return length + max(bound - to_go, 0) > self.longest

    cdef inline Queue* stack(self, int32_t count) noexcept nogil:
        return <Queue*>self.stacks.head + count

    cdef inline Py_ssize_t stack_count(self) noexcept nogil:
        return <Queue*>self.stacks.tail - <Queue*>self.stacks.head

    cdef inline int add_to_stack(self, Waiting entry) except -1 nogil:
        while self.stack_count() <= entry.removals:
            memset(push(&self.stacks, sizeof(Queue)), 0, sizeof(Queue))
        self.count = min(self.count, entry.removals)
        self.deepest = max(self.deepest, entry.removals)
        return add_waiting(self.stack(entry.removals), entry)

    cdef bint refill(self) except -1 nogil:
        """Go on to the next stack that holds states, or else the next estimate. False if none."""
        while self.count < self.deepest:
            self.count += 1
            if not is_empty(self.stack(self.count)):
                return True
        cdef int64_t estimate = least_estimate(self.queues, RISES)
        if estimate == INT64_MAX:
            return False
        self.count = INT32_MAX
        self.deepest = 0
        cdef int rise
        for rise in range(RISES):
            while first_estimate(&self.queues[rise]) == estimate:
                self.add_to_stack(take_oldest(&self.queues[rise]))
        return True

    cdef int trace(self) except -1 nogil:
        return self.trace_labels(&self.labels)
