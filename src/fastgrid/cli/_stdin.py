"""What the contest commands share. They parse their own arguments: argparse is slow to import."""

import _thread
import io
import os
import stat
import sys

from fastgrid._runtime.dispatch import Kernel
from fastgrid._runtime.threads import thread_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn, Protocol

    from fastgrid._io import cases as reader
    from fastgrid._runtime.buffer import Buffer

    Answer = Callable[[Buffer, Any], bytes]
    Write = Callable[[bytes], object]

    class Solver(Protocol):
        def add(self, grid: Buffer, parameter: Any, /) -> None: ...
        def flush(self) -> None: ...
else:
    reader = Kernel("fastgrid._io.cases")

# Cells of a case that is read in about the time that one thread solves it.
MIDDLING = range(2**14, 2**18 + 1)
PIPE_BYTES = 2**20  # the most that Linux allows by default


def misuse(usage: str, fault: str) -> "NoReturn":
    print(usage.partition("\n")[0], f"fastgrid: {fault}", sep="\n", file=sys.stderr)
    raise SystemExit(2)


class Stream(io.FileIO):
    """Waits where a non-blocking pipe has no data, or no room, yet."""

    def readinto(self, buffer: "Any", /) -> int:
        while (count := super().readinto(buffer)) is None:
            self._wait([self], [])
        return count

    def write(self, data: "Any", /) -> int:
        while (count := super().write(data)) is None:
            self._wait([], [self])
        return count

    def is_file(self) -> bool:
        """Windows says that even a pipe is seekable."""
        return stat.S_ISREG(os.fstat(self.fileno()).st_mode)

    def widen(self) -> None:
        """Let a pipe hold more, so that its writer runs ahead and seldom waits for a core."""
        if sys.platform == "linux" and not self.is_file():
            import fcntl

            try:  # noqa: SIM105, as contextlib is slow to import
                fcntl.fcntl(self, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            except OSError:  # It is a terminal, or the user's pipes have all that they may.
                pass

    def _wait(self, readers: "list[Stream]", writers: "list[Stream]") -> None:
        import select

        select.select(readers, writers, [])


class OneByOne:
    """Answers each case as it comes."""

    def __init__(self, answer: "Answer", write: "Write") -> None:
        self.answer, self.write = answer, write

    def add(self, grid: "Buffer", parameter: "Any") -> None:
        self.write(self.answer(grid, parameter))

    def flush(self) -> None:
        pass


class Background:
    """Runs one call at a time on a thread, which it keeps: a new one may share its maker's core."""

    def __init__(self, function: "Callable[..., None]") -> None:
        self.function, self.errors = function, list[BaseException]()
        self.busy, self.ready = _thread.allocate_lock(), _thread.allocate_lock()
        self.arguments: tuple[object, ...] | None = None  # of the last call
        self.ready.acquire()

    def start(self, *arguments: object) -> None:
        if self.arguments is None:
            _thread.start_new_thread(self._serve, ())
        self.busy.acquire()
        self.arguments = arguments
        self.ready.release()

    def wait(self) -> None:
        with self.busy:
            if self.errors:
                raise self.errors.pop()

    def _serve(self) -> None:
        while self.ready.acquire():
            try:
                self.function(*self.arguments or ())
            except BaseException as error:
                self.errors.append(error)
            self.busy.release()


def serve(
    command: str,
    usage: str,
    arguments: list[str],
    solver_for: "Callable[[Write], Solver]",
    answer_aside: "Answer | None" = None,
) -> None:
    """Write the answer to each case of standard input, or of the file that `arguments` names.

    `answer_aside` answers a middling case while the next is read, if that has begun to come.
    """
    if "-h" in arguments or "--help" in arguments:
        print(usage, end="")
        return
    path, *extra = arguments or ["-"]
    if extra or (path.startswith("-") and path != "-"):
        misuse(usage, f"unexpected argument {path if path.startswith('-') else extra[0]!r}")
    if path == "-" and sys.stdin is None:
        raise OSError("standard input is closed")

    def read_into(buffer: memoryview) -> int:
        if not source.is_file():  # whoever feeds a pipe may be waiting for the answers
            solver.flush()
        out.flush()
        return source.readinto(buffer)

    def solve(solver: "Solver", grid: "Buffer", parameter: float, place: tuple[int, int]) -> None:
        try:
            solver.add(grid, parameter)
        except ValueError as error:
            raise reader.fault_at(*place, error) from None

    def send(text: bytes) -> None:
        out.write(text)
        out.flush()  # The reader may be waiting for input by now.

    with (
        Stream(0 if path == "-" else path, closefd=path != "-") as source,
        io.BufferedWriter(Stream(1, "w", closefd=False)) as out,
    ):
        source.widen()
        cases = reader.Cases(read_into, command)
        solver = solver_for(out.write)
        aside = OneByOne(answer_aside, send) if answer_aside and thread_count(None) > 1 else None
        background = Background(solve)
        try:
            for grid, parameter in cases:
                if aside:
                    background.wait()
                if aside and grid.shape[0] * grid.shape[1] in MIDDLING and cases.has_more():
                    background.start(aside, grid, parameter, cases.place())
                    cases.detach()
                else:
                    solve(solver, grid, parameter, cases.place())
        finally:
            background.wait()
            solver.flush()
