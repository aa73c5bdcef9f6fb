"""Fit the weights of `restore`'s networks, a round at a time, on the tuning pictures alone.

    pip install -e . --group train
    python bench/train.py  # about half an hour; it rewrites the imported package's weights.npz

Each network learns from what `restore` itself hands it, once the earlier ones are in place.
"""

import itertools
from pathlib import Path

import numpy as np
import torch
from photographs import BLURS, TUNING, Case, as_jpeg, load, photograph
from pytorch_optimizer import SOAP
from scipy import ndimage

from fastgrid._imaging.diamond import kernel_of
from fastgrid._imaging.restore import denoise, solve
from fastgrid._imaging.restore.canvas import Canvas
from fastgrid._imaging.restore.picture import prepare

CASES = 800  # for each round
SIDE = 384  # of a case's scene, at most
HIDDEN_CHANNELS = (16, 16)
STEPS = 25_000
BATCH = 16  # patches in a step
PATCH = 40  # pixels along a patch's side
HALO = sum(denoise.DILATIONS)  # how far a network sees
WORKERS = 2


def random_scene(rng):
    """Part of a tuning picture: turned, and at times mirrored, resized, paler or at a slant."""
    scene = np.rot90(load(rng.choice(TUNING)), rng.integers(4))
    scene = scene[:: rng.choice([1, -1])]
    least_zoom = max(0.4, 190 / min(scene.shape))
    zoom = rng.choice([1, rng.uniform(least_zoom, 1.5)])
    if zoom < 1:
        scene = ndimage.gaussian_filter(scene, 0.4)  # against aliasing
    scene = ndimage.zoom(scene, zoom)
    top, left = rng.integers(np.maximum(np.subtract(scene.shape, SIDE), 1))
    scene = scene[top : top + SIDE, left : left + SIDE]
    contrast = rng.choice([1, rng.uniform(0.2, 1)])
    scene = 128 + (scene - 128) * contrast
    if rng.random() < 0.25:
        scene = ndimage.rotate(scene, rng.uniform(0, 90), reshape=False, mode="reflect")
    return scene


def random_case(rng):
    """A photograph of a random scene. A few have more than 8 bits, and a few are JPEGs."""
    scene = random_scene(rng)

    def diamond(rng):
        return kernel_of(scene.shape, rng.integers(1, 13))

    make_kernel = rng.choice([*BLURS.values(), diamond])
    kernel = make_kernel(rng)
    lot = rng.random()
    gain = rng.uniform(2, 30) if lot < 0.08 else 1
    sharp, blurred = photograph(gain * scene, kernel, rng.uniform(0, 3.5), rng, 255 * gain)
    if lot > 0.9:
        blurred = as_jpeg(blurred, rng.integers(50, 96))
    return Case(sharp, blurred, kernel)


def example(networks, case):
    """What the round after these networks is given, and the correction that it should make.

    They are stacked on the last axis, with the correction last, and have a halo around the frame.
    """
    picture = prepare(case.blurred, case.kernel)
    canvas = Canvas(picture, case.kernel, WORKERS)
    rounds = solve.rounds(canvas)
    for weights in networks:
        estimates, deviation = next(rounds)
        denoise.correct(estimates, deviation, weights, canvas.seen, WORKERS)
    estimates, deviation = next(rounds)

    # The frame lies a kernel's reach inside the part of the scene that is seen.
    top, left = (side // 2 for side in case.kernel.shape)
    rows, cols = (side + 2 * HALO for side in case.sharp.shape)
    window = np.s_[top : top + rows, left : left + cols]
    first, *others = (np.pad(each[canvas.seen], HALO, "edge")[window] for each in estimates)
    truth = (np.pad(case.sharp, HALO) - picture.offset) / picture.scale
    differences = [plane - first for plane in (*others, truth)]
    return np.stack([first, *differences], axis=-1, dtype=np.float32) / np.float32(deviation)


def centred(layers):
    """Make the first input's filters sum to zero, so that a picture's offset changes nothing."""
    on_first, on_others = layers[0][:, :1], layers[0][:, 1:]
    on_first = (on_first - on_first.mean((2, 3), keepdim=True)) / 2
    return [torch.cat([on_first, on_others], dim=1), *layers[1:]]


def predict(layers, values):
    """The network of network.pyx."""
    for k, (layer, dilation) in enumerate(zip(centred(layers), denoise.DILATIONS, strict=True)):
        if k > 0:
            values = values / (1 + values * values)
        values = torch.conv2d(values, layer, dilation=dilation)
    return values


def random_layers(inputs, rng):
    layers = []
    for fan_in, fan_out in itertools.pairwise([inputs, *HIDDEN_CHANNELS, 1]):
        weights = rng.normal(0, 0.2 / fan_in**0.5, (fan_out, fan_in, 3, 3))
        layers.append(torch.tensor(weights, dtype=torch.float32, requires_grad=True))
    return layers


def random_patch(example, rng):
    """Corners are drawn from beyond the border and moved inside, so the border gets its share."""
    last = np.subtract(example.shape[:2], PATCH)
    top, left = rng.integers(-PATCH // 2, last + PATCH // 2).clip(0, last)
    return example[top : top + PATCH, left : left + PATCH]


def fit(examples, rng):
    """Fit one network. Each case weighs the inverse of its error, as in a mean of decibels."""
    layers = random_layers(examples[0].shape[-1] - 1, rng)
    errors = torch.tensor([np.mean(each[HALO:-HALO, HALO:-HALO, -1] ** 2) for each in examples])
    optimizer = SOAP(layers, betas=(0.93, 0.98), weight_decay=0, precondition_frequency=20)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 6e-3, STEPS, pct_start=0.1, cycle_momentum=False
    )
    for _ in range(STEPS):
        chosen = rng.integers(len(examples), size=BATCH)
        patches = [random_patch(examples[index], rng) for index in chosen]
        batch = torch.from_numpy(np.stack(patches)).permute(0, 3, 1, 2)
        misfit = predict(layers, batch[:, :-1]) - batch[:, -1:, HALO:-HALO, HALO:-HALO]
        loss = (misfit.square().mean((1, 2, 3)) / errors[chosen]).mean()
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(layers, 0.5)
        optimizer.step()
        schedule.step()
    # network.pyx takes weights by input, row, column and output.
    return [layer.detach().permute(1, 2, 3, 0).contiguous().numpy() for layer in centred(layers)]


def main():
    rng = np.random.default_rng(0)
    networks = []
    for _ in solve.ROUNDS:
        examples = [example(networks, random_case(rng)) for _ in range(CASES)]
        networks.append(fit(examples, rng))
    named = {}
    for round_number, network in enumerate(networks):
        for layer, weights in enumerate(network):
            named[f"{round_number}.{layer}"] = weights
    np.savez(Path(denoise.__file__).with_name("weights.npz"), **named)


if __name__ == "__main__":
    main()
