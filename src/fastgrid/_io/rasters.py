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

from fastgrid._io.dataset import Array, Cells, Dataset, LazyCells, Window, holds_nodata, windows_of
from fastgrid._io.delimited import decimal_mark
from fastgrid._io.errors import FileError, check_size
from fastgrid._io.georeference import Georeference
from fastgrid._limits import MAX_CELLS, MAX_RASTER_CELLS

_ASCII_HEADER = re.compile(r"\s*(ncols|nrows|[xy]ll|cellsize|d[xy]|nodata_value)", re.I)
# GDAL takes a float for nodata when it is within a few float32 ulps of it.
_NODATA_TOLERANCE = 5e-7


def read(path: Path, pages: Sequence[int] = (1,)) -> Dataset:
    """Open the bands of a raster, and of those pages of a TIFF, counted from 1."""
    path.open("rb").close()  # The system names a missing or forbidden file better than GDAL.
    try:
        if _is_ascii(path):
            # Left to guess the type, GDAL would round the nodata value to float32.
            first = _open(path, "r", DATATYPE="Float64")
            bands: list[Cells] = [_ascii_cells(path, first)]
            others = []
        else:
            first, *others = (_open(path, "r", page) for page in pages)
            bands = [band for page in (first, *others) for band in _tiff_bands(path, page)]
    except RasterioError as error:
        kind = "an ESRI ASCII grid (ncols first, and no BOM)" if _is_ascii(path) else "a TIFF file"
        raise ValueError(f"cut off, or not {kind}") from error
    is_placed = first.crs or not first.transform.is_identity
    georeference = Georeference(first.transform[:6], first.crs or None) if is_placed else None
    sources = [Path(name) for name in first.files]
    return Dataset(
        bands,
        georeference=georeference,
        nodata=first.nodata,
        sources=sources,
        scalings=[
            pair
            for page in (first, *others)
            for pair in zip(page.scales, page.offsets, strict=True)
        ],
        has_control_points=bool(first.gcps[0] or first.rpcs),
    )


def changes_values(path: Path) -> bool:
    """Whether GDAL knows of a mask, a scale or an offset."""
    with _open(path, "r") as raster:
        return _has_mask(raster, 1) or {*raster.scales} != {1} or {*raster.offsets} != {0}


def write(path: Path, dataset: Dataset) -> None:
    """Write one band as float64."""
    # A value such as 0 or 255 may also be a true result, which must not read as missing.
    if dataset.nodata is None or not _write(path, dataset, dataset.nodata):
        _write(path, dataset, math.nan)


def _is_ascii(path: Path) -> bool:
    return path.suffix.lower() == ".asc"


def _open(path: Path, mode: str, page: int = 1, **options: Any) -> Any:
    name = path.absolute() if page == 1 else f"GTIFF_DIR:{page}:{path.absolute()}"
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(name, mode, "AAIGrid" if _is_ascii(path) else "GTiff", **options)


def _bounds(window: Window) -> tuple[tuple[int, int], ...]:
    return tuple((span.start, span.stop) for span in window)


def _has_mask(raster: Any, band: int) -> bool:
    """Whether GDAL's mask is one of its own, rather than the band's nodata or alpha."""
    flags = raster.mask_flag_enums[band - 1]
    return flags != [MaskFlags.nodata] and not {MaskFlags.all_valid, MaskFlags.alpha} & {*flags}


def _tiff_bands(path: Path, raster: Any) -> list[LazyCells]:
    check_size(raster.shape, MAX_RASTER_CELLS)
    if raster.dtypes[0].startswith("complex"):
        raise ValueError("holds complex values, not real numbers")
    alphas = [k for k in raster.indexes[1:] if raster.colorinterp[k - 1] == ColorInterp.alpha]
    return [_tiff_band(path, raster, k, alphas) for k in raster.indexes if k not in alphas]


def _tiff_band(path: Path, raster: Any, band: int, alphas: list[int]) -> LazyCells:
    """GDAL shows only one of a band's markers of missing cells, so each is applied here."""
    scale, offset = raster.scales[band - 1], raster.offsets[band - 1]
    nodata, is_scaled = raster.nodatavals[band - 1], (scale, offset) != (1, 0)
    dtype = np.float64 if is_scaled else np.promote_types(raster.dtypes[band - 1], np.float32)

    def read_window(window: Window) -> Array:
        bounds = _bounds(window)
        try:
            stored: Array = raster.read(band, window=bounds)
            missing = [raster.read(alpha, window=bounds) == 0 for alpha in alphas]
            if _has_mask(raster, band):
                missing.append(raster.read_masks(band, window=bounds) == 0)
        except RasterioError as error:
            raise FileError(path, f"cut off or damaged ({error.__cause__ or error})") from error
        if nodata is not None and not math.isnan(nodata):
            missing.append(_reads_as(stored, nodata))
        block = stored.astype(dtype, copy=False)
        for marked in missing:
            np.putmask(block, marked, np.nan)
        return block * scale + offset if is_scaled else block

    return LazyCells(raster.shape, dtype, read_window)


def _ascii_cells(path: Path, raster: Any) -> Array:
    """Parse the values with NumPy: GDAL reads a word as 0 and shifts the cells of a short row."""
    check_size(raster.shape, MAX_CELLS)
    text = path.read_text(encoding="utf-8")
    lines = ["" if _ASCII_HEADER.match(line) else line for line in text.split("\n")]
    if "," in text:
        decimal_mark("\n".join(lines), ",")
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            rows.append(np.array(line.replace(",", ".").split(), dtype=np.float64))
        except ValueError:
            raise ValueError(f"line {number}: expected numbers between spaces") from None
    values = np.concatenate(rows)
    if values.size != math.prod(raster.shape):
        height, width = raster.shape
        raise ValueError(f"has {values.size} values, but its header says {height} x {width}")
    if raster.nodata is not None:
        np.putmask(values, _reads_as(values, raster.nodata), np.nan)
    return values.reshape(raster.shape)


def _reads_as(values: Array, nodata: float) -> Array:
    if values.dtype.kind != "f" or not 0 < abs(nodata) < 3.4e38:
        return holds_nodata(values, nodata)
    margin = _NODATA_TOLERANCE * abs(nodata)
    return (values >= nodata - margin) & (values <= nodata + margin)


def _write(path: Path, dataset: Dataset, nodata: float) -> bool:
    """Write the raster, or stop and return False on meeting a value that reads as `nodata`."""
    (cells,), (height, width) = dataset.bands, dataset.shape
    profile: dict[str, Any] = {"height": height, "width": width, "count": 1, "nodata": nodata}
    if dataset.georeference:
        transform, profile["crs"] = dataset.georeference
        profile["transform"] = rasterio.Affine(*transform)
    if _is_ascii(path):
        check_size((height, width), MAX_CELLS)
        affine = profile.setdefault("transform", rasterio.Affine(1, 0, 0, 0, -1, height))
        if affine.b or affine.d or affine.a < 0 or affine.e > 0:
            raise ValueError("cannot hold a rotated or mirrored raster; write a GeoTIFF")
        profile["significant_digits"] = 17
    else:
        profile["tiled"] = True  # Strips of a wide raster would be rewritten for every window.
    try:
        with _open(path, "w", dtype="float64", **profile) as raster:
            for window in windows_of(cells):
                block = cells[window]
                if _reads_as(block, nodata).any():
                    return False
                filled = np.where(np.isnan(block), nodata, block)
                raster.write(filled[None], window=_bounds(window))
        if not _is_ascii(path):
            _check_whole(path)
    except Exception as error:  # What closing a dataset raises has no public class.
        if not type(error).__module__.startswith("rasterio"):
            raise
        raise ValueError(f"could not be written ({error.__cause__ or error})") from error
    return True


def _check_whole(path: Path) -> None:
    """Find every tile in the file, as rasterio reports no failure to flush them."""
    length = path.stat().st_size
    with _open(path, "r") as raster:
        for (row, col), _ in raster.block_windows(1):
            offset = raster.get_tag_item(f"BLOCK_OFFSET_{col}_{row}", "TIFF", bidx=1)
            if not offset or int(offset) + raster.block_size(1, row, col) > length:
                raise ValueError("could not be written whole; is the disk full?")
