"""Prepare a grid for the coverage search: take out what the existing sites cover."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastgrid._convolve.blocks import cut
from fastgrid._limits import MAX_COVER_CELLS
from fastgrid._runtime.buffer import Buffer
from fastgrid._runtime.dispatch import Kernel
from fastgrid._sites.disk import Disk, Site
from fastgrid._validation import Floats, Raster, any_array, as_allowed, as_array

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
    points = any_array(() if existing is None else existing, "existing")
    if not points.size:
        return np.empty((0, 2))
    points = as_array(np.atleast_2d(points), "existing")
    if points.shape[1] != 2 or type(points) is not np.ndarray or not np.isfinite(points).all():
        raise ValueError("existing must hold a finite (row, col) for each site")
    return points.astype(float)


def solve(
    disk: Disk, raster: Raster, allowed: Any, existing: Floats, count: int, workers: int | None
) -> Cover:
    weights, flags = np.empty(disk.shape), np.empty(disk.shape, bool)
    for block in cut(disk.shape, (0, disk.shape[1])):
        cells, part = as_array(raster[block.inner], "grid"), weights[block.inner]
        part[...] = (
            cells if type(cells) is np.ndarray else np.ma.filled(cells.astype(float), np.nan)
        )
        if (part < 0).any():
            raise ValueError("grid holds negative values; use NaN for a missing cell")
        flags[block.inner] = part == part if allowed is None else as_allowed(allowed[block.inner])
        np.fmax(part, 0, out=part)
    with np.errstate(over="ignore"):
        total = float(weights.sum())
    if total == math.inf:
        raise ValueError("grid holds infinity, or its total is too large for float64")

    parts = []
    for row, col in existing.tolist():
        for span in disk.spans_around(row, col):
            parts.append(weights[span].sum())
            weights[span] = 0
    left = float(weights.sum()) if parts else total
    before, sites = min(math.fsum(parts), total) if left else total, []
    if left and count and disk.radius:
        scale = math.ldexp(1, min(51 - math.frexp(left)[1], 1023))
        found = coverage.place_sites(
            Buffer(weights), scale, Buffer(flags), disk.geometry, min(count, weights.size), workers
        )
        sites = [Site(*site) for site in found]
    covered = min(math.fsum([before, *(site.value for site in sites)]), total)
    return Cover(sites, before, covered, total)
