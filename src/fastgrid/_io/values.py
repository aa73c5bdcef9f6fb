"""The files of `sites`: a grid of numbers in, a field of sums out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fastgrid._io import npy, picture, tables
from fastgrid._io.errors import check_size, check_suffix, naming
from fastgrid._io.grid import Array, Blocks, Grid, LazyCells, Window, choose_band, holds_nodata
from fastgrid._io.output import replacing
from fastgrid._limits import MAX_CELLS, MAX_RASTER_CELLS

_RASTERS = (".tif", ".tiff", ".asc")
FIELD_SUFFIXES = (*_RASTERS, ".npy", *tables.SUFFIXES)
SUFFIXES = tuple(dict.fromkeys(FIELD_SUFFIXES + picture.SUFFIXES))


@contextmanager
def open_values(path: Path, band: int | None = None, nodata: float | None = None) -> Iterator[Grid]:
    """Open one band of a file. Errors raised while it is open are given its name."""
    suffix = check_suffix(path, SUFFIXES)
    with naming(path):
        if suffix in _RASTERS and not _is_turned_picture(path):
            from fastgrid._io.rasters import open_raster

            with open_raster(path, band, nodata) as grid:
                yield grid
            return
        if suffix == ".npy":
            bands = npy.read_npy(path, MAX_RASTER_CELLS)
        elif suffix in tables.SUFFIXES:
            bands = tables.read_table(path)
        else:
            bands = _picture_values(path)
        bands = np.atleast_3d(bands)
        cells = bands[..., choose_band(band, bands.shape[2]) - 1]
        yield Grid(cells if nodata is None else _without(nodata, cells), nodata=nodata)


def write_field(path: Path, like: Grid, blocks: Callable[[], Blocks]) -> None:
    """Write the blocks that `blocks()` yields, which cover the cells of `like`."""
    suffix = check_suffix(path, FIELD_SUFFIXES)
    shape = like.cells.shape
    with replacing(path, _companions(path)) as draft:
        if suffix in _RASTERS:
            from fastgrid._io.rasters import write_raster

            write_raster(draft, like, blocks)
        elif suffix == ".npy":
            npy.write_npy(draft, shape, blocks())
        else:
            check_size(shape, MAX_CELLS)
            field = np.empty(shape)
            for window, block in blocks():
                field[window] = block
            tables.write_table(draft, field)


def _companions(path: Path) -> list[Path]:
    """Return where a GIS keeps a raster's statistics, overviews, mask and coordinate system."""
    if path.suffix.lower() not in _RASTERS:
        return []
    companions = [path.with_name(path.name + ending) for ending in (".aux.xml", ".ovr", ".msk")]
    return companions + [path.with_suffix(".prj")] * (path.suffix.lower() == ".asc")


def _is_turned_picture(path: Path) -> bool:
    """Tell a TIFF whose EXIF orientation rasterio would ignore."""
    from fastgrid._io.rasters import is_picture

    if not is_picture(path):
        return False
    from fastgrid._io.pillow import is_turned

    return is_turned(path)


def _picture_values(path: Path) -> Array:
    """Return the numbers that a picture stores. A transparent pixel is missing."""
    from fastgrid._io.pillow import read_picture

    image = read_picture(path)
    bands = np.atleast_3d(image.shades)
    if image.maxval:
        bands = np.rint(bands * (image.maxval / image.white))
    if image.alpha is not None:
        bands = np.where(image.alpha[..., None] == 0, np.float32("nan"), bands)
    return bands


def _without(nodata: float, cells: Array) -> LazyCells:
    def read(window: Window) -> Array:
        return np.where(holds_nodata(cells[window], nodata), np.nan, cells[window])

    return LazyCells(cells.shape, np.promote_types(cells.dtype, np.float32), read)
