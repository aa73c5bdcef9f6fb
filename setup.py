"""Compile the Cython modules: the vector kernels once per SIMD level, the rest once.

FASTGRID_CHECKED=1 turns Cython's bounds checks on and memory reuse off, for the sanitizers.
"""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SIMD_HEADER = Path("src/fastgrid/_runtime/simd.h")
VECTOR_KERNELS = [
    "_batch",
    "cases",
    "coverage",
    "elimination",
    "float32",
    "float64",
    "globe_sums",
    "network",
    "outliers",
    "shrink",
    "transform",
    "widths",
]
# These give the same bits at every level, so they may not fuse a multiply with an add.
UNFUSED_KERNELS = ["_batch", "cases", "elimination"]
SINGLE_KERNELS = ["float32", "network", "shrink", "transform"]  # their vectors hold float32

CHECKED = os.environ.get("FASTGRID_CHECKED") == "1"
PLATFORM = sysconfig.get_platform()
LEVELS = {"baseline": []}
if PLATFORM == "linux-x86_64":
    LEVELS["avx2"] = ["-march=x86-64-v3"]
    LEVELS["avx512"] = ["-march=x86-64-v4", "-mprefer-vector-width=512"]


def extension(name, source, flags=()):
    common = ["-O3", "-g0", "-fno-math-errno", "-Wno-unused-function"]
    fused = source.stem in VECTOR_KERNELS and source.stem not in UNFUSED_KERNELS
    common.append(f"-ffp-contract={'fast' if fused else 'off'}")
    macros = {"FASTGRID_CHECKED": CHECKED, "SINGLE": source.stem in SINGLE_KERNELS}
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=[str(SIMD_HEADER.parent)],
        depends=[SIMD_HEADER.as_posix()],
        define_macros=[(macro, str(int(value))) for macro, value in macros.items()],
        extra_compile_args=[] if PLATFORM.startswith("win") else [*common, *flags],
    )


def extensions(source):
    """One for a plain module, and one for each level of a vector kernel."""
    relative = source.relative_to("src")
    name = ".".join(relative.with_suffix("").parts)
    if source.stem not in VECTOR_KERNELS:
        yield extension(name, source)
        return
    # Cythonizing one file twice leaks flags between the copies, so each level gets a stub.
    for level, flags in LEVELS.items():
        stub, text = Path("build/stubs", level, source.name), f'include "{relative.as_posix()}"\n'
        if not stub.exists() or stub.read_text() != text:
            stub.parent.mkdir(parents=True, exist_ok=True)
            stub.write_text(text)
        yield extension(f"{name}_{level}", stub, flags)


setup(
    ext_modules=cythonize(
        [each for source in sorted(Path("src").rglob("*.pyx")) for each in extensions(source)],
        build_dir="build/checked" if CHECKED else "build/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "autotestdict": False,
            "binding": False,
            "freethreading_compatible": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
