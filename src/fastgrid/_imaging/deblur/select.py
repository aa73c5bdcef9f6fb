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
        """What undoes the blur of one shape at one distance."""

        growth: float  # the most that unit noise in a blur grows to; -1 if proved singular

        def solve(
            self, blurred: Buffer, out: Buffer, workers: int | None, unit: float = 0, /
        ) -> bool:
            """Deblur images that lie one after another, and say whether every result is finite.

            `out` may be `blurred`. Give `unit` if the results will be rounded to multiples of it,
            so that values near a tie are settled.
            """
else:
    elimination = Kernel("fastgrid._imaging.deblur.elimination")


class NotUniqueError(ValueError):
    """More than one image of this shape gives the same blur."""

    __module__ = "fastgrid"


CACHE_BYTES = 2**27
OBJECT_BYTES = 2048  # what a cached inverse takes besides its factors
# Up to here elimination is as fast as anything, and it decides singularity exactly.
ALWAYS_ELIMINATE_CELLS = 1600
# A blur of 0-255 data errs by up to 3e-14, and five deviations of that may grow to 1e-3.
MAX_GROWTH = 1e-3 / (5 * 3e-14)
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
    """The fastest method that fits the limit, and the most bytes that it takes."""
    if distance == 0 or rows == cols == 1:
        return "copy", 0
    if distance > rows // 2 + cols // 2:  # two cells near the centre both see the whole image
        raise _not_unique(rows, cols, distance)
    work, size = elimination.cost(rows, cols, distance)
    if rows * cols <= ALWAYS_ELIMINATE_CELLS:
        return "eliminate", size
    costs = {
        "eliminate": (work, size),
        "frame": _frame_cost(rows, cols, distance),
        "dense": _dense_cost(rows, cols),
    }
    fitting = [method for method, (_, size) in costs.items() if size <= MAX_FACTOR_BYTES]
    if not fitting:
        raise ValueError(
            f"an exact inverse for {rows} rows by {cols} columns at distance {distance} is past "
            f"the limit of {MAX_FACTOR_BYTES / 2**30:g} GiB of factors; use restore"
        )
    fastest = min(fitting, key=costs.__getitem__)
    return fastest, costs[fastest][1]


def _frame_cost(rows: int, cols: int, distance: int) -> tuple[float, float]:
    """The time, in our multiplies, and the bytes of the capacitance method's four blocks."""
    thickness = distance // 2
    down = (rows + 1) // 2 + thickness
    across = (cols + 1) // 2 + thickness
    loads = (down + across) * thickness
    factoring = 4 * loads**3 / 3
    transforms = 40 * down * across * (down + across)
    doubles = 4 * loads**2 + 4 * (down**2 + across**2) + 16 * down * across
    return LAPACK_START + (factoring + transforms) / LAPACK_SPEED, 8 * doubles


def _dense_cost(rows: int, cols: int) -> tuple[float, float]:
    """The same for four dense blocks."""
    unknowns = ((rows + 1) // 2) * ((cols + 1) // 2)
    factoring = 4 * unknowns**3 / 3
    doubles = 4 * unknowns * (unknowns + 2 * unknowns**0.5)
    return LAPACK_START + factoring / LAPACK_SPEED, 8 * doubles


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
    if not inverse.growth < MAX_GROWTH:
        raise NotUniqueError(
            f"no unique answer: the blur of {rows} rows by {cols} columns at distance {distance} "
            "is singular or too close to it; use restore"
        )
    return inverse


def _not_unique(rows: int, cols: int, distance: int) -> NotUniqueError:
    return NotUniqueError(
        f"no unique answer: many images of {rows} rows by {cols} columns share each blur at "
        f"distance {distance}; use restore"
    )
