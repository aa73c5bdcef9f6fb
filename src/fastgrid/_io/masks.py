"""Read a data set as yes or no for each cell: obstacles, walls and allowed sites.

In a file of numbers, non-zero means yes. A drawing (a picture, or a map in letters or for ROS)
shows obstacles, so walls are its obstacles and allowed sites are its free cells.
"""

from pathlib import Path

import numpy as np

from fastgrid._io.dataset import WHOLE, Array, Cells, Dataset, LazyCells
from fastgrid._io.errors import check_size
from fastgrid._limits import MAX_CELLS


def obstacles_of(dataset: Dataset) -> Array:
    if dataset.white is not None:
        return _dark_pixels(dataset, dataset.white)
    check_size(dataset.shape, MAX_CELLS)
    cells = dataset.band()[WHOLE]
    if cells.dtype.kind == "f" and (missing := np.isnan(cells)).any():
        if dataset.nodata != 0:  # Rasterised shapes often have 0, the background, as nodata.
            row, col = divmod(int(missing.argmax()), cells.shape[1])
            raise ValueError(f"cell {row},{col} has no data; give it 0 (free) or 1 (obstacle)")
        cells = np.where(missing, 0, cells)
    return cells.astype(bool, copy=False)


def allowed_of(dataset: Dataset) -> Cells:
    """A missing cell is not allowed."""
    if dataset.white is not None:
        return ~_dark_pixels(dataset, dataset.white)
    cells = dataset.band()
    # NaN fails both comparisons.
    return LazyCells(cells.shape, bool, lambda at: ((block := cells[at]) > 0) | (block < 0))


def check_aligned(mask: Dataset, grid: Dataset) -> None:
    """Refuse a mask whose cells are not those of `grid`."""
    if mask.shape != grid.shape:
        raise ValueError(
            "has {} x {} cells, but the grid has {} x {}".format(*mask.shape, *grid.shape)
        )
    ours, theirs = grid.georeference, mask.georeference
    if ours and theirs and not ours.matches(theirs, grid.shape):
        raise ValueError("lies elsewhere than the grid; warp it to the same extent and system")


def ros_settings_for(picture: Path) -> Path | None:
    """A YAML file beside a picture that names it as a ROS map's image."""
    for path in sorted(picture.parent.glob("*.[yY]*[mM][lL]")):
        if path.is_file() and path.stat().st_size < 2**16 and path != picture:
            text = path.read_bytes()
            if b"free_thresh" in text and picture.name.encode() in text:
                return path
    return None


def _dark_pixels(picture: Dataset, white: int) -> Array:
    if picture.pages > 1:
        raise ValueError(f"has {picture.pages} pages where one is needed")
    if picture.colours not in ("grey", "RGB"):
        raise ValueError(f"its colours are {picture.colours}; save it as RGB")
    brightness, *others = (band[WHOLE] for band in picture.bands)
    if others:
        brightness = (brightness.astype(np.float32) + others[0] + others[1]) / 3
    if picture.inverted:
        brightness = white - brightness
    if picture.alphas:  # as if laid on white paper
        brightness = white - (white - brightness) * (picture.alphas[0] / white)
    dark: Array = brightness < (white + 1) // 2 if white > 1 else brightness < 0.5
    if dark.all() and brightness.min() < brightness.max():
        raise ValueError(
            f"all its shades are dark (at most {brightness.max():g} of {white}); "
            "save it in black and white"
        )
    return dark
