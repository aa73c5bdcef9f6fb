"""The best sites again, screened in float32, which has twice the lanes and half the bytes.

Nothing is repaired here. A tile's error only says how many cells a direct sum must settle, and
when those are too many the `Chooser` gives up.
"""

include "fastgrid/_core/tile.pxi"
include "fastgrid/_core/mean.pxi"
include "fastgrid/_core/slide.pxi"
include "fastgrid/_core/fourier.pxi"
include "fastgrid/_core/transform.pxi"
include "fastgrid/_core/cover.pxi"
include "fastgrid/_core/tiling.pxi"
include "fastgrid/_core/job.pxi"
include "fastgrid/_core/choose.pxi"

cdef enum:
    SAMPLES = 16
    # Sums are likely to tie if this many samples are level with the highest. Under a small disk
    # it takes fewer, as a few values make few patterns.
    PLATEAU = 12
    SMALL_PLATEAU = 4
    SMALL_AREA = 50


cdef void sum_tile(Tile* tile, Worker* worker) noexcept nogil:
    cdef Run run
    if tile.transform == NULL:
        slide(tile, worker)
    else:
        run_transform(&run, tile, worker)
    # The cells and the weights were rounded too, and the very smallest were lost.
    tile.error += tile.error + UNDERFLOW * (1 + tile.survey.peak) * (1 + tile.offsets.total)
    if not tile.offsets.total < SCALAR_MAX / 16:  # the weights or their spectrum overflowed
        tile.error = NAN


def is_worth_trying(Buffer grid, Stencil stencil):
    """Not if many cells are level with the highest: their sums tie, and float32 cannot tell."""
    cdef double value, highest = -INFINITY
    cdef int k, level = 0
    for k in range(SAMPLES):
        convert_row(&grid.source, grid.source.rows * k // SAMPLES,
                    grid.source.cols * (7 * k % SAMPLES) // SAMPLES, 1, &value)
        if value > highest:
            highest, level = value, 0
        level += value == highest
    if highest == 0:  # zeros are more often a background than a plateau
        return True
    return level < (SMALL_PLATEAU if stencil.offsets.area < SMALL_AREA else PLATEAU)
