"""`restore` and `find_blur`. `quality.py` measures how good their answers are."""

from functools import partial

import numpy as np
import pytest
from optional import Optional
from points import sweep
from scipy import signal

from fastgrid import Defocus, find_blur, restore

photographs = Optional("photographs")
deconvolvers = Optional("deconvolvers")


def picture(shape, kernel, rng, plane=None):
    """The sharp and the blurred picture, of this shape. By default it is grey."""
    if plane is None:
        plane = photographs.load("coffee")
    rows, cols = np.add(shape, kernel.shape) - 1
    scene = np.pad(plane, [(0, rows), (0, cols)], "symmetric")[:rows, :cols]
    sharp, blurred = photographs.photograph(scene, kernel, 1.5, rng)
    return sharp, blurred.astype(np.uint8)


def standard(rng):
    kernel = Defocus(4.5).kernel()
    return {"restore, 512×512": partial(restore, picture((512, 512), kernel, rng)[1], psf=kernel)}


@sweep(lambda kind: kind == "disc", kind=["disc", "Gaussian", "motion", "shake"])
def time_restore(race, rng, kind):
    kernel = photographs.BLURS[kind](rng)
    race_fista(race, "restore, 512×512", *picture((512, 512), kernel, rng), kernel)


SIZES = {
    "shape": [(300, 300), (640, 640), (1200, 1600), (2448, 3264)],
    "form": ["grey", "JPEG RGB"],
}


def photograph_in(form, shape, kernel, rng):
    if form == "grey":
        sharp, blurred = picture(shape, kernel, rng)
        return sharp[None], blurred[None]
    planes = [picture(shape, kernel, rng, plane) for plane in photographs.load_colours("coffee")]
    sharp, blurred = zip(*planes, strict=True)
    colours = photographs.as_jpeg(np.dstack(blurred), 90)
    return np.array(sharp), np.moveaxis(colours, 2, 0).astype(np.uint8)


def race_fista(race, group, sharp, blurred, kernel):
    planes = blurred.reshape(-1, *blurred.shape[-2:])
    race(
        group,
        partial(restore, planes, psf=kernel, channel_axis=0),
        {"DIPlib's FISTA": lambda: np.array([deconvolvers.fista(each, kernel) for each in planes])},
        lambda ours, theirs: photographs.psnr(ours, sharp) > photographs.psnr(theirs, sharp),
        at_least=3,
    )


@sweep(lambda shape, form: shape == (300, 300), **SIZES)
def time_sizes(race, rng, shape, form):
    kernel = photographs.BLURS["disc"](rng)
    group = "restore, 300×300 to 8 megapixels"
    race_fista(race, group, *photograph_in(form, shape, kernel, rng), kernel)


@sweep(lambda shape, form: shape == (640, 640), **SIZES)
def time_threads(race, rng, shape, form):
    kernel = photographs.BLURS["disc"](rng)
    call = partial(restore, photograph_in(form, shape, kernel, rng)[1], psf=kernel, channel_axis=0)
    peers = {"one thread": partial(call, workers=1)}
    race("restore, two threads", partial(call, workers=2), peers, np.array_equal, at_least=1.7)


@sweep(
    lambda shape, kind: shape == (512, 512),
    shape=[(512, 512), (1500, 2000), (4000, 6000)],
    kind=["disc", "shake"],
)
def time_find_blur(race, rng, shape, kind):
    kernel = Defocus(5.3).kernel() if kind == "disc" else photographs.shake(rng, 25)
    blurred = picture(shape, kernel, rng)[1]

    def agree(blur, _):
        """The found kernel correlates with the true one."""
        found = blur.kernel()
        likeness = signal.correlate(found, kernel).max()
        return likeness > 0.7 * np.linalg.norm(found) * np.linalg.norm(kernel)

    race("find_blur", partial(find_blur, blurred), standard(rng), agree, at_most=20)


@pytest.mark.full
def time_large(race, rng):
    kernel = Defocus(4.5).kernel()
    sharp, blurred = picture((4000, 6000), kernel, rng)
    race(
        "restore, 24 megapixels in colour, per value",
        partial(restore, np.stack([blurred] * 3), psf=kernel, channel_axis=0),
        standard(rng),
        lambda ours, _: photographs.psnr(ours[1], sharp) > photographs.psnr(blurred, sharp) + 1,
        at_most=1.5,
        scale=3 * blurred.size / 512**2,
    )
