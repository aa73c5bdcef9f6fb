"""How many directions widths.pyx measures at once."""

cdef enum:
    # It is the same at every SIMD level, so that the same pair wins on every CPU.
    DIRECTIONS = 8
