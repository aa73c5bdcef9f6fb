"""The `fastgrid` command: find the module for a subcommand, and turn failures into one line."""

import gc
import io
import os
import sys

from fastgrid import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

HELP = """\
usage: fastgrid COMMAND [ARGUMENTS]
       fastgrid --version

Contest formats, from standard input or a named file:
  xm       the most that a disk collects, if a cell at distance d counts 1/(1+d)
  deblur   the image behind a diamond-mean blur
  reach    the farthest two cells that T removals can join

Rasters, pictures and maps:
  within   how many live within a radius of each place
  sites    the best sites on a raster or among points
  cover    new sites that reach the most, given those already there
  blur     blur a picture
  restore  sharpen a blurred, noisy picture
  route    the fewest obstacles to remove from a map

`fastgrid COMMAND --help` says more. The contest formats:
"""
STDIN_COMMANDS = ("xm", "deblur", "reach")
COMMANDS = (*STDIN_COMMANDS, "within", "sites", "cover", "blur", "restore", "route")


def main(argv: list[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    words = sys.argv[1:] if argv is None else argv
    name, *arguments = words or [""]
    if sys.stderr is None:  # `print` would take that for standard output
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if sys.stdout is None:
        print(f"fastgrid {name}: standard output is closed", file=sys.stderr)
        return 1
    if sys.platform == "win32" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # No code page holds every place's name.
    try:
        try:
            return _run(name, arguments)
        finally:
            if argv is None:  # Python's last search for cycles would add a tenth to a short run.
                gc.freeze()
            sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except (ValueError, OSError, MemoryError) as error:
        _flush_or_discard_output()
        if _is_closed_pipe(error):
            return 0
        print(f"fastgrid {name}: {_cause(error)}", file=sys.stderr)
        return 1


def _run(name: str, arguments: list[str]) -> int:
    if name in COMMANDS:
        if name not in STDIN_COMMANDS:
            from fastgrid.cli._options import unwind_on_termination

            unwind_on_termination()
        _module_of(name).main(arguments)
    elif name == "--version":
        from fastgrid._runtime.dispatch import LEVEL
        from fastgrid._runtime.threads import thread_count

        print(f"fastgrid {__version__} (SIMD {LEVEL}, workers {thread_count(None)})")
    elif name in ("-h", "--help"):
        formats = [_module_of(command).HELP for command in STDIN_COMMANDS]
        print(HELP, *formats, sep="\n", end="")
    else:
        fault = f"unknown command {name!r}" if name else "no command given"
        print(f"fastgrid: {fault}; choose from {', '.join(COMMANDS)}, or --help", file=sys.stderr)
        return 2
    return 0


def _module_of(command: str) -> "ModuleType":
    return __import__(f"fastgrid.cli.{command}", fromlist=["main"])  # `importlib` loads slowly


def _flush_or_discard_output() -> None:
    """Python would try a failed write again at exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _is_closed_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.filename is None:
        from errno import EINVAL, EPIPE

        return error.errno in (EINVAL, EPIPE)
    return isinstance(error, BrokenPipeError)


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines())
