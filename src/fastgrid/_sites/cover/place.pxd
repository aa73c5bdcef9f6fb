"""What the search and every kind of `Places` pass to each other."""

from libc.stdint cimport uint64_t


cdef struct Place:
    # Where a site may stand. Candidate k of a list is column k of row 0.
    Py_ssize_t row, col
    double gain  # the uncovered weight in its disk, when that was last summed

cdef struct TileWalk:
    # An iterator over the tiles whose disks may overlap that of one place, a run of them at a time.
    Place place
    Py_ssize_t first, end  # the current run of tiles
    Py_ssize_t step  # how far the walk has come, as its `Places` counts that
    int side  # on the globe, which copy of the grid comes next

cdef struct Random:
    uint64_t state


cdef inline TileWalk walk_around(Place place) noexcept nogil:
    return TileWalk(place, first=0, end=0, step=0, side=0)


cdef inline bint is_same_place(Place a, Place b) noexcept nogil:
    return a.row == b.row and a.col == b.col


cdef inline Py_ssize_t draw(Random* random, Py_ssize_t count) noexcept nogil:
    """A number below `count`, from the top 31 bits of Knuth's linear congruential generator."""
    random.state = random.state * 6364136223846793005ULL + 1442695040888963407ULL
    return ((random.state >> 33) * <uint64_t>count) >> 31
