"""How to measure between places: as straight lines in a space of three dimensions.

Places are an array `xy`, whose first axis holds x and y. In space, the last axis holds the three.
"""

import math
import re
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fastgrid import _earth
from fastgrid._arguments.arrays import Floats
from fastgrid._arguments.scalars import as_length
from fastgrid._io.georeference import System, as_crs, full_turn, same_system

UNITS = {"km": 1000, "mi": 1609.344, "m": 1}
RIM = 1e-3  # metres; on a regular grid some cells lie exactly at a round distance
MAX_LENGTH_ERROR, MAX_AREA_ERROR = 0.05, 0.02  # of a projection whose own lengths are used


class Length(NamedTuple):
    size: float
    in_metres: bool

    @property
    def inside(self) -> float:
        """What counts is nearer than this."""
        return max(self.size - RIM, 0) if self.in_metres else self.size


def length_of(value: Any, name: str) -> Length:
    unit = ""
    if isinstance(value, str):
        unit = next((unit for unit in UNITS if value.lower().endswith(unit)), "")
        with suppress(ValueError):
            value = float(value[: len(value) - len(unit)])
    if isinstance(value, str) or as_length(value, name) == math.inf:
        raise ValueError(f"{name} must be a length such as 12.5, 1500m, 2km or 3mi, not {value!r}")
    return Length(float(value) * UNITS.get(unit, 1), bool(unit))


@cache
def lonlat() -> System:
    return as_crs("EPSG:4326")


@cache
def _transformer(source: str, target: str) -> Any:
    import pyproj

    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError:
        raise ValueError("there is no way between the two coordinate systems") from None


def convert(xy: Floats, source: System, target: System) -> Floats:
    """The places in another system, or NaN where it has none. No system means the other one."""
    if source and target and not same_system(source, target):
        texts = (crs.to_wkt(version="WKT2_2019") for crs in (source, target))
        xy = np.array(_transformer(*texts).transform(*xy))
    return np.where(np.isfinite(xy).all(axis=0), xy, np.nan)


class Ruler(NamedTuple):
    """On a plane, x and y times `unit`. On the round Earth, where `unit` is 0, metres of chord."""

    crs: System
    unit: float

    def to_lonlat(self, xy: Floats) -> Floats:
        turn = full_turn(self.crs)
        return xy * (360 / turn) if turn else convert(xy, self.crs, lonlat())

    def to_space(self, xy: Floats) -> Floats:
        if self.unit:
            return np.stack([*(xy * self.unit), np.zeros_like(xy[0])], -1)
        return _earth.to_space(*self.to_lonlat(xy))

    def from_space(self, points: Floats) -> Floats:
        if self.unit:
            return np.moveaxis(points[..., :2], -1, 0) / self.unit
        degrees, turn = np.array(_earth.to_lonlat(points)), full_turn(self.crs)
        return degrees * (turn / 360) if turn else convert(degrees, lonlat(), self.crs)

    def straight(self, length: Length) -> float:
        """What counts is nearer than this in space. A bare length leaves out its rim, even for a
        place that has been through a file."""
        inside = length.inside if length.in_metres else length.size * (1 - 1e-10)
        return inside if self.unit else _earth.chord_of(inside)


def ruler_for(radius: Length, crs: System, xy: Floats) -> Ruler:
    """For places whose outermost are these."""
    if not radius.in_metres:
        return Ruler(crs, 1)
    if not crs:
        raise ValueError(
            "has no coordinate system; name it with --crs, or give distances with no unit"
        )
    body = re.search(r'(?:SPHEROID|ELLIPSOID)\["([^"]*)",([\d.]+)', crs.to_wkt())
    if body and abs(float(body[2]) / _earth.EARTH_RADIUS - 1) > 0.01:
        raise ValueError(f"lies on {body[1]}, not on Earth, so give distances in cells")
    # A local system lies on no body, and its lengths are taken as true.
    is_plane = not crs.is_geographic and (not body or _is_true(crs, *xy))
    return Ruler(crs, crs.units_factor[1] if is_plane else 0)


def _is_true(crs: Any, x: Floats, y: Floats) -> bool:
    """By GDAL rather than pyproj, which a plain raster is spared from importing."""
    from rasterio.warp import transform

    try:
        moved = np.asarray_chkfinite(
            transform(crs, lonlat(), np.r_[x, x + 1, x], np.r_[y, y, y + 1])
        )
    except Exception:  # A place is off the map. rasterio has no public class for that.
        return False
    start, east, north = _earth.to_space(*moved).reshape(3, -1, 3)
    steps = np.stack([east - start, north - start], axis=2) / crs.units_factor[1]
    scales = np.linalg.svd(steps, compute_uv=False)
    lengths, areas = abs(scales - 1).max(), abs(scales.prod(axis=1) - 1).max()
    return bool(lengths <= MAX_LENGTH_ERROR and areas <= MAX_AREA_ERROR)
