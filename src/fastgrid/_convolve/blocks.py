"""Run the engine on any raster: at once if it can read it where it lies, and otherwise in blocks.

Each block is read with a halo as wide as the stencil's reach. So blocks have no seams, and memory
follows the radius rather than the grid.
"""

import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, Raster, Slices, as_buffer, as_native, is_native
from fastgrid._convolve.stencil import Stencil
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.dispatch import Kernel

if TYPE_CHECKING:
    from fastgrid._convolve import float32, float64
else:
    float32 = Kernel("fastgrid._convolve.float32")
    float64 = Kernel("fastgrid._convolve.float64")

Window = tuple[int, int, int, int]  # top, left, rows and columns

SIDE = 1024  # of a square block: large enough to keep the threads busy, and only 8 MB
REACHES = 6  # A side is at least this many reaches, so that halos stay a minor part.


class Block(NamedTuple):
    inner: Slices  # the outputs
    outer: Slices  # the cells that they see

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the inner part."""
        rows, cols = self.inner
        return rows.stop - rows.start, cols.stop - cols.start

    @property
    def window(self) -> Window:
        """Where the inner part lies within the outer one."""
        top = self.inner[0].start - self.outer[0].start
        left = self.inner[1].start - self.outer[1].start
        return top, left, *self.shape


def with_halo(inner: Slices, shape: tuple[int, ...], reach: tuple[int, int]) -> Block:
    rows = _widened(inner[0], reach[0], shape[0])
    cols = _widened(inner[1], reach[1], shape[1])
    return Block(inner, (rows, cols))


def _widened(span: slice, halo: int, side: int) -> slice:
    return slice(max(span.start - halo, 0), min(span.stop + halo, side))


def spans(side: int, step: int) -> list[slice]:
    """Cut an axis into steps. The last may be shorter."""
    return [slice(start, min(start + step, side)) for start in range(0, side, step)]


def cut(
    shape: tuple[int, ...], reach: tuple[int, int], least: tuple[int, ...] = (0, 0)
) -> Iterator[Block]:
    """Cut a grid into blocks, in row order, whose sides are at least `least`."""
    rows = spans(shape[0], _step(0, shape, reach, least[0]))
    cols = spans(shape[1], _step(1, shape, reach, least[1]))
    return (with_halo(inner, shape, reach) for inner in itertools.product(rows, cols))


def _step(axis: int, shape: tuple[int, ...], reach: tuple[int, int], least: int) -> int:
    """A block's side along one axis. It is longer where the other side has to be short."""
    other_side = min(shape[1 - axis], max(SIDE, REACHES * reach[1 - axis]))
    longest = max(SIDE * SIDE // other_side, REACHES * reach[axis], least, 1)
    count = math.ceil(shape[axis] / longest)
    return max(math.ceil(shape[axis] / count), least)  # Equal blocks reuse each other's scratch.


def write(raster: Raster, stencil: Stencil, out: Floats, mean: bool, workers: int | None) -> bool:
    """Fill `out` with the sums or the means. Return whether any cell was missing."""
    if is_native(raster):
        return bool(write_native(raster, stencil, out, mean, workers))
    any_missing = False
    for block in cut(raster.shape, stencil.reach):
        cells = as_native(raster[block.outer])
        if write_native(cells, stencil, out[block.inner], mean, workers, block.window):
            any_missing = True
        del cells  # before the next block is read
    return any_missing


def write_native(
    cells: NDArray[Any],
    stencil: Stencil,
    out: Floats,
    mean: bool,
    workers: int | None,
    window: Window | None = None,
    channels: int = 1,
) -> bool | None:
    """Like `write`, for a window of an array that the engine can read where it lies.

    Each row may hold several `channels` side by side. If the engine cannot take them like that,
    this returns None, and `out` is not filled.
    """
    arguments = as_buffer(cells), stencil, Buffer(out), mean, workers, window, channels
    if out.itemsize == 4:
        any_missing = float32.write(*arguments)
        if any_missing is not None:
            return any_missing
    return float64.write(*arguments)
