"""`fastgrid reach`: the distance of each case's farthest pair."""

from math import isqrt

from fastgrid._obstacles.farthest_pair import find_pair
from fastgrid._runtime.buffer import Buffer
from fastgrid.cli._stdin import OneByOne, misuse, serve

HELP = """\
usage: fastgrid reach [--decimals N] [FILE]
  Each case is `N M T`, then N rows of M cells, 0 free and 1 obstacle, spaced (0 0 1) or packed
  (001). Prints the largest straight-line distance between two cells that at most T removals join,
  to 10 decimals by default.

    2 3 1
    011         gives   2.2360679775
    001
"""
DEFAULT_DECIMALS = 10
MAX_DECIMALS = 100


def main(arguments: list[str]) -> None:
    decimals, other_arguments = take_decimals(arguments)

    def answer(obstacles: Buffer, budget: int) -> bytes:
        squared, _, _ = find_pair(obstacles, None, budget, None)
        return root_line(squared, decimals)

    serve("reach", HELP, other_arguments, lambda write: OneByOne(answer, write))


def take_decimals(arguments: list[str]) -> tuple[int, list[str]]:
    """Read `--decimals N` or `--decimals=N`. Return the number, and the other arguments."""
    decimals = DEFAULT_DECIMALS
    others = []
    words = iter(arguments)
    for word in words:
        option, equals, value = word.partition("=")
        if option != "--decimals":
            others.append(word)
            continue
        if not equals:
            value = next(words, "")
        if not value.isdecimal() or int(value) > MAX_DECIMALS:
            misuse(HELP, f"--decimals takes a whole number up to {MAX_DECIMALS}, not {value!r}")
        decimals = int(value)
    return decimals, others


def root_line(squared: int, decimals: int) -> bytes:
    """A line with the square root, correctly rounded. Only integers are used, so it is exact."""
    scale = 10**decimals
    halves = isqrt(squared * (2 * scale) ** 2)  # the root, in halves of the last decimal
    whole, fraction = divmod((halves + 1) // 2, scale)
    if decimals == 0:
        return b"%d\n" % whole
    return b"%d.%0*d\n" % (whole, decimals, fraction)
