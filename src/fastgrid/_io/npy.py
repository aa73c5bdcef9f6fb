"""NumPy's .npy files, mapped into memory and never unpickled."""

from pathlib import Path
from tokenize import TokenError

from numpy.lib.format import open_memmap, write_array_header_1_0

from fastgrid._io.errors import check_size
from fastgrid._io.grid import Array, Blocks


def read_npy(path: Path, limit: int) -> Array:
    """Map an array of (rows, cols) or (rows, cols, bands), of at most `limit` cells a band."""
    try:
        array: Array = open_memmap(path, mode="r")
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise ValueError(f"cut off, or not a .npy file of numbers ({error})") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"holds {array.dtype} values, not real numbers")
    if array.ndim not in (2, 3) or array.size == 0:
        raise ValueError(f"an array of shape {array.shape} is not a grid")
    if array.ndim == 3 and array.shape[2] > max(array.shape[0], 4):
        raise ValueError(f"has shape {array.shape}; bands or channels must be on the last axis")
    check_size(array.shape[:2], limit)
    return array


def write_npy(path: Path, shape: tuple[int, ...], blocks: Blocks) -> None:
    """Write a float64 grid block by block. A memory map would crash on a full disk."""
    with path.open("wb") as file:
        write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
        start = file.tell()
        for (rows, cols), block in blocks:
            for row, values in enumerate(block.astype("<f8", copy=False), rows.start):
                file.seek(start + (row * shape[1] + cols.start) * values.itemsize)
                file.write(values.tobytes())
