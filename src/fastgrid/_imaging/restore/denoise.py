"""The solver's two denoisers: one that knows the noise's spectrum, and one that has learned edges.

Each works on a window of the canvas, and leaves the rest as it is. shrink.pyx and network.pyx
describe their methods.
"""

from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING

import numpy as np

from fastgrid._arguments.arrays import Floats, Slices
from fastgrid._imaging.restore.planes import Frequencies, Plane
from fastgrid._runtime.dispatch import Kernel

if TYPE_CHECKING:
    from fastgrid._imaging.restore import network, shrink
else:
    network = Kernel("fastgrid._imaging.restore.network")
    shrink = Kernel("fastgrid._imaging.restore.shrink")

BLOCK = 8  # the side of the blocks in shrink.pyx
LEAST_VARIANCE = 1e-14  # Its square is within float32's range, which keeps the gains defined.
DILATIONS = (1, 2, 1)  # how far apart the taps are, in each of a network's layers


class Shrinkage:
    """Shrinkage of the cosine coefficients of small blocks, on a canvas with these frequencies."""

    def __init__(self, frequencies: Frequencies, window: Slices, workers: int) -> None:
        self._window = window
        self._workers = workers
        self._powers_down = _cosine_powers(frequencies.down)
        self._powers_across = _cosine_powers(frequencies.across)

    def block_variances(self, noise_power: Plane) -> Floats:
        """The variance of each of a block's coefficients, under noise with this power spectrum."""
        summed_down = np.einsum("kv,wv->kw", self._powers_down, noise_power)
        sums: Floats = np.einsum("kw,lw->kl", summed_down, self._powers_across, dtype=float)
        return np.maximum(sums / noise_power.size, LEAST_VARIANCE)

    def shrunk(self, noisy: Plane, pilot: Plane, thresholds: Floats) -> Plane:
        """Keep the coefficients at which the power of a cleaner pilot passes the thresholds."""
        window = self._window
        out = noisy.copy()
        shrink.shrink(noisy[window], pilot[window], thresholds, out[window], self._workers)
        return out


def _cosine_powers(frequencies: Plane) -> Plane:
    """The power of each of a block's cosines (a row) at each frequency (a column)."""
    cosines = np.cos(np.outer(range(BLOCK), np.arange(0.5, BLOCK)) * (np.pi / BLOCK))
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    phasors = np.exp(1j * np.pi * np.outer(range(BLOCK), frequencies))
    powers: Plane = abs(np.einsum("kl,lw", cosines, phasors)).astype(np.float32) ** 2
    return powers


@cache
def network_weights(round_number: int) -> list[Plane]:
    """The weights of each layer of a round's network. bench/train.py writes them."""
    with resources.files(__package__).joinpath("weights.npz").open("rb") as file:
        stored = np.load(file)
        return [stored[f"{round_number}.{layer}"] for layer in range(len(DILATIONS))]


def correct(
    estimates: Sequence[Plane],
    deviation: float,
    weights: Sequence[Plane],
    window: Slices,
    workers: int,
) -> None:
    """Let a network correct the first of some estimates in place. `deviation` is their noise's."""
    inputs = [estimate[window] for estimate in estimates]
    layers = list(zip(weights, DILATIONS, strict=True))
    out = np.empty_like(estimates[0])[window]  # Its rows must lie as far apart as the inputs' do.
    network.correct(inputs, layers, deviation, out, workers)
    estimates[0][window] = out
