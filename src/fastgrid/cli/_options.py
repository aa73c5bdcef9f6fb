"""Argument types and checks that the file commands share."""

import argparse
import math
import os
import signal
import sys
import threading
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


def unwind_on_termination() -> None:
    """Let a polite kill remove a half-written output, as Ctrl-C does."""
    for name in "SIGTERM", "SIGHUP":
        number = getattr(signal, name, None)
        is_free = number and signal.getsignal(number) == signal.SIG_DFL  # not so under nohup
        if number and is_free and threading.current_thread() is threading.main_thread():
            signal.signal(number, lambda number, _: sys.exit(128 + number))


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
        with naming(plot):
            import_module("fastgrid.cli.plots")
