"""The peers of `restore`."""

from functools import partial

import diplib
import numpy as np
from photographs import psnr
from scipy.optimize import minimize_scalar
from skimage import restoration

PADDING = 64


def wiener(blurred, kernel, balance):
    padded = np.pad(blurred, PADDING, mode="symmetric")
    return restoration.wiener(padded, kernel, balance, clip=False)[
        PADDING:-PADDING, PADDING:-PADDING
    ]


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

    bounds, step = ((-3, 1.5), 0.1) if peer is fista else ((-6, 3), 0.02)
    return -float(minimize_scalar(loss, bounds=bounds, options={"xatol": step}).fun)
