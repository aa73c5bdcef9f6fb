from collections.abc import Sequence
from typing import Literal, TypeVar

from fastgrid._core.grid import Grid
from fastgrid._core.stencil import Stencil

_Site = TypeVar("_Site", bound=tuple[int, int, float])

class Convolution:
    def __init__(
        self,
        grid: Grid,
        stencil: Stencil,
        threads: int | None,
        window: tuple[int, int, int, int] | None = None,
        method: Literal["slide", "transform"] | None = None,
    ) -> None: ...
    def write(self, out: Grid, mean: bool = False) -> bool: ...

class Chooser:
    def __init__(
        self, convolution: Convolution, allowed: Grid | None = None, count: int = 1
    ) -> None: ...
    def keep_apart(self, spacing: Stencil, taken: Sequence[tuple[int, int]] = ()) -> None: ...
    def choose(self, site_type: type[_Site]) -> list[_Site]: ...
    def best(self, floor: float = ...) -> tuple[int, int, float, float, float] | None: ...

def tie_floor(maximum: float) -> float: ...
