"""Race fastgrid against its peers, and record the ratios with pytest-benchmark's results."""

import importlib.metadata
import itertools
import statistics
import time

import machine
import numpy as np
import pytest

LIBRARIES = [
    "numpy",
    "scipy",
    "opencv-python-headless",
    "scikit-image",
    "diplib",
    "dijkstra3d",
    "tcod",
    "pyastar2d",
    "valeriepieris",
]
TURNS = 3
SLOWER = 1.5  # a peer whose trial call is this many times the best so far is not timed again
SETTLE_SECONDS = 0.1  # BLAS threads spin for about this long after a call


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="a sample of the points, timed briefly")
    parser.addoption("--seed", type=int, default=0, help="for the inputs")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_benchmark_update_machine_info(config, machine_info):
    machine_info.clear()
    machine_info.update(machine.describe())
    machine_info["libraries"] = {name: importlib.metadata.version(name) for name in LIBRARIES}


def pytest_benchmark_update_json(config, benchmarks, output_json):
    """Keep what the comparison reads, so that a result is small enough to commit."""
    output_json["benchmarks"] = [
        {"group": row["group"], "param": row["param"], **row["extra_info"]}
        for row in output_json["benchmarks"]
        if row["extra_info"]
    ]
    output_json["commit_info"] = {"id": output_json["commit_info"].get("id")}


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def warm(function):
    """A result, and the time of a later call: the first may wait for the host to supply pages."""
    first, result = timed(function)
    return timed(function)[0] if first < 1 else first, result


@pytest.fixture
def seed(request):
    return request.config.getoption("seed")


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


@pytest.fixture
def race(benchmark, request):
    """Time `ours` and the fastest of `peers`, by the median of repeated calls.

    `agree(our result, a peer's result)` must hold. The ratio is to be `at_least` so many times as
    fast as the peer, or to take `at_most` so many times as long; `mean` is a target for the
    group's geometric mean. `scale` multiplies the peer's time.
    """
    seconds = 0.05 if request.config.getoption("quick") else 0.2

    def rounds(first):
        return max(5 if first < 0.3 else 3 if first < 1 else 0, min(int(seconds / first), 2000))

    def run(group, ours, peers, agree, *, at_least=None, at_most=None, mean=None, scale=1):
        time.sleep(SETTLE_SECONDS)
        our_first, result = warm(ours)
        firsts = {}
        for name, peer in peers.items():
            firsts[name], expected = warm(peer)
            assert agree(result, expected), f"{name} has another answer"
            del expected
        del result
        # The sides take turns, so that a slow spell of the machine falls on both.
        calls = {None: ours} | {
            n: peers[n] for n in peers if firsts[n] < SLOWER * min(firsts.values())
        }
        firsts[None], samples = our_first, {name: [] for name in calls}
        for _, name in itertools.product(range(TURNS), calls):
            samples[name] += [
                timed(calls[name])[0] for _ in range(-(-rounds(firsts[name]) // TURNS))
            ]
        times = {name: statistics.median(samples[name] or [firsts[name]]) for name in calls}
        our_time, name = times.pop(None), min(times, key=times.get)
        peer_time = scale * times[name]
        benchmark.group = group
        benchmark.pedantic(tuple, rounds=1)  # The plugin saves only what it has run.
        benchmark.extra_info.update(
            seconds=float(f"{our_time:.4g}"),
            peer=name,
            figure=float(f"{peer_time / our_time if at_least else our_time / peer_time:.4g}"),
            unit="×",
            at_least=at_least,
            at_most=at_most,
            mean=mean,
        )

    return run


@pytest.fixture
def weigh(benchmark):
    """Record what `measure()` returns as a figure that is no time."""

    def run(group, measure, unit, at_most=None, *, at_least=None, mean=None):
        benchmark.group = group
        figure = benchmark.pedantic(measure, rounds=1)
        benchmark.extra_info.update(
            figure=float(f"{figure:.4g}"),
            unit=f" {unit}",
            at_most=at_most,
            at_least=at_least,
            mean=mean,
        )

    return run
