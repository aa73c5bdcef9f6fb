"""A status line for long work, shown only on a terminal."""

import sys
import threading
import time
from typing import Self

_DELAY = 1.0  # seconds of silence, so that quick work shows nothing
_INTERVAL = 0.25  # seconds between updates


class Progress:
    """While entered, shows `stage` and the time taken. A thread draws it, as kernels block."""

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()

    def _show(self) -> None:
        start = time.monotonic()
        line = ""
        while not self._done.wait(_INTERVAL if line else _DELAY):
            line = f"{self.stage} ({time.monotonic() - start:.0f} s)".ljust(len(line))
            print("\r" + line, end="", file=sys.stderr, flush=True)
        if line:
            print("\r" + " " * len(line), end="\r", file=sys.stderr, flush=True)
