"""The shape of the Earth, which is the WGS84 ellipsoid.

The distance between two places is the straight chord between them, bent onto the mean sphere.
Angles are in degrees, and lengths in metres.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

EARTH_RADIUS = 6_371_008.8  # of the mean sphere
EQUATOR = 6_378_137.0  # the radius of the equator
SQUARED_ECCENTRICITY = 6.69437999014132e-3
# A saved raster's edges are rounded, so they may pass a pole or a full turn by this part of a cell.
MAX_EDGE_EXCESS = 1e-3


def on_meridian(lat: ArrayLike) -> tuple[Floats, Floats]:
    """How far a latitude lies from the Earth's axis, and how far north of the equator's plane."""
    angle = np.radians(lat)
    normal = EQUATOR / np.sqrt(1 - SQUARED_ECCENTRICITY * np.sin(angle) ** 2)
    return normal * np.cos(angle), normal * (1 - SQUARED_ECCENTRICITY) * np.sin(angle)


def to_space(lon: ArrayLike, lat: ArrayLike) -> Floats:
    """The Earth-centred x, y and z of places on the surface, along a new last axis."""
    axial, polar = on_meridian(lat)
    angle = np.radians(lon)
    return np.stack([axial * np.cos(angle), axial * np.sin(angle), polar], axis=-1)


def to_lonlat(points: Floats) -> tuple[Floats, Floats]:
    """The place on the surface that lies in each point's direction from the Earth's centre."""
    x, y, z = np.moveaxis(points, -1, 0)
    lon = np.arctan2(y, x)
    lat = np.arctan2(z, (1 - SQUARED_ECCENTRICITY) * np.hypot(x, y))
    return np.degrees(lon), np.degrees(lat)


def chord_of(distance: float) -> float:
    """The chord that spans a distance. Past half-way round, it is longer than any on the Earth."""
    half_angle = distance / (2 * EARTH_RADIUS)
    if half_angle > np.pi / 2:
        return 4 * EARTH_RADIUS
    return 2 * EARTH_RADIUS * float(np.sin(half_angle))
