"""Compile the Cython modules.

Each becomes one C file. A plain module's is compiled once. A vector kernel's is compiled for each
SIMD level that it gains from, as `NAME_LEVEL`, and _runtime/dispatch.py loads the one that suits.

FASTGRID_CHECKED=1 turns Cython's bounds checks on and memory reuse off, for the sanitizers.
FASTGRID_ONE_LANE=1 builds with no vector types, as MSVC does.
"""

import os
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class Build(NamedTuple):
    """How a module is compiled. The defaults are those of a plain module."""

    levels: tuple[str, ...] = ()  # A level that is left out uses the build below it.
    single: bool = False  # Its vectors hold float32.
    fused: bool = False  # It may fuse a multiply with an add, so last bits differ between levels.


EVERY_LEVEL = ("baseline", "avx2", "avx512")

# The slowest to compile come first, so that the cores finish together.
KERNELS = {
    "_convolve/float32": Build(EVERY_LEVEL, single=True, fused=True),
    "_convolve/float64": Build(EVERY_LEVEL, fused=True),
    "_sites/globe/sums": Build(EVERY_LEVEL, fused=True),
    "_imaging/restore/transform": Build(EVERY_LEVEL, single=True, fused=True),
    "_imaging/deblur/elimination": Build(EVERY_LEVEL),
    "_sites/cover/coverage": Build(EVERY_LEVEL),
    "_obstacles/widths": Build(EVERY_LEVEL),
    "cli/_batch": Build(EVERY_LEVEL),
    "_imaging/restore/network": Build(EVERY_LEVEL, single=True, fused=True),
    "_imaging/restore/shrink": Build(EVERY_LEVEL, single=True, fused=True),
}

# The features that `cpu_level` in simd.h probes. GCC has no names for their sets before version 11.
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mlzcnt", "-mmovbe", "-mf16c", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512cd", "-mavx512dq", "-mavx512vl"]
LEVELS = {"baseline": [], "avx2": AVX2, "avx512": [*AVX512, "-mprefer-vector-width=512"]}
FLAGS = [
    "-O3",
    "-g0",
    "-fno-math-errno",
    "-falign-loops=32",  # A short loop that straddles a cache line can take a fifth longer.
    "-Wno-all",  # Warnings take a twentieth of the time.
]
# Cython's own helpers then call CPython rather than inline it, which saves as much again.
LEAN_HELPERS = [("CYTHON_USE_PYLONG_INTERNALS", "0"), ("CYTHON_FAST_THREAD_STATE", "0")]

PLATFORM = sysconfig.get_platform()
CHECKED = os.environ.get("FASTGRID_CHECKED") == "1"
ONE_LANE = os.environ.get("FASTGRID_ONE_LANE") == "1"
HAS_LEVELS = PLATFORM == "linux-x86_64" and not ONE_LANE
PACKAGE = Path("src/fastgrid")
HEADER = PACKAGE / "_runtime/simd.h"
# Each switch has its own C files, since setuptools would reuse objects that were built without it.
SUFFIX = ("-checked" if CHECKED else "") + ("-one-lane" if ONE_LANE else "")
GENERATED = Path(f"build/cython{SUFFIX}")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "autotestdict": False,
    "binding": False,
    "emit_code_comments": False,
    "optimize.unpack_method_calls": False,
    "freethreading_compatible": True,
}


def all_modules() -> dict[str, Build]:
    """The kernels, and then every other .pyx file as a plain module."""
    modules = dict(KERNELS)
    for path in sorted(PACKAGE.rglob("*.pyx")):
        name = path.relative_to(PACKAGE).with_suffix("").as_posix()
        modules.setdefault(name, Build())
    return modules


def all_extensions() -> Iterator[Extension]:
    for name, build in all_modules().items():
        c_file = GENERATED / PACKAGE / f"{name}.c"
        if not build.levels:
            yield extension(name, c_file, c_file, build, "baseline")
            continue
        levels = build.levels if HAS_LEVELS else ("baseline",)
        for level in levels:
            yield extension(f"{name}_{level}", source_for(level, c_file), c_file, build, level)


def source_for(level: str, c_file: Path) -> Path:
    """Each level needs an object file and an entry point of its own, so it gets a two-line file."""
    source = c_file.with_stem(f"{c_file.stem}_{level}")
    if not source.exists():
        source.parent.mkdir(parents=True, exist_ok=True)
        rename = f"#define PyInit_{c_file.stem} PyInit_{source.stem}"
        source.write_text(f'{rename}\n#include "{c_file.name}"\n')
    return source


def extension(name: str, source: Path, c_file: Path, build: Build, level: str) -> Extension:
    """`source` is the C file that Cython writes, or a file that includes it."""
    contraction = "fast" if build.fused else "off"
    flags = [*FLAGS, f"-ffp-contract={contraction}", *LEVELS[level]]
    switches = {"FASTGRID_CHECKED": CHECKED, "FASTGRID_ONE_LANE": ONE_LANE, "SINGLE": build.single}
    macros = [(macro, "1" if is_on else "0") for macro, is_on in switches.items()]
    return Extension(
        "fastgrid." + name.replace("/", "."),
        [source.as_posix()],
        include_dirs=[HEADER.parent.as_posix()],
        depends=[HEADER.as_posix(), c_file.as_posix()],
        define_macros=[*LEAN_HELPERS, *macros],
        extra_compile_args=[] if PLATFORM.startswith("win") else flags,
    )


class CythonizeAndBuild(build_ext):
    """pip runs this file three times, and only the build needs Cython."""

    def run(self) -> None:
        from Cython.Build import cythonize

        cythonize(
            [f"{PACKAGE.as_posix()}/{module}.pyx" for module in all_modules()],
            build_dir=GENERATED.as_posix(),
            include_path=["src"],
            compiler_directives=DIRECTIVES,
            nthreads=os.cpu_count(),
        )
        super().run()


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(
        ext_modules=list(all_extensions()),
        cmdclass={"build_ext": CythonizeAndBuild},
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
