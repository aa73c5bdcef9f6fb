"""PNG, JPEG, PGM and BMP files, through Pillow.

Pillow stretches or cuts some depths to 8 bits and does not say so. The depth therefore comes from
the file's own header.
"""

import re
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from fastgrid._io.dataset import Dataset, from_pixels
from fastgrid._io.errors import check_size
from fastgrid._limits import MAX_PIXELS

# By first byte. Opening a file by its own plugin leaves the size limit to us.
_PLUGINS = {b"\x89": "Png", b"\xff": "Jpeg", b"P": "Ppm", b"B": "Bmp"}
_NETPBM_MAXIMUM = re.compile(rb"P[2356](?:(?:\s|#[^\r\n]*+)++(\d++)){3}")
_JPEG_OPTIONS = {"quality": 95, "subsampling": 0}  # The defaults would smear restored detail.


def read(path: Path) -> Dataset:
    # The warnings are about metadata, or come ahead of an error.
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        header = file.read(2**16)
        file.seek(0)
        if (name := _PLUGINS.get(header[:1])) is None:
            raise ValueError("not a PNG, JPEG, PGM or BMP picture")
        try:
            image = getattr(import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")(file)
            return _decode(image, header)
        except (OSError, SyntaxError, EOFError) as error:
            if getattr(error, "errno", None):
                raise
            raise ValueError(f"cut off or damaged ({error})") from error


def write(path: Path, dataset: Dataset) -> None:
    (pixels,) = dataset.pixels()
    image = Image.fromarray(pixels if pixels.shape[2] > 1 else pixels[..., 0])
    if dataset.colours == "CMYK":
        image = Image.frombytes("CMYK", image.size, pixels.tobytes())
    if image.mode == "I;16" and path.suffix.lower() == ".pgm":  # before 11.0, only from this mode
        image = image.convert("I")
    options = {key: dataset.tags[key] for key in ("icc_profile", "dpi") if dataset.tags.get(key)}
    if path.suffix.lower() in (".jpg", ".jpeg"):
        options |= _JPEG_OPTIONS
    image.save(path, **options)


def _decode(image: Any, header: bytes) -> Dataset:
    check_size((image.height, image.width), MAX_PIXELS)
    if getattr(image, "is_animated", False):
        raise ValueError("holds several frames; save them as the pages of a TIFF")
    white, is_grey = 1 if image.mode == "1" else 255, len(image.getbands()) == 1
    if image.format == "PNG" and image.mode != "P":
        depth, colour_type = header[24:26]
        white, is_grey = 2**depth - 1, colour_type == 0
    elif maximum := _NETPBM_MAXIMUM.match(header):
        white = int(maximum[1])
    if white > 255 and not is_grey:
        raise ValueError("Pillow cannot keep its depth, 16 bits with colour or alpha; use a TIFF")
    tags = {key: image.info.get(key) for key in ("icc_profile", "dpi")}
    size, clear = image.size, image.info.get("transparency")
    ImageOps.exif_transpose(image, in_place=True)
    if tags["dpi"] and image.size != size:
        tags["dpi"] = tags["dpi"][::-1]

    if image.mode in ("P", "RGB") and image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode in ("P", "1"):
        image = image.convert("RGB" if image.mode == "P" else "L")
    colours = {"L": "grey", "I": "grey", "RGB": "RGB", "CMYK": "CMYK"}.get(
        image.mode.removesuffix("A").partition(";")[0]
    )
    if colours is None:
        raise ValueError(f"its colours are {image.mode}; save it as RGB")
    pixels, full = np.atleast_3d(np.asarray(image)), 255 if white < 256 else 65535
    if white != full:
        pixels = np.rint(pixels * (white / full))
    pixels = pixels.astype(np.min_scalar_type(full), copy=False)
    if colours == "grey" and clear is not None:
        # Stretching a shade repeats its bits, and only some versions of Pillow stretch this one.
        pixels = np.dstack([pixels, (pixels != clear & white) * pixels.dtype.type(white)])
    has_alpha = colours != "CMYK" and pixels.shape[2] in (2, 4)
    return from_pixels(pixels[None], has_alpha, colours=colours, white=white, tags=tags)
