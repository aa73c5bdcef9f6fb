"""Check the arguments that are numbers, and turn them into Python's own."""

import math
import operator
from numbers import Real
from typing import Any

import numpy as np

_REAL = (float, int, Real)  # the built-in types first, as they are quick to test


def as_real(value: Any, name: str) -> float:
    """Any real number, which may be infinite or NaN."""
    if not isinstance(value, _REAL):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    try:
        return float(value)
    except OverflowError:  # an integer beyond float64
        return -math.inf if value < 0 else math.inf


def as_length(value: Any, name: str) -> float:
    """A number of 0 or more, which may be infinite."""
    length = as_real(value, name)
    if not length >= 0:  # NaN fails too.
        raise ValueError(f"{name} must be 0 or more, not {length:g}")
    return length


def as_count(value: Any, name: str, least: int = 0) -> int:
    """A whole number of any type, such as 3, 3.0 or np.uint8(3)."""
    count = value if type(value) is int else _as_int(value, name)
    if count < least:
        raise ValueError(f"{name} must be {least} or more, not {count}")
    return count


def _as_int(value: Any, name: str) -> int:
    if isinstance(value, float | np.floating):
        if not float(value).is_integer():
            raise ValueError(f"{name} must be a whole number, not {value}")
        return int(value)
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {type(value).__name__}") from None


def as_workers(workers: object) -> int | None:
    """A number of threads, or None for the default."""
    return None if workers is None else as_count(workers, "workers", 1)
