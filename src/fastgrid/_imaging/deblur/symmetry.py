"""K commutes with both flips, so it splits into four blocks, even or odd along each axis."""

import itertools
import math

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dgetrf, dgetrs

from fastgrid._arguments.arrays import Floats

SIGNS = list(itertools.product((1, -1), repeat=2))


def matmul(a: Floats, b: Floats) -> Floats:
    """a @ b. NumPy's wheels bring a second BLAS, whose threads would fight with SciPy's."""
    a_flipped, b_flipped = not a.flags.c_contiguous, not b.flags.c_contiguous
    product: Floats = dgemm(
        1.0, b if b_flipped else b.T, a if a_flipped else a.T, trans_a=b_flipped, trans_b=a_flipped
    )
    return product.T


def half_side(side: int, sign: int) -> int:
    return (side + (sign > 0)) // 2


def fold(array: Floats, sign: int) -> Floats:
    """The even or odd part of the rows, in an orthonormal basis, transposed."""
    half = half_side(len(array), sign)
    folded = (np.add if sign > 0 else np.subtract)(array[:half], array[::-1][:half])
    folded *= math.sqrt(0.5)
    folded[len(array) // 2 :] *= math.sqrt(0.5)
    return folded.T


def unfold(even: Floats, odd: Floats) -> Floats:
    """Undo `fold`."""
    even, odd = even.T, odd.T
    pairs = len(odd)
    array = np.empty_like(even, shape=(len(even) + pairs, even.shape[1]))
    np.add(even[:pairs], odd, out=array[:pairs])
    np.subtract(even[:pairs], odd, out=array[::-1][:pairs])
    array[pairs : len(even)] = even[pairs:] * math.sqrt(2)
    array *= math.sqrt(0.5)
    return array


class LU:
    """The LU factors of a symmetric matrix, which they overwrite."""

    def __init__(self, matrix: Floats) -> None:
        self.lu, self.pivots, zero_pivot = dgetrf(matrix.T, overwrite_a=True)
        if zero_pivot:
            raise ZeroDivisionError

    def __call__(self, sums: Floats) -> Floats:
        solution: Floats = dgetrs(self.lu, self.pivots, sums.ravel())[0]
        return solution.reshape(sums.shape)
