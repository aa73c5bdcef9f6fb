from fastgrid._core.convolve import Chooser as Chooser
from fastgrid._core.grid import Grid
from fastgrid._core.stencil import Stencil

def is_worth_trying(grid: Grid, stencil: Stencil) -> bool: ...
