"""Read the settings from the environment, and load each vector kernel at the chosen SIMD level."""

import os

from fastgrid._runtime.cpu import best_level

LEVELS = ("baseline", "avx2", "avx512")
AVAILABLE = LEVELS[: best_level() + 1]
LEVEL = os.environ.get("FASTGRID_SIMD") or AVAILABLE[-1]
if LEVEL not in AVAILABLE:
    raise ValueError(f"FASTGRID_SIMD is {LEVEL!r}, but this CPU has only: {', '.join(AVAILABLE)}")

WORKERS = os.environ.get("FASTGRID_WORKERS", "").strip()
if WORKERS and not (WORKERS.isdecimal() and int(WORKERS) > 0):
    raise ValueError(f"FASTGRID_WORKERS must be a whole number above 0, not {WORKERS!r}")


class Kernel:
    """Stands for the compiled module `name`, whose best build is loaded at its first use."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, member: str) -> object:
        found = getattr(_load(self.__name__, LEVELS.index(LEVEL)), member)
        setattr(self, member, found)
        return found


def _load(name: str, level: int) -> object:
    """setup.py leaves out a level that gains a kernel little, and the build below then serves."""
    build = f"{name}_{LEVELS[level]}"
    try:
        return __import__(build, fromlist=["__name__"])
    except ModuleNotFoundError as error:
        if error.name != build or level == 0:
            raise
    return _load(name, level - 1)
