"""Plan the passes of passes.pxi, which defines the terms. One build serves every SIMD level.

Angles are whole numbers here, so that they gather no round-off. For a transform of length n, the
unit is 1/n of a quarter turn.
"""

from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport M_PI, cos, sin

cdef enum:
    KEPT_LENGTH = 4096  # Schedules up to this length are kept for later calls.

cdef struct Root:
    double cosine, sine

cdef dict schedules = {}


cpdef Py_ssize_t next_fast_length(Py_ssize_t least, Py_ssize_t unit,
                                  Py_ssize_t largest_odd=PY_SSIZE_T_MAX) noexcept:
    cdef Py_ssize_t best = doubled_up_to(least, unit)
    cdef Py_ssize_t power_of_five = 1
    cdef Py_ssize_t odd
    while unit * power_of_five < best:
        odd = power_of_five
        while odd <= largest_odd and unit * odd < best:
            best = min(best, doubled_up_to(least, unit * odd))
            odd *= 3
        power_of_five *= 5
    return best


cdef Py_ssize_t doubled_up_to(Py_ssize_t least, Py_ssize_t length) noexcept:
    while length < least:
        length *= 2
    return length


cdef list radices_of(Py_ssize_t length, int largest):
    """The fewest radices up to `largest` whose product is `length`, or None if there are none.

    They come in falling order. Among equally short lists, the smaller radices win.
    """
    cdef list best = None
    cdef list rest
    cdef int radix
    if length <= 1:
        return []
    for radix in (2, 3, 4, 5, 6, 8, 10, 12):
        if radix > largest or length % radix != 0:
            continue
        rest = radices_of(length // radix, radix)
        if rest is not None and (best is None or len(rest) + 1 < len(best)):
            best = [radix, *rest]
    return best


cdef Root root_at(Py_ssize_t angle, Py_ssize_t quarter_turn) noexcept:
    """The nearest quarter turn is taken exactly, so `cos` and `sin` get only a small angle."""
    cdef Py_ssize_t quarters = (2 * angle + quarter_turn) // (2 * quarter_turn)
    cdef double rest = M_PI / 2 * (angle - quarters * quarter_turn) / quarter_turn
    cdef double cosine = cos(rest), sine = sin(rest)
    cdef Py_ssize_t _quarter
    for _quarter in range(quarters % 4):
        cosine, sine = -sine, cosine
    return Root(cosine, sine)


cdef char* write_root(char* out, Root root, bint single) noexcept:
    """Return where the next one goes."""
    if single:
        (<float*>out)[0] = root.cosine
        (<float*>out)[1] = root.sine
        return out + 2 * sizeof(float)
    (<double*>out)[0] = root.cosine
    (<double*>out)[1] = root.sine
    return out + 2 * sizeof(double)


def is_odd(radix):
    return radix % 2 == 1


cdef class Schedule:
    """The passes for one length n: modulo x^n - 1 along rows, and modulo x^n - i down columns."""

    def __init__(self, Py_ssize_t length, bint down_columns, int last, int largest, bint single):
        # An even radix goes first, so that two threads share the first split evenly.
        radices = sorted(radices_of(length // last, largest), key=is_odd)
        if last > 1:
            radices.append(last)
        self.passes.count = len(radices)
        self.memory = Arena()

        cdef Py_ssize_t item_size = sizeof(float) if single else sizeof(double)
        cdef char* out = <char*>self.memory.take(2 * length, item_size)
        cdef Py_ssize_t full_turn = 4 * length
        cdef list angles = [length if down_columns else 0]  # of each block's constant c
        cdef Py_ssize_t angle, radix, level, k
        for level, radix in enumerate(radices):
            self.passes.radices[level] = radix
            self.passes.twiddles[level] = out
            for angle in angles:
                for k in range(1, radix):
                    out = write_root(out, root_at(k * angle // radix, length), single)
            # The constants of the next pass's blocks are the roots of this one's.
            angles = [(angle + k * full_turn) // radix for angle in angles for k in range(radix)]


cdef Schedule kept_schedule(Py_ssize_t length, bint down_columns, int last, int largest,
                            bint single):
    key = length, down_columns, last, largest, single
    schedule = schedules.get(key)
    if schedule is None:
        schedule = Schedule(*key)
        if length <= KEPT_LENGTH:
            schedules[key] = schedule
    return schedule
