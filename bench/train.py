"""Fit the weights of `restore`'s networks, a round at a time, on the tuning pictures alone.

    pip install -e . --group train
    python bench/train.py  # about half an hour; it rewrites the imported package's weights.npz

Each network learns from what `restore` itself hands it, once the earlier ones are in place.
"""

import itertools
from pathlib import Path

import numpy as np
import torch
from photographs import BLURS, TUNING, as_jpeg, load, photograph
from pytorch_optimizer import SOAP
from scipy import ndimage

from fastgrid._imaging.diamond import kernel_of
from fastgrid._imaging.restore import denoise, solve
from fastgrid._imaging.restore.canvas import Canvas
from fastgrid._imaging.restore.picture import prepare

CASES, SIDE = 800, 384
CHANNELS = (16, 16)
STEPS, BATCH, PATCH = 25_000, 16, 40
HALO = sum(denoise.DILATIONS)


def random_case(rng):
    """The sharp picture, the blurred one and the kernel; at times wider, cleaner or a JPEG."""
    scene = np.rot90(load(rng.choice(TUNING)), rng.integers(4))[:: rng.choice([1, -1])]
    zoom = rng.choice([1, rng.uniform(max(0.4, 190 / min(scene.shape)), 1.5)])
    scene = ndimage.zoom(ndimage.gaussian_filter(scene, 0.4 * (zoom < 1)), zoom)
    top, left = rng.integers(np.maximum(np.subtract(scene.shape, SIDE), 1))
    scene = 128 + (scene[top:, left:][:SIDE, :SIDE] - 128) * rng.choice([1, rng.uniform(0.2, 1)])
    if rng.random() < 0.25:
        scene = ndimage.rotate(scene, rng.uniform(0, 90), reshape=False, mode="reflect")
    kinds = [*BLURS.values(), lambda rng: kernel_of(scene.shape, rng.integers(1, 13))]
    kernel, flaw = rng.choice(kinds)(rng), rng.random()
    gain = rng.uniform(2, 30) if flaw < 0.08 else 1
    sharp, blurred = photograph(gain * scene, kernel, rng.uniform(0, 3.5), rng, 255 * gain)
    if flaw > 0.9:
        blurred = as_jpeg(blurred, rng.integers(50, 96))
    return sharp, blurred, kernel


def example(networks, sharp, blurred, kernel):
    """The inputs of the round after these networks, and then the correction that it should make."""
    picture = prepare(blurred, kernel)
    canvas = Canvas(picture, kernel, 2)
    rounds = solve.rounds(canvas)
    for layers in networks:
        denoise.correct(*next(rounds), layers, canvas.seen, 2)
    estimates, deviation = next(rounds)

    # The frame lies a kernel's reach inside the window, and the halo goes on beyond it.
    sides = zip(kernel.shape, sharp.shape, strict=True)
    frame = tuple(slice(width // 2, width // 2 + side + 2 * HALO) for width, side in sides)
    first, *others = (np.pad(each[canvas.seen], HALO, "edge")[frame] for each in estimates)
    truth = (np.pad(sharp, HALO) - picture.offset) / picture.scale
    planes = [first, *(each - first for each in (*others, truth))]
    return np.stack(planes, axis=-1, dtype=np.float32) / np.float32(deviation)


def centred(layers):
    """The first input's filters sum to zero, so that a picture's offset changes nothing."""
    base = layers[0][:, :1]
    first = torch.cat([(base - base.mean((2, 3), keepdim=True)) / 2, layers[0][:, 1:]], dim=1)
    return [first, *layers[1:]]


def predict(layers, values):
    for k, (layer, dilation) in enumerate(zip(centred(layers), denoise.DILATIONS, strict=True)):
        values = torch.conv2d(
            values / (1 + values * values) if k else values, layer, dilation=dilation
        )
    return values


def fit(examples, rng):
    """Each case weighs the inverse of its error, as it does in a mean of decibels."""
    sizes = [examples[0].shape[-1] - 1, *CHANNELS, 1]
    layers = [
        torch.tensor(
            rng.normal(0, 0.2 / a**0.5, (b, a, 3, 3)), dtype=torch.float32, requires_grad=True
        )
        for a, b in itertools.pairwise(sizes)
    ]
    errors = torch.tensor([np.mean(each[HALO:-HALO, HALO:-HALO, -1] ** 2) for each in examples])
    optimizer = SOAP(layers, betas=(0.93, 0.98), weight_decay=0, precondition_frequency=20)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 6e-3, STEPS, pct_start=0.1, cycle_momentum=False
    )
    for _ in range(STEPS):
        chosen, patches = rng.integers(len(examples), size=BATCH), []
        for index in chosen:
            last = np.subtract(examples[index].shape[:2], PATCH)
            top, left = rng.integers(-PATCH // 2, last + PATCH // 2).clip(0, last)  # the border too
            patches.append(examples[index][top : top + PATCH, left : left + PATCH])
        batch = torch.from_numpy(np.stack(patches)).permute(0, 3, 1, 2)
        misfit = predict(layers, batch[:, :-1]) - batch[:, -1:, HALO:-HALO, HALO:-HALO]
        optimizer.zero_grad()
        (misfit.square().mean((1, 2, 3)) / errors[chosen]).mean().backward()
        torch.nn.utils.clip_grad_norm_(layers, 0.5)
        optimizer.step()
        schedule.step()
    return [layer.detach().permute(1, 2, 3, 0).contiguous().numpy() for layer in centred(layers)]


def main():
    rng, networks = np.random.default_rng(0), []
    for _ in solve.ROUNDS:
        examples = [example(networks, *random_case(rng)) for _ in range(CASES)]
        networks.append(fit(examples, rng))
    weights = {
        f"{number}.{k}": layer
        for number, layers in enumerate(networks)
        for k, layer in enumerate(layers)
    }
    np.savez(Path(denoise.__file__).with_name("weights.npz"), **weights)


if __name__ == "__main__":
    main()
