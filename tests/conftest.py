import importlib
import os
import subprocess
import sys

import numpy as np
import pytest

from fastgrid import _core, _inverse


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture(params=_core.AVAILABLE)
def level(request, monkeypatch):
    """Run a test on each SIMD level that this CPU has."""
    for kernel in "convolve", "eliminate", "screen", "shrink", "widths":
        module = importlib.import_module(f"fastgrid._core.{request.param}_{kernel}")
        monkeypatch.setattr(_core, kernel, module)
    monkeypatch.setenv("FASTGRID_SIMD", request.param)
    _inverse.clear_cache()
    return request.param


@pytest.fixture
def python():
    """Run the interpreter in a new process."""

    def run(*arguments, text=b"", **environment):
        return subprocess.run(
            [sys.executable, *arguments],
            input=text if isinstance(text, bytes) else text.encode(),
            capture_output=True,
            env=os.environ | environment,
            timeout=300,
        )

    return run
