"""Two denoisers that adapt to each place in a picture, each led by a cleaner version of it."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from fastgrid._imaging.diamond import cell_counts, diamond_sum
from fastgrid._imaging.restore.spectra import Plane
from fastgrid._runtime.dispatch import Kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fastgrid._imaging.restore import shrink
else:
    shrink = Kernel("fastgrid._imaging.restore.shrink")

BLOCK = 8  # the side of the blocks in shrink.pyx
BAND = 128  # rows filtered at a time, which bounds the float64 temporaries
LEAST_VARIANCE = 1e-14  # keeps the gains defined, and is above float64's round-off at ±1

# These were chosen by a search on the tuning pictures of bench/quality.py.
WINDOW = 3  # the distance that the guided filter's diamond spans
FLATNESS = 2.0  # in noise variances: a window whose guide varies less is flattened


def shrink_blocks(noisy: Plane, pilot: Plane, noise: Plane, workers: int) -> Plane:
    """Keep the parts of each block where the pilot stands above the spectrum `noise`."""
    thresholds = np.maximum(_block_variances(noise), LEAST_VARIANCE)
    out = np.empty_like(noisy)
    shrink.shrink(noisy, pilot, thresholds, out, workers)
    return out


def _block_variances(power: Plane) -> NDArray[np.float64]:
    """The variance of each coefficient of a block, for noise with the given spectrum."""
    basis = fft.dct(np.eye(BLOCK), axis=0, norm="ortho")
    # A basis vector's power at frequency ω is the cosine series of its autocorrelation.
    series = np.array([np.correlate(row, row, "full")[BLOCK - 1 :] for row in basis])
    series[:, 1:] *= 2
    down, across = (_lag_cosines(side) for side in power.shape)
    covariance = np.linalg.multi_dot([down, power, across.T]) / power.size
    variances: NDArray[np.float64] = series @ covariance @ series.T
    return variances


def _lag_cosines(side: int) -> Plane:
    frequencies = np.linspace(0, np.pi, side, endpoint=False, dtype=np.float32)
    angles = np.arange(BLOCK, dtype=np.float32)[:, None] * frequencies
    np.cos(angles, out=angles)
    return angles


def guided_filter(noisy: Plane, guide: Plane, noise_variance: float, workers: int) -> Plane:
    """In each window fit `noisy` as slope·guide + offset, and average the fits over each pixel."""
    out = np.empty_like(noisy)
    halo = 2 * WINDOW
    for top in range(0, len(noisy), BAND):
        start = max(top - halo, 0)
        rows = slice(start, top + BAND + halo)
        band = _guided_band(noisy[rows], guide[rows], noise_variance, workers)
        out[top : top + BAND] = band[top - start :][:BAND]
    return out


def _guided_band(noisy: Plane, guide: Plane, noise_variance: float, workers: int) -> Plane:
    counts = cell_counts(noisy.shape, WINDOW, workers).astype(np.uint8)

    def mean(values: NDArray[np.floating]) -> NDArray[np.float64]:
        sums = diamond_sum(values, WINDOW, workers)
        sums /= counts
        return sums

    # The moments are float64, because a variance is a small difference of large terms.
    guide_mean, offset = mean(guide), mean(noisy)
    variance = mean(np.square(guide, dtype=np.float64))
    variance -= guide_mean**2
    variance += FLATNESS * noise_variance + LEAST_VARIANCE
    slope = mean(np.multiply(guide, noisy, dtype=np.float64))
    slope -= guide_mean * offset
    slope /= variance
    offset -= slope * guide_mean
    del guide_mean, variance
    return (mean(slope) * guide + mean(offset)).astype(np.float32)
