"""The WGS84 Earth. A distance is the straight chord between two places on it, bent onto the mean
sphere."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

EARTH_RADIUS = 6_371_008.8  # the mean, in metres
EQUATOR = 6_378_137.0  # its radius
SQUARED_ECCENTRICITY = 6.69437999014132e-3
MAX_EDGE_EXCESS = 1e-3  # the cells by which a saved raster's rounded edges may pass the Earth's


def on_meridian(lat: ArrayLike) -> tuple[Floats, Floats]:
    """Metres from the axis, and north of the equator's plane."""
    angle = np.radians(lat)
    normal = EQUATOR / np.sqrt(1 - SQUARED_ECCENTRICITY * np.sin(angle) ** 2)
    return normal * np.cos(angle), normal * (1 - SQUARED_ECCENTRICITY) * np.sin(angle)


def to_space(lon: ArrayLike, lat: ArrayLike) -> Floats:
    """Metres from the Earth's centre, on a last axis of three."""
    axial, polar = on_meridian(lat)
    return np.stack([axial * np.cos(np.radians(lon)), axial * np.sin(np.radians(lon)), polar], -1)


def to_lonlat(points: Floats) -> tuple[Floats, Floats]:
    """Of the place on the surface that lies in each point's direction from the centre."""
    x, y, z = np.moveaxis(points, -1, 0)
    lat = np.arctan2(z, (1 - SQUARED_ECCENTRICITY) * np.hypot(x, y))
    return np.degrees(np.arctan2(y, x)), np.degrees(lat)


def chord_of(distance: float) -> float:
    """One that passes half-way round takes in the whole Earth."""
    angle = distance / (2 * EARTH_RADIUS)
    return 2 * EARTH_RADIUS * float(np.sin(angle)) if angle <= np.pi / 2 else 4 * EARTH_RADIUS
