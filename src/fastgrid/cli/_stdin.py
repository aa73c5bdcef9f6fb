"""What the contest commands share: take a case from the input, answer it, and go on.

They parse their own arguments, and import names for types only under TYPE_CHECKING, because
`argparse` and `typing` take longer to import than most inputs take to solve.
"""

import io
import sys

from fastgrid._io.cases import Cases
from fastgrid._runtime.threads import overlap, thread_count
from fastgrid.cli._streams import Stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn, Protocol

    from fastgrid._runtime.buffer import Buffer

    Case = tuple[Buffer, Any]  # a grid, and the third number of its header
    Write = Callable[[bytes], object]

    class Solver(Protocol):
        def add(self, grid: Buffer, parameter: Any, /) -> None:
            """Take a case. Its answer may wait for `flush`, but any fault is raised now."""

        def flush(self) -> None:
            """Write every answer that is still owed."""


# The cells of a case that is read in about the time that one thread solves it.
OVERLAPPED_CELLS = range(2**14, 2**18 + 1)


class OneByOne:
    """A solver that answers each case as it comes."""

    def __init__(self, answer: "Callable[[Buffer, Any], bytes]", write: "Write") -> None:
        self.answer = answer
        self.write = write

    def add(self, grid: "Buffer", parameter: "Any") -> None:
        self.write(self.answer(grid, parameter))

    def flush(self) -> None:
        pass


def misuse(usage: str, fault: str) -> "NoReturn":
    print(usage.partition("\n")[0], f"fastgrid: {fault}", sep="\n", file=sys.stderr)
    raise SystemExit(2)


def serve(
    command: str,
    usage: str,
    arguments: list[str],
    solver_for: "Callable[[Write], Solver]",
    overlaps: bool = False,
) -> None:
    """Write the answer to each case of standard input, or of the file that `arguments` names.

    With `overlaps`, a second thread may solve one case while the next is read.
    """
    if "-h" in arguments or "--help" in arguments:
        print(usage, end="")
        return
    with (
        _open_input(usage, arguments) as source,
        io.BufferedWriter(Stream(1, "w", closefd=False)) as out,
    ):
        solver = solver_for(out.write)
        try:
            _Session(command, source, solver, out).run(overlaps and thread_count(None) > 1)
        finally:
            solver.flush()


def _open_input(usage: str, arguments: list[str]) -> Stream:
    path, *extra = arguments or ["-"]
    if path.startswith("-") and path != "-":
        misuse(usage, f"unexpected argument {path!r}")
    if extra:
        misuse(usage, f"unexpected argument {extra[0]!r}")
    if path != "-":
        return Stream(path)
    if sys.stdin is None:
        raise OSError("standard input is closed")
    return Stream(0, closefd=False)


class _Session:
    """Hands the cases of one input to a solver."""

    def __init__(self, command: str, source: Stream, solver: "Solver", out: io.IOBase) -> None:
        self.source = source
        self.solver = solver
        self.out = out
        self.cases = Cases(self._read_into, command)
        self.is_interactive = not source.is_file()
        if self.is_interactive:
            source.widen()

    def run(self, overlaps: bool) -> None:
        cases = self.cases
        case = self._read()
        while case:
            grid = case[0]
            if overlaps and grid.shape[0] * grid.shape[1] in OVERLAPPED_CELLS and cases.has_more():
                case = self._solve_while_reading(case)
            else:
                self._solve(case, cases.number, cases.header_line)
                case = self._read()

    def _read(self) -> "Case | None":
        return next(self.cases, None)

    def _read_into(self, buffer: memoryview) -> int:
        if self.is_interactive:  # Whoever feeds a pipe may be waiting for the answers.
            self.solver.flush()
        self.out.flush()
        return self.source.readinto(buffer)

    def _solve(self, case: "Case", number: int, line: int) -> None:
        try:
            self.solver.add(*case)
        except ValueError as error:
            raise ValueError(f"case {number}, line {line}: {error}") from None

    def _solve_while_reading(self, case: "Case") -> "Case | None":
        """Return the next case."""
        number = self.cases.number
        line = self.cases.header_line

        def solve() -> None:
            self._solve(case, number, line)
            self.out.flush()  # The other thread may be waiting for input by now.

        self.cases.detach()
        return overlap(self._read, solve)
