"""Pictures as a camera would blur them, and the peers that sharpen them."""

from functools import cache, partial

import diplib
import numpy as np
from scipy import ndimage, signal
from scipy.optimize import minimize_scalar
from skimage import color, data, restoration

from fastgrid._imaging.restore.psf import Defocus, Gaussian, Motion, spread_points

# The constants of `restore` and `find_blur` were chosen on these; all others are held out.
TUNING = (
    "camera",
    "cell",
    "astronaut",
    "chelsea",
    "clock",
    "coins",
    "grass",
    "page",
    "retina",
    "rocket",
)
HELD_OUT = ("text", "brick", "moon", "gravel", "coffee", "immunohistochemistry")
PADDING = 64


@cache
def load(name):
    picture = getattr(data, name)()
    grey = np.round(255 * color.rgb2gray(picture)) if picture.ndim == 3 else picture
    return np.asarray(grey, np.float64)


def shake(rng):
    """The curved path of an unsteady hand, 7 to 20 pixels across."""
    path = ndimage.gaussian_filter1d(rng.normal(size=(2, 1000)), 60).cumsum(axis=1)
    path -= path.mean(axis=1, keepdims=True)
    path *= rng.uniform(7, 20) / np.ptp(path, axis=1).max()
    reach = int(abs(path).max()) + 1
    return spread_points(path + reach, [2 * reach + 1] * 2)


BLURS = {
    "disc": lambda rng: Defocus(rng.uniform(2, 8)).kernel(),
    "Gaussian": lambda rng: Gaussian(rng.uniform(1, 3)).kernel(),
    "motion": lambda rng: Motion(rng.uniform(7, 25), rng.uniform(0, 180)).kernel(),
    "shake": shake,
}


def photograph(scene, kernel, noise, rng, white=255):
    """The sharp and the blurred picture. The frame lies inside the scene, so light comes in."""
    blurred = signal.fftconvolve(scene, kernel, "valid")
    top, left = ((side - 1) // 2 for side in kernel.shape)
    sharp = scene[top:, left:][: blurred.shape[0], : blurred.shape[1]]
    return sharp, np.round(blurred + rng.normal(0, noise, blurred.shape)).clip(0, white)


def case(name, kind, seed, gain=1):
    """The sharp picture, the blurred one and the kernel."""
    rng = np.random.default_rng([seed, *f"{name} {kind}".encode()])
    kernel = BLURS[kind](rng)
    return *photograph(gain * load(name)[:700, :700], kernel, rng.uniform(0.5, 3), rng), kernel


def psnr(estimate, sharp):
    return float(10 * np.log10(255**2 / np.mean((estimate - sharp) ** 2)))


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
