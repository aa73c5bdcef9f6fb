from typing import Literal

from fastgrid._core.grid import Grid

def check_size(rows: int, cols: int) -> None: ...

class Terrain:
    def __init__(
        self,
        obstacles: Grid,
        walls: Grid | None = None,
        treat: Literal["free", "closed"] | None = None,
    ) -> None: ...
