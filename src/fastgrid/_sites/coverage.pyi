from fastgrid._convolve.stencil import Stencil
from fastgrid._runtime.buffer import Buffer
from fastgrid._sites.sphere import Sphere

def place_sites(
    weights: Buffer,
    scale: float,
    allowed: Buffer,
    disk: Sphere | Stencil,
    count: int,
    threads: int | None,
) -> list[tuple[int, int, float, float]]: ...
