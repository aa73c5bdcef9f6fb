"""The least-squares problem of a blur: minimise |Ax − y|² + (x − z)ᵀR(x − z).

The picture lies on a larger, periodic canvas, where a blur is a product with its transfer function
S. The blurred values are known only on the picture: the margin, which holds the scene beyond the
frame, is as unknown as a missing pixel. For a whole y the best x is a filter of it, and leaves
(y − Sz)ᵀW(y − Sz), with W = R / (S² + R). So conjugate gradients need only find the unknown part of
y, which takes far fewer steps than finding x would.

`blur` ends the scene at the frame, and takes the mean of what is inside. That is no product, so
where it explains the picture's border as well, the same steps go on x instead.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._imaging.restore.flaws import Prepared
from fastgrid._imaging.restore.fourier import (
    Plane,
    Waves,
    fast_side,
    to_pixels,
    to_waves,
    transfer_of,
)
from fastgrid._imaging.restore.spectra import Periodogram
from fastgrid._validation import Floats

Ends = tuple[bool, ...]  # whether the scene may end at the top, bottom, left and right

# These were chosen on the tuning pictures of bench/photographs.py.
MARGIN = 12  # beyond the kernel's width, over which one edge of the picture blends into the other
TOLERANCE = 0.002  # Steps end when they gain less than this share of the noise's energy.
DAMPING = 0.0075  # of the preconditioner for x, over the kernel's width
LEEWAY = 6.0  # times what chance would give an open border; steps on x stop short of the least
OUTLIER = 7.0  # deviations of the noise
MAX_STEPS = 400  # only data far cleaner than 8 bits come near it

# R past this shuts a frequency out just as well, and float32 must hold its products.
MAX_RATIO = 1e4


class Canvas:
    def __init__(self, picture: Prepared, kernel: Floats, noise: float) -> None:
        self.kernel, self.floor = kernel, noise
        sides = picture.pixels.shape
        self.frame = slice(sides[0]), slice(sides[1])
        self.shape = tuple(
            fast_side(side + width + MARGIN) if side > 1 else 1
            for side, width in zip(sides, kernel.shape, strict=True)
        )
        self.transfer: Any = transfer_of(kernel, self.shape).astype(np.complex64)
        self.squared: Any = self.transfer.real**2 + self.transfer.imag**2
        self.blurred = _extended(picture.pixels, self.shape)
        self.waves = to_waves(self.blurred)
        self.unknown = np.ones(self.shape, np.float32)
        self.unknown[self.frame] = picture.missing | picture.clipped
        self.clipped = picture.clipped if picture.clipped.any() else None
        self.ceiling = picture.pixels.max()
        self.scene: Plane | None = None  # 1 where there is one, if it ends
        self.fit()

    def fit(self) -> None:
        fit = Periodogram([self.blurred[self.frame]]).fit(self.kernel, self.floor)
        signal, self.noise = fit.spectra(self.shape, self.floor)
        self.ratio: Any = self.noise / np.maximum(signal, self.noise / MAX_RATIO)
        self.variance = float(self.noise.mean())

    def solve(self, centre: Waves | None, stiffness: float) -> Waves:
        """x for z = `centre`. The unknown part of y starts from where the last solve left it."""
        ratio = stiffness * self.ratio
        if self.scene is not None and centre is not None:
            return self._solve_for_x(centre.copy(), centre, ratio, self.scene)
        inverse = 1 / (self.squared + ratio)
        weights, explained = ratio * inverse, 0 if centre is None else self.transfer * centre

        def weighted(waves: Waves) -> Plane:
            waves *= weights
            pixels = to_pixels(waves, self.shape)
            pixels *= self.unknown
            return pixels

        residual = weighted(explained - self.waves)
        self._descend(self.blurred, residual, lambda step: weighted(to_waves(step)), _dot)
        if self.clipped is not None:  # A clipped pixel was no darker than it shows.
            darker = self.clipped & (self.blurred[self.frame] < self.ceiling)
            self.blurred[self.frame][darker], self.unknown[self.frame][darker] = self.ceiling, 0
        self.waves = to_waves(self.blurred)
        step: Waves = (self.waves - explained) * (self.transfer.conj() * inverse)
        return step if centre is None else centre + step

    def drop_outliers(self, estimate: Waves) -> bool:
        """Take lone pixels that an estimate cannot explain for missing. Return whether any were."""
        misfit = abs(to_pixels(self.waves - self.transfer * estimate, self.shape))
        rows, cols = np.nonzero(misfit[self.frame] > OUTLIER * self.variance**0.5)
        steps = np.delete(np.indices((5, 5)).reshape(2, -1) - 2, 12, axis=1)[..., None]
        around = misfit[(rows + steps[0]) % self.shape[0], (cols + steps[1]) % self.shape[1]]
        lone = misfit[rows, cols] > np.maximum(1.5 * around.max(axis=0), 6 * around.mean(axis=0))
        self.unknown[rows[lone], cols[lone]] = 1
        return bool(lone.any())

    def try_ends(self, ends: Ends, wiener: Waves, stiffness: float) -> Waves:
        """Wiener's estimate for a scene that ends, if that is as likely; else the one given."""
        scene, ratio = np.ones(self.shape, np.float32), stiffness * self.ratio
        for lines, span, (before, after) in zip(
            (scene, scene.T), self.frame, (ends[:2], ends[2:]), strict=True
        ):
            middle = (span.stop + len(lines)) // 2
            lines[span.stop : middle] *= not after
            lines[middle:] *= not before
        inverse = 1 / (self.squared + ratio)
        open_cost = self._wave_dot(self.waves, self.waves * (ratio * inverse))
        pixels = self.blurred[self.frame]
        mirrored = to_waves(_extended(pixels, self.shape, mirror=True))
        start = mirrored * (self.transfer.conj() / (self.squared + ratio + self._damping))
        estimate = self._solve_for_x(start, 0 * start, ratio, scene)
        misfit = self._misfit(estimate, scene, self.blurred)
        cost = _dot(misfit, misfit) + self._wave_dot(estimate, ratio * estimate)
        # An open border has more unknowns, and each that the data settle saves a noise's worth.
        freedom = np.dot(pixels.shape, self.kernel.shape[::-1]) * float(
            (self.squared * inverse).mean()
        )
        if cost > open_cost + LEEWAY * freedom * self.variance:
            return wiener
        self.scene = scene
        return estimate

    @property
    def _damping(self) -> float:
        """Where S vanishes A does not, quite: undamped, the first steps would overshoot there."""
        return DAMPING / int(max(self.kernel.shape))

    def _misfit(self, estimate: Waves, scene: Plane, blurred: Plane | float) -> Plane:
        """y − Ax, on the known pixels."""
        sums = to_pixels(
            self.transfer * to_waves(to_pixels(estimate.copy(), self.shape) * scene), self.shape
        )
        misfit: Plane = (blurred - sums * self.shares) * (1 - self.unknown)
        return misfit

    def _solve_for_x(self, estimate: Waves, centre: Waves, ratio: Plane, scene: Plane) -> Waves:
        self.shares: Any = 1 / np.maximum(
            to_pixels(self.transfer * to_waves(scene), self.shape), 1e-3
        )

        def adjoint(misfit: Plane) -> Waves:
            spread = to_pixels(self.transfer.conj() * to_waves(misfit * self.shares), self.shape)
            return to_waves(spread * scene)

        self._descend(
            estimate,
            adjoint(self._misfit(estimate, scene, self.blurred)) - ratio * (estimate - centre),
            lambda step: ratio * step - adjoint(self._misfit(step, scene, 0)),
            self._wave_dot,
            1 / (self.squared + ratio + self._damping),
        )
        return estimate

    def _descend(
        self,
        unknowns: NDArray[Any],
        residual: NDArray[Any],
        times: Callable[[Any], Any],
        dot: Callable[[Any, Any], float],
        preconditioner: Plane | None = None,
    ) -> None:
        """Conjugate gradients, in place."""
        direction, previous = np.zeros_like(residual), 1.0
        for step in range(1, MAX_STEPS):
            slope = residual if preconditioner is None else residual * preconditioner
            size = dot(residual, slope)
            direction *= size / previous
            direction += slope
            change = times(direction)
            if not (curvature := dot(direction, change)) > 0:
                return
            unknowns += (length := size / curvature) * direction
            # Steps on x go on gaining beyond the frame, so their count says little of what is left.
            to_come = length * size * (step if preconditioner is None else 3)
            if to_come < TOLERANCE * self.variance * self.blurred.size:
                return
            change *= length
            residual -= change
            previous = size

    def _wave_dot(self, a: Waves, b: Waves) -> float:
        """That of their pixels."""
        first, second, last = a.view(np.float32), b.view(np.float32), (self.shape[1] + 1) // 2 * 2
        twice = _dot(first, second) + _dot(first[:, 2:last], second[:, 2:last])
        return twice / self.blurred.size


def _extended(pixels: Plane, shape: tuple[int, ...], mirror: bool = False) -> Plane:
    """The picture on its canvas, with each edge, or its mirror image, fading into the opposite."""
    canvas = np.zeros(shape, np.float32)
    canvas[: pixels.shape[0], : pixels.shape[1]] = pixels
    for lines, side in (canvas, pixels.shape[0]), (canvas.T, pixels.shape[1]):
        depths = np.minimum(np.arange(len(lines) - side) * mirror, side - 1)
        share = np.sin(np.linspace(0, np.pi / 2, len(depths) + 2)[1:-1, None]) ** 2
        lines[side:] = lines[side - 1 - depths] * (1 - share) + lines[depths[::-1]] * share
    return canvas


def _dot(a: Plane, b: Plane) -> float:
    """Summed without BLAS, whose threads would compete with ours."""
    return float(np.einsum("ij,ij->i", a, b).sum(dtype=np.float64))
