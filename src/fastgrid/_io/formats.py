"""The one table from a file's suffix to its format, and the reading and writing that go by it.

A format is a module with `read(path)` and, if it can be written, `write(path, contents)`. Each is
imported when it is first needed, so a missing extra stops only those who need it.
"""

from collections.abc import Collection
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from fastgrid._io.dataset import Array
from fastgrid._io.errors import FileError, check_suffix, naming
from fastgrid._io.output import replacing
from fastgrid._io.picture import Contents, Picture, as_picture


class Format(NamedTuple):
    module: str
    holds_floats: bool = False
    pictures: Collection[str] = ()  # the kinds that it can hold, as patterns for `fnmatch`


_TIFF = Format("tiff", True, ["*"])
_TABLE = Format("tables", True, ["float64 grey"])
_JPEG = Format("pillow", False, ["uint8 grey", "uint8 RGB", "uint8 CMYK"])
_PNG_KINDS = "uint8 grey", "uint8 grey with alpha", "uint8 RGB", "uint8 RGB with alpha"
FORMATS = {
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".asc": Format("rasters", True),
    ".npy": Format("npy", True, ["float64 grey", "float64 RGB", "float64 * with alpha"]),
    ".csv": _TABLE,
    ".tsv": _TABLE,
    ".txt": _TABLE,
    ".png": Format("pillow", False, [*_PNG_KINDS, "uint16 grey"]),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".pgm": Format("pillow", False, ["uint8 grey", "uint16 grey"]),
    ".ppm": Format("pillow", False, ["uint8 RGB"]),
    ".bmp": Format("pillow", False, ["uint8 grey", "uint8 RGB"]),
    ".map": Format("movingai"),
    ".yaml": Format("ros"),
    ".yml": Format("ros"),
}
FIELDS = [suffix for suffix, kind in FORMATS.items() if kind.holds_floats]
PICTURES = [suffix for suffix, kind in FORMATS.items() if kind.pictures]
# These are deep enough to keep a kernel's faint weights.
KERNELS = [".npy", ".tif", ".tiff", ".csv", ".tsv", ".txt", ".png", ".pgm"]


def read(path: Path, offered: Collection[str]) -> Contents:
    """Read a file in any format. The error for an unknown suffix lists those that are `offered`."""
    if path.suffix.lower() not in FORMATS:
        check_suffix(path, offered)
    with naming(path):
        contents: Contents = _module(path).read(path)
    return contents


def write(path: Path, contents: Contents) -> None:
    with replacing(path) as draft:
        _module(path).write(draft, contents)


def _module(path: Path) -> ModuleType:
    suffix = check_suffix(path, FORMATS)
    return import_module(f"fastgrid._io.{FORMATS[suffix].module}")


def read_picture(path: Path) -> Picture:
    with naming(path):
        return as_picture(read(path, PICTURES))


def output_type(path: Path, picture: Picture) -> np.dtype[np.generic]:
    """The type in which `path` will hold a picture. A format that would lose part of it fails."""
    kinds = FORMATS[check_suffix(path, PICTURES)].pictures
    layout = picture.colours
    if picture.alphas:
        layout += " with alpha"
    if picture.pages > 1:
        layout += f" in {picture.pages} pages"
    own_type = picture.bands[0].dtype.name.replace("bool", "uint8")
    for dtype in own_type, "float64":
        if any(fnmatch(f"{dtype} {layout}", kind) for kind in kinds):
            return np.dtype(dtype)
    if not (picture.is_array and f"uint8 {layout}" in kinds):
        raise FileError(path, f"cannot hold {own_type} {layout}; write a TIFF")

    # An array goes into 8 bits if its values fit. One within 0 to 1 would come out black.
    values = np.asarray(picture.bands)
    low, high = np.nanmin(values), np.nanmax(values)
    if low < -0.5 or high > 255.5 or high <= 1:
        raise FileError(path, f"holds shades of 0 to 255, not {low:g} to {high:g}; write .npy")
    return np.dtype(np.uint8)


def write_picture(path: Path, planes: Array, like: Picture, dtype: np.dtype[np.generic]) -> None:
    """Write `like` with `planes` for its bands. For an integer type, they are rounded in place."""

    def convert(values: Array) -> Array:
        if dtype.kind in "iu" and values.dtype.kind == "f":
            limits = np.iinfo(dtype.name)
            values = np.rint(values, out=values if values.flags.writeable else None)
            # As a float, the largest 64-bit integer would round up and overflow.
            values.clip(limits.min, np.nextafter(limits.max + 1.0, 0), out=values)
        return values.astype(dtype, copy=False)

    bands = [convert(plane) for plane in planes]
    alphas = [convert(alpha) for alpha in like.alphas]
    write(path, like._replace(bands=bands, alphas=alphas))


def write_kernel(path: Path, kernel: Array) -> None:
    """Write exactly if the format can, and otherwise in 16 bits, with the peak as white."""
    if check_suffix(path, KERNELS) not in FIELDS:
        kernel = np.rint(kernel / kernel.max() * 65535).astype(np.uint16)
    write(path, Picture([kernel], "grey"))
