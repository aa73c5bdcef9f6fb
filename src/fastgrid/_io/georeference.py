"""From cells to map coordinates and back, and from one coordinate system to another."""

import math
import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

# In cells. Programs round the same extent differently when they save it.
_ALIGNMENT_TOLERANCE = 0.01


class Georeference(NamedTuple):
    """A raster's affine transform, as six numbers, and its coordinate system, which may be None."""

    transform: tuple[float, ...]
    crs: Any

    def centres(self, rows: ArrayLike, cols: ArrayLike) -> tuple[Floats, Floats]:
        """x and y of the centres of cells."""
        a, b, c, d, e, f = self.transform
        down, across = np.add(rows, 0.5), np.add(cols, 0.5)
        return a * across + b * down + c, d * across + e * down + f

    def cells(self, x: Floats, y: Floats, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """Undo `centres`. A longitude is taken the way round that is nearest to the raster."""
        a, b, c, d, e, f = self.transform
        with np.errstate(invalid="ignore"):
            if turn := self.full_turn:
                middle = self.centres((shape[0] - 1) / 2, (shape[1] - 1) / 2)[0]
                x = x - turn * np.floor((x - middle) / turn + 0.5)
            east, north, area = x - c, y - f, a * e - b * d
            return (a * north - d * east) / area - 0.5, (e * east - b * north) / area - 0.5

    @property
    def full_turn(self) -> float | None:
        """360 degrees in the unit of x, if that is a longitude."""
        if isinstance(self.crs, str):  # a table's, which needs no rasterio
            return 360
        is_geographic = self.crs and self.crs.is_geographic
        return round(math.tau / self.crs.units_factor[1], 9) if is_geographic else None

    def matches(self, other: "Georeference", shape: tuple[int, ...]) -> bool:
        """Tell whether both put the cells of a raster of this shape in the same places."""
        if self.crs and other.crs and not same_system(self.crs, other.crs):
            return False
        a, b, _, d, e, _ = self.transform
        corners = [0, shape[0], 0], [0, 0, shape[1]]
        gaps = np.hypot(*np.subtract(self.centres(*corners), other.centres(*corners)))
        return bool(gaps.max() <= _ALIGNMENT_TOLERANCE * math.sqrt(abs(a * e - b * d)))


def on_grid(places: Floats, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Which fractional (row, col) lie within the outer edges."""
    return np.asarray(((places >= -0.5) & (places <= np.subtract(shape, 0.5))).all(axis=1))


def as_crs(name: Any) -> Any:
    import rasterio

    # GDAL would also take the name of a file or a URL, and fetch it.
    if isinstance(name, str) and re.match(r"\s*(https?:|ftp:|/|\.)", name, re.I):
        raise ValueError(f"{name!r} is no code of a coordinate system, such as EPSG:4326")
    try:
        with rasterio.Env():  # which keeps GDAL from printing
            return rasterio.crs.CRS.from_user_input(name)
    except ValueError:
        raise ValueError(f"{name!r} is no known coordinate system, such as EPSG:4326") from None


def same_system(crs: Any, other: Any) -> bool:
    """A .prj file words the same system differently from a GeoTIFF."""
    if crs is other or (type(crs) is type(other) and crs == other):
        return True
    crs, other = as_crs(crs), as_crs(other)
    return bool(
        (crs.to_dict() and crs.to_dict() == other.to_dict())
        or (crs.to_epsg() and crs.to_epsg() == other.to_epsg())
    )


def convert(x: Floats, y: Floats, source: Any, target: Any) -> tuple[Floats, Floats]:
    """Coordinates in another system; NaN where it has none. No system means the other one."""
    if not (source and target and len(x)) or same_system(source, target):
        return x, y
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    with suppress(CPLE_BaseError):
        found = np.array(transform(source, target, x, y))
        found[:, ~np.isfinite(found).all(axis=0)] = np.nan
        return found[0], found[1]
    if len(x) == 1:
        return np.full(1, np.nan), np.full(1, np.nan)
    # One point that is off the map fails them all.
    halves = [
        convert(x[half], y[half], source, target) for half in np.array_split(range(len(x)), 2)
    ]
    found = np.hstack(halves)
    return found[0], found[1]


def narrowest_arc(longitudes: Floats) -> tuple[float, float]:
    """West and east of the shortest run that holds them all. It may cross the date line."""
    ordered = np.unique((longitudes + 180) % 360 - 180)
    last = int(np.diff(ordered, append=ordered[0] + 360).argmax())
    west, east = ordered[(last + 1) % len(ordered)], ordered[last]
    return float(west), float(east if east >= west else east + 360)
