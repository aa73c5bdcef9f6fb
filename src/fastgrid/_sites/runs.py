"""The disk around any place, as runs of neighbouring indices: over cells, or over points."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgrid._arguments.arrays import Floats, Slices
from fastgrid._limits import MAX_RUNS
from fastgrid._sites import run_sums
from fastgrid._sites.disk import Disk

Indices = NDArray[np.intp]

BLOCK = 1024  # the side of a grid's blocks


class Runs(NamedTuple):
    starts: NDArray[np.int64]  # where each place's runs begin, and where the last one's end
    spans: NDArray[np.int32]  # the first and the end index of each run

    def totals(self, weights: NDArray[Any], decay: Any = None) -> Floats:
        """For each place. NaN adds nothing. `run_sums.total` describes `decay`."""
        out = np.empty(len(self.starts) - 1)
        run_sums.total(weights, self, out, decay)
        return out

    def indices(self) -> Indices:
        lengths = self.spans[:, 1] - self.spans[:, 0]
        shifts: Indices = np.repeat(self.spans[:, 1] - lengths.cumsum(), lengths)
        return np.arange(len(shifts)) + shifts

    def take(self, weights: Floats) -> Floats:
        """What each place adds to those before it. The weights that are taken become 0."""
        out = np.empty(len(self.starts) - 1)
        run_sums.take(weights, self, out)
        return out

    def counts(self, size: int) -> NDArray[np.int64]:
        """How many of the places hold each index."""
        firsts, ends = (np.bincount(side, minlength=size + 1) for side in self.spans.T)
        return np.cumsum(firsts - ends)[:size]


def _check_count(count: int) -> None:
    if count > MAX_RUNS:
        raise ValueError(
            f"the places' disks take {count:,} runs of cells or points, and the limit is "
            f"{MAX_RUNS:,}; give fewer places, or a smaller area"
        )


def on_grid(disk: Disk, rows: Floats, cols: Floats) -> Iterator[tuple[Slices, Indices, Runs]]:
    """Each block that disks reach, which places those are, and their runs over its cells.

    The places are fractional, and may lie off the grid.
    """
    if (is_past := (rows < disk.poles[0]) | (rows > disk.poles[1])).any():
        raise ValueError(f"a site at row {rows[is_past][0]:g} lies past a pole")
    for top in range(0, disk.shape[0], BLOCK):
        bottom = min(top + BLOCK, disk.shape[0])
        reach = disk.row_radius
        band = np.flatnonzero((rows > top - 1 - reach) & (rows < bottom + reach) & (cols == cols))
        height = int(min(2 * reach + 2, bottom - top))
        _check_count(len(band) * height)
        firsts = np.clip(np.floor(rows[band] - reach), top, bottom - height).astype(np.intp)
        lines = firsts[:, None] + np.arange(height)
        centres, halves = disk.half_widths(rows[band], cols[band], lines)
        widest = halves.max(axis=1, keepdims=True)
        for left in range(0, disk.shape[1], BLOCK):
            right = min(left + BLOCK, disk.shape[1])
            is_near = (centres + widest > left) & (centres - widest < right - 1)
            near = np.flatnonzero(is_near.any(axis=1))
            offsets = (lines[near] - top) * (right - left)
            runs = _runs_of(centres[near] - left, halves[near], offsets, right - left)
            if len(runs.spans):
                yield (slice(top, bottom), slice(left, right)), band[near], runs


def _runs_of(centres: Floats, halves: Floats, offsets: Indices, width: int) -> Runs:
    """In each line, the cells that are nearer to a centre than half a width."""
    base = np.floor(centres)[..., None]  # apart from the fraction, so rounding cannot move the rim
    fraction, halves = centres[..., None] - base, halves[:, None]
    firsts = (base + 1 + np.floor(fraction - halves)).clip(0, width)
    ends = (base + np.ceil(fraction + halves)).clip(0, width)
    is_run = firsts < ends
    is_run[:, 1:] &= halves < np.inf  # A whole line is taken once, and not from each copy.
    spans = np.empty((np.count_nonzero(is_run), 2), np.int32)
    spans[:, 0] = (firsts + offsets[:, None])[is_run]
    spans[:, 1] = (ends + offsets[:, None])[is_run]
    return Runs(np.r_[0, is_run.sum(axis=(1, 2)).cumsum()].astype(np.int64), spans)


def _capacity(count: int) -> int:
    """The least power of two that holds so many points in whole leaves."""
    return max(1 << (count - 1).bit_length(), run_sums.LEAF_SIZE)


def tree_order(points: Floats) -> Indices:
    """That of a k-d tree: each aligned run of a power of two is halved along its widest side."""
    size = _capacity(len(points))
    padded = np.full((3, size), np.nan, np.float32)  # NaN sorts last
    padded[:, : len(points)] = (points - points[:1]).T
    order = np.arange(size)
    while size > run_sums.LEAF_SIZE:
        nodes = padded.reshape(3, -1, size)
        sides = np.nan_to_num(np.fmax.reduce(nodes, axis=2) - np.fmin.reduce(nodes, axis=2))
        keys = nodes[sides.argmax(axis=0), np.arange(nodes.shape[1])]
        # A stable sort gives every machine the same order.
        moves = keys.argsort(axis=1, kind="stable") + np.arange(0, len(order), size)[:, None]
        order, padded, size = order[moves.ravel()], padded[:, moves.ravel()], size // 2
    return order[: len(points)]


class Tree:
    """Boxes over points, which should lie in `tree_order` or in rows."""

    def __init__(self, points: Floats) -> None:
        self.points = np.ascontiguousarray(points)
        leaves = _capacity(len(points)) // run_sums.LEAF_SIZE
        self.boxes = np.full((2 * leaves, 2, 3), np.nan)
        starts = np.arange(0, len(points), run_sums.LEAF_SIZE)
        for corner, extreme in enumerate((np.fmin, np.fmax)):
            corners = self.boxes[:, corner]
            corners[leaves : leaves + len(starts)] = extreme.reduceat(points, starts)
            for first in (leaves >> level for level in range(1, leaves.bit_length())):
                children = corners[2 * first : 4 * first]
                corners[first : 2 * first] = extreme(children[::2], children[1::2])

    def runs(self, places: Floats, radii: ArrayLike) -> Runs:
        """Of the points nearer to each place than its radius."""
        starts = np.zeros(len(places) + 1, np.int64)
        balls = np.ascontiguousarray(places), np.full(len(places), radii, float)
        run_sums.find(self.points, self.boxes, *balls, starts, None)
        starts.cumsum(out=starts)
        _check_count(starts[-1])
        spans = np.empty((starts[-1], 2), np.int32)
        run_sums.find(self.points, self.boxes, *balls, starts, spans)
        return Runs(starts, spans)
