"""Sums and means under a stencil, locally accurate, and the best sites among them.

The parts are included rather than imported, because each is compiled for each SIMD level, and
again in float32 by float32.pyx.
"""

from fastgrid._convolve.stencil cimport Stencil
from fastgrid._convolve.tile cimport TileKernel
from fastgrid._runtime.buffer cimport Buffer

include "fastgrid/_convolve/load.pxi"
include "fastgrid/_convolve/mean.pxi"
include "fastgrid/_convolve/slide.pxi"
include "fastgrid/_fft/passes.pxi"
include "fastgrid/_convolve/overlap_save.pxi"
include "fastgrid/_convolve/bitplanes.pxi"
include "fastgrid/_convolve/direct.pxi"
include "fastgrid/_convolve/local_accuracy.pxi"
include "fastgrid/_convolve/plan.pxi"
include "fastgrid/_convolve/run.pxi"
include "fastgrid/_convolve/output.pxi"
include "fastgrid/_convolve/peaks.pxi"
include "fastgrid/_convolve/search.pxi"


def write(Buffer grid, Stencil stencil, Buffer out, bint mean, threads, window=None,
          bint may_slide=True, int channels=1):
    """Write the sums or the means of a window (top, left, rows, cols), by default the whole grid.

    `out` holds float64 or float32, in any layout. Return whether a cell was missing; or None, with
    nothing done, if so many `channels` cannot be taken side by side.
    """
    if channels > 1 and not slides_colours(footprint_of(&stencil.offsets), channels):
        return None
    cdef Writer writer = Writer.__new__(Writer)
    writer.write(TileKernel(sum_tile, direct_size), grid, stencil, out, mean, threads, window,
                 may_slide, channels)
    writer.check_finite()
    if writer.output.overflowed and mean:
        raise ValueError("a sum is too large for float64")
    return writer.plan.missing > 0


cdef bint renew_budget(SiteState* search) noexcept nogil:
    """Each site may spend a tile's work. A cell passed over is higher by less than round-off."""
    search.budget = SPARE_SUMS + sums_per_tile(search.peaks.plan)
    return True


cdef class Exact(SiteSearch):
    """The search on locally accurate sums, which never gives up."""

    cdef Policy policy(self):
        return Policy(TileKernel(sum_tile, direct_size), TOLERANCE, 0, renew_budget)

    cdef double first_budget(self, Py_ssize_t count) except -1:
        self.check_finite()
        renew_budget(&self.search)
        return self.search.budget
