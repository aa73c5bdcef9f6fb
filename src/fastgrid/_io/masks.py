"""Read a file's contents as yes or no for each cell: obstacles, walls and allowed sites.

In a file of numbers, non-zero means yes. A drawing shows obstacles, so walls are its obstacles and
allowed sites are its free cells. A drawing is a picture that says what white is, or a map in
letters or for ROS.
"""

from pathlib import Path

import numpy as np

from fastgrid._io.dataset import WHOLE, Array, Cells, LazyCells, Window
from fastgrid._io.errors import check_size
from fastgrid._io.picture import Contents, Picture, as_dataset
from fastgrid._limits import MAX_CELLS

_MAX_SETTINGS_BYTES = 2**16  # A ROS map's settings are a few lines, so a larger file is not read.


def obstacles_of(contents: Contents) -> Array:
    if isinstance(contents, Picture) and contents.white is not None:
        return _dark_pixels(contents, contents.white)
    dataset = as_dataset(contents)
    check_size(dataset.shape, MAX_CELLS)
    cells = dataset.band()[WHOLE]
    if cells.dtype.kind == "f" and np.isnan(cells).any():
        is_missing = np.isnan(cells)
        if dataset.nodata != 0:  # Rasterised shapes often have 0, the background, as nodata.
            row, col = np.unravel_index(is_missing.argmax(), cells.shape)
            raise ValueError(f"cell {row},{col} has no data; give it 0 (free) or 1 (obstacle)")
        cells = np.where(is_missing, 0, cells)
    return cells.astype(bool, copy=False)


def allowed_of(contents: Contents) -> Cells:
    """A missing cell is not allowed."""
    if isinstance(contents, Picture) and contents.white is not None:
        return ~_dark_pixels(contents, contents.white)
    cells = contents.band()

    def read(window: Window) -> Array:
        block = cells[window]
        return (block > 0) | (block < 0)  # NaN fails both comparisons.

    return LazyCells(cells.shape, bool, read)


def check_shape(mask: Contents, shape: tuple[int, ...]) -> None:
    if mask.shape != shape:
        raise ValueError("has {} x {} cells, but the grid has {} x {}".format(*mask.shape, *shape))


def check_aligned(mask: Contents, grid: Contents) -> None:
    """Refuse a mask whose cells are not those of `grid`."""
    check_shape(mask, grid.shape)
    ours, theirs = as_dataset(grid).georeference, as_dataset(mask).georeference
    if ours and theirs and not ours.matches(theirs, grid.shape):
        raise ValueError("lies elsewhere than the grid; warp it to the same extent and system")


def ros_settings_for(picture: Path) -> Path | None:
    """A YAML file beside a picture that names it as a ROS map's image."""
    for path in sorted(picture.parent.glob("*.[yY]*[mM][lL]")):
        if path.is_file() and path.stat().st_size < _MAX_SETTINGS_BYTES and path != picture:
            text = path.read_bytes()
            if b"free_thresh" in text and picture.name.encode() in text:
                return path
    return None


def _dark_pixels(picture: Picture, white: int) -> Array:
    """Those that are darker than mid-grey, when the picture is laid on white paper."""
    if picture.pages > 1:
        raise ValueError(f"has {picture.pages} pages where one is needed")
    if picture.colours == "RGB":
        red, green, blue = picture.bands[:3]
        brightness = (red.astype(np.float32) + green + blue) / 3
    elif picture.colours == "grey":
        brightness = picture.bands[0]
    else:
        raise ValueError(f"its colours are {picture.colours}; save it as RGB")
    if picture.inverted:
        brightness = white - brightness
    if picture.alphas:
        opacity = picture.alphas[0] / white
        brightness = white - (white - brightness) * opacity
    mid_grey = (white + 1) // 2 if white > 1 else 0.5
    is_dark: Array = brightness < mid_grey
    if is_dark.all() and brightness.min() < brightness.max():
        raise ValueError(
            f"all its shades are dark (at most {brightness.max():g} of {white}); "
            "save it in black and white"
        )
    return is_dark
