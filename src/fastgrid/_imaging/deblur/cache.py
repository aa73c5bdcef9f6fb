"""Keep the most recently used factors, up to a number of bytes."""

import os
from _thread import allocate_lock  # `threading` is too slow to import for `fastgrid deblur`

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Hashable
    from typing import Any


class Cache:
    """An LRU cache. It is safe from many threads, and a forked child starts with it empty."""

    def __init__(self, capacity: float) -> None:
        self.capacity = capacity
        self.clear()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.clear)

    def clear(self) -> None:
        self._lock = allocate_lock()
        self._entries: dict[Hashable, tuple[Any, float]] = {}  # the least recently used first
        self._newest: tuple[Hashable, Any] = (None, None)  # a key and its value
        self.size = 0.0

    def get(self, key: "Hashable") -> "Any":
        newest, value = self._newest
        if key == newest:  # The lock would be a tenth of a small solve.
            return value
        with self._lock:
            entry = self._entries.pop(key, None)
            if entry is None:
                return None
            self._entries[key] = entry
            value, _ = entry
            self._newest = (key, value)
            return value

    def put(self, key: "Hashable", value: object, size: float) -> None:
        with self._lock:
            if size > self.capacity or key in self._entries:
                return
            self._entries[key] = (value, size)
            self._newest = (key, value)
            self.size += size
            while self.size > self.capacity:
                oldest = next(iter(self._entries))
                _, freed = self._entries.pop(oldest)
                self.size -= freed
