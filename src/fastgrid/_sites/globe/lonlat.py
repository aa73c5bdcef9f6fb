"""The `lonlat` argument: the outer edges of a grid on the Earth."""

from typing import Any

import numpy as np

from fastgrid._arguments import xarray
from fastgrid._arguments.arrays import as_array, with_nan
from fastgrid._earth import MAX_EDGE_EXCESS
from fastgrid._sites.disk import Bounds


def as_bounds(lonlat: Any, shape: tuple[int, ...], grid: object) -> Bounds:
    """The edges of a grid of this shape, with row 0 at the north and column 0 at the west.

    A DataArray may run the other way along either axis. The edges are then those of its mirror
    image, in which all the distances are the same.
    """
    (top, bottom), (left, right) = _edges_as_stored(lonlat, grid)
    if top < bottom:
        top, bottom = -top, -bottom
    west, east = sorted((left, right))

    height = (top - bottom) / shape[0]
    if _passes_pole(top, height) or _passes_pole(-bottom, height):
        raise ValueError(f"lonlat has latitudes past 90: {bottom:g} to {top:g}")
    width = (east - west) / shape[1]
    if east - west > 360 + MAX_EDGE_EXCESS * width:
        raise ValueError(f"lonlat is over 360 degrees wide: {west:g} to {east:g}")
    return west, bottom, min(east, west + 360), top


def _passes_pole(edge: float, height: float) -> bool:
    """Whether a northern edge is too far north. A row may be centred on the pole."""
    excess = (edge - 90) / height  # in rows
    is_centred = abs(excess - 0.5) <= xarray.ALIGNMENT
    return excess > MAX_EDGE_EXCESS and not is_centred


def _edges_as_stored(lonlat: Any, grid: object) -> tuple[xarray.Edges, xarray.Edges]:
    """The outer edges of the first and the last row, and two edges of the columns."""
    lats, lons = xarray.centres(grid) if xarray.is_data_array(grid) else (None, None)
    if lonlat is True:
        if lats is None or lons is None:
            raise ValueError("lonlat=True needs a DataArray with latitudes and longitudes")
        return xarray.edges(lats), xarray.edges(lons, turn=360)

    # Any coordinates must agree with the given edges, which `xarray.edges` checks.
    west, south, east, north = _four_edges(lonlat)
    row_edges = (north, south) if lats is None else xarray.edges(lats, (south, north))
    if lons is not None:
        xarray.edges(lons, (west, east), turn=360)
    return row_edges, (west, east)


def _four_edges(lonlat: Any) -> Bounds:
    edges = with_nan(as_array(lonlat, "lonlat"))
    if edges.shape != (4,) or not np.isfinite(edges).all():
        raise ValueError(
            f"lonlat must be four finite numbers (west, south, east, north), not {lonlat!r}"
        )
    west, south, east, north = edges.tolist()
    if not (west < east and south < north):
        raise ValueError(
            f"lonlat must have west < east and south < north, not {lonlat!r}; across the date "
            "line, add 360 to east"
        )
    return west, south, east, north
