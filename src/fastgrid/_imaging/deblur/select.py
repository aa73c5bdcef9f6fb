"""Pick the method that inverts one shape's blur, and keep what it factors.

NumPy and SciPy load only when a shape needs them, so `fastgrid deblur` starts without either.
"""

from fastgrid._imaging.deblur.cache import Cache
from fastgrid._limits import MAX_FACTOR_BYTES
from fastgrid._runtime.dispatch import Kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from fastgrid._imaging.deblur import elimination
    from fastgrid._runtime.buffer import Buffer

    class Inverse(Protocol):
        growth: float  # about the norm of K's inverse, or -1 if K is singular

        def solve(
            self, blurred: Buffer, out: Buffer, workers: int | None, unit: float = 0, /
        ) -> float: ...
else:
    elimination = Kernel("fastgrid._imaging.deblur.elimination")


class NotUniqueError(ValueError):
    """More than one image of this shape gives the same blur."""

    __module__ = "fastgrid"


CACHE_BYTES = 2**27
OBJECT_BYTES = 2048  # what a cached inverse takes besides its factors
# Up to here elimination is as fast as anything, and it decides singularity exactly.
ALWAYS_ELIMINATE_CELLS = 1600
# Beyond this, rounding the blurred values alone leaves no correct digit.
HOPELESS_GROWTH = 1e14
# LAPACK's multiplies are this many times as fast as ours, but it costs this many of ours to start.
LAPACK_SPEED = 6
LAPACK_START = 8e6

cache = Cache(CACHE_BYTES)


def inverse_for(rows: int, cols: int, distance: int, workers: int | None) -> "Inverse":
    inverse: Inverse | None = cache.get((rows, cols, distance))
    if inverse is None:
        method, size = _cheapest(rows, cols, distance)
        inverse = factor(method, rows, cols, distance, workers)
        cache.put((rows, cols, distance), inverse, size + OBJECT_BYTES)
    return inverse


def _cheapest(rows: int, cols: int, distance: int) -> tuple[str, float]:
    """The fastest method that fits the limit, and the bytes that it keeps."""
    if distance == 0 or rows == cols == 1:
        return "copy", 0
    if distance > rows // 2 + cols // 2:  # two cells near the centre both see the whole image
        raise _not_unique(rows, cols, distance)
    work, size = elimination.cost(rows, cols, distance)
    if rows * cols <= ALWAYS_ELIMINATE_CELLS:
        return "eliminate", size

    down, across = rows / 2 + distance // 2, cols / 2 + distance // 2
    frame, block = (down + across) * (distance // 2), rows * cols / 4
    frame_work = 4 * frame**3 / 3 + 40 * down * across * (down + across)
    frame_size = 32 * frame**2 + 16 * (down + across) ** 2
    methods = [
        (work, "eliminate", size),
        (LAPACK_START + frame_work / LAPACK_SPEED, "frame", frame_size),
        (LAPACK_START + 4 * block**3 / 3 / LAPACK_SPEED, "dense", 32 * block**2),
    ]
    fitting = [method for method in methods if method[2] <= MAX_FACTOR_BYTES]
    if not fitting:
        raise ValueError(
            f"an exact inverse for {rows} rows by {cols} columns at distance {distance} is past "
            f"the limit of {MAX_FACTOR_BYTES / 2**30:g} GiB of factors; use restore"
        )
    return min(fitting)[1:]


def factor(method: str, rows: int, cols: int, distance: int, workers: int | None) -> "Inverse":
    inverse: Inverse
    if method == "copy":
        inverse = elimination.Factors(1, 1, 0, workers)  # each cell is an image of its own
    elif method == "eliminate":
        inverse = elimination.Factors(rows, cols, distance, workers)
    else:
        from fastgrid._imaging.deblur.large import LargeInverse

        inverse = LargeInverse(method, (rows, cols), distance, workers)
    if inverse.growth < 0:
        raise _not_unique(rows, cols, distance)
    if inverse.growth > HOPELESS_GROWTH:
        raise ValueError(
            f"the inverse for {rows} rows by {cols} columns at distance {distance} is too "
            "ill-conditioned for float64; use restore"
        )
    return inverse


def _not_unique(rows: int, cols: int, distance: int) -> NotUniqueError:
    return NotUniqueError(
        f"no unique answer: many images of {rows} rows by {cols} columns share each blur at "
        f"distance {distance}; use restore"
    )
