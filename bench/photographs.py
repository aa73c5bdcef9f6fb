"""Pictures as a camera would blur them, and the scores of their restorations."""

import io
import itertools
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage, signal
from skimage import color, data

from fastgrid._imaging.psf import Defocus, Gaussian, Motion, spread_points

# The constants of `restore` and `find_blur` were chosen on these; all others are held out.
TUNING = (
    "camera",
    "cell",
    "astronaut",
    "chelsea",
    "clock",
    "coins",
    "grass",
    "page",
    "retina",
    "rocket",
)
HELD_OUT = ("text", "brick", "moon", "gravel", "coffee", "immunohistochemistry")


class Case(NamedTuple):
    sharp: np.ndarray
    blurred: np.ndarray
    kernel: np.ndarray


@cache
def load_colours(name):
    """The red, green and blue planes of a picture of `skimage.data`."""
    return np.moveaxis(getattr(data, name)(), 2, 0).astype(np.float64)


@cache
def load(name):
    """A picture of `skimage.data`, in whole grey levels."""
    picture = getattr(data, name)()
    grey = np.round(255 * color.rgb2gray(picture)) if picture.ndim == 3 else picture
    return np.asarray(grey, np.float64)


def shake(rng, size=None):
    """The curved path of an unsteady hand, so many pixels across; by default 7 to 20."""
    path = ndimage.gaussian_filter1d(rng.normal(size=(2, 1000)), 60).cumsum(axis=1)
    path -= path.mean(axis=1, keepdims=True)
    path *= (size or rng.uniform(7, 20)) / np.ptp(path, axis=1).max()
    reach = int(abs(path).max()) + 1
    return spread_points(path + reach, [2 * reach + 1] * 2)


# Each makes a kernel of a random size.
BLURS = {
    "disc": lambda rng: Defocus(rng.uniform(2, 8)).kernel(),
    "Gaussian": lambda rng: Gaussian(rng.uniform(1, 3)).kernel(),
    "motion": lambda rng: Motion(rng.uniform(7, 25), rng.uniform(0, 180)).kernel(),
    "shake": shake,
}


def photograph(scene, kernel, noise, rng, white=255):
    """The sharp and the blurred picture. The frame lies inside the scene, so light comes in."""
    blurred = signal.fftconvolve(scene, kernel, "valid")
    top, left = ((side - 1) // 2 for side in kernel.shape)
    rows, cols = blurred.shape
    sharp = scene[top : top + rows, left : left + cols]
    return sharp, np.round(blurred + rng.normal(0, noise, blurred.shape)).clip(0, white)


def as_jpeg(picture, quality):
    file = io.BytesIO()
    Image.fromarray(picture.astype(np.uint8)).save(file, "JPEG", quality=int(quality))
    return np.asarray(Image.open(file), np.float64)


def case(name, kind, seed, gain=1):
    """A photograph of a named picture, under a named kind of blur. `gain` brightens the scene."""
    rng = np.random.default_rng([seed, *f"{name} {kind}".encode()])
    kernel = BLURS[kind](rng)
    scene = gain * load(name)[:700, :700]
    sharp, blurred = photograph(scene, kernel, rng.uniform(0.5, 3), rng)
    return Case(sharp, blurred, kernel)


def printed_page(rng, side=480):
    """Lines of random letters, of 9 to 30 pixels."""
    page = Image.new("L", (side, side), 235)
    size = int(rng.integers(9, 30))
    line_spacing = int(size * rng.uniform(1.2, 1.8))
    for top in range(0, side, line_spacing):
        line = "".join(rng.choice(list("etaoinshrdlucmfwyp   "), 110))
        ImageDraw.Draw(page).text((5, top), line, fill=25, font=ImageFont.load_default(size))
    return np.asarray(page, np.float64)


def aligned_psnr(estimate, sharp, border=15):
    """Levin's score: without a border, and at the best shift in quarters of a pixel."""
    inner = sharp[border:-border, border:-border]
    # The squared error at each whole shift, but for a term that is the same for all.
    energies = signal.fftconvolve(estimate**2, np.ones_like(inner), "valid")
    errors = energies - 2 * signal.fftconvolve(estimate, inner[::-1, ::-1], "valid")
    corner = np.unravel_index(errors.argmin(), errors.shape)
    rows, cols = inner.shape
    scores = []
    for fraction in itertools.product(np.arange(-3, 4) / 4, repeat=2):
        moved = ndimage.shift(estimate, -np.add(corner, fraction), order=1, mode="nearest")
        scores.append(psnr(moved[:rows, :cols], inner))
    return max(scores)


def psnr(estimate, sharp):
    return float(10 * np.log10(255**2 / np.mean((estimate - sharp) ** 2)))
