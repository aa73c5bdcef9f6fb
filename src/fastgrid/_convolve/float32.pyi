from fastgrid._convolve.float64 import SumsOnDemand as SumsOnDemand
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
) -> bool | None: ...
