"""The disk around any place, as runs over the cells of a grid or over scattered points.

A run is a range of consecutive indices. On a grid a disk is a run in each row. Points are first
sorted into the order of a k-d tree, which keeps neighbours together, so a disk is a few runs there
too. Whatever counts over disks can then treat cells and points alike.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgrid._arguments.arrays import Floats, Slices
from fastgrid._limits import MAX_RUNS
from fastgrid._sites import run_sums
from fastgrid._sites.disk import Outline

Indices = NDArray[np.intp]

BLOCK = 1024  # A grid is read in squares of this side, which take 8 MB as float64.


class PointDecay(NamedTuple):
    """How the weight of a point falls with its distance from a place."""

    points: Floats
    centres: Floats  # of the places' disks
    rule: int  # the index of a name in DECAYS
    unit: float  # in which the rule counts distances
    radius: float
    diameter: float  # of the sphere onto which a chord is bent, or 0 on the plane


class Runs(NamedTuple):
    """A list of runs for each of some places. Place i has `spans[starts[i] : starts[i + 1]]`."""

    starts: NDArray[np.int64]
    spans: NDArray[np.int32]  # for each run, its first index and one past its last

    def totals(self, weights: NDArray[Any], decay: PointDecay | None = None) -> Floats:
        """The sum of each place's weights, in which NaN adds nothing."""
        out = np.empty(len(self.starts) - 1)
        run_sums.total(weights, self, out, decay)
        return out

    def take(self, weights: Floats) -> Floats:
        """What each place adds to those before it. The weights that are taken become 0."""
        out = np.empty(len(self.starts) - 1)
        run_sums.take(weights, self, out)
        return out

    def indices(self) -> Indices:
        """Every index of every run, in order."""
        firsts, ends = self.spans.T
        lengths = ends - firsts
        skipped: Indices = np.repeat(ends - lengths.cumsum(), lengths)
        return np.arange(len(skipped)) + skipped

    def counts(self, size: int) -> NDArray[np.int64]:
        """How many of the places hold each index below `size`."""
        firsts, ends = self.spans.T
        changes = np.bincount(firsts, minlength=size + 1) - np.bincount(ends, minlength=size + 1)
        return np.cumsum(changes)[:size]


def _check_count(count: int) -> None:
    if count > MAX_RUNS:
        raise ValueError(
            f"the places' disks take {count:,} runs of cells or points, and the limit is "
            f"{MAX_RUNS:,}; give fewer places, or a smaller area"
        )


def on_grid(disk: Outline, rows: Floats, cols: Floats) -> Iterator[tuple[Slices, Indices, Runs]]:
    """Yield each block of the grid that some disks reach: its window, which places reach it, and
    their runs over its flattened cells.

    The places' rows and columns are fractional, and may lie off the grid.
    """
    is_past_pole = (rows < disk.poles[0]) | (rows > disk.poles[1])
    if is_past_pole.any():
        raise ValueError(f"a site at row {rows[is_past_pole][0]:g} lies past a pole")
    for top in range(0, disk.shape[0], BLOCK):
        bottom = min(top + BLOCK, disk.shape[0])
        yield from _on_strip(disk, rows, cols, top, bottom)


def _on_strip(
    disk: Outline, rows: Floats, cols: Floats, top: int, bottom: int
) -> Iterator[tuple[Slices, Indices, Runs]]:
    """Do the work of `on_grid` for one row of blocks."""
    reach = disk.row_radius
    in_strip = np.flatnonzero((rows > top - 1 - reach) & (rows < bottom + reach) & ~np.isnan(cols))

    # Each place gets the same number of lines: rows of the strip that include all of its disk's.
    height = int(min(2 * reach + 2, bottom - top))
    _check_count(len(in_strip) * height)
    first_lines = np.floor(rows[in_strip] - reach).clip(top, bottom - height).astype(np.intp)
    lines = first_lines[:, None] + np.arange(height)
    centres, half_widths = disk.half_widths(rows[in_strip], cols[in_strip], lines)
    widest = half_widths.max(axis=1, keepdims=True)

    for left in range(0, disk.shape[1], BLOCK):
        right = min(left + BLOCK, disk.shape[1])
        reaches_block = (centres + widest > left) & (centres - widest < right - 1)
        near = np.flatnonzero(reaches_block.any(axis=1))
        runs = _runs_of(centres[near] - left, half_widths[near], lines[near] - top, right - left)
        if len(runs.spans):
            yield (slice(top, bottom), slice(left, right)), in_strip[near], runs


def _runs_of(centres: Floats, half_widths: Floats, lines: Indices, cols: int) -> Runs:
    """In each line of a block, the cells that are less than half a width from a centre.

    A place has several centres if the grid is repeated round the globe.
    """
    # The axes are the place, its centre and its line.
    centres = centres[:, :, None]
    half_widths = half_widths[:, None, :]
    line_starts = lines[:, None, :] * cols

    # The whole part of a centre is added last, so that rounding cannot move the rim.
    whole = np.floor(centres)
    fraction = centres - whole
    firsts = (whole + 1 + np.floor(fraction - half_widths)).clip(0, cols)
    ends = (whole + np.ceil(fraction + half_widths)).clip(0, cols)
    is_run = firsts < ends
    is_run[:, 1:] &= half_widths < np.inf  # Only the first centre takes a line that is all inside.

    spans = np.empty((np.count_nonzero(is_run), 2), np.int32)
    spans[:, 0] = (line_starts + firsts)[is_run]
    spans[:, 1] = (line_starts + ends)[is_run]
    starts = np.zeros(len(centres) + 1, np.int64)
    starts[1:] = is_run.sum(axis=(1, 2)).cumsum()
    return Runs(starts, spans)


def _capacity(count: int) -> int:
    """The size of the smallest complete tree that holds so many points: a power of two."""
    return max(1 << (count - 1).bit_length(), run_sums.LEAF_SIZE)


def tree_order(points: Floats) -> Indices:
    """The order of the points in a k-d tree, which halves each node across its widest side."""
    capacity = _capacity(len(points))
    coordinates = np.full((3, capacity), np.nan, np.float32)  # The padding is NaN, and sorts last.
    coordinates[:, : len(points)] = (points - points[:1]).T
    order = np.arange(capacity)

    node_size = capacity
    while node_size > run_sums.LEAF_SIZE:
        nodes = coordinates.reshape(3, -1, node_size)
        sides = np.fmax.reduce(nodes, axis=2) - np.fmin.reduce(nodes, axis=2)
        widest_axes = np.nan_to_num(sides).argmax(axis=0)
        keys = nodes[widest_axes, np.arange(len(widest_axes))]
        within_nodes = keys.argsort(axis=1, kind="stable")  # the same order on every machine
        moves = (np.arange(0, capacity, node_size)[:, None] + within_nodes).ravel()
        order = order[moves]
        coordinates = coordinates[:, moves]
        node_size //= 2
    return order[: len(points)]


class Tree:
    """A complete binary tree of bounding boxes, over points in the order that they are given.

    Disks have few runs if neighbours lie together, as they do in `tree_order` or row by row.
    """

    def __init__(self, points: Floats) -> None:
        self.points = np.ascontiguousarray(points)
        self.extents = np.stack([_corners(points, np.fmin), _corners(points, np.fmax)], axis=1)

    def runs(self, places: Floats, radii: ArrayLike) -> Runs:
        """The points that are nearer to each place than its radius."""
        centres = np.ascontiguousarray(places)
        radii = np.full(len(places), radii, float)
        counts = np.zeros(len(places) + 1, np.int64)
        run_sums.count_runs(self, centres, radii, counts)
        starts = counts.cumsum()
        _check_count(starts[-1])
        runs = Runs(starts, np.empty((starts[-1], 2), np.int32))
        run_sums.write_runs(self, centres, radii, runs)
        return runs


def _corners(points: Floats, extreme: np.ufunc) -> Floats:
    """One corner of each node's box. The children of node i are 2i and 2i + 1."""
    first_node = _capacity(len(points)) // run_sums.LEAF_SIZE  # of a level; the leaves come first
    corners = np.full((2 * first_node, 3), np.nan)
    leaves = extreme.reduceat(points, np.arange(0, len(points), run_sums.LEAF_SIZE))
    corners[first_node : first_node + len(leaves)] = leaves
    while first_node > 1:
        level = corners[first_node : 2 * first_node]
        corners[first_node // 2 : first_node] = extreme(level[::2], level[1::2])
        first_node //= 2
    return corners
