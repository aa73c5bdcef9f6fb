"""Bound the sums in each window of a grid on the globe, so that most windows are never searched.

The cells' magnitudes are added up in squares of `factor` by `factor`, to make a coarse grid. That
is summed under the disk, with every distance shortened by the most that coarsening can change it.
If weights fall with distance, each coarse sum then bounds the sums of all the cells in its square.
"""

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

from fastgrid._arguments.arrays import Floats, Raster, as_buffer, as_native, is_native
from fastgrid._convolve.blocks import spans
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.dispatch import Kernel
from fastgrid._sites.globe.block_search import TOLERANCE
from fastgrid._sites.merge import BoundedWindow

if TYPE_CHECKING:
    from fastgrid._sites.globe import sums as globe_sums
else:
    globe_sums = Kernel("fastgrid._sites.globe.sums")

# Finer coarse cells give tighter bounds, but cost more. Their sums may take about as long as adding
# so many rows for each cell of the grid.
COARSE_WORK = 10
LEAST_FACTOR = 3
MOST_CELLS = 2**20  # in the coarse grid, and in a band that is read from a lazy raster

# The least size of a window, in cells. The rows are enough for two threads.
WINDOW_ROWS = 64
WINDOW_COLS = 512
MOST_WINDOWS = 4096  # about


def coarsening_factor(shape: tuple[int, ...], reach: int) -> int:
    # The work falls as the cube of the factor: there are fewer cells, and fewer rows in each disk.
    for_work: int = round((reach / COARSE_WORK) ** (1 / 3))
    for_memory = math.isqrt(shape[0] * shape[1] // MOST_CELLS) + 1
    return max(for_work, for_memory, LEAST_FACTOR)


def coarse_magnitudes(raster: Raster, factor: int, workers: int | None) -> Floats:
    rows, cols = raster.shape
    coarse = np.empty((math.ceil(rows / factor), math.ceil(cols / factor)))
    band_rows = rows if is_native(raster) else factor * _coarse_rows_per_band(cols, factor)
    for band in spans(rows, band_rows):
        cells = as_native(raster[band, 0:cols])
        part = coarse[band.start // factor : math.ceil(band.stop / factor)]
        globe_sums.coarsen(as_buffer(cells), factor, Buffer(part), workers)
    return coarse


def _coarse_rows_per_band(cols: int, factor: int) -> int:
    return max(MOST_CELLS // (factor * cols), 1)


def windows(raster: Raster, coarse_sums: Floats, factor: int, reach: int) -> list[BoundedWindow]:
    """Tile the grid with windows, each bounded by the highest of its coarse sums."""
    rows, cols = raster.shape
    # `down` and `across` are a window's sides, in coarse cells.
    if is_native(raster):  # A window costs its rows times its width with the halo.
        down = 1
        across = max(WINDOW_COLS, 2 * reach) // factor + 1
    else:  # Whole rows must be read for any window, so it takes them all.
        down = _coarse_rows_per_band(cols, factor)
        across = cols
    down = max(down, WINDOW_ROWS // factor, coarse_sums.size // across // MOST_WINDOWS)

    bounds = np.maximum.reduceat(coarse_sums, range(0, coarse_sums.shape[0], down), axis=0)
    bounds = np.maximum.reduceat(bounds, range(0, coarse_sums.shape[1], across), axis=1)
    bounds *= 1 + TOLERANCE
    tiles = itertools.product(spans(rows, down * factor), spans(cols, across * factor))
    return [BoundedWindow(*pair) for pair in zip(tiles, bounds.flat, strict=True)]
