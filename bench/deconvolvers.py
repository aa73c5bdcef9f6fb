"""The peers of `restore`. Each takes a picture, a kernel and the strength of its regulariser."""

from functools import partial

import diplib
import numpy as np
from photographs import psnr
from scipy.optimize import minimize_scalar
from skimage import restoration

PADDING = 64  # Mirrored pixels around the picture spare Wiener's filter a jump at the border.


def wiener(blurred, kernel, balance):
    padded = np.pad(blurred, PADDING, mode="symmetric")
    restored = restoration.wiener(padded, kernel, balance, clip=False)
    return restored[PADDING:-PADDING, PADDING:-PADDING]


def from_diplib(method, blurred, kernel, *options):
    return np.asarray(method(blurred.astype(np.float32), kernel.astype(np.float32), *options))


fista = partial(from_diplib, diplib.FastIterativeShrinkageThresholding)
PEERS = {
    "wiener": wiener,
    "TikhonovMiller": partial(from_diplib, diplib.TikhonovMiller),
    "FISTA": fista,
}


def tuned_psnr(peer, blurred, kernel, sharp):
    """A peer's best score over its one parameter. It is clipped, which can only help it."""

    def loss(exponent):
        return -psnr(peer(blurred, kernel, 10**exponent).clip(0, 255), sharp)

    if peer is fista:  # It is slow, so its search is narrower and coarser.
        best = minimize_scalar(loss, bounds=(-3, 1.5), options={"xatol": 0.1})
    else:
        best = minimize_scalar(loss, bounds=(-6, 3), options={"xatol": 0.02})
    return -float(best.fun)
