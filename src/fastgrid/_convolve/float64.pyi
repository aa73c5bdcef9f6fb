from fastgrid._convolve.stencil import Stencil
from fastgrid._runtime.buffer import Buffer

def write(
    grid: Buffer,
    stencil: Stencil,
    out: Buffer,
    mean: bool,
    threads: int | None,
    window: tuple[int, int, int, int] | None = None,
    channels: int = 1,
    may_slide: bool = True,
) -> bool | None: ...

class SumsOnDemand:
    def __init__(
        self,
        grid: Buffer,
        stencil: Stencil,
        threads: int | None,
        window: tuple[int, int, int, int] | None,
    ) -> None: ...
    def capsule(self) -> object: ...
