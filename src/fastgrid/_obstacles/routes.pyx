"""The best route between two cells.

Most routes remove nothing, so that is tried first. Searching from the more enclosed end can visit
a small part of what the other would, as in a maze, and a short trial from each end tells which that
is. A route that must remove obstacles has to see all that fewer removals reach, and beyond a trial
the 0-1 search of bfs.pyx does that fastest.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport calloc, free

from fastgrid._obstacles.terrain cimport (
    CLOSED,
    FREE,
    OBSTACLE,
    Map,
    Terrain,
    ensure_around,
    index_of,
)
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport Buffer
from fastgrid._runtime.threads cimport parallel_for

include "fastgrid/_obstacles/astar.pxi"
include "fastgrid/_obstacles/straighten.pxi"

from fastgrid._obstacles.bfs import flood_route

cdef enum:
    TRIAL_SHARE = 128  # a trial closes one cell in this many,
    LEAST_TRIAL = 1024  # and at least so many


cdef class Router:
    cdef Frontier search
    cdef Terrain terrain
    cdef Arena memory
    cdef bint backwards

    cdef Outcome run(self, Mode mode, bint backwards, Py_ssize_t trial) except? NO_MEMORY:
        cdef Frontier* search = &self.search
        cdef Map* map = &self.terrain.map
        cdef Py_ssize_t k
        if backwards != self.backwards:
            search.start, search.goal, self.backwards = search.goal, search.start, backwards
        for k in range(3 * RISES):
            search.queues[k].head = search.queues[k].tail = search.queues[k].start
        search.stacks.tail = search.stacks.head
        self.terrain.forget()
        ensure_around(map, search.start.row, search.start.col)
        ensure_around(map, search.goal.row, search.goal.col)
        # Every route pays for its ends, and no best one passes beside them.
        map.ground[index_of(map, search.start.row, search.start.col)] = FREE
        map.ground[index_of(map, search.goal.row, search.goal.col)] = FREE
        search.map, search.mode, search.trial = map[0], mode, trial
        parallel_for(run_search, search, 1, 1)
        if search.outcome == NO_MEMORY:
            raise MemoryError
        return search.outcome

    cdef Outcome run_from_better_end(self, Py_ssize_t trial) except? NO_MEMORY:
        if self.run(FREE_ONLY, False, trial) != PAUSED:
            return self.search.outcome
        cdef int64_t reached = self.search.estimate
        if self.run(FREE_ONLY, True, trial) != PAUSED:
            return self.search.outcome
        return self.run(FREE_ONLY, self.search.estimate > reached, 0)

    cdef bytearray trace(self):
        """The cells of the route that was found."""
        cdef const Frontier* search = &self.search
        cdef Position* cells = NULL
        cdef Position at
        cdef Py_ssize_t k, count = 0
        cdef size_t label
        cdef int direction
        for _pass in range(2):  # to count, and to write
            at, label, k = search.goal, search.label_count - 1, 0
            while True:
                if cells != NULL:
                    cells[k if self.backwards else count - 1 - k] = at
                k += 1
                if at.row == search.start.row and at.col == search.start.col:
                    break
                if search.mode == BUDGETED:
                    label = search.labels[label].parent
                    at = Position(search.labels[label].row, search.labels[label].col)
                else:
                    direction = search.map.ground[index_of(&search.map, at.row, at.col)] >> 4
                    at = Position(at.row - DOWN[direction], at.col - ACROSS[direction])
            if cells == NULL:
                count, route = k, bytearray(k * sizeof(Position))
                cells = <Position*><char*>route
        return route

    cdef bytearray find(self, start, goal, budget):
        cdef Frontier* search = &self.search
        cdef Map* map = &self.terrain.map
        cdef Py_ssize_t trial = max(map.rows * map.cols // TRIAL_SHARE, <Py_ssize_t>LEAST_TRIAL)
        search.start, search.goal = Position(start[0], start[1]), Position(goal[0], goal[1])
        cdef uint8_t first = ground_at(map, search.start), last = ground_at(map, search.goal)
        cdef Py_ssize_t steps = abs(start[0] - goal[0]) + abs(start[1] - goal[1])
        if budget is not None:
            search.budget = min(budget, map.rows * map.cols)
            search.budget -= (first >> 1) + (last >> 1) * (start != goal)
        if first == CLOSED or last == CLOSED or search.budget < 0:
            return None
        search.stacks = <Queue*>calloc(search.budget + 1, sizeof(Queue))
        if search.stacks == NULL:
            raise MemoryError

        if search.budget:
            map.fewest = <int32_t*>self.memory.take((map.rows + 2) * map.pitch + 1,
                                                    sizeof(int32_t)) + 1
            self.run(BUDGETED, False, 0)
            map.fewest = NULL
        elif self.run_from_better_end(trial) == EXHAUSTED and budget is None:
            if search.diagonal:
                self.run(FEWEST, self.backwards, 0)
            elif steps * steps > trial or self.run(FEWEST, self.backwards, trial) == PAUSED:
                route = flood_route(self.terrain, start, goal)
                self.terrain.forget()
                return route
        if search.outcome != FOUND:
            return None
        route = self.trace()
        map.ground[index_of(map, start[0], start[1])] = first
        map.ground[index_of(map, goal[0], goal[1])] = last
        return route

    def __dealloc__(self):
        cdef Py_ssize_t k
        for k in range(3 * RISES):
            free(self.search.queues[k].start)
        for k in range(self.search.deepest + 1 if self.search.stacks else 0):
            free(self.search.stacks[k].start)
        free(self.search.stacks)
        free(self.search.labels)


def find_route(Buffer obstacles, Buffer walls, start, goal, bint diagonal, budget):
    """The route's cells and its obstacles, each as int64 (row, col) pairs; or None."""
    cdef Router router = Router.__new__(Router)
    router.terrain, router.memory = Terrain(obstacles, walls, None, False), Arena()
    router.search.diagonal = diagonal
    cdef bytearray route = router.find(start, goal, budget)
    if route is None:
        return None
    cdef const Map* map = &router.terrain.map
    cdef Position* cells = <Position*><char*>route
    cdef Py_ssize_t k, removals = 0, count = len(route) // sizeof(Position)
    with nogil:
        straighten(map, cells, count, diagonal)
        for k in range(count):
            removals += ground_at(map, cells[k]) >> 1
    cdef bytearray removed = bytearray(removals * sizeof(Position))
    cdef Position* out = <Position*><char*>removed
    for k in range(count if removals else 0):
        if ground_at(map, cells[k]) == OBSTACLE:
            out[0] = cells[k]
            out += 1
    return route, removed
