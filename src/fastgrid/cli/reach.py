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
MAX_DECIMALS = 100


def root_line(squared: int, decimals: int) -> bytes:
    """A square root, correctly rounded."""
    whole, fraction = divmod((isqrt(4 * squared * 100**decimals) + 1) // 2, 10**decimals)
    return b"%d.%0*d\n" % (whole, decimals, fraction) if decimals else b"%d\n" % whole


def main(arguments: list[str]) -> None:
    decimals, rest, words = 10, [], iter(arguments)
    for word in words:
        option, equals, value = word.partition("=")
        if option != "--decimals":
            rest.append(word)
        elif (value := value if equals else next(words, "")).isdecimal() and (
            int(value) <= MAX_DECIMALS
        ):
            decimals = int(value)
        else:
            misuse(HELP, f"--decimals takes a whole number up to {MAX_DECIMALS}, not {value!r}")

    def answer(obstacles: Buffer, budget: int) -> bytes:
        return root_line(find_pair(obstacles, None, budget, None)[0], decimals)

    serve("reach", HELP, rest, lambda write: OneByOne(answer, write))
