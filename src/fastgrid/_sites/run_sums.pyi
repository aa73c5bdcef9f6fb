from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats
from fastgrid._sites.runs import PointDecay, Runs, Tree

LEAF_SIZE: int

def count_runs(tree: Tree, centres: Floats, radii: Floats, counts: NDArray[np.int64]) -> None: ...
def write_runs(tree: Tree, centres: Floats, radii: Floats, runs: Runs) -> None: ...
def total(weights: NDArray[Any], runs: Runs, out: Floats, decay: PointDecay | None) -> None: ...
def take(weights: Floats, runs: Runs, out: Floats) -> None: ...
