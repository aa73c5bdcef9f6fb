"""Bands of numbers as a raster file holds them, and cells that are read only when asked for."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastgrid._io.georeference import Georeference

Array = NDArray[Any]
Window = tuple[slice, slice]

WHOLE = (slice(None), slice(None))
FLOAT32_LIMIT = 3.4e38  # to two digits


class LazyCells:
    """A 2-D array whose cells are fetched a window at a time.

    `windows`, if there are any, tile the array in the pieces that are cheapest to fetch.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: DTypeLike,
        read: Callable[[Window], Array],
        windows: Sequence[Window] = (),
    ) -> None:
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self.windows = windows
        self._read = read

    def __getitem__(self, window: Window) -> Array:
        return self._read(clipped(window, self.shape)).astype(self.dtype, copy=False)


Cells = Array | LazyCells


class Scaling(NamedTuple):
    """How a stored value becomes the number that it means."""

    scale: float = 1
    offset: float = 0


class RasterDataset(NamedTuple):
    """Bands of numbers, with NaN for a missing cell, and what their file says about them."""

    bands: Sequence[Cells]
    georeference: Georeference | None = None
    nodata: float | None = None  # the value that stood for a missing cell
    scalings: Sequence[Scaling] = ()  # what was applied to each band, or nothing
    has_control_points: bool = False  # or a sensor's model, which places it with no transform
    sources: Sequence[Path] = ()  # the other files that were read

    @property
    def shape(self) -> tuple[int, ...]:
        return self.bands[0].shape

    @property
    def is_map(self) -> bool:
        """Whether it has a place or a nodata value, which a picture could not keep."""
        return self.georeference is not None or self.has_control_points or self.nodata is not None

    def band(self, number: int | None = None, nodata: float | None = None) -> Cells:
        """One band, counted from 1. A cell whose stored value is `nodata` is missing."""
        count = len(self.bands)
        if number is None and count > 1:
            raise ValueError(f"has {count} bands where one is needed; choose with --band")
        if number is not None and number > count:
            raise ValueError(f"has no band {number}, only {count}")
        index = 0 if number is None else number - 1
        cells = self.bands[index]
        if nodata is None:
            return cells
        scale, offset = self.scalings[index] if self.scalings else Scaling()
        marker = nodata * scale + offset
        return with_missing(cells, lambda block, _: holds_nodata(block, marker))


def with_missing(cells: Cells, is_missing: Callable[[Array, Window], Array]) -> LazyCells:
    """The cells as floats, with NaN where `is_missing` says so of a block and its window."""

    def read(window: Window) -> Array:
        block = cells[window]
        return np.where(is_missing(block, window), np.float32("nan"), block)

    return LazyCells(cells.shape, np.promote_types(cells.dtype, np.float32), read)


def holds_nodata(cells: Array, nodata: float) -> Array:
    """Which cells hold a value that marks missing ones."""
    with np.errstate(over="ignore"):
        found: Array = cells == nodata
        if cells.dtype == np.float64 and np.isfinite(np.float32(nodata)):
            found |= cells == np.float32(nodata)  # The data may have been float32 once.
    # The limit of float32 is a common marker, and programs show it to any number of digits.
    if FLOAT32_LIMIT <= abs(nodata) < 3.41e38:
        found |= abs(cells / np.float64(nodata) - 1) < 0.003
    return found


def clipped(window: Window, shape: tuple[int, ...]) -> Window:
    """The same cells, by a start and a stop that lie within the shape."""
    top, bottom, _ = window[0].indices(shape[0])
    left, right, _ = window[1].indices(shape[1])
    return slice(top, bottom), slice(left, right)


def windows_of(cells: Cells) -> Sequence[Window]:
    """The pieces in which to read all the cells."""
    if isinstance(cells, LazyCells) and cells.windows:
        return cells.windows
    return [clipped(WHOLE, cells.shape)]


def gathered(cells: Cells) -> Array:
    """All the cells, in memory."""
    windows = windows_of(cells)
    if len(windows) == 1:
        return cells[WHOLE]
    whole = np.empty(cells.shape, cells.dtype)
    for window in windows:
        whole[window] = cells[window]
    return whole
