"""Two denoisers that adapt to each place in a picture, each led by a cleaner version of it."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import fft

from fastgrid._imaging.restore.fourier import Plane, frequencies, multiplicities
from fastgrid._runtime.dispatch import Kernel
from fastgrid._validation import Floats

if TYPE_CHECKING:
    from fastgrid._imaging.restore import local, shrink
else:
    local = Kernel("fastgrid._imaging.restore.local")
    shrink = Kernel("fastgrid._imaging.restore.shrink")

BLOCK = 8  # the side of the blocks in shrink.pyx
LEAST_VARIANCE = 1e-14  # keeps the gains defined: its square is within float32's range
FLATNESS = 2.0  # in noise variances: a window whose guide varies less is flattened


def block_variances(power: Plane, shape: tuple[int, ...]) -> Floats:
    """The variance of each cosine coefficient of a block, for noise with the given spectrum."""
    basis = fft.dct(np.eye(BLOCK), axis=0, norm="ortho", workers=1)
    # A basis vector's power at frequency ω is the cosine series of its autocorrelation.
    series = np.array([np.correlate(row, row, "full")[BLOCK - 1 :] for row in basis])
    series[:, 1:] *= 2
    down, across = (
        np.einsum("kl,lw->kw", series, np.cos(np.pi * np.outer(range(BLOCK), each))).astype(
            np.float32
        )
        for each in frequencies(shape)
    )
    rows = np.einsum("lw,vw->lv", across * multiplicities(shape[1]), power)
    variances: Floats = np.einsum("kv,lv->kl", down, rows, dtype=float) / (shape[0] * shape[1])
    return np.maximum(variances, LEAST_VARIANCE)


def shrink_blocks(noisy: Plane, pilot: Plane, thresholds: Floats, workers: int) -> Plane:
    """Keep the parts of each block where the pilot's power stands above the thresholds."""
    out = np.empty_like(noisy)
    shrink.shrink(noisy, pilot, thresholds, out, workers)
    return out


def guided_filter(noisy: Plane, guide: Plane, noise_variance: float) -> Plane:
    out = np.empty_like(noisy)
    local.guided_filter(noisy, guide, FLATNESS * noise_variance + LEAST_VARIANCE, out)
    return out
