"""NumPy's .npy files, mapped into memory and never unpickled."""

from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np
from numpy.lib.format import open_memmap, write_array_header_1_0

from fastgrid._io.dataset import Cells, RasterDataset, windows_of
from fastgrid._io.errors import check_size
from fastgrid._io.picture import Contents, Picture
from fastgrid._limits import MAX_RASTER_CELLS


def read(path: Path) -> RasterDataset:
    try:
        array = np.asarray(open_memmap(path, mode="r"))
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise ValueError(f"cut off, or not a .npy file of numbers ({error})") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"holds {array.dtype} values, not real numbers")
    if array.ndim not in (2, 3) or array.size == 0:
        raise ValueError(f"an array of shape {array.shape} is not a grid")
    if array.ndim == 3 and array.shape[2] > max(array.shape[0], 4):
        raise ValueError(f"has shape {array.shape}; bands or channels must be on the last axis")
    check_size(array.shape[:2], MAX_RASTER_CELLS)
    bands = np.moveaxis(np.atleast_3d(array), 2, 0)
    return RasterDataset(list(bands))


def write(path: Path, contents: Contents) -> None:
    with path.open("wb") as file:
        if isinstance(contents, Picture) and (contents.channels > 1 or contents.alphas):
            np.save(file, contents.pixels()[0])
        else:
            _write_band(file, contents.bands[0])


def _write_band(file: BinaryIO, cells: Cells) -> None:
    """Write float64, a window at a time. A memory map would crash on a full disk."""
    write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": cells.shape})
    start = file.tell()
    for rows, cols in windows_of(cells):
        block = cells[rows, cols].astype("<f8", copy=False)
        for row, values in enumerate(block, rows.start):
            first_cell = row * cells.shape[1] + cols.start
            file.seek(start + first_cell * values.itemsize)
            file.write(values.tobytes())
