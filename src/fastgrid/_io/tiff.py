"""TIFF files. A picture goes through tifffile, and a map through rasterio."""

import logging
import struct
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from fastgrid._io.dataset import Array, RasterDataset
from fastgrid._io.errors import check_size
from fastgrid._io.output import side_files
from fastgrid._io.picture import Contents, Picture, Tags, from_pixels
from fastgrid._limits import MAX_PIXELS

_MAP_TAGS = (
    33550,  # ModelPixelScale
    33922,  # ModelTiepoint
    34264,  # ModelTransformation
    34735,  # GeoKeyDirectory, the coordinate system
    50844,  # RPCCoefficient, a sensor's model
    42112,  # GDAL_METADATA, which holds a scale and an offset
    42113,  # GDAL_NODATA
)
_COLOURS_OF_PHOTOMETRIC = {
    "MINISBLACK": "grey",
    "MINISWHITE": "grey",
    "RGB": "RGB",
    "PALETTE": "RGB",
    "SEPARATED": "CMYK",
}
_PHOTOMETRIC_OF_COLOURS = {"RGB": "rgb", "CMYK": "separated"}
_JPEG = (6, 7)  # values of Compression
_UNSPECIFIED, _PREMULTIPLIED, _ALPHA = 0, 1, 2  # values of ExtraSamples
_NO_UNIT = 1  # a value of ResolutionUnit
_UNITS_PER_INCH = {2: 1, 3: 2.54}  # by the other values of ResolutionUnit
# The values of Orientation for which the stored pixels are transposed, and then reversed.
_TRANSPOSED, _ROWS_REVERSED, _COLS_REVERSED = (5, 6, 7, 8), (3, 4, 7, 8), (2, 3, 6, 7)


class _RaiseLoggedErrors(logging.Handler):
    """tifffile only logs the damage that it can read past, such as a lost page."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            raise RuntimeError(record.getMessage())


def read(path: Path) -> Contents:
    handler = _RaiseLoggedErrors()
    tifffile.logger().addHandler(handler)
    try:
        with tifffile.TiffFile(path) as tiff:
            return _read_contents(path, tiff)
    except (tifffile.TiffFileError, RuntimeError, LookupError, TypeError, struct.error) as error:
        raise ValueError(f"cut off, damaged, or not a TIFF file ({error})") from error
    finally:
        tifffile.logger().removeHandler(handler)


def write(path: Path, contents: Contents) -> None:
    if isinstance(contents, RasterDataset):
        from fastgrid._io import rasters

        rasters.write(path, contents)
        return
    pixels = contents.pixels()
    has_channels = pixels.shape[3] > 1
    extra_samples = [_UNSPECIFIED] * (contents.channels - contents.colour_channels)
    if contents.alphas:
        extra_samples.append(_ALPHA)
    options = contents.tags.tiff_options or {"resolution": contents.tags.dpi}
    tifffile.imwrite(
        path,
        pixels if has_channels else pixels[..., 0],
        photometric=_PHOTOMETRIC_OF_COLOURS.get(contents.colours, "minisblack"),
        planarconfig="contig" if has_channels else None,
        extrasamples=extra_samples or None,
        iccprofile=contents.tags.icc_profile,
        metadata=None,
        **options,
    )


def _read_contents(path: Path, tiff: tifffile.TiffFile) -> Contents:
    pages: list[Any] = list(tiff.pages)
    indices = [k for k, page in enumerate(pages) if not (page.is_reduced or page.is_mask)] or [0]
    if len({(pages[k].shape, pages[k].dtype) for k in indices}) > 1:
        raise ValueError("its pages differ in size or type; save them apart")
    first = pages[indices[0]]
    is_large = first.imagelength * first.imagewidth * len(indices) > MAX_PIXELS
    may_be_map = (
        any(tag in first.tags for tag in _MAP_TAGS)
        or any(page.is_mask for page in pages)
        or any(side.exists() for side in side_files(path))
    )
    if is_large or may_be_map:
        from fastgrid._io import rasters

        dataset = rasters.read(path, [k + 1 for k in indices])
        if is_large or dataset.is_map or rasters.changes_values(path):
            return dataset
    return _read_picture(tiff, first)


def _read_picture(tiff: tifffile.TiffFile, page: Any) -> Picture:
    """The picture whose first page this is."""
    photometric = getattr(page.photometric, "name", page.photometric)  # An unknown one is an int.
    colours = _COLOURS_OF_PHOTOMETRIC.get(photometric)
    if photometric == "YCBCR" and page.compression in _JPEG:  # The decoder converts it.
        colours = "RGB"
    if colours is None or page.dtype is None or page.dtype.kind not in "biuf":
        raise ValueError(f"holds {photometric} colours of {page.dtype}; save it as RGB or grey")

    orientation = page.tags.valueof("Orientation", 1)
    pixels = _upright(_read_pixels(tiff, page), orientation)
    white = 2**page.bitspersample - 1 if pixels.dtype in (np.uint8, np.uint16) else None
    if photometric == "PALETTE":
        pixels = _without_palette(pixels, page.colormap)
        white = 255

    *other_extras, last_extra = page.extrasamples or [_UNSPECIFIED]
    if _PREMULTIPLIED in other_extras or _ALPHA in other_extras:
        raise ValueError("has channels after its alpha; save it without them")
    if last_extra == _PREMULTIPLIED:
        _divide_by_alpha(pixels, white)
    picture = from_pixels(pixels, colours, has_alpha=last_extra in (_PREMULTIPLIED, _ALPHA))
    if colours == "grey" and picture.channels > 1:
        picture = picture._replace(colours="bands")

    # ImageJ and OME keep the pixel's size and the meaning of the pages in the description.
    # That stays true only while the pixels are laid out as they were stored.
    is_as_stored = orientation == 1 and photometric != "PALETTE"
    tags = _tags_of(page, orientation, is_as_stored and (tiff.is_imagej or tiff.is_ome))
    return picture._replace(white=white, inverted=photometric == "MINISWHITE", tags=tags)


def _read_pixels(tiff: tifffile.TiffFile, first: Any) -> Array:
    """(pages, rows, cols, channels). They are read by series, which include headerless pages."""
    all_series = [
        series
        for series in tiff.series
        if series.keyframe.shape == first.shape and not series.keyframe.is_mask
    ]
    if any(series.keyframe.photometric != first.photometric for series in all_series):
        raise ValueError("its pages differ in their colours; save them apart")
    if any(series.is_multifile for series in all_series):
        raise ValueError("its pages lie in several files; save them as one")
    planes, _, rows, cols, samples = first.shaped
    page_count = sum(series.size for series in all_series) // first.size
    check_size((rows, cols, page_count), MAX_PIXELS)
    stored = np.concatenate([series.asarray().reshape(-1, *first.shaped) for series in all_series])
    if stored.dtype == bool:
        stored = stored.astype(np.uint8)
    return np.moveaxis(stored, 1, -1).reshape(-1, rows, cols, planes * samples)


def _upright(pixels: Array, orientation: int) -> Array:
    if orientation in _TRANSPOSED:
        pixels = pixels.swapaxes(1, 2)
    if orientation in _ROWS_REVERSED:
        pixels = pixels[:, ::-1]
    if orientation in _COLS_REVERSED:
        pixels = pixels[:, :, ::-1]
    return pixels


def _without_palette(pixels: Array, colormap: Array) -> Array:
    """Replace the first channel by its colours, in 8 bits."""
    palette = colormap.T
    if palette.max() > 255:  # The standard asks for 16 bits, but some programs write 8.
        palette = palette >> 8
    colours = palette.astype(np.uint8)[pixels[..., 0]]
    return np.concatenate([colours, pixels[..., 1:]], axis=3)


def _divide_by_alpha(pixels: Array, white: int | None) -> None:
    opacity = pixels[..., -1:] / (white or 1)
    colours = pixels[..., :-1] / np.where(opacity > 0, opacity, 1)
    pixels[..., :-1] = np.rint(colours).clip(0, white) if white else colours


def _tags_of(page: Any, orientation: int, keeps_description: bool) -> Tags:
    resolution = page.resolution[::-1] if orientation in _TRANSPOSED else page.resolution
    options = {"resolution": resolution, "resolutionunit": _NO_UNIT}
    dpi = None
    if "XResolution" in page.tags and page.resolutionunit in _UNITS_PER_INCH:
        options["resolutionunit"] = page.resolutionunit
        dpi = tuple(_UNITS_PER_INCH[page.resolutionunit] * side for side in resolution)
    if keeps_description:
        options["description"] = page.description.encode()
    return Tags(page.iccprofile, dpi, options)
