from fastgrid._core.grid import Grid
from fastgrid._core.terrain import Terrain

def fill_costs(terrain: Terrain, sources: Grid, budget: int | None, costs: Grid) -> None: ...
def find_route(
    terrain: Terrain, start: tuple[int, int], goal: tuple[int, int], budget: int | None = None
) -> bytearray | None: ...
