"""`fastgrid blur`: the diamond mean of a picture."""

import argparse
from pathlib import Path

import fastgrid
from fastgrid._io import images
from fastgrid._io.errors import naming
from fastgrid.cli._options import check_outputs, whole_number
from fastgrid.cli._progress import Progress


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    check_outputs([args.input], args.output, plot=None)
    with Progress("reading") as progress, naming(args.input):
        image = images.read_image(args.input)
        depth = images.output_depth(args.output, image, args.input)
        progress.stage = "blurring"
        blurred = fastgrid.blur(image.shades, args.distance, channel_axis=image.channel_axis)
        progress.stage = "writing"
        images.write_image(args.output, blurred, image, depth)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastgrid blur",
        description="Replace each pixel by the mean of those within a Manhattan distance.",
        epilog="example: fastgrid blur photo.png blurred.png --distance 3",
    )
    add = parser.add_argument
    add("input", type=Path, metavar="IN", help=" ".join(images.SUFFIXES))
    add("output", type=Path, metavar="OUT", help="a picture keeps the depth; an array is unrounded")
    add("--distance", type=whole_number, required=True, metavar="D", help="in pixels")
    return parser
