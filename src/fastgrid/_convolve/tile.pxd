"""A tile is the engine's unit of work: a box of outputs, the cells that they see, and scratch.

A tile is also cut into bands of rows, so that several threads can share a large one.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastgrid._convolve.stats cimport Stats
from fastgrid._convolve.stencil cimport Offsets
from fastgrid._fft.schedule cimport Passes
from fastgrid._runtime.buffer cimport Box, Source
from fastgrid._runtime.simd cimport LINE, round_up, scalar
from fastgrid._runtime.threads cimport Task, Worker, nested_for


cdef enum:
    BANDS = 16  # The number is fixed, so that no result depends on how many threads there are.

cdef enum Method:
    SLIDE  # slide.pxi
    TRANSFORM  # overlap_save.pxi

cdef struct Transform:
    # What a thread keeps from one transformed tile to the next. Each thread that has tiles to
    # itself makes its own spectrum, rather than wait for one and fetch it from another core.
    Py_ssize_t rows, cols  # the transform's lengths
    const Passes* down
    const Passes* across
    scalar* lines  # scratch for each worker
    scalar* spectrum  # of the stencil: rows / 2 by cols, in the order that the lines are visited
    bint has_spectrum
    bint has_weight_blocks  # whether `spare` holds the stencil as pruned.pxi cuts it

cdef struct Tile:
    # What to compute.
    Source source
    const Offsets* offsets
    Method method
    int channels  # that lie side by side in each row of the source; only SLIDE takes several
    int workers  # threads that share this tile
    Box box  # the outputs
    Box seen  # the box with its halo, as far as the grid goes
    bint wants_means
    const double* running_weights  # if `wants_means`; see means.pxd
    bint wants_peaks
    bint rounds  # whether the true sums are whole numbers, so that TRANSFORM may round them

    # The results.
    scalar* out
    Py_ssize_t out_stride
    Py_ssize_t mean_rows  # the first rows of `out`, which hold means already; the rest hold sums
    scalar* row_peaks  # if `wants_peaks`: the largest sum of each row, before any repair
    bint was_repaired
    Stats stats  # of the cells seen
    double error  # a bound on the round-off in any sum, or INFINITY if one may have overflowed

    # Scratch.
    Transform* transform  # if the method is TRANSFORM
    scalar* buffer  # the slide's ring of rows, or the transform's planes
    scalar* rows  # a row for each worker, `row_size` apart
    Py_ssize_t row_size
    uint64_t* bits  # see bitplanes.pxd
    double* spare  # for pruned.pxi


cdef inline scalar* out_row(const Tile* tile, Py_ssize_t row) noexcept nogil:
    return tile.out + row * tile.out_stride


cdef inline Py_ssize_t top_halo(const Tile* tile) noexcept nogil:
    """The rows that are seen above the box."""
    return tile.box.top - tile.seen.top


cdef inline Py_ssize_t left_halo(const Tile* tile) noexcept nogil:
    """The columns that are seen to the left of the box."""
    return tile.box.left - tile.seen.left


cdef inline bint may_have_overflowed(const Tile* tile) noexcept nogil:
    return tile.error == INFINITY


cdef inline double rounder(bint rounds) noexcept nogil:
    """Adding this to a double, and taking it away again, rounds to a whole number if `rounds`."""
    return 1.5 * 2.0**52 if rounds else 0


cdef inline double rounded(double value) noexcept nogil:
    return (value + rounder(True)) - rounder(True)


cdef inline scalar* scratch_row(const Tile* tile, const Worker* worker) noexcept nogil:
    return tile.rows + worker.slot * tile.row_size


cdef inline Py_ssize_t stride_for(Py_ssize_t cols) noexcept nogil:
    """An odd number of cache lines, so that rows of scratch fall in different cache sets."""
    return round_up(cols, LINE) | LINE


cdef inline void clear(scalar* start, Py_ssize_t count) noexcept nogil:
    memset(start, 0, count * sizeof(scalar))


cdef inline Py_ssize_t band_start(Py_ssize_t count, Py_ssize_t band) noexcept nogil:
    """The first of `count` items that falls to a band."""
    return count * band // BANDS


cdef inline void in_bands(Task task, void* job, const Tile* tile, Worker* worker) noexcept nogil:
    """Run a task for each band, on the tile's threads."""
    cdef Py_ssize_t band
    if tile.workers > 1:
        nested_for(task, job, BANDS, tile.workers, worker)
    else:
        for band in range(BANDS):
            task(job, band, worker)
