"""What a DataArray says of itself: which axes are its grid, what its values mean, and where it is.

xarray is optional and slow to import, so it is used only once a DataArray has been met. Whoever
made that has imported it already.
"""

import re
import sys
from collections.abc import Hashable, Mapping
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

Edges = tuple[float, float]  # the outer edges of the first and of the last cell along an axis

WHOLE_CELLS = 2**24  # A larger array may still be on disk, so it is read by windows.
ALIGNMENT = 0.01  # in cells; programs round the same coordinates differently

_Y_WORDS = {"y", "lat", "latitude"}
_X_WORDS = {"x", "lon", "long", "longitude"}
# The attributes that pack values under the CF conventions, each with the value that does nothing.
_PACKING = {"scale_factor": 1, "add_offset": 0, "_Unsigned": None}
# The attributes that give the stored values of missing cells.
_MARKERS = ("_FillValue", "nodata", "missing_value")


def is_data_array(value: object) -> TypeGuard[Any]:
    return "xarray" in sys.modules and isinstance(value, sys.modules["xarray"].DataArray)


# The order of the axes.


def _dims_with(array: Any, words: set[str]) -> list[Hashable]:
    """The dimensions that have any of these words in their names."""
    return [dim for dim in array.dims if words.intersection(re.findall("[a-z]+", str(dim).lower()))]


def _named_dims(array: Any) -> list[Hashable]:
    """The dimensions y and x, if the names tell which they are. Otherwise the list is empty."""
    y_dims = _dims_with(array, _Y_WORDS)
    x_dims = _dims_with(array, _X_WORDS)
    if len(y_dims) == 1 and len(x_dims) == 1 and y_dims != x_dims:
        return y_dims + x_dims
    return []


def _grid_dims(array: Any) -> list[Hashable]:
    return _named_dims(array) or list(array.dims[-2:])


def grid_order(value: object) -> list[int] | None:
    """The order of the axes that puts y and x last, if `value` is a DataArray that names them."""
    if not is_data_array(value):
        return None
    grid_dims = _named_dims(value)
    if not grid_dims:
        return None
    other_dims = [dim for dim in value.dims if dim not in grid_dims]
    return [value.dims.index(dim) for dim in other_dims + grid_dims]


def is_turned(value: object) -> bool:
    """Whether `value` is a DataArray in which x comes before y."""
    order = grid_order(value)
    return order is not None and order[-1] < order[-2]


def in_order_of(value: object, result: NDArray[Any]) -> NDArray[Any]:
    """Put the axes of a result back in the order of the input. It may be a Dask array."""
    order = grid_order(value)
    return result if order is None else result.transpose(np.argsort(order).tolist())


# The values.


class _Decoder:
    """Turns the stored values of a DataArray into what they mean, with NaN for a missing one."""

    def __init__(self, array: Any, zero_is_data: bool) -> None:
        # A comparison keeps the attributes of what it compared, which say nothing of its result.
        attrs = {} if array.dtype == bool else array.attrs
        self.packing = {key: attrs[key] for key in _PACKING if key in attrs}
        self.is_packed = any(value != _PACKING[key] for key, value in self.packing.items())
        self.markers = _markers_in(attrs)
        if zero_is_data:
            self.markers = [marker for marker in self.markers if marker != 0]

    def __call__(self, stored: Any) -> Any:
        values = np.ma.getdata(stored)
        is_missing = np.ma.getmask(stored)
        for marker in self.markers:
            if values.dtype.kind == "f":  # The marker was rounded when it was stored.
                with np.errstate(over="ignore"):
                    marker = values.dtype.type(marker)
            is_missing = is_missing | (values == marker)
        if self.is_packed:
            values = self._unpacked(values)
        if is_missing is np.ma.nomask:
            return values
        return np.where(is_missing, np.float32("nan"), values)  # A float32 array stays float32.

    def _unpacked(self, values: NDArray[Any]) -> Any:
        import xarray

        packed = xarray.DataArray(values, attrs=self.packing).to_dataset(name="values")
        return xarray.decode_cf(packed)["values"].values


def _markers_in(attrs: Mapping[str, Any]) -> list[Any]:
    """The stored values that mean a missing cell, apart from NaN."""
    markers = []
    for key in _MARKERS:
        for marker in np.ravel(attrs.get(key, ())):  # An attribute may hold several.
            is_nan = marker != marker
            if marker is not None and not is_nan:
                markers.append(marker)
    return markers


class _Windows:
    """A DataArray that is read and decoded a window at a time."""

    def __init__(self, array: Any, decode: _Decoder) -> None:
        self.array = array
        self.decode = decode
        self.shape = array.shape
        self.dtype = decode(np.empty(0, array.dtype)).dtype

    def __getitem__(self, window: tuple[slice | int, ...]) -> Any:
        part = self.array[window]
        if isinstance(window[0], int):  # This picks a grid from a stack, and it is still large.
            return _Windows(part, self.decode)
        return self.decode(part.values)


def unwrap(array: Any, zero_is_data: bool) -> Any:
    """The decoded values, with the grid's axes last. A chunked or a large array is not yet read."""
    decode = _Decoder(array, zero_is_data)
    array = array.transpose(..., *_grid_dims(array))
    if array.chunks is not None:
        empty = np.empty((0,) * array.ndim, array.dtype)
        return array.data.map_blocks(decode, meta=decode(empty))
    if array.size > WHOLE_CELLS:
        return _Windows(array, decode)
    return decode(array.values)


def scaling(value: object) -> tuple[float, float]:
    """The scale and the offset that `unwrap` applies."""
    attrs = value.attrs if is_data_array(value) else {}
    return float(attrs.get("scale_factor", 1)), float(attrs.get("add_offset", 0))


def wrap(values: Any, like: Any) -> Any:
    """A result as a DataArray, with the coordinates and the coordinate system of the input."""
    result = type(like)(in_order_of(like, values), like.coords, like.dims, like.name)
    if "grid_mapping" in like.attrs:
        result.attrs["grid_mapping"] = like.attrs["grid_mapping"]
    if "grid_mapping" in like.encoding:
        result.encoding["grid_mapping"] = like.encoding["grid_mapping"]
    return result


# The coordinates.


def aligned(layer: Any, name: str, grid: Any) -> Any:
    """The cells of a layer that lie at the grid's coordinates, in the grid's order."""
    dims = _grid_dims(grid)
    if not set(dims) <= set(layer.dims):
        raise ValueError(f"{name} has dimensions {layer.dims}, but the grid has {tuple(dims)}")
    layer_crs, grid_crs = _crs_of(layer), _crs_of(grid)
    if layer_crs and grid_crs and layer_crs != grid_crs:
        raise ValueError(f"{name} is in another coordinate system than the grid; reproject it")

    for dim in dims:
        if dim not in layer.indexes or dim not in grid.indexes:
            continue
        if layer.indexes[dim].equals(grid.indexes[dim]):
            continue
        positions = _positions(grid.indexes[dim], layer.indexes[dim])
        if (positions < 0).any():
            raise ValueError(f"{name} does not have the grid's {dim} coordinates; reindex it")
        layer = layer.isel({dim: positions})
    return layer.transpose(..., *dims)


def _crs_of(array: Any) -> Any:
    """The coordinate system, if there is one and rioxarray has been imported to tell it."""
    accessor = getattr(array, "rio", None)
    return getattr(accessor, "crs", None)


def _positions(wanted: Any, index: Any) -> Any:
    """Where each of the wanted coordinates is in a pandas index, or -1."""
    if wanted.dtype.kind == "f" and len(wanted) > 1:
        tolerance = ALIGNMENT * abs(wanted[1] - wanted[0])
        return index.get_indexer(wanted, method="nearest", tolerance=tolerance)
    return index.get_indexer(wanted)


def centres(array: Any) -> list[Any]:
    """The coordinates of the rows and of the columns, each as a pandas index or None."""
    # Whole numbers may be only labels, unless their dimensions are named as y and x.
    kinds = "fiu" if _named_dims(array) else "f"
    found = []
    for dim in _grid_dims(array):
        index = array.indexes.get(dim)
        has_coordinates = index is not None and index.dtype.kind in kinds
        found.append(index if has_coordinates else None)
    return found


def edges(index: Any, given: tuple[float, float] | None = None, turn: float = 0) -> Edges:
    """The edges of an axis whose cells have these centres, which must be evenly spaced.

    `given` holds the lower and the higher edge, if they are known. Unless `turn` is 0, the
    coordinates are angles that may start again after so much.
    """
    centres = index.to_numpy(float)
    if turn:
        centres = np.unwrap(centres, period=turn)
    if given is not None:
        first, last = given if centres[0] <= centres[-1] else given[::-1]
    elif len(centres) > 1:
        half_step = (centres[-1] - centres[0]) / (len(centres) - 1) / 2
        first, last = centres[0] - half_step, centres[-1] + half_step
    else:
        raise ValueError(f"{index.name} has one coordinate, which does not tell the size of a cell")

    step = (last - first) / len(centres)
    errors = centres - (first + step * np.arange(0.5, len(centres)))
    if turn:
        errors = (errors + turn / 2) % turn - turn / 2
    rounding = np.spacing(abs(index.to_numpy()).max())  # in the type that they are stored in
    if abs(errors).max() <= ALIGNMENT * abs(step) + rounding:
        return float(first), float(last)

    subject = f"the {index.name} coordinates, {centres[0]:g} to {centres[-1]:g},"
    if given is None:
        raise ValueError(f"{subject} are uneven")
    raise ValueError(f"{subject} do not fill {given[0]:g} to {given[1]:g} evenly")
