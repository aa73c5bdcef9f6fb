from fastgrid._runtime.buffer import Buffer

def find_route(
    obstacles: Buffer,
    walls: Buffer | None,
    start: tuple[int, int],
    goal: tuple[int, int],
    diagonal: bool,
    budget: int | None,
) -> tuple[bytearray, bytearray] | None: ...
