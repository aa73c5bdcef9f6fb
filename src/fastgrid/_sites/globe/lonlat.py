"""The `lonlat` argument: the outer edges of a grid on the Earth."""

from typing import Any

import numpy as np

from fastgrid._arguments import xarray
from fastgrid._arguments.arrays import as_array, with_nan
from fastgrid._earth import MAX_EDGE_EXCESS
from fastgrid._sites.disk import Bounds


def as_bounds(lonlat: Any, shape: tuple[int, ...], grid: object) -> Bounds:
    """With row 0 at the north. Where it lies at the south, the bounds are those of the grid's
    mirror image in the equator, which has the same distances."""
    lats, lons = xarray.centres(grid) if xarray.is_data_array(grid) else (None, None)
    if lonlat is True:
        if lats is None or lons is None:
            raise ValueError("lonlat=True needs a DataArray with latitudes and longitudes")
        (north, south), (west, east) = xarray.edges(lats), xarray.edges(lons, turn=360)
    else:
        west, south, east, north = _as_edges(lonlat)
        if lats is not None:
            north, south = xarray.edges(lats, (south, north))
        if lons is not None:
            xarray.edges(lons, (west, east), turn=360)
    if north < south:
        north, south = -north, -south
    west, east = sorted((west, east))

    height, width = (north - south) / shape[0], (east - west) / shape[1]
    for edge in north, -south:
        excess = (edge - 90) / height  # half a cell, where a row is centred on the pole
        if excess > MAX_EDGE_EXCESS and abs(excess - 0.5) > xarray.ALIGNMENT:
            raise ValueError(f"lonlat has latitudes past 90: {south:g} to {north:g}")
    if east - west > 360 + MAX_EDGE_EXCESS * width:
        raise ValueError(f"lonlat is over 360 degrees wide: {west:g} to {east:g}")
    return west, south, min(east, west + 360), north


def _as_edges(lonlat: Any) -> Bounds:
    edges = with_nan(as_array(lonlat, "lonlat"))
    if edges.shape != (4,) or not np.isfinite(edges).all():
        raise ValueError(
            f"lonlat must be four finite numbers (west, south, east, north), not {lonlat!r}"
        )
    west, south, east, north = map(float, edges)
    if not (west < east and south < north):
        raise ValueError(
            f"lonlat must have west < east and south < north, not {lonlat!r}; across the date "
            "line, add 360 to east"
        )
    return west, south, east, north
