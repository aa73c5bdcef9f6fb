from fastgrid._runtime.buffer import Buffer

def cost(rows: int, cols: int, distance: int) -> tuple[float, float]: ...

class Factors:
    growth: float
    def __init__(self, rows: int, cols: int, distance: int, workers: int | None) -> None: ...
    def solve(
        self, blurred: Buffer, out: Buffer, threads: int | None, unit: float = 0, /
    ) -> bool: ...
