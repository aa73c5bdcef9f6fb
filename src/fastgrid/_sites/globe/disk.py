"""The disk on the round Earth, where each row of a grid has a disk of its own."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgrid._arguments.arrays import Floats, Raster, as_buffer, as_native, is_dask
from fastgrid._convolve.blocks import Block, cut
from fastgrid._earth import EARTH_RADIUS, MAX_EDGE_EXCESS, chord_of, on_meridian
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.dispatch import Kernel
from fastgrid._sites import by_blocks
from fastgrid._sites.disk import Bounds, Candidate, Cell, Decay, Query, Site, weights_of
from fastgrid._sites.globe import block_search, window_bounds
from fastgrid._sites.globe.sphere import Sphere, cell_metres
from fastgrid._sites.merge import BoundedWindow

if TYPE_CHECKING:
    from fastgrid._sites.globe import sums as globe_sums
else:
    globe_sums = Kernel("fastgrid._sites.globe.sums")

LEAST_DEGREE = 110_000  # metres. No degree of latitude is shorter.
LONGEST_RADIUS = 3e7  # metres. It takes in the whole Earth.
# With fewer bounded windows than this for each site, they would all be searched, and some often.
WINDOWS_PER_SITE = 4


class GlobeDisk:
    """A `Disk`, with lengths in metres. A block sees whole rows, as disks cross the date line."""

    is_same_everywhere = False

    def __init__(self, shape: tuple[int, ...], radius: float, decay: Decay, bounds: Bounds) -> None:
        west, south, east, north = bounds
        self.shape = shape
        self.radius = radius
        self.decay = decay
        self.bounds = bounds
        self.north = north
        self.height = (north - south) / shape[0]  # of a cell, in degrees
        self.width = (east - west) / shape[1]
        self.unit = min(cell_metres((north + south) / 2, self.height, self.width))
        self.poles = self._row_at(90) - MAX_EDGE_EXCESS, self._row_at(-90) + MAX_EDGE_EXCESS
        self.sphere = Sphere(shape, north, self.height, self.width, radius)
        self.reach = self.sphere.reach, shape[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return GlobeDisk, (self.shape, self.radius, self.decay, self.bounds)

    def _row_at(self, latitude: float) -> float:
        return (self.north - latitude) / self.height - 0.5

    def _latitudes_of(self, rows: NDArray[Any]) -> Floats:
        latitudes: Floats = self.north - (rows + 0.5) * self.height
        return latitudes.clip(-90, 90)

    # The outline.

    @property
    def geometry(self) -> Sphere:
        return self.sphere

    def holds(self, centre: Cell, cell: Cell) -> bool:
        return self.sphere.holds(centre[0], cell[0], cell[1] - centre[1])

    @property
    def row_radius(self) -> float:
        return min(self.radius, LONGEST_RADIUS) / (LEAST_DEGREE * self.height)

    def half_widths(
        self, rows: Floats, cols: Floats, lines: NDArray[np.intp]
    ) -> tuple[Floats, Floats]:
        axial, polar = on_meridian(self._latitudes_of(rows)[:, None])
        grid_axial, grid_polar = on_meridian(self._latitudes_of(np.arange(self.shape[0])))
        line_axial, line_polar = grid_axial[lines], grid_polar[lines]

        # The squared chord between two places is that along one meridian, plus 4 sin²(half their
        # difference in longitude) times their two distances from the axis.
        room = chord_of(self.radius) ** 2 - (axial - line_axial) ** 2 - (polar - line_polar) ** 2
        squared_sines = room / (4 * axial * line_axial)
        angles = 2 * np.degrees(np.arcsin(np.sqrt(squared_sines.clip(0, 1))))
        halves = np.where(squared_sines > 1, np.inf, angles / self.width)

        turn = 360 / self.width
        centres = cols[:, None] % turn + np.array([-turn, 0, turn])
        return centres, halves

    def transposed(self) -> None:
        return None

    def coarsened(self, reach: float) -> "GlobeDisk":
        rows, cols = self.shape
        side = min(self.radius / LEAST_DEGREE, 180) / reach
        rows = math.ceil(min(rows, rows * self.height / side))
        cols = math.ceil(min(cols, cols * self.width / side))
        return GlobeDisk((rows, cols), self.radius, "uniform", self.bounds)

    def outline(self, radius: float) -> "GlobeDisk":
        return GlobeDisk(self.shape, radius, "uniform", self.bounds)

    # Sums.

    def write(self, raster: Raster, out: Floats, mean: bool, workers: int | None) -> None:
        for block in cut(self.shape, self.reach):
            sums = self._sums_of(block, raster[block.outer], workers)
            self._fill(out[block.inner], sums, mean)

    def block_field(self, block: Block, mean: bool, workers: int | None, cells: Any) -> Floats:
        out = np.empty(block.shape)
        self._fill(out, self._sums_of(block, cells, workers), mean)
        return out

    def _sums_of(self, block: Block, cells: Any, workers: int | None) -> "globe_sums.WindowSums":
        rows, cols = block.inner
        window = rows.start, cols.start, *block.shape
        buffer = as_buffer(as_native(cells))
        top = block.outer[0].start
        decay = self.decay if isinstance(self.decay, str) else partial(_weigh_in_place, self.decay)
        return globe_sums.WindowSums(
            self.sphere, buffer, top, window, decay, self.unit, self.radius, workers
        )

    def _fill(self, out: Floats, sums: "globe_sums.WindowSums", mean: bool) -> None:
        totals = np.empty(out.shape) if mean else out
        lowest, highest = sums.write(Buffer(totals), by_area=mean)
        if lowest == -math.inf or highest == math.inf:
            raise ValueError("grid holds infinity; use NaN for a missing cell")
        if self.radius == 0:
            out[...] = math.nan if mean else 0
        elif mean:
            _check_no_overflow(totals)
            weights = np.empty(out.shape)
            sums.write(Buffer(weights), by_area=True, presence=True)
            with np.errstate(invalid="ignore"):
                totals /= weights
                np.clip(totals, lowest, highest, out=out)

    # Sites.

    def best_sites(
        self, raster: Raster, allowed: Any, count: int, spacing: float, workers: int | None
    ) -> list[Site]:
        windows = self._bounded_windows(raster, workers)
        if windows is not None and len(windows) < (count - 1) * WINDOWS_PER_SITE:
            windows = None
        return by_blocks.choose(self, raster, allowed, count, spacing, workers, windows)

    def best_of_block(
        self, query: Query, spacing: "GlobeDisk", workers: int | None, cells: Any, allowed: Any
    ) -> list[Candidate]:
        cells = as_native(cells)
        sums = self._sums_of(query.block, cells, workers)
        field = np.empty(query.block.shape)
        self._fill(field, sums, mean=False)
        _check_no_overflow(field)
        block_search.close_unfit(field, query.block, cells, allowed)

        is_transformed = self.decay != "uniform" and self.radius > 0
        direct_sum = sums.sum_at if is_transformed else None
        return block_search.answer(query, field, spacing.sphere, direct_sum)

    def _bounded_windows(self, raster: Raster, workers: int | None) -> list[BoundedWindow] | None:
        """See window_bounds.py. It needs weights that fall with distance, as the named ones do."""
        if is_dask(raster) or not isinstance(self.decay, str) or self.radius == 0:
            return None
        factor = window_bounds.coarsening_factor(self.shape, self.sphere.reach)
        coarse = window_bounds.coarse_magnitudes(raster, factor, workers)
        if np.isinf(coarse).any():
            return None  # The search of the blocks will name the fault.

        sphere = self._coarse_sphere(coarse.shape, factor)
        whole = 0, 0, coarse.shape[0], coarse.shape[1]
        bounds = np.empty_like(coarse)
        globe_sums.WindowSums(
            sphere, Buffer(coarse), 0, whole, self.decay, self.unit, self.radius, workers
        ).write(Buffer(bounds))
        return window_bounds.windows(raster, bounds, factor, self.sphere.reach)

    def _coarse_sphere(self, shape: tuple[int, ...], factor: int) -> Sphere:
        """For cells `factor` times as large, with each distance shortened by a cell's diagonal."""
        _, south, _, north = self.bounds
        height = factor * self.height
        width = factor * self.width
        nearest_equator = min(max(0.0, south - height), north)
        tallest, _ = cell_metres(90, height, 0)
        _, widest = cell_metres(nearest_equator, 0, width)
        slack = math.hypot(tallest, widest) / (2 * EARTH_RADIUS)
        return Sphere(shape, north, height, width, self.radius, slack)


def _check_no_overflow(sums: Floats) -> None:
    if np.isinf(sums).any():
        raise ValueError("a sum is too large for float64")


def _weigh_in_place(decay: Callable[[Floats], ArrayLike], memory: memoryview) -> None:
    """Turn a table of distances into weights. A distance of -1 lies outside the disk."""
    table = np.frombuffer(memory)
    inside = table >= 0
    weights = weights_of(decay, table[inside])
    table.fill(0)
    table[inside] = weights
