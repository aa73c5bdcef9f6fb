"""Threads, fork, Ctrl-C and memory."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from calls import FUNCTIONS, arguments_of, numbers_in

import fastgrid

WORLD = (-180, -90, 180, 90)

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and interval timers")
own_allocator = pytest.mark.skipif(
    sys.platform != "linux" or "libasan" in os.environ.get("LD_PRELOAD", ""),
    reason="reads /proc, and a sanitizer has an allocator of its own",
)

PRELUDE = """
import functools, os, resource, signal, time
import numpy as np
from fastgrid import *
rng, WORLD = np.random.default_rng(0), (-180, -90, 180, 90)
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


def every_call():
    """Large enough to start threads."""
    calls = [
        partial(getattr(fastgrid, name), **arguments_of(name, (260, 270))) for name in FUNCTIONS
    ]
    grid = calls[FUNCTIONS.index("disk_sum")].keywords["grid"]
    return [
        *calls,
        partial(fastgrid.deblur, grid[:200, :251], 3),
        partial(fastgrid.disk_mean, grid, 5e5, lonlat=WORLD),
        partial(fastgrid.best_sites, grid, 5e5, 3, lonlat=WORLD),
        partial(fastgrid.cover, grid, 5e5, 3, lonlat=WORLD),
    ]


def assert_same(found, expected):
    np.testing.assert_allclose(numbers_in(found), numbers_in(expected), rtol=1e-9, atol=1e-6)


def test_eight_threads_call_everything_at_once():
    calls = every_call()
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda call: call(), calls * 8))
    for k, call in enumerate(calls):
        assert_same(results[k :: len(calls)], [call()] * 8)


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_from_another_thread_ends_a_call(workers):
    """It needs no interval timer, so it runs on Windows too. The call would take minutes."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fastgrid.best_site(np.broadcast_to(1.0, (200_000, 200_000)), 50, workers=workers)


@posix
def test_every_call_survives_a_fork_in_its_midst(script):
    """Each fork comes while another thread is in the call. Both processes must then answer."""
    printed = script(f"""
import sys, threading, warnings
sys.path.insert(0, {str(Path(__file__).parent)!r})
from test_process import assert_same, every_call
warnings.simplefilter("ignore", DeprecationWarning)
for call in every_call():
    expected, results, forked = call(), [], threading.Event()
    def work():
        while not forked.is_set():
            results.append(call())
    (thread := threading.Thread(target=work)).start()
    for delay in rng.uniform(0, 0.02, 3):
        time.sleep(delay)
        if os.fork() == 0:
            signal.alarm(60)
            assert_same(call(), expected)
            os._exit(0)
    forked.set()
    thread.join()
    assert_same(results, [expected] * len(results))
    print(*(os.wait()[1] for _ in range(3)), flush=True)
""")
    assert printed == ["0"] * 3 * len(every_call())


# Each takes a large part of a second, or far longer.
LONG_CALLS = [
    "best_site(np.broadcast_to(1.0, (200_000, 200_000)), 50)",
    "best_site(np.broadcast_to(1.0, (20_000, 40_000)), 5e5, lonlat=WORLD)",
    "best_sites(grid, 1000, 10**6, spacing=0)",
    "best_sites(grid, 1e5, 10**6, spacing=0, lonlat=WORLD)",
    "blur(np.broadcast_to(grid.astype('f2'), (9, 3000, 3000)), 1400, channel_axis=0)",
    "cover(grid, 20, 10**5)",
    "cover(grid, 2e5, 10**5, lonlat=WORLD)",
    "deblur(np.broadcast_to(grid[:1080, :1920], (20, 1080, 1920)), 3, channel_axis=0)",
    "select.factor('eliminate', 130, 130, 30, None)",
    "disk_mean(grid, 9e6, lonlat=WORLD)",
    "disk_sum(np.broadcast_to(1e306, (2000, 2000)), 900)",
    "disk_sum(grid, 9e6, decay=np.sqrt, lonlat=WORLD)",
    "farthest_pair(np.ones((2, 2_000_000), bool), 1_000_000)",
    "find_blur(grid)",
    "removal_costs(np.tile(grid < 0.5, (3, 3)), (0, 0))",
    "removal_route(np.tile(grid < 0.6, (3, 3)), (0, 0), (8999, 8999))",
    "removal_route(grid < 0.4, (0, 0), (2999, 2999), diagonal=True, budget=300)",
    "removal_route((grid < 0.3).repeat(2, 0).repeat(2, 1), (0, 0), (5999, 5999), diagonal=True)",
    "restore(grid, 3)",
    "restore(np.where(np.tile(grid < 0.5, (2, 2)), np.float32('nan'), 1), 0)",
]


def test_every_function_has_a_long_call():
    assert set(FUNCTIONS) <= {call.partition("(")[0] for call in LONG_CALLS}


@posix
@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_ends_a_long_call(script, call):
    """Signals merge while they wait, so only a call that lets them in sees a fourth one."""
    function, _, arguments = call.partition("(")
    printed = script(f"""
from fastgrid._imaging.deblur import large, select  # an import is no place to interrupt
from fastgrid._imaging.find import search
grid, handled = rng.random((3000, 3000)), []
call = functools.partial({function}, {arguments}
def interrupt_at_the_fourth(*_):
    handled.append(1)
    if len(handled) == 4:
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt_at_the_fourth)
signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
try:
    call()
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
def test_a_budget_takes_memory_where_its_search_goes(script):
    printed = script("""
resource.setrlimit(resource.RLIMIT_AS, (memory(0) + 2 * 10**9,) * 2)
print(removal_route(np.broadcast_to(1, (40_000, 40_000)), (9, 9), (9, 11), budget=3).length)
""")
    assert printed == ["2.0"]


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
