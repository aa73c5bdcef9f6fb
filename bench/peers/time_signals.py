"""How long Ctrl-C may have to wait, in the first two seconds of a long call."""

import subprocess
import sys

import pytest
from test_process import LONG_CALLS, PRELUDE, posix

PROBE = """
call, times = functools.partial({}, {}, []
def record(*_):
    times.append(time.perf_counter())
    if times[-1] > times[0] + 2:
        finish()
def finish():
    signal.signal(signal.SIGALRM, lambda *_: None)
    print(np.diff(times).max(), flush=True)
    os._exit(0)
signal.signal(signal.SIGALRM, record)
signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
record(), call(), record(), finish()
"""


@posix
@pytest.mark.full
@pytest.mark.parametrize("call", LONG_CALLS)
def time_ctrl_c(weigh, call):
    grid = "from fastgrid._imaging.deblur import select; grid = rng.random((3000, 3000))"
    command = [sys.executable, "-c", PRELUDE + grid + PROBE.format(*call.split("(", 1))]
    weigh("Ctrl-C: the longest wait", lambda: float(subprocess.check_output(command)), "s", 0.5)
