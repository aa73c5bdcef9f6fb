"""Find the bars or the frame that were put around a picture after it was blurred."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import with_nan

SAMPLES = 64  # along a line
SHARPNESS = 4.0  # A frame's edge jumps so many times as far as the lines beside it do.


def inside_frame(planes: NDArray[Any]) -> tuple[slice, ...]:
    """An index of the planes."""
    spans = []
    for lines in np.moveaxis(planes[:3], 1, 0), np.moveaxis(planes[:3], 2, 0):
        sample = with_nan(lines[..., :: 1 + lines.shape[2] // SAMPLES]).reshape(len(lines), -1)
        sample /= 4 * sample.shape[1]  # which keeps the sums finite
        reach = (len(lines) - 1) // 2
        spans.append(slice(_depth(sample[:reach]), len(lines) - _depth(sample[::-1][:reach])))
    return slice(None), *spans


def _depth(lines: NDArray[Any]) -> int:
    """How many of the first lines are flat and end in a sharp edge, or belong to that edge."""
    if len(lines) < 6 or lines.shape[1] < 8:
        return 0
    jumps = np.nansum(abs(np.diff(lines, axis=0)), axis=1)
    edge = int(jumps[:-2].argmax())
    limit = jumps[edge] / SHARPNESS
    # The edge of a picture that was resized is shared between two jumps.
    first = edge - int(edge > 0 and jumps[edge - 1] > limit)
    last = edge + int(first == edge and jumps[edge + 1] > limit)
    frame = lines[: first + 1]
    unevenness = np.nansum(abs(np.diff(frame, axis=1)), axis=1).max()
    beside = np.concatenate([jumps[:first], jumps[last + 1 : last + 3]])
    if not (unevenness < limit and beside.max() < limit):
        return 0
    return last + 1 + _depth(lines[last + 1 :])
