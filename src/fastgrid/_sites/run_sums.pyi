from typing import Any

from numpy.typing import NDArray

from fastgrid._sites.runs import Runs

_Array = NDArray[Any]

LEAF_SIZE: int

def find(
    points: _Array,
    boxes: _Array,
    places: _Array,
    radii: _Array,
    starts: _Array,
    spans: _Array | None,
) -> None: ...
def total(
    weights: _Array,
    runs: Runs,
    out: _Array,
    decay: tuple[_Array, _Array, int, float, float, float] | None = None,
) -> None: ...
def take(weights: _Array, runs: Runs, out: _Array) -> None: ...
