"""From a raster's cells to map coordinates and back."""

import math
import re
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from rasterio.crs import CRS

Floats = NDArray[np.float64]
System: TypeAlias = "CRS | None"  # the one type of coordinate system; None if there is none

ALIGNMENT = 0.01  # in cells; programs round the same extent differently when they save it


class Georeference(NamedTuple):
    """A raster's affine transform, as six numbers, and its coordinate system."""

    transform: tuple[float, ...]
    crs: System

    def centres(self, rows: ArrayLike, cols: ArrayLike) -> Floats:
        """x and y of the centres of cells, along a first axis of two."""
        a, b, c, d, e, f = self.transform
        down, across = np.add(rows, 0.5), np.add(cols, 0.5)
        return np.array([a * across + b * down + c, d * across + e * down + f])

    def cells(self, xy: Floats, shape: tuple[int, ...]) -> Floats:
        """Undo `centres`. A longitude is taken the way round that is nearest to the raster."""
        a, b, c, d, e, f = self.transform
        x, y = xy
        if turn := full_turn(self.crs):
            middle = self.centres((shape[0] - 1) / 2, (shape[1] - 1) / 2)[0]
            x = x - turn * np.floor((x - middle) / turn + 0.5)
        east, north, area = x - c, y - f, a * e - b * d
        cells: Floats = np.array([a * north - d * east, e * east - b * north]) / area - 0.5
        return cells

    def matches(self, other: "Georeference", shape: tuple[int, ...]) -> bool:
        """Tell whether both put the cells of a raster of this shape in the same places."""
        if self.crs and other.crs and not same_system(self.crs, other.crs):
            return False
        a, b, _, d, e, _ = self.transform
        corners = [0, shape[0], 0], [0, 0, shape[1]]
        gaps = np.hypot(*(self.centres(*corners) - other.centres(*corners)))
        return bool(gaps.max() <= ALIGNMENT * math.sqrt(abs(a * e - b * d)))


def full_turn(crs: System) -> float:
    """360 degrees in the unit of x, or 0 if that is no longitude."""
    return round(math.tau / crs.units_factor[1], 9) if crs and crs.is_geographic else 0


def as_crs(name: Any) -> "CRS":
    import rasterio

    # GDAL would also take the name of a file or a URL, and fetch it.
    if isinstance(name, str) and re.match(r"\s*(https?:|ftp:|/|\.)", name, re.I):
        raise ValueError(f"{name!r} is no code of a coordinate system, such as EPSG:4326")
    try:
        with rasterio.Env():  # which keeps GDAL from printing
            return rasterio.crs.CRS.from_user_input(name)
    except ValueError:
        raise ValueError(f"{name!r} is no known coordinate system, such as EPSG:4326") from None


def same_system(crs: "CRS", other: "CRS") -> bool:
    """A .prj file words the same system differently from a GeoTIFF."""
    return bool(
        crs is other
        or crs == other
        or (crs.to_epsg() and crs.to_epsg() == other.to_epsg())
        or (crs.to_dict() and crs.to_dict() == other.to_dict() and not crs.to_epsg())
    )
