"""Undo the diamond blur on a rounded or noisy picture.

Let A be the blur and b the blurred picture. If the picture were mirrored at its border, A would
be diagonal in the cosine basis, with transfer function S. The true A differs only near the
border, so S gives a first guess and a preconditioner, and conjugate gradients do the rest.

1. Fit the spectra P of the sharp picture and N of the noise (spectra.py), and let R = N / P.
2. Solve for the x that minimises |Ax − b|² + (x − z)ᵀR(x − z). With z = 0 this is Wiener's
   estimate, the best linear one. It treats edges and flat areas alike, so it rings and is grainy.
3. Denoise x by rules that adapt to each place (denoise.py). The result is the next z: going back
   to step 2 returns whatever the data show was wrongly removed.
4. Take the lowest frequencies from Wiener's estimate, since no small window can judge them.

Most of it runs in float32 on a picture scaled to ±1, which halves the time and the memory.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from fastgrid._imaging.diamond import cell_counts, diamond_sum, quadrant
from fastgrid._imaging.restore.denoise import guided_filter, shrink_blocks
from fastgrid._imaging.restore.spectra import Plane, fit_spectra


class Round(NamedTuple):
    stiffness: float  # multiplies R
    threshold: float  # of the shrinkage, in noise variances
    trust: float  # frequencies with a higher ratio of signal to noise bypass the shrinkage


# These were chosen by a search on the tuning pictures of bench/quality.py.
# The first threshold is high because the noisy picture has to be its own pilot.
ROUNDS = (Round(1.0, 5.0, 50.0), Round(0.4, 0.8, 50.0), Round(0.8, 0.22, 1e4))
GUIDED_SHARE = 0.4  # of each round's result; the two denoisers err in different ways
LOW_BAND = 0.22  # the width of step 4's Gaussian, as a share of Nyquist's frequency
DAMPING = 0.0075  # of the preconditioner, over the diamond's width
TOLERANCE = 0.001  # of conjugate gradients, as a share of the noise power
FIRST_STEPS = 40  # at most; only data far cleaner than 8 bits need them all
LATER_STEPS = 3

# R past this shuts a frequency out just as well, and float32 must hold its products.
MAX_RATIO = 1e4


def restore_plane(
    blurred: NDArray[np.float64], distance: int, noise: float | None, workers: int
) -> NDArray[np.float64]:
    """Estimate the sharp picture behind one finite plane."""
    low, high = float(blurred.min()), float(blurred.max())
    # A diamond that covers the picture from every cell leaves only the mean to recover.
    only_mean = distance >= sum(blurred.shape) - 2
    # Without a blur, nothing but the caller's word tells noise from detail.
    if low == high or only_mean or (distance == 0 and not noise):
        return blurred.copy()

    # Dividing first keeps the mean finite for values near the ends of float64's range.
    peak = max(-low, high)
    mean = float(np.mean(blurred / peak))
    spread = max(high / peak - mean, mean - low / peak)
    scaled = ((blurred / peak - mean) / spread).astype(np.float32)
    noise = min(float(noise or 0) / peak / spread, MAX_RATIO)
    sharp = _restore_scaled(scaled, distance, noise, workers).astype(np.float64)
    sharp *= spread
    sharp += mean
    sharp *= peak
    return sharp


def _restore_scaled(blurred: Plane, distance: int, noise: float, workers: int) -> Plane:
    problem = _Problem(blurred, distance, noise, workers)
    wiener = problem.wiener_guess()
    problem.refine(wiener, 0.0, ROUNDS[0].stiffness, FIRST_STEPS)
    clean = _denoise(problem, wiener, wiener, wiener, ROUNDS[0])
    for settings in ROUNDS[1:]:
        estimate = clean.copy()
        problem.refine(estimate, clean, settings.stiffness, LATER_STEPS)
        clean = _denoise(problem, estimate, clean, wiener, settings)

    down, across = (np.linspace(0, 1, side, False, dtype=np.float32) for side in blurred.shape)
    low_band = np.exp(-((down[:, None] / LOW_BAND) ** 2)) * np.exp(-((across / LOW_BAND) ** 2))
    return problem.to_pixels(clean + low_band * (wiener - clean))


def _denoise(
    problem: "_Problem", estimate: Plane, pilot: Plane, wiener: Plane, settings: Round
) -> Plane:
    """Step 3. The pictures, and the result, are cosine coefficients."""
    noise = problem.passed_noise(settings.stiffness)
    # Small blocks cannot tell faint, broad detail from noise, though the whole picture can.
    trusted = problem.to_pixels(wiener * problem.trusted_share(settings.trust))
    noisy = problem.to_pixels(estimate)
    shrunk = trusted + shrink_blocks(
        noisy - trusted,
        problem.to_pixels(pilot) - trusted,
        settings.threshold * noise,
        problem.workers,
    )
    guided = guided_filter(noisy, shrunk, float(noise.mean()), problem.workers)
    return problem.to_cosines(shrunk + GUIDED_SHARE * (guided - shrunk))


class _Problem:
    """The least-squares problem of step 2. Its unknowns are cosine coefficients."""

    def __init__(self, blurred: Plane, distance: int, noise: float, workers: int) -> None:
        self.blurred, self.distance, self.workers = blurred, distance, workers
        self.transfer = _transfer(blurred.shape, distance, workers)
        signal, self.noise = fit_spectra(blurred, self.transfer, distance, noise, workers)
        self.ratio = self.noise / np.maximum(signal, self.noise / MAX_RATIO)
        self.counts = cell_counts(blurred.shape, distance, workers).astype(np.float32)

    def to_cosines(self, pixels: Plane) -> Plane:
        cosines: Plane = fft.dctn(pixels, norm="ortho", workers=self.workers)
        return cosines

    def to_pixels(self, cosines: Plane) -> Plane:
        pixels: Plane = fft.idctn(cosines, norm="ortho", workers=self.workers)
        return pixels

    def trusted_share(self, trust: float) -> Plane:
        """Near 1 where the blurred signal's power is over `trust` times the noise's, else 0."""
        power = self.transfer**2
        share: Plane = power / (power + trust * self.ratio)
        return share

    def passed_noise(self, stiffness: float) -> Plane:
        """The spectrum of the noise in a solution."""
        return self.noise * self._gain(stiffness) ** 2

    def wiener_guess(self) -> Plane:
        """The solution for z = 0, if A were S."""
        guess = self.to_cosines(self.blurred) * self._gain(1.0)
        # When the diamond is about as large as the picture, S can be so far off that 0 is better.
        misfit = self.blurred - self._blur(guess)
        if _dot(misfit, misfit) > _dot(self.blurred, self.blurred):
            guess.fill(0)
        return guess

    def refine(self, estimate: Plane, centre: Plane | float, stiffness: float, steps: int) -> None:
        """Move `estimate` towards the solution for z = `centre`, by conjugate gradients."""
        ratio = stiffness * self.ratio
        # Where S vanishes A does not, quite: undamped, the first steps would overshoot there.
        diagonal = self.transfer**2 + ratio + DAMPING / (2 * self.distance + 1)
        tolerance = TOLERANCE * float(self.noise.sum())
        residual = self._adjoint(self.blurred - self._blur(estimate))
        residual -= ratio * (estimate - centre)
        direction, scratch = np.zeros_like(estimate), np.empty_like(estimate)
        previous = 1.0
        for _ in range(steps):
            np.divide(residual, diagonal, out=scratch)
            progress = _dot(residual, scratch)
            if progress < tolerance:
                break
            direction *= progress / previous
            direction += scratch
            change = self._adjoint(self._blur(direction))
            change += np.multiply(ratio, direction, out=scratch)
            length = progress / _dot(direction, change)
            estimate += np.multiply(length, direction, out=scratch)
            residual -= np.multiply(length, change, out=scratch)
            del change  # before the next step's transforms, where memory peaks
            previous = progress

    def _gain(self, stiffness: float) -> Plane:
        gain: Plane = self.transfer / (self.transfer**2 + stiffness * self.ratio)
        return gain

    def _blur(self, cosines: Plane) -> Plane:
        sums = diamond_sum(self.to_pixels(cosines), self.distance, self.workers)
        means: Plane = np.divide(sums, self.counts, dtype=np.float32)
        return means

    def _adjoint(self, pixels: Plane) -> Plane:
        """Aᵀ, which overwrites its argument."""
        pixels /= self.counts
        pixels[...] = diamond_sum(pixels, self.distance, self.workers)
        cosines: Plane = fft.dctn(pixels, norm="ortho", overwrite_x=True, workers=self.workers)
        return cosines


def _transfer(shape: tuple[int, ...], distance: int, workers: int) -> Plane:
    """S: the diamond is even, so its spectrum is the DCT-I of one quadrant."""
    rows, cols = shape
    diamond = quadrant(shape, distance).astype(np.float32)
    sums: Plane = fft.dctn(diamond, type=1, s=(rows + 1, cols + 1), workers=workers)
    return np.asarray(sums[:rows, :cols] / sums[0, 0])


def _dot(a: Plane, b: Plane) -> float:
    """Summed without BLAS, whose threads would compete with ours."""
    return float(np.einsum("ij,ij->i", a, b).sum(dtype=np.float64))
