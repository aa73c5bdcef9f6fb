import os
import subprocess
import sys

import numpy as np
import pytest

from fastgrid._imaging.deblur import select
from fastgrid._runtime import dispatch


@pytest.fixture
def rng():
    return np.random.default_rng(20)


def use_level(level):
    dispatch.LEVEL = level
    for name, module in list(sys.modules.items()):
        for kernel in vars(module).values() if name.startswith("fastgrid.") else ():
            if isinstance(kernel, dispatch.Kernel):
                kernel.__dict__ = {"__name__": kernel.__name__}
    select.cache.clear()


@pytest.fixture(params=dispatch.AVAILABLE)
def level(request, monkeypatch):
    """Run a test on each SIMD level that this CPU has."""
    usual = dispatch.LEVEL
    monkeypatch.setenv("FASTGRID_SIMD", request.param)
    use_level(request.param)
    yield request.param
    use_level(usual)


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
