"""The parts of quality.py on camera shake, and on doing no harm."""

import itertools

import numpy as np
from photographs import (
    BLURS,
    HELD_OUT,
    aligned_psnr,
    as_jpeg,
    load,
    photograph,
    printed_page,
    psnr,
    shake,
)
from scipy import ndimage, signal
from skimage import data, restoration

import fastgrid

SHAKE_SIZES = 8  # for each picture


def verdict(is_met, figures):
    print(figures if is_met else f"{figures}; MISSED", flush=True)
    return is_met


def restored_or_none(blurred, **options):
    """None if the blur is refused, or none is found."""
    try:
        return fastgrid.restore(blurred, **options)
    except ValueError as error:
        assert "contradicts" in str(error) or "no blur found" in str(error), error
        return None


def levin(path):
    """Real shake, from Levin, Weiss, Durand and Freeman (2009). Every second case was tuned on."""
    if not path:
        return verdict(True, "Levin's pictures: skipped")
    stored = np.load(path)
    scores, gains = [], []
    for name in sorted({key.rpartition("_")[0] for key in stored}):
        blurred = 255 * stored[f"{name}_blurred"].astype(float)
        sharp = 255 * stored[f"{name}_sharp"].astype(float)
        scores.append(aligned_psnr(fastgrid.restore(blurred), sharp))
        gains.append(scores[-1] - aligned_psnr(blurred, sharp))
    # In a table of the cases with four to a row, those held out lie as on a chessboard.
    held_out = [score for k, score in enumerate(scores) if (k + k // 4) % 2]
    return verdict(
        np.mean(scores) >= 33 and min(gains) > 0,
        f"Levin's pictures: mean {np.mean(scores):.2f}, {np.mean(held_out):.2f} on those held out; "
        f"least gain {min(gains):+.2f}",
    )


def shaken(seed):
    """Shakes of 7 to 75 pixels, or a sixth of the picture, unaided. Every second is a JPEG."""
    losses, gains = [], []
    for name, number in itertools.product(HELD_OUT, range(SHAKE_SIZES)):
        rng = np.random.default_rng([seed, number, *name.encode()])
        scene = load(name)
        largest = min(75, min(scene.shape) / 6)
        kernel = shake(rng, np.geomspace(7, largest, SHAKE_SIZES)[number])
        sharp, blurred = photograph(scene, kernel, rng.uniform(0.5, 3), rng)
        if number % 2:
            blurred = as_jpeg(blurred, rng.integers(75, 96))
        blind = restored_or_none(blurred)
        if blind is not None:
            score = aligned_psnr(blind, sharp)
            losses.append(aligned_psnr(fastgrid.restore(blurred, psf=kernel), sharp) - score)
            gains.append(score - aligned_psnr(blurred, sharp))
    count = SHAKE_SIZES * len(HELD_OUT)
    near = np.sum(np.less(losses, 2))
    worse = np.sum(np.less(gains, 0))
    return verdict(
        near >= 0.8 * count and not worse,
        f"generated shake, {count} cases: {near} within 2 dB of the known kernel, "
        f"{count - len(gains)} refused, {worse} worse than the input; "
        f"gains have median {np.median(gains):+.1f}, least {min(gains):+.1f}",
    )


def sharp(seed):
    """No blur should be found in a sharp photograph, a chart or a page."""
    rng = np.random.default_rng(seed)
    rows, cols = np.indices((400, 400))
    pictures = {name: load(name) for name in (*HELD_OUT, "hubble_deep_field", "colorwheel")} | {
        "checkerboard": data.checkerboard(),
        "phantom": np.round(255 * data.shepp_logan_phantom()),
        "horse": 255 * data.horse(),
        "blocks": np.kron(rng.integers(256, size=(50, 50)), np.ones((8, 8))),
        "bars": 200 * ((rows + cols) // 12 % 2),
        "star chart": 200 * (np.sin(36 * np.arctan2(rows - 200.3, cols - 200.6)) > 0),
        **{f"page {number}": printed_page(rng) for number in range(3)},
    }
    pictures |= {f"{name} as JPEG": as_jpeg(each, 85) for name, each in pictures.items()}
    false = [name for name, picture in pictures.items() if fastgrid.find_blur(picture)]
    return verdict(
        not false, f"blur found on {len(false)} of {len(pictures)} sharp pictures {false}"
    )


def wrong(seed):
    """Restore each photograph with its true blur and with others, and count the refusals."""
    rng = np.random.default_rng(seed)
    scenes = [load(name)[:450, :450] for name in HELD_OUT]
    scenes += [printed_page(rng), rng.uniform(0, 255, (400, 400))]
    no_blur = np.ones((1, 1))
    harmful, true = [], []  # whether each blur of that kind was refused
    for scene in scenes:
        kernels = [make(rng) for make in 2 * list(BLURS.values())]
        for actual in (*kernels, no_blur):
            sharp, blurred = photograph(scene, actual, rng.uniform(0.5, 3), rng)
            if rng.random() < 0.25:
                blurred = as_jpeg(blurred, rng.integers(60, 96))
            if actual is not no_blur:
                true.append(restored_or_none(blurred, psf=actual) is None)
            others = [kernels[k] for k in rng.permutation(len(kernels))[:3]]
            for given in (*others, actual[::-1, ::-1]):
                is_true = given.shape == actual.shape and np.allclose(given, actual)
                if not is_true and does_harm(given, blurred, sharp):
                    harmful.append(restored_or_none(blurred, psf=given) is None)
    return verdict(
        np.mean(harmful) >= 0.95 and not any(true),
        f"refused: {sum(harmful)} of {len(harmful)} harmful blurs, {sum(true)} of {len(true)} true",
    )


def does_harm(kernel, blurred, sharp):
    """Whether restoring would lose over 1 dB. Stating a tiny noise turns the check off."""
    forced = fastgrid.restore(blurred, psf=kernel, noise=1e-9)
    return psnr(forced, sharp) < psnr(blurred, sharp) - 1


def stars(seed):
    """A grid of faint stars, at 5 to 30 times the noise, with bright ones between them."""
    rng = np.random.default_rng(seed)
    faint = tuple(np.mgrid[30:390:40, 30:390:40].reshape(2, -1))

    def faint_peaks(picture):
        return ndimage.maximum_filter(picture, 3)[faint]

    ratios, lowest = [], []
    for kind, sky, is_photons in itertools.product(BLURS, (20, 100, 2000), (False, True)):
        kernel = BLURS[kind](rng)
        noise = sky**0.5
        scene = np.zeros((420, 420))
        scene[faint] = rng.uniform(5, 30, 81) * noise
        scene[50:400:120, 50:400:160] = 10 ** rng.uniform(2, 4, (3, 3)) * noise
        light = signal.fftconvolve(scene / kernel.max(), kernel, "same").clip(0) + sky
        blurred = rng.poisson(light).astype(float) if is_photons else rng.normal(light, noise)
        ours = faint_peaks(fastgrid.restore(blurred, psf=kernel))
        peer = faint_peaks(restoration.richardson_lucy(blurred, kernel, 20, clip=False))
        ratios.append(np.median(ours) / np.median(peer))
        lowest.append(np.min(ours / faint_peaks(blurred)))
    return verdict(
        min(ratios) >= 1 and min(lowest) >= 1,
        f"{len(ratios)} star fields: the least peak is {min(lowest):.2f} of the input's; median "
        f"peaks are {min(ratios):.2f} to {max(ratios):.2f} of Richardson–Lucy's",
    )


PARTS = shaken, sharp, wrong, stars
