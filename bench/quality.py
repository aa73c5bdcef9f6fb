"""Measure `restore`, at its defaults, against a Wiener filter tuned on the true picture.

    python bench/quality.py                  # the five pictures of the target, about a minute
    python bench/quality.py gravel coffee    # any other pictures of skimage.data

Each entry is our PSNR minus the peer's, in dB. The exit status is 1 if the target is missed.
"""

import argparse
import sys

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from skimage import color, data, restoration

import fastgrid

Picture = NDArray[np.float64]

PICTURES = ("camera", "text", "brick", "moon", "cell")
# The constants of `restore` were chosen on these, or on crops of them; all others are held out.
TUNING = (
    *("camera", "cell", "astronaut", "chelsea", "clock"),
    *("coins", "grass", "page", "retina", "rocket"),
)
DISTANCES = range(1, 8)
NOISES = (0, 0.5, 1, 2, 3)
MEAN_TARGET, WORST_TARGET = 1.25, -0.5
PADDING = 64


def load(name: str) -> Picture:
    picture = getattr(data, name)()
    grey = np.round(255 * color.rgb2gray(picture)) if picture.ndim == 3 else picture
    return np.asarray(grey, np.float64)


def psnr(estimate: Picture, sharp: Picture) -> float:
    return float(10 * np.log10(255**2 / np.mean((estimate - sharp) ** 2)))


def tuned_wiener_psnr(blurred: Picture, distance: int, sharp: Picture) -> float:
    """The peer's best score over its balance. It is clipped to 0–255, which can only help it."""
    offsets = np.abs(np.arange(-distance, distance + 1))
    diamond = offsets[:, None] + offsets <= distance
    padded = np.pad(blurred, PADDING, mode="symmetric")

    def loss(log_balance: float) -> float:
        full = restoration.wiener(padded, diamond / diamond.sum(), 10**log_balance, clip=False)
        return -psnr(full[PADDING:-PADDING, PADDING:-PADDING].clip(0, 255), sharp)

    return -float(minimize_scalar(loss, bounds=(-6, 3), options={"xatol": 0.02}).fun)


def gain(sharp: Picture, distance: int, noise: float) -> float:
    grain = np.random.default_rng(distance).normal(0, noise, sharp.shape)
    blurred = np.round(fastgrid.blur(sharp, distance) + grain).clip(0, 255)
    ours = psnr(fastgrid.restore(blurred, distance), sharp)
    return ours - tuned_wiener_psnr(blurred, distance, sharp)


def summary(gains: list[Picture]) -> str:
    return f"mean {np.mean(gains):+.2f} dB, worst {np.min(gains):+.2f} dB"


def print_table(name: str, gains: Picture) -> None:
    print(f"### {name} ({'tuning' if name in TUNING else 'held out'}): {summary([gains])}\n")
    print("| σ | " + " | ".join(f"D={distance}" for distance in DISTANCES) + " |")
    print("|---" * (len(DISTANCES) + 1) + "|")
    for noise, row in zip(NOISES, gains, strict=True):
        print(f"| {noise} | " + " | ".join(f"{entry:+.2f}" for entry in row) + " |")
    print(flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure restore against a tuned Wiener filter.")
    parser.add_argument("pictures", nargs="*", default=PICTURES, help="names in skimage.data")
    gains = {}
    for name in parser.parse_args().pictures:
        sharp = load(name)
        gains[name] = np.array([[gain(sharp, d, noise) for d in DISTANCES] for noise in NOISES])
        print_table(name, gains[name])

    if held_out := [table for name, table in gains.items() if name not in TUNING]:
        print(f"Held out: {summary(held_out)}")
    everything = list(gains.values())
    print(f"All: {summary(everything)} (target {MEAN_TARGET:+.2f} and {WORST_TARGET:+.2f})")
    return int(np.mean(everything) < MEAN_TARGET or np.min(everything) < WORST_TARGET)


if __name__ == "__main__":
    sys.exit(main())
