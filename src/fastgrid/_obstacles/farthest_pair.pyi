from fastgrid._runtime.buffer import Buffer

def find_pair(
    obstacles: Buffer, walls: Buffer | None, budget: int, workers: int | None
) -> tuple[int, tuple[int, int], tuple[int, int]]: ...
