"""The compiled kernels, and the choice of SIMD level. Nothing here uses NumPy."""

import os
import sys

from fastgrid._core.runtime import best_level

TYPE_CHECKING = False  # importing `typing` would double the start-up cost of the stdin commands
if TYPE_CHECKING:
    from types import ModuleType

    from fastgrid._core import convolve, eliminate, screen, shrink, widths  # noqa: F401

LEVELS = ("baseline", "avx2", "avx512")
AVAILABLE = LEVELS[: best_level() + 1]
LEVEL = os.environ.get("FASTGRID_SIMD") or AVAILABLE[-1]
if LEVEL not in AVAILABLE:
    raise ValueError(f"FASTGRID_SIMD is {LEVEL!r}, but this CPU has only: {', '.join(AVAILABLE)}")


def __getattr__(kernel: str) -> "ModuleType":
    """Load a vector kernel, such as `convolve`, as compiled for the chosen level."""
    name = f"{__name__}.{LEVEL}_{kernel}"
    try:
        __import__(name)
    except ModuleNotFoundError as error:
        raise AttributeError(kernel) from error
    globals()[kernel] = sys.modules[name]
    return sys.modules[name]
