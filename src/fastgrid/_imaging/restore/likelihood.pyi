import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def gather(
    cells: NDArray[np.int32], columns: NDArray[np.float32], squared_transfer: NDArray[np.float32]
) -> _Floats: ...
def score(
    bins: _Floats, curves: _Floats, fixed_noise: float, gradient: _Floats, information: _Floats
) -> float: ...
