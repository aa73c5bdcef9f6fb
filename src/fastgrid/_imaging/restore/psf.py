"""The blurs of lenses and cameras, as point-spread functions."""

import math
from dataclasses import dataclass

import numpy as np

from fastgrid._arguments.arrays import Floats, as_grid, loaded, with_nan
from fastgrid._arguments.scalars import as_real
from fastgrid._limits import MAX_PIXELS

MOTION_STEPS = 32  # points on a line, to a pixel of its length


def _settle(blur: object, name: str, least: float = 0) -> None:
    """Check a field, and make it a float: NumPy's small types would overflow in the kernel."""
    value = as_real(getattr(blur, name), name)
    if not least < value < math.inf:
        raise ValueError(f"{name} must be finite{' and above 0' * (least == 0)}, not {value:g}")
    object.__setattr__(blur, name, value)


def _offsets(reach: int) -> Floats:
    if (2 * reach + 1) ** 2 > MAX_PIXELS:
        raise ValueError(
            f"the kernel is larger than any picture: the limit is {MAX_PIXELS:,} pixels"
        )
    return np.arange(-reach, reach + 1.0)


@dataclass(frozen=True)
class Defocus:
    """A lens out of focus: an even disc of a radius in pixels."""

    radius: float

    def __post_init__(self) -> None:
        _settle(self, "radius")

    @property
    def reach(self) -> tuple[int, int]:
        return (math.ceil(self.radius - 0.5),) * 2

    def kernel(self) -> Floats:
        """Each pixel weighs as the area of it that the disc covers."""
        edges = np.append(offsets := _offsets(self.reach[0]) - 0.5, offsets[-1] + 1)
        # The area of the unit disc between the axes and each corner, with its sign.
        x = np.minimum(abs(edges), self.radius) / self.radius
        y = x[:, None]
        inside = np.minimum(x, np.sqrt(1 - y * y))
        under_arc = [(v * np.sqrt(1 - v * v) + np.arcsin(v)) / 2 for v in (x, inside)]
        corners = (inside * y + under_arc[0] - under_arc[1]) * np.outer(
            np.sign(edges), np.sign(edges)
        )
        areas = np.diff(np.diff(corners, axis=0), axis=1)
        areas[areas < 1e-14] = 0
        kernel: Floats = areas / areas.sum()
        return kernel


@dataclass(frozen=True)
class Gaussian:
    """Haze, or many small blurs together, with a standard deviation in pixels."""

    sigma: float

    def __post_init__(self) -> None:
        _settle(self, "sigma")

    @property
    def reach(self) -> tuple[int, int]:
        return (math.ceil(4 * min(self.sigma, MAX_PIXELS)),) * 2

    def kernel(self) -> Floats:
        """Sampled at the pixels' centres, out to four deviations."""
        line = np.exp(-0.5 * (_offsets(self.reach[0]) / max(self.sigma, 0.01)) ** 2)
        kernel: Floats = np.outer(line, line) / line.sum() ** 2
        return kernel


@dataclass(frozen=True)
class Motion:
    """Steady movement over a length in pixels, at degrees anticlockwise from the x axis."""

    length: float
    angle: float

    def __post_init__(self) -> None:
        _settle(self, "length")
        _settle(self, "angle", -math.inf)

    @property
    def reach(self) -> tuple[int, int]:
        down, across = (math.ceil(round(abs(side) / 2, 9)) for side in self._step())
        return down, across

    def _step(self) -> tuple[float, float]:
        angle = math.radians(self.angle)
        return -self.length * math.sin(angle), self.length * math.cos(angle)

    def kernel(self) -> Floats:
        """An even line through the centre, spread bilinearly."""
        shape = [len(_offsets(reach)) for reach in self.reach]
        count = math.ceil(MOTION_STEPS * self.length)
        places = np.outer(self._step(), (np.arange(count) + 0.5) / count - 0.5)
        return spread_points(places + np.array(self.reach)[:, None], shape)


Blur = Defocus | Gaussian | Motion


def spread_points(places: Floats, shape: list[int], weights: Floats | float = 1) -> Floats:
    """A kernel of points, given as a row of rows and a row of columns."""
    places = places.clip(0, np.subtract(shape, 1)[:, None])
    (rows, cols), (down, across) = places.astype(int), places % 1
    kernel = np.zeros(np.add(shape, 1))
    for i, j in np.ndindex(2, 2):
        np.add.at(kernel, (rows + i, cols + j), weights * abs(1 - i - down) * abs(1 - j - across))
    normalised: Floats = kernel[:-1, :-1] / kernel.sum()
    return normalised


def as_kernel(psf: object, shape: tuple[int, ...]) -> Floats:
    """A checked kernel that sums to 1, for a picture of this shape."""
    given = psf if isinstance(psf, Blur) else as_grid(psf, "psf", zero_is_data=True)
    sides = (
        tuple(2 * reach + 1 for reach in given.reach) if isinstance(given, Blur) else given.shape
    )
    if sides[0] > shape[0] or sides[1] > shape[1]:
        raise ValueError(f"psf has shape {sides}, which is larger than the picture's, {shape}")
    if isinstance(given, Blur):
        return given.kernel()
    kernel = with_nan(loaded(given, "psf"))
    if not np.isfinite(kernel).all():
        raise ValueError("psf must be finite, with no missing cell")
    kernel /= abs(kernel).max() or 1
    if not kernel.sum() > 1e-12:
        raise ValueError("psf must sum to more than 0")
    normalised: Floats = kernel / kernel.sum()
    return normalised
