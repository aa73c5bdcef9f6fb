"""Argument types and checks that the file commands share."""

import argparse
import math
import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from fastgrid._io.errors import FileError, check_suffix, naming
from fastgrid._io.output import check_output


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, 0 or more, not {text!r}")
    return int(text)


def counting_number(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number, 1 or more, not {text!r}")
    return int(text)


def real_number(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number, 0 or more, not {text!r}")


def check_outputs(inputs: Sequence[Path], result: Path | None, plot: Path | None) -> None:
    """Fail before the work, not after it, on an output that could not be made."""
    for path in filter(None, (result, plot)):
        check_output(path, inputs)
    if plot:
        check_suffix(plot, [".png"])
        if result and os.path.realpath(plot) == os.path.realpath(result):
            raise FileError(plot, "is named for both the result and the plot")
        with naming(plot):
            import_module("fastgrid.cli.plots")
