"""Jump point search for the shortest route that removes nothing (Harabor and Grastien, 2011, 2014).

Of all the equal routes, it considers only those that take their diagonal steps as early as they
can. Such a route leaves a straight line only at a jump point: just past an obstacle's corner,
where a side opens. So only those cells are queued, and the bits of bitmap.pxi show the next one in
a few operations.

    probe    goes straight on to the next jump point
    sweep    goes along a diagonal, and probes down and across from each cell

With no diagonals, vertical steps take their part: a sweep is vertical, and probes left and right.
"""

from libc.stdint cimport int8_t, int64_t, uint32_t, uint64_t

from fastgrid._obstacles.search cimport (
    DIAGONAL,
    EXHAUSTED,
    FAILED,
    FOUND,
    PAUSED,
    STRAIGHT,
    Label,
    Outcome,
    Queue,
    Search,
    add_label,
    clear,
    is_empty,
    is_same,
    length_between,
    push,
    release,
)
from fastgrid._obstacles.terrain cimport Position, Terrain
from fastgrid._runtime.simd cimport highest_bit, lowest_bit

cdef enum:
    MOST_SPECKS = 64  # in two tiles; the two searches draw level at 1% of the cells

cdef struct Jump:
    int64_t estimate  # the length so far, plus that to the goal on an empty map
    Label label
    int8_t down, across  # its last step
    int8_t open_sides

cdef struct Stop:
    Py_ssize_t steps
    bint is_free
    int open_sides  # 1 for the line before, and 2 for the line after

cdef struct Jumping:
    Bitmap bitmap
    Position goal
    bint diagonal
    Queue heap, stack, labels  # The stack has the jumps with the current estimate.
    # Of the jump point that is being expanded:
    int64_t estimate
    uint32_t label
    Py_ssize_t reach  # the longest probe or sweep, so that a short search reads little of the map
    Py_ssize_t swept  # cells


cdef class JumpSearch(Search):
    cdef Jumping state

    def __init__(self, Terrain terrain, start, goal, bint diagonal):
        Search.__init__(self, terrain, start, goal, diagonal)
        reserve_bitmap(&self.state.bitmap, &terrain.map, terrain.memory)
        # Every route pays for its ends, and no best one passes beside them.
        set_free(&self.state.bitmap, self.start.row, self.start.col)
        set_free(&self.state.bitmap, self.goal.row, self.goal.col)
        self.state.diagonal = diagonal

    def __dealloc__(self):
        release(&self.state.heap, 1)
        release(&self.state.stack, 1)
        release(&self.state.labels, 1)

    cdef Outcome explore(self) except FAILED nogil:
        cdef Jumping* state = &self.state
        cdef uint64_t* word
        cdef Jump jump
        forget_jumps(state)
        state.goal = self.goal
        state.estimate = length_between(self.start, self.goal, self.diagonal)
        offer(state, self.start, 0, 0, 0, 0)
        while not (is_empty(&state.stack) and is_empty(&state.heap)):
            jump = next_jump(state)
            word = closed_word(&state.bitmap, jump.label.row, jump.label.col)
            if word[0] & bit_of(jump.label.col):
                continue
            word[0] |= bit_of(jump.label.col)
            add_label(&state.labels, jump.label)
            if jump.label.row == self.goal.row and jump.label.col == self.goal.col:
                return FOUND
            state.estimate = jump.estimate
            state.reach = jump.estimate // STRAIGHT
            state.label = <Label*>state.labels.tail - <Label*>state.labels.head - 1
            state.swept = 0
            if state.label == 0:
                expand_start(state, self.start)
            else:
                expand(state, jump)
            if self.pauses_after(1 + state.swept, jump.estimate):
                return PAUSED
        return EXHAUSTED

    cdef bint is_among_specks(self) noexcept:
        """Whether lone obstacles lie thick around the ends. Each makes several jump points, so
        plain A* is then faster."""
        cdef const Bitmap* bitmap = &self.state.bitmap
        cdef int specks = count_specks(bitmap, self.start) + count_specks(bitmap, self.goal)
        return specks > MOST_SPECKS

    cdef int trace(self) except -1 nogil:
        return self.trace_labels(&self.state.labels)


cdef void forget_jumps(Jumping* state) noexcept nogil:
    cdef const Label* label = <Label*>state.labels.head
    while label != <Label*>state.labels.tail:
        closed_word(&state.bitmap, label.row, label.col)[0] = 0
        label += 1
    clear(&state.heap, 1)
    clear(&state.stack, 1)
    clear(&state.labels, 1)


cdef inline int expand(Jumping* state, Jump jump) except -1 nogil:
    cdef Position cell = Position(jump.label.row, jump.label.col)
    cdef int64_t length = jump.estimate - length_between(cell, state.goal, state.diagonal)
    cdef bint is_sweep = jump.down != 0 and (jump.across != 0) == state.diagonal
    if is_sweep:
        return sweep(state, cell, length, jump.down, jump.across)
    if not (state.diagonal and jump.open_sides):  # A diagonal sweep would probe there too.
        if jump.down:
            probe(state, cell, length, ALONG_COLUMNS, jump.down)
        else:
            probe(state, cell, length, ALONG_ROWS, jump.across)
    if jump.open_sides & 1:
        sweep(state, cell, length, jump.down or -1, jump.across or -1)
    if jump.open_sides & 2:
        sweep(state, cell, length, jump.down or 1, jump.across or 1)
    return 0


cdef int expand_start(Jumping* state, Position cell) except -1 nogil:
    sweep(state, cell, 0, -1, -1)
    sweep(state, cell, 0, 1, 1)
    if state.diagonal:
        sweep(state, cell, 0, -1, 1)
        sweep(state, cell, 0, 1, -1)
    else:
        probe(state, cell, 0, ALONG_ROWS, -1)
        probe(state, cell, 0, ALONG_ROWS, 1)
    return 0


cdef inline int sweep(Jumping* state, Position cell, int64_t length, int down,
                      int across) except -1 nogil:
    if state.diagonal:
        return sweep_diagonally(state, cell, length, down, across)
    return sweep_vertically(state, cell, length, down)


cdef int sweep_diagonally(Jumping* state, Position cell, int64_t length, int down,
                          int across) except -1 nogil:
    cdef bint is_row_open, is_column_open
    cdef Py_ssize_t _step
    for _step in range(state.reach):
        is_row_open = probe(state, cell, length, ALONG_ROWS, across)
        is_column_open = probe(state, cell, length, ALONG_COLUMNS, down)
        cell = Position(cell.row + down, cell.col + across)
        if not (is_row_open and is_column_open and is_free(&state.bitmap, cell.row, cell.col)):
            return 0
        length += DIAGONAL
        state.swept += 1
        if is_same(cell, state.goal):
            break
    return offer(state, cell, length, down, across, 0)


cdef int sweep_vertically(Jumping* state, Position cell, int64_t length, int down) except -1 nogil:
    cdef Py_ssize_t _step
    for _step in range(state.reach):
        cell.row += down
        if not is_free(&state.bitmap, cell.row, cell.col):
            return 0
        length += STRAIGHT
        state.swept += 1
        if is_same(cell, state.goal):
            break
        probe(state, cell, length, ALONG_ROWS, -1)
        probe(state, cell, length, ALONG_ROWS, 1)
    return offer(state, cell, length, down, 0, 0)


cdef inline bint probe(Jumping* state, Position cell, int64_t length, int axis,
                       int step) except -1 nogil:
    """Offer the next jump point or the goal, if there is one. True if the next cell is free."""
    cdef bint is_row = axis == ALONG_ROWS
    cdef Py_ssize_t line = cell.row if is_row else cell.col
    cdef Py_ssize_t place = cell.col if is_row else cell.row
    cdef Py_ssize_t limit = state.reach
    cdef Py_ssize_t to_goal = step * ((state.goal.col if is_row else state.goal.row) - place)
    if line == (state.goal.row if is_row else state.goal.col) and to_goal > 0:
        limit = to_goal
    cdef Stop stop = next_stop(&state.bitmap, axis, line, place, step, limit)
    if not stop.is_free:
        return stop.steps > 1
    length += stop.steps * STRAIGHT
    place += stop.steps * step
    if is_row:
        offer(state, Position(line, place), length, 0, step, stop.open_sides)
    else:
        offer(state, Position(place, line), length, step, 0, stop.open_sides)
    return True


cdef inline Stop next_stop(const Bitmap* bitmap, int axis, Py_ssize_t line, Py_ssize_t place,
                           int step, Py_ssize_t limit) noexcept nogil:
    """Along a line: the first obstacle, or cell where a side opens, or else the limit."""
    cdef Py_ssize_t word = place >> WORD_BITS
    cdef uint64_t ahead = -2 * bit_of(place) if step > 0 else bit_of(place) - 1
    cdef uint64_t stops, lower, higher, last_lower = 0, last_higher = 0
    cdef const uint64_t* words  # of this line and the two beside it
    while True:
        words = word_at(bitmap, axis, line, word) - 1
        lower = openings(words[0], last_lower, step)
        higher = openings(words[2], last_higher, step)
        stops = (~words[1] | lower | higher) & ahead
        if stops:
            break
        word += step
        if step * (word * WORD + (0 if step > 0 else WORD - 1) - place) > limit:
            return Stop(limit, True, 0)
        last_lower = words[0]
        last_higher = words[2]
        ahead = ~0ULL
    cdef int bit = lowest_bit(stops) if step > 0 else highest_bit(stops)
    cdef Py_ssize_t steps = step * (word * WORD + bit - place)
    if steps > limit:
        return Stop(limit, True, 0)
    return Stop(steps, words[1] >> bit & 1, (lower >> bit & 1) | (higher >> bit & 1) << 1)


cdef inline uint64_t openings(uint64_t word, uint64_t last_word, int step) noexcept nogil:
    """The free cells that follow one that is not."""
    if step > 0:
        return word & ~(word << 1 | last_word >> WORD - 1)
    return word & ~(word >> 1 | last_word << WORD - 1)


cdef int offer(Jumping* state, Position cell, int64_t length, int down, int across,
               int open_sides) except -1 nogil:
    if closed_word(&state.bitmap, cell.row, cell.col)[0] & bit_of(cell.col):
        return 0
    cdef int64_t estimate = length + length_between(cell, state.goal, state.diagonal)
    cdef Label label = Label(cell.row, cell.col, state.label)
    cdef Jump jump = Jump(estimate, label, down, across, open_sides)
    if estimate == state.estimate:
        (<Jump*>push(&state.stack, sizeof(Jump)))[0] = jump
    else:
        push(&state.heap, sizeof(Jump))
        sift_up(<Jump*>state.heap.head, heap_size(state) - 1, jump)
    return 0


cdef inline Py_ssize_t heap_size(const Jumping* state) noexcept nogil:
    return <Jump*>state.heap.tail - <Jump*>state.heap.head


cdef inline void sift_up(Jump* heap, Py_ssize_t place, Jump jump) noexcept nogil:
    while place > 0 and heap[place - 1 >> 1].estimate > jump.estimate:
        heap[place] = heap[place - 1 >> 1]
        place = place - 1 >> 1
    heap[place] = jump


cdef inline Jump next_jump(Jumping* state) noexcept nogil:
    if not is_empty(&state.stack):
        state.stack.tail -= sizeof(Jump)
        return (<Jump*>state.stack.tail)[0]
    # The hole at the top sinks to the bottom, with no branch to mispredict. The last jump fills it.
    state.heap.tail -= sizeof(Jump)
    cdef Jump* heap = <Jump*>state.heap.head
    cdef Jump least = heap[0]
    cdef Py_ssize_t hole = 0, child = 1, last = heap_size(state)
    while child < last:
        child += heap[child + 1].estimate < heap[child].estimate
        heap[hole] = heap[child]
        hole = child
        child = 2 * hole + 1
    sift_up(heap, min(hole, last), heap[last])
    return least
