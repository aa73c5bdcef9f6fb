"""What `blur` and `restore` share."""

import argparse
from collections.abc import Callable
from pathlib import Path

from fastgrid._io import formats, pictures
from fastgrid._io.dataset import Array, Dataset
from fastgrid._io.errors import naming
from fastgrid.cli._options import check_outputs
from fastgrid.cli._progress import Progress


def add_files(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="IN", help=" ".join(formats.PICTURES))
    add("output", type=Path, metavar="OUT", help="a picture keeps the depth; an array is unrounded")


def filter_file(
    source: Path, output: Path, plot: Path | None, work: Callable[[Dataset, Progress], Array]
) -> None:
    """Write the bands that `work` makes of a picture."""
    check_outputs([source], [output], plot)
    with Progress("reading") as progress, naming(source):
        picture = pictures.as_picture(formats.read(source, formats.PICTURES))
        dtype = pictures.output_type(output, picture)
        planes = work(picture, progress)
        progress.stage = "writing"
        pictures.write_picture(output, planes, picture, dtype)
        if plot:
            from fastgrid.cli.plots import plot_restored

            plot_restored(plot, picture, planes)
