"""Plan the passes of passes.pxi, which defines the terms. One build serves every SIMD level."""

from libc.math cimport M_PI, cos, sin

cdef enum:
    KEPT_LENGTH = 4096  # schedules up to this length are kept


cdef (double, double) root_at(Py_ssize_t angle, Py_ssize_t quarter) noexcept:
    """The cosine and the sine of an angle counted in parts of a quarter turn."""
    cdef Py_ssize_t _turn, turns = (2 * angle + quarter) // (2 * quarter)
    cdef double rest = M_PI / 2 * (angle - turns * quarter) / quarter  # small, so it stays exact
    cdef double cosine = cos(rest), sine = sin(rest)
    for _turn in range(turns % 4):
        cosine, sine = -sine, cosine
    return cosine, sine


cdef list radices_of(Py_ssize_t length, int largest):
    cdef list rest, best = None if length > 1 else []
    cdef int radix
    for radix in (2, 3, 4, 5, 6, 8, 10, 12):
        if radix <= largest and length % radix == 0:
            rest = radices_of(length // radix, radix)
            if rest is not None and (best is None or len(rest) + 1 < len(best)):
                best = [radix, *rest]
    return best


def is_odd(radix):
    return radix % 2


cdef class Schedule:
    """The passes for one length: modulo x^n - 1 along rows, modulo x^n - i down columns."""

    def __init__(self, Py_ssize_t length, bint down_columns, int last, int largest, bint single):
        # An even radix goes first, so that two threads share the first split evenly.
        radices = sorted(radices_of(length // last, largest), key=is_odd)
        if last > 1:
            radices.append(last)
        cdef Py_ssize_t size = 2 * (sizeof(float) if single else sizeof(double))
        self.memory = Arena()
        self.passes.count = len(radices)
        cdef char* twiddle = <char*>self.memory.take(length, size)
        cdef Py_ssize_t angle, radix, level, k
        cdef double cosine, sine
        cdef list angles = [length if down_columns else 0]  # of each block's c
        for level, radix in enumerate(radices):
            self.passes.radices[level] = radix
            self.passes.twiddles[level] = twiddle
            for angle in angles:
                for k in range(1, radix):
                    cosine, sine = root_at(k * angle // radix, length)
                    if single:
                        (<float*>twiddle)[0], (<float*>twiddle)[1] = cosine, sine
                    else:
                        (<double*>twiddle)[0], (<double*>twiddle)[1] = cosine, sine
                    twiddle += size
            angles = [(angle + 4 * length * k) // radix for angle in angles for k in range(radix)]


cdef dict schedules = {}


cdef Schedule kept_schedule(Py_ssize_t length, bint down_columns, int last, int largest,
                            bint single):
    key = length, down_columns, last, largest, single
    schedule = schedules.get(key)
    if schedule is None:
        schedule = Schedule(*key)
        if length <= KEPT_LENGTH:
            schedules[key] = schedule
    return schedule
