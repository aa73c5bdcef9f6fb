"""The best sites: screened in float32 where that can tell them apart, and in float64 otherwise."""

from fastgrid._runtime.dispatch import Kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from fastgrid._convolve import float32, float64
    from fastgrid._convolve.float64 import SiteSearch
    from fastgrid._convolve.stencil import Stencil
    from fastgrid._runtime.buffer import Buffer
else:
    float64 = Kernel("fastgrid._convolve.float64")
    float32 = Kernel("fastgrid._convolve.float32")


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
) -> "SiteSearch":
    """See `SiteSearch`. More than one site, counting those taken, needs `spacing`."""
    if transposed := stencil.suits_transpose(grid):
        grid, stencil = grid.transposed(), stencil.transposed()
        allowed, spacing = allowed and allowed.transposed(), spacing and spacing.transposed()
        window = window and (window[1], window[0], window[3], window[2])
    arguments = grid, stencil, threads, window, allowed, count, spacing, taken, floor, transposed
    if float32.is_worth_trying(grid, stencil):
        search = float32.Screen(*arguments)
        if not search.gave_up:
            return search
        del search  # and its scratch, before the next takes more
    return float64.Exact(*arguments)
