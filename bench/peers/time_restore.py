"""`restore` and `find_blur`. `quality.py` measures how good their answers are."""

from functools import partial

import numpy as np
import pytest
from optional import Optional
from points import sweep

from fastgrid import Defocus, find_blur, restore

photographs = Optional("photographs")


def picture(shape, kernel, rng):
    """The sharp and the blurred picture, of this shape."""
    rows, cols = np.add(shape, kernel.shape) - 1
    scene = np.pad(photographs.load("coffee"), [(0, rows), (0, cols)], "symmetric")[:rows, :cols]
    sharp, blurred = photographs.photograph(scene, kernel, 1.5, rng)
    return sharp, blurred.astype(np.uint8)


def standard(rng):
    kernel = Defocus(4.5).kernel()
    return {"restore, 512×512": partial(restore, picture((512, 512), kernel, rng)[1], psf=kernel)}


@sweep(lambda kind: kind == "disc", kind=["disc", "Gaussian", "motion", "shake"])
def time_restore(race, rng, kind):
    kernel = photographs.BLURS[kind](rng)
    sharp, blurred = picture((512, 512), kernel, rng)
    race(
        "restore, 512×512",
        partial(restore, blurred, psf=kernel),
        {"DIPlib's FISTA": partial(photographs.fista, blurred, kernel)},
        lambda ours, theirs: photographs.psnr(ours, sharp) > photographs.psnr(theirs, sharp),
        at_least=3,
    )


@sweep(lambda shape: shape == (512, 512), shape=[(512, 512), (1500, 2000), (4000, 6000)])
def time_find_blur(race, rng, shape):
    ours = partial(find_blur, picture(shape, Defocus(5.3).kernel(), rng)[1])
    race("find_blur", ours, standard(rng), lambda blur, _: abs(blur.radius - 5.3) < 0.2, at_most=10)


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
