"""`fastgrid restore`: sharpen a blurred, noisy picture."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fastgrid._imaging.restore import tiles
from fastgrid._imaging.restore.psf import Blur
from fastgrid._io import formats, pictures
from fastgrid._io.dataset import Array, Dataset
from fastgrid._io.errors import naming
from fastgrid.cli._options import check_outputs, real_number, whole_number
from fastgrid.cli._pictures import add_files, filter_file
from fastgrid.cli._progress import Progress
from fastgrid.imaging import Defocus, Gaussian, Motion, restore


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    psf = args.blur
    found: list[Blur] = []
    if args.psf:
        check_outputs([args.psf], [args.output], args.plot)
        with naming(args.psf):
            spread = pictures.as_picture(formats.read(args.psf, formats.PICTURES))
        psf = np.mean(np.asarray(spread.bands), axis=0)

    def sharpen(picture: Dataset, progress: Progress) -> Array:
        planes = given = np.asarray(picture.bands)
        if picture.alphas:  # What is hidden says nothing of the scene.
            hidden = np.repeat(
                np.asarray(picture.alphas) == 0, len(planes) // picture.pages, axis=0
            )
            planes = np.ma.array(planes, mask=hidden & ~hidden.all(axis=(1, 2), keepdims=True))

        def hear(news: float | Blur) -> None:
            if isinstance(news, Blur):
                found.append(news)
            progress.stage = f"restoring, {0 if isinstance(news, Blur) else news:.0%}"

        progress.stage = (
            "finding the blur" if psf is None and args.distance is None else "restoring"
        )
        token = tiles.observer.set(hear)
        try:
            sharp = restore(planes, args.distance, psf=psf, noise=args.noise, channel_axis=0)
        finally:
            tiles.observer.reset(token)
        if picture.alphas:
            np.copyto(sharp, given, where=hidden)
        return sharp

    filter_file(args.input, args.output, args.plot, sharpen)
    for blur in found:
        is_disc = isinstance(blur, Defocus)
        values = ",".join(f"{value:g}" for value in vars(blur).values())
        print(f"found {blur}; to give it, use --{'defocus' if is_disc else 'motion'} {values}")


def _blur_of(kind: Callable[..., Blur], example: str) -> Callable[[str], Blur]:
    def parse(text: str) -> Blur:
        try:
            return kind(*map(float, text.split(",")))
        except (TypeError, ValueError):
            raise argparse.ArgumentTypeError(f"expected, say, {example}, not {text!r}") from None

    return parse


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastgrid restore",
        description="Sharpen a blurred picture. With no blur given, it finds a defocus or a "
        "straight motion, and prints it. Sizes are in pixels.",
        epilog="example: fastgrid restore blurred.jpg sharp.png",
    )
    add_files(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    for option, kind, metavar, example, text in [
        ("--defocus", Defocus, "R", "4.5", "a disc of this radius"),
        ("--gaussian", Gaussian, "S", "1.5", "a Gaussian of this deviation"),
        ("--motion", Motion, "LENGTH,ANGLE", "12,30", "a line, at degrees anticlockwise from x"),
    ]:
        add(option, dest="blur", type=_blur_of(kind, example), metavar=metavar, help=text)
    add("--psf", type=Path, metavar="FILE", help="a picture or a table of how a point spreads")
    add("--distance", type=whole_number, metavar="D", help="the diamond of `fastgrid blur`")
    parser.add_argument(
        "--noise",
        type=real_number,
        metavar="SIGMA",
        help="the least noise, in the picture's units; above 0, the blur is taken on trust",
    )
    parser.add_argument("--plot", type=Path, metavar="PNG", help="draw before and after")
    return parser
