"""What a reader returns: cells, in memory or on disk, and where on Earth they lie."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastgrid._io.georeference import Georeference

Array = NDArray[Any]
Window = tuple[slice, slice]
Blocks = Iterable[tuple[Window, Array]]
WHOLE = (slice(None), slice(None))


class LazyCells:
    """A 2-D array whose cells are fetched a window at a time."""

    ndim = 2

    def __init__(
        self, shape: tuple[int, ...], dtype: DTypeLike, read: Callable[[Window], Array]
    ) -> None:
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self._read = read

    def __getitem__(self, window: Window) -> Array:
        return self._read(window).astype(self.dtype, copy=False)


class Grid(NamedTuple):
    """One band of a file. Missing cells are NaN; `nodata` is what stood for them in the file."""

    cells: Array | LazyCells
    georeference: Georeference | None = None
    nodata: float | None = None


def choose_band(band: int | None, count: int) -> int:
    """Return the number, counted from 1, of the band to read."""
    if band is None and count > 1:
        raise ValueError(f"has {count} bands where one is needed; sites chooses with --band")
    if band is not None and band > count:
        raise ValueError(f"has no band {band}, only {count}")
    return band or 1


def check_aligned(mask: Grid, grid: Grid) -> None:
    """Refuse a mask whose cells are not those of `grid`."""
    shape = grid.cells.shape
    if mask.cells.shape != shape:
        rows, cols = mask.cells.shape
        raise ValueError(f"has {rows} x {cols} cells, but the grid has {shape[0]} x {shape[1]}")
    ours, theirs = grid.georeference, mask.georeference
    if ours and theirs and not ours.matches(theirs, shape):
        raise ValueError("lies elsewhere than the grid; warp it to the same extent and system")


def holds_nodata(cells: Array, nodata: float) -> Array:
    """Find a value that the user named. Programs show float32's limit with any number of digits."""
    found: Array = cells == nodata
    if 3.4e38 <= abs(nodata) < 3.41e38:
        found |= abs(cells / np.float64(nodata) - 1) < 0.003
    return found
