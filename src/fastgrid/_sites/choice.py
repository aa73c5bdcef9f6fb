"""The best sites of a grid, by whichever way suits its disk."""

from typing import Any

from fastgrid._arguments.arrays import Raster
from fastgrid._sites.disk import Disk, Site


def choose(
    disk: Disk, raster: Raster, allowed: Any, count: int, spacing: float, workers: int | None
) -> list[Site]:
    return disk.best_sites(raster, allowed, count, spacing, workers)
