"""Standard input and output as the contest commands need them: raw, and patient with pipes."""

import io
import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PIPE_BYTES = 2**20  # the most that Linux allows by default


class Stream(io.FileIO):
    """A raw file that waits when a non-blocking pipe has no data, or no room, yet."""

    def readinto(self, buffer: "Any", /) -> int:
        while (count := super().readinto(buffer)) is None:
            _wait([self], [])
        return count

    def write(self, data: "Any", /) -> int:
        while (count := super().write(data)) is None:
            _wait([], [self])
        return count

    def is_file(self) -> bool:
        """`seekable` would not do, as Windows says that even a pipe is."""
        return stat.S_ISREG(os.fstat(self.fileno()).st_mode)

    def widen(self) -> None:
        """Let a pipe hold more, so that its writer runs ahead and seldom waits for a core."""
        if sys.platform == "linux":
            import fcntl

            try:  # noqa: SIM105, as contextlib is slow to import
                fcntl.fcntl(self, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            except OSError:  # It is a terminal, or the user's pipes have all that they may.
                pass


def _wait(readers: list[Stream], writers: list[Stream]) -> None:
    import select

    select.select(readers, writers, [])
