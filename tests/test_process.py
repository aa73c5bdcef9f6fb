"""Threads, fork, Ctrl-C and memory."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastgrid

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and interval timers")
own_allocator = pytest.mark.skipif(
    sys.platform != "linux" or "libasan" in os.environ.get("LD_PRELOAD", ""),
    reason="reads /proc, and a sanitizer has an allocator of its own",
)

PRELUDE = """
import os, resource, signal, time
import numpy as np
from fastgrid import *
rng = np.random.default_rng(0)
def memory(field):
    return int(open("/proc/self/statm").read().split()[field]) * resource.getpagesize()
"""


@pytest.fixture
def script(python):
    def run(text):
        result = python("-c", PRELUDE + text)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout.decode().split()

    return run


def test_eight_threads_call_everything_at_once(rng):
    grid = rng.random((420, 430))
    calls = [
        lambda: fastgrid.disk_sum(grid, 30),
        lambda: fastgrid.disk_mean(grid, 3),
        lambda: fastgrid.best_site(grid, 200),
        lambda: fastgrid.best_sites(grid, 9, 5),
        lambda: fastgrid.blur(grid, 9),
        lambda: fastgrid.deblur(grid[:10, :10], 5),
        lambda: fastgrid.deblur(grid[:200, :251], 3),
        lambda: fastgrid.restore(grid[:60, :70], 2),
        lambda: fastgrid.removal_costs(grid < 0.5, (0, 0)),
        lambda: fastgrid.removal_route(grid < 0.5, (0, 0), (400, 400)).cells,
        lambda: fastgrid.farthest_pair(grid < 0.7, 5).distance,
    ]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda call: call(), calls * 8))
    for call, result in zip(calls * 8, results, strict=True):
        np.testing.assert_allclose(result, call(), rtol=1e-9, atol=1e-7)


@posix
def test_restore_while_another_thread_forks(script):
    printed = script("""
import threading, warnings
warnings.simplefilter("ignore", DeprecationWarning)
blurred, results = blur(rng.random((2, 200, 300)), 2, channel_axis=0), []
expected = restore(blurred, 2, channel_axis=0)
work = lambda: results.extend(restore(blurred, 2, channel_axis=0) for _ in range(4))
(thread := threading.Thread(target=work)).start()
while thread.is_alive():
    if os.fork() == 0:
        os._exit(0)
    os.wait()
print(len(results), all((result == expected).all() for result in results))
""")
    assert printed == ["4", "True"]


@posix
def test_after_fork(script):
    printed = script("""
grid = rng.random((600, 600))
expected = disk_sum(grid, 20, workers=3)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(int((disk_sum(grid, 20, workers=3) != expected).any()))
print(os.wait()[1], (disk_sum(grid, 20, workers=3) == expected).all())
""")
    assert printed == ["0", "True"]


@posix
@pytest.mark.parametrize(
    "call",
    [
        "best_site(np.broadcast_to(1.0, (200_000, 200_000)), 50)",
        "best_sites(grid, 1000, 10**6, spacing=0)",
        "disk_sum(np.broadcast_to(1e306, (2000, 2000)), 900)",
        "select.factor('eliminate', 130, 130, 30, None)",
        "farthest_pair(np.ones((2, 2_000_000), bool), 1_000_000)",
    ],
)
def test_ctrl_c_ends_a_kernel_that_would_run_for_long(script, call):
    """Signals merge while they wait, so only a kernel that polls sees a third one in time."""
    printed = script(f"""
from fastgrid._imaging.deblur import select
grid, handled = rng.random((3000, 3000)), []
def interrupt_at_the_third(*_):
    handled.append(1)
    if len(handled) == 3:
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt_at_the_third)
signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
try:
    {call}
except KeyboardInterrupt:
    print(disk_sum(np.ones((500, 500)), 9, decay="uniform")[250, 250].round())
finally:
    signal.setitimer(signal.ITIMER_REAL, 0)
""")
    assert printed == ["249.0"]


@posix
def test_ctrl_c_leaves_the_work_undone(script):
    printed = script("""
from fastgrid._obstacles import bfs, terrain
from fastgrid._runtime.buffer import Buffer
costs = np.zeros((10_000, 10_000), np.int32)
terrain = terrain.Terrain(Buffer(np.zeros(costs.shape, bool)))
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.01)
costs[-1, -1] = -1
try:
    bfs.fill_costs(terrain, Buffer(np.zeros((1, 2), np.int64)), None, Buffer(costs))
except KeyboardInterrupt:
    print(costs[-1, -1])
""")
    assert printed == ["-1"]


@posix
@pytest.mark.parametrize(
    "call",
    [
        "bfs.fill_costs(terrain, Buffer(np.zeros((1, 2), np.int64)), None, costs)",
        "bfs.flood_route(terrain, (0, 0), (9999, 9999))",
        "regions.Graph(terrain)",
    ],
)
def test_a_search_lets_signals_in(script, call):
    """A kernel that never looked would run the handler only before and after."""
    handled = script(f"""
from fastgrid._obstacles import bfs, regions, terrain
from fastgrid._runtime.buffer import Buffer
terrain = terrain.Terrain(Buffer(np.zeros((10_000, 10_000), bool)))
costs, handled = Buffer(np.empty((10_000, 10_000), np.int32)), []
signal.signal(signal.SIGALRM, lambda *_: handled.append(1))
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
{call}
signal.setitimer(signal.ITIMER_REAL, 0)
print(len(handled))
""")
    assert int(handled[0]) > 2


@own_allocator
@pytest.mark.parametrize(
    "call",
    [
        "disk_sum(grid, 1500)",
        "best_sites(grid, 1500, 3)",
        "blur(grid, 1500)",
        "deblur(grid.reshape(4, -1)[:, :999_999], 1)",
        "restore(grid.repeat(2, 0), 2)",
        "removal_costs(cells, (0, 0))",
        "removal_route(cells, (0, 0), (1999, 1999))",
        "farthest_pair(cells, 2)",
    ],
)
def test_a_memory_cap_raises_memory_error(script, call):
    printed = script(f"""
grid = rng.random((2000, 2000))
cells = grid < 0.9
restore(grid[:9, :9], 1), deblur([[1, 2, 3]], 1), farthest_pair(cells[:9, :9], 1)
resource.setrlimit(resource.RLIMIT_AS, (memory(0) + 45_000_000,) * 2)
try:
    {call}
except MemoryError:
    print("refused")
""")
    assert printed == ["refused"]


@own_allocator
def test_memory_stays_flat_over_changing_shapes(script):
    growth = script("""
from fastgrid._imaging.deblur import select
select.cache.capacity = 2**20
def calls(rounds):
    for _ in range(rounds):
        grid, reach = rng.random(rng.integers(2, 40, size=2)), int(rng.integers(1, 12))
        disk_sum(grid, reach), disk_mean(grid, reach), blur(grid, reach)
        best_site(grid, reach), best_sites(grid, reach, 3), restore(grid[:9, :9], reach)
        removal_costs(grid < 0.6, (0, 0)), removal_route(grid < 0.6, (0, 0), (1, 1))
        farthest_pair(grid < 0.6, reach)
        try:
            deblur(grid[:20, :20], reach % 3)
        except NotUniqueError:
            pass
calls(200)
before = memory(1)
calls(1000)
print(memory(1) - before)
""")
    assert int(growth[0]) < 3_000_000
