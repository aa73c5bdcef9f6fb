"""A generated scene, and photographs of it."""

from functools import cache

import numpy as np
from scipy import signal

from fastgrid._imaging.psf import spread_points

FRAME = np.s_[32:-32, 32:-32]


@cache
def scene(side=320):
    """Dead leaves: discs of all sizes, which have the spectrum and the edges of a photograph."""
    rng, picture = np.random.default_rng(5), np.full((side, side), 128.0)
    rows, cols = np.ogrid[:side, :side]
    for radius in np.sort(2.5 / rng.uniform(0.002, 1, 2500) ** 0.5)[::-1]:
        row, col = rng.uniform(0, side, 2)
        picture[(rows - row) ** 2 + (cols - col) ** 2 < radius**2] = rng.uniform(20, 235)
    return picture


def photograph(psf, noise=1.0, gain=1.0):
    kernel = psf.kernel() if hasattr(psf, "kernel") else psf / psf.sum()
    blurred = signal.fftconvolve(gain * scene(), kernel, "same")[FRAME]
    return np.round(blurred + np.random.default_rng(6).normal(0, noise, blurred.shape))


def psnr(picture, gain=1.0, part=np.s_[:, :]):
    return -10 * np.log10(np.mean((picture / gain - scene()[FRAME])[part] ** 2) / 255**2)


def shake(size=17):
    """A hook, which no disc or line resembles, and which differs when it is turned round."""
    time = np.linspace(0, 1, 500) ** 1.5
    path = np.array([np.sin(4.5 * time) * time, time])
    path = (path - path.min(axis=1, keepdims=True)) / np.ptp(path, axis=1, keepdims=True)
    return spread_points(path * (size - 1), [size, size])
