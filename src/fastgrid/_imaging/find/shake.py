"""Estimate the kernel of camera shake from one grey patch.

No blur leaves an edge sharp, so a cartoon of the scene, with a few sharp edges and nothing between
them, shows what the blur did to those edges. Two steps take turns, as in Xu, Zheng and Jia (2013):

1. Given the kernel, find the cartoon, under a penalty on the number of its gradients.
2. Given the cartoon, fit the kernel that takes its strongest gradients to the picture's.

They converge only from near the answer, so they start on a reduced picture, where the kernel is
about a point, and go up in steps of √2. The kernel's window follows its support, and so finds its
size. Gradients are scaled to a mean square of 1, so that contrast plays no part.
"""

import math
from typing import Any

import numpy as np
from scipy import ndimage

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.find.patches import busiest
from fastgrid._imaging.restore.fourier import Plane, Waves, power
from fastgrid._imaging.restore.spectra import tukey
from fastgrid._imaging.restore.torus import Torus

WIDEST = 128  # window, in pixels; it is also at most a third of the picture
SIDE = 576  # of the part of each scale that is used
LEAST_SIDE = 30  # of the coarsest picture
COARSEST = 12  # reduction
STEP = math.sqrt(2)

# These were chosen on the tuning pictures of bench/photographs.py and on half of Levin's.
TURNS = 7  # at each scale
FIRST_PENALTY, LAST_PENALTY = 1.0, 0.2  # on a gradient of the cartoon, over one scale's turns
STEEPEST = 60.0  # square of a gradient, where the cartoon's threshold starts
STIFFEST = 4.0  # weight of the thresholded gradients against the data, where it ends
STIFFENING = 2.2
TAPER = 0.1  # the share of each side that fades out
EDGES = 0.6  # gradients that are fitted, over the window's width times the picture's
# The share of the other gradients that counts as explained. It holds a kernel in place, so it is
# small on the coarse scales.
WEAK_EDGES = 0.6
MISFIT_REACH = 0.15  # in widths of the window: how far a misfit casts doubt on the edges around it
MISFIT_POWER = 0.5
DIRECTIONS = 16
BALANCE = 0.8  # how far the scene's main directions are evened out, from 0 to 1
RIDGE = 0.02
FIT_STEPS = 20
FAINT, LAST_FAINT = 0.2, 0.15  # of a typical weight of the kernel; the second, at full size
HAZE = 3.0  # times the window's median, under which weights are noise
ISLAND = 0.05  # of the largest island's mass
MARGIN, GROWTH = 2, 0.05  # room around the support: pixels, and a share of its width
SMOOTHEST, ROUGHEST = 1.0, 1.4  # of ‖∇k‖² / ‖k‖², which is about that for a thin line


def estimate(picture: Plane) -> Floats:
    widest = min(WIDEST, min(picture.shape) // 3)
    coarsest = min(min(picture.shape) / LEAST_SIDE, COARSEST)
    kernel = np.pad(np.ones((1, 1), np.float32), 3)
    for level in range(int(math.log(coarsest, STEP)), -1, -1):
        zoom = STEP**-level
        reduced = resized(picture, zoom)
        scale = Scale(reduced[busiest(reduced, SIDE)], zoom)
        for penalty in np.geomspace(FIRST_PENALTY, LAST_PENALTY, TURNS).tolist():
            kernel = pruned(despeckled(scale.turn(kernel, penalty)), FAINT if level else LAST_FAINT)
            margin = MARGIN + int(GROWTH * max(kernel.shape))
            kernel = framed(kernel, margin, int(widest * zoom) + 2)
        if level:
            # The spectrum is the same either way round, so in texture the turns may take either.
            kernel = min(kernel, kernel[::-1, ::-1], key=scale.cost)
            kernel = framed(thinned(resized(kernel, STEP)), 1, int(widest * zoom * STEP) + 2)
    return framed(kernel, 0, widest).astype(np.float64)


class Scale:
    """The picture at one scale. Its gradients fade out to the border, so that it repeats."""

    def __init__(self, picture: Plane, zoom: float) -> None:
        self.torus = torus = Torus(list(picture.shape), 1)
        rows, cols = np.subtract(picture.shape, 1)
        slopes = np.zeros((2, *torus.shape), np.float32)
        slopes[0, :rows, :cols] = np.diff(picture[:, :-1], axis=0)
        slopes[1, :rows, :cols] = np.diff(picture[:-1], axis=1)
        slopes[:, :rows, :cols] *= np.outer(tukey(rows, TAPER), tukey(cols, TAPER))
        slopes /= math.sqrt(np.sum(slopes**2) / picture.size) or 1
        self.size, self.weak_share = picture.size, WEAK_EDGES * zoom**2
        # The power that taking gradients gives each wave.
        self.roughness: Any = 4 * sum(
            np.sin(np.pi / 2 * each) ** 2 for each in (torus.down, torus.across)
        )
        self.waves = torus.waves(divergence(slopes)) / self.roughness
        self.pixels = torus.pixels(self.waves)
        self.slopes = self._waves(gradients(self.pixels))
        self.balance = self._balance()

    def _waves(self, slopes: Plane) -> Waves:
        return np.array([self.torus.waves(each) for each in slopes])

    def _balance(self) -> Plane:
        """Weights that keep a scene's parallel lines from passing for a streak of the kernel."""
        angles = np.arctan2(self.torus.down, self.torus.across)
        sectors = np.rint(angles * (DIRECTIONS / np.pi)).astype(np.intp) % DIRECTIONS
        totals = np.bincount(sectors.ravel(), power(self.slopes).sum(axis=0).ravel())
        means = totals / np.maximum(np.bincount(sectors.ravel()), 1) + 1e-9
        weights: Plane = ((means / means.mean()) ** -BALANCE).astype(np.float32)[sectors]
        return weights

    def turn(self, kernel: Plane, penalty: float) -> Plane:
        transfer = self.torus.transfer(kernel)
        return self._fit(kernel, transfer, gradients(self._cartoon(transfer, penalty)))

    def cost(self, kernel: Plane) -> float:
        """What the best cartoon under a kernel leaves unexplained, and pays for its gradients."""
        transfer = self.torus.transfer(kernel)
        cartoon = self._cartoon(transfer, LAST_PENALTY)
        misfit = self.waves - transfer * self.torus.waves(cartoon)
        prices = np.minimum(STIFFEST * squares(gradients(cartoon)), LAST_PENALTY)
        return self.torus.dot(misfit, misfit) + float(prices.sum())

    def _cartoon(self, transfer: Waves, penalty: float) -> Plane:
        """By half-quadratic splitting: drop the weak gradients, and solve near the rest."""
        squared, data = power(transfer), transfer.conj() * self.waves
        cartoon, stiffness = self.pixels, penalty / STEEPEST
        while stiffness < STIFFEST:
            slopes = gradients(cartoon)
            slopes *= squares(slopes) >= penalty / stiffness
            waves = data + stiffness * self.torus.waves(divergence(slopes))
            cartoon = self.torus.pixels(waves * (1 / (squared + stiffness * self.roughness)))
            stiffness *= STIFFENING
        return cartoon

    def _fit(self, kernel: Plane, transfer: Waves, slopes: Plane) -> Plane:
        """A Gauss–Newton step. An edge counts less where the cartoon explains the picture badly,
        as it does among thin lines and in texture."""
        torus, width = self.torus, max(kernel.shape)
        strengths = squares(slopes)
        share = min(EDGES * width * math.sqrt(self.size) / strengths.size, 0.3)
        is_edge = strengths > np.quantile(strengths.ravel()[::7], 1 - share)
        edges = slopes * is_edge
        misfit = self.slopes - transfer * self._waves(edges + self.weak_share * (slopes - edges))

        energy = squares(np.array([torus.pixels(each) for each in misfit]))
        spread = max(MISFIT_REACH * width, 1.5) ** 2
        energy = abs(torus.filtered(energy, 1 / (1 + spread / 2 * self.roughness)))
        usual = float(np.sum(energy * is_edge)) / max(int(is_edge.sum()), 1) + 1e-9
        trust = (energy / usual + 0.1) ** (-MISFIT_POWER / 2)

        edges *= trust
        curvature = power(self._waves(edges)).sum(axis=0) * self.balance
        edges *= trust
        slope = np.sum(self._waves(edges).conj() * misfit, axis=0) * self.balance
        target = torus.window(slope + curvature * transfer, kernel.shape)
        curvature += RIDGE * curvature.mean() + 1e-9
        lags = torus.window(curvature.astype(np.complex64), [2 * side - 1 for side in kernel.shape])
        return nonnegative_solution(lags, target, kernel)


def nonnegative_solution(lags: Plane, target: Plane, start: Plane) -> Plane:
    """The k ≥ 0 that minimises ½kᵀ(lags * k) − kᵀtarget, by accelerated projected gradients."""
    torus = Torus(list(lags.shape), 1)
    gains = torus.transfer(lags).real.copy()
    length = 1 / gains.max()
    canvas = np.zeros(torus.shape, np.float32)
    window = np.s_[: start.shape[0], : start.shape[1]]
    kernel = canvas[window] = start
    for step in range(FIT_STEPS):
        slope = target - torus.filtered(canvas, gains)[window]
        earlier, kernel = kernel, np.maximum(canvas[window] + length * slope, 0)
        canvas[window] = kernel + step / (step + 3) * (kernel - earlier)
    return kernel if kernel.any() else start


def gradients(pixels: Plane) -> Plane:
    """Down and across, on a torus."""
    slopes = np.empty((2, *pixels.shape), np.float32)
    np.subtract(pixels[1:], pixels[:-1], out=slopes[0, :-1])
    np.subtract(pixels[:, 1:], pixels[:, :-1], out=slopes[1, :, :-1])
    slopes[0, -1] = -pixels[0] - pixels[-1]
    slopes[1, :, -1] = pixels[:, 0] - pixels[:, -1]
    return slopes


def divergence(slopes: Plane) -> Plane:
    """The adjoint of `gradients`."""
    down, across = slopes
    pixels: Plane = -down - across
    pixels[1:] += down[:-1]
    pixels[0] -= down[-1]
    pixels[:, 1:] += across[:, :-1]
    pixels[:, 0] += across[:, -1]
    return pixels


def squares(slopes: Plane) -> Plane:
    total: Plane = np.einsum("kij,kij->ij", slopes, slopes)
    return total


def resized(pixels: Plane, zoom: float) -> Plane:
    """About the centre, with a tent filter as wide as the coarser of the two grids."""
    reach = max(1 / zoom, 1)
    for _ in range(2):
        count = int(len(pixels) * zoom)
        centres = (np.arange(count) - (count - 1) / 2) / zoom + (len(pixels) - 1) / 2
        rows = np.ceil(centres - reach).astype(np.intp)[:, None] + np.arange(math.ceil(2 * reach))
        weights = np.maximum(1 - abs(rows - centres[:, None]) / reach, 0).astype(np.float32)
        weights /= weights.sum(axis=1, keepdims=True)
        pixels = np.einsum("it,itj->ij", weights, pixels.take(rows, axis=0, mode="clip")).T.copy()
    return pixels


def pruned(kernel: Plane, faint: float) -> Plane:
    """Without its faint haze and its small islands. A path's fast stretches are faint too, so they
    are judged after smoothing, and against a typical weight rather than the peak."""
    smooth = ndimage.convolve(kernel, np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="constant")
    typical = np.exp(np.average(np.log(smooth + 1e-12), weights=smooth))
    haze = min(HAZE * np.median(smooth), smooth.max() / 2)
    islands, _ = ndimage.label(smooth > max(faint * typical, haze), np.ones((3, 3)))
    masses = np.bincount(islands.ravel(), kernel.ravel())
    masses[0] = 0
    kept: Plane = kernel * (masses > ISLAND * masses.max())[islands]
    return kept


def thinned(kernel: Plane) -> Plane:
    """Undo the smear of enlarging a kernel: the path of a shake is thin at every scale."""
    for _ in range(6):
        bends, roughness = _bends(kernel)
        if roughness >= SMOOTHEST:
            break
        step = min(0.15, 0.53 - roughness / SMOOTHEST / 2)
        kernel = np.maximum(kernel + step / roughness * bends, 0)
    return kernel


def despeckled(kernel: Plane) -> Plane:
    """Noise breaks a path into dots, which the next cartoon would confirm."""
    for _ in range(6):
        bends, roughness = _bends(kernel)
        points = np.count_nonzero(kernel > 0.2 * kernel.max())  # A lone one has a roughness of 4.
        if roughness <= ROUGHEST + 4 / points:
            break
        kernel = kernel - 0.05 * bends
    return kernel


def _bends(kernel: Plane) -> tuple[Plane, float]:
    bends = -ndimage.laplace(kernel, mode="constant")
    return bends, float(np.sum(bends * kernel) / np.sum(kernel**2))


def framed(kernel: Plane, margin: int, widest: int) -> Plane:
    """The support with a margin, in a window of odd sides, and with a sum of 1."""
    for _ in range(2):
        rows = np.flatnonzero(kernel.any(axis=1))
        count = rows[-1] + 1 - rows[0]
        kernel = np.pad(kernel[rows[0] : rows[-1] + 1], [(margin, margin + 1 - count % 2), (0, 0)])
        side = min(len(kernel), widest | 1)
        top = np.convolve(kernel.sum(axis=1), np.ones(side), "valid").argmax()
        kernel = kernel[top : top + side].T
    return np.ascontiguousarray(kernel / kernel.sum())
