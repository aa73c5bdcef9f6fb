"""The likelihood of a periodogram under the model of spectra.py, which names the symbols.

A picture has too many coefficients to visit at each step of a fit. So those that the model treats
alike, because they have about the same frequency and S², are first averaged into bins.
"""

from libc.math cimport exp, log
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fastgrid._runtime.buffer cimport FLOAT32, FLOAT64, INT32, Buffer, Kind

import numpy as np

cdef enum:
    # The columns of a bin: the count of its coefficients, and then their means.
    COUNT, POWER, KNOT, COS2, SIN2, COS4, SQUARED_TRANSFER, COLUMNS

cdef enum:
    CURVES = 5  # f, g₁, g₂, g₃ and n
    NOISE_CURVE = 4
    OCTAVES = 40  # of S² below 1, each of which has bins of its own

cdef struct Model:
    const double* curves
    Py_ssize_t knots
    double fixed_noise  # the part of N that is not fitted

cdef struct Derivatives:
    double* gradient
    double* information


def gather(cells, columns, squared_transfer):
    """Return the bins, a row each. A bin's coefficients share a cell, and an octave of S².

    For each coefficient, `cells` numbers its cell of frequency and direction. `columns` has a row
    for each of a bin's columns but the last, which `squared_transfer` gives.
    """
    table = np.zeros((OCTAVES * (np.max(cells) + 1), COLUMNS))
    cdef const int32_t* cell = <int32_t*>values_of(cells, INT32)
    cdef const float* values = <float*>values_of(columns, FLOAT32)
    cdef const float* gains = <float*>values_of(squared_transfer, FLOAT32)
    cdef double* sums = <double*>values_of(table, FLOAT64)
    cdef double* row
    cdef Py_ssize_t i, k, length = len(cells)
    cdef float count
    with nogil:
        for i in range(length):
            row = sums + (cell[i] * OCTAVES + octave_of(gains[i])) * COLUMNS
            count = values[COUNT * length + i]
            row[COUNT] += count
            for k in range(POWER, SQUARED_TRANSFER):
                row[k] += count * values[k * length + i]
            row[SQUARED_TRANSFER] += count * gains[i]
    bins = table[table[:, 0] > 0]
    bins[:, 1:] /= bins[:, :1]
    return bins


cdef inline Py_ssize_t octave_of(float value) noexcept nogil:
    """About -log2 of a positive value, from the exponent in its bits."""
    cdef int32_t bits = 0
    memcpy(&bits, &value, sizeof(bits))
    cdef Py_ssize_t exponent = (bits >> 23) - 127
    return min(max(-exponent, 0), OCTAVES - 1)


def score(bins, curves, double fixed_noise, gradient, information):
    """Return twice the log-likelihood. Add its gradient and Fisher's information to those given."""
    cdef const double* rows = <double*>values_of(bins, FLOAT64)
    cdef Model model = Model(<double*>values_of(curves, FLOAT64), curves.shape[1], fixed_noise)
    cdef Derivatives sums = Derivatives(
        <double*>values_of(gradient, FLOAT64), <double*>values_of(information, FLOAT64)
    )
    cdef Py_ssize_t j, k, bin_count = len(bins), size = CURVES * model.knots
    cdef double total = 0
    with nogil:
        for j in range(bin_count):
            total += score_bin(rows + j * COLUMNS, model, sums)
        for j in range(size):  # Only the lower triangle was summed.
            for k in range(j):
                sums.information[k * size + j] = sums.information[j * size + k]
    return total


cdef inline double score_bin(const double* row, Model model, Derivatives sums) noexcept nogil:
    # The bin lies between two knots, so it depends on two parameters of each curve.
    cdef Py_ssize_t knot = min(<Py_ssize_t>row[KNOT], model.knots - 2)
    cdef double share = row[KNOT] - knot
    cdef Py_ssize_t[2 * CURVES] parameters
    cdef double[CURVES] factors = [1, row[COS2], row[SIN2], row[COS4], 1]
    cdef double[CURVES] terms
    cdef Py_ssize_t j, k
    for k in range(CURVES):
        j = k * model.knots + knot
        parameters[2 * k] = j
        parameters[2 * k + 1] = j + 1
        terms[k] = factors[k] * (model.curves[j] * (1 - share) + model.curves[j + 1] * share)
    cdef double signal = row[SQUARED_TRANSFER] * exp(terms[0] + terms[1] + terms[2] + terms[3])
    cdef double noise = exp(terms[NOISE_CURVE])
    cdef double variance = signal + noise + model.fixed_noise

    cdef double[2 * CURVES] slopes  # of log(variance), by each of those parameters
    cdef double slope
    for k in range(CURVES):
        slope = factors[k] * ((noise if k == NOISE_CURVE else signal) / variance)
        slopes[2 * k] = slope * (1 - share)
        slopes[2 * k + 1] = slope * share

    cdef double count = row[COUNT], ratio = row[POWER] / variance
    cdef Py_ssize_t size = CURVES * model.knots
    for j in range(2 * CURVES):
        slope = count * slopes[j]
        sums.gradient[parameters[j]] += slope * (ratio - 1)
        for k in range(j + 1):
            sums.information[parameters[j] * size + parameters[k]] += slope * slopes[k]
    return -count * (log(variance) + ratio)


cdef void* values_of(array, Kind kind) except NULL:
    return Buffer(array.reshape(len(array), -1)).packed(kind)
