from fastgrid._obstacles.terrain import Terrain
from fastgrid._runtime.buffer import Buffer

def fill_costs(terrain: Terrain, sources: Buffer, budget: int | None, costs: Buffer) -> None: ...
def flood_route(
    terrain: Terrain, start: tuple[int, int], goal: tuple[int, int], budget: int | None = None
) -> bytearray | None: ...
