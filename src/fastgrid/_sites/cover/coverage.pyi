from collections.abc import Sequence

from fastgrid._arguments.arrays import Floats
from fastgrid._convolve.stencil import Stencil
from fastgrid._runtime.buffer import Buffer
from fastgrid._sites.globe.sphere import Sphere
from fastgrid._sites.runs import Runs

TILE_SIZE: int
ROW_SIZE: int

class Places:
    def erase_disk(self, row: int, col: int) -> None: ...

class Cells(Places):
    def __init__(self, weights: Buffer, allowed: Buffer, disk: Sphere | Stencil) -> None: ...

class Candidates(Places):
    def __init__(
        self,
        weights: Buffer,
        points: Floats,
        candidates: Floats,
        radius: float,
        *,
        disks: Runs,
        unions: Runs,
        neighbours: Runs,
    ) -> None: ...

def place_sites(
    places: Places, scale: float, count: int, starts: Sequence[tuple[int, int]], threads: int | None
) -> list[tuple[int, int, float, float]]: ...
