"""The convolution engine: locally accurate sums and means under a stencil, in float64.

A window of the grid is cut into tiles. On each, a small stencil slides and a large one is
transformed. The transformed sums that round-off may have spoilt are then repaired.

The parts are included rather than imported, because they are compiled for each SIMD level, and most
of them again for float32.pyx. Each calls only those above it. What they share is in .pxd files.
"""

from fastgrid._convolve.footprint cimport footprint_of, slides
from fastgrid._convolve.plan cimport check_finite
from fastgrid._convolve.stencil cimport Stencil
from fastgrid._runtime.buffer cimport Buffer

# The sums of one tile.
include "fastgrid/_convolve/load.pxi"
include "fastgrid/_convolve/slide.pxi"
include "fastgrid/_fft/passes.pxi"
include "fastgrid/_convolve/overlap_save.pxi"
include "fastgrid/_convolve/dilation.pxi"
include "fastgrid/_convolve/pruned.pxi"
include "fastgrid/_convolve/local_accuracy.pxi"

# All the tiles. These need `sum_tile`, `spare_size` and `relative_error` for the number type.
include "fastgrid/_convolve/tiling.pxi"
include "fastgrid/_convolve/planner.pxi"
include "fastgrid/_convolve/writer.pxi"
include "fastgrid/_convolve/on_demand.pxi"


def write(Buffer grid, Stencil stencil, Buffer out, bint mean, threads, window=None,
          int channels=1, bint may_slide=True):
    """Write the sums or the means of a window (top, left, rows, cols), by default the whole grid.

    `out` holds float64 or float32, in any layout. Return whether some cell was missing. If so many
    `channels` cannot be taken side by side, do nothing and return None. Tests turn off `may_slide`
    to force the transform.
    """
    if channels > 1 and not slides(footprint_of(&stencil.offsets, channels)):
        return None
    cdef Writer writer = Writer.__new__(Writer)
    writer.write(grid, stencil, out, mean, threads, window, channels, may_slide)
    check_finite(&writer.plan)
    if mean and writer.output.overflows > 0:
        raise ValueError("a sum is too large for float64")
    return writer.plan.tiles_with_missing > 0
