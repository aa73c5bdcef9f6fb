"""How to measure between places: as straight lines in a space of three dimensions.

A ruler takes places to points in that space, where one k-d tree serves every coordinate system. A
projection that is nearly true to scale is laid flat there. Any other system is wrapped round the
Earth, and a distance on the ground becomes its chord.

Throughout `_geo`, `xy` is an array of places whose first axis holds x and y, and `points` is an
array whose last axis holds the three coordinates in space.
"""

import math
import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastgrid import _earth
from fastgrid._arguments.arrays import Floats
from fastgrid._arguments.lengths import Length
from fastgrid._io.georeference import Georeference, System, as_crs, as_wkt, full_turn, same_system

if TYPE_CHECKING:
    from pyproj import Transformer
    from rasterio.crs import CRS

DEGREE = _earth.EARTH_RADIUS * math.pi / 180  # in metres
# A projection's own lengths are used while its lengths and its areas are this near to true.
MAX_LENGTH_ERROR = 0.05
MAX_AREA_ERROR = 0.02
_ELLIPSOID = re.compile(r'(?:SPHEROID|ELLIPSOID)\["(?P<name>[^"]*)",(?P<radius>[\d.]+)')  # in WKT


@cache
def lonlat() -> "CRS":
    return as_crs("EPSG:4326")


def convert(xy: Floats, source: System, target: System) -> Floats:
    """The places in another system, or NaN where it has none. No system means the other one."""
    if source and target and not same_system(source, target):
        xy = np.array(_transformer(as_wkt(source), as_wkt(target)).transform(*xy))
    return np.where(np.isfinite(xy).all(axis=0), xy, np.nan)


@cache
def _transformer(source: str, target: str) -> "Transformer":
    import pyproj

    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError:
        raise ValueError("there is no way between the two coordinate systems") from None


class PlaneRuler(NamedTuple):
    """Measures along the straight lines of a map."""

    crs: System
    scale: float  # the length of one unit of x or y

    def to_space(self, xy: Floats) -> Floats:
        x, y = xy * self.scale
        return np.stack([x, y, np.zeros_like(x)], axis=-1)

    def from_space(self, points: Floats) -> Floats:
        return np.moveaxis(points[..., :2], -1, 0) / self.scale

    def straight(self, length: Length) -> float:
        """What counts is nearer than this in space."""
        if length.in_metres:
            return length.inside
        return length.size * (1 - 1e-10)  # The rim stays out, even after a place is read back.

    def grid_around(
        self, xy: Floats, side: float, margin: float
    ) -> tuple[Georeference, tuple[int, int]]:
        """Square cells over some places and a margin, and the shape that they make."""
        x, y = xy
        side /= self.scale
        margin /= self.scale
        rows = math.ceil((np.ptp(y) + 2 * margin) / side)
        cols = math.ceil((np.ptp(x) + 2 * margin) / side)
        transform = side, 0, x.min() - margin, 0, -side, y.max() + margin
        return Georeference(transform, self.crs), (rows, cols)


class GlobeRuler(NamedTuple):
    """Measures in metres on the round Earth."""

    crs: System

    def to_lonlat(self, xy: Floats) -> Floats:
        if turn := full_turn(self.crs):
            return xy * (360 / turn)
        return convert(xy, self.crs, lonlat())

    def to_space(self, xy: Floats) -> Floats:
        return _earth.to_space(*self.to_lonlat(xy))

    def from_space(self, points: Floats) -> Floats:
        degrees = np.array(_earth.to_lonlat(points))
        if turn := full_turn(self.crs):
            return degrees * (turn / 360)
        return convert(degrees, lonlat(), self.crs)

    def straight(self, length: Length) -> float:
        """What counts is nearer than this in space."""
        return _earth.chord_of(length.inside)

    def grid_around(
        self, xy: Floats, side: float, margin: float
    ) -> tuple[Georeference, tuple[int, int]]:
        """Cells in longitude and latitude, at most `side` across, over some places and a margin."""
        lon, lat = self.to_lonlat(xy)
        south = max(lat.min() - margin / DEGREE, -90)
        north = min(lat.max() + margin / DEGREE, 90)
        # The longest and the shortest parallel between those, as shares of the equator.
        longest, shortest = np.cos(np.radians([max(south, -north, 0), max(north, -south)]))
        west, east = narrowest_arc(lon)
        span = min(east - west + 2 * margin / DEGREE / shortest, 360)
        rows = math.ceil((north - south) * DEGREE / side)
        cols = math.ceil(span * longest * DEGREE / side)
        transform = span / cols, 0, (west + east - span) / 2, 0, (south - north) / rows, north
        return Georeference(transform, lonlat()), (rows, cols)


Ruler = PlaneRuler | GlobeRuler


def ruler_for(radius: Length, crs: System, xy: Floats) -> Ruler:
    """The ruler for data whose outermost places are among `xy`."""
    if not radius.in_metres:
        return PlaneRuler(crs, 1)
    if not crs:
        raise ValueError(
            "has no coordinate system; name it with --crs, or give distances with no unit"
        )
    body = _ELLIPSOID.search(crs.to_wkt())
    if body and abs(float(body["radius"]) / _earth.EARTH_RADIUS - 1) > 0.01:
        raise ValueError(f"lies on {body['name']}, not on Earth, so give distances in cells")
    # A local system lies on no body, and its lengths are taken as true.
    if crs.is_geographic or (body and not _is_true_to_scale(crs, xy)):
        return GlobeRuler(crs)
    return PlaneRuler(crs, crs.units_factor[1])


def _is_true_to_scale(crs: "CRS", xy: Floats) -> bool:
    """Whether a projection keeps lengths and areas at some places, by Tissot's indicatrix."""
    from rasterio.warp import transform  # This spares a plain raster the import of pyproj.

    x, y = xy
    try:
        degrees = transform(crs, lonlat(), np.r_[x, x + 1, x], np.r_[y, y, y + 1])
    except Exception:  # A place is off the map. rasterio has no public class for that.
        return False
    if not np.isfinite(degrees).all():
        return False
    start, east, north = _earth.to_space(*degrees).reshape(3, -1, 3)
    jacobians = np.stack([east - start, north - start], axis=2) / crs.units_factor[1]
    scales = np.linalg.svd(jacobians, compute_uv=False)
    length_error = abs(scales - 1).max()
    area_error = abs(scales.prod(axis=1) - 1).max()
    return bool(length_error <= MAX_LENGTH_ERROR and area_error <= MAX_AREA_ERROR)


def outermost(xy: Floats) -> Floats:
    """The places with the least and the greatest x and y."""
    return xy[:, np.r_[xy.argmin(axis=1), xy.argmax(axis=1)]]


def narrowest_arc(longitudes: Floats) -> tuple[float, float]:
    """West and east of the shortest arc that holds them all. It may cross the date line."""
    ordered = np.unique((longitudes + 180) % 360 - 180)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    widest = int(gaps.argmax())  # The arc is all but this gap.
    west = float(ordered[(widest + 1) % len(ordered)])
    east = float(ordered[widest])
    if east < west:
        east += 360
    return west, east
