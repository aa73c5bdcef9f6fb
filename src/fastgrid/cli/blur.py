"""`fastgrid blur`: the diamond mean of a picture."""

import argparse

import numpy as np

import fastgrid
from fastgrid._io import pictures
from fastgrid._io.dataset import Array, Dataset
from fastgrid._io.errors import naming
from fastgrid.cli._options import check_outputs, whole_number
from fastgrid.cli._pictures import add_files, read_picture
from fastgrid.cli._progress import Progress


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    check_outputs([args.input], [args.output], None)
    with Progress("reading") as progress, naming(args.input):
        picture, dtype = read_picture(args.input, args.output)
        progress.stage = "blurring"
        blurred = _blurred(picture, args.distance)
        progress.stage = "writing"
        pictures.write_picture(args.output, blurred, picture, dtype)


def _blurred(picture: Dataset, distance: int) -> Array:
    planes = np.asarray(picture.bands)
    blurred = fastgrid.blur(planes, distance, channel_axis=0)
    # A pixel counts as much as it shows, so that hidden colour does not bleed.
    channels = len(planes) // picture.pages
    for page, alpha in enumerate(picture.alphas):
        if alpha.min() < alpha.max():
            weights = np.maximum(alpha, 0, dtype=np.float64)
            shown = fastgrid.blur(weights, distance)
            for k in range(page * channels, (page + 1) * channels):
                sums = fastgrid.blur(planes[k] * weights, distance)
                np.divide(sums, shown, out=blurred[k], where=shown > 0)
    return blurred


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastgrid blur",
        description="Replace each pixel by the mean of those within a Manhattan distance.",
        epilog="example: fastgrid blur photo.png blurred.png --distance 3",
    )
    add_files(parser)
    add = parser.add_argument
    add("--distance", type=whole_number, required=True, metavar="D", help="in pixels")
    return parser
