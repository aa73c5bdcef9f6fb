"""xarray's DataArrays: their values, the order of their axes, and their edges on the Earth.

xarray is never imported here. Whoever holds a DataArray has done that.
"""

import re
import sys
from collections.abc import Hashable
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

WHOLE_CELLS = 2**24  # a larger array may still be on disk, so it is read by windows
ALIGNMENT = 0.01  # in cells; programs round the same coordinates differently

_AXIS_WORDS = {"y", "lat", "latitude"}, {"x", "lon", "long", "longitude"}
_PACKING = {"scale_factor": 1, "add_offset": 0, "_Unsigned": None}  # with what changes nothing
_MARKERS = ("_FillValue", "nodata", "missing_value")


def is_data_array(value: object) -> TypeGuard[Any]:
    return "xarray" in sys.modules and isinstance(value, sys.modules["xarray"].DataArray)


def _named_dims(array: Any) -> list[Hashable]:
    """The dimensions that are named as y and as x, if there is one of each."""
    words = {dim: re.findall("[a-z]+", str(dim).lower()) for dim in array.dims}
    found = [[dim for dim in words if names.intersection(words[dim])] for names in _AXIS_WORDS]
    dims = [each[0] for each in found if len(each) == 1]
    return dims if len(set(dims)) == 2 else []


def _grid_dims(array: Any) -> list[Hashable]:
    return _named_dims(array) or list(array.dims[-2:])


def grid_order(value: object) -> list[int] | None:
    """The axes in the order that puts y and x last, if `value` is a DataArray that names them."""
    if not (is_data_array(value) and (grid := _named_dims(value))):
        return None
    others = [dim for dim in value.dims if dim not in grid]
    return [value.dims.index(dim) for dim in others + grid]


def is_turned(value: object) -> bool:
    """Whether x comes before y."""
    order = grid_order(value)
    return order is not None and order[-1] < order[-2]


def in_order_of(value: object, result: NDArray[Any]) -> NDArray[Any]:
    """Undo `grid_order`, on a result of the same dimensions, which may be a Dask array."""
    order = grid_order(value)
    return result if order is None else result.transpose(np.argsort(order).tolist())


class _Decoder:
    """From stored values to what they mean, with NaN for a missing one."""

    def __init__(self, array: Any, zero_is_data: bool) -> None:
        # A comparison keeps the attributes of what it compared, which say nothing of its result.
        about = {} if array.dtype == bool else array.attrs
        self.packing = {key: about[key] for key in _PACKING.keys() & about.keys()}
        self.is_packed = any(value != _PACKING[key] for key, value in self.packing.items())
        markers = [each for key in _MARKERS for each in np.ravel(about.get(key, ()))]
        self.markers = [each for each in markers if each is not None and each == each]
        if zero_is_data:
            self.markers = [each for each in self.markers if each != 0]

    def __call__(self, stored: Any) -> Any:
        values, missing = np.ma.getdata(stored), np.ma.getmask(stored)
        for marker in self.markers:
            with np.errstate(over="ignore"):
                as_stored = values.dtype.type(marker) if values.dtype.kind == "f" else marker
            missing = missing | (values == as_stored)
        if self.is_packed:
            import xarray

            packed = xarray.DataArray(values, attrs=self.packing).to_dataset(name="values")
            values = xarray.decode_cf(packed)["values"].values
        return values if missing is np.ma.nomask else np.where(missing, np.float32("nan"), values)


class _Windows:
    """A DataArray that is decoded a window at a time."""

    def __init__(self, array: Any, decode: _Decoder) -> None:
        self.array, self.decode, self.shape = array, decode, array.shape
        self.dtype = decode(np.empty(0, array.dtype)).dtype

    def __getitem__(self, window: tuple[slice | int, ...]) -> Any:
        part = self.array[window]
        return (
            _Windows(part, self.decode) if isinstance(window[0], int) else self.decode(part.values)
        )


def unwrap(array: Any, zero_is_data: bool) -> Any:
    """The decoded values, with the grid's axes last."""
    array, decode = array.transpose(..., *_grid_dims(array)), _Decoder(array, zero_is_data)
    if array.chunks is not None:
        return array.data.map_blocks(decode, meta=decode(np.empty((0,) * array.ndim, array.dtype)))
    return _Windows(array, decode) if array.size > WHOLE_CELLS else decode(array.values)


def scaling(value: object) -> tuple[float, float]:
    """The scale and the offset that `unwrap` applies."""
    about = value.attrs if is_data_array(value) else {}
    return float(about.get("scale_factor", 1)), float(about.get("add_offset", 0))


def wrap(values: Any, like: Any) -> Any:
    result = type(like)(in_order_of(like, values), like.coords, like.dims, like.name)
    for ours, theirs in (result.attrs, like.attrs), (result.encoding, like.encoding):
        if "grid_mapping" in theirs:
            ours["grid_mapping"] = theirs["grid_mapping"]
    return result


def aligned(layer: Any, name: str, grid: Any) -> Any:
    """The cells of a layer that lie at the grid's coordinates."""
    dims = _grid_dims(grid)
    if not set(dims) <= set(layer.dims):
        raise ValueError(f"{name} has dimensions {layer.dims}, but the grid has {tuple(dims)}")
    systems = [getattr(getattr(array, "rio", None), "crs", None) for array in (layer, grid)]
    if all(systems) and systems[0] != systems[1]:
        raise ValueError(f"{name} is in another coordinate system than the grid; reproject it")
    for dim in set(dims) & set(layer.indexes) & set(grid.indexes):
        ours, theirs = grid.indexes[dim], layer.indexes[dim]
        if not ours.equals(theirs):
            near = {}
            if ours.dtype.kind == "f" and len(ours) > 1:
                near = {"method": "nearest", "tolerance": ALIGNMENT * abs(ours[1] - ours[0])}
            places = theirs.get_indexer(ours, **near)
            if (places < 0).any():
                raise ValueError(f"{name} does not have the grid's {dim} coordinates; reindex it")
            layer = layer.isel({dim: places})
    return layer.transpose(..., *dims)


def centres(array: Any) -> list[Any]:
    """The coordinates of the rows and of the columns, each None if there are none."""
    kinds = "fiu" if _named_dims(array) else "f"  # other whole numbers may be only labels
    indexes = (array.indexes.get(dim) for dim in _grid_dims(array))
    return [index if index is not None and index.dtype.kind in kinds else None for index in indexes]


def edges(index: Any, given: tuple[float, float] | None = None, turn: float = 0) -> list[float]:
    """The outer edges of the first and the last cell of an axis. `given` is the lower and the
    higher that they should be. The coordinates start again after a `turn`, unless that is 0."""
    places = np.unwrap(index.to_numpy(float), period=turn) if turn else index.to_numpy(float)
    if given is not None:
        first, last = given if places[0] <= places[-1] else given[::-1]
    elif len(places) > 1:
        half = (places[-1] - places[0]) / (len(places) - 1) / 2
        first, last = places[0] - half, places[-1] + half
    else:
        raise ValueError(f"{index.name} has one coordinate, which does not tell the size of a cell")
    step = (last - first) / len(places)
    errors = places - (first + step * np.arange(0.5, len(places)))
    if turn:
        errors = (errors + turn / 2) % turn - turn / 2
    if not abs(errors).max() <= ALIGNMENT * abs(step) + np.spacing(abs(index.to_numpy()).max()):
        fault = (
            "are uneven" if given is None else f"do not fill {given[0]:g} to {given[1]:g} evenly"
        )
        raise ValueError(f"the {index.name} coordinates, {places[0]:g} to {places[-1]:g}, {fault}")
    return [float(first), float(last)]
