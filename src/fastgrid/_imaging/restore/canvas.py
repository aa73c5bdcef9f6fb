"""The least-squares problem of a blur: minimise |Ax − y|² + (x − z)ᵀR(x − z).

A is the blur, y the blurred picture, x the sharp one and z a guess at it. R is the ratio of the
noise's power to the scene's, at each frequency.

The picture lies amid a larger canvas that repeats, so A is a product with the blur's transfer
function S. But y is known only inside the picture's frame. The margin, which holds the scene beyond
the frame, is as unknown as a missing pixel.

If y were known everywhere, the best x would be a filter of it, and the cost that is left would be
(y − Sz)ᵀW(y − Sz), with W = R / (S² + R). So conjugate gradients need only find the unknown part of
y that minimises this, which takes far fewer steps than finding x would.
"""

import numpy as np

from fastgrid._arguments.arrays import Floats, Slices
from fastgrid._imaging.restore.conjugate_gradients import System, descend
from fastgrid._imaging.restore.holes import fill
from fastgrid._imaging.restore.overlays import find_overlay, find_specks, strength_of
from fastgrid._imaging.restore.periodogram import NARROW_TAPER, Periodogram
from fastgrid._imaging.restore.picture import Prepared
from fastgrid._imaging.restore.planes import Frequencies, Mask, Plane, Spectrum, dot, power
from fastgrid._imaging.restore.torus import Torus

# These were chosen on the tuning pictures of bench/photographs.py. Noise is a deviation, in a
# picture that is scaled to ±1.
MARGIN = 12  # pixels beyond the kernel's width, over which one edge blends into the opposite one
TOLERANCE = 0.001  # Steps end when they have less than this share of the noise's energy to gain.
LEAST_WEIGHT = 0.01  # added to W in the preconditioner, which is 1 / W as if all of y were unknown
# At least this much noise is assumed. Below it, what is unknown beyond the frame outweighs the
# noise, and trusting the data further spreads ghosts of the border over the picture.
OPEN_NOISE = 5e-4
# Even a scene that ends at the frame is given this noise for each pixel of the kernel's width,
# because the count of steps grows with the width over the noise.
NOISE_PER_WIDTH = 1e-5
WEAK_TRANSFER = 0.07  # The blur all but removes a frequency if S² has this share of its mean.
LEAK_SHARE = 0.4  # This share of what a full-scale scene leaves at those frequencies is usual.

MAX_RATIO = 1e4  # A larger R shuts a frequency out no better, and float32 must hold its products.


class Canvas:
    """A blurred picture with a margin around it, and the powers that are fitted to it."""

    blurred: Plane  # y, with the latest guess for what is unknown
    spectrum: Spectrum  # of y
    fitted_noise_power: Plane
    noise_power: Plane  # N, which is the fitted power with a floor
    noise_variance: float
    ratio: Plane  # R

    def __init__(self, picture: Prepared, kernel: Floats, workers: int) -> None:
        self.picture = picture
        self.kernel = kernel
        rows, cols = picture.pixels.shape
        kernel_rows, kernel_cols = kernel.shape
        self.torus = Torus((rows + kernel_rows + MARGIN, cols + kernel_cols + MARGIN), workers)
        self.frame = self._central_window(rows, cols)
        # The part of the scene whose light reaches the picture.
        self.seen = self._central_window(rows + kernel_rows // 2 * 2, cols + kernel_cols // 2 * 2)
        self.frequencies = _visible_frequencies(self.torus, rows, cols)
        self.transfer = self.torus.transfer(kernel)
        self.squared_transfer = power(self.transfer)

        self.unknown = np.ones(self.torus.shape, bool)
        self.unknown[self.frame] = picture.missing | picture.clipped
        self._clipped = np.zeros(self.torus.shape, bool)
        self._clipped[self.frame] = picture.clipped
        self._set_blurred(picture.pixels)
        self.overlay = self._leave_out_sharp_marks()
        self.fit_powers()

    def _central_window(self, rows: int, cols: int) -> Slices:
        top = (self.torus.shape[0] - rows) // 2
        left = (self.torus.shape[1] - cols) // 2
        return slice(top, top + rows), slice(left, left + cols)

    def _set_blurred(self, pixels: Plane) -> None:
        self.blurred = self.with_margin(pixels)
        self.spectrum = self.torus.spectrum(self.blurred)

    def with_margin(self, pixels: Plane, mirror: bool = False) -> Plane:
        """The picture on its canvas. Each edge, or its mirror image, fades into the opposite."""
        rows, cols = self.frame
        canvas = np.zeros(self.torus.shape, np.float32)
        canvas[rows, cols] = pixels
        _bridge(canvas, rows, mirror, sign=-1)
        _bridge(canvas.T, cols, mirror, sign=1)
        return canvas

    def _leave_out_sharp_marks(self) -> Mask:
        """Treat specks and an overlay as unknown. Return the overlay."""
        strength = self._too_sharp()
        specks = find_specks(strength)
        if specks.any():
            self._leave_out(specks)
            strength = self._too_sharp()
        overlay = find_overlay(strength)
        if overlay.any():
            self._leave_out(overlay)
        return overlay

    def _too_sharp(self) -> Plane:
        """The strength of the picture's detail at the frequencies that the blur all but removes."""
        weak = np.float32(WEAK_TRANSFER * np.sum(self.kernel**2))
        gains = weak / (self.squared_transfer + weak)
        detail = self.torus.pixels(self.spectrum * gains)[self.frame]
        # A little of the scene's own edges gets through.
        leak = float(np.mean(gains[::3] ** 2 * self.squared_transfer[::3])) ** 0.5
        return strength_of(detail, LEAK_SHARE * leak)

    def _leave_out(self, marks: Mask) -> None:
        self.unknown[self.frame] |= marks
        self._clipped[self.frame] &= ~marks
        pixels = self.blurred[self.frame]
        fill(pixels, marks)
        self._set_blurred(pixels)

    def fit_powers(self) -> None:
        """Fit the powers of the scene and the noise to y as it now stands."""
        pixels = self.blurred[self.frame]
        periodogram = Periodogram(pixels)
        if periodogram.hides_detail:  # The scene would be taken for flat, and smoothed away.
            periodogram = Periodogram(pixels, taper=NARROW_TAPER)
        self._signal_power, noise = self.picture.noise.fit(
            periodogram, self.kernel, self.frequencies
        )
        least_noise = NOISE_PER_WIDTH * max(self.kernel.shape)
        self.fitted_noise_power = np.maximum(noise, least_noise**2)
        self.assume_noise(np.maximum(self.fitted_noise_power, OPEN_NOISE**2))

    def assume_noise(self, noise_power: Plane) -> None:
        self.noise_power = noise_power
        self.noise_variance = float(noise_power.mean())
        self.ratio = noise_power / np.maximum(self._signal_power, noise_power / MAX_RATIO)

    @property
    def negligible_cost(self) -> float:
        return TOLERANCE * self.noise_variance * self.blurred.size

    def solve(self, guess: Spectrum | None, ratio: Plane) -> Spectrum:
        """The best x for z = `guess` and R = `ratio`. With no guess, it is Wiener's estimate."""
        inverse = 1 / (self.squared_transfer + ratio)
        explained: Spectrum | int = 0 if guess is None else self.transfer * guess
        self._solve_for_unknowns(explained - self.spectrum, ratio * inverse)
        self._hold_clipped()
        self.spectrum = self.torus.spectrum(self.blurred)

        estimate: Spectrum = self.spectrum - explained
        estimate *= self.transfer.conj()
        estimate *= inverse
        if guess is not None:
            estimate += guess
        return estimate

    def _solve_for_unknowns(self, misfit: Spectrum, weights: Plane) -> None:
        """Improve the unknown part of y from where it stands, given Sz − y and W."""
        places = np.flatnonzero(self.unknown)
        scattered = np.zeros(self.torus.shape, np.float32)

        def filtered(values: Plane, gains: Plane) -> Plane:
            scattered.ravel()[places] = values
            return self.torus.filtered(scattered, gains).take(places)

        inverse_weights = 1 / (weights + LEAST_WEIGHT)
        system = System(
            times=lambda values: filtered(values, weights),
            precondition=lambda values: filtered(values, inverse_weights),
            dot=dot,
        )
        misfit *= weights
        residual = self.torus.pixels(misfit).take(places)
        values = self.blurred.take(places)
        for step, gain in enumerate(descend(system, values, residual), 1):
            if gain * step < self.negligible_cost:  # as if as many steps were still to come
                break
        self.blurred.ravel()[places] = values

    def _hold_clipped(self) -> None:
        """A clipped pixel was no darker than it shows. One that came out so is fixed there."""
        places = np.flatnonzero(self._clipped)
        if places.size:
            ceiling = self.picture.pixels.max()
            darker = places[self.blurred.take(places) < ceiling]
            self.blurred.put(darker, ceiling)
            self.unknown.put(darker, False)


def _visible_frequencies(torus: Torus, rows: int, cols: int) -> Frequencies:
    """The canvas's frequencies, but that a single line shows none across itself."""
    down, across = torus.frequencies
    if rows == 1:
        down = np.zeros_like(down)
    if cols == 1:
        across = np.zeros_like(across)
    return Frequencies(down, across)


def _bridge(canvas: Plane, frame: slice, mirror: bool, sign: int) -> None:
    """Fill the rows outside the frame with a fade from its last row to its first.

    The fade runs off the bottom of the canvas and in at the top, where it is multiplied by `sign`.
    """
    inner = canvas[frame]
    if len(inner) == 1:  # No blur reaches across a single line, so 0 is best beside it.
        return
    length = len(canvas) - len(inner)
    # How far inside the frame each row of the fade is copied from.
    depths = np.minimum(np.arange(length), len(inner) - 1) if mirror else np.zeros(length, np.intp)
    share = np.sin(np.linspace(0, np.pi / 2, length + 2)[1:-1, None]) ** 2
    fade = inner[-1 - depths] * (1 - share) + sign * inner[depths[::-1]] * share
    below = len(canvas) - frame.stop
    canvas[frame.stop :] = fade[:below]
    canvas[: frame.start] = sign * fade[below:]
