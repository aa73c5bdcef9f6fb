"""The .map files of the Moving AI pathfinding benchmarks."""

import re
from pathlib import Path

import numpy as np

from fastgrid._io.errors import check_size
from fastgrid._io.grid import Array
from fastgrid._limits import MAX_CELLS

_HEADER = re.compile(r"\s*type\s+\S+\s+height\s+(\d+)\s+width\s+(\d+)\s+map\s", re.I)
_FREE, _OBSTACLES = b".GS", b"@OTW"
_TO_FLAGS = bytes.maketrans(_FREE + _OBSTACLES, b"\0" * len(_FREE) + b"\1" * len(_OBSTACLES))


def read_movingai(path: Path) -> Array:
    """Return True for each obstacle."""
    text = path.read_text(encoding="utf-8-sig")
    header = _HEADER.match(text)
    if header is None:
        raise ValueError("not a Moving AI map, which starts with type, height, width and map")
    height, width = map(int, header.groups())
    check_size((height, width), MAX_CELLS)
    rows = []
    for number, line in enumerate(text[header.end() :].split("\n"), header[0].count("\n") + 1):
        row = line.strip().encode()
        if unknown := row.translate(None, _FREE + _OBSTACLES):
            raise ValueError(f"line {number}: {unknown.decode()[0]!r} is not a kind of terrain")
        if len(row) == width:
            rows.append(row.translate(_TO_FLAGS))
        elif row:
            raise ValueError(f"line {number} has {len(row)} cells, but the width is {width}")
    if len(rows) != height:
        raise ValueError(f"has {len(rows)} rows, but the height is {height}")
    return np.frombuffer(b"".join(rows), dtype=np.bool_).reshape(height, width)
