"""Files that say yes or no for each cell: obstacles, walls and allowed sites.

In a file of numbers, non-zero means yes. A drawing (a picture, a Moving AI map or a ROS map)
shows obstacles, so walls are its obstacles and allowed sites are its free cells.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fastgrid._io import picture, values
from fastgrid._io.errors import check_size, check_suffix, naming
from fastgrid._io.grid import WHOLE, Array, Grid, LazyCells, check_aligned
from fastgrid._io.movingai import read_movingai
from fastgrid._limits import MAX_CELLS

_ROS = (".yaml", ".yml")
SUFFIXES = (".map", *_ROS, *values.SUFFIXES)


def read_obstacles(path: Path, like: Grid | None = None) -> Grid:
    """Read a boolean grid into memory. With `like`, it must have the same cells."""
    with naming(path):
        drawing = _read_drawing(path)
        obstacles = _read_nonzero(path) if drawing is None else Grid(drawing)
        if like is not None:
            check_aligned(obstacles, like)
    return obstacles


@contextmanager
def open_allowed(path: Path, like: Grid) -> Iterator[Array | LazyCells]:
    """Open a boolean grid with the cells of `like`. A missing cell is not allowed."""
    with naming(path):
        drawing = _read_drawing(path)
        if drawing is not None:
            check_aligned(Grid(drawing), like)
    if drawing is not None:
        yield ~drawing
        return
    with values.open_values(path) as grid, naming(path):
        check_aligned(grid, like)
        # NaN fails both comparisons.
        yield LazyCells(
            grid.cells.shape, bool, lambda at: ((block := grid.cells[at]) > 0) | (block < 0)
        )


def files_behind(path: Path | None) -> list[Path]:
    """Return every file that reading `path` opens."""
    if path is None or path.suffix.lower() not in _ROS:
        return [path] if path else []
    with naming(path):
        from fastgrid._io.ros import picture_path

        return [path, picture_path(path)]


def _read_drawing(path: Path) -> Array | None:
    """Return a drawing's obstacles, or None for a file of numbers."""
    suffix = check_suffix(path, SUFFIXES)
    if suffix == ".map":
        return read_movingai(path)
    if suffix in _ROS:
        from fastgrid._io.ros import read_ros

        return read_ros(path)
    if suffix in (".tif", ".tiff"):
        from fastgrid._io.rasters import is_picture

        return _dark_pixels(path) if is_picture(path) else None
    return _dark_pixels(path) if suffix in picture.SUFFIXES else None


def _dark_pixels(path: Path) -> Array:
    from fastgrid._io.pillow import read_picture

    image = read_picture(path)
    white, brightness = image.white, image.brightness()
    if image.alpha is not None:  # as if laid on white paper
        brightness = white - (white - brightness) * (image.alpha / white)
    dark: Array = brightness < (white + 1) // 2
    if dark.all() and brightness.min() < brightness.max():
        raise ValueError(
            f"all its shades are dark (at most {brightness.max():g} of {white}); "
            "save it in black and white"
        )
    return dark


def _read_nonzero(path: Path) -> Grid:
    with values.open_values(path) as grid:
        check_size(grid.cells.shape, MAX_CELLS)
        cells = grid.cells[WHOLE]
    if cells.dtype.kind == "f" and (missing := np.isnan(cells)).any():
        if grid.nodata != 0:  # Rasterised shapes often have 0, the background, as nodata.
            row, col = divmod(int(missing.argmax()), cells.shape[1])
            raise ValueError(f"cell {row},{col} has no data; give it 0 (free) or 1 (obstacle)")
        cells = np.where(missing, 0, cells)
    return Grid(cells.astype(bool, copy=False), grid.georeference)
