"""Lengths as `fastgrid.geo` takes them: on the ground, such as "5km", or a bare number."""

import math
from contextlib import suppress
from typing import NamedTuple

from fastgrid._arguments.scalars import as_length

METRES_IN = {"km": 1000, "mi": 1609.344, "m": 1}
# On a regular grid some cells lie exactly at a round distance. A disk on the ground is smaller by
# this many metres, so that round-off cannot decide whether they count.
RIM = 1e-3


class Length(NamedTuple):
    size: float
    in_metres: bool  # If not, it is in cells on a raster, and in the unit of x and y for points.

    @property
    def inside(self) -> float:
        """What counts is nearer than this."""
        return max(self.size - RIM, 0) if self.in_metres else self.size


def length_of(value: str | float, name: str) -> Length:
    unit = ""
    if isinstance(value, str):
        unit = next((unit for unit in METRES_IN if value.lower().endswith(unit)), "")
        with suppress(ValueError):
            value = float(value.lower().removesuffix(unit))
    if isinstance(value, str) or as_length(value, name) == math.inf:
        raise ValueError(f"{name} must be a length such as 12.5, 1500m, 2km or 3mi, not {value!r}")
    return Length(float(value) * METRES_IN.get(unit, 1), in_metres=unit != "")
