"""`fastgrid blur`: the diamond mean of a picture."""

import argparse

import numpy as np

import fastgrid
from fastgrid._io.dataset import Array, Dataset
from fastgrid.cli._options import whole_number
from fastgrid.cli._pictures import add_files, filter_file
from fastgrid.cli._progress import Progress


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)

    def blur(picture: Dataset, progress: Progress) -> Array:
        progress.stage = "blurring"
        planes = np.asarray(picture.bands)
        blurred = fastgrid.blur(planes, args.distance, channel_axis=0)
        # A pixel counts as much as it shows, so that hidden colour does not bleed.
        channels = len(planes) // picture.pages
        for page, alpha in enumerate(picture.alphas):
            if alpha.min() < alpha.max():
                weights = np.maximum(alpha, 0, dtype=np.float64)
                shown = fastgrid.blur(weights, args.distance)
                for k in range(page * channels, (page + 1) * channels):
                    sums = fastgrid.blur(planes[k] * weights, args.distance)
                    np.divide(sums, shown, out=blurred[k], where=shown > 0)
        return blurred

    filter_file(args.input, args.output, None, blur)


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
