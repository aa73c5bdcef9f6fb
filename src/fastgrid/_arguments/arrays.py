"""The one way in for an array argument, and from there to a kernel's buffer.

`as_raster` checks any form of array, and reads nothing, so its shape can be refused at once.
`loaded` then brings it into memory. A missing cell is NaN or masked from there on.
"""

import math
import sys
from typing import Any, Protocol, TypeGuard

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments import xarray
from fastgrid._limits import MAX_CELLS, MAX_RASTER_CELLS
from fastgrid._runtime.buffer import Buffer

Floats = NDArray[np.float64]
Slices = tuple[slice, slice]

_NATIVE = frozenset(np.dtype(code) for code in "?bhilqBHILQfd")


class Raster(Protocol):
    """An array, or anything that gives one a window at a time."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, window: Slices, /) -> Any: ...


def as_raster(value: Any, name: str, zero_is_data: bool = False) -> Any:
    """Real numbers of any shape. A DataArray is decoded, and its grid's axes come last.

    With `zero_is_data`, a fill value of 0 marks nothing, as in rasterised shapes.
    """
    if type(value) is not np.ndarray:
        if xarray.is_data_array(value):
            value = xarray.unwrap(value, zero_is_data)
        elif not _is_lazy(value):
            value = _in_memory(value, name)
        if any(side != side for side in value.shape):
            raise ValueError(f"{name} has unknown chunk sizes; call compute_chunk_sizes() first")
    if value.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {value.dtype}")
    return value


def loaded(raster: Any, name: str) -> NDArray[Any]:
    """A plain array, or a masked one if some cell is masked."""
    if isinstance(raster, np.ndarray):
        return raster
    check_size(raster, name, MAX_CELLS)
    if is_dask(raster):
        return _in_memory(raster.compute(), name)
    return _in_memory(raster[tuple(slice(0, side) for side in raster.shape)], name)


def as_array(value: object, name: str) -> NDArray[Any]:
    return loaded(as_raster(value, name), name)


def _is_lazy(value: Any) -> bool:
    if isinstance(value, np.ndarray) or not isinstance(getattr(value, "dtype", None), np.dtype):
        return False
    return len(value.shape) > 1 or is_dask(value)


def _in_memory(value: Any, name: str) -> NDArray[Any]:
    if isinstance(value, list | tuple) and value and _is_lazy(value[0]):
        value = [as_array(part, name) for part in value]
    try:
        if "numpy.ma" not in sys.modules:  # so nothing is masked; it is slow to import
            return np.asarray(value)
        masked: Any = np.ma.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None
    return masked if masked.mask.any() else np.asarray(masked.data)


def is_dask(raster: object) -> TypeGuard[Any]:
    return type(raster) is not np.ndarray and hasattr(raster, "map_overlap")


def check_shape(raster: Raster, name: str, ndim: int) -> None:
    if len(raster.shape) != ndim:
        raise ValueError(f"{name} must have {ndim} dimensions, but has shape {raster.shape}")
    if 0 in raster.shape:
        raise ValueError(f"{name} has no cells: its shape is {raster.shape}")


def check_size(raster: Raster, name: str, limit: int) -> None:
    if math.prod(raster.shape) > limit:
        raise ValueError(f"{name} has {math.prod(raster.shape):,} cells; the limit is {limit:,}")


def as_stack(value: object, name: str) -> Raster:
    """A grid, or a stack whose last two axes are grids."""
    raster: Raster = as_raster(value, name)
    check_shape(raster, name, max(len(raster.shape), 2))
    return raster


def as_grid(value: object, name: str, zero_is_data: bool = False) -> Raster:
    """One grid, which may have leading axes of length 1."""
    raster = as_raster(value, name, zero_is_data)
    if (leading := raster.shape[:-2]) and set(leading) == {1}:
        raster = as_raster(raster[(0,) * len(leading)], name)
    check_shape(raster, name, 2)
    check_size(raster, name, MAX_RASTER_CELLS)
    grid: Raster = raster
    return grid


def as_layer(value: object, name: str, grid: object, shape: tuple[int, ...]) -> Raster:
    """Flags for the cells of `grid`, which is as the user gave it, and has `shape` once checked."""
    if xarray.is_data_array(value) and xarray.is_data_array(grid):
        value = xarray.aligned(value, name, grid)
    layer = as_grid(value, name, zero_is_data=True)
    is_turned = xarray.is_turned(grid) and not xarray.is_data_array(value)
    _check_same_shape(layer, name, shape[::-1] if is_turned else shape)
    return loaded(layer, name).T if is_turned else layer


def _check_same_shape(raster: Raster, name: str, shape: tuple[int, ...]) -> None:
    if tuple(raster.shape) != tuple(shape):
        raise ValueError(f"{name} has shape {raster.shape}, but the grid has shape {shape}")


def is_native(raster: Raster) -> TypeGuard[NDArray[Any]]:
    """Whether the kernels can read this where it lies."""
    return isinstance(raster, np.ndarray) and raster.dtype in _NATIVE and raster.flags.aligned


def as_native(window: object) -> NDArray[Any]:
    """A window of a raster, as a native array."""
    array = as_array(window, "grid")
    if is_native(array):
        return array
    dtype = array.dtype.newbyteorder("=")
    return array.astype(dtype if dtype in _NATIVE else np.float64)


def as_buffer(array: NDArray[Any]) -> Buffer:
    """A native array, with its mask if it has one."""
    if type(array) is np.ndarray:
        return Buffer(array)
    return Buffer(np.ma.getdata(array), Buffer(np.ma.getmaskarray(array)))


def with_nan(array: NDArray[Any]) -> Floats:
    """A float64 copy in C order, with NaN for a masked cell."""
    copy = array.astype(np.float64, order="C")
    return copy if type(copy) is np.ndarray else np.ma.filled(copy, np.nan)


def check_unmasked(array: NDArray[Any], name: str) -> None:
    if type(array) is not np.ndarray:
        raise ValueError(f"{name} has masked cells; fill them first")


def check_finite(array: NDArray[Any], name: str) -> None:
    if not np.isfinite(array).all():
        fault = "NaN or its fill value" if np.isnan(array).any() else "infinity"
        raise ValueError(f"{name} holds {fault}") from None


def as_flags(array: NDArray[Any], name: str) -> NDArray[np.bool_]:
    """Booleans, true where the value is not zero."""
    check_unmasked(array, name)
    if array.dtype.kind == "f" and math.isnan(array.min()):
        raise ValueError(f"{name} holds NaN or its fill value; fill those cells first")
    return array.view(bool) if array.itemsize == 1 else np.not_equal(array, 0, order="C")


def as_allowed(window: object) -> NDArray[np.bool_]:
    """Booleans, true where a cell has data and is not zero."""
    array = as_array(window, "allowed")
    if type(array) is not np.ndarray:
        array = np.ma.filled(array, 0)
    return array.view(bool) if array.itemsize == 1 else (array > 0) | (array < 0)


def as_output(out: Any, dtype: Any, raster: Raster, given: object) -> NDArray[Any]:
    """The array that takes the result for the `raster` of a `given` argument, with the same axes:
    a view of `out` if that is fit to, or else a new one."""
    if out is None:
        is_fortran = isinstance(raster, np.ndarray) and raster.flags.fnc
        return np.empty(raster.shape, as_float_type(dtype), "F" if is_fortran else "C")
    if not isinstance(out, np.ndarray) or hasattr(out, "mask"):
        raise TypeError(f"out must be a plain NumPy array, not {type(out).__name__}")
    as_float_type(out.dtype, "out")
    _check_same_shape(out, "out", getattr(given, "shape", raster.shape))
    if not (out.flags.writeable and out.flags.aligned):
        raise ValueError("out must be writable and aligned")
    if isinstance(raster, np.ndarray) and np.shares_memory(out, raster):
        raise ValueError("out may not overlap the input")
    order = xarray.grid_order(given)
    return out if order is None else out.transpose(order)


def as_float_type(dtype: Any, name: str = "dtype") -> Any:
    if dtype is not np.float64 and np.dtype(dtype) not in (np.float64, np.float32):
        raise ValueError(f"{name} must be float64 or float32, not {np.dtype(dtype)}")
    return dtype


def as_places(value: object, name: str) -> NDArray[Any]:
    """One (row, col) or a sequence of them, as an (n, 2) array."""
    if type(value) is tuple and [getattr(part, "ndim", 0) for part in value] == [1, 1]:
        raise ValueError(
            f"{name} is ambiguous: a tuple of two arrays could be rows and columns, or two cells; "
            "pass a list of cells, as np.argwhere gives, or for sources the mask itself"
        )
    places = as_array(value, name)
    check_unmasked(places, name)
    if places.size == 0:
        return np.empty((0, 2), np.int64)
    if places.ndim not in (1, 2) or places.shape[-1] != 2:
        raise ValueError(f"{name} must be given as (row, col), but has shape {places.shape}")
    return places.reshape(-1, 2)


def as_cells(value: object, name: str, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """Places that are cells of the grid."""
    cells = as_places(value, name)
    if cells.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {cells.dtype}")
    outside = (cells < 0) | (cells >= shape)
    if outside.any():
        row, col = cells[outside.any(axis=1).argmax()]
        raise ValueError(f"{name} ({row}, {col}) is off the grid of {shape[0]} by {shape[1]} cells")
    return np.ascontiguousarray(cells, np.int64)
