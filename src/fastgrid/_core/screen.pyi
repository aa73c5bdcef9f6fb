from fastgrid._core.convolve import Chooser as Chooser
from fastgrid._core.stencil import Stencil
from fastgrid._runtime.buffer import Buffer

def is_worth_trying(grid: Buffer, stencil: Stencil) -> bool: ...
