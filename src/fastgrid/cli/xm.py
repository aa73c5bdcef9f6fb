"""`fastgrid xm`: the best site's value for each case."""

from fastgrid._convolve.stencil import DiskStencil
from fastgrid._io.printing import site_line
from fastgrid._runtime.buffer import Buffer
from fastgrid._sites.plane.in_memory import choose
from fastgrid.cli._stdin import OneByOne, serve

HELP = """\
usage: fastgrid xm [FILE]
  Each case is `n m r`, then n rows of m numbers. Cells nearer than r count 1/(1+d).
  Prints the largest sum to 3 decimals.

    2 3 1.5
    1 3 6       gives   18.899
    7 9 4
"""

# Of the sum of |value * weight|: six roundings, in the value, the weight, the product and the sum.
ERROR = 6 * 2.0**-53


def answer(grid: Buffer, radius: float) -> bytes:
    disk = DiskStencil(grid.shape, radius)
    disk.weigh("inverse")
    search = choose(grid, disk, None)
    values = search.sites(lambda row, col, value: value)
    if not values:  # Every sum is -inf.
        raise ValueError("a sum is too large for float64")
    return site_line(values[0], ERROR * search.details()[0][0])


def main(arguments: list[str]) -> None:
    serve("xm", HELP, arguments, lambda write: OneByOne(answer, write), overlaps=True)
