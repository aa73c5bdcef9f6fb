"""The one table from a file's suffix to its format.

A format is a module with `read(path)` and, if it can be written, `write(path, dataset)`. Each is
imported when it is first needed, so a missing extra stops only those who need it.
"""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from fastgrid._io.dataset import Dataset
from fastgrid._io.errors import check_suffix, naming
from fastgrid._io.output import replacing


class Format(NamedTuple):
    module: str
    holds_field: bool = False
    pictures: Collection[str] = ()  # the kinds that it can hold, as patterns


_PNG = ("uint8 grey", "uint8 grey with alpha", "uint8 RGB", "uint8 RGB with alpha", "uint16 grey")
FORMATS = {
    suffix: kind
    for suffixes, kind in {
        ".tif .tiff": Format("tiff", True, ["*"]),
        ".asc": Format("rasters", True),
        ".npy": Format("npy", True, ["float64 grey", "float64 RGB", "float64 * with alpha"]),
        ".csv .tsv .txt": Format("tables", True, ["float64 grey"]),
        ".png": Format("pillow", pictures=_PNG),
        ".jpg .jpeg": Format("pillow", pictures=["uint8 grey", "uint8 RGB", "uint8 CMYK"]),
        ".pgm": Format("pillow", pictures=["uint8 grey", "uint16 grey"]),
        ".ppm": Format("pillow", pictures=["uint8 RGB"]),
        ".bmp": Format("pillow", pictures=["uint8 grey", "uint8 RGB"]),
        ".map": Format("movingai"),
        ".yaml .yml": Format("ros"),
    }.items()
    for suffix in suffixes.split()
}
FIELDS = [suffix for suffix, kind in FORMATS.items() if kind.holds_field]
# These keep a kernel's faint weights.
KERNELS = [".npy", ".tif", ".tiff", ".csv", ".tsv", ".txt", ".png", ".pgm"]
PICTURES = [suffix for suffix, kind in FORMATS.items() if kind.pictures]


def read(path: Path, offered: Collection[str]) -> Dataset:
    """An unknown suffix gets the list of those that are `offered`."""
    if path.suffix.lower() not in FORMATS:
        check_suffix(path, offered)
    with naming(path):
        dataset: Dataset = _module(path).read(path)
    return dataset


def write(path: Path, dataset: Dataset) -> None:
    with replacing(path) as draft:
        _module(path).write(draft, dataset)


def _module(path: Path) -> Any:
    return import_module(f"fastgrid._io.{FORMATS[check_suffix(path, FORMATS)].module}")
