from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]

def correct(
    planes: Sequence[_Floats],
    layers: Sequence[tuple[_Floats, int]],
    deviation: float,
    out: _Floats,
    workers: int,
) -> None: ...
