"""What the contest commands share. They parse their own arguments: argparse is slow to import."""

import sys

from fastgrid._runtime.dispatch import Kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn, Protocol

    from fastgrid._io import cases as reader
    from fastgrid._runtime.buffer import Buffer

    Write = Callable[[bytes], object]

    class Solver(Protocol):
        def add(self, grid: Buffer, parameter: Any, /) -> None: ...
        def flush(self) -> None: ...
else:
    reader = Kernel("fastgrid._io.cases")


def misuse(usage: str, fault: str) -> "NoReturn":
    print(usage.partition("\n")[0], f"fastgrid: {fault}", sep="\n", file=sys.stderr)
    raise SystemExit(2)


class OneByOne:
    """Answers each case as it comes."""

    def __init__(self, answer: "Callable[[Buffer, Any], bytes]", write: "Write") -> None:
        self.answer, self.write = answer, write

    def add(self, grid: "Buffer", parameter: "Any") -> None:
        self.write(self.answer(grid, parameter))

    def flush(self) -> None:
        pass


def serve(
    command: str, usage: str, arguments: list[str], solver_for: "Callable[[Write], Solver]"
) -> None:
    """Write the answer to each case of standard input, or of the file that `arguments` names."""
    if "-h" in arguments or "--help" in arguments:
        print(usage, end="")
        return
    path, *extra = arguments or ["-"]
    if extra or (path.startswith("-") and path != "-"):
        misuse(usage, f"unexpected argument {path if path.startswith('-') else extra[0]!r}")

    def read_into(buffer: memoryview) -> int:
        if not source.seekable():  # whoever feeds a pipe may be waiting for the answers
            solver.flush()
        out.flush()
        return source.readinto(buffer) or 0

    with (
        open(0 if path == "-" else path, "rb", buffering=0, closefd=path != "-") as source,
        open(1, "wb", closefd=False) as out,
    ):
        cases, solver = reader.Cases(read_into, command), solver_for(out.write)
        try:
            for grid, parameter in cases:
                try:
                    solver.add(grid, parameter)
                except ValueError as error:
                    raise cases.fault(error) from None
        finally:
            solver.flush()
