import os
import subprocess
import sys

import numpy as np
import pytest
from levels import using

from fastgrid._runtime import dispatch


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture(params=dispatch.AVAILABLE)
def level(request, monkeypatch):
    """Run a test on each SIMD level that this CPU has."""
    monkeypatch.setenv("FASTGRID_SIMD", request.param)
    with using(request.param):
        yield request.param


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
