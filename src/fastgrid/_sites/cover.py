"""Prepare a grid for the coverage search: take out what the existing sites cover."""

import itertools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats, Raster, as_allowed, as_array, as_places, with_nan
from fastgrid._convolve.blocks import cut
from fastgrid._limits import MAX_COVER_CELLS
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.dispatch import Kernel
from fastgrid._sites.disk import Disk, Site

if TYPE_CHECKING:
    from fastgrid._sites import coverage
else:
    coverage = Kernel("fastgrid._sites.coverage")


class Cover(NamedTuple):
    """New sites, each with what it adds; what was covered, what now is, and all there is."""

    sites: list[Site]
    before: float
    covered: float
    total: float


def check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_COVER_CELLS:
        raise ValueError(
            f"grid has {math.prod(shape):,} cells, and the limit for cover is {MAX_COVER_CELLS:,}; "
            "crop it, or sum it into larger cells"
        )


def as_points(existing: object) -> Floats:
    points = as_places(() if existing is None else existing, "existing").astype(float)
    if not np.isfinite(points).all():
        raise ValueError("existing must hold a finite (row, col) for each site")
    return points


def solve(
    disk: Disk, raster: Raster, allowed: Any, existing: Floats, count: int, workers: int | None
) -> Cover:
    weights, flags = np.empty(disk.shape), np.empty(disk.shape, bool)
    for block in cut(disk.shape, (0, disk.shape[1])):
        part = weights[block.inner]
        part[...] = with_nan(as_array(raster[block.inner], "grid"))
        if (part < 0).any():
            raise ValueError("grid holds negative values; use NaN for a missing cell")
        flags[block.inner] = part == part if allowed is None else as_allowed(allowed[block.inner])
        np.fmax(part, 0, out=part)
    with np.errstate(over="ignore"):
        total = float(weights.sum())
    if total == math.inf:
        raise ValueError("grid holds infinity, or its total is too large for float64")

    parts = _take(disk, weights, existing.tolist())
    before = min(math.fsum(parts), total) if not parts or weights.any() else total
    sites = _search(disk, weights, flags, min(count, weights.size), workers) if disk.radius else []
    covered = min(math.fsum([before, *(site.value for site in sites)]), total)
    return Cover(sites, before, covered, total)


def _take(disk: Disk, weights: Floats, places: Any) -> list[float]:
    parts = []
    for row, col, *_ in places:
        for span in disk.spans_around(row, col):
            parts.append(weights[span].sum())
            weights[span] = 0
    return parts


def _search(disk: Disk, weights: Floats, flags: Any, count: int, workers: int | None) -> list[Site]:
    """The search rounds weights up, to whole parts of their total. Beside a huge cell, that
    hides the small ones, so sites whose gains show rounding are sought again without it."""
    sites: list[Site] = []
    left = float(weights.sum())
    while left and len(sites) < count:
        scale = math.ldexp(1, min(51 - math.frexp(left)[1], 1023))
        found = coverage.place_sites(
            Buffer(weights), scale, Buffer(flags), disk.geometry, count - len(sites), workers
        )
        sure = list(itertools.takewhile(lambda site: site[3] <= site[2] * (1 + 1e-4), found))
        if len(sure) < len(found):
            _take(disk, weights, sure)
            weights[weights > 2 * found[len(sure)][3]] = 0  # no place reaches them
        before, left = left, float(weights.sum())
        if left > before / 2:
            return sites + [Site(*site[:3]) for site in found]
        sites += [Site(*site[:3]) for site in sure]
    return sites
