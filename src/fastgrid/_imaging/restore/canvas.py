"""The least-squares problem of a blur: minimise |Ax − y|² + (x − z)ᵀR(x − z).

The picture lies amid a larger, repeating canvas, so a blur is a product with its transfer function
S. The blurred values are known only on the picture: the margin, which holds the scene beyond the
frame, is as unknown as a missing pixel. For a whole y the best x is a filter of it, and leaves
(y − Sz)ᵀW(y − Sz), with W = R / (S² + R). So conjugate gradients need only find the unknown part of
y, which takes far fewer steps than finding x would.

`blur` ends the scene at the frame, and takes the mean of what is inside. That is no product, so
where it explains the picture's border as well, the same steps go on x instead.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore.fourier import Plane, Waves, power
from fastgrid._imaging.restore.holes import fill
from fastgrid._imaging.restore.overlays import find_overlay, find_specks, relative
from fastgrid._imaging.restore.picture import Mask, Prepared
from fastgrid._imaging.restore.spectra import Periodogram
from fastgrid._imaging.restore.torus import Torus, dot

Ends = tuple[bool, ...]  # whether the scene may end at the top, bottom, left and right
OPEN = (False,) * 4

# These were chosen on the tuning pictures of bench/photographs.py.
MARGIN = 12  # beyond the kernel's width, over which one edge of the picture blends into the other
TOLERANCE = 0.001  # Steps end when they gain less than this share of the noise's energy.
LEAST_WEIGHT = 0.01  # in the preconditioner for y, which is 1 / W as if all of y were unknown
DAMPING = 0.0075  # of the preconditioner for x, over the kernel's width
LEEWAY = 1.0  # in noise variances, for each unknown of an open border; crops took 1.1 and more
# With less noise than this, in a picture scaled to ±1, what is unknown beyond the frame outweighs
# it: trusting the data further spreads ghosts of the border over the picture.
OPEN_NOISE = 5e-4
# The least noise of all, over the kernel's width. The steps grow with the width over the noise.
LEAST_NOISE = 1e-5
WEAK_TRANSFER = 0.07  # of the mean of S²
LEAK_SHARE = 0.4  # of what a full-scale scene leaves at those frequencies, that counts as usual
MAX_STEPS = 400  # only data with next to no noise come near it

# R past this shuts a frequency out just as well, and float32 must hold its products.
MAX_RATIO = 1e4


class Scene:
    """The blur of a scene that ends: the mean of what is `inside`, and 0 where y is unknown."""

    def __init__(self, torus: Torus, inside: Plane, transfer: Waves, known: Mask) -> None:
        self.torus, self.inside, self.gains = torus, inside, transfer.real.copy()  # a diamond's
        self.shares: Any = known / np.maximum(torus.filtered(inside, self.gains), 1e-3)

    def blur(self, sharp: Waves) -> Plane:
        means = self.torus.filtered(self.torus.pixels(sharp) * self.inside, self.gains)
        means *= self.shares
        return means

    def adjoint(self, misfit: Plane) -> Waves:
        return self.torus.waves(self.torus.filtered(misfit * self.shares, self.gains) * self.inside)


class Canvas:
    def __init__(self, picture: Prepared, kernel: Floats, workers: int) -> None:
        self.kernel, self.noise_model = kernel, picture.noise
        sides = np.array(picture.pixels.shape)
        self.torus = torus = Torus((sides + kernel.shape + MARGIN).tolist(), workers)
        starts, reach = (torus.shape - sides) // 2, np.array(kernel.shape) // 2
        self.frame = tuple(map(slice, starts, starts + sides))
        self.seen = tuple(map(slice, starts - reach, starts + sides + reach))  # through the blur
        # A single line shows no frequency across itself.
        self.frequencies = torus.down * (sides[0] > 1), torus.across * (sides[1] > 1)
        self.transfer = torus.transfer(kernel)
        self.squared: Any = power(self.transfer)
        self.blurred = self._extended(picture.pixels)
        self.waves = torus.waves(self.blurred)
        self.unknown = np.ones(torus.shape, bool)
        self.unknown[self.frame] = picture.missing | picture.clipped
        self.clipped = np.zeros(torus.shape, bool)
        self.clipped[self.frame] = picture.clipped
        self.ceiling = picture.pixels.max()
        self.scene: Scene | None = None
        unexplained = self._unexplained()
        if (specks := find_specks(unexplained)).any():
            self._leave_out(specks)
            unexplained = self._unexplained()
        self.overlay = find_overlay(unexplained)
        self._leave_out(self.overlay)
        self.fit()

    def _leave_out(self, pixels: Mask) -> None:
        if pixels.any():
            self.unknown[self.frame] |= pixels
            self.clipped[self.frame] &= ~pixels
            self.blurred = self._extended(fill(self.blurred[self.frame], pixels))
            self.waves = self.torus.waves(self.blurred)

    def _unexplained(self) -> Plane:
        """The picture at the frequencies that the blur all but removes, over its usual size."""
        weak = np.float32(WEAK_TRANSFER * np.sum(self.kernel**2))
        gains = weak / (self.squared + weak)
        # A little of the scene's own edges gets through.
        leak = float(np.mean(gains[::3] ** 2 * self.squared[::3])) ** 0.5
        return relative(self.torus.pixels(self.waves * gains)[self.frame], LEAK_SHARE * leak)

    def fit(self) -> None:
        periodogram = Periodogram(self.blurred[self.frame])
        spectra = self.noise_model.spectra(periodogram, self.kernel, *self.frequencies)
        self.signal, noise = spectra
        self.fitted_noise = np.maximum(noise, (LEAST_NOISE * int(max(self.kernel.shape))) ** 2)
        self._assume(np.maximum(self.fitted_noise, OPEN_NOISE**2))

    def _assume(self, noise: Plane) -> None:
        self.noise, self.variance = noise, float(noise.mean())
        self.ratio: Any = noise / np.maximum(self.signal, noise / MAX_RATIO)

    def solve(self, centre: Waves | None, ratio: Plane) -> Waves:
        """x for z = `centre` and R = `ratio`. The unknown y starts where the last solve left it."""
        if self.scene is not None and centre is not None:
            return self._solve_for_x(centre.copy(), centre, ratio, self.scene)
        torus = self.torus
        places = np.flatnonzero(self.unknown)
        inverse = 1 / (self.squared + ratio)
        weights = ratio * inverse
        explained = 0 if centre is None else self.transfer * centre
        spread = np.zeros(torus.shape, np.float32)

        def weighted(step: Plane, gains: Plane) -> Plane:
            spread.ravel()[places] = step
            return torus.filtered(spread, gains).take(places)

        misfit = explained - self.waves
        misfit *= weights
        residual = torus.pixels(misfit).take(places)
        values = self.blurred.take(places)
        times = partial(weighted, gains=weights)
        precondition = partial(weighted, gains=1 / (weights + LEAST_WEIGHT))
        self._descend(values, residual, times, precondition, dot)
        self.blurred.ravel()[places] = values
        # A clipped pixel was no darker than it shows.
        darker = np.flatnonzero(self.clipped)
        darker = darker[self.blurred.take(darker) < self.ceiling]
        self.blurred.put(darker, self.ceiling)
        self.unknown.put(darker, False)
        self.waves = torus.waves(self.blurred)
        estimate: Waves = self.waves - explained
        estimate *= self.transfer.conj()
        estimate *= inverse
        if centre is not None:
            estimate += centre
        return estimate

    def try_ends(self, ends: Ends, wiener: Waves, stiffness: float) -> Waves:
        """Wiener's estimate for a scene that ends, if that is as likely; else the one given."""
        torus, inside, ratio = self.torus, np.ones_like(self.blurred), stiffness * self.ratio
        for lines, span, (before, after) in zip(
            (inside, inside.T), self.frame, (ends[:2], ends[2:]), strict=True
        ):
            lines[: span.start] *= not before
            lines[span.stop :] *= not after
        pixels = self.blurred[self.frame]
        mirrored = torus.waves(self._extended(pixels, mirror=True))
        start = mirrored * (self.transfer.conj() / (self.squared + ratio + self._damping))
        scene = Scene(torus, inside, self.transfer, ~self.unknown)
        estimate = self._solve_for_x(start, 0 * start, ratio, scene)

        def cost(sharp: Waves, blurred: Plane) -> float:
            """Without the far margin, where the steps stop well short of the least."""
            misfit = (self.blurred - blurred) * ~self.unknown
            roughness = torus.pixels(sharp * np.sqrt(ratio))[self.seen]
            return dot(misfit, misfit) + dot(roughness, roughness)

        excess = cost(estimate, scene.blur(estimate))
        excess -= cost(wiener, torus.pixels(self.transfer * wiener))
        # An open border has more unknowns, and each that the data settle saves a noise's worth.
        settled = float((self.squared / (self.squared + ratio)).mean())
        freedom = np.dot(pixels.shape, self.kernel.shape[::-1]) * settled
        if excess / freedom > LEEWAY * self.variance + 2 * OPEN_NOISE**2:
            return wiener
        self.scene = scene
        if self.fitted_noise.min() >= OPEN_NOISE**2:
            return estimate
        self._assume(self.fitted_noise)
        return self._solve_for_x(estimate, 0 * start, stiffness * self.ratio, scene)

    @property
    def _damping(self) -> float:
        """Where S vanishes A does not, quite: undamped, the first steps would overshoot there."""
        return DAMPING / int(max(self.kernel.shape))

    def _solve_for_x(self, estimate: Waves, centre: Waves, ratio: Plane, scene: Scene) -> Waves:
        self._descend(
            estimate,
            scene.adjoint(self.blurred - scene.blur(estimate)) - ratio * (estimate - centre),
            lambda step: ratio * step + scene.adjoint(scene.blur(step)),
            partial(np.multiply, 1 / (self.squared + ratio + self._damping)),
            self.torus.dot,
        )
        return estimate

    def _descend(
        self,
        unknowns: NDArray[Any],
        residual: NDArray[Any],
        times: Callable[[Any], Any],
        precondition: Callable[[Any], Any],
        dot: Callable[[Any, Any], float],
    ) -> None:
        """Conjugate gradients, in place."""
        direction, previous = np.zeros_like(residual), 1.0
        for step in range(1, MAX_STEPS):
            slope = precondition(residual)
            size = dot(residual, slope)
            direction *= size / previous
            direction += slope
            change = times(direction)
            if not (curvature := dot(direction, change)) > 0:
                return
            unknowns += (length := size / curvature) * direction
            # Steps on x go on gaining beyond the frame, so their count says little of what is left.
            to_come = length * size * (step if unknowns.ndim == 1 else 3)
            if to_come < TOLERANCE * self.variance * self.blurred.size:
                return
            change *= length
            residual -= change
            previous = size

    def _extended(self, pixels: Plane, mirror: bool = False) -> Plane:
        """The picture on its canvas. Each edge, or its mirror image, fades into the opposite."""
        canvas = np.zeros(self.torus.shape, np.float32)
        canvas[self.frame] = pixels
        for lines, span, sign in zip((canvas, canvas.T), self.frame, (-1, 1), strict=True):
            inner, after = lines[span], len(lines) - span.stop
            if len(inner) == 1:  # No blur reaches across a single line, so 0 is best beside it.
                continue
            depths = np.minimum(np.arange(after + span.start) * mirror, len(inner) - 1)
            share = np.sin(np.linspace(0, np.pi / 2, len(depths) + 2)[1:-1, None]) ** 2
            bridge = inner[-1 - depths] * (1 - share) + sign * inner[depths[::-1]] * share
            lines[span.stop :], lines[: span.start] = bridge[:after], sign * bridge[after:]
        return canvas
