"""Run the coverage search, which works on whole numbers, on any weights.

The search scales the weights so that their total nearly fills the 53 bits of a float64, and rounds
each of them up. That is far finer than matters, unless one weight is huge: then the small ones all
look alike. The sites that were chosen among those are sought again, at a finer scale, without the
huge weight.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from fastgrid._arguments.arrays import Floats
from fastgrid._runtime.dispatch import Kernel
from fastgrid._sites.disk import Cell, Site

if TYPE_CHECKING:
    from fastgrid._sites.cover import coverage as coverage
else:
    coverage = Kernel("fastgrid._sites.cover.coverage")

TOTAL_BITS = 51  # of the scaled total, which leaves room for rounding up and for differences
MAX_EXPONENT = 1023  # of a float64
MAX_ROUNDING = 1e-4  # the share that rounding may add to the gain of a site that is trusted


class _Found(NamedTuple):
    row: int
    col: int
    gain: float
    rounded_gain: float

    @property
    def site(self) -> Site:
        return Site(self.row, self.col, self.gain)

    @property
    def is_trusted(self) -> bool:
        return self.rounded_gain <= self.gain * (1 + MAX_ROUNDING)


def search(
    places: "coverage.Places",
    weights: Floats,
    count: int,
    workers: int | None,
    starts: Sequence[Cell] = (),
) -> list[Site]:
    """Find up to `count` sites. `weights` is the array that `places` reads, and is overwritten."""
    settled: list[Site] = []
    total = float(weights.sum())
    while total and len(settled) < count:
        results = coverage.place_sites(places, _scale(total), count - len(settled), starts, workers)
        found = [_Found(*result) for result in results]
        sites = [each.site for each in found]
        trusted = next((k for k, each in enumerate(found) if not each.is_trusted), len(found))
        if trusted == len(found):
            return settled + sites

        for site in sites[:trusted]:
            places.erase_disk(site.row, site.col)
        # A weight far above the best gain that is left must be out of every place's reach.
        weights[weights > 2 * found[trusted].rounded_gain] = 0
        remaining = float(weights.sum())
        if remaining > total / 2:  # The scale would be no finer.
            return settled + sites
        settled += sites[:trusted]
        total = remaining
        starts = ()
    return settled


def _scale(total: float) -> float:
    """The largest power of two that keeps the total under 2^TOTAL_BITS."""
    _, exponent = math.frexp(total)
    return math.ldexp(1, min(TOTAL_BITS - exponent, MAX_EXPONENT))
