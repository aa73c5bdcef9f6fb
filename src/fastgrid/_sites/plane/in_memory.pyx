"""The best sites of a flat grid that the convolution engine can read where it lies.

The search runs first on sums in float32, which are quicker to make. If their round-off
leaves too many candidates, it starts again in float64. Either way, direct sums decide.
"""

cimport cython
from libc.math cimport INFINITY, isfinite

from fastgrid._convolve.on_demand cimport engine_in
from fastgrid._convolve.plan cimport check_finite, take_tiles_singly, transposed_window
from fastgrid._convolve.stencil cimport Stencil
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport Buffer, Source, read_doubles
from fastgrid._runtime.threads cimport parallel_for
from fastgrid._sites.ties cimport Cell

from fastgrid._runtime.dispatch import Kernel

include "fastgrid/_sites/plane/peaks.pxi"
include "fastgrid/_sites/plane/search.pxi"

float32 = Kernel("fastgrid._convolve.float32")
float64 = Kernel("fastgrid._convolve.float64")

cdef enum:
    SAMPLES = 16  # cells that are read to look for a plateau
    # Sums are likely to tie if so many samples equal the highest. Under a small disk it takes
    # fewer, since a few values make few patterns.
    PLATEAU = 12
    SMALL_DISK_PLATEAU = 4
    SMALL_DISK_AREA = 50


def choose(Buffer grid, Stencil stencil, threads, window=None, Buffer allowed=None,
           Py_ssize_t count=1, Stencil spacing=None, taken=(), double least_tie=-INFINITY):
    """Find up to `count` sites in a window (top, left, rows, cols), by default the whole grid.

    A site stands where `allowed` is not zero, or else on a cell with data. It rules out the cells
    in `spacing` around it, and so does each (row, col) that is already `taken`, in the window or
    not. A lone site needs no `spacing`. `least_tie` is the `least` of `tie_floor` in ties.pxd.
    """
    cdef SiteSearch sites = SiteSearch.__new__(SiteSearch)
    sites.grid = grid
    sites.stencil = stencil
    sites.threads = threads
    sites.window = window
    sites.allowed = allowed
    sites.spacing = spacing
    sites.taken = taken
    sites.search.wanted = count
    sites.search.least_tie = least_tie
    if stencil.suits_transpose(grid):
        sites.transpose()
    if has_plateau(&sites.grid.source, stencil) or not sites.try_float32():
        sites.run_float64()
    return sites


cdef bint has_plateau(const Source* grid, Stencil stencil) noexcept:
    """Whether many cells seem to equal the highest. float32 could not tell their sums apart."""
    cdef double highest = -INFINITY
    cdef int at_highest = 0
    cdef double value
    cdef Py_ssize_t k, row, col
    for k in range(SAMPLES):
        # One sample falls in each band of rows, and one in each band of columns.
        row = grid.rows * k // SAMPLES
        col = grid.cols * (7 * k % SAMPLES) // SAMPLES
        value = read_doubles(grid, row, col, 1, &value)[0]
        if value > highest:
            highest = value
            at_highest = 1
        elif value == highest:
            at_highest += 1
    if highest == 0:  # Zeros are more often a background than a plateau.
        return False
    if stencil.offsets.area < SMALL_DISK_AREA:
        return at_highest >= SMALL_DISK_PLATEAU
    return at_highest >= PLATEAU


@cython.final
cdef class SiteSearch:
    """The arguments of `choose`, and then the sites that it found, best first."""

    cdef Buffer grid, allowed
    cdef Stencil stencil, spacing
    cdef object threads, window, taken
    cdef object sums  # owns the engine
    cdef Arena memory
    cdef Search search

    cdef int transpose(self) except -1:
        self.search.is_transposed = True
        self.grid = self.grid.transposed()
        self.stencil = self.stencil.transposed()
        self.window = transposed_window(self.window)
        if self.allowed is not None:
            self.allowed = self.allowed.transposed()
        if self.spacing is not None:
            self.spacing = self.spacing.transposed()
        return 0

    cdef bint try_float32(self) except -1:
        """Return whether the search came to its end."""
        self.sum_tiles(float32)
        if self.search.peaks.worst.error == INFINITY:
            return False
        self.search_within(shared_budget(&self.search.peaks, self.search.wanted))
        return self.search.budget.left > 0

    cdef int run_float64(self) except -1:
        self.sum_tiles(float64)
        check_finite(self.search.peaks.plan)
        return self.search_within(budget_per_site(&self.search.peaks))

    cdef int sum_tiles(self, kernel) except -1:
        """Build the index of peaks, with one of the two engines."""
        cdef Search* search = &self.search
        cdef Peaks* peaks = &search.peaks
        self.sums = None  # An earlier search's scratch is freed before this one takes more.
        self.memory = Arena()
        self.sums = kernel.SumsOnDemand(self.grid, self.stencil, self.threads, self.window)
        allocate_peaks(peaks, engine_in(self.sums.capsule()), search.wanted, self.memory)
        search.sites = <Site*>self.memory.reserve(search.wanted, sizeof(Site))
        search.found = 0

        peaks.allowed = &self.allowed.source if self.allowed is not None else NULL
        peaks.spacing = &self.spacing.offsets if self.spacing is not None else NULL
        peaks.taken = <Cell*>self.memory.reserve(len(self.taken) + search.wanted, sizeof(Cell))
        peaks.taken_count = 0
        for row, col in self.taken:
            peaks.taken[peaks.taken_count] = turned(search, Cell(row, col))
            peaks.taken_count += 1
        return find_peaks(peaks)

    cdef int search_within(self, Budget budget) except -1:
        cdef Search* search = &self.search
        search.budget = budget
        take_tiles_singly(search.peaks.plan)
        parallel_for(take_sites, search, 1, 1)  # One task, which Ctrl-C can end.
        if search.found > 0 and not isfinite(search.sites[search.found - 1].highest.sum.value):
            raise ValueError("a sum is too large for float64")
        return 0

    def sites(self, site_type):
        """A list of `site_type(row, col, sum)`."""
        cdef list sites = []
        cdef Site site
        cdef Cell cell
        for site in self.search.sites[: self.search.found]:
            cell = turned(&self.search, site.winner.cell)
            sites.append(site_type(cell.row, cell.col, site.winner.sum.value))
        return sites

    def details(self):
        """For each site: its sum of |cell * weight|, the maximum that it ties with, and the
        (row, col) of that maximum."""
        cdef list details = []
        cdef Site site
        cdef Cell cell
        for site in self.search.sites[: self.search.found]:
            cell = turned(&self.search, site.highest.cell)
            where = cell.row, cell.col
            details.append((site.winner.sum.magnitude, site.highest.sum.value, where))
        return details
