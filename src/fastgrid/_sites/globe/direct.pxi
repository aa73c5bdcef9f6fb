"""Weighted sums on the globe, term by term. They are slow, and accurate for any cells."""

from fastgrid._convolve.scan cimport first_from
from fastgrid._runtime.buffer cimport Box
from fastgrid._runtime.simd cimport LANES, MAX_LANES, lane_max, load, splat, store, vector, vmax
from fastgrid._runtime.threads cimport Worker, interrupted
from fastgrid._sites.globe.job cimport Job, Workspace
from fastgrid._sites.globe.sphere cimport shift_of
from fastgrid._sites.globe.view cimport Extremes, View, no_extremes, read_cells
from fastgrid._sites.globe.weights cimport find_weights

cdef enum:
    # So many vectors of outputs are summed at once, to hide the latency of an addition. The
    # workspace has room for a group of up to OVERRUN outputs.
    GROUP = 4


cdef inline void add_terms(vector* sums, const double* centres, const double* weights,
                           Py_ssize_t width) noexcept nogil:
    """Add the terms of one source row to a group. `centres` is its cell under the first output."""
    cdef vector[GROUP] totals
    cdef Py_ssize_t i, j
    for i in range(GROUP):
        totals[i] = load(centres + i * LANES) * weights[0]
    for j in range(1, width + 1):
        for i in range(GROUP):
            totals[i] += load(centres - j + i * LANES) * weights[j]
            totals[i] += load(centres + j + i * LANES) * weights[j]
    for i in range(GROUP):
        sums[i] += totals[i]


cdef void sum_group(const View* view, const Workspace* space, Py_ssize_t row, Py_ssize_t col,
                    double* out) noexcept nogil:
    """Write the sums of GROUP * LANES outputs from a column on, under the workspace's weights."""
    cdef Py_ssize_t reach = view.geometry.reach
    cdef vector[GROUP] sums
    cdef Extremes seen
    cdef Py_ssize_t i, k, width
    for i in range(GROUP):
        sums[i] = splat(0)
    for k in range(2 * reach + 1):
        width = space.weights.widths[k]
        if width < 0:
            continue
        seen = no_extremes()
        read_cells(view, row - reach + k, col - width, 2 * width + GROUP * LANES, space.cells,
                   &seen)
        if lane_max(vmax(seen.highest, -seen.lowest)) > 0:  # A sparse grid has many empty rows.
            add_terms(sums, space.cells + width, space.weights.table + k * space.weights.stride,
                      width)
    for i in range(GROUP):
        store(out + i * LANES, sums[i])


cdef void sum_directly(const Job* job, Box outputs, const double* marks, double* sums,
                       Worker* worker) noexcept nogil:
    """In one row of outputs, replace each sum whose mark is 1 rather than 0."""
    cdef const Workspace* space = &job.workspaces[worker.slot]
    cdef double[GROUP * MAX_LANES] found
    cdef Py_ssize_t j, first, end, left
    cdef int side
    for j in range(outputs.cols):
        sums[j] = 0 if marks[j] else sums[j]
    for side in range(job.view.geometry.sides):
        find_weights(job.view.geometry, &job.decay, outputs.top, side, space.weights, worker)
        left = outputs.left - shift_of(job.view.geometry, side)
        first = first_from(marks, 0, outputs.cols, 1)
        while first < outputs.cols and not interrupted(worker):
            end = min(first + GROUP * LANES, outputs.cols)
            sum_group(&job.view, space, outputs.top, left + first, found)
            for j in range(first, end):
                sums[j] += found[j - first] if marks[j] else 0
            first = first_from(marks, end, outputs.cols, 1)
