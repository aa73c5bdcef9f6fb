"""Run Python functions on other threads, while the calling thread goes on with its own work.

The pool in _runtime/threads does not serve here. Its tasks run without the GIL, its caller waits
for them all, and the kernels that these functions call need that pool to be free.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any


@contextmanager
def background_map(threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Give a `map` whose calls start at once, on so many new threads.

    With no threads it is the built-in `map`, which makes each call when its result is asked for.
    Leaving the block drops the calls that have not started, and does not wait for the others, so
    Ctrl-C is prompt.
    """
    if threads == 0:
        yield map
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool.map
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
