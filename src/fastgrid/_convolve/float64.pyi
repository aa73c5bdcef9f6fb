from collections.abc import Callable, Sequence
from typing import TypeVar

from fastgrid._convolve.stencil import Stencil
from fastgrid._runtime.buffer import Buffer

_Site = TypeVar("_Site")
_Window = tuple[int, int, int, int] | None

def write(
    grid: Buffer,
    stencil: Stencil,
    out: Buffer,
    mean: bool,
    threads: int | None,
    window: _Window = None,
    may_slide: bool = True,
    channels: int = 1,
) -> bool | None: ...

class SiteSearch:
    def __init__(
        self,
        grid: Buffer,
        stencil: Stencil,
        threads: int | None,
        window: _Window,
        allowed: Buffer | None,
        count: int,
        spacing: Stencil | None,
        taken: Sequence[tuple[int, int]],
        floor: float,
        transposed: bool,
    ) -> None: ...
    @property
    def gave_up(self) -> bool: ...
    def sites(self, site_type: Callable[[int, int, float], _Site]) -> list[_Site]: ...
    def details(self) -> list[tuple[float, float, tuple[int, int]]]: ...

class Exact(SiteSearch): ...
