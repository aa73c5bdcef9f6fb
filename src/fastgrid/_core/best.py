"""The best sites: screened in float32 where that can tell them apart, and in float64 otherwise."""

from fastgrid import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from fastgrid._core.convolve import Chooser
    from fastgrid._core.grid import Grid
    from fastgrid._core.stencil import Stencil


def choose(
    grid: "Grid",
    stencil: "Stencil",
    threads: int | None,
    window: tuple[int, int, int, int] | None = None,
    allowed: "Grid | None" = None,
    count: int = 1,
    spacing: "Stencil | None" = None,
    taken: "Sequence[tuple[int, int]]" = (),
    floor: float = -float("inf"),
) -> "Chooser":
    """See `Chooser`. More than one site, counting those taken, needs `spacing`."""
    arguments = grid, stencil, threads, window, allowed, count, spacing, taken, floor
    if _core.screen.is_worth_trying(grid, stencil):
        chooser = _core.screen.Chooser(*arguments)
        if not chooser.gave_up:
            return chooser
        del chooser  # and its scratch, before the next takes more
    return _core.convolve.Chooser(*arguments)
