"""`fastgrid restore`: undo the diamond mean on a rounded or noisy picture."""

import argparse
from pathlib import Path

import numpy as np

import fastgrid
from fastgrid._io.dataset import Array, Dataset
from fastgrid.cli._options import real_number, whole_number
from fastgrid.cli._pictures import add_files, filter_file
from fastgrid.cli._progress import Progress


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)

    def restore(picture: Dataset, progress: Progress) -> Array:
        progress.stage = "restoring"
        planes = np.asarray(picture.bands)
        return fastgrid.restore(planes, args.distance, noise=args.noise, channel_axis=0)

    filter_file(args.input, args.output, args.plot, restore)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastgrid restore",
        description="Undo the blur of `fastgrid blur` on a rounded or noisy picture.",
        epilog="example: fastgrid restore blurred.png sharp.png --distance 3",
    )
    add_files(parser)
    add = parser.add_argument
    add("--distance", type=whole_number, required=True, metavar="D", help="of the blur, in pixels")
    add(
        "--noise",
        type=real_number,
        metavar="SIGMA",
        help="the noise's standard deviation in the picture's units (default: estimated)",
    )
    add("--plot", type=Path, metavar="PNG", help="draw the picture before and after")
    return parser
