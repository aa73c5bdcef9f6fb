"""Estimate the kernel of camera shake from one grey patch.

No blur leaves an edge sharp, so a cartoon of the scene, with a few sharp edges and nothing between
them, shows what the blur did to those edges. Two steps take turns, as in Xu, Zheng and Jia (2013):

1. Given the kernel, find the cartoon, under a penalty on the number of its gradients.
2. Given the cartoon, fit the kernel that takes its strongest gradients to the picture's.

They converge only from near the answer, so they start on a reduced picture, where the kernel is
about a point, and go up a pyramid in steps of √2. After each turn paths.py tidies the kernel, and
fits its window to it, which is how its size is found. Gradients are scaled to a mean square of 1,
so that contrast plays no part.
"""

import math

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.find import paths
from fastgrid._imaging.find.patches import busiest
from fastgrid._imaging.restore.fourier import tukey
from fastgrid._imaging.restore.planes import Mask, Plane, Spectrum, power
from fastgrid._imaging.restore.torus import Torus

WIDEST = 128  # The kernel's window has at most this side, and at most a third of the picture's.
SIDE = 576  # of the part of each level that is used
COARSEST_SIDE = 30  # The pyramid starts from a picture of at least this side,
COARSEST_REDUCTION = 12  # and one that is reduced at most so many times.
LEVEL_RATIO = math.sqrt(2)
TINY = 1e-9  # keeps a divisor above 0

# The rest were chosen on the tuning pictures of bench/photographs.py and on half of Levin's.
TURNS = 7  # at each level
TAPER = 0.1  # the share of each side over which the picture's gradients fade out
FAINT = 0.2  # Weights below this share of a typical one are dropped from the kernel.
FINAL_FAINT = 0.15  # the same at full size
MARGIN = 2  # The window leaves the kernel so many pixels to grow into,
GROWTH = 0.05  # and this share of its width.

# Step 1. The penalty on a gradient of the cartoon falls over the turns of each level.
FIRST_PENALTY = 1.0
LAST_PENALTY = 0.2
FIRST_THRESHOLD = 60.0  # The splitting starts by keeping only gradients with a larger square.
STIFFENING = 2.2  # It then raises the weight of those against the data by this factor,
STIFFEST = 4.0  # until it has reached this.

# Step 2. The strongest gradients count as edges.
EDGE_COUNT = 0.6  # times the window's side times the picture's
MOST_EDGE_SHARE = 0.3  # of the pixels
# This share of the other gradients counts as explained. It holds a kernel where it is, so it is
# scaled down on the coarse levels.
WEAK_SHARE = 0.6
DOUBT_REACH = 0.15  # in sides of the window: how far a misfit casts doubt on the edges around it
DOUBT_POWER = 0.5  # An edge's weight falls as this power of the misfit's energy.
DIRECTIONS = 16  # sectors of the spectrum, whose power is evened out
BALANCE = 0.8  # how far it is evened out, from 0 to 1
RIDGE = 0.02  # the penalty on the kernel's squares, as a share of the mean curvature
FIT_STEPS = 20


def estimate(picture: Plane) -> Floats:
    widest = min(WIDEST, min(picture.shape) // 3)
    coarsest = min(min(picture.shape) / COARSEST_SIDE, COARSEST_REDUCTION)
    kernel = np.pad(np.ones((1, 1), np.float32), 3)
    for height in range(int(math.log(coarsest, LEVEL_RATIO)), -1, -1):
        zoom = LEVEL_RATIO**-height
        reduced = resized(picture, zoom)
        level = Level(reduced[busiest(reduced, SIDE)], zoom)
        faint = FAINT if height > 0 else FINAL_FAINT
        for penalty in np.geomspace(FIRST_PENALTY, LAST_PENALTY, TURNS).tolist():
            kernel = level.improved(kernel, penalty)
            kernel = paths.pruned(paths.despeckled(kernel), faint)
            margin = MARGIN + int(GROWTH * max(kernel.shape))
            kernel = paths.framed(kernel, margin, int(widest * zoom) + 2)
        if height > 0:
            # The spectrum is the same either way round, so in texture the turns may take either.
            kernel = min(kernel, kernel[::-1, ::-1], key=level.cost)
            kernel = paths.thinned(resized(kernel, LEVEL_RATIO))
            kernel = paths.framed(kernel, 1, int(widest * zoom * LEVEL_RATIO) + 2)
    return paths.framed(kernel, 0, widest).astype(np.float64)


class Level:
    """The picture at one level of the pyramid.

    It is rebuilt from gradients that fade out towards its border, so that it repeats with no seam.
    """

    def __init__(self, picture: Plane, zoom: float) -> None:
        self.torus = Torus(picture.shape, workers=1)
        self.pixel_count = picture.size
        self.weak_share = WEAK_SHARE * zoom**2
        down, across = self.torus.frequencies
        # The factor by which taking gradients multiplies the power at each frequency.
        self.laplacian = 4 * (np.sin(np.pi / 2 * down) ** 2 + np.sin(np.pi / 2 * across) ** 2)
        faded = _faded_gradients(picture, self.torus.shape)
        self.spectrum = self.torus.spectrum(gradients_adjoint(faded)) / self.laplacian
        self.pixels = self.torus.pixels(self.spectrum)
        self.gradient_spectra = self._spectra(gradients(self.pixels))
        self.direction_weights = self._direction_weights()

    def _spectra(self, slopes: Plane) -> Spectrum:
        return np.array([self.torus.spectrum(plane) for plane in slopes])

    def _direction_weights(self) -> Plane:
        """Weights that keep a scene's parallel lines from passing for a streak of the kernel."""
        angles = np.arctan2(*self.torus.frequencies)
        sectors = np.rint(angles * (DIRECTIONS / np.pi)).astype(np.intp) % DIRECTIONS
        totals = np.bincount(sectors.ravel(), power(self.gradient_spectra).sum(axis=0).ravel())
        means = totals / np.maximum(np.bincount(sectors.ravel()), 1) + TINY
        weights: Plane = ((means / means.mean()) ** -BALANCE).astype(np.float32)
        return weights[sectors]

    def improved(self, kernel: Plane, penalty: float) -> Plane:
        """The kernel after one turn of both steps."""
        transfer = self.torus.transfer(kernel)
        cartoon = self._cartoon(transfer, penalty)
        return self._fitted_kernel(kernel, transfer, gradients(cartoon))

    def cost(self, kernel: Plane) -> float:
        """What the best cartoon under a kernel leaves unexplained, and pays for its gradients."""
        transfer = self.torus.transfer(kernel)
        cartoon = self._cartoon(transfer, LAST_PENALTY)
        misfit = self.spectrum - transfer * self.torus.spectrum(cartoon)
        penalties = np.minimum(STIFFEST * _squared_lengths(gradients(cartoon)), LAST_PENALTY)
        return self.torus.dot(misfit, misfit) + float(penalties.sum())

    def _cartoon(self, transfer: Spectrum, penalty: float) -> Plane:
        """Step 1, by half-quadratic splitting: drop the weak gradients, and solve near the rest."""
        squared_transfer = power(transfer)
        data = transfer.conj() * self.spectrum
        cartoon = self.pixels
        stiffness = penalty / FIRST_THRESHOLD
        while stiffness < STIFFEST:
            slopes = gradients(cartoon)
            # Multiplying by a mask is the quick way to zero the rest, in this hot loop.
            slopes *= _squared_lengths(slopes) >= penalty / stiffness
            spectrum = data + stiffness * self.torus.spectrum(gradients_adjoint(slopes))
            inverse = 1 / (squared_transfer + stiffness * self.laplacian)
            cartoon = self.torus.pixels(spectrum * inverse)
            stiffness *= STIFFENING
        return cartoon

    def _fitted_kernel(self, kernel: Plane, transfer: Spectrum, slopes: Plane) -> Plane:
        """Step 2, as one step of Gauss and Newton's method, given the cartoon's gradients."""
        side = max(kernel.shape)
        is_edge = self._strongest(slopes, side)
        edges = slopes * is_edge
        explaining = edges + self.weak_share * (slopes - edges)
        misfit = self.gradient_spectra - transfer * self._spectra(explaining)

        # An edge's weight is the square of its trust. The curvature has two factors of the edges,
        # so each takes the trust once. The descent has one factor, which takes it twice.
        trust = self._trust(misfit, is_edge, side)
        edges *= trust
        curvature = power(self._spectra(edges)).sum(axis=0) * self.direction_weights
        edges *= trust
        descent = np.sum(self._spectra(edges).conj() * misfit, axis=0) * self.direction_weights

        target = self.torus.kernel(descent + curvature * transfer, kernel.shape)
        curvature += RIDGE * curvature.mean() + TINY
        lag_shape = [2 * length - 1 for length in kernel.shape]
        lags = self.torus.kernel(curvature.astype(np.complex64), lag_shape)
        return _nonnegative_solution(lags, target, kernel)

    def _strongest(self, slopes: Plane, side: int) -> Mask:
        strengths = _squared_lengths(slopes)
        count = EDGE_COUNT * side * math.sqrt(self.pixel_count)
        share = min(count / strengths.size, MOST_EDGE_SHARE)
        return strengths > np.quantile(strengths.ravel()[::7], 1 - share)

    def _trust(self, misfit: Spectrum, is_edge: Mask, side: int) -> Plane:
        """It is low where the cartoon explains the picture badly, as in thin lines and texture."""
        energy = _squared_lengths(np.array([self.torus.pixels(each) for each in misfit]))
        reach = max(DOUBT_REACH * side, 1.5)
        smoothing = 1 / (1 + reach**2 / 2 * self.laplacian)
        energy = abs(self.torus.filtered(energy, smoothing))
        usual = float(np.sum(energy * is_edge)) / max(int(is_edge.sum()), 1) + TINY
        trust: Plane = np.power(energy / usual + 0.1, -DOUBT_POWER / 2)
        return trust


def _nonnegative_solution(lags: Plane, target: Plane, start: Plane) -> Plane:
    """The k ≥ 0 that minimises ½kᵀ(lags * k) − kᵀtarget, by accelerated projected gradients."""
    torus = Torus(lags.shape, workers=1)
    gains = torus.transfer(lags).real.copy()
    step_length = 1 / gains.max()
    window = np.s_[: start.shape[0], : start.shape[1]]
    ahead = np.zeros(torus.shape, np.float32)  # the kernel, carried on by its momentum
    ahead[window] = start
    kernel = start
    for step in range(FIT_STEPS):
        descent = target - torus.filtered(ahead, gains)[window]
        previous = kernel
        kernel = np.maximum(ahead[window] + step_length * descent, 0)
        ahead[window] = kernel + step / (step + 3) * (kernel - previous)
    return kernel if kernel.any() else start


def _faded_gradients(picture: Plane, shape: tuple[int, int]) -> Plane:
    """The picture's gradients on a larger canvas, faded out and scaled to a mean square of 1."""
    rows, cols = np.subtract(picture.shape, 1)
    fade = np.outer(tukey(rows, TAPER), tukey(cols, TAPER))
    slopes = np.zeros((2, *shape), np.float32)
    slopes[0, :rows, :cols] = np.diff(picture[:, :-1], axis=0) * fade
    slopes[1, :rows, :cols] = np.diff(picture[:-1], axis=1) * fade
    rms = math.sqrt(np.sum(slopes**2) / picture.size)
    if rms > 0:
        slopes /= rms
    return slopes


def gradients(pixels: Plane) -> Plane:
    """The differences down and across. They wrap round as a Torus does, with a change of sign."""
    slopes = np.empty((2, *pixels.shape), np.float32)
    np.subtract(pixels[1:], pixels[:-1], out=slopes[0, :-1])
    np.subtract(pixels[:, 1:], pixels[:, :-1], out=slopes[1, :, :-1])
    slopes[0, -1] = -pixels[0] - pixels[-1]
    slopes[1, :, -1] = pixels[:, 0] - pixels[:, -1]
    return slopes


def gradients_adjoint(slopes: Plane) -> Plane:
    """The adjoint of `gradients`, which is minus the divergence."""
    down, across = slopes
    pixels: Plane = -down - across
    pixels[1:] += down[:-1]
    pixels[0] -= down[-1]
    pixels[:, 1:] += across[:, :-1]
    pixels[:, 0] += across[:, -1]
    return pixels


def _squared_lengths(slopes: Plane) -> Plane:
    squares: Plane = np.einsum("kij,kij->ij", slopes, slopes)
    return squares


def resized(pixels: Plane, zoom: float) -> Plane:
    """Resample about the centre, with a tent filter as wide as the coarser of the two grids."""
    transposed = _resized_rows(pixels, zoom).T.copy()
    return _resized_rows(transposed, zoom).T.copy()


def _resized_rows(pixels: Plane, zoom: float) -> Plane:
    count = int(len(pixels) * zoom)
    reach = max(1 / zoom, 1)
    centres = (np.arange(count) - (count - 1) / 2) / zoom + (len(pixels) - 1) / 2
    first_taps = np.ceil(centres - reach).astype(np.intp)
    taps = first_taps[:, None] + np.arange(math.ceil(2 * reach))
    weights = np.maximum(1 - abs(taps - centres[:, None]) / reach, 0).astype(np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    rows: Plane = np.einsum("it,itj->ij", weights, pixels.take(taps, axis=0, mode="clip"))
    return rows
