"""TIFF files, through tifffile. One that is a map goes on to rasterio."""

import logging
import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from fastgrid._io.dataset import Array, Dataset, from_pixels
from fastgrid._io.errors import check_size
from fastgrid._io.output import side_files
from fastgrid._limits import MAX_PIXELS

# Pixel scale, tie points, transform, coordinate system, a sensor's model; and GDAL's scale and
# offset, and its nodata.
_MAP_TAGS = (33550, 33922, 34264, 34735, 50844, 42112, 42113)
_COLOURS = {"MINISBLACK": "grey", "MINISWHITE": "grey", "RGB": "RGB", "PALETTE": "RGB"}
_PHOTOMETRIC = {"RGB": "rgb", "CMYK": "separated"}
_UNITS_PER_INCH = {2: 1, 3: 2.54}  # by ResolutionUnit
_PREMULTIPLIED, _ALPHA = 1, 2  # of ExtraSamples


class _Complaints(logging.Handler):
    """tifffile logs the damage that it reads past, such as a lost page."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            raise RuntimeError(record.getMessage())


def read(path: Path) -> Dataset:
    complaints = _Complaints()
    tifffile.logger().addHandler(complaints)
    try:
        with tifffile.TiffFile(path) as tiff:
            pages: list[Any] = list(tiff.pages)
            numbers = [k + 1 for k, p in enumerate(pages) if not (p.is_reduced or p.is_mask)] or [1]
            first = pages[numbers[0] - 1]
            if len({(pages[k - 1].shape, pages[k - 1].dtype) for k in numbers}) > 1:
                raise ValueError("its pages differ in size or type; save them apart")
            is_map = any(tag in first.tags for tag in _MAP_TAGS) or any(p.is_mask for p in pages)
            is_large = first.imagelength * first.imagewidth * len(numbers) > MAX_PIXELS
            if not (is_map or is_large or any(map(Path.exists, side_files(path)))):
                return _picture(tiff, first)
            from fastgrid._io import rasters

            dataset = rasters.read(path, numbers)
            is_plain = not dataset.is_map
            if is_plain and not is_large and not rasters.changes_values(path):
                return _picture(tiff, first)
            return dataset
    except (tifffile.TiffFileError, RuntimeError, LookupError, TypeError, struct.error) as error:
        raise ValueError(f"cut off, damaged, or not a TIFF file ({error})") from error
    finally:
        tifffile.logger().removeHandler(complaints)


def write(path: Path, dataset: Dataset) -> None:
    if dataset.colours is None:
        from fastgrid._io import rasters

        rasters.write(path, dataset)
        return
    pixels = dataset.pixels()
    colours = {"RGB": 3, "CMYK": 4}.get(dataset.colours, 1)
    extras = [0] * (len(dataset.bands) // dataset.pages - colours) + [_ALPHA] * bool(dataset.alphas)
    options = dataset.tags.get("tiff") or {"resolution": dataset.tags.get("dpi")}
    tifffile.imwrite(
        path,
        pixels if pixels.shape[3] > 1 else pixels[..., 0],
        photometric=_PHOTOMETRIC.get(dataset.colours, "minisblack"),
        planarconfig="contig" if pixels.shape[3] > 1 else None,
        extrasamples=extras or None,
        iccprofile=dataset.tags.get("icc_profile"),
        metadata=None,
        **options,
    )


def _picture(tiff: Any, page: Any) -> Dataset:
    name = getattr(page.photometric, "name", page.photometric)
    is_jpeg = page.compression in (6, 7)  # which is decoded to RGB
    colours = {**_COLOURS, "SEPARATED": "CMYK", "YCBCR": "RGB" if is_jpeg else None}.get(name)
    if colours is None or page.dtype is None or page.dtype.kind not in "biuf":
        raise ValueError(f"holds {name} colours of {page.dtype}; save it as RGB or grey")
    pixels = _upright(_pages(tiff, page), orientation := page.tags.valueof(274, 1))
    white = 2**page.bitspersample - 1 if pixels.dtype in (np.uint8, np.uint16) else None
    if name == "PALETTE":
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        pixels = np.concatenate([palette.astype(np.uint8)[pixels[..., 0]], pixels[..., 1:]], axis=3)
        white = 255

    extras = list(page.extrasamples)
    if _PREMULTIPLIED in extras[:-1] or _ALPHA in extras[:-1]:
        raise ValueError("has channels after its alpha; save it without them")
    has_alpha = extras[-1:] in ([_PREMULTIPLIED], [_ALPHA])
    if extras[-1:] == [_PREMULTIPLIED]:
        opacity = pixels[..., -1:] / (white or 1)
        straight = pixels[..., :-1] / np.where(opacity > 0, opacity, 1)
        pixels[..., :-1] = np.rint(straight).clip(0, white) if white else straight
    if colours == "grey" and pixels.shape[3] - has_alpha > 1:
        colours = "bands"

    resolution, unit = page.resolution[:: 1 if orientation < 5 else -1], page.resolutionunit
    per_inch = _UNITS_PER_INCH.get(unit) if "XResolution" in page.tags else None
    # ImageJ and OME keep the pixel's size and the meaning of the pages in the description.
    is_described = (tiff.is_imagej or tiff.is_ome) and orientation == 1 and name != "PALETTE"
    tags = {
        "icc_profile": page.iccprofile,
        "dpi": per_inch and tuple(per_inch * side for side in resolution),
        "tiff": {
            "resolution": resolution,
            "resolutionunit": unit if per_inch else 1,
            "description": page.description.encode() if is_described else None,
        },
    }
    inverted = name == "MINISWHITE"
    return from_pixels(
        pixels, has_alpha, colours=colours, white=white, inverted=inverted, tags=tags
    )


def _pages(tiff: Any, first: Any) -> Array:
    """The pixels as (pages, rows, cols, samples). A series knows of pages that have no header."""
    series = [s for s in tiff.series if s.keyframe.shape == first.shape and not s.keyframe.is_mask]
    if any(each.keyframe.photometric != first.photometric for each in series):
        raise ValueError("its pages differ in their colours; save them apart")
    if any(each.is_multifile for each in series):
        raise ValueError("its pages lie in several files; save them as one")
    planes, _, rows, cols, samples = first.shaped
    check_size((rows, cols, sum(each.size for each in series) // first.size), MAX_PIXELS)
    stored = np.concatenate([each.asarray().reshape(-1, *first.shaped) for each in series])
    stored = stored.astype(np.uint8) if stored.dtype == bool else stored
    return np.moveaxis(stored, 1, -1).reshape(-1, rows, cols, math.prod((planes, samples)))


def _upright(pixels: Array, orientation: int) -> Array:
    turned = pixels.swapaxes(1, 2) if orientation > 4 else pixels
    down, across = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return turned[:, :: -1 if down else 1, :: -1 if across else 1]
