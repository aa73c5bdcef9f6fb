"""Check the arguments that are numbers, and turn them into Python's own."""

import math
import operator
from numbers import Real
from typing import Any

import numpy as np

_REAL = (float, int, Real)  # the built-in types first, as they are quick to test


def as_real(value: Any, name: str) -> float:
    if not isinstance(value, _REAL):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    try:
        return float(value)
    except OverflowError:  # an integer beyond float64
        return -math.inf if value < 0 else math.inf


def as_length(value: Any, name: str) -> float:
    length = as_real(value, name)
    if not length >= 0:
        raise ValueError(f"{name} must be 0 or more, not {length:g}")
    return length


def as_count(value: Any, name: str, least: int = 0) -> int:
    if type(value) is not int:
        if isinstance(value, float | np.floating):
            if not float(value).is_integer():
                raise ValueError(f"{name} must be a whole number, not {value}")
            value = int(value)
        try:
            value = operator.index(value)
        except TypeError:
            raise TypeError(f"{name} must be a whole number, not {type(value).__name__}") from None
    if value < least:
        raise ValueError(f"{name} must be {least} or more, not {value}")
    count: int = value
    return count


def as_workers(workers: object) -> int | None:
    return None if workers is None else as_count(workers, "workers", 1)
