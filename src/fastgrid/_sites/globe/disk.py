"""The disk on the round Earth, where each row of a grid has its own."""

import itertools
import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import (
    Floats,
    Raster,
    Slices,
    as_allowed,
    as_buffer,
    as_native,
    is_native,
)
from fastgrid._convolve.blocks import Block, cut
from fastgrid._convolve.stencil import tie_floor
from fastgrid._earth import EARTH_RADIUS, MAX_EDGE_EXCESS, chord_of, on_meridian
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.dispatch import Kernel
from fastgrid._sites.disk import Bounds, Candidate, Cell, Decay, Query, Site, weights_of
from fastgrid._sites.globe.sphere import Sphere, cell_metres

if TYPE_CHECKING:
    from fastgrid._sites.globe import sums as globe_sums
else:
    globe_sums = Kernel("fastgrid._sites.globe.sums")


LEAST_DEGREE = 110_000  # metres in a degree of latitude, at least
TOLERANCE = 2e-9  # of a sum from the transforms, and so between two
EXACT_SUMS = 8  # of the cells within that of the highest
# Finer coarse cells bound better. They get about this many rows' work for each cell of the grid.
COARSE_WORK = 10
COARSE_CELLS = 2**20
WINDOW_ROWS = 64  # two threads' worth


class GlobeDisk:
    """See `Disk`. A block holds whole rows, since a disk may cross the date line."""

    def __init__(self, shape: tuple[int, ...], radius: float, decay: Decay, bounds: Bounds) -> None:
        west, south, east, north = bounds
        self.shape, self.radius, self.decay, self.bounds = shape, radius, decay, bounds
        self.degrees = (north - south) / shape[0], (east - west) / shape[1]
        self.unit = min(cell_metres((north + south) / 2, *self.degrees))
        first, last = ((north - pole) / self.degrees[0] - 0.5 for pole in (90, -90))
        self.poles = first - MAX_EDGE_EXCESS, last + MAX_EDGE_EXCESS
        self.sphere = Sphere(shape, north, *self.degrees, radius)
        self.reach = self.sphere.reach, shape[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return GlobeDisk, (self.shape, self.radius, self.decay, self.bounds)

    @property
    def geometry(self) -> Sphere:
        return self.sphere

    @property
    def row_radius(self) -> float:
        return min(self.radius, 3e7) / (LEAST_DEGREE * self.degrees[0])

    def half_widths(
        self, rows: Floats, cols: Floats, lines: NDArray[np.intp]
    ) -> tuple[Floats, Floats]:
        height, width = self.degrees
        lats = self.bounds[3] - (rows + 0.5) * height
        axial, polar = on_meridian(lats.clip(-90, 90)[:, None])
        line_lats = (self.bounds[3] - np.arange(0.5, self.shape[0]) * height).clip(-90, 90)
        line_axial, line_polar = (each[lines] for each in on_meridian(line_lats))
        # What is left of the squared chord is 4 sin²(half the angle) times the two axial distances.
        room = chord_of(self.radius) ** 2 - (axial - line_axial) ** 2 - (polar - line_polar) ** 2
        squared_sines = (room / (4 * axial * line_axial)).clip(0)
        halves = 2 * np.degrees(np.arcsin(np.sqrt(squared_sines.clip(0, 1)))) / width

        turn = 360 / width
        centres = cols[:, None] % turn + np.array([-turn, 0, turn])
        return centres, np.where(squared_sines > 1, np.inf, halves)

    def outline(self, radius: float) -> "GlobeDisk":
        return GlobeDisk(self.shape, radius, "uniform", self.bounds)

    def transposed(self) -> None:
        return None

    def coarsened(self, reach: float) -> "GlobeDisk":
        degrees = min(self.radius / LEAST_DEGREE, 180) / reach
        sides = zip(self.shape, self.degrees, strict=True)
        shape = tuple(math.ceil(min(count, count * old / degrees)) for count, old in sides)
        return GlobeDisk(shape, self.radius, "uniform", self.bounds)

    def holds(self, centre: Cell, cell: Cell) -> bool:
        return self.sphere.holds(centre[0], cell[0], cell[1] - centre[1])

    def write(self, raster: Raster, out: Floats, mean: bool, workers: int | None) -> None:
        for block in cut(self.shape, self.reach):
            sums = self._sums(block, raster[block.outer], workers)
            self._fill(sums, out[block.inner], mean)

    def block_field(self, block: Block, mean: bool, workers: int | None, cells: Any) -> Floats:
        out = np.empty(block.window[2:])
        self._fill(self._sums(block, cells, workers), out, mean)
        return out

    def _sums(self, block: Block, cells: Any, workers: int | None) -> "globe_sums.WindowSums":
        rows, cols = block.inner
        window = rows.start, cols.start, *block.window[2:]
        decay = self.decay if isinstance(self.decay, str) else partial(_weigh, self.decay)
        outer, top = as_buffer(as_native(cells)), block.outer[0].start
        return globe_sums.WindowSums(
            self.sphere, outer, top, window, decay, self.unit, self.radius, workers
        )

    def _fill(self, sums: "globe_sums.WindowSums", out: Floats, mean: bool) -> None:
        totals = np.empty(out.shape) if mean else out
        lowest, highest = sums.write(Buffer(totals), by_area=mean)
        if math.inf in (-lowest, highest):
            raise ValueError("grid holds infinity; use NaN for a missing cell")
        if not self.radius:
            out[...] = math.nan if mean else 0
        elif mean:
            if np.isinf(totals).any():
                raise ValueError("a sum is too large for float64")
            weights = np.empty(out.shape)
            sums.write(Buffer(weights), by_area=True, presence=True)
            with np.errstate(invalid="ignore"):
                np.clip(np.divide(totals, weights, out=totals), lowest, highest, out=out)

    def best_of_block(
        self, query: Query, spacing: "GlobeDisk", workers: int | None, cells: Any, allowed: Any
    ) -> list[Candidate]:
        top, left, rows, cols = query.block.window
        inner, cells = (slice(top, top + rows), slice(left, left + cols)), as_native(cells)
        sums, field = self._sums(query.block, cells, workers), np.empty((rows, cols))
        self._fill(sums, field, False)
        if np.isinf(field).any():
            raise ValueError("a sum is too large for float64")
        if allowed is not None:
            field[~as_allowed(allowed[inner]) | np.isnan(field)] = -math.inf
        elif cells.dtype.kind == "f" or type(cells) is not np.ndarray:
            field[np.ma.filled(cells[inner] != cells[inner], True)] = -math.inf
        top, peaks = query.block.inner[0].start, field.max(axis=1)

        def rule_out(row: int, col: int) -> None:
            changed = spacing.sphere.blank(Buffer(field), top, left, row, col)
            peaks[changed] = field[changed].max(axis=1)

        def cells_from(floor: float, most: int) -> list[Cell]:
            found = (
                (row, col)
                for row in np.flatnonzero(peaks >= floor).tolist()
                for col in np.flatnonzero(field[row] >= floor)[:most].tolist()
            )
            return list(itertools.islice(found, most))

        def site_at(row: int, col: int) -> Site:
            is_direct = self.decay == "uniform" or not self.radius
            value = field[row, col] if is_direct else sums.sum_at(top + row, left + col)
            return Site(top + row, left + col, float(value))

        for cell in query.taken:
            rule_out(*cell)
        found: list[Candidate] = []
        while len(found) < query.wanted and (shown := float(peaks.max())) > -math.inf:
            near = {
                *cells_from(shown, 1),
                *cells_from(max(tie_floor(shown), query.floor), 1),
                *cells_from(shown - TOLERANCE * abs(shown), EXACT_SUMS),
            }
            sites = [site_at(*cell) for cell in sorted(near)]
            highest = max(sites, key=lambda site: site.value)
            floor = min(max(tie_floor(highest.value), query.floor), highest.value)
            first = next(site for site in sites if site.value >= floor)
            found.append(Candidate(first, highest.value, highest[:2]))
            if len(found) < query.wanted:
                rule_out(*first[:2])
        return found

    def bounded_windows(
        self, raster: Raster, workers: int | None
    ) -> list[tuple[Slices, float]] | None:
        """Sum a coarse grid, with every distance shortened by what coarsening can change it.

        That needs weights that fall with distance, as the named ones do.
        """
        if not isinstance(self.decay, str) or not self.radius:
            return None
        rows, cols = self.shape
        factor = max(round((self.reach[0] / COARSE_WORK) ** (1 / 3)), 3)
        factor = max(factor, math.isqrt(rows * cols // COARSE_CELLS) + 1)
        coarse = np.empty((-(-rows // factor), -(-cols // factor)))
        band = factor * max(COARSE_CELLS // (factor * cols), 1)
        for top in range(0, rows, rows if is_native(raster) else band):
            cells = as_native(
                raster[top : rows if is_native(raster) else min(top + band, rows), 0:cols]
            )
            part = coarse[top // factor :][: -(-len(cells) // factor)]
            globe_sums.coarsen(as_buffer(cells), factor, Buffer(part), workers)
        if np.isinf(coarse).any():
            return None  # The search of the blocks names the fault.

        _, south, _, north = self.bounds
        height, width = (factor * side for side in self.degrees)
        widest = min(max(0.0, south - height), north)
        diagonal = math.hypot(cell_metres(90, height, 0)[0], cell_metres(widest, 0, width)[1])
        sphere = Sphere(
            coarse.shape, north, height, width, self.radius, diagonal / (2 * EARTH_RADIUS)
        )
        bounds, window = np.empty_like(coarse), (0, 0, *coarse.shape)
        sums = globe_sums.WindowSums(
            sphere, Buffer(coarse), 0, window, self.decay, self.unit, self.radius, workers
        )
        sums.write(Buffer(bounds))

        # A window costs as much as its rows times its width with the halo.
        down = max(WINDOW_ROWS // factor, 1)
        across = max(512, 2 * self.reach[0]) // factor + 1 if is_native(raster) else cols
        down = max(down, 1 if is_native(raster) else band // factor, bounds.size // across // 4096)
        for axis, step in enumerate((down, across)):
            bounds = np.maximum.reduceat(bounds, range(0, bounds.shape[axis], step), axis)
        tops, lefts = (
            [
                slice(start, min(start + step * factor, side))
                for start in range(0, side, step * factor)
            ]
            for step, side in ((down, rows), (across, cols))
        )
        return list(
            zip(itertools.product(tops, lefts), (bounds * (1 + TOLERANCE)).flat, strict=True)
        )


def _weigh(decay: Any, memory: memoryview) -> None:
    """Turn distances into weights in place. A distance of -1 lies outside the disk."""
    table = np.frombuffer(memory)
    inside = table >= 0
    weights = weights_of(decay, table[inside])
    table.fill(0)
    table[inside] = weights
