"""What the site functions need of a disk, on the plane or on the globe."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgrid._arguments.arrays import Floats, Raster, Slices
from fastgrid._convolve.blocks import Block

Decay = str | Callable[[Floats], ArrayLike]
Cell = tuple[int, int]
Bounds = tuple[float, float, float, float]  # west, south, east and north


class Site(NamedTuple):
    """A cell, and the sum over the disk around it."""

    row: int
    col: int
    value: float


class Candidate(NamedTuple):
    """A block's first site that ties with its maximum."""

    site: Site
    maximum: float
    highest: Cell  # where the maximum is


class Query(NamedTuple):
    """Asks for a block's best sites, one after another."""

    block: Block
    wanted: int
    taken: Sequence[Cell]  # sites near the block
    floor: float  # under which a sum does not tie


class Disk(Protocol):
    """A radius and a decay on one grid. It can be pickled, for another process."""

    shape: tuple[int, ...]
    radius: float
    poles: tuple[float, float]  # the rows beyond which there is no place
    unit: float  # in which a named decay counts distances

    @property
    def reach(self) -> tuple[int, int]:
        """The halo that a block needs."""

    @property
    def geometry(self) -> Any:
        """What the kernels take."""

    @property
    def row_radius(self) -> float:
        """No cell is in a disk from farther away than so many rows."""

    def half_widths(
        self, rows: Floats, cols: Floats, lines: NDArray[np.intp]
    ) -> tuple[Floats, Floats]:
        """For each fractional place: the columns of its centre and of that one's copies round the
        globe, and half its disk's width in each of its `lines`."""

    def outline(self, radius: float) -> Self:
        """Another disk on the same grid, with no weights."""

    def transposed(self) -> Self | None:
        """The same outline with rows and columns swapped, if the geometry allows that."""

    def coarsened(self, reach: float) -> Self:
        """The same disk on the same ground, cut into cells of which its radius spans about so many.
        No cell becomes smaller."""

    def holds(self, centre: Cell, cell: Cell) -> bool:
        """Whether a cell is the centre or lies in the disk."""

    def write(self, raster: Raster, out: Floats, mean: bool, workers: int | None) -> None:
        """Fill `out` with the sums or the means."""

    def block_field(self, block: Block, mean: bool, workers: int | None, cells: Any) -> Floats:
        """The sums or the means of one block, from the cells of its outer window."""

    def best_of_block(
        self, query: Query, spacing: Self, workers: int | None, cells: Any, allowed: Any
    ) -> list[Candidate]:
        """`cells` is the block's outer window, and so is `allowed` unless it is None."""

    def bounded_windows(
        self, raster: Raster, workers: int | None
    ) -> list[tuple[Slices, float]] | None:
        """Windows that tile the grid, each with a bound on its sums, if that is quick to find."""


def weights_of(decay: Callable[[Floats], ArrayLike], distances: Floats) -> NDArray[Any]:
    weights = np.asarray(decay(distances))
    if weights.dtype.kind not in "fiub" or weights.shape not in ((), distances.shape):
        raise ValueError("decay must return one real weight for each distance")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("decay must return finite weights of 0 or more")
    return weights
