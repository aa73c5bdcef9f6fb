"""Recognise a raster that comes as a list of points: they lie on an evenly spaced lattice."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats
from fastgrid._io.dataset import RasterDataset
from fastgrid._io.georeference import Georeference, System

_MAX_OFFSET = 0.02  # of a step; a point that is farther from its node is on no lattice
_MIN_NODES = 3  # along each axis
_FLOAT32_DIGITS = 7


class Lattice(NamedTuple):
    georeference: Georeference
    shape: tuple[int, int]
    nodes: NDArray[np.intp]  # the flat index of each point's cell
    is_exact: bool  # whether only the rounding of their coordinates parts points from their nodes

    def filled(self, values: Floats) -> RasterDataset:
        """The sum of the points' values in each cell, or NaN if it gets none."""
        size = math.prod(self.shape)
        cells = np.bincount(self.nodes, np.nan_to_num(values, posinf=np.inf), size)
        cells[np.bincount(self.nodes, ~np.isnan(values), size) == 0] = np.nan
        return RasterDataset([cells.reshape(self.shape)], self.georeference)


class _Axis(NamedTuple):
    nodes: Floats  # of each point, counted from 0
    step: float
    is_exact: bool


def lattice_of(xy: Floats, crs: System) -> Lattice | None:
    """The lattice of some points, if they fill at least half of its nodes."""
    x, y = xy
    across, down = _axis_of(x), _axis_of(-y)
    if across is None or down is None:
        return None
    shape = int(down.nodes.max()) + 1, int(across.nodes.max()) + 1
    if min(shape) < _MIN_NODES or 2 * len(x) < math.prod(shape):
        return None
    nodes = (down.nodes * shape[1] + across.nodes).astype(np.intp)
    if 2 * len(np.unique(nodes)) < math.prod(shape):
        return None
    width, height = across.step, down.step
    transform = width, 0, x.min() - width / 2, 0, -height, y.max() + height / 2
    return Lattice(Georeference(transform, crs), shape, nodes, across.is_exact and down.is_exact)


def _axis_of(values: Floats) -> _Axis | None:
    distinct = np.unique(values)
    gaps = np.diff(distinct)
    gaps = gaps[gaps > 1e-7 * gaps.sum()]  # The others are round-off.
    if not len(gaps):
        return None
    step_count = np.rint(gaps / gaps.min()).sum()
    step = float((distinct[-1] - distinct[0]) / step_count)
    positions = (values - distinct[0]) / step
    nodes = np.rint(positions)
    offset = abs(positions - nodes).max()
    if not offset < _MAX_OFFSET:
        return None
    return _Axis(nodes, step, is_exact=offset * step <= _precision_of(distinct))


def _precision_of(values: Floats) -> float:
    """The unit of the last digit to which the values were saved. It is no finer than float32's.

    The digits may be significant ones, so only the values of the highest decade are asked.
    """
    sizes = abs(values)
    decade = math.floor(math.log10(sizes.max()))
    largest = sizes[sizes >= min(10.0**decade, sizes.max())]
    float32_precision = float(np.finfo(np.float32).eps * sizes.max())
    for decimals in range(_FLOAT32_DIGITS - decade):
        if (largest.round(decimals) == largest).all():
            return max(10.0**-decimals, float32_precision)
    return float32_precision
