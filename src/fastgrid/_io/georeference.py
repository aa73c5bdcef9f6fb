"""Coordinate systems, and the way from a raster's cells to map coordinates and back.

The affine transform is (a, b, c, d, e, f), in rasterio's order:

    x = a * col + b * row + c
    y = d * col + e * row + f

There, row and col are measured from the raster's outer corner. Everywhere else in this module they
are measured from the centre of its first cell.
"""

import math
import re
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fastgrid._arguments.arrays import Floats
from fastgrid._arguments.xarray import ALIGNMENT

if TYPE_CHECKING:
    from rasterio.crs import CRS

System: TypeAlias = "CRS | None"  # the one type of coordinate system; None if there is none


class Georeference(NamedTuple):
    """A raster's affine transform, and its coordinate system."""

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
            middle_x, _ = self.centres((shape[0] - 1) / 2, (shape[1] - 1) / 2)
            x = x - turn * np.floor((x - middle_x) / turn + 0.5)
        east, north = x - c, y - f
        determinant = a * e - b * d
        down = (a * north - d * east) / determinant
        across = (e * east - b * north) / determinant
        return np.array([down - 0.5, across - 0.5])

    def starting_at(self, row: int, col: int) -> "Georeference":
        """That of the part of the raster whose first cell is this one."""
        a, b, c, d, e, f = self.transform
        return Georeference((a, b, c + a * col + b * row, d, e, f + d * col + e * row), self.crs)

    def matches(self, other: "Georeference", shape: tuple[int, ...]) -> bool:
        """Whether both put the cells of a raster of this shape in the same places."""
        if self.crs and other.crs and not same_system(self.crs, other.crs):
            return False
        a, b, _, d, e, _ = self.transform
        cell_side = math.sqrt(abs(a * e - b * d))
        corners = [0, shape[0], 0], [0, 0, shape[1]]  # Three corners fix an affine transform.
        gaps = np.hypot(*(self.centres(*corners) - other.centres(*corners)))
        return bool(gaps.max() <= ALIGNMENT * cell_side)


def full_turn(crs: System) -> float:
    """360 degrees in the unit of x, or 0 if x is no longitude."""
    if not (crs and crs.is_geographic):
        return 0
    radians_per_unit: float = crs.units_factor[1]
    return round(math.tau / radians_per_unit, 9)


def as_crs(name: object) -> "CRS":
    """The system of a code, of WKT, or of another library's object."""
    import rasterio

    # GDAL would also take the name of a file or a URL, and fetch it.
    if isinstance(name, str) and re.match(r"\s*(https?:|ftp:|/|\.)", name, re.I):
        raise ValueError(f"{name!r} is no code of a coordinate system, such as EPSG:4326")
    try:
        with rasterio.Env():  # This keeps GDAL from printing.
            return rasterio.crs.CRS.from_user_input(name)
    except ValueError:
        raise ValueError(f"{name!r} is no known coordinate system, such as EPSG:4326") from None


def as_wkt(crs: "CRS") -> str:
    """The text by which a system is handed to pyproj and GeoPandas."""
    return str(crs.to_wkt(version="WKT2_2019"))


def same_system(crs: "CRS", other: "CRS") -> bool:
    """Equality is not enough, as a .prj file words the same system differently from a GeoTIFF."""
    if crs is other or crs == other:
        return True
    if code := crs.to_epsg():
        return bool(code == other.to_epsg())
    parameters = crs.to_dict()
    return bool(parameters) and parameters == other.to_dict()
