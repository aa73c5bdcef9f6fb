"""Measure how well `restore` and `find_blur` do, in dB of PSNR, against their targets.

    python bench/quality.py              # everything, in about 20 minutes
    python bench/quality.py found flaws  # some parts

Each part prints its figures, and returns whether they meet its target. The part `levin` needs
--levin FILE. The exit status is 1 if a target is missed.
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
    """Print some figures, and return whether their mean and the worst reach the targets."""
    is_met = np.mean(figures).round(2) >= mean and np.min(figures) >= worst
    line = f"{name}: mean {np.mean(figures):+.2f}, worst {np.min(figures):+.2f} of {len(figures)}"
    if not is_met:
        line += f"; MISSED (targets {mean:+g} and {worst:+g})"
    print(line, flush=True)
    return is_met


def cases(seed, kinds=BLURS):
    return [case(name, kind, seed) for name in HELD_OUT for kind in kinds]


def restored_psnr(blurred, psf, sharp):
    return psnr(fastgrid.restore(blurred, psf=psf), sharp)


def known(seed):
    """The gain over the best of the peers, each tuned on the true picture."""
    gains = []
    for sharp, blurred, kernel in cases(seed):
        best_peer = max(tuned_psnr(peer, blurred, kernel, sharp) for peer in PEERS.values())
        gains.append(restored_psnr(blurred, kernel, sharp) - best_peer)
    for k, kind in enumerate(BLURS):
        report(f"  {kind}", gains[k :: len(BLURS)])
    return report("known blur, over the best peer", gains, mean=3, worst=-0.3)


def found(seed):
    """How often a disc or a motion that is found does nearly as well as the true one."""
    losses = []
    for offset in range(3):
        for sharp, blurred, kernel in cases(seed + offset, ["disc", "motion"]):
            blur = fastgrid.find_blur(blurred)
            blind = restored_psnr(blurred, blur, sharp) if blur else psnr(blurred, sharp)
            losses.append(restored_psnr(blurred, kernel, sharp) - blind)
    is_near = np.less(losses, 0.5)
    print(f"found blur within 0.5 dB: {is_near.sum()} of {is_near.size}")
    return is_near.mean() >= 0.9


def flaws(seed):
    """JPEG's errors, clipped highlights, and stuck and missing pixels."""
    rng = np.random.default_rng(seed)
    jpeg, stuck, missing = [], [], []
    qualities = itertools.cycle([50, 75, 90])
    for sharp, blurred, kernel in cases(seed):
        compressed = as_jpeg(blurred, next(qualities))
        jpeg.append(restored_psnr(compressed, kernel, sharp) - psnr(compressed, sharp))

        clean = restored_psnr(blurred, kernel, sharp)
        spotted = blurred.copy()
        spotted.flat[rng.integers(blurred.size, size=10)] = [0, 255] * 5
        stuck.append(restored_psnr(spotted, kernel, sharp) - clean)
        holed = np.where(rng.random(blurred.shape) < 0.02, np.nan, blurred)
        missing.append(restored_psnr(holed, kernel, sharp) - clean)
    clipped = [clipped_gain(name, kind, seed) for name in HELD_OUT for kind in BLURS]
    verdicts = [
        report("JPEG, over the input", jpeg, worst=1),
        report("clipped, over the input", clipped, worst=1),
        report("stuck, over the clean result", stuck, worst=-1),
        report("missing, over the clean result", missing, worst=-0.5),
    ]
    return all(verdicts)


def clipped_gain(name, kind, seed):
    """The gain on a scene so bright that 7% of it is beyond white."""
    sharp, blurred, kernel = case(name, kind, seed, gain=255 / np.quantile(load(name), 0.93))
    shown = sharp.clip(0, 255)
    restored = fastgrid.restore(blurred, psf=kernel).clip(0, 255)
    return psnr(restored, shown) - psnr(blurred, shown)


def diamond(seed):
    """The gain on `blur`'s own output, over a tuned Wiener filter. Its cases ignore the seed."""
    distances = range(1, 8)
    noises = 0, 0.5, 1, 2, 3
    gains = []
    for name, distance, noise in itertools.product(DIAMOND_PICTURES, distances, noises):
        sharp = load(name)
        grain = np.random.default_rng(distance).normal(0, noise, sharp.shape)
        blurred = np.round(fastgrid.blur(sharp, distance) + grain).clip(0, 255)
        peer = tuned_psnr(wiener, blurred, kernel_of(sharp.shape, distance), sharp)
        gains.append(psnr(fastgrid.restore(blurred, distance), sharp) - peer)
    return report("the diamond, over Wiener", gains, mean=1.86, worst=-0.3)


def main():
    seeded = {part.__name__: part for part in (known, found, flaws, diamond, *safety.PARTS)}
    names = [*seeded, "levin"]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--levin", metavar="NPZ", help="with NAME_blurred and NAME_sharp, in 0 to 1"
    )
    options = parser.parse_args()
    verdicts = [
        safety.levin(options.levin) if name == "levin" else seeded[name](options.seed)
        for name in options.parts
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
