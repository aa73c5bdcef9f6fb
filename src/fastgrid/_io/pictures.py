"""Read a data set as a picture to filter, and fit the result to an output."""

from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from fastgrid._io import formats
from fastgrid._io.dataset import WHOLE, Array, Dataset
from fastgrid._io.errors import FileError, check_size, check_suffix
from fastgrid._limits import MAX_PIXELS


def as_picture(dataset: Dataset) -> Dataset:
    """Shades that fill their type, with zero as black. An array's channels may end in alpha."""
    if dataset.is_map:
        raise ValueError(
            "is a GeoTIFF or the like, which as a picture would lose its place and nodata"
        )
    check_size((*dataset.shape, dataset.pages), MAX_PIXELS)
    bands, white = [band[WHOLE] for band in dataset.bands], dataset.white
    if dataset.colours is None:
        if len(bands) > 4:
            raise ValueError(f"has {len(bands)} channels on its last axis; a picture has 1 to 4")
        alphas = [bands.pop()] if len(bands) % 2 == 0 else []
        colours = "RGB" if len(bands) == 3 else "grey"
        return Dataset(bands, alphas=alphas, colours=colours, tags={"is_array": True})
    if white is None:
        if dataset.inverted:
            raise ValueError(f"has white as zero, but no black in {bands[0].dtype} values")
        return dataset
    full = np.iinfo(bands[0].dtype).max

    def stretched(shades: Array) -> Array:
        return shades if white == full else np.rint(shades * (full / white)).astype(shades.dtype)

    bands = [stretched(white - band if dataset.inverted else band) for band in bands]
    alphas = [stretched(alpha) for alpha in dataset.alphas]
    return dataset._replace(bands=bands, alphas=alphas, white=full, inverted=False)


def output_type(path: Path, picture: Dataset) -> np.dtype[np.generic]:
    """The type in which `path` will hold a picture. Refuse to lose part of it."""
    kinds = formats.FORMATS[check_suffix(path, formats.PICTURES)].pictures
    layout = f"{picture.colours}{' with alpha' if picture.alphas else ''}"
    layout += f" in {picture.pages} pages" if picture.pages > 1 else ""
    own = picture.bands[0].dtype.name.replace("bool", "uint8")
    for depth in own, "float64":
        if any(fnmatch(f"{depth} {layout}", kind) for kind in kinds):
            return np.dtype(depth)
    # An array has a range rather than a depth. One within 0 to 1 would come out black.
    if picture.tags.get("is_array") and f"uint8 {layout}" in kinds:
        low, high = np.nanmin(np.asarray(picture.bands)), np.nanmax(np.asarray(picture.bands))
        if low < -0.5 or high > 255.5 or high <= 1:
            raise FileError(path, f"holds shades of 0 to 255, not {low:g} to {high:g}; write .npy")
        return np.dtype(np.uint8)
    raise FileError(path, f"cannot hold {own} {layout}; write a TIFF")


def write_kernel(path: Path, kernel: Array) -> None:
    """Exactly if the format can, and otherwise with its peak as white."""
    if check_suffix(path, formats.KERNELS) not in formats.FIELDS:
        kernel = np.rint(kernel / kernel.max() * 65535).astype(np.uint16)
    formats.write(path, Dataset([kernel], colours="grey"))


def write_picture(path: Path, planes: Array, like: Dataset, dtype: np.dtype[np.generic]) -> None:
    """Write the bands of `like` anew. For an integer type, they are rounded in place."""

    def converted(values: Array) -> Array:
        if dtype.kind in "iu" and values.dtype.kind == "f":
            limits = np.iinfo(dtype.name)
            values = np.rint(values, out=values if values.flags.writeable else None)
            values.clip(limits.min, np.nextafter(limits.max + 1.0, 0), out=values)
        return values.astype(dtype, copy=False)

    bands, alphas = list(map(converted, planes)), list(map(converted, like.alphas))
    formats.write(path, like._replace(bands=bands, alphas=alphas))
