from fastgrid._convolve.float64 import SiteSearch
from fastgrid._convolve.float64 import write as write
from fastgrid._convolve.stencil import Stencil
from fastgrid._runtime.buffer import Buffer

class Screen(SiteSearch): ...

def is_worth_trying(grid: Buffer, stencil: Stencil) -> bool: ...
