import numpy as np
from numpy.typing import NDArray

def shrink(
    noisy: NDArray[np.float32],
    pilot: NDArray[np.float32],
    thresholds: NDArray[np.float64],
    out: NDArray[np.float32],
    workers: int,
) -> None: ...
