"""Draw the README's pictures into docs/images/, by running the commands on generated files.

Needs the extras `image` and `plot`. Usage: python examples/pictures.py [FOLDER]
"""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from fastgrid import Defocus

COMMANDS = [
    "sites island.npy --radius 18 --count 5 --plot sites.png",
    "cover towns.csv --radius 12km --count 5 --existing clinics.csv --plot cover.png",
    "restore defocused.png sharp.png --plot restore.png",
    "route caves.png --from 4,4 --to 80,140 --diagonal --plot route.png",
]


def hills(rng, shape, width):
    """Return smooth noise of unit variance, with features about `width` cells across."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1]))
    noise = np.fft.ifft2(np.fft.fft2(rng.normal(size=shape)) * np.exp(-((frequency * width) ** 2)))
    return noise.real / noise.real.std()


def island(rng):
    """Return people per cell, gathered in towns, with NaN for the sea."""
    shape = (200, 320)
    people = np.exp(hills(rng, shape, 35) + rng.normal(size=shape))
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    return np.where(np.hypot(y, x) + 0.1 * hills(rng, shape, 45) < 0.8, people, np.nan)


def card():
    """Return a test card with shrinking text and bars."""
    image = Image.new("L", (400, 260), 225)
    draw = ImageDraw.Draw(image)
    draw.text((20, 8), "fastgrid", 30, ImageFont.load_default(64))
    for top, size in [(92, 26), (130, 20), (160, 15)]:
        draw.text((20, top), "Which picture gave this blur?", 30, ImageFont.load_default(size))
    left = 20
    for width in range(19, 1, -1):
        draw.rectangle((left, 198, left + width - 1, 242), 70)
        left += 2 * width - 1
    return image


def defocused(image, rng):
    """Return a picture as a lens out of focus and a noisy sensor would give it."""
    light = ndimage.convolve(np.asarray(image, float), Defocus(6).kernel())
    return Image.fromarray(rng.normal(light, 0.7).round().astype(np.uint8))


def caves(rng):
    """Return a map of chambers, in white, between thin walls of rock."""
    shape = (90, 150)
    return Image.fromarray((abs(hills(rng, shape, 16)) > 0.3) & (rng.random(shape) > 0.02))


def main(target):
    target.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "island.npy", island(np.random.default_rng(1)))
        for table in Path(__file__).parent.glob("*.csv"):
            shutil.copy(table, folder)
        defocused(card(), np.random.default_rng(3)).save(folder / "defocused.png")
        caves(np.random.default_rng(2)).save(folder / "caves.png")
        for command in COMMANDS:
            print("$ fastgrid", command, flush=True)
            arguments = [sys.executable, "-m", "fastgrid", *shlex.split(command)]
            subprocess.run(arguments, cwd=folder, check=True)
            plot = arguments[-1]
            picture = Image.open(folder / plot).convert("RGB")
            # A palette keeps the repository small.
            picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(target / plot, optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs" / "images")
