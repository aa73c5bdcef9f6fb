"""The disks around the cells of a grid, and the uncovered weight in them.

A disk is given by its width in each row: the largest column offset that it holds, or -1 for none.
On the plane every cell has the same widths. On the globe each row of cells has its own, and those
of the rows in recent use are cached. There a disk may also reach round the Earth, and so has a part
on each of three sides, as sphere.pxd describes.
"""

from libc.stdint cimport int32_t

from fastgrid._convolve.stencil cimport Offsets
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.simd cimport LANES, load, splat, store, vector
from fastgrid._sites.cover.demand cimport PADDING, Demand, prefix_row
from fastgrid._sites.globe.sphere cimport EASTERN, INSIDE, Geometry, find_widths, shift_of


cdef enum:
    CACHED_ROWS = 128  # whose widths are kept on the globe: those of eight rows of tiles
    STRETCH = PADDING  # cells of a row whose gains are summed at once; the padding allows so many

cdef struct Disks:
    Py_ssize_t rows, cols  # of the grid
    Py_ssize_t reach  # of a disk, in rows
    const Geometry* globe  # NULL on the plane
    int sides  # on which a disk may have a part
    int32_t* widest  # for each row, the greatest width of its disk
    # The widths of one disk on the plane. On the globe, each slot of the cache has those inside the
    # grid and then those across an edge.
    int32_t* widths
    Py_ssize_t* cached_rows  # which row is in each slot

cdef struct DiskPart:
    # The part of a disk on one side. In row k, it holds the columns within widths[k] of `col`.
    Py_ssize_t top, bottom, col
    const int32_t* widths


cdef inline Disks plane_disks(Py_ssize_t rows, Py_ssize_t cols, const Offsets* offsets,
                              Arena memory) except *:
    cdef Py_ssize_t reach = offsets.row_reach
    cdef int32_t* widest = <int32_t*>memory.take(rows, sizeof(int32_t))
    cdef int32_t* widths = <int32_t*>memory.take(2 * reach + 1, sizeof(int32_t))
    cdef Py_ssize_t k
    for k in range(rows):
        widest[k] = offsets.col_reach
    for k in range(reach + 1):
        widths[reach - k] = widths[reach + k] = offsets.widths[k]
    return Disks(rows, cols, reach, globe=NULL, sides=1, widest=widest, widths=widths,
                 cached_rows=NULL)


cdef inline Disks globe_disks(const Geometry* globe, Arena memory) except *:
    cdef Py_ssize_t height = 2 * globe.reach + 1
    cdef int32_t* widest = <int32_t*>memory.take(globe.rows, sizeof(int32_t))
    cdef int32_t* widths = <int32_t*>memory.take(2 * CACHED_ROWS * height, sizeof(int32_t))
    cdef Py_ssize_t* cached_rows = <Py_ssize_t*>memory.take(CACHED_ROWS, sizeof(Py_ssize_t))
    cdef Py_ssize_t row, slot
    for row in range(globe.rows):
        widest[row] = max(find_widths(globe, row, INSIDE, widths),
                          find_widths(globe, row, EASTERN, widths))
    for slot in range(CACHED_ROWS):
        cached_rows[slot] = -1
    return Disks(globe.rows, globe.cols, globe.reach, globe, globe.sides, widest, widths,
                 cached_rows)


cdef inline Py_ssize_t clamp(Py_ssize_t value, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    return min(max(value, low), high)


cdef inline const int32_t* widths_of(const Disks* disks, Py_ssize_t row, int side) noexcept nogil:
    """The widths of a row's disk, from `reach` rows above it. The next call may overwrite them."""
    if disks.globe == NULL:
        return disks.widths
    cdef Py_ssize_t height = 2 * disks.reach + 1
    cdef Py_ssize_t slot = row % CACHED_ROWS
    cdef int32_t* inside = disks.widths + 2 * slot * height
    cdef int32_t* across_edge = inside + height
    if disks.cached_rows[slot] != row:
        disks.cached_rows[slot] = row
        find_widths(disks.globe, row, INSIDE, inside)
        find_widths(disks.globe, row, EASTERN, across_edge)
    return inside if side == INSIDE else across_edge


cdef inline Py_ssize_t column_on(const Disks* disks, Py_ssize_t col, int side) noexcept nogil:
    """The number that a column has in the grid's copy on one side."""
    return col if side == INSIDE else col - shift_of(disks.globe, side)


cdef inline DiskPart disk_part(const Disks* disks, Py_ssize_t row, Py_ssize_t col,
                               int side) noexcept nogil:
    cdef DiskPart part
    part.top = max(row - disks.reach, 0)
    part.bottom = min(row + disks.reach + 1, disks.rows)
    part.col = column_on(disks, col, side)
    part.widths = widths_of(disks, row, side) + (disks.reach - row)
    return part


cdef inline bint reaches_grid(const Disks* disks, Py_ssize_t row, Py_ssize_t first,
                              Py_ssize_t last) noexcept nogil:
    """Whether the disk around any column from `first` to `last` may hold a column of the grid."""
    return last + disks.widest[row] >= 0 and first - disks.widest[row] < disks.cols


cdef inline Py_ssize_t column_offset(const Disks* disks, Py_ssize_t col,
                                     Py_ssize_t origin) noexcept nogil:
    """The columns from `origin` to `col`, the shorter way round."""
    cdef Py_ssize_t offset = col - origin
    if disks.sides > 1 and 2 * offset > disks.cols:
        return offset - disks.cols
    if disks.sides > 1 and 2 * offset < -disks.cols:
        return offset + disks.cols
    return offset


cdef inline double swept_gain(const Demand* demand, DiskPart part, Py_ssize_t cols) noexcept nogil:
    """The uncovered weight under a part, as its centre slides over so many columns."""
    cdef const double* prefix
    cdef double total = 0
    cdef Py_ssize_t k, first, end
    for k in range(part.top, part.bottom):
        if part.widths[k] >= 0:
            prefix = prefix_row(demand, k)
            first = clamp(part.col - part.widths[k], 0, demand.cols)
            end = clamp(part.col + cols + part.widths[k], 0, demand.cols)
            total += prefix[end] - prefix[first]
    return total


cdef inline double disk_gain(const Disks* disks, const Demand* demand, Py_ssize_t row,
                             Py_ssize_t col) noexcept nogil:
    cdef double total = 0
    cdef DiskPart part
    cdef int side
    for side in range(disks.sides):
        part = disk_part(disks, row, col, side)
        if reaches_grid(disks, row, part.col, part.col):
            total += swept_gain(demand, part, 1)
    return total


cdef inline void stretch_gains(const Disks* disks, const Demand* demand, Py_ssize_t row,
                               Py_ssize_t col, double* gains) noexcept nogil:
    """Write the gains of STRETCH cells of a row, from `col` on."""
    cdef vector[STRETCH] totals
    cdef const double* prefix
    cdef const double* firsts
    cdef const double* ends
    cdef DiskPart part
    cdef Py_ssize_t j, k
    cdef int side
    for j in range(STRETCH // LANES):
        totals[j] = splat(0)
    for side in range(disks.sides):
        part = disk_part(disks, row, col, side)
        if not reaches_grid(disks, row, part.col, part.col + STRETCH):
            continue
        for k in range(part.top, part.bottom):
            if part.widths[k] >= 0:
                prefix = prefix_row(demand, k)
                firsts = prefix + clamp(part.col - part.widths[k], -STRETCH, disks.cols)
                ends = prefix + clamp(part.col + part.widths[k] + 1, -STRETCH, disks.cols)
                for j in range(STRETCH // LANES):
                    totals[j] += load(ends + j * LANES) - load(firsts + j * LANES)
    for j in range(STRETCH // LANES):
        store(gains + j * LANES, totals[j])
