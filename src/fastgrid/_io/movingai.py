"""Maps drawn in letters: the .map files of the Moving AI pathfinding benchmarks, and the like."""

import re
from pathlib import Path

import numpy as np

from fastgrid._io.dataset import Array, Dataset, from_obstacles
from fastgrid._io.errors import check_size
from fastgrid._limits import MAX_CELLS

_HEADER = re.compile(r"\s*type\s+\S+\s+((?:(?:height|width)\s+\d+\s+){2})map\s", re.I)


def read(path: Path) -> Dataset:
    text = path.read_text(encoding="utf-8-sig")
    header = _HEADER.match(text)
    sides = dict(re.findall(r"(\w+)\s+(\d+)", header[1].lower())) if header else {}
    if header is None or len(sides) != 2:
        raise ValueError("not a Moving AI map, which starts with type, height, width and map")
    height, width = int(sides["height"]), int(sides["width"])
    check_size((height, width), MAX_CELLS)
    lines = [""] * header[0].count("\n") + text[header.end() :].split("\n")
    obstacles = parse_rows(lines, width, b".GS", b"@OTW")
    if len(obstacles) != height:
        raise ValueError(f"has {len(obstacles)} rows, but the height is {height}")
    return from_obstacles(obstacles)


def parse_rows(lines: list[str], width: int, free: bytes, obstacles: bytes) -> Array:
    """True for each obstacle, given a letter to a cell, in either case."""
    to_flags = bytes.maketrans(free + obstacles, b"\0" * len(free) + b"\1" * len(obstacles))
    rows = []
    for number, line in enumerate(lines, 1):
        row = line.strip().encode()
        if unknown := row.translate(None, free + obstacles + (free + obstacles).lower()):
            raise ValueError(f"line {number}: {unknown.decode()[0]!r} is not a kind of terrain")
        if len(row) == width:
            rows.append(row.upper().translate(to_flags))
        elif row:
            raise ValueError(f"line {number} has {len(row)} cells, but the width is {width}")
    return np.frombuffer(b"".join(rows), dtype=np.bool_).reshape(-1, width)
