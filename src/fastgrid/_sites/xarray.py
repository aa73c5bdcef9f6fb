"""xarray's DataArrays, as rioxarray gives them. xarray is never imported here."""

import sys
from typing import Any

import numpy as np

from fastgrid._validation import Raster, Slices, is_dask

WHOLE_CELLS = 2**24  # a larger array may still be on disk, so it is read by windows
ALIGNMENT = 0.01  # in cells; programs round the same coordinates differently


def is_data_array(value: object) -> bool:
    return "xarray" in sys.modules and isinstance(value, sys.modules["xarray"].DataArray)


class _Decoded:
    """A DataArray's values, scaled and with NaN for its fill value, a window at a time."""

    def __init__(self, array: Any) -> None:
        about = array.attrs
        self.array, self.shape = array, array.shape
        self.scale, self.offset = about.get("scale_factor", 1), about.get("add_offset", 0)
        fills = [about.get(key) for key in ("_FillValue", "nodata", "missing_value")]
        self.fills = [fill for fill in np.hstack(fills) if fill is not None and fill == fill]
        self.dtype = self.decode(np.empty(0, array.dtype)).dtype

    def decode(self, stored: Any) -> Any:
        values = stored
        if (self.scale, self.offset) != (1, 0):
            values = stored.astype(float) * self.scale + self.offset
        for fill in self.fills:
            with np.errstate(over="ignore"):
                marker = stored.dtype.type(fill) if stored.dtype.kind == "f" else fill
            values = np.where(stored == marker, np.float32("nan"), values)
        return values

    def __getitem__(self, window: Slices | tuple[int, ...]) -> Any:
        part = self.array[window]
        return _Decoded(part) if isinstance(window[0], int) else self.decode(part.values)


def unwrap(array: Any) -> Raster:
    decoded = _Decoded(array)
    if array.chunks is not None and is_dask(array.data):
        decoded.array = None  # so that no task carries it
        lazy: Raster = array.data.map_blocks(decoded.decode, dtype=decoded.dtype)
        return lazy
    return decoded if array.size > WHOLE_CELLS else decoded.decode(array.values)


def wrap(values: Any, like: Any) -> Any:
    result = type(like)(values, like.coords, like.dims, like.name)
    for ours, theirs in (result.attrs, like.attrs), (result.encoding, like.encoding):
        if "grid_mapping" in theirs:
            ours["grid_mapping"] = theirs["grid_mapping"]
    return result


def check_north_up(array: Any) -> None:
    rows = array.indexes.get(array.dims[-2]) if array.ndim > 1 else None
    if rows is not None and rows.dtype.kind == "f" and rows[0] < rows[-1]:
        raise ValueError(f"lonlat needs row 0 at the north, but {array.dims[-2]} rises; reverse it")


def aligned(allowed: Any, grid: Any) -> Any:
    """The cells of `allowed` that lie at the grid's coordinates."""
    dims = grid.dims[-2:]
    if not set(dims) <= set(allowed.dims):
        raise ValueError(f"allowed has dimensions {allowed.dims}, but the grid has {dims}")
    systems = [getattr(getattr(array, "rio", None), "crs", None) for array in (allowed, grid)]
    if all(systems) and systems[0] != systems[1]:
        raise ValueError("allowed is in another coordinate system than the grid; reproject it")
    for dim in set(dims) & set(allowed.indexes) & set(grid.indexes):
        ours, theirs = grid.indexes[dim], allowed.indexes[dim]
        if not ours.equals(theirs):
            near = {}
            if ours.dtype.kind == "f" and len(ours) > 1:
                near = {"method": "nearest", "tolerance": ALIGNMENT * abs(ours[1] - ours[0])}
            places = theirs.get_indexer(ours, **near)
            if (places < 0).any():
                raise ValueError(f"allowed does not have the grid's {dim} coordinates; reindex it")
            allowed = allowed.isel({dim: places})
    return allowed.transpose(..., *dims)
