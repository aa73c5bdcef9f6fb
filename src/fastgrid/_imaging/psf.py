"""The blurs of lenses and cameras, as point-spread functions."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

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
    """A checked kernel with odd sides and a sum of 1, for a picture of this shape."""
    blur = psf if isinstance(psf, Blur) else Shake(cast(ArrayLike, psf))
    rows, cols = (2 * reach + 1 for reach in blur.reach)
    if rows > shape[0] | 1 or cols > shape[1] | 1:
        raise ValueError(f"psf has shape {rows, cols}, which is larger than the picture's, {shape}")
    return blur.kernel()


def _checked(psf: ArrayLike) -> Floats:
    grid = as_grid(psf, "psf", zero_is_data=True)
    if math.prod(grid.shape) > MAX_PIXELS:
        raise ValueError(f"psf is larger than any picture: the limit is {MAX_PIXELS:,} pixels")
    kernel = with_nan(loaded(grid, "psf"))
    if not np.isfinite(kernel).all():
        raise ValueError("psf must be finite, with no missing cell")
    kernel /= abs(kernel).max() or 1
    if not kernel.sum() > 1e-12:
        raise ValueError("psf must sum to more than 0")
    _check_origin(kernel)
    normalised: Floats = _trimmed(kernel) / kernel.sum()
    return np.ascontiguousarray(normalised)


def _check_origin(kernel: Floats) -> None:
    """Fourier methods keep a kernel's origin in the corner, and wrap the rest around."""
    around_centre = around_corner = 0.0
    for weights in abs(kernel).sum(axis=1), abs(kernel).sum(axis=0):
        places, side = np.arange(len(weights)), len(weights)
        around_centre += np.sum(weights * (places - (side - 1) // 2) ** 2)
        around_corner += np.sum(weights * np.minimum(places, side - places) ** 2)
    if 4 * around_corner < around_centre:
        raise ValueError(
            "psf seems to have its origin in the corner; move that to the centre, as "
            "numpy.fft.fftshift does, or pad it with zeros if it is meant as it is"
        )


def _trimmed(kernel: Floats) -> Floats:
    """With odd sides about SciPy's centre, which is (side - 1) // 2, and no margin of zeros."""
    for _ in range(2):
        kernel = np.pad(kernel, [(1 - len(kernel) % 2, 0), (0, 0)])
        used = np.flatnonzero(kernel.any(axis=1))
        margin = min(used[0], len(kernel) - 1 - used[-1])
        kernel = kernel[margin : len(kernel) - margin].T
    return kernel
