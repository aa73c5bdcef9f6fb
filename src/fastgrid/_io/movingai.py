"""Maps drawn in letters: the .map files of the Moving AI pathfinding benchmarks, and the like."""

import re
from pathlib import Path

import numpy as np

from fastgrid._io.dataset import Array
from fastgrid._io.errors import check_size
from fastgrid._io.picture import Picture, from_obstacles
from fastgrid._limits import MAX_CELLS

# The height and the width may come in either order.
_HEADER = re.compile(r"\s*type\s+\S+\s+(?P<sides>(?:(?:height|width)\s+\d+\s+){2})map\s", re.I)


def read(path: Path) -> Picture:
    text = path.read_text(encoding="utf-8-sig")
    header = _HEADER.match(text)
    sides = dict(re.findall(r"(\w+)\s+(\d+)", header["sides"].lower())) if header else {}
    if header is None or len(sides) != 2:
        raise ValueError("not a Moving AI map, which starts with type, height, width and map")
    height, width = int(sides["height"]), int(sides["width"])
    check_size((height, width), MAX_CELLS)
    # The header becomes blank lines, so that an error gives the line's number in the file.
    lines = [""] * header[0].count("\n") + text[header.end() :].split("\n")
    obstacles = parse_rows(lines, width, free=b".GS", blocked=b"@OTW")
    if len(obstacles) != height:
        raise ValueError(f"has {len(obstacles)} rows, but the height is {height}")
    return from_obstacles(obstacles)


def parse_rows(lines: list[str], width: int, *, free: bytes, blocked: bytes) -> Array:
    """Read a letter, in either case, for each cell. It is true if the letter is in `blocked`."""
    known = free + blocked
    to_flags = bytes.maketrans(known, b"\0" * len(free) + b"\1" * len(blocked))
    rows = []
    for number, line in enumerate(lines, 1):
        row = line.strip().encode()
        if unknown := row.translate(None, delete=known + known.lower()):
            raise ValueError(f"line {number}: {unknown.decode()[0]!r} is not a kind of terrain")
        if len(row) == width:
            rows.append(row.upper().translate(to_flags))
        elif row:
            raise ValueError(f"line {number} has {len(row)} cells, but the width is {width}")
    return np.frombuffer(b"".join(rows), dtype=np.bool_).reshape(-1, width)
