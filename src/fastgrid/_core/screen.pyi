from fastgrid._core.convolve import Chooser as Chooser
from fastgrid._core.grid import Grid

def is_worth_trying(grid: Grid) -> bool: ...
