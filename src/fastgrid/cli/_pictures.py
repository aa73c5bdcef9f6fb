"""What `blur` and `restore` share."""

import argparse
from pathlib import Path

import numpy as np

from fastgrid._io import formats, pictures
from fastgrid._io.dataset import Dataset


def add_files(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="IN", help=" ".join(formats.PICTURES))
    add("output", type=Path, metavar="OUT", help="a picture keeps the depth; an array is unrounded")


def read_picture(source: Path, output: Path) -> tuple[Dataset, np.dtype[np.generic]]:
    """A picture, and the type in which the output will hold it."""
    picture = pictures.as_picture(formats.read(source, formats.PICTURES))
    return picture, pictures.output_type(output, picture)
