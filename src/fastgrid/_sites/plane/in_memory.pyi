from collections.abc import Callable, Sequence
from typing import TypeVar

from fastgrid._convolve.stencil import Stencil
from fastgrid._runtime.buffer import Buffer

_Site = TypeVar("_Site")

def choose(
    grid: Buffer,
    stencil: Stencil,
    threads: int | None,
    window: tuple[int, int, int, int] | None = None,
    allowed: Buffer | None = None,
    count: int = 1,
    spacing: Stencil | None = None,
    taken: Sequence[tuple[int, int]] = (),
    least_tie: float = ...,
) -> SiteSearch: ...

class SiteSearch:
    def sites(self, site_type: Callable[[int, int, float], _Site]) -> list[_Site]: ...
    def details(self) -> list[tuple[float, float, tuple[int, int]]]: ...
