"""The CPU probe. It is compiled for the baseline, so it loads on any CPU."""

from fastgrid._runtime.simd cimport cpu_level


def best_level():
    """The index of the widest SIMD level that this CPU and this build have."""
    return cpu_level()
