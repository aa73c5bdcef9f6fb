from collections.abc import Sequence
from typing import TypeVar

from fastgrid._convolve.stencil import Stencil
from fastgrid._runtime.buffer import Buffer

_Site = TypeVar("_Site", bound=tuple[int, int, float])
_Window = tuple[int, int, int, int] | None

def write(
    grid: Buffer,
    stencil: Stencil,
    out: Buffer,
    mean: bool,
    threads: int | None,
    window: _Window = None,
    may_slide: bool = True,
) -> bool: ...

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
    ) -> None: ...
    @property
    def gave_up(self) -> bool: ...
    def sites(self, site_type: type[_Site]) -> list[_Site]: ...
    def last(self) -> tuple[int, int, float, float, float] | None: ...

class Exact(SiteSearch): ...

def tie_floor(maximum: float) -> float: ...
