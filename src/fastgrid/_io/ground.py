"""How to measure distances on the ground in a raster."""

import math
import re
from typing import Any

import numpy as np

from fastgrid._earth import EARTH_RADIUS, MAX_EDGE_EXCESS
from fastgrid._io.dataset import LONLAT
from fastgrid._io.georeference import Floats, Georeference, convert, narrowest_arc, on_grid

DEGREE = EARTH_RADIUS * math.pi / 180  # in metres
MAX_DISTORTION = 0.05  # of a projection whose own lengths are used
_SAMPLES = 65  # along each side of a raster


def geometry_of(georeference: Georeference | None, shape: tuple[int, ...]) -> dict[str, Any] | None:
    """`cell_size` or `lonlat` for distances in metres, or None if the raster must be warped."""
    if georeference is None:
        raise ValueError("is not georeferenced, so give distances in cells")
    crs, (a, b, _, d, e, top) = georeference.crs, georeference.transform
    if not crs:
        raise ValueError("has no coordinate system; name it with --crs, or give distances in cells")
    wkt = "" if crs is LONLAT else crs.to_wkt()
    body = re.search(r'(?:SPHEROID|ELLIPSOID)\["([^"]*)",([\d.]+)', wkt)
    if body and abs(float(body[2]) / EARTH_RADIUS - 1) > 0.01:
        raise ValueError(f"lies on {body[1]}, not on Earth, so give distances in cells")

    if turn := georeference.full_turn:
        height, width, top = (360 / turn * side for side in (abs(e), abs(a), top))
        north = top if e < 0 else -top  # A mirror image has the same distances.
        south, east = north - height * shape[0], width * shape[1]
        excess = max((max(north, -south) - 90) / height, (east - 360) / width) if a and e else 1
        if max(north, -south) > 90 + max(height, 1):
            raise ValueError("has latitudes past 90, so its coordinate system is not the one given")
        return None if b or d or excess > MAX_EDGE_EXCESS else {"lonlat": (0, south, east, north)}

    height, width, unit = math.hypot(b, e), math.hypot(a, d), crs.units_factor[1]
    if abs(a * b + d * e) > 1e-6 * height * width:
        return None
    if body:  # A local system has none, and its lengths are taken as true.
        rows, cols = _samples(shape, 9)
        steps = _ground_steps(georeference, rows, cols) / [height * unit, width * unit]
        if not np.isfinite(steps).all():
            return None
        if abs(np.linalg.svd(steps, compute_uv=False) - 1).max() > MAX_DISTORTION:
            return None
    return {"cell_size": (height * unit, width * unit)}


def lonlat_grid(
    bounds: tuple[float, float, float, float], height: float, width: float
) -> tuple[Georeference, tuple[int, int]]:
    """Cells of at most so many degrees, over as much of the bounds as there is Earth."""
    west, south, east, north = bounds
    if east - west > 360:
        west, east = (west + east) / 2 - 180, (west + east) / 2 + 180
    south, north = max(south, -90), min(north, 90)
    rows, cols = math.ceil((north - south) / height), math.ceil((east - west) / width)
    transform = (east - west) / cols, 0, west, 0, (south - north) / rows, north
    return Georeference(transform, LONLAT), (rows, cols)


def lonlat_cover(
    source: Georeference, shape: tuple[int, ...]
) -> tuple[Georeference, tuple[int, int]]:
    """A grid of longitude and latitude that holds a raster, in cells like its central one."""
    rows, cols = _samples(shape, _SAMPLES)
    lon, lat = convert(*source.centres(rows, cols), source.crs, LONLAT)
    # Beyond a world map's outline some projections fail, and others start again.
    back = source.cells(*convert(lon, lat, LONLAT, source.crs), shape)
    on_map = np.hypot(back[0] - rows, back[1] - cols) < 0.5
    steps = _ground_steps(source, rows, cols)
    areas = np.linalg.norm(np.cross(steps[..., 0], steps[..., 1]), axis=1)
    off_centre = np.hypot(rows / shape[0] - 0.5, cols / shape[1] - 0.5)
    off_centre[~(on_map & (areas > 0) & (abs(lat) < 89.99))] = math.inf
    if off_centre[middle := off_centre.argmin()] == math.inf:
        raise ValueError("does not lie on the map of its coordinate system")
    height = math.sqrt(areas[middle]) / DEGREE
    width = height / max(math.cos(math.radians(lat[middle])), 0.1)

    (west, east), south, north = narrowest_arc(lon[on_map]), lat[on_map].min(), lat[on_map].max()
    if not on_map.all():  # The outline runs somewhere between the samples.
        south, north = south - 6, north + 6
    poles = source.cells(*convert(np.zeros(2), np.array([-90.0, 90]), LONLAT, source.crs), shape)
    inside = on_grid(np.transpose(poles), shape)
    if inside.any() or east - west > 330 or not on_map.all():
        west, east = round(lon[middle]) - 180, round(lon[middle]) + 180
    south, north = np.where(inside, [-90, 90], [south, north]).tolist()
    bounds = west - width, south - height, east + width, north + height
    return lonlat_grid(bounds, height, width)


def _samples(shape: tuple[int, ...], count: int) -> tuple[Floats, Floats]:
    """Rows and columns from one outer edge to the other."""
    rows, cols = np.meshgrid(*(np.linspace(-0.5, side - 0.5, count) for side in shape))
    return rows.ravel(), cols.ravel()


def _ground_steps(georeference: Georeference, rows: Floats, cols: Floats) -> Floats:
    """At each cell, the steps of a row and of a column in space, as the columns of a matrix."""
    step = 0.1
    centres = georeference.centres(np.r_[rows, rows + step, rows], np.r_[cols, cols, cols + step])
    lon, lat = np.radians(convert(*centres, georeference.crs, LONLAT))
    places = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=1)
    start, below, beside = places.reshape(3, -1, 3)
    steps: Floats = np.stack([below - start, beside - start], axis=2) * (EARTH_RADIUS / step)
    return steps
