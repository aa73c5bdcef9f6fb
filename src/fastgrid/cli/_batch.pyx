"""The cases of `fastgrid deblur` that have been read and not yet answered.

Small images of one shape are stacked and solved together, one to a vector lane, and then printed in
the order that they came. A printed digit is settled whatever the other lanes hold, so batches
change no byte.
"""

from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from fastgrid._io.printing cimport LONGEST, eight_columns, put, rounding_step
from fastgrid._runtime.buffer cimport FLOAT64, Buffer
from fastgrid._runtime.simd cimport LANES  # no-cython-lint: its header forces inlining

from fastgrid._imaging.deblur.select import inverse_for

cdef double LAST_PLACE = 0.01
cdef double LARGEST = 1e9  # input that is sure not to overflow, or to be refined for its size

cdef enum:
    SIDE = 10  # the largest of an image that is stacked
    STACKED = 32  # images of one shape
    CASES = 2048  # of all shapes
    RUN = 128  # values that are formatted in one loop
    PIECE = 30_000  # bytes that a pipe takes at once, so that its reader works beside us

cdef struct Case:
    Py_ssize_t rows, cols
    double* values  # blurred at first, and then solved in place
    double error  # a bound on the answer's


cdef class Stack:
    """Images of one shape and distance, one after another."""

    cdef object inverse
    cdef Py_ssize_t count, cells
    cdef double[STACKED * SIDE * SIDE] values

    def __init__(self, rows, cols, distance):
        self.inverse = inverse_for(rows, cols, distance, None)
        self.cells = rows * cols

    cdef double* append(self, const double* image) noexcept:
        """Return the copy."""
        cdef double* copy = self.values + self.count * self.cells
        memcpy(copy, image, self.cells * sizeof(double))
        self.count += 1
        return copy

    cdef int solve(self) except -1:
        images = Buffer.wrap(self, self.values, self.count, self.cells, FLOAT64)
        self.inverse.solve(images, images, 1, LAST_PLACE)
        return 0


cdef class Printer:
    """Writes answers as `%8.2f`, with an empty line between them."""

    cdef object write
    cdef char[PIECE + RUN * LONGEST] text
    cdef Py_ssize_t length
    cdef bint has_begun

    def __init__(self, write):
        self.write = write

    cdef int add(self, const Case* case) except -1:
        cdef Py_ssize_t start, cells = case.rows * case.cols
        if self.has_begun:
            self.text[self.length] = b"\n"
            self.length += 1
        self.has_begun = True
        for start from 0 <= start < cells by RUN:
            self.add_run(case[0], start, min(cells - start, RUN))
            if self.length > PIECE:
                self.flush()
        return 0

    cdef int add_run(self, Case case, Py_ssize_t start, Py_ssize_t count) except -1:
        cdef const double* values = case.values + start
        cdef double step = rounding_step(case.error, 100)
        cdef char* end = self.text + self.length
        cdef Py_ssize_t k, col = start % case.cols
        cdef uint64_t[RUN] words
        for k in range(count):
            words[k] = eight_columns(values[k], step)
        for k in range(count):
            if words[k]:
                memcpy(end, &words[k], 8)
                end += 8
            else:
                end += put(end, values[k], 2, 8, case.error)
            col += 1
            if col == case.cols:
                end[0] = b"\n"
                end += 1
                col = 0
        self.length = end - self.text
        return 0

    cdef int flush(self) except -1:
        piece = self.text[: self.length]
        self.length = 0
        self.write(piece)
        return 0


cdef class Batch:
    """`error` bounds an answer's error, relative to the case's largest input."""

    cdef double error
    cdef Printer printer
    cdef dict stacks
    cdef Case[CASES] cases
    cdef Py_ssize_t count

    def __init__(self, double error, write):
        self.error = error
        self.printer = Printer(write)
        self.stacks = {}

    def add(self, Buffer image, distance):
        """Any fault of the case is raised here."""
        cdef Py_ssize_t k, rows = image.source.rows, cols = image.source.cols
        cdef double* values = <double*>image.packed(FLOAT64)
        cdef double peak = 0
        for k in range(rows * cols):
            peak = max(peak, fabs(values[k]))
        cdef Case case = Case(rows, cols, values, self.error * peak)
        if max(rows, cols) <= SIDE and peak <= LARGEST:
            self.defer(case, distance)
            return
        self.flush()
        if not inverse_for(rows, cols, distance, None).solve(image, image, None, LAST_PLACE):
            raise ValueError("the answer is too large for float64")
        self.printer.add(&case)
        self.printer.flush()

    cdef int defer(self, Case case, distance) except -1:
        key = (case.rows, case.cols, distance)
        cdef Stack stack = self.stacks.get(key)
        if stack is None:
            stack = self.stacks[key] = Stack(*key)
        case.values = stack.append(case.values)
        self.cases[self.count] = case
        self.count += 1
        if stack.count == STACKED or self.count == CASES:
            self.flush()
        return 0

    cpdef flush(self):
        cdef Py_ssize_t k, count = self.count
        cdef Stack stack
        # The batch is emptied first, so that no case is answered twice after a failed write.
        cdef dict stacks = self.stacks
        self.stacks = {}
        self.count = 0
        for stack in stacks.values():
            stack.solve()
        for k in range(count):
            self.printer.add(&self.cases[k])
        self.printer.flush()
