"""Find the bars or the frame that were put around a picture after it was blurred.

Seen from one side, a frame is some flat lines and then a sharp edge along their length. A blurred
scene has no such edge, since the blur spreads every jump over several lines.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, with_nan

SAMPLES = 64  # pixels that are read along each line
CHANNELS = 3  # that are read, however many the picture has
SHARPNESS = 4.0  # A frame's edge jumps so many times as far as the lines beside it do.
LEAST_LENGTH = 1 / 3  # the share of a line along which the edge must show


def inside_frame(planes: NDArray[Any]) -> tuple[slice, slice, slice]:
    """The index of the part of the planes that lies inside any frame."""
    rows = _inner_lines(np.moveaxis(planes[:CHANNELS], 1, 0))
    cols = _inner_lines(np.moveaxis(planes[:CHANNELS], 2, 0))
    return slice(None), rows, cols


def _inner_lines(lines: NDArray[Any]) -> slice:
    """The lines that belong to no frame. The axes are line, channel and place along the line."""
    count, _, length = lines.shape
    sample = with_nan(lines[..., :: 1 + length // SAMPLES]).reshape(count, -1)
    sample /= 4 * sample.shape[1]  # This keeps the sums along a line finite.
    half = (count - 1) // 2
    return slice(_frame_depth(sample[:half]), count - _frame_depth(sample[::-1][:half]))


def _frame_depth(lines: Floats) -> int:
    """How many of the first lines are flat and end in a sharp edge, or belong to that edge."""
    count, length = lines.shape
    if count < 6 or length < 8:  # too few to tell
        return 0
    steps = abs(np.diff(lines, axis=0))
    jumps = np.nansum(steps, axis=1)  # Jump k is from line k to line k + 1.
    unevenness = np.nansum(abs(np.diff(lines[:-1], axis=1)), axis=1)

    # The most that the lines before each jump vary, along themselves or from one to the next.
    earlier_unevenness = np.concatenate([unevenness[:1], unevenness[:-1]])
    outside = np.maximum.accumulate(np.maximum(_shifted(jumps, -2), earlier_unevenness))
    # The edge of a picture that was resized is shared between two jumps, but never three.
    next_jumps = _shifted(jumps, 1)
    lesser_neighbour = np.minimum(_shifted(jumps, -1), next_jumps)
    beside = np.max([outside, lesser_neighbour, _shifted(jumps, 2), _shifted(jumps, 3)], axis=0)
    is_sharp = jumps > SHARPNESS * beside

    # A bright star makes as large a jump, but not along the whole line.
    mean_steps = jumps[:, None] / length
    is_long = np.mean(SHARPNESS * steps > mean_steps, axis=1) > LEAST_LENGTH

    edges = np.flatnonzero(is_sharp & is_long)
    if not len(edges):
        return 0
    edge = int(edges[-1])
    is_shared = SHARPNESS * next_jumps[edge] > jumps[edge]
    return edge + 2 if is_shared else edge + 1


def _shifted(jumps: Floats, offset: int) -> Floats:
    """Jump k + offset, for each k. It is 0 before the first, and infinite after the last."""
    reach = abs(offset)
    padded = np.concatenate([np.zeros(reach), jumps, np.full(reach, np.inf)])
    start = reach + offset
    return padded[start : start + len(jumps)]
