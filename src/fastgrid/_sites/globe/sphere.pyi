from fastgrid._runtime.buffer import Buffer

def cell_metres(latitude: float, height: float, width: float) -> tuple[float, float]: ...

class Sphere:
    def __init__(
        self,
        shape: tuple[int, ...],
        north: float,
        height: float,
        width: float,
        radius: float,
        slack: float = 0,
    ) -> None: ...
    @property
    def reach(self) -> int: ...
    def holds(self, row: int, other: int, across: int) -> bool: ...
    def blank(self, field: Buffer, top: int, left: int, row: int, col: int) -> slice: ...
