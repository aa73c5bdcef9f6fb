"""The one way in for an array argument, and from there to a kernel's buffer.

An argument passes through up to three stages:

1. `as_raster` accepts any form of array. It reads no lazy one, so a shape can be refused at once.
2. `loaded` brings it into memory. From there on a missing cell is NaN or masked, and an array is
   either exactly an `np.ndarray`, or a masked array in which some cell is masked.
3. `as_native` and `as_buffer` give it a type and a form that the kernels can read.

A call on a small grid takes only microseconds, so a plain array is always the first case tested.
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

# The types that the kernels read: bool, every integer, float32 and float64.
_NATIVE = frozenset(np.dtype(code) for code in "?bhilqBHILQfd")


class Raster(Protocol):
    """An array, or anything that gives one a window at a time."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, window: Slices, /) -> Any: ...


# Any form of array.


def as_raster(value: Any, name: str, zero_is_data: bool = False) -> Any:
    """An array of real numbers, of any shape. A DataArray is decoded, with its grid's axes last.

    With `zero_is_data`, a fill value of 0 marks no cell as missing. Rasterised shapes often have
    that fill value, and there 0 means outside.
    """
    if type(value) is not np.ndarray:
        if xarray.is_data_array(value):
            value = xarray.unwrap(value, zero_is_data)
        elif not _is_lazy(value):
            value = _in_memory(value, name)
        if any(math.isnan(side) for side in value.shape):
            raise ValueError(f"{name} has unknown chunk sizes; call compute_chunk_sizes() first")
    if value.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {value.dtype}")
    return value


def loaded(raster: Any, name: str) -> NDArray[Any]:
    """Read a result of `as_raster` into a plain array, or a masked one if some cell is masked."""
    if isinstance(raster, np.ndarray):
        return raster
    check_size(raster, name, MAX_CELLS)
    if is_dask(raster):
        return _in_memory(raster.compute(), name)
    everything = tuple(slice(0, side) for side in raster.shape)
    return _in_memory(raster[everything], name)


def as_array(value: object, name: str) -> NDArray[Any]:
    """Any form of array, checked and in memory."""
    return loaded(as_raster(value, name), name)


def is_dask(raster: object) -> TypeGuard[Any]:
    return type(raster) is not np.ndarray and hasattr(raster, "map_overlap")


def _is_lazy(value: Any) -> bool:
    """Whether this is a Dask array, or a grid that is read by slicing, as in HDF5 or Zarr."""
    if isinstance(value, np.ndarray):
        return False
    if not isinstance(getattr(value, "dtype", None), np.dtype):
        return False
    return len(value.shape) > 1 or is_dask(value)


def _in_memory(value: Any, name: str) -> NDArray[Any]:
    if isinstance(value, list | tuple) and value and _is_lazy(value[0]):
        value = [as_array(part, name) for part in value]  # NumPy would drop their masks.
    try:
        # numpy.ma is slow to import, and nothing can be masked until someone has done so.
        if "numpy.ma" not in sys.modules:
            return np.asarray(value)
        masked: Any = np.ma.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None
    return masked if masked.mask.any() else np.asarray(masked.data)


# Grids.


def check_shape(raster: Raster, name: str, ndim: int) -> None:
    if len(raster.shape) != ndim:
        raise ValueError(f"{name} must have {ndim} dimensions, but has shape {raster.shape}")
    if 0 in raster.shape:
        raise ValueError(f"{name} has no cells: its shape is {raster.shape}")


def check_size(raster: Raster, name: str, limit: int) -> None:
    if math.prod(raster.shape) > limit:
        raise ValueError(f"{name} has {math.prod(raster.shape):,} cells; the limit is {limit:,}")


def _check_same_shape(raster: Raster, name: str, shape: tuple[int, ...]) -> None:
    if tuple(raster.shape) != tuple(shape):
        raise ValueError(f"{name} has shape {raster.shape}, but the grid has shape {shape}")


def as_stack(value: object, name: str) -> Raster:
    """A grid, or a stack whose last two axes are grids."""
    raster: Raster = as_raster(value, name)
    check_shape(raster, name, max(len(raster.shape), 2))
    return raster


def as_grid(value: object, name: str, zero_is_data: bool = False) -> Raster:
    """One grid. Leading axes of length 1, such as a raster's only band, are dropped."""
    raster = as_raster(value, name, zero_is_data)
    leading = raster.shape[:-2]
    if leading and set(leading) == {1}:
        raster = as_raster(raster[(0,) * len(leading)], name)
    grid: Raster = raster
    check_shape(grid, name, 2)
    check_size(grid, name, MAX_RASTER_CELLS)
    return grid


def as_layer(value: object, name: str, grid: object, shape: tuple[int, ...]) -> Raster:
    """A second grid, such as a mask, that has a cell for each of the first one's.

    `grid` is that first argument as the user gave it, and `shape` is its shape after `as_grid`. A
    DataArray is matched to it by coordinates. Any other array has its axes in the same order.
    """
    is_labelled = xarray.is_data_array(value)
    if is_labelled and xarray.is_data_array(grid):
        value = xarray.aligned(value, name, grid)
    layer = as_grid(value, name, zero_is_data=True)
    if xarray.is_turned(grid) and not is_labelled:
        _check_same_shape(layer, name, shape[::-1])
        return loaded(layer, name).T
    _check_same_shape(layer, name, shape)
    return layer


# Arrays in memory, and their values.


def is_native(raster: Raster) -> TypeGuard[NDArray[Any]]:
    """Whether the kernels can read this where it lies."""
    return isinstance(raster, np.ndarray) and raster.dtype in _NATIVE and raster.flags.aligned


def as_native(window: object) -> NDArray[Any]:
    """A window of a raster as an array that the kernels can read. It is copied only if need be."""
    array = as_array(window, "grid")
    if is_native(array):
        return array
    dtype = array.dtype.newbyteorder("=")
    return array.astype(dtype if dtype in _NATIVE else np.float64)


def as_buffer(array: NDArray[Any]) -> Buffer:
    """A kernel's view of a native array, with its mask if it has one."""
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
    """This may be called to explain a kernel's error, which it then replaces."""
    if not np.isfinite(array).all():
        fault = "NaN or its fill value" if np.isnan(array).any() else "infinity"
        raise ValueError(f"{name} holds {fault}") from None


def as_flags(array: NDArray[Any], name: str) -> NDArray[np.bool_]:
    """Booleans that are true where a cell is not zero. A missing cell is an error."""
    check_unmasked(array, name)
    if array.dtype.kind == "f" and math.isnan(array.min()):
        raise ValueError(f"{name} holds NaN or its fill value; fill those cells first")
    if array.itemsize == 1:  # The kernels take any byte but 0 as true, so no copy is needed.
        return array.view(bool)
    flags: NDArray[np.bool_] = np.not_equal(array, 0, order="C")
    return flags


def as_allowed(window: object) -> NDArray[np.bool_]:
    """Booleans that are true where a cell is not zero. A missing cell is false."""
    array = as_array(window, "allowed")
    if type(array) is not np.ndarray:
        array = np.ma.filled(array, 0)
    if array.itemsize == 1:
        return array.view(bool)
    return (array > 0) | (array < 0)  # NaN is neither.


# The result.


def as_output(out: Any, dtype: Any, raster: Raster, given: object) -> NDArray[Any]:
    """The array that takes a result: a view of `out`, or a new one if that is None.

    `given` is the input as the user gave it, and `raster` is the same after `as_raster`. The axes
    of `out` are in the order of the first, and those of the returned array in that of the second.
    """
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


# Lists of (row, col).


def as_pairs(value: object, name: str) -> NDArray[Any]:
    """One (row, col) or a sequence of them, as an array of shape (n, 2)."""
    if _is_two_arrays(value):
        raise ValueError(
            f"{name} is ambiguous: a tuple of two arrays could be rows and columns, or two cells; "
            "pass a list of cells, as np.argwhere gives, or for sources the mask itself"
        )
    pairs = as_array(value, name)
    check_unmasked(pairs, name)
    if pairs.size == 0:
        return np.empty((0, 2), np.int64)
    if pairs.ndim not in (1, 2) or pairs.shape[-1] != 2:
        raise ValueError(f"{name} must be given as (row, col), but has shape {pairs.shape}")
    return pairs.reshape(-1, 2)


def _is_two_arrays(value: object) -> bool:
    """Whether this has the form that `np.where` returns for a grid."""
    if type(value) is not tuple or len(value) != 2:
        return False
    first, second = value
    return getattr(first, "ndim", 0) == 1 and getattr(second, "ndim", 0) == 1


def as_cells(value: object, name: str, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """Pairs that must be cells of a grid of this shape."""
    cells = as_pairs(value, name)
    if cells.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {cells.dtype}")
    is_outside = (cells < 0) | (cells >= shape)
    if is_outside.any():
        row, col = cells[is_outside.any(axis=1).argmax()]
        raise ValueError(f"{name} ({row}, {col}) is off the grid of {shape[0]} by {shape[1]} cells")
    return cells.astype(np.int64, order="C")  # A copy is also aligned.
