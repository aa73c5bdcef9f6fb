"""Two denoisers in turn: one that knows the noise's spectrum, and one that has learned edges."""

from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore.fourier import Plane
from fastgrid._runtime.dispatch import Kernel

if TYPE_CHECKING:
    from fastgrid._imaging.restore import network, shrink
else:
    network = Kernel("fastgrid._imaging.restore.network")
    shrink = Kernel("fastgrid._imaging.restore.shrink")

BLOCK = 8  # the side of the blocks in shrink.pyx
LEAST_VARIANCE = 1e-14  # keeps the gains defined: its square is within float32's range
DILATIONS = (1, 2, 1)  # of the network's layers


@cache
def weights() -> list[list[Plane]]:
    """By round and layer. bench/train.py writes them."""
    with resources.files(__package__).joinpath("weights.npz").open("rb") as file:
        stored = np.load(file)
        layers = range(len(DILATIONS))
        return [[stored[f"{n}.{k}"] for k in layers] for n in range(len(stored) // len(layers))]


def correct(
    estimates: Sequence[Plane],
    deviation: float,
    layers: Sequence[Plane],
    window: tuple[slice, ...],
    workers: int,
) -> None:
    """Let a network correct a window of the first estimate, in place."""
    out = np.empty_like(estimates[0])[window]
    inputs = [each[window] for each in estimates]
    network.correct(inputs, list(zip(layers, DILATIONS, strict=True)), deviation, out, workers)
    inputs[0][...] = out


class Shrinkage:
    """Works on a window of a canvas whose waves have these frequencies, and leaves the rest."""

    def __init__(self, down: Plane, across: Plane, window: tuple[slice, ...], workers: int) -> None:
        self.window, self.workers = window, workers
        basis = np.cos(np.outer(range(BLOCK), np.arange(0.5, BLOCK)) * (np.pi / BLOCK))
        basis /= np.linalg.norm(basis, axis=1, keepdims=True)
        # The power of each basis vector at each frequency.
        waves = (np.exp(1j * np.pi * np.outer(range(BLOCK), each)) for each in (down, across))
        self.down, self.across = (
            abs(np.einsum("kl,lw", basis, each)).astype(np.float32) ** 2 for each in waves
        )

    def block_variances(self, power: Plane) -> Floats:
        """Of each cosine coefficient of a block, for noise with the given spectrum."""
        rows = np.einsum("kv,wv->kw", self.down, power)
        variances: Floats = np.einsum("kw,lw->kl", rows, self.across, dtype=float) / power.size
        return np.maximum(variances, LEAST_VARIANCE)

    def shrunk(self, noisy: Plane, pilot: Plane, thresholds: Floats) -> Plane:
        """Keep the parts of each block where the pilot's power stands above the thresholds."""
        out, window = noisy.copy(), self.window
        shrink.shrink(noisy[window], pilot[window], thresholds, out[window], self.workers)
        return out
