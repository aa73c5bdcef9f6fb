"""Find the bars or the frame that were put around a picture after it was blurred."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import with_nan

SAMPLES = 64  # along a line
SHARPNESS = 4.0  # A frame's edge jumps so many times as far as the lines beside it do.
LEAST_LENGTH = 1 / 3  # of a line, along which it does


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
    steps = abs(np.diff(lines, axis=0))
    jumps = np.nansum(steps, axis=1)
    unevenness = np.nansum(abs(np.diff(lines[:-1], axis=1)), axis=1)
    padded = np.concatenate([[0, 0], jumps, [np.inf] * 3])
    two_before, before, _, after, two_after, three_after = (
        padded[k : k + len(jumps)] for k in range(6)
    )
    earlier_unevenness = np.concatenate([unevenness[:1], unevenness[:-1]])
    frame = np.maximum.accumulate(np.maximum(two_before, earlier_unevenness))
    # The edge of a picture that was resized is shared between two jumps, but never three.
    beside = np.max([frame, np.minimum(before, after), two_after, three_after], axis=0)
    # A bright star makes as large a jump, but not along the whole line.
    is_along = np.mean(SHARPNESS * steps > jumps[:, None] / steps.shape[1], axis=1) > LEAST_LENGTH
    edges = np.flatnonzero(is_along & (jumps > SHARPNESS * beside))
    if not len(edges):
        return 0
    return int(edges[-1] + 1 + (SHARPNESS * after[edges[-1]] > jumps[edges[-1]]))
