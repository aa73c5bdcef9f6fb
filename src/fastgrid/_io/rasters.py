"""GeoTIFF and ESRI ASCII rasters, through rasterio."""

import math
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from fastgrid._io.dataset import (
    FLOAT32_LIMIT,
    Array,
    LazyCells,
    RasterDataset,
    Scaling,
    Window,
    holds_nodata,
    windows_of,
)
from fastgrid._io.delimited import decimal_mark
from fastgrid._io.errors import FileError, check_size
from fastgrid._io.georeference import Georeference
from fastgrid._limits import MAX_CELLS, MAX_RASTER_CELLS

_ASCII_HEADER = re.compile(r"\s*(ncols|nrows|[xy]ll|cellsize|d[xy]|nodata_value)", re.I)
# GDAL takes a float for nodata when it is within a few float32 ulps of it.
_NODATA_TOLERANCE = 5e-7


def read(path: Path, pages: Sequence[int] = (1,)) -> RasterDataset:
    """Open the bands of a raster. For a TIFF, they are those of some `pages`, counted from 1."""
    path.open("rb").close()  # The system names a missing or forbidden file better than GDAL.
    try:
        if _is_ascii(path):
            # Left to guess the type, GDAL would round the nodata value to float32.
            first = _open(path, "r", DATATYPE="Float64")
            dataset = RasterDataset([_ascii_cells(path, first)])
        else:
            first, *others = (_open(path, "r", page) for page in pages)
            dataset = _tiff_bands(path, [first, *others])
    except RasterioError as error:
        kind = "an ESRI ASCII grid (ncols first, and no BOM)" if _is_ascii(path) else "a TIFF file"
        raise ValueError(f"cut off, or not {kind}") from error
    is_placed = first.crs or not first.transform.is_identity
    control_points, _ = first.gcps
    return dataset._replace(
        georeference=Georeference(first.transform[:6], first.crs or None) if is_placed else None,
        nodata=first.nodata,
        has_control_points=bool(control_points or first.rpcs),
        sources=[Path(name) for name in first.files],
    )


def changes_values(path: Path) -> bool:
    """Whether GDAL knows of a mask, a scale or an offset."""
    with _open(path, "r") as raster:
        is_scaled = any(_scaling(raster, band) != Scaling() for band in raster.indexes)
        return is_scaled or _has_mask(raster, 1)


def _is_ascii(path: Path) -> bool:
    return path.suffix.lower() == ".asc"


def _open(path: Path, mode: str, page: int = 1, **options: Any) -> Any:
    name = path.absolute() if page == 1 else f"GTIFF_DIR:{page}:{path.absolute()}"
    driver = "AAIGrid" if _is_ascii(path) else "GTiff"
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(name, mode, driver, **options)


def _bounds(window: Window) -> tuple[tuple[int, int], ...]:
    return tuple((span.start, span.stop) for span in window)


def _scaling(raster: DatasetReader, band: int) -> Scaling:
    return Scaling(raster.scales[band - 1], raster.offsets[band - 1])


def _has_mask(raster: DatasetReader, band: int) -> bool:
    """Whether GDAL's mask is one of its own, rather than the band's nodata or alpha."""
    flags = raster.mask_flag_enums[band - 1]
    if MaskFlags.all_valid in flags or MaskFlags.alpha in flags:
        return False
    return bool(flags != [MaskFlags.nodata])


def _reads_as_nodata(values: Array, nodata: float) -> Array:
    if values.dtype.kind != "f" or not 0 < abs(nodata) < FLOAT32_LIMIT:
        return holds_nodata(values, nodata)
    margin = _NODATA_TOLERANCE * abs(nodata)
    return (values >= nodata - margin) & (values <= nodata + margin)


def _tiff_bands(path: Path, pages: list[DatasetReader]) -> RasterDataset:
    """Every band but the alphas, which only mark missing cells."""
    bands, scalings = [], []
    for page in pages:
        check_size(page.shape, MAX_RASTER_CELLS)
        if page.dtypes[0].startswith("complex"):
            raise ValueError("holds complex values, not real numbers")
        alphas = [k for k in page.indexes[1:] if page.colorinterp[k - 1] == ColorInterp.alpha]
        for band in page.indexes:
            if band not in alphas:
                bands.append(_tiff_band(path, page, band, alphas))
                scalings.append(_scaling(page, band))
    return RasterDataset(bands, scalings=scalings)


def _tiff_band(path: Path, raster: DatasetReader, band: int, alphas: list[int]) -> LazyCells:
    """Nodata, alpha and a mask may all mark missing cells. GDAL would apply only one of them."""
    nodata = raster.nodatavals[band - 1]
    scaling = _scaling(raster, band)
    is_scaled = scaling != Scaling()
    dtype = np.float64 if is_scaled else np.promote_types(raster.dtypes[band - 1], np.float32)

    def read_window(window: Window) -> Array:
        bounds = _bounds(window)
        try:
            stored: Array = raster.read(band, window=bounds)
            marks = [raster.read(alpha, window=bounds) == 0 for alpha in alphas]
            if _has_mask(raster, band):
                marks.append(raster.read_masks(band, window=bounds) == 0)
        except RasterioError as error:
            raise FileError(path, f"cut off or damaged ({error.__cause__ or error})") from error
        if nodata is not None and not math.isnan(nodata):
            marks.append(_reads_as_nodata(stored, nodata))
        block = stored.astype(dtype, copy=False)
        for is_missing in marks:
            np.putmask(block, is_missing, np.nan)
        return block * scaling.scale + scaling.offset if is_scaled else block

    return LazyCells(raster.shape, dtype, read_window)


def _ascii_cells(path: Path, raster: DatasetReader) -> Array:
    """Parse the values with NumPy: GDAL reads a word as 0 and shifts the cells of a short row."""
    check_size(raster.shape, MAX_CELLS)
    text = path.read_text(encoding="utf-8")
    lines = ["" if _ASCII_HEADER.match(line) else line for line in text.split("\n")]
    if "," in text:
        decimal_mark("\n".join(lines), ",")  # This refuses commas that could separate thousands.
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            rows.append(np.array(line.replace(",", ".").split(), dtype=np.float64))
        except ValueError:
            raise ValueError(f"line {number}: expected numbers between spaces") from None
    values = np.concatenate(rows)
    height, width = raster.shape
    if values.size != height * width:
        raise ValueError(f"has {values.size} values, but its header says {height} x {width}")
    if raster.nodata is not None:
        np.putmask(values, _reads_as_nodata(values, raster.nodata), np.nan)
    return values.reshape(height, width)


def write(path: Path, dataset: RasterDataset) -> None:
    """Write one band as float64.

    A nodata value such as 0 or 255 may also be a true result, which must not read as missing. If
    one turns up, the raster is written again with NaN as its nodata value.
    """
    try:
        is_written = dataset.nodata is not None and _try_write(path, dataset, dataset.nodata)
        if not is_written:
            _try_write(path, dataset, math.nan)
        if not _is_ascii(path):
            _check_whole(path)
    except Exception as error:  # What closing a dataset raises has no public class.
        if not type(error).__module__.startswith("rasterio"):
            raise
        raise ValueError(f"could not be written ({error.__cause__ or error})") from error


def _try_write(path: Path, dataset: RasterDataset, nodata: float) -> bool:
    """Write the raster, or stop and return False on meeting a value that reads as `nodata`."""
    (cells,) = dataset.bands
    with _open(path, "w", nodata=nodata, **_profile(path, dataset)) as raster:
        for window in windows_of(cells):
            block = cells[window]
            if _reads_as_nodata(block, nodata).any():
                return False
            filled = np.where(np.isnan(block), nodata, block)
            raster.write(filled[None], window=_bounds(window))
    return True


def _profile(path: Path, dataset: RasterDataset) -> dict[str, Any]:
    height, width = dataset.shape
    profile: dict[str, Any] = {"height": height, "width": width, "count": 1, "dtype": "float64"}
    if dataset.georeference:
        profile["transform"] = rasterio.Affine(*dataset.georeference.transform)
        profile["crs"] = dataset.georeference.crs
    if not _is_ascii(path):
        return profile | {"tiled": True}  # A wide raster's strips would be rewritten many times.
    check_size(dataset.shape, MAX_CELLS)
    affine = profile.setdefault("transform", rasterio.Affine(1, 0, 0, 0, -1, height))
    if affine.b or affine.d or affine.a < 0 or affine.e > 0:
        raise ValueError("cannot hold a rotated or mirrored raster; write a GeoTIFF")
    return profile | {"significant_digits": 17}


def _check_whole(path: Path) -> None:
    """Find every tile in the file, as rasterio reports no failure to flush them."""
    length = path.stat().st_size
    with _open(path, "r") as raster:
        for (row, col), _ in raster.block_windows(1):
            offset = raster.get_tag_item(f"BLOCK_OFFSET_{col}_{row}", "TIFF", bidx=1)
            if not offset or int(offset) + raster.block_size(1, row, col) > length:
                raise ValueError("could not be written whole; is the disk full?")
