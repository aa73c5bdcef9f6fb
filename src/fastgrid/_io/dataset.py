"""What every reader returns and every writer takes."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastgrid._io.georeference import Georeference

Array = NDArray[Any]
Window = tuple[slice, slice]
WHOLE = (slice(None), slice(None))


class LazyCells:
    """A 2-D array whose cells are fetched a window at a time, best by `windows`, which tile it."""

    ndim = 2

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: DTypeLike,
        read: Callable[[Window], Array],
        windows: Sequence[Window] = (),
    ) -> None:
        self.shape, self.dtype, self._read, self.windows = shape, np.dtype(dtype), read, windows

    def __getitem__(self, window: Window) -> Array:
        rows, cols = (slice(*window[k].indices(self.shape[k])[:2]) for k in (0, 1))
        return self._read((rows, cols)).astype(self.dtype, copy=False)


Cells = Array | LazyCells


class Dataset(NamedTuple):
    """The numbers that a file stores, upright, and what it says about them."""

    bands: Sequence[Cells]  # the channels of each page in turn; NaN where a cell is missing
    pages: int = 1
    alphas: Sequence[Array] = ()  # one for each page, or none
    colours: str | None = None  # "grey", "RGB", "CMYK" or "bands"; None if it is no picture
    white: int | None = None  # a shade's largest value, if the file says
    inverted: bool = False  # zero is white
    georeference: Georeference | None = None
    nodata: float | None = None  # what stood for a missing cell
    tags: Mapping[str, Any] = {}  # to carry to an output: "icc_profile", "dpi" and "tiff"
    sources: Sequence[Path] = ()  # other files that were read
    scalings: Sequence[tuple[float, float]] = ()  # the scale and the offset that each band has had
    has_control_points: bool = False  # or a sensor's model, which place it with no transform

    @property
    def is_map(self) -> bool:
        return bool(self.georeference or self.has_control_points) or self.nodata is not None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.bands[0].shape

    def band(self, number: int | None = None, nodata: float | None = None) -> Cells:
        """One band, counted from 1. A transparent cell is missing, and so is one of `nodata`."""
        count = len(self.bands)
        if number is None and count > 1:
            raise ValueError(f"has {count} bands where one is needed; choose with --band")
        if number is not None and number > count:
            raise ValueError(f"has no band {number}, only {count}")
        index = (number or 1) - 1
        cells = self.bands[index]
        if nodata is None and not self.alphas:
            return cells
        if nodata is not None and self.scalings:  # It is a value as stored.
            nodata = nodata * self.scalings[index][0] + self.scalings[index][1]

        def read(window: Window) -> Array:
            block = cells[window]
            missing = nodata is not None and holds_nodata(block, nodata)
            if self.alphas:
                missing = missing | (self.alphas[index * self.pages // count][window] == 0)
            return np.where(missing, np.float32("nan"), block)

        return LazyCells(self.shape, np.promote_types(cells.dtype, np.float32), read)

    def pixels(self) -> Array:
        """Everything, as (pages, rows, cols, channels), with alpha as the last channel."""
        channels = len(self.bands) // self.pages
        pages = [
            [*self.bands[k * channels : (k + 1) * channels], *self.alphas[k : k + 1]]
            for k in range(self.pages)
        ]
        return np.stack([np.dstack([gathered(cells) for cells in page]) for page in pages])


def from_pixels(pixels: Array, has_alpha: bool = False, **fields: Any) -> Dataset:
    """Undo `Dataset.pixels`."""
    pages = np.moveaxis(pixels, 3, 1)
    bands = [band for page in pages for band in page[: len(page) - has_alpha]]
    return Dataset(bands, len(pages), list(pages[:, -1]) if has_alpha else (), **fields)


def from_obstacles(obstacles: Array, **fields: Any) -> Dataset:
    """A drawing, with the obstacles in black."""
    return Dataset([obstacles.view(np.uint8)], colours="grey", white=1, inverted=True, **fields)


def windows_of(cells: Cells) -> Sequence[Window]:
    return getattr(cells, "windows", ()) or [(slice(0, cells.shape[0]), slice(0, cells.shape[1]))]


def gathered(cells: Cells) -> Array:
    if not getattr(cells, "windows", ()):
        return cells[WHOLE]
    whole = np.empty(cells.shape, cells.dtype)
    for window in windows_of(cells):
        whole[window] = cells[window]
    return whole


def holds_nodata(cells: Array, nodata: float) -> Array:
    """Find a value that marks missing cells. Programs show float32's limit to any precision."""
    with np.errstate(over="ignore"):
        found: Array = cells == nodata
        if cells.dtype == np.float64 and np.isfinite(np.float32(nodata)):
            found |= cells == np.float32(nodata)  # data that were float32 once
    if 3.4e38 <= abs(nodata) < 3.41e38:
        found |= abs(cells / np.float64(nodata) - 1) < 0.003
    return found
