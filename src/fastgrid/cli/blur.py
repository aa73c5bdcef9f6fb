"""`fastgrid blur`: the diamond mean of a picture."""

import argparse

import numpy as np

import fastgrid
from fastgrid._io import formats
from fastgrid._io.dataset import Array
from fastgrid._io.errors import naming
from fastgrid._io.picture import Picture
from fastgrid.cli._options import add_picture_files, check_outputs, whole_number
from fastgrid.cli._progress import Progress


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    check_outputs([args.input], [args.output], None)
    with Progress("reading") as progress, naming(args.input):
        picture = formats.read_picture(args.input)
        dtype = formats.output_type(args.output, picture)
        progress.stage = "blurring"
        blurred = _blurred(picture, args.distance)
        progress.stage = "writing"
        formats.write_picture(args.output, blurred, picture, dtype)


def _blurred(picture: Picture, distance: int) -> Array:
    """A pixel counts as much as it shows, so that hidden colour does not bleed."""
    planes = np.asarray(picture.bands)
    blurred = fastgrid.blur(planes, distance, channel_axis=0)
    for page, alpha in enumerate(picture.alphas):
        if alpha.min() < alpha.max():
            weights = np.maximum(alpha, 0, dtype=np.float64)
            mean_weights = fastgrid.blur(weights, distance)
            for k in range(page * picture.channels, (page + 1) * picture.channels):
                weighted = fastgrid.blur(planes[k] * weights, distance)
                np.divide(weighted, mean_weights, out=blurred[k], where=mean_weights > 0)
    return blurred


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastgrid blur",
        description="Replace each pixel by the mean of those within a Manhattan distance.",
        epilog="example: fastgrid blur photo.png blurred.png --distance 3",
    )
    add_picture_files(parser)
    add = parser.add_argument
    add("--distance", type=whole_number, required=True, metavar="D", help="in pixels")
    return parser
