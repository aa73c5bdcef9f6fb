"""The likelihood of a periodogram under the model of spectra.py, which names the symbols."""

from libc.math cimport exp, log
from libc.stdint cimport int32_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    # A bin's columns. Those before TRANSFER are also a coefficient's.
    SAMPLES, POWER, KNOT, COS2, SIN2, COS4, TRANSFER, COLUMNS

cdef enum:
    CURVES = 5  # f, the three that follow direction, and n
    DEPTHS = 40  # bins over S², each a factor of 2


def gather(const int32_t[::1] cells, const float[:, ::1] columns, const float[::1] transfer):
    """Average the coefficients that share a cell of frequency and direction, and a depth of S²."""
    table = np.zeros((DEPTHS * (np.max(cells) + 1), COLUMNS))
    cdef double[:, ::1] sums = table
    cdef Py_ssize_t i, k, index
    cdef int32_t bits = 0
    with nogil:
        for i in range(cells.shape[0]):
            memcpy(&bits, &transfer[i], sizeof(bits))  # for its exponent
            index = cells[i] * DEPTHS + min(max(127 - (bits >> 23), 0), DEPTHS - 1)
            sums[index, SAMPLES] += columns[i, SAMPLES]
            for k in range(POWER, TRANSFER):
                sums[index, k] += columns[i, SAMPLES] * columns[i, k]
            sums[index, TRANSFER] += columns[i, SAMPLES] * transfer[i]
    bins = table[table[:, 0] > 0]
    bins[:, 1:] /= bins[:, :1]
    return bins


def score(const double[:, ::1] bins, const double[:, ::1] curves, double floor,
          double[::1] gradient, double[:, ::1] information):
    """Twice the log-likelihood. Its gradient and Fisher's information are added to those given."""
    cdef Py_ssize_t i, j, k, knot, knots = curves.shape[1]
    cdef Py_ssize_t[2 * CURVES] places
    cdef double[2 * CURVES] slopes
    cdef double[CURVES] terms, values
    cdef double share, signal, noise, variance, total = 0
    with nogil:
        for i in range(bins.shape[0]):
            knot = min(<Py_ssize_t>bins[i, KNOT], knots - 2)
            share = bins[i, KNOT] - knot
            terms[:] = [1, bins[i, COS2], bins[i, SIN2], bins[i, COS4], 1]
            for k in range(CURVES):
                values[k] = terms[k] * (curves[k, knot] * (1 - share) + curves[k, knot + 1] * share)
            signal = bins[i, TRANSFER] * exp(values[0] + values[1] + values[2] + values[3])
            noise = exp(values[4])
            variance = signal + noise + floor
            total -= bins[i, SAMPLES] * (log(variance) + bins[i, POWER] / variance)
            for k in range(CURVES):  # the derivatives of log(variance)
                terms[k] *= (signal if k < CURVES - 1 else noise) / variance
                places[2 * k], places[2 * k + 1] = k * knots + knot, k * knots + knot + 1
                slopes[2 * k], slopes[2 * k + 1] = terms[k] * (1 - share), terms[k] * share
            for j in range(2 * CURVES):
                gradient[places[j]] += bins[i,
                                            SAMPLES] * slopes[j] * (bins[i, POWER] / variance - 1)
                for k in range(2 * CURVES):
                    information[places[j], places[k]] += bins[i, SAMPLES] * slopes[j] * slopes[k]
    return total
