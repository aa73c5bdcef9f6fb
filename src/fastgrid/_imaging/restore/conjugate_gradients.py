"""The method of preconditioned conjugate gradients, for a symmetric positive definite system."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_STEPS = 399  # Only data with next to no noise come near it.

Vector = NDArray[Any]


class System(NamedTuple):
    """A matrix M, by what it does to a vector."""

    times: Callable[[Vector], Vector]
    precondition: Callable[[Vector], Vector]  # a cheap approximation to the inverse of M
    dot: Callable[[Vector, Vector], float]


def descend(system: System, x: Vector, residual: Vector) -> Iterator[float]:
    """Move x, in place, towards the solution of Mx = b. `residual` is b − Mx, and is used up.

    After each step it yields how far xᵀMx − 2bᵀx fell, so that the caller can choose when to stop.
    """
    direction = np.zeros_like(residual)
    previous_norm = 1.0
    for _ in range(MAX_STEPS):
        preconditioned = system.precondition(residual)
        norm = system.dot(residual, preconditioned)
        direction *= norm / previous_norm
        direction += preconditioned
        change = system.times(direction)
        curvature = system.dot(direction, change)
        if not curvature > 0:  # The residual is zero, or lost in round-off.
            return
        length = norm / curvature
        x += length * direction
        yield length * norm
        change *= length
        residual -= change
        previous_norm = norm
