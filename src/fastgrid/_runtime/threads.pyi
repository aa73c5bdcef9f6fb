from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")

def thread_count(workers: int | None, useful: float = ...) -> int: ...
def overlap(foreground: Callable[[], _Result], background: Callable[[], object]) -> _Result: ...
