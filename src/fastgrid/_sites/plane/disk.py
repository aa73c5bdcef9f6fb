"""The disk on a flat grid, where one offset table serves every cell."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgrid._arguments.arrays import Floats, Raster, as_allowed, as_buffer, as_native, is_native
from fastgrid._convolve import blocks
from fastgrid._convolve.blocks import Block
from fastgrid._convolve.stencil import DiskStencil
from fastgrid._runtime.buffer import Buffer
from fastgrid._sites import by_blocks
from fastgrid._sites.disk import Candidate, Cell, Decay, Query, Site, weights_of
from fastgrid._sites.plane import in_memory

FLAG_CELLS = 2**24  # the most cells of `allowed` that are turned into booleans at once
LONGEST_RADIUS = 1e150  # in cells. It passes the edges of any grid, and its square is finite.


class PlaneDisk:
    """A `Disk`, whose `sides` are a cell's height and width. With no `decay` it is an `Outline`."""

    poles = -math.inf, math.inf
    is_same_everywhere = True

    def __init__(
        self, shape: tuple[int, ...], radius: float, decay: Decay | None, sides: tuple[float, float]
    ) -> None:
        self.shape = shape
        self.radius = radius
        self.decay = decay
        self.sides = sides
        self.unit = min(sides)
        self.stencil = DiskStencil(shape, radius, *sides)
        if isinstance(decay, str):
            self.stencil.weigh(decay)
        elif decay is not None:
            self._weigh_by(decay)

    def _weigh_by(self, decay: Callable[[Floats], ArrayLike]) -> None:
        self.stencil.weigh("uniform")  # which shows the offsets that lie inside
        table = self.stencil.weights
        quadrant = np.frombuffer(table.memory()).reshape(table.shape)
        rows, cols = quadrant.nonzero()
        height, width = self.sides
        quadrant[rows, cols] = weights_of(decay, np.hypot(rows * height, cols * width))
        self.stencil.measure()

    def __reduce__(self) -> tuple[Any, ...]:
        return PlaneDisk, (self.shape, self.radius, self.decay, self.sides)

    # The outline.

    @property
    def reach(self) -> tuple[int, int]:
        return self.stencil.reach

    @property
    def geometry(self) -> DiskStencil:
        return self.stencil

    def holds(self, centre: Cell, cell: Cell) -> bool:
        return self.stencil.holds(cell[0] - centre[0], cell[1] - centre[1])

    @property
    def row_radius(self) -> float:
        return min(self.radius / self.sides[0], LONGEST_RADIUS)

    def half_widths(
        self, rows: Floats, cols: Floats, lines: NDArray[np.intp]
    ) -> tuple[Floats, Floats]:
        rim = min(self.stencil.rim, LONGEST_RADIUS)
        down = abs(lines - rows[:, None]) * self.stencil.height
        across = np.sqrt((rim - down).clip(0) * (rim + down))
        return cols[:, None], across / self.stencil.width

    def transposed(self) -> "PlaneDisk":
        return PlaneDisk(self.shape[::-1], self.radius, None, self.sides[::-1])

    def coarsened(self, reach: float) -> "PlaneDisk":
        rows, cols = self.shape
        grid_height = rows * self.sides[0]
        grid_width = cols * self.sides[1]
        side = min(self.radius, math.hypot(grid_height, grid_width)) / reach
        rows = math.ceil(min(rows, grid_height / side))
        cols = math.ceil(min(cols, grid_width / side))
        return PlaneDisk((rows, cols), self.radius, None, (grid_height / rows, grid_width / cols))

    def outline(self, radius: float) -> "PlaneDisk":
        return PlaneDisk(self.shape, radius, None, self.sides)

    # Sums and sites.

    def write(self, raster: Raster, out: Floats, mean: bool, workers: int | None) -> None:
        blocks.write(raster, self.stencil, out, mean, workers)

    def block_field(self, block: Block, mean: bool, workers: int | None, cells: Any) -> Floats:
        out = np.empty(block.shape)
        blocks.write_native(as_native(cells), self.stencil, out, mean, workers, block.window)
        return out

    def best_sites(
        self, raster: Raster, allowed: Any, count: int, spacing: float, workers: int | None
    ) -> list[Site]:
        if not (is_native(raster) and _can_load_whole(allowed)):
            return by_blocks.choose(self, raster, allowed, count, spacing, workers)
        search = in_memory.choose(
            as_buffer(raster),
            self.stencil,
            workers,
            allowed=_as_flags(allowed),
            count=count,
            spacing=self.outline(spacing).stencil if count > 1 else None,
        )
        return search.sites(Site)

    def best_of_block(
        self, query: Query, spacing: "PlaneDisk", workers: int | None, cells: Any, allowed: Any
    ) -> list[Candidate]:
        # The search counts rows and columns from the corner of the outer window.
        top, left = (span.start for span in query.block.outer)
        search = in_memory.choose(
            as_buffer(as_native(cells)),
            self.stencil,
            workers,
            window=query.block.window,
            allowed=_as_flags(allowed),
            count=query.wanted,
            spacing=spacing.stencil,
            taken=[(row - top, col - left) for row, col in query.taken],
            least_tie=query.least_tie,
        )
        sites = search.sites(lambda row, col, value: Site(top + row, left + col, value))
        return [
            Candidate(site, maximum, (top + row, left + col))
            for site, (_, maximum, (row, col)) in zip(sites, search.details(), strict=True)
        ]


def _can_load_whole(allowed: Any) -> bool:
    if allowed is None:
        return True
    return isinstance(allowed, np.ndarray) and (allowed.dtype == bool or allowed.size <= FLAG_CELLS)


def _as_flags(allowed: Any) -> Buffer | None:
    return None if allowed is None else Buffer(as_allowed(allowed))
