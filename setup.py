"""Compile the Cython modules: the vector kernels once per SIMD level, the rest once.

FASTGRID_CHECKED=1 turns Cython's bounds checks on and memory reuse off, for the sanitizers.
"""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src/fastgrid/_core")
VECTOR_KERNELS = ["convolve", "eliminate", "screen", "shrink", "widths"]
# These give the same bits at every level, so they may not fuse a multiply with an add.
UNFUSED_KERNELS = ["eliminate"]
SINGLE_KERNELS = ["screen"]  # their vectors hold float32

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
        include_dirs=[str(CORE)],
        depends=[(CORE / "simd.h").as_posix()],
        define_macros=[(macro, str(int(value))) for macro, value in macros.items()],
        extra_compile_args=[] if PLATFORM.startswith("win") else [*common, *flags],
    )


def vector_extension(kernel, level):
    # Cythonizing one file twice leaks flags between the copies, so each level gets a stub.
    stub = Path("build/stubs", level, f"{kernel}.pyx")
    text = f'include "fastgrid/_core/{kernel}.pyx"\n'
    if not stub.exists() or stub.read_text() != text:
        stub.parent.mkdir(parents=True, exist_ok=True)
        stub.write_text(text)
    return extension(f"fastgrid._core.{level}_{kernel}", stub, LEVELS[level])


extensions = [vector_extension(kernel, level) for kernel in VECTOR_KERNELS for level in LEVELS]
extensions += [
    extension(".".join(source.with_suffix("").parts[1:]), source)
    for source in sorted(Path("src").rglob("*.pyx"))
    if source.stem not in VECTOR_KERNELS
]

setup(
    ext_modules=cythonize(
        extensions,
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
