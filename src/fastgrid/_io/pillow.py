"""PNG, JPEG, TIFF and PGM files, through Pillow, with no silent loss of depth."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from fastgrid._io.errors import check_size
from fastgrid._io.grid import Array
from fastgrid._io.picture import Picture
from fastgrid._limits import MAX_PIXELS

# Pillow's own guard would warn of pictures that MAX_PIXELS admits.
Image.MAX_IMAGE_PIXELS = None

_BITS_PER_SAMPLE, _SAMPLE_FORMAT = 258, 339
_GEOTIFF_TAGS = {33550, 33922, 34264, 42113}  # pixel scale, tie points, transform, nodata
_MODES = ("L", "LA", "RGB", "RGBA", "CMYK", "I;16", "I;16B", "I", "F")
_JPEG_OPTIONS = {"quality": 95, "subsampling": 0}  # The defaults would smear restored detail.


def read_picture(path: Path) -> Picture:
    """Read a picture upright. Palettes and single bits become 8-bit shades."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # about metadata, or ahead of an error
            path.open("rb") as file,
            Image.open(file, formats=["PNG", "JPEG", "PPM", "TIFF"]) as image,
        ):
            return _decode(image)
    except UnidentifiedImageError as error:
        raise ValueError(
            "cut off, or not a PNG, JPEG, PGM or TIFF picture of a depth that Pillow reads"
        ) from error
    except (OSError, SyntaxError, EOFError) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(f"cut off or damaged ({error})") from error


def is_turned(path: Path) -> bool:
    """Tell whether a TIFF's EXIF orientation turns or mirrors it."""
    with (
        suppress(OSError, SyntaxError, EOFError),  # a TIFF that only rasterio reads
        warnings.catch_warnings(action="ignore"),
        Image.open(path, formats=["TIFF"]) as image,
    ):
        return bool(image.getexif().get(ExifTags.Base.Orientation, 1) != 1)
    return False


def write_picture(path: Path, pixels: Array, like: Picture) -> None:
    """Write pixels, alpha included, in the depth that they have."""
    image = Image.fromarray(pixels)
    if like.cmyk:
        image = Image.frombytes("CMYK", image.size, pixels.tobytes())
    options: dict[str, Any] = dict(like.metadata)
    if path.suffix.lower() in (".jpg", ".jpeg"):
        options |= _JPEG_OPTIONS
    image.save(path, **options)


def _decode(image: Any) -> Picture:
    check_size((image.height, image.width), MAX_PIXELS)
    # The further frames of a camera's JPEG (MPO) are previews.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise ValueError("holds several frames; save one of them")
    if image.format == "TIFF" and _GEOTIFF_TAGS & set(image.tag_v2):
        raise ValueError("is a GeoTIFF, which as a picture would lose its place and its nodata")
    maxval = _maxval(image)
    if _loses_depth(image, maxval):
        raise ValueError(
            "Pillow cannot keep its depth, only 8-bit colour and 8-bit, 16-bit unsigned, "
            "32-bit signed or float32 grey; save it as .npy"
        )
    if image.info.get("dpi") == (1, 1):  # what Pillow reports for a TIFF that states none
        del image.info["dpi"]
    metadata = tuple((key, image.info[key]) for key in ("icc_profile", "dpi") if key in image.info)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode in ("1", "L", "P", "PA", "RGB"):
        mode = "L" if image.mode in ("1", "L") else "RGB"
        mode += "A" if image.has_transparency_data else ""
        image = image if mode == image.mode else image.convert(mode)
    if image.mode not in _MODES:
        raise ValueError(f"its colours are {image.mode}; save it as RGB")
    pixels = np.asarray(image)
    if image.mode == "I;16B" or (image.mode == "I" and image.format != "TIFF"):
        pixels = pixels.astype(np.uint16)
    if image.mode in ("LA", "RGBA"):
        return Picture.from_channels(pixels)._replace(metadata=metadata)
    return Picture(pixels, cmyk=image.mode == "CMYK", maxval=maxval, metadata=metadata)


def _maxval(image: Any) -> int | None:
    """Return the value of white in a PGM or PPM file whose values Pillow stretches."""
    if image.format == "PPM" and image.mode != "1" and image.tile[0][0] != "raw":
        return int(image.tile[0][3][-1])
    return None


def _loses_depth(image: Any, maxval: int | None) -> bool:
    """Tell whether Pillow, which gives no warning, decodes to another type than the file's."""
    if image.format == "PNG":
        return any(tile[3] in ("LA;16B", "RGB;16B", "RGBA;16B") for tile in image.tile)
    if image.format == "TIFF":
        bits = max(image.tag_v2.get(_BITS_PER_SAMPLE, (1,)))
        signed = 2 in image.tag_v2.get(_SAMPLE_FORMAT, ())
        if image.mode == "I":
            return not (signed and bits == 32)
        return signed or (bits > 8 and image.mode not in ("I;16", "I;16B", "F"))
    return image.mode == "RGB" and (maxval or 0) > 255
