"""What the contest commands share. They parse their own arguments: argparse is slow to import."""

import sys

from fastgrid._io.cases import Cases

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from fastgrid._runtime.buffer import Buffer


def misuse(usage: str, fault: str) -> "NoReturn":
    print(usage.partition("\n")[0], f"fastgrid: {fault}", sep="\n", file=sys.stderr)
    raise SystemExit(2)


def serve(
    command: str,
    usage: str,
    arguments: list[str],
    answer: "Callable[[Buffer, Any], bytes]",
    between: bytes = b"",
) -> None:
    """Write the answer to each case of standard input, or of the file that `arguments` names."""
    if "-h" in arguments or "--help" in arguments:
        print(usage, end="")
        return
    path, *extra = arguments or ["-"]
    if extra or (path.startswith("-") and path != "-"):
        misuse(usage, f"unexpected argument {path if path.startswith('-') else extra[0]!r}")

    answers: list[bytes] = []

    def flush() -> None:
        text = b"".join(answers)
        answers.clear()
        out.write(text)
        out.flush()

    def read_into(buffer: memoryview) -> int:
        flush()  # whoever feeds us may be waiting for these
        return source.readinto(buffer) or 0

    with (
        open(0 if path == "-" else path, "rb", buffering=0, closefd=path != "-") as source,
        open(1, "wb", closefd=False) as out,
    ):
        cases, separator = Cases(read_into, command), b""
        try:
            for grid, parameter in cases:
                try:
                    answers.append(separator + answer(grid, parameter))
                except ValueError as error:
                    raise cases.fault(error) from None
                separator = between
        finally:
            flush()
