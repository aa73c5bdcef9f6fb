"""The cases of `fastgrid deblur` that have been read and not yet answered.

Small images of one shape are solved together, one to a vector lane, and then printed in the order
that they came. A printed digit is settled whatever the lanes hold, so batches change no byte.
"""

from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from fastgrid._io.printing cimport LONG, half_for, put, word_of
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport FLOAT64, Buffer
from fastgrid._runtime.simd cimport LANES  # no-cython-lint: its header forces inlining

from fastgrid._imaging.deblur.select import inverse_for

cdef double LAST_PLACE = 0.01
cdef double LARGEST = 1e9  # input that is sure not to overflow, or to be refined for its size

cdef enum:
    SIDE = 10  # the largest of a batched image
    DISTANCES = 11  # at any more, no such image has an inverse
    SHAPES = SIDE * SIDE * DISTANCES
    CASES = 2048
    PIECE = 30_000  # bytes

cdef struct Case:
    int shape, rows, cols
    double peak
    double* values


cdef class Batch:
    """`error` bounds an answer's error, relative to the case's largest input."""

    cdef double error
    cdef object write
    cdef Arena memory
    cdef Case[CASES] cases
    cdef Py_ssize_t count
    cdef double* end  # of the values, which lie in the order that they came
    cdef double* values
    cdef double* stacks  # the same, by shape
    cdef char[PIECE + SIDE * SIDE * LONG] text
    cdef list inverses
    cdef bint started

    def __init__(self, double error, write):
        self.error, self.write, self.memory = error, write, Arena()
        self.values = self.end = <double*>self.memory.reserve(2 * CASES * SIDE * SIDE,
                                                              sizeof(double))
        self.stacks, self.inverses = self.values + CASES * SIDE * SIDE, [None] * SHAPES

    def add(self, Buffer image, distance):
        """Any fault of the case is raised here."""
        cdef Py_ssize_t k, rows = image.source.rows, cols = image.source.cols
        cdef double* values = <double*>image.packed(FLOAT64)
        cdef Case case = Case(0, rows, cols, 0, values)
        for k in range(rows * cols):
            case.peak = max(case.peak, fabs(values[k]))
        if max(rows, cols) > SIDE or distance >= DISTANCES or case.peak > LARGEST:
            self.flush()
            peak = inverse_for(rows, cols, distance, None).solve(image, image, None, LAST_PLACE)
            if peak != peak:
                raise ValueError("the answer is too large for float64")
            self.show(&case, 1)
            return
        case.shape = ((rows - 1) * SIDE + cols - 1) * DISTANCES + <int>distance
        if self.inverses[case.shape] is None:
            self.inverses[case.shape] = inverse_for(rows, cols, distance, None)
        case.values = <double*>memcpy(self.end, values, rows * cols * sizeof(double))
        self.cases[self.count], self.end = case, self.end + rows * cols
        self.count += 1
        if self.count == CASES:
            self.flush()

    cpdef flush(self):
        cdef Py_ssize_t[SHAPES + 1] ends
        cdef Py_ssize_t k, size, start = 0, count = self.count
        cdef Case* case
        if not count:
            return
        self.count, self.end = 0, self.values
        for k in range(SHAPES + 1):
            ends[k] = 0
        for k in range(count):  # a counting sort
            ends[self.cases[k].shape + 1] += self.cases[k].rows * self.cases[k].cols
        for k in range(SHAPES):
            ends[k + 1] += ends[k]
        for k in range(count):
            case, size = &self.cases[k], self.cases[k].rows * self.cases[k].cols
            case.values = <double*>memcpy(self.stacks + ends[case.shape], case.values,
                                          size * sizeof(double))
            ends[case.shape] += size
        for k in range(SHAPES):
            if ends[k] > start:
                stack = Buffer.wrap(self, self.stacks + start, 1, ends[k] - start, FLOAT64)
                self.inverses[k].solve(stack, stack, 1, LAST_PLACE)
                start = ends[k]
        self.show(self.cases, count)

    cdef int show(self, const Case* cases, Py_ssize_t count) except -1:
        """Write pieces that a pipe takes at once, so that its reader works beside us."""
        cdef Py_ssize_t k, j, start, size, left
        cdef uint64_t[SIDE * SIDE] words
        cdef Case case
        cdef double half
        cdef char* end = self.text
        for k in range(count):
            case, left = cases[k], cases[k].cols
            end[0] = b"\n"  # between cases
            end, self.started = end + self.started, True
            half = half_for(self.error * case.peak, 100)
            for start from 0 <= start < <Py_ssize_t>case.rows * case.cols by SIDE * SIDE:
                size = min(<Py_ssize_t>case.rows * case.cols - start, SIDE * SIDE)
                for j in range(size):
                    words[j] = word_of(case.values[start + j], half)
                for j in range(size):
                    memcpy(end, &words[j], 8)
                    end += 8 if words[j] else put(end, case.values[start + j], 2, 8,
                                                  self.error * case.peak)
                    end[0], left = b"\n", left - 1
                    end, left = end + (left == 0), left or case.cols
                if end > self.text + PIECE:
                    self.write(self.text[: end - self.text])
                    end = self.text
        self.write(self.text[: end - self.text])
        return 0
