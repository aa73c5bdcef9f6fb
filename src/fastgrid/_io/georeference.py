"""From cells to map coordinates and to metres."""

import math
from typing import Any, NamedTuple

_WGS84_RADIUS = 6378137.0
_WGS84_ECCENTRICITY_SQUARED = 6.69437999014e-3
_MAX_WIDTH_RATIO = 1.01
# In cells. Programs round the same extent differently when they save it.
_ALIGNMENT_TOLERANCE = 0.01


class Georeference(NamedTuple):
    """A raster's affine transform and its rasterio CRS, which may be None."""

    transform: Any
    crs: Any

    def centre(self, row: int, col: int) -> tuple[float, float]:
        """Return x and y of a cell's centre."""
        a, b, c, d, e, f = self.transform[:6]
        return a * (col + 0.5) + b * (row + 0.5) + c, d * (col + 0.5) + e * (row + 0.5) + f

    def matches(self, other: "Georeference", shape: tuple[int, ...]) -> bool:
        """Tell whether both put the cells of a raster of this shape in the same places."""
        if self.crs and other.crs and not _same_system(self.crs, other.crs):
            return False
        tolerance = _ALIGNMENT_TOLERANCE * math.sqrt(abs(self.transform.determinant))
        corners = [(0, 0), (shape[0], 0), (0, shape[1])]
        return all(math.dist(self.centre(*at), other.centre(*at)) <= tolerance for at in corners)

    @property
    def is_mercator(self) -> bool:
        return bool(self.crs) and 'PROJECTION["Mercator' in self.crs.to_wkt()

    def cell_metres(self, rows: int) -> tuple[float, float]:
        """Return a cell's height and width in metres, for a raster of `rows` rows."""
        if not self.crs:
            raise ValueError("has no coordinate system, so give distances in cells")
        a, b, _, d, e, top = self.transform[:6]
        height, width = math.hypot(b, e), math.hypot(a, d)
        sheared = abs(a * b + d * e) > 1e-6 * height * width
        if sheared or (self.crs.is_geographic and (b or d)):
            raise ValueError("its cells are not rectangles; reproject it")
        unit = self.crs.units_factor[1]  # in radians if geographic, else in metres
        if not self.crs.is_geographic:
            return height * unit, width * unit
        north, east = _metres_per_radian(top * unit, (top + e * rows) * unit)
        return height * unit * north, width * unit * east


def _same_system(crs: Any, other: Any) -> bool:
    """A .prj file words the same system differently from a GeoTIFF."""
    return bool(crs == other or (crs.to_dict() and crs.to_proj4() == other.to_proj4())) or (
        crs.to_epsg() is not None and crs.to_epsg() == other.to_epsg()
    )


def _metres_per_radian(top: float, bottom: float) -> tuple[float, float]:
    """Return the scale northward and eastward, half-way between two latitudes."""
    widest = 1.0 if top * bottom < 0 else max(math.cos(top), math.cos(bottom))
    if widest > _MAX_WIDTH_RATIO * min(math.cos(top), math.cos(bottom)):
        raise ValueError(
            "the width of its longitude/latitude cells varies by over 1%; "
            "reproject it, or give distances in cells"
        )
    middle = (top + bottom) / 2
    squeeze = 1 - _WGS84_ECCENTRICITY_SQUARED * math.sin(middle) ** 2
    normal = _WGS84_RADIUS / math.sqrt(squeeze)
    return normal * (1 - _WGS84_ECCENTRICITY_SQUARED) / squeeze, normal * math.cos(middle)
