"""Where an argument is checked, and becomes a kernel's buffer."""

import math
import operator
import sys
from numbers import Real
from typing import Any, Protocol, TypeGuard

import numpy as np
from numpy.typing import NDArray

from fastgrid._runtime.buffer import Buffer

Floats = NDArray[np.float64]
Slices = tuple[slice, slice]

_REAL = (float, int, Real)  # the built-in types first, as they are quick to test
_NATIVE = frozenset(np.dtype(code) for code in "?bhilqBHILQfd")


class Raster(Protocol):
    """An array, or anything that gives one a window at a time."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, window: Slices, /) -> Any: ...


def _check(raster: Raster, name: str, ndim: int) -> None:
    shape = raster.shape
    if raster.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {raster.dtype}")
    if len(shape) != ndim:
        raise ValueError(f"{name} must have {ndim} dimensions, but has shape {shape}")
    if type(raster) is not np.ndarray and not all(side == side for side in shape):
        raise ValueError(f"{name} has unknown chunk sizes; call compute_chunk_sizes() on it first")
    if 0 in shape:
        raise ValueError(f"{name} has no cells: its shape is {shape}")


def any_array(value: object, name: str) -> NDArray[Any]:
    """A plain array, or a masked one if some cell is masked."""
    if type(value) is np.ndarray:
        return value
    try:
        if "numpy.ma" not in sys.modules:  # so nothing is masked; it is slow to import
            return np.asarray(value)
        masked: Any = np.ma.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None
    return masked if masked.mask.any() else np.asarray(masked.data)


def as_array(value: object, name: str, ndim: int = 2) -> NDArray[Any]:
    array = value if type(value) is np.ndarray else any_array(value, name)
    _check(array, name, ndim)
    return array


def as_raster(value: Any, name: str, stacks: bool = False) -> Raster:
    """Like `as_array`, but leave alone what can be read by windows, such as a Dask array."""
    raster: Raster = value
    if type(value) is not np.ndarray and (
        isinstance(value, np.ndarray) or not isinstance(getattr(value, "dtype", None), np.dtype)
    ):
        raster = any_array(value, name)
    _check(raster, name, max(len(raster.shape), 2) if stacks else 2)
    return raster


def is_dask(raster: object) -> TypeGuard[Any]:
    return type(raster) is not np.ndarray and hasattr(raster, "map_overlap")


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


def as_flags(value: object, name: str) -> NDArray[np.bool_]:
    """Booleans, true where the value is not zero."""
    array = as_array(value, name)
    if type(array) is not np.ndarray:
        raise ValueError(f"{name} has masked cells; fill them first")
    if array.dtype.kind == "f" and math.isnan(array.min()):
        raise ValueError(f"{name} holds NaN")
    return array.view(bool) if array.itemsize == 1 else np.not_equal(array, 0, order="C")


def as_allowed(window: object) -> NDArray[np.bool_]:
    """Booleans, true where a cell has data and is not zero."""
    array = as_array(window, "allowed")
    if type(array) is not np.ndarray:
        array = np.ma.filled(array, 0)
    return array.view(bool) if array.itemsize == 1 else (array > 0) | (array < 0)


def as_output(out: Any, dtype: Any, like: Raster) -> NDArray[Any]:
    """The array that takes a result: `out` if it is fit to, or else a new one."""
    if out is None:
        is_fortran = isinstance(like, np.ndarray) and like.flags.fnc
        return np.empty(like.shape, as_float_type(dtype), "F" if is_fortran else "C")
    if not isinstance(out, np.ndarray) or hasattr(out, "mask"):
        raise TypeError(f"out must be a plain NumPy array, not {type(out).__name__}")
    as_float_type(out.dtype, "out")
    same_shape(out, "out", like.shape)
    if not (out.flags.writeable and out.flags.aligned):
        raise ValueError("out must be writable and aligned")
    if isinstance(like, np.ndarray) and np.shares_memory(out, like):
        raise ValueError("out may not overlap the input")
    return out


def as_float_type(dtype: Any, name: str = "dtype") -> Any:
    if dtype is not np.float64 and np.dtype(dtype) not in (np.float64, np.float32):
        raise ValueError(f"{name} must be float64 or float32, not {np.dtype(dtype)}")
    return dtype


def same_shape(raster: Raster, name: str, shape: tuple[int, ...]) -> None:
    if tuple(raster.shape) != tuple(shape):
        raise ValueError(f"{name} has shape {raster.shape}, but the grid has shape {shape}")


def as_length(value: Any, name: str) -> float:
    if not isinstance(value, _REAL):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    length = float(value)
    if not length >= 0:
        raise ValueError(f"{name} must be 0 or more, not {value}")
    return length


def as_count(value: Any, name: str, least: int = 0) -> int:
    if type(value) is not int:
        if isinstance(value, float | np.floating):
            if not float(value).is_integer():
                raise ValueError(f"{name} must be a whole number, not {value}")
            value = int(value)
        try:
            value = operator.index(value)
        except TypeError:
            raise TypeError(f"{name} must be a whole number, not {type(value).__name__}") from None
    if value < least:
        raise ValueError(f"{name} must be {least} or more, not {value}")
    count: int = value
    return count


def as_workers(workers: object) -> int | None:
    return None if workers is None else as_count(workers, "workers", 1)


def as_cells(value: object, name: str, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """One (row, col) or a sequence of them, as an (n, 2) array of cells on the grid."""
    cells = np.asarray(any_array(value, name))
    if cells.size == 0:
        return np.empty((0, 2), np.int64)
    if cells.ndim not in (1, 2) or cells.shape[-1] != 2:
        raise ValueError(f"{name} must be given as (row, col), but has shape {cells.shape}")
    if cells.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {cells.dtype}")
    cells = cells.reshape(-1, 2)
    outside = (cells < 0) | (cells >= shape)
    if outside.any():
        row, col = cells[outside.any(axis=1).argmax()]
        raise ValueError(f"{name} ({row}, {col}) is off the grid of {shape[0]} by {shape[1]} cells")
    return np.ascontiguousarray(cells, np.int64)
