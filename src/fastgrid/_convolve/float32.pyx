"""The same engine in float32, which has twice the lanes and half the bytes.

Nothing is repaired here. A small stencil is accurate enough as it slides, for a float32 result.
For the best sites, a tile's error only says how many cells a direct sum must decide between, and
when those are too many the search gives up.
"""

from libc.math cimport INFINITY, NAN

from fastgrid._convolve.stencil cimport Offsets, Stencil
from fastgrid._convolve.tile cimport Tile, TileKernel
from fastgrid._runtime.buffer cimport Buffer, read_doubles
from fastgrid._runtime.simd cimport SCALAR_MAX
from fastgrid._runtime.threads cimport Worker

include "fastgrid/_convolve/load.pxi"
include "fastgrid/_convolve/mean.pxi"
include "fastgrid/_convolve/slide.pxi"
include "fastgrid/_fft/passes.pxi"
include "fastgrid/_convolve/overlap_save.pxi"
include "fastgrid/_convolve/bitplanes.pxi"
include "fastgrid/_convolve/plan.pxi"
include "fastgrid/_convolve/run.pxi"
include "fastgrid/_convolve/output.pxi"
include "fastgrid/_convolve/peaks.pxi"
include "fastgrid/_convolve/search.pxi"

cdef double WEIGHT_RANGE = 1e4  # within which a term underflows only near where the result does

cdef enum:
    SAMPLES = 16
    # Sums are likely to tie if this many samples are level with the highest. Under a small disk
    # it takes fewer, as a few values make few patterns.
    PLATEAU = 12
    SMALL_PLATEAU = 4
    SMALL_AREA = 50


cdef void sum_tile(Tile* tile, Worker* worker) noexcept nogil:
    cdef TileTransform run
    if tile.transform == NULL:
        slide(tile, worker)
    else:
        run_transform(&run, tile, worker)
    # The cells and the weights were rounded too, and the very smallest were lost.
    tile.error += tile.error + UNDERFLOW * (1 + tile.stats.peak) * (1 + tile.offsets.total)
    if not tile.offsets.total < SCALAR_MAX / 16:  # the weights or their spectrum overflowed
        tile.error = NAN


def write(Buffer grid, Stencil stencil, Buffer out, bint mean, threads, window=None,
          bint may_slide=True, int channels=1):
    """As float64's, to float32; or None if float32 cannot be locally accurate here."""
    cdef const Offsets* offsets = &stencil.offsets
    cdef Footprint shape = footprint_of(offsets)
    cdef Py_ssize_t k
    if not (slides_faster(shape) if channels == 1 else slides_colours(shape, channels)):
        return None
    for k in range((offsets.row_reach + 1) * (offsets.col_reach + 1)):
        if offsets.weights[k] and not 1 / WEIGHT_RANGE < offsets.weights[k] < WEIGHT_RANGE:
            return None
    cdef Writer writer = Writer.__new__(Writer)
    writer.write(TileKernel(sum_tile, NULL), grid, stencil, out, mean, threads, window, True,
                 channels)
    return None if writer.output.overflowed else writer.plan.missing > 0


cdef bint has_budget(SiteState* search) noexcept nogil:
    return search.budget > 0


cdef class Screen(SiteSearch):
    """The search on float32 sums. One budget serves all its sites."""

    cdef Policy policy(self):
        return Policy(TileKernel(sum_tile, NULL), INFINITY, 0.25, has_budget)

    cdef double first_budget(self, Py_ssize_t count) except -1:
        """At most a tile, and a quarter of the first pass."""
        if self.search.peaks.worst_error == INFINITY:
            return 0
        return (SPARE_SUMS + count
                + sums_per_tile(&self.plan) * (1 + min(count, tile_count(&self.plan)) // 4))


def is_worth_trying(Buffer grid, Stencil stencil):
    """Not if many cells are level with the highest: their sums tie, and float32 cannot tell."""
    cdef double value, highest = -INFINITY
    cdef int k, level = 0
    for k in range(SAMPLES):
        value = read_doubles(&grid.source, grid.source.rows * k // SAMPLES,
                             grid.source.cols * (7 * k % SAMPLES) // SAMPLES, 1, &value)[0]
        if value > highest:
            highest, level = value, 0
        level += value == highest
    if highest == 0:  # zeros are more often a background than a plateau
        return True
    return level < (SMALL_PLATEAU if stencil.offsets.area < SMALL_AREA else PLATEAU)
