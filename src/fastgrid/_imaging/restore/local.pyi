import numpy as np
from numpy.typing import NDArray

_Plane = NDArray[np.float32]

def guided_filter(noisy: _Plane, guide: _Plane, flatness: float, out: _Plane) -> None: ...
def prominence(picture: NDArray[np.float64], leeway: float, out: NDArray[np.float64]) -> None: ...
