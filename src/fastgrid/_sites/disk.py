"""What the site functions need of a disk. `PlaneDisk` and `GlobeDisk` each provide it.

An `Outline` knows which cells lie within a radius, and that is all that `cover` needs. A `Disk`
also has a weight for each of those cells, so it can make sums and find the best sites.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgrid._arguments.arrays import Floats, Raster
from fastgrid._convolve.blocks import Block

Decay = str | Callable[[Floats], ArrayLike]
Cell = tuple[int, int]
Bounds = tuple[float, float, float, float]  # west, south, east and north


class Site(NamedTuple):
    """A cell, and the sum over the disk around it."""

    row: int
    col: int
    value: float


class Query(NamedTuple):
    """A request for the sites that one block would take, one after another, if it were alone."""

    block: Block
    wanted: int
    taken: Sequence[Cell]  # the sites so far that may be near the block
    least_tie: float  # A sum below this does not tie, even with the block's own maximum.


class Candidate(NamedTuple):
    """One of the sites that answer a query."""

    site: Site
    maximum: float  # the block's highest sum at that point, with which the site ties
    highest: Cell  # where that sum is

    @property
    def cell(self) -> Cell:
        return self.site.row, self.site.col


class Outline(Protocol):
    """The cells of one grid that lie within a radius of a place."""

    shape: tuple[int, ...]
    radius: float
    poles: tuple[float, float]  # the first and the last fractional row at which a place can be
    is_same_everywhere: bool  # whether every cell's disk has the same offsets and weights

    @property
    def reach(self) -> tuple[int, int]:
        """The rows and the columns of halo that a block needs."""

    @property
    def geometry(self) -> Any:
        """The outline as compiled code takes it: a `Stencil` or a `Sphere`."""

    def holds(self, centre: Cell, cell: Cell) -> bool:
        """Whether a cell lies in the disk around a centre, or is that centre."""

    @property
    def row_radius(self) -> float:
        """A bound on the radius, counted in rows."""

    def half_widths(
        self, rows: Floats, cols: Floats, lines: NDArray[np.intp]
    ) -> tuple[Floats, Floats]:
        """Where the disks around places, which may be fractional, cross rows of the grid.

        `lines[k]` lists the rows of the grid to try for place k. Two arrays are returned, each with
        a row for each place. The first has the column of its centre, and on the globe also those of
        its copies one turn to the west and east. The second has half the width of its disk, in
        columns, in each of its lines.
        """

    def transposed(self) -> Self | None:
        """The same outline on the transposed grid. The globe has none."""

    def coarsened(self, reach: float) -> Self:
        """The same outline on the same ground, cut into cells of which the radius spans about
        `reach`. No cell becomes smaller than it was."""


class Disk(Outline, Protocol):
    """An outline with a decay. It can be pickled, for another process."""

    unit: float  # the length in which a named decay counts distances

    def outline(self, radius: float) -> Self:
        """The outline of another radius on the same grid. It need not have weights."""

    def write(self, raster: Raster, out: Floats, mean: bool, workers: int | None) -> None:
        """Fill `out` with the sums or the means of the whole grid."""

    def block_field(self, block: Block, mean: bool, workers: int | None, cells: Any) -> Floats:
        """The sums or the means of one block, given the `cells` of its outer window."""

    def best_sites(
        self, raster: Raster, allowed: Any, count: int, spacing: float, workers: int | None
    ) -> list[Site]:
        """Up to `count` sites of the whole grid, best first. `allowed` is a raster, or None."""

    def best_of_block(
        self, query: Query, spacing: Self, workers: int | None, cells: Any, allowed: Any
    ) -> list[Candidate]:
        """Answer a query, given the block's outer window of `cells`, and of `allowed` if any."""


def weights_of(decay: Callable[[Floats], ArrayLike], distances: Floats) -> NDArray[Any]:
    """Call a user's decay, and check what it returns."""
    weights = np.asarray(decay(distances))
    if weights.dtype.kind not in "fiub" or weights.shape not in ((), distances.shape):
        raise ValueError("decay must return one real weight for each distance")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("decay must return finite weights of 0 or more")
    return weights
