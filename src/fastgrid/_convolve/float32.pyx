"""The engine of float64.pyx in float32, which has twice the lanes and half the bytes.

Nothing is repaired here, so it has two uses. A stencil that slides is accurate enough for a result
in float32. And sums on demand come with a bound on their error, so they can screen out the cells
that are not worth an exact sum.
"""

from libc.math cimport INFINITY

from fastgrid._convolve.footprint cimport footprint_of, slides
from fastgrid._convolve.stencil cimport Offsets, Stencil
from fastgrid._convolve.tile cimport SLIDE, Tile
from fastgrid._runtime.buffer cimport Buffer
from fastgrid._runtime.simd cimport SCALAR_MAX
from fastgrid._runtime.threads cimport Worker

include "fastgrid/_convolve/load.pxi"
include "fastgrid/_convolve/slide.pxi"
include "fastgrid/_fft/passes.pxi"
include "fastgrid/_convolve/overlap_save.pxi"
include "fastgrid/_convolve/dilation.pxi"
include "fastgrid/_convolve/tiling.pxi"
include "fastgrid/_convolve/planner.pxi"
include "fastgrid/_convolve/writer.pxi"
include "fastgrid/_convolve/on_demand.pxi"

# With weights within this factor of 1, a term underflows only near where the result does.
cdef double WEIGHT_RANGE = 1e4


cdef void sum_tile(Tile* tile, Worker* worker) noexcept nogil:
    """Write a tile's sums, counting missing cells as zeros."""
    cdef TileTransform run
    if tile.method == SLIDE:
        slide(tile)
    else:
        transform_tile(&run, tile, SUMS_IN_OUT, worker)
    if tile.offsets.total < SCALAR_MAX / 16:
        # The cells and the weights were rounded to float32 too, and the very smallest were lost.
        tile.error += tile.error + UNDERFLOW * (1 + tile.stats.peak) * (1 + tile.offsets.total)
    else:  # The weights or their spectrum may have overflowed.
        tile.error = INFINITY


cdef inline double relative_error() noexcept nogil:
    """With no repairs, a small sum may be all round-off."""
    return INFINITY


cdef inline Py_ssize_t spare_size(const Tile* tile, int workers) noexcept nogil:
    return 0


cdef bint has_moderate_weights(const Offsets* offsets) noexcept:
    cdef double weight
    cdef Py_ssize_t k
    for k in range((offsets.row_reach + 1) * (offsets.col_reach + 1)):
        weight = offsets.weights[k]
        if weight != 0 and not 1 / WEIGHT_RANGE < weight < WEIGHT_RANGE:
            return False
    return True


def write(Buffer grid, Stencil stencil, Buffer out, bint mean, threads, window=None,
          int channels=1):
    """Like `float64.write`, but return None wherever float32 would not be locally accurate."""
    if not slides(footprint_of(&stencil.offsets, channels)):
        return None
    if not has_moderate_weights(&stencil.offsets):
        return None
    cdef Writer writer = Writer.__new__(Writer)
    writer.write(grid, stencil, out, mean, threads, window, channels, True)
    if writer.output.overflows > 0:
        return None
    return writer.plan.tiles_with_missing > 0
