"""PNG, JPEG, Netpbm and BMP files, through Pillow.

Pillow stretches or cuts some depths to 8 bits and does not say so. The depth therefore comes from
the file's own header.
"""

import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import BmpImagePlugin, Image, ImageOps, JpegImagePlugin, PngImagePlugin, PpmImagePlugin

from fastgrid._io.errors import check_size
from fastgrid._io.picture import Picture, Tags, from_pixels
from fastgrid._limits import MAX_PIXELS

# By a file's first byte. `Image.open` would apply Pillow's own size limit, a global setting.
_OPENERS: dict[bytes, Callable[[BinaryIO], Image.Image]] = {
    b"\x89": PngImagePlugin.PngImageFile,
    b"\xff": JpegImagePlugin.JpegImageFile,
    b"P": PpmImagePlugin.PpmImageFile,
    b"B": BmpImagePlugin.BmpImageFile,
}
_HEADER_BYTES = 2**16  # room for the comments in a Netpbm header
# The third number of a Netpbm header, after the width and the height, is the value of white.
_NETPBM_WHITE = re.compile(rb"P[2356](?:(?:\s|#[^\r\n]*+)++(\d++)){3}")
_COLOURS_OF_MODE = {"L": "grey", "I": "grey", "RGB": "RGB", "CMYK": "CMYK"}
_JPEG_OPTIONS = {"quality": 95, "subsampling": 0}  # The defaults would smear restored detail.


def read(path: Path) -> Picture:
    # The warnings are about metadata, or come ahead of an error.
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        file.seek(0)
        if header[:1] not in _OPENERS:
            raise ValueError("not a PNG, JPEG, PGM or BMP picture")
        try:
            return _decode(_OPENERS[header[:1]](file), header)
        except (OSError, SyntaxError, EOFError) as error:
            if getattr(error, "errno", None):  # It comes from the system, and not from Pillow.
                raise
            raise ValueError(f"cut off or damaged ({error})") from error


def write(path: Path, picture: Picture) -> None:
    (pixels,) = picture.pixels()
    if picture.colours == "CMYK":
        rows, cols = picture.shape
        image = Image.frombytes("CMYK", (cols, rows), pixels.tobytes())
    else:
        image = Image.fromarray(pixels if pixels.shape[2] > 1 else pixels[..., 0])
    options: dict[str, Any] = {}
    if picture.tags.icc_profile:
        options["icc_profile"] = picture.tags.icc_profile
    if picture.tags.dpi:
        options["dpi"] = picture.tags.dpi
    if path.suffix.lower() in (".jpg", ".jpeg"):
        options |= _JPEG_OPTIONS
    image.save(path, **options)


def _decode(image: Image.Image, header: bytes) -> Picture:
    check_size((image.height, image.width), MAX_PIXELS)
    if getattr(image, "is_animated", False):
        raise ValueError("holds several frames; save them as the pages of a TIFF")
    white = _white_of(image, header)
    transparent_shade = image.info.get("transparency")
    tags = _turn_upright(image)
    image = _without_palette(image)
    colours = _COLOURS_OF_MODE.get(image.mode.removesuffix("A").partition(";")[0])
    if colours is None:
        raise ValueError(f"its colours are {image.mode}; save it as RGB")

    pixels = np.atleast_3d(np.asarray(image))
    full = 255 if white <= 255 else 65535
    if white != full:  # Undo Pillow's stretching.
        pixels = np.rint(pixels * (white / full))
    pixels = pixels.astype(np.min_scalar_type(full), copy=False)
    if colours == "grey" and transparent_shade is not None:
        # Only some versions of Pillow stretch this shade. That repeats its bits, so the low bits
        # are the shade as stored.
        is_transparent = pixels == (transparent_shade & white)
        alpha = np.where(is_transparent, 0, white).astype(pixels.dtype)
        pixels = np.dstack([pixels, alpha])
    has_alpha = colours != "CMYK" and pixels.shape[2] in (2, 4)
    return from_pixels(pixels[None], colours, has_alpha)._replace(white=white, tags=tags)


def _white_of(image: Image.Image, header: bytes) -> int:
    """The largest value that the file can store for a shade."""
    white = 1 if image.mode == "1" else 255
    is_grey = len(image.getbands()) == 1
    if image.format == "PNG" and image.mode != "P":
        depth, colour_type = header[24:26]  # in the IHDR chunk
        white = 2**depth - 1
        is_grey = colour_type == 0
    elif netpbm := _NETPBM_WHITE.match(header):
        white = int(netpbm[1])
    if white > 255 and not is_grey:
        raise ValueError("Pillow cannot keep its depth, 16 bits with colour or alpha; use a TIFF")
    return white


def _turn_upright(image: Image.Image) -> Tags:
    """Turn the image in place, and return its tags as they then apply."""
    icc_profile = image.info.get("icc_profile")
    dpi = image.info.get("dpi")
    stored_size = image.size
    ImageOps.exif_transpose(image, in_place=True)
    if dpi and image.size != stored_size:
        dpi = dpi[::-1]
    return Tags(icc_profile, dpi)


def _without_palette(image: Image.Image) -> Image.Image:
    """Spell out a palette, a transparent colour or packed bits as plain channels."""
    if image.mode in ("P", "RGB") and image.has_transparency_data:
        return image.convert("RGBA")
    if image.mode == "P":
        return image.convert("RGB")
    if image.mode == "1":
        return image.convert("L")
    return image
