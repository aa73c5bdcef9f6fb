"""Sum a grid into larger cells, whose sums under a disk can then bound those of the fine ones."""

from libc.math cimport fabs

from fastgrid._convolve.scan cimport total_of
from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport FLOAT64, Buffer, Source, read_doubles
from fastgrid._runtime.simd cimport ceil_div
from fastgrid._runtime.threads cimport Worker, parallel_for, thread_count
from fastgrid._sites.globe.job cimport THREAD_TERMS
from fastgrid._sites.globe.view cimport fill, padded

cdef struct Coarsening:
    Source source
    Py_ssize_t factor
    double* out
    double* scratch  # two rows for each worker


cdef void coarsen_row(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Coarsening* job = <Coarsening*>argument
    cdef Py_ssize_t cols = job.source.cols, factor = job.factor
    cdef double* totals = job.scratch + 2 * worker.slot * padded(cols)  # down each column
    cdef double* converted = totals + padded(cols)
    cdef const double* cells
    cdef Py_ssize_t row, j
    fill(totals, cols, 0)
    for row in range(index * factor, min((index + 1) * factor, job.source.rows)):
        cells = read_doubles(&job.source, row, 0, cols, converted)
        for j in range(cols):
            totals[j] += fabs(cells[j]) if cells[j] == cells[j] else 0

    cdef Py_ssize_t coarse_cols = ceil_div(cols, factor)
    cdef double* out = job.out + index * coarse_cols
    for j in range(coarse_cols):
        out[j] = total_of(totals + j * factor, min(factor, cols - j * factor))


def coarsen(Buffer cells, Py_ssize_t factor, Buffer out, threads):
    """Write the total magnitude of each square of `factor` by `factor` cells, passing over NaN."""
    cdef double size = <double>cells.source.rows * cells.source.cols
    cdef int workers = thread_count(threads, 1 + size / THREAD_TERMS)
    cdef Arena memory = Arena()
    cdef Py_ssize_t stride = padded(cells.source.cols)
    cdef double* scratch = <double*>memory.take(2 * workers, stride * sizeof(double))
    cdef Coarsening job = Coarsening(cells.source, factor, <double*>out.packed(FLOAT64), scratch)
    parallel_for(coarsen_row, &job, out.source.rows, workers)
