import numpy as np
from numpy.typing import NDArray

def prominence(picture: NDArray[np.float64], leeway: float, out: NDArray[np.float64]) -> None: ...
