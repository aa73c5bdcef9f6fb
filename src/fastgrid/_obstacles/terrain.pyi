from typing import Literal

from fastgrid._runtime.buffer import Buffer

def check_size(rows: int, cols: int) -> None: ...

class Terrain:
    def __init__(
        self,
        obstacles: Buffer,
        walls: Buffer | None = None,
        treat: Literal["free", "closed"] | None = None,
        whole: bool = True,
    ) -> None: ...
