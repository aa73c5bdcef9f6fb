"""The blurs of lenses and cameras, as point-spread functions.

Each has a `kernel()` with odd sides and a sum of 1. Its `reach` is how far that goes from its
centre, down and across, and is known without making the kernel.
"""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from fastgrid._arguments.arrays import Floats, as_grid, loaded, with_nan
from fastgrid._arguments.scalars import as_real
from fastgrid._limits import MAX_PIXELS

MOTION_POINTS = 32  # A line is drawn as so many points for each pixel of its length.
GAUSSIAN_REACH = 4  # in standard deviations


@dataclass(frozen=True)
class Defocus:
    """A lens out of focus: an even disc of a radius in pixels."""

    radius: float

    def __post_init__(self) -> None:
        _store_as_float(self, "radius")

    @property
    def reach(self) -> tuple[int, int]:
        reach = math.ceil(self.radius - 0.5)
        return reach, reach

    def kernel(self) -> Floats:
        """Each pixel weighs as the area of it that the disc covers."""
        centres = _offsets(self.reach[0])
        edges = np.append(centres - 0.5, centres[-1] + 0.5)
        corner_areas = _disc_areas(np.clip(edges / self.radius, -1, 1))
        areas = np.diff(np.diff(corner_areas, axis=0), axis=1)
        areas[areas < 1e-14] = 0  # Outside the disc there is only round-off.
        kernel: Floats = areas / areas.sum()
        return kernel


@dataclass(frozen=True)
class Gaussian:
    """Haze, or many small blurs together, with a standard deviation in pixels."""

    sigma: float

    def __post_init__(self) -> None:
        _store_as_float(self, "sigma")

    @property
    def reach(self) -> tuple[int, int]:
        reach = math.ceil(GAUSSIAN_REACH * min(self.sigma, MAX_PIXELS))  # so as not to overflow
        return reach, reach

    def kernel(self) -> Floats:
        """Sampled at the pixels' centres, out to four deviations."""
        sigma = max(self.sigma, 0.01)  # Any less is as much a point, and could overflow.
        line = np.exp(-0.5 * (_offsets(self.reach[0]) / sigma) ** 2)
        kernel: Floats = np.outer(line, line) / line.sum() ** 2
        return kernel


@dataclass(frozen=True)
class Motion:
    """Steady movement over a length in pixels, at degrees anticlockwise from the x axis."""

    length: float
    angle: float

    def __post_init__(self) -> None:
        _store_as_float(self, "length")
        _store_as_float(self, "angle", is_size=False)

    @property
    def reach(self) -> tuple[int, int]:
        # Rounding keeps the error of a sine or a cosine from adding a pixel.
        down, across = (math.ceil(round(abs(side) / 2, 9)) for side in self._displacement())
        return down, across

    def _displacement(self) -> tuple[float, float]:
        """From one end of the line to the other, down and across."""
        angle = math.radians(self.angle)
        return -self.length * math.sin(angle), self.length * math.cos(angle)

    def kernel(self) -> Floats:
        """An even line through the centre, spread bilinearly."""
        shape = [len(_offsets(reach)) for reach in self.reach]
        count = math.ceil(MOTION_POINTS * self.length)
        along = (np.arange(count) + 0.5) / count - 0.5
        centre = np.array(self.reach)[:, None]
        return spread_points(centre + np.outer(self._displacement(), along), shape)


class Shake:
    """An unsteady camera: any blur that was estimated from a picture, as `find_blur` does."""

    def __init__(self, kernel: ArrayLike) -> None:
        self._kernel = _checked(kernel)

    @property
    def reach(self) -> tuple[int, int]:
        rows, cols = self._kernel.shape
        return rows // 2, cols // 2

    def kernel(self) -> Floats:
        """The estimated point-spread function, with odd sides and a sum of 1."""
        return self._kernel.copy()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Shake) and np.array_equal(self._kernel, other._kernel)

    def __hash__(self) -> int:
        return hash(self.reach)

    def __repr__(self) -> str:
        rows, cols = self._kernel.shape
        return f"Shake({rows} rows by {cols} columns)"


Blur = Defocus | Gaussian | Motion | Shake


def as_kernel(psf: object, shape: tuple[int, ...]) -> Floats:
    """The kernel of a blur or of an array, checked for a picture of this shape."""
    blur = psf if isinstance(psf, Blur) else Shake(cast(ArrayLike, psf))
    down, across = blur.reach
    if down > shape[0] // 2 or across > shape[1] // 2:
        raise ValueError(
            f"psf has shape {2 * down + 1, 2 * across + 1}, "
            f"which is larger than the picture's, {shape}"
        )
    return blur.kernel()


def spread_points(places: Floats, shape: list[int]) -> Floats:
    """The kernel of equal points, each of which is shared bilinearly among four pixels.

    `places[0]` holds the points' rows, and `places[1]` their columns.
    """
    places = places.clip(0, np.subtract(shape, 1)[:, None])
    rows, cols = places.astype(int)
    down, across = places % 1
    kernel = np.zeros(np.add(shape, 1))  # The spare row and column take only shares of 0.
    for i, row_shares in enumerate([1 - down, down]):
        for j, col_shares in enumerate([1 - across, across]):
            np.add.at(kernel, (rows + i, cols + j), row_shares * col_shares)
    normalised: Floats = kernel[:-1, :-1] / kernel.sum()
    return normalised


def radius_of(kernel: Floats) -> float:
    """About the radius of a disc or a diamond with the same spread, and at least 1."""
    variance = 0.0
    for axis in 0, 1:
        weights = abs(kernel).sum(axis=axis) / abs(kernel).sum()
        places = np.arange(len(weights))
        variance += np.sum(weights * places**2) - np.sum(weights * places) ** 2
    # This solves r(r + 1) = 3 × variance.
    radius = math.sqrt(3 * max(variance, 0) + 0.25) - 0.5
    return max(radius, 1)


def _store_as_float(blur: Blur, name: str, is_size: bool = True) -> None:
    """Check a field, and make it a float: NumPy's small types would overflow in the kernel."""
    value = as_real(getattr(blur, name), name)
    if is_size and not 0 < value < math.inf:
        raise ValueError(f"{name} must be finite and above 0, not {value:g}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value:g}")
    object.__setattr__(blur, name, value)


def _offsets(reach: int) -> Floats:
    if (2 * reach + 1) ** 2 > MAX_PIXELS:
        raise ValueError(
            f"the kernel is larger than any picture: the limit is {MAX_PIXELS:,} pixels"
        )
    return np.arange(-reach, reach + 1.0)


def _disc_areas(edges: Floats) -> Floats:
    """The signed area of the unit disc between the axes and each corner (x, y) of a grid."""

    def under_arc(x: Floats) -> Floats:
        area: Floats = (x * np.sqrt(1 - x * x) + np.arcsin(x)) / 2
        return area

    x = abs(edges)
    y = x[:, None]
    # The area is a rectangle as far as the circle's crossing of the height y, and then an arc.
    crossing = np.minimum(x, np.sqrt(1 - y * y))
    areas: Floats = crossing * y + under_arc(x) - under_arc(crossing)
    areas *= np.outer(np.sign(edges), np.sign(edges))
    return areas


def _checked(psf: ArrayLike) -> Floats:
    """An array that a caller gave, as a kernel."""
    grid = as_grid(psf, "psf", zero_is_data=True)
    if math.prod(grid.shape) > MAX_PIXELS:
        raise ValueError(f"psf is larger than any picture: the limit is {MAX_PIXELS:,} pixels")
    kernel = with_nan(loaded(grid, "psf"))
    if not np.isfinite(kernel).all():
        raise ValueError("psf must be finite, with no missing cell")
    if kernel.any():
        kernel /= abs(kernel).max()  # This keeps the sum finite.
    if not kernel.sum() > 1e-12:
        raise ValueError("psf must sum to more than 0")
    _check_origin(kernel)
    trimmed = _trim_rows(_trim_rows(kernel).T).T
    normalised: Floats = trimmed / kernel.sum()
    return np.ascontiguousarray(normalised)


def _check_origin(kernel: Floats) -> None:
    """Refuse a kernel with its origin in the corner and the rest wrapped around.

    Fourier methods keep kernels so. It shows as far less spread about the corner than the centre.
    """
    around_centre = around_corner = 0.0
    for weights in abs(kernel).sum(axis=1), abs(kernel).sum(axis=0):
        side = len(weights)
        places = np.arange(side)
        around_centre += np.sum(weights * (places - (side - 1) // 2) ** 2)
        around_corner += np.sum(weights * np.minimum(places, side - places) ** 2)
    if 4 * around_corner < around_centre:
        raise ValueError(
            "psf seems to have its origin in the corner; move that to the centre, as "
            "numpy.fft.fftshift does, or pad it with zeros if it is meant as it is"
        )


def _trim_rows(kernel: Floats) -> Floats:
    """An odd count of rows about SciPy's centre, (side - 1) // 2, with no margin of zeros."""
    if len(kernel) % 2 == 0:
        kernel = np.pad(kernel, [(1, 0), (0, 0)])
    used = np.flatnonzero(kernel.any(axis=1))
    margin = min(used[0], len(kernel) - 1 - used[-1])
    return kernel[margin : len(kernel) - margin]
