"""Which stencils slide. The others are transformed."""

from fastgrid._convolve.stencil cimport Offsets
from fastgrid._runtime.simd cimport LANES, REGISTERS


cdef enum:
    MAX_SLIDE = 6  # Beyond this reach, the transform is faster.
    MAX_SLIDE_IN_16 = 4  # The same with only 16 vector registers. A diamond may reach 1 more.
    COLOURS = 3  # the only number of channels, besides 1, that can slide side by side

cdef struct Footprint:
    # All that the slide's loop must know when it is compiled.
    int reach  # the largest offset, along either axis
    int channels
    bint is_diamond  # whether every weight is within `reach` steps along the axes


cdef inline Footprint footprint_of(const Offsets* offsets, int channels) noexcept nogil:
    cdef int reach = max(offsets.row_reach, offsets.col_reach, 1)
    cdef Py_ssize_t i
    for i in range(offsets.row_reach + 1):
        if i + offsets.widths[i] > reach:
            return Footprint(reach, channels, False)
    return Footprint(reach, channels, True)


cdef inline bint slides(Footprint shape) noexcept nogil:
    """Whether this build has a copy of the slide's loop for a footprint."""
    if shape.channels > 1:
        if shape.channels != COLOURS or LANES <= COLOURS or not shape.is_diamond:
            return False
    if REGISTERS > 16:
        return shape.reach <= MAX_SLIDE
    if shape.is_diamond:
        return shape.reach <= MAX_SLIDE_IN_16 + 1
    return shape.reach <= MAX_SLIDE_IN_16
