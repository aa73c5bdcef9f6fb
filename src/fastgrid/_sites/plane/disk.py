"""The disk on a flat grid, where one offset table serves every cell."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, Raster, as_allowed, as_buffer, as_native
from fastgrid._arguments.scalars import as_length
from fastgrid._convolve import blocks
from fastgrid._convolve.blocks import Block
from fastgrid._convolve.stencil import DiskStencil
from fastgrid._runtime.buffer import Buffer
from fastgrid._sites.disk import Candidate, Cell, Decay, Query, Site, weights_of
from fastgrid._sites.plane import in_memory

RIM = 1 - 1e-14  # of the radius: a cell on the rim is left out, as in the stencil


def cell_sides(cell_size: Any) -> tuple[float, float]:
    if type(cell_size) is int and cell_size == 1:
        return 1.0, 1.0
    if np.shape(cell_size) not in ((), (2,)):
        raise ValueError(f"cell_size must be a number or (height, width), not {cell_size!r}")
    pair = cell_size if np.ndim(cell_size) else (cell_size, cell_size)
    height, width = (as_length(side, "cell_size") for side in pair)
    if not (height > 0 and width > 0 and height / width + width / height < math.inf):
        raise ValueError(f"cell_size must be finite and above 0, not {cell_size!r}")
    return height, width


class PlaneDisk:
    """See `Disk`."""

    poles = -math.inf, math.inf

    def __init__(
        self, shape: tuple[int, ...], radius: float, decay: Decay | None, sides: tuple[float, float]
    ) -> None:
        self.shape, self.radius, self.decay, self.sides = shape, radius, decay, sides
        self.unit = min(sides)
        self.stencil = stencil = DiskStencil(shape, radius, *sides)
        if isinstance(decay, str):
            stencil.weigh(decay)
        elif decay is not None:
            stencil.weigh("uniform")
            quadrant = np.frombuffer(stencil.weights.memory()).reshape(stencil.weights.shape)
            rows, cols = inside = quadrant.nonzero()
            quadrant[inside] = weights_of(decay, np.hypot(rows * sides[0], cols * sides[1]))
            stencil.measure()

    def __reduce__(self) -> tuple[Any, ...]:
        return PlaneDisk, (self.shape, self.radius, self.decay, self.sides)

    @property
    def reach(self) -> tuple[int, int]:
        return self.stencil.reach

    @property
    def geometry(self) -> DiskStencil:
        return self.stencil

    @property
    def row_radius(self) -> float:
        return min(self.radius, 1e300) / self.sides[0]

    def half_widths(
        self, rows: Floats, cols: Floats, lines: NDArray[np.intp]
    ) -> tuple[Floats, Floats]:
        (height, width), rim = self.sides, min(self.radius * RIM, 1e150)
        down = abs(lines - rows[:, None]) * height
        return cols[:, None], np.sqrt((rim - down).clip(0) * (rim + down)) / width

    def outline(self, radius: float) -> "PlaneDisk":
        return PlaneDisk(self.shape, radius, None, self.sides)

    def transposed(self) -> "PlaneDisk":
        return PlaneDisk(self.shape[::-1], self.radius, None, self.sides[::-1])

    def coarsened(self, reach: float) -> "PlaneDisk":
        height, width = np.multiply(self.shape, self.sides).tolist()
        side = min(self.radius, math.hypot(height, width)) / reach
        rows, cols = (
            math.ceil(min(count, count * old / side))
            for count, old in zip(self.shape, self.sides, strict=True)
        )
        return PlaneDisk((rows, cols), self.radius, None, (height / rows, width / cols))

    def holds(self, centre: Cell, cell: Cell) -> bool:
        return self.stencil.holds(cell[0] - centre[0], cell[1] - centre[1])

    def write(self, raster: Raster, out: Floats, mean: bool, workers: int | None) -> None:
        blocks.write(raster, self.stencil, out, mean, workers)

    def block_field(self, block: Block, mean: bool, workers: int | None, cells: Any) -> Floats:
        out = np.empty(block.window[2:])
        blocks.write_block(cells, block, self.stencil, out, mean, workers)
        return out

    def best_of_block(
        self, query: Query, spacing: "PlaneDisk", workers: int | None, cells: Any, allowed: Any
    ) -> list[Candidate]:
        top, left = (span.start for span in query.block.outer)
        search = in_memory.choose(
            as_buffer(as_native(cells)),
            self.stencil,
            workers,
            query.block.window,
            None if allowed is None else Buffer(as_allowed(allowed)),
            query.wanted,
            spacing.stencil,
            [(row - top, col - left) for row, col in query.taken],
            query.floor,
        )
        return [
            Candidate(Site(top + row, left + col, value), maximum, (top + at[0], left + at[1]))
            for (row, col, value), (_, maximum, at) in zip(
                search.sites(lambda *site: site), search.details(), strict=True
            )
        ]

    def bounded_windows(self, raster: Raster, workers: int | None) -> None:
        return None
