"""The best sites: screened in float32 where that can tell them apart, and in float64 otherwise."""

from fastgrid._runtime.dispatch import Kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from fastgrid._core import convolve, screen
    from fastgrid._core.convolve import Chooser
    from fastgrid._core.stencil import Stencil
    from fastgrid._runtime.buffer import Buffer
else:
    convolve = Kernel("fastgrid._core.convolve")
    screen = Kernel("fastgrid._core.screen")


def choose(
    grid: "Buffer",
    stencil: "Stencil",
    threads: int | None,
    window: tuple[int, int, int, int] | None = None,
    allowed: "Buffer | None" = None,
    count: int = 1,
    spacing: "Stencil | None" = None,
    taken: "Sequence[tuple[int, int]]" = (),
    floor: float = -float("inf"),
) -> "Chooser":
    """See `Chooser`. More than one site, counting those taken, needs `spacing`."""
    arguments = grid, stencil, threads, window, allowed, count, spacing, taken, floor
    if screen.is_worth_trying(grid, stencil):
        chooser = screen.Chooser(*arguments)
        if not chooser.gave_up:
            return chooser
        del chooser  # and its scratch, before the next takes more
    return convolve.Chooser(*arguments)
