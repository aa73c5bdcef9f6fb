"""Argument types and checks that the file commands share."""

import argparse
import math
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from fastgrid._io import formats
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
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number, 0 or more, not {text!r}")


def add_picture_files(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="IN", help=" ".join(formats.PICTURES))
    add("output", type=Path, metavar="OUT", help="a picture keeps the depth; an array is unrounded")


def unwind_on_termination() -> None:
    """Let a polite kill remove a half-written output, as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        return
    for name in "SIGTERM", "SIGHUP":
        number = getattr(signal, name, None)  # Windows has no SIGHUP.
        if number and signal.getsignal(number) == signal.SIG_DFL:  # nohup has set its own.
            signal.signal(number, lambda received, _: sys.exit(128 + received))


def note(command: str, message: str) -> None:
    print(f"fastgrid {command}: note: {message}", file=sys.stderr)


def check_outputs(
    inputs: Sequence[Path], results: Sequence[Path | None], plot: Path | None
) -> None:
    """Fail before the work, not after it, on an output that could not be made."""
    outputs = [path for path in (*results, plot) if path]
    for k, path in enumerate(outputs):
        check_output(path, inputs)
        if os.path.realpath(path) in map(os.path.realpath, outputs[:k]):
            raise FileError(path, "is named for both of two outputs")
    if plot:
        check_suffix(plot, [".png"])
        with naming(plot):  # This fails if Matplotlib is missing.
            import_module("fastgrid._io.figures")
