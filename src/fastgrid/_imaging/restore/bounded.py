"""The problem of canvas.py, which names the symbols, for a scene that ends at the frame.

A camera sees an open scene, which goes on beyond the frame. But `blur` takes the mean of only those
cells that are inside. That is no product with a transfer function, so conjugate gradients have to
work on x itself, which takes more steps.

Nothing says which kind a picture is, so both are solved for. The bounded scene is taken if it
explains the picture's border as well as the open one does.
"""

from typing import NamedTuple

import numpy as np

from fastgrid._imaging.restore.canvas import OPEN_NOISE, Canvas
from fastgrid._imaging.restore.conjugate_gradients import System, descend
from fastgrid._imaging.restore.planes import Plane, Spectrum, dot

# These were chosen on the tuning pictures of bench/photographs.py.

# Where S vanishes A does not, quite, so the first steps would overshoot there. This, over the
# kernel's width, is added to S² in the preconditioner.
DAMPING = 0.0075

# The cost by which a bounded scene may pass an open one, in noise variances for each unknown of the
# open border.
ALLOWANCE = 1.0

# What is left to gain is taken as so many times the last step's gain. The steps go on gaining far
# beyond the frame, so their count says little of it.
STEPS_TO_COME = 3

# Under a wide blur the steps gain slowly, and stop so far short that a scene which does end can
# pass its allowance: by up to 3.3 times on the tuning pictures, at a distance of 45. So a case
# that is in doubt is solved to a stricter tolerance, and judged again.
WIDE_KERNEL = 40  # pixels
DOUBTFUL_EXCESS = 8.0  # times the allowance
DOUBTFUL_STRICTNESS = 20.0  # divides the tolerance


class Ends(NamedTuple):
    """The sides of a picture at which the scene may end."""

    top: bool = False
    bottom: bool = False
    left: bool = False
    right: bool = False


OPEN = Ends()


class BoundedScene:
    """The solver for a canvas whose blur is a diamond, and whose scene ends at some sides."""

    def __init__(self, canvas: Canvas, ends: Ends) -> None:
        self._canvas = canvas
        self._torus = canvas.torus
        self._gains = canvas.transfer.real.copy()  # A diamond is symmetric, so S is real.
        self._damping = DAMPING / max(canvas.kernel.shape)
        self._inside = _inside(canvas, ends)
        share_inside = np.maximum(self._torus.filtered(self._inside, self._gains), 1e-3)
        # This turns a sum into the mean of what is inside. It is 0 where y is unknown.
        self._scales = np.where(canvas.unknown, np.float32(0), 1 / share_inside)

    def wiener_if_likely(self, open_estimate: Spectrum, ratio: Plane) -> Spectrum | None:
        """Wiener's estimate for this scene, or None if that for an open one is the likelier."""
        estimate = self.wiener(self._mirrored_start(ratio), ratio)
        excess = self._excess_cost(estimate, open_estimate, ratio)
        if max(self._canvas.kernel.shape) > WIDE_KERNEL and 1 < excess < DOUBTFUL_EXCESS:
            estimate = self.wiener(estimate, ratio, DOUBTFUL_STRICTNESS)
            excess = self._excess_cost(estimate, open_estimate, ratio)
        return estimate if excess <= 1 else None

    def wiener(self, start: Spectrum, ratio: Plane, strictness: float = 1) -> Spectrum:
        """The best x for z = 0 and R = `ratio`. It is written over `start`."""
        return self._descend(start, np.zeros_like(start), ratio, strictness)

    def solve(self, guess: Spectrum, ratio: Plane) -> Spectrum:
        """The best x for z = `guess` and R = `ratio`."""
        return self._descend(guess.copy(), guess, ratio, strictness=1)

    def _mirrored_start(self, ratio: Plane) -> Spectrum:
        """Wiener's filter of the picture, as if the scene were mirrored at the frame."""
        canvas = self._canvas
        mirrored = canvas.with_margin(canvas.blurred[canvas.frame], mirror=True)
        spectrum = self._torus.spectrum(mirrored)
        damped = canvas.squared_transfer + ratio + self._damping
        start: Spectrum = spectrum * (canvas.transfer.conj() / damped)
        return start

    def _excess_cost(self, estimate: Spectrum, open_estimate: Spectrum, ratio: Plane) -> float:
        """How much more this scene costs than an open one, in multiples of what is allowed."""
        canvas = self._canvas
        open_blurred = self._torus.pixels(canvas.transfer * open_estimate)
        excess = self._cost(estimate, self._blur(estimate), ratio)
        excess -= self._cost(open_estimate, open_blurred, ratio)

        # An open border has more unknowns, and each that the data settle saves a noise's variance.
        rows, cols = canvas.picture.pixels.shape
        kernel_rows, kernel_cols = canvas.kernel.shape
        settled_share = float(np.mean(canvas.squared_transfer / (canvas.squared_transfer + ratio)))
        unknowns = (rows * kernel_cols + cols * kernel_rows) * settled_share
        allowed: float = unknowns * (ALLOWANCE * canvas.noise_variance + 2 * OPEN_NOISE**2)
        return excess / allowed

    def _cost(self, sharp: Spectrum, blurred: Plane, ratio: Plane) -> float:
        """The cost for z = 0, without the far margin, where the steps stop short of the best."""
        canvas = self._canvas
        misfit = (canvas.blurred - blurred) * ~canvas.unknown
        roughness = self._torus.pixels(sharp * np.sqrt(ratio))[canvas.seen]
        return dot(misfit, misfit) + dot(roughness, roughness)

    def _descend(
        self, estimate: Spectrum, guess: Spectrum, ratio: Plane, strictness: float
    ) -> Spectrum:
        """Improve an estimate in place, towards the solution of (AᵀA + R)x = Aᵀy + Rz."""
        canvas = self._canvas
        inverse = 1 / (canvas.squared_transfer + ratio + self._damping)
        system = System(
            times=lambda x: ratio * x + self._adjoint(self._blur(x)),
            precondition=lambda x: inverse * x,
            dot=self._torus.dot,
        )
        residual = self._adjoint(canvas.blurred - self._blur(estimate))
        residual -= ratio * (estimate - guess)
        for gain in descend(system, estimate, residual):
            if gain * STEPS_TO_COME < canvas.negligible_cost / strictness:
                break
        return estimate

    def _blur(self, sharp: Spectrum) -> Plane:
        means = self._torus.filtered(self._torus.pixels(sharp) * self._inside, self._gains)
        means *= self._scales
        return means

    def _adjoint(self, blurred: Plane) -> Spectrum:
        sums = self._torus.filtered(blurred * self._scales, self._gains)
        return self._torus.spectrum(sums * self._inside)


def _inside(canvas: Canvas, ends: Ends) -> Plane:
    """1 where the canvas holds the scene, and 0 beyond its ends."""
    rows, cols = canvas.frame
    inside = np.ones(canvas.torus.shape, np.float32)
    if ends.top:
        inside[: rows.start] = 0
    if ends.bottom:
        inside[rows.stop :] = 0
    if ends.left:
        inside[:, : cols.start] = 0
    if ends.right:
        inside[:, cols.stop :] = 0
    return inside
