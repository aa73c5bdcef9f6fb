"""What the methods for large pictures share: the split into blocks, and SciPy's linear algebra.

The blur's matrix K commutes with both flips, so it splits into four blocks, even or odd along each
axis. A sign of 1 stands for even, and -1 for odd.
"""

import math

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dgetrf, dgetrs

from fastgrid._arguments.arrays import Floats

Signs = tuple[int, int]  # down and across
SIGNS = [(1, 1), (1, -1), (-1, 1), (-1, -1)]


def matmul(a: Floats, b: Floats) -> Floats:
    """a @ b. NumPy's wheels bring a second BLAS, whose threads would fight with SciPy's."""
    # BLAS takes Fortran order, in which a C array is its transpose. So find b.T @ a.T, uncopied.
    flips_a = not a.flags.c_contiguous
    flips_b = not b.flags.c_contiguous
    left = b if flips_b else b.T
    right = a if flips_a else a.T
    product: Floats = dgemm(1.0, left, right, trans_a=flips_b, trans_b=flips_a)
    return product.T


def half_side(side: int, sign: int) -> int:
    """Only the even part has the middle cell."""
    return (side + 1) // 2 if sign > 0 else side // 2


def fold(array: Floats, sign: int) -> Floats:
    """The even or odd part of the rows, in an orthonormal basis, transposed."""
    half = half_side(len(array), sign)
    combine = np.add if sign > 0 else np.subtract
    folded = combine(array[:half], array[::-1][:half])
    folded *= math.sqrt(0.5)
    folded[len(array) // 2 :] *= math.sqrt(0.5)  # A middle row was added to itself.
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
    """The LU factors of a symmetric matrix, which they overwrite. A call solves with them."""

    def __init__(self, matrix: Floats) -> None:
        self.lu, self.pivots, zero_pivot = dgetrf(matrix.T, overwrite_a=True)
        if zero_pivot:
            raise ZeroDivisionError

    def __call__(self, sums: Floats) -> Floats:
        solution: Floats = dgetrs(self.lu, self.pivots, sums.ravel())[0]
        return solution.reshape(sums.shape)
