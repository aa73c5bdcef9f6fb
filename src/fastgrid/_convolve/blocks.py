"""Run the stencil kernels a block at a time, on what they cannot read where it lies.

Each block is read with a halo as wide as the stencil's reach, so blocks have no seams and memory
follows the radius rather than the grid.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, Raster, Slices, as_buffer, as_native, is_native
from fastgrid._convolve.stencil import Stencil
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.dispatch import Kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fastgrid._convolve import float32, float64
else:
    float32 = Kernel("fastgrid._convolve.float32")
    float64 = Kernel("fastgrid._convolve.float64")

SIDE = 1024  # large enough to keep the threads busy, and only 8 MB
REACHES = 6  # a side is at least this many reaches, so that halos stay a minor part


class Block(NamedTuple):
    inner: Slices  # the outputs
    outer: Slices  # with the halo

    @property
    def window(self) -> tuple[int, int, int, int]:
        """The inner part within the outer one: top, left, rows and columns."""
        (rows, cols), (outer_rows, outer_cols) = self
        return (
            rows.start - outer_rows.start,
            cols.start - outer_cols.start,
            rows.stop - rows.start,
            cols.stop - cols.start,
        )


def with_halo(inner: Slices, shape: tuple[int, ...], reach: tuple[int, int]) -> Block:
    rows, cols = (
        slice(max(span.start - halo, 0), min(span.stop + halo, side))
        for span, side, halo in zip(inner, shape, reach, strict=True)
    )
    return Block(inner, (rows, cols))


def cut(
    shape: tuple[int, ...], reach: tuple[int, int], least: tuple[int, ...] = (0, 0)
) -> Iterator[Block]:
    """Blocks in row order, with sides of at least `least`."""

    def spans(axis: int) -> list[slice]:
        side, other = shape[axis], min(shape[1 - axis], max(SIDE, REACHES * reach[1 - axis]))
        step = max(SIDE * SIDE // other, REACHES * reach[axis], least[axis], 1)
        count = -(-side // step)
        step = max(-(-side // count), least[axis])  # equal blocks reuse each other's scratch
        return [slice(start, min(start + step, side)) for start in range(0, side, step)]

    return (with_halo(inner, shape, reach) for inner in itertools.product(spans(0), spans(1)))


def write(raster: Raster, stencil: Stencil, out: Floats, mean: bool, workers: int | None) -> bool:
    """Fill `out` with the sums or the means. Return whether any cell was missing."""
    if is_native(raster):
        return bool(write_native(raster, stencil, out, mean, workers))
    missing = False
    for block in cut(raster.shape, stencil.reach):
        missing |= write_block(raster[block.outer], block, stencil, out[block.inner], mean, workers)
    return missing


def write_block(
    cells: object, block: Block, stencil: Stencil, out: Floats, mean: bool, workers: int | None
) -> bool:
    """The same for one block, from the cells of its outer window."""
    return bool(write_native(as_native(cells), stencil, out, mean, workers, block.window))


def write_native(
    cells: NDArray[Any],
    stencil: Stencil,
    out: Floats,
    mean: bool,
    workers: int | None,
    window: tuple[int, int, int, int] | None = None,
    channels: int = 1,
) -> bool | None:
    """None only if so many `channels`, side by side in each row, cannot be taken at once."""
    arguments = as_buffer(cells), stencil, Buffer(out), mean, workers, window, True, channels
    missing = float32.write(*arguments) if out.itemsize == 4 else None
    return float64.write(*arguments) if missing is None else missing
