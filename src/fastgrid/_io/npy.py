"""NumPy's .npy files, mapped into memory and never unpickled."""

from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib.format import open_memmap, write_array_header_1_0

from fastgrid._io.dataset import Dataset, from_pixels, windows_of
from fastgrid._io.errors import check_size
from fastgrid._limits import MAX_RASTER_CELLS


def read(path: Path) -> Dataset:
    try:
        array = open_memmap(path, mode="r")
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise ValueError(f"cut off, or not a .npy file of numbers ({error})") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"holds {array.dtype} values, not real numbers")
    if array.ndim not in (2, 3) or array.size == 0:
        raise ValueError(f"an array of shape {array.shape} is not a grid")
    if array.ndim == 3 and array.shape[2] > max(array.shape[0], 4):
        raise ValueError(f"has shape {array.shape}; bands or channels must be on the last axis")
    check_size(array.shape[:2], MAX_RASTER_CELLS)
    return from_pixels(np.atleast_3d(np.asarray(array))[None])


def write(path: Path, dataset: Dataset) -> None:
    """Write float64, a window at a time. A memory map would crash on a full disk."""
    cells = dataset.bands[0]
    with path.open("wb") as file:
        if len(dataset.bands) > 1 or dataset.alphas:
            np.save(file, dataset.pixels()[0])
            return
        write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": cells.shape})
        start = file.tell()
        for rows, cols in windows_of(cells):
            for row, values in enumerate(cells[rows, cols].astype("<f8", copy=False), rows.start):
                file.seek(start + (row * cells.shape[1] + cols.start) * values.itemsize)
                file.write(values.tobytes())
