"""GeoTIFF and ESRI ASCII rasters, through rasterio."""

import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError  # what closing a dataset raises
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from fastgrid._io.errors import FileError, check_size
from fastgrid._io.georeference import Georeference
from fastgrid._io.grid import Array, Blocks, Grid, LazyCells, Window, choose_band, holds_nodata
from fastgrid._limits import MAX_CELLS, MAX_RASTER_CELLS

_ASCII_HEADER = re.compile(r"\s*(ncols|nrows|[xy]ll|cellsize|d[xy]|nodata_value)", re.I)
# GDAL takes a value for nodata when it is within a few float32 ulps of it.
_NODATA_TOLERANCE = 1e-6


@contextmanager
def open_raster(path: Path, band: int | None, nodata: float | None) -> Iterator[Grid]:
    """Open one band. Cells that hold `nodata` are missing, besides those that the file marks."""
    with _open(path) as dataset:
        alphas = dataset.colorinterp.count(ColorInterp.alpha) if band is None else 0
        band = choose_band(band, dataset.count - alphas)
        if dataset.driver == "AAIGrid":
            cells: Array | LazyCells = _ascii_cells(path, dataset, nodata)
        else:
            cells = _tiff_cells(path, dataset, band, nodata)
        own = dataset.nodatavals[band - 1]
        yield Grid(cells, _georeference(dataset), nodata if own is None else own)


def is_picture(path: Path) -> bool:
    """Tell a TIFF that shows shades from one that holds a map's numbers."""
    with _open(path) as dataset:
        return _georeference(dataset) is None and dataset.dtypes[0] in ("uint8", "uint16")


def write_raster(path: Path, like: Grid, blocks: Callable[[], Blocks]) -> None:
    """Write float64 blocks with the georeferencing and nodata value of `like`."""
    # A value such as 0 or 255 may also be a true result, which must not read as missing.
    if like.nodata is None or not _write(path, like, blocks(), like.nodata):
        _write(path, like, blocks(), math.nan)


def _driver(path: Path) -> str:
    return "AAIGrid" if path.suffix.lower() == ".asc" else "GTiff"


def _open_quietly(path: Path, mode: str, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(path.absolute(), mode, driver=_driver(path), **options)


def _open(path: Path) -> Any:
    path.open("rb").close()  # The system names a missing or forbidden file better than GDAL.
    is_ascii = _driver(path) == "AAIGrid"
    try:
        # Left to guess the type, GDAL would round an ASCII grid's nodata value to float32.
        return _open_quietly(path, "r", **({"DATATYPE": "Float64"} if is_ascii else {}))
    except RasterioError as error:
        kind = "an ESRI ASCII grid (ncols first, and no BOM)" if is_ascii else "a TIFF file"
        raise ValueError(f"cut off, or not {kind}") from error


def _georeference(dataset: Any) -> Georeference | None:
    if dataset.transform.is_identity and not dataset.crs:
        return None
    return Georeference(dataset.transform, dataset.crs)


def _bounds(window: Window, dataset: Any) -> tuple[tuple[int, int], tuple[int, int]]:
    return window[0].indices(dataset.height)[:2], window[1].indices(dataset.width)[:2]


def _tiff_cells(path: Path, dataset: Any, band: int, nodata: float | None) -> LazyCells:
    check_size(dataset.shape, MAX_RASTER_CELLS)
    if dataset.dtypes[band - 1].startswith("complex"):
        raise ValueError("holds complex values, not real numbers")
    scale, offset = dataset.scales[band - 1], dataset.offsets[band - 1]
    scaled = (scale, offset) != (1, 0)
    masked = MaskFlags.all_valid not in dataset.mask_flag_enums[band - 1]
    dtype = np.promote_types(dataset.dtypes[band - 1], np.float32)  # room for NaN

    def read(window: Window) -> Array:
        bounds = _bounds(window, dataset)
        try:
            block: Array = dataset.read(band, window=bounds, out_dtype=dtype)
            if masked:
                np.putmask(block, dataset.read_masks(band, window=bounds) == 0, np.nan)
        except RasterioError as error:
            raise FileError(path, f"cut off or damaged ({error.__cause__ or error})") from error
        if nodata is not None:
            np.putmask(block, holds_nodata(block, nodata), np.nan)
        return block.astype(np.float64) * scale + offset if scaled else block

    return LazyCells(dataset.shape, np.float64 if scaled else dtype, read)


def _ascii_cells(path: Path, dataset: Any, nodata: float | None) -> Array:
    """Parse the values with NumPy: GDAL reads a word as 0 and shifts the cells of a short row."""
    check_size(dataset.shape, MAX_CELLS)
    rows = [np.empty(0)]
    with path.open(encoding="utf-8") as file:
        for number, line in enumerate(file, 1):
            try:
                if not _ASCII_HEADER.match(line):
                    rows.append(np.array(line.replace(",", ".").split(), dtype=np.float64))
            except ValueError:
                raise ValueError(f"line {number}: expected numbers between spaces") from None
    values = np.concatenate(rows)
    if values.size != math.prod(dataset.shape):
        height, width = dataset.shape
        raise ValueError(f"has {values.size} values, but its header says {height} x {width}")
    for marker in (dataset.nodata, nodata):
        if marker is not None:
            np.putmask(values, _reads_as(values, marker) | holds_nodata(values, marker), np.nan)
    return values.reshape(dataset.shape)


def _reads_as(values: Array, nodata: float) -> Array:
    margin = _NODATA_TOLERANCE * abs(nodata) if math.isfinite(nodata) else 0
    return (values >= nodata - margin) & (values <= nodata + margin)


def _write(path: Path, like: Grid, blocks: Blocks, nodata: float) -> bool:
    """Write the raster, or stop and return False on meeting a value that reads as `nodata`."""
    height, width = like.cells.shape
    profile = {"height": height, "width": width, "count": 1, "dtype": "float64", "nodata": nodata}
    if like.georeference:
        profile |= like.georeference._asdict()
    if _driver(path) == "GTiff":
        profile["tiled"] = True  # Strips of a wide raster would be rewritten for every block.
    else:
        check_size((height, width), MAX_CELLS)
        profile["significant_digits"] = 17
    try:
        with _open_quietly(path, "w", **profile) as dataset:
            for window, block in blocks:
                if _reads_as(block, nodata).any():
                    return False
                filled = np.where(np.isnan(block), nodata, block)
                dataset.write(filled[None], window=_bounds(window, dataset))
        if _driver(path) == "GTiff":
            _check_whole(path)
    except (RasterioError, CPLE_BaseError) as error:
        raise ValueError(f"could not be written ({error.__cause__ or error})") from error
    return True


def _check_whole(path: Path) -> None:
    """Find every tile in the file, as rasterio reports no failure to flush them."""
    length = path.stat().st_size
    with _open_quietly(path, "r") as dataset:
        for (row, col), _ in dataset.block_windows(1):
            offset = dataset.get_tag_item(f"BLOCK_OFFSET_{col}_{row}", "TIFF", bidx=1)
            if not offset or int(offset) + dataset.block_size(1, row, col) > length:
                raise ValueError("could not be written whole; is the disk full?")
