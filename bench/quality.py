"""Measure how well `restore` and `find_blur` do, in dB of PSNR, against their targets.

    python bench/quality.py              # everything, in about 20 minutes
    python bench/quality.py found flaws  # some parts

The part `levin` needs --levin FILE. The exit status is 1 if a target is missed.
"""

import argparse
import itertools
import sys

import numpy as np
import safety
from deconvolvers import PEERS, tuned_psnr, wiener
from photographs import BLURS, HELD_OUT, as_jpeg, case, load, psnr

import fastgrid
from fastgrid._imaging.diamond import kernel_of

DIAMOND_PICTURES = ("camera", "text", "brick", "moon", "cell")


def report(name, figures, mean=-np.inf, worst=-np.inf):
    print(
        f"{name}: mean {np.mean(figures):+.2f}, worst {np.min(figures):+.2f} of {np.size(figures)}",
        end="",
    )
    is_met = np.mean(figures).round(2) >= mean and np.min(figures) >= worst
    print("" if is_met else f"; MISSED (targets {mean:+g} and {worst:+g})", flush=True)
    return is_met


def cases(seed, kinds=BLURS, **options):
    return [case(name, kind, seed, **options) for name in HELD_OUT for kind in kinds]


def known(seed):
    """Over the best of the peers, each tuned on the true picture."""
    gains = [
        psnr(fastgrid.restore(blurred, psf=kernel), sharp)
        - max(tuned_psnr(peer, blurred, kernel, sharp) for peer in PEERS.values())
        for sharp, blurred, kernel in cases(seed)
    ]
    for k, kind in enumerate(BLURS):
        report(f"  {kind}", gains[k :: len(BLURS)])
    return report("known blur, over the best peer", gains, 3, -0.3)


def found(seed):
    losses = []
    for sharp, blurred, kernel in (
        each for k in range(3) for each in cases(seed + k, ["disc", "motion"])
    ):
        blur = fastgrid.find_blur(blurred)
        blind = fastgrid.restore(blurred, psf=blur) if blur else blurred
        losses.append(psnr(fastgrid.restore(blurred, psf=kernel), sharp) - psnr(blind, sharp))
    near = np.less(losses, 0.5)
    print(f"found blur within 0.5 dB: {near.sum()} of {near.size}")
    return near.mean() >= 0.9


def flaws(seed):
    rng = np.random.default_rng(seed)
    gains = {name: [] for name in ("JPEG", "clipped", "stuck", "missing")}
    for (sharp, blurred, kernel), quality in zip(
        cases(seed), itertools.cycle([50, 75, 90]), strict=False
    ):
        clean = psnr(fastgrid.restore(blurred, psf=kernel), sharp)
        jpeg, stuck, holed = as_jpeg(blurred, quality), blurred.copy(), blurred.copy()
        stuck.flat[rng.integers(stuck.size, size=10)] = [0, 255] * 5
        holed[rng.random(holed.shape) < 0.02] = np.nan
        for name, picture, base in (
            ("JPEG", jpeg, psnr(jpeg, sharp)),
            ("stuck", stuck, clean),
            ("missing", holed, clean),
        ):
            gains[name].append(psnr(fastgrid.restore(picture, psf=kernel), sharp) - base)
    for name, kind in itertools.product(HELD_OUT, BLURS):
        sharp, blurred, kernel = case(name, kind, seed, 255 / np.quantile(load(name), 0.93))
        shown = sharp.clip(0, 255)
        gains["clipped"].append(
            psnr(fastgrid.restore(blurred, psf=kernel).clip(0, 255), shown) - psnr(blurred, shown)
        )
    targets = {"JPEG": 1, "clipped": 1, "stuck": -1, "missing": -0.5}
    against = {
        name: "the input" if target > 0 else "the clean result" for name, target in targets.items()
    }
    return min(
        report(f"{name}, over {against[name]}", gains[name], worst=targets[name]) for name in gains
    )


def diamond(seed):
    """`blur`'s own output, over a tuned Wiener filter."""
    gains = []
    for name, distance, noise in itertools.product(
        DIAMOND_PICTURES, range(1, 8), (0, 0.5, 1, 2, 3)
    ):
        sharp, kernel = load(name), kernel_of((99, 99), distance)
        grain = np.random.default_rng(distance).normal(0, noise, sharp.shape)
        blurred = np.round(fastgrid.blur(sharp, distance) + grain).clip(0, 255)
        gains.append(
            psnr(fastgrid.restore(blurred, distance), sharp)
            - tuned_psnr(wiener, blurred, kernel, sharp)
        )
    return report("the diamond, over Wiener", gains, 1.86, -0.3)


def main():
    parts = {part.__name__: part for part in (known, found, flaws, diamond, *safety.PARTS)}
    parts["levin"] = lambda seed: safety.levin(options.levin)
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--levin", metavar="NPZ", help="with NAME_blurred and NAME_sharp, in 0 to 1"
    )
    options = parser.parse_args()
    return not min(parts[name](options.seed) for name in options.parts)


if __name__ == "__main__":
    sys.exit(main())
