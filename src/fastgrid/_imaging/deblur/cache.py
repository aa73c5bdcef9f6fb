"""Keep the most recently used factors, up to a number of bytes."""

import os
from _thread import allocate_lock  # `threading` is too slow to import for `fastgrid deblur`

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Hashable
    from typing import Any


class Cache:
    """It is safe from many threads, and a forked child starts with an empty one."""

    def __init__(self, capacity: float) -> None:
        self.capacity = capacity
        self.clear()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.clear)

    def clear(self) -> None:
        self._lock = allocate_lock()
        self._entries: dict[Hashable, tuple[Any, float]] = {}  # the least recently used first
        self._newest: tuple[Hashable, Any] = None, None
        self.size = 0.0

    def get(self, key: "Hashable") -> "Any":
        newest, value = self._newest
        if key == newest:  # The lock would be a tenth of a small solve.
            return value
        with self._lock:
            entry = self._entries.pop(key, None)
            if entry is None:
                return None
            self._entries[key], self._newest = entry, (key, entry[0])
            return entry[0]

    def put(self, key: "Hashable", value: object, size: float) -> None:
        with self._lock:
            if size > self.capacity or key in self._entries:
                return
            self._entries[key], self._newest = (value, size), (key, value)
            self.size += size
            while self.size > self.capacity:
                self.size -= self._entries.pop(next(iter(self._entries)))[1]
