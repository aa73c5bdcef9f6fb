"""`fastgrid restore`: sharpen a blurred, noisy picture."""

import argparse
import shlex
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fastgrid import Defocus, Gaussian, Motion, Shake, find_blur, restore
from fastgrid._imaging.find.check import NO_BLUR_FOUND
from fastgrid._imaging.restore.noise import shake_noise
from fastgrid._io import formats
from fastgrid._io.dataset import Array
from fastgrid._io.errors import FileError, check_suffix, naming
from fastgrid._io.picture import Picture
from fastgrid.cli._options import add_picture_files, check_outputs, note, real_number, whole_number
from fastgrid.cli._progress import Progress


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    inputs = [args.input, args.psf] if args.psf else [args.input]
    check_outputs(inputs, [args.output, args.save_psf], args.plot)
    if args.save_psf:
        check_suffix(args.save_psf, formats.KERNELS)
    psf = _read_psf(args.psf) if args.psf else args.blur
    found = None
    with Progress("reading") as progress, naming(args.input):
        picture = formats.read_picture(args.input)
        dtype = formats.output_type(args.output, picture)
        planes = _visible(picture)
        if psf is None and args.distance is None:
            progress.stage = "finding the blur"
            psf = found = find_blur(planes, channel_axis=0)
            if found is None:
                raise ValueError(NO_BLUR_FOUND)

        def show(share: float) -> None:
            progress.stage = f"restoring, {share:.0%}"

        show(0)
        sharp = restore(
            planes, args.distance, psf=psf, noise=args.noise, channel_axis=0, progress=show
        )
        if np.array_equal(sharp, planes):
            note("restore", "nothing changed: the picture is flat or tiny, or the blur is a point")
        if np.ma.is_masked(planes):  # Hidden pixels keep their colour.
            np.copyto(sharp, planes.data, where=np.ma.getmaskarray(planes))

        progress.stage = "writing"
        formats.write_picture(args.output, sharp, picture, dtype)
        if found and args.save_psf:
            formats.write_kernel(args.save_psf, found.kernel())
        if args.plot:
            from fastgrid.cli.plots import plot_restored

            plot_restored(args.plot, picture, sharp, found)
    if found:
        print(f"found {found}; {_how_to_give(found, args.save_psf, planes)}")


def _read_psf(path: Path) -> Array:
    picture = formats.read_picture(path)
    if picture.pages > 1:
        raise FileError(path, f"is a stack of {picture.pages} pages, and --psf takes one picture")
    kernel: Array = np.mean(np.asarray(picture.bands), axis=0)
    return kernel


def _visible(picture: Picture) -> Array:
    """The planes, with fully transparent pixels masked, since they say nothing of the scene."""
    planes = np.asarray(picture.bands)
    if not picture.alphas:
        return planes
    is_hidden = np.asarray(picture.alphas) == 0
    is_hidden[is_hidden.all(axis=(1, 2))] = False  # Such a page would have nothing left.
    return np.ma.array(planes, mask=np.repeat(is_hidden, picture.channels, axis=0))


def _how_to_give(blur: Defocus | Motion | Shake, saved: Path | None, planes: Array) -> str:
    if isinstance(blur, Defocus):
        return f"to give it, use --defocus {blur.radius:g}"
    if isinstance(blur, Motion):
        return f"to give it, use --motion {blur.length:g},{blur.angle:g}"
    if saved:
        return f"to give it, use --psf {shlex.quote(str(saved))} --noise {shake_noise(planes):g}"
    return "--save-psf FILE keeps it"


def _blur_of(kind: Callable[..., object], example: str) -> Callable[[str], object]:
    """The type of an option that gives a blur by its numbers, between commas."""

    def parse(text: str) -> object:
        try:
            return kind(*map(float, text.split(",")))
        except (TypeError, ValueError):
            raise argparse.ArgumentTypeError(f"expected, say, {example}, not {text!r}") from None

    return parse


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastgrid restore",
        description="Sharpen a blurred picture. With no blur given, it finds a defocus, a "
        "straight motion or camera shake, and prints it. Sizes are in pixels.",
        epilog="example: fastgrid restore blurred.jpg sharp.png",
    )
    add_picture_files(parser)
    # A blur is given in one way, or else it is found and may be saved.
    add = parser.add_mutually_exclusive_group().add_argument
    for option, kind, metavar, example, text in [
        ("--defocus", Defocus, "R", "4.5", "a disc of this radius"),
        ("--gaussian", Gaussian, "S", "1.5", "a Gaussian of this deviation"),
        ("--motion", Motion, "LENGTH,ANGLE", "12,30", "a line, at degrees anticlockwise from x"),
    ]:
        add(option, dest="blur", type=_blur_of(kind, example), metavar=metavar, help=text)
    add("--psf", type=Path, metavar="FILE", help="a picture or a table of how a point spreads")
    add("--distance", type=whole_number, metavar="D", help="the diamond of `fastgrid blur`")
    add("--save-psf", type=Path, metavar="FILE", help="write the blur that is found, for --psf")
    add = parser.add_argument
    add(
        "--noise",
        type=real_number,
        metavar="SIGMA",
        help="the least noise, in the picture's units; above 0, the blur is taken on trust",
    )
    add("--plot", type=Path, metavar="PNG", help="draw before, after and a found blur")
    return parser
