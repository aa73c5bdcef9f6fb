"""Regular grids for what has none: for a lattice of points, and to search or show the others on."""

import math

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._earth import EARTH_RADIUS
from fastgrid._geo.ruler import Ruler, lonlat
from fastgrid._io.dataset import Dataset
from fastgrid._io.georeference import Georeference, System

DEGREE = EARTH_RADIUS * math.pi / 180  # in metres
_OFF_NODE = 0.02  # of a step: how far rounding may have moved a point of a lattice
_MIN_NODES = 3


def as_lattice(xy: Floats, values: Floats, crs: System) -> Dataset | None:
    """The raster that points make, if they fill at least half the nodes of an even lattice."""
    x, y = xy
    across, down = _nodes(x), _nodes(-y)
    if across is None or down is None:
        return None
    (cols, width), (rows, height) = across, down
    shape = int(rows.max()) + 1, int(cols.max()) + 1
    if min(shape) < _MIN_NODES or 2 * len(x) < math.prod(shape):
        return None
    nodes = (rows * shape[1] + cols).astype(np.intp)
    if 2 * len(np.unique(nodes)) < math.prod(shape):
        return None
    cells = np.bincount(nodes, np.nan_to_num(values, posinf=np.inf), math.prod(shape))
    cells[np.bincount(nodes, values == values, len(cells)) == 0] = np.nan
    transform = width, 0, x.min() - width / 2, 0, -height, y.max() + height / 2
    return Dataset([cells.reshape(shape)], georeference=Georeference(transform, crs))


def _nodes(values: Floats) -> tuple[Floats, float] | None:
    """The node of each value, and the step between nodes."""
    distinct = np.unique(values)
    gaps = np.diff(distinct)
    gaps = gaps[gaps > 1e-7 * gaps.sum()]
    if not len(gaps):
        return None
    step = float((distinct[-1] - distinct[0]) / np.rint(gaps / gaps.min()).sum())
    places = (values - distinct[0]) / step
    return (np.rint(places), step) if abs(places - np.rint(places)).max() < _OFF_NODE else None


def grid_around(
    ruler: Ruler, xy: Floats, side: float, margin: float
) -> tuple[Georeference, tuple[int, int]]:
    """Cells of about a side over some places and a margin: in x and y where the ruler is plane, and
    otherwise in longitude and latitude."""
    if ruler.unit:
        x, y = xy
        side, margin = side / ruler.unit, margin / ruler.unit
        rows, cols = (math.ceil((np.ptp(axis) + 2 * margin) / side) for axis in (y, x))
        transform = side, 0, x.min() - margin, 0, -side, y.max() + margin
        return Georeference(transform, ruler.crs), (rows, cols)
    lon, lat = ruler.to_lonlat(xy)
    south, north = max(lat.min() - margin / DEGREE, -90), min(lat.max() + margin / DEGREE, 90)
    widest, narrowest = np.cos(np.radians([max(south, -north, 0), max(north, -south)]))
    west, east = narrowest_arc(lon)
    span = min(east - west + 2 * margin / DEGREE / narrowest, 360)
    rows, cols = (math.ceil(size * DEGREE / side) for size in (north - south, span * widest))
    transform = span / cols, 0, (west + east - span) / 2, 0, (south - north) / rows, north
    return Georeference(transform, lonlat()), (rows, cols)


def narrowest_arc(longitudes: Floats) -> tuple[float, float]:
    """West and east of the shortest run that holds them all. It may cross the date line."""
    ordered = np.unique((longitudes + 180) % 360 - 180)
    last = int(np.diff(ordered, append=ordered[0] + 360).argmax())
    west, east = ordered[(last + 1) % len(ordered)], ordered[last]
    return float(west), float(east if east >= west else east + 360)
