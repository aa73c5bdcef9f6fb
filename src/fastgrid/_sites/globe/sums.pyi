from collections.abc import Callable

from fastgrid._runtime.buffer import Buffer
from fastgrid._sites.globe.sphere import Sphere

class WindowSums:
    def __init__(
        self,
        sphere: Sphere,
        cells: Buffer,
        top: int,
        window: tuple[int, int, int, int],
        decay: str | Callable[[memoryview], None],
        unit: float,
        radius: float,
        threads: int | None,
    ) -> None: ...
    def write(
        self, out: Buffer, by_area: bool = False, presence: bool = False
    ) -> tuple[float, float]: ...
    def sum_at(self, row: int, col: int) -> float: ...

def coarsen(cells: Buffer, factor: int, out: Buffer, threads: int | None) -> None: ...
