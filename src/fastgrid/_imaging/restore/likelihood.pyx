"""The likelihood of a periodogram under the model of spectra.py, which names the symbols."""

from libc.math cimport exp, log
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fastgrid._runtime.buffer cimport FLOAT32, FLOAT64, INT32, Buffer, Kind

import numpy as np

cdef enum:
    # A bin's columns. Those before TRANSFER are also a coefficient's.
    SAMPLES, POWER, KNOT, COS2, SIN2, COS4, TRANSFER, COLUMNS

cdef enum:
    CURVES = 5  # f, the three that follow direction, and n
    DEPTHS = 40  # bins over S², each a factor of 2


cdef void* start(array, Kind kind) except NULL:
    return Buffer(array.reshape(len(array), -1)).packed(kind)


def gather(cells, columns, transfer):
    """Average the coefficients that share a cell of frequency and direction, and a depth of S²."""
    table = np.zeros((DEPTHS * (np.max(cells) + 1), COLUMNS))
    cdef const int32_t* cell = <int32_t*>start(cells, INT32)
    cdef const float* coefficients = <float*>start(columns, FLOAT32)
    cdef const float* gain = <float*>start(transfer, FLOAT32)
    cdef double* sums = <double*>start(table, FLOAT64)
    cdef double* row
    cdef Py_ssize_t i, k, depth, count = len(cells)
    cdef float samples
    cdef int32_t bits = 0
    with nogil:
        for i in range(count):
            memcpy(&bits, &gain[i], sizeof(bits))  # for its exponent
            depth = min(max(127 - (bits >> 23), 0), DEPTHS - 1)
            row = sums + (cell[i] * DEPTHS + depth) * COLUMNS
            samples = coefficients[SAMPLES * count + i]
            row[SAMPLES] += samples
            for k in range(POWER, TRANSFER):
                row[k] += samples * coefficients[k * count + i]
            row[TRANSFER] += samples * gain[i]
    bins = table[table[:, 0] > 0]
    bins[:, 1:] /= bins[:, :1]
    return bins


def score(bins, curves, double floor, gradient, information):
    """Twice the log-likelihood. Its gradient and Fisher's information are added to those given."""
    cdef const double* row = <double*>start(bins, FLOAT64)
    cdef const double* heights = <double*>start(curves, FLOAT64)
    cdef double* first_order = <double*>start(gradient, FLOAT64)
    cdef double* second_order = <double*>start(information, FLOAT64)
    cdef Py_ssize_t _bin, j, k, knot, count = len(bins), knots = curves.shape[1]
    cdef Py_ssize_t size = CURVES * knots
    cdef Py_ssize_t[2 * CURVES] places
    cdef double[2 * CURVES] slopes
    cdef double[CURVES] terms, values
    cdef double samples, power, share, slope, signal, noise, variance, total = 0
    with nogil:
        for _bin in range(count):
            samples, power = row[SAMPLES], row[POWER]
            knot = min(<Py_ssize_t>row[KNOT], knots - 2)
            share = row[KNOT] - knot
            terms[:] = [1, row[COS2], row[SIN2], row[COS4], 1]
            for k in range(CURVES):
                j = k * knots + knot
                places[2 * k], places[2 * k + 1] = j, j + 1
                values[k] = terms[k] * (heights[j] * (1 - share) + heights[j + 1] * share)
            signal = row[TRANSFER] * exp(values[0] + values[1] + values[2] + values[3])
            noise = exp(values[4])
            variance = signal + noise + floor
            total -= samples * (log(variance) + power / variance)
            for k in range(CURVES):  # the derivatives of log(variance)
                terms[k] *= (signal if k < CURVES - 1 else noise) / variance
                slopes[2 * k], slopes[2 * k + 1] = terms[k] * (1 - share), terms[k] * share
            for j in range(2 * CURVES):
                slope = samples * slopes[j]
                first_order[places[j]] += slope * (power / variance - 1)
                for k in range(j + 1):
                    second_order[places[j] * size + places[k]] += slope * slopes[k]
            row += COLUMNS
        for j in range(size):  # Only the lower triangle was summed.
            for k in range(j):
                second_order[k * size + j] = second_order[j * size + k]
    return total
