"""`fastgrid deblur`: the exact inverse of each case's blur."""

from fastgrid._runtime.dispatch import Kernel
from fastgrid.cli._stdin import serve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fastgrid.cli import _batch as batch
else:
    batch = Kernel("fastgrid.cli._batch")

HELP = """\
usage: fastgrid deblur [FILE]
  Each case is `W H D` (width first), then H rows of W numbers, each the mean of the cells within
  Manhattan distance D. `0 0 0` ends the input. Prints each original value as %8.2f.

    3 1 1
    3 3 1.5     gives       6.00    0.00    3.00
    0 0 0
"""

# Of the largest input: two roundings of it, times the most that a shape up to 10 by 10 amplifies.
ERROR = 2 * 2.0**-53 * 18_000


def main(arguments: list[str]) -> None:
    serve("deblur", HELP, arguments, lambda write: batch.Batch(ERROR, write))
