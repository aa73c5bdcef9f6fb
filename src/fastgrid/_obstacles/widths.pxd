cdef enum:
    # Measured at once. It is the same at every SIMD level, so that one pair wins on every CPU.
    DIRECTIONS = 8
