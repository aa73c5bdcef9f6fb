"""`fastgrid restore`: undo the diamond mean on a rounded or noisy picture."""

import argparse
from pathlib import Path

import fastgrid
from fastgrid._io import images
from fastgrid._io.errors import naming
from fastgrid.cli._options import check_outputs, real_number, whole_number
from fastgrid.cli._progress import Progress


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    check_outputs([args.input], args.output, args.plot)
    with Progress("reading") as progress, naming(args.input):
        image = images.read_image(args.input)
        depth = images.output_depth(args.output, image, args.input)
        progress.stage = "restoring"
        restored = fastgrid.restore(
            image.shades, args.distance, noise=args.noise, channel_axis=image.channel_axis
        )
        progress.stage = "writing"
        images.write_image(args.output, restored, image, depth)
        if args.plot:
            from fastgrid.cli.plots import plot_restored

            plot_restored(args.plot, image.shades, restored)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastgrid restore",
        description="Undo the blur of `fastgrid blur` on a rounded or noisy picture.",
        epilog="example: fastgrid restore blurred.png sharp.png --distance 3",
    )
    add = parser.add_argument
    add("input", type=Path, metavar="IN", help=" ".join(images.SUFFIXES))
    add("output", type=Path, metavar="OUT", help="a picture keeps the depth; an array is unrounded")
    add("--distance", type=whole_number, required=True, metavar="D", help="of the blur, in pixels")
    add(
        "--noise",
        type=real_number,
        metavar="SIGMA",
        help="the noise's standard deviation in the picture's units (default: estimated)",
    )
    add("--plot", type=Path, metavar="PNG", help="draw the picture before and after")
    return parser
