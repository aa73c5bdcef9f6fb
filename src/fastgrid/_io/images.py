"""The files of `blur` and `restore`: pictures, and arrays that stand for pictures."""

from pathlib import Path

import numpy as np

from fastgrid._io import npy, picture, tables
from fastgrid._io.errors import FileError, check_suffix, naming
from fastgrid._io.grid import Array
from fastgrid._io.output import replacing
from fastgrid._io.picture import Picture
from fastgrid._limits import MAX_PIXELS

_ARRAYS = (".npy", *tables.SUFFIXES)
SUFFIXES = (*picture.SUFFIXES, *_ARRAYS)

# Pillow drops what some formats cannot hold, so the kinds that each one can are listed.
_PNG = ("uint8 grey", "uint8 grey with alpha", "uint8 RGB", "uint8 RGB with alpha", "uint16 grey")
_JPEG = ("uint8 grey", "uint8 RGB", "uint8 CMYK")
_TIFF = (*_PNG, "uint8 CMYK", "int32 grey", "float32 grey")
_KINDS = {
    ".png": _PNG,
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".pgm": ("uint8 grey", "uint16 grey"),
    ".ppm": ("uint8 RGB",),
}


def read_image(path: Path) -> Picture:
    suffix = check_suffix(path, SUFFIXES)
    with naming(path):
        if suffix == ".npy":
            return Picture.from_channels(npy.read_npy(path, MAX_PIXELS))
        if suffix in tables.SUFFIXES:
            return Picture(tables.read_table(path))
        from fastgrid._io.pillow import read_picture

        return read_picture(path)


def output_depth(path: Path, image: Picture, source: Path) -> np.dtype[np.generic]:
    """Return the type in which `path` will hold `image`, or refuse to lose part of it."""
    suffix = check_suffix(path, SUFFIXES)
    colours = "CMYK" if image.cmyk else "RGB" if image.shades.ndim == 3 else "grey"
    layout = colours if image.alpha is None else f"{colours} with alpha"
    if suffix in _ARRAYS:
        if image.cmyk or (suffix != ".npy" and layout != "grey"):
            raise FileError(path, f"cannot hold {layout}; write a TIFF")
        return np.dtype(np.float64)
    depth, kinds = image.shades.dtype.name, _KINDS[suffix]
    if f"{depth} {layout}" in kinds:
        return np.dtype(depth)
    # An array has a range rather than a depth. One within 0 to 1 would come out black.
    if source.suffix.lower() in _ARRAYS and f"uint8 {layout}" in kinds and kinds is not _TIFF:
        low, high = image.shades.min(), image.shades.max()
        if low < -0.5 or high > 255.5 or high <= 1:
            raise FileError(path, f"holds shades of 0 to 255, not {low:g} to {high:g}; write .npy")
        return np.dtype(np.uint8)
    other = "a TIFF" if f"{depth} {layout}" in _TIFF else ".npy"
    raise FileError(path, f"cannot hold {depth} {layout}; write {other}")


def write_image(path: Path, shades: Array, like: Picture, depth: np.dtype[np.generic]) -> None:
    """Write float64 `shades` with the alpha of `like`. They are rounded and clipped in place."""
    pixels = shades if like.alpha is None else np.dstack([shades, like.alpha])
    if depth.kind in "iu":
        limits = np.iinfo(depth.name)
        np.clip(np.rint(pixels, out=pixels), limits.min, limits.max, out=pixels)
    with replacing(path) as draft:
        if path.suffix.lower() == ".npy":
            with draft.open("wb") as file:  # Given a name, NumPy would add ".npy" to ".NPY".
                np.save(file, pixels)
        elif path.suffix.lower() in tables.SUFFIXES:
            tables.write_table(draft, pixels)
        else:
            from fastgrid._io.pillow import write_picture

            write_picture(draft, pixels.astype(depth, order="C"), like)
