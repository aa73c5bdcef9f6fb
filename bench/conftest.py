"""Race fastgrid against its peers, and record the ratios with pytest-benchmark's results."""

import importlib.metadata
import statistics
import time

import machine
import numpy as np
import pytest

LIBRARIES = ["numpy", "scipy", "opencv-python-headless", "scikit-image", "dijkstra3d"]
SLOWER = 3  # a peer whose trial call is this many times the best so far is not timed again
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
def rng(request):
    return np.random.default_rng(request.config.getoption("seed"))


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
        first, result = warm(ours)
        benchmark.group = group
        benchmark.pedantic(ours, rounds=max(rounds(first), 1))
        times = {}
        for name, peer in peers.items():
            first, expected = warm(peer)
            assert agree(result, expected), f"{name} has another answer"
            del expected
            again = rounds(first) if first < SLOWER * min(times.values(), default=first) else 0
            times[name] = statistics.median([timed(peer)[0] for _ in range(again)] or [first])
        name = min(times, key=times.get)
        our_time, peer_time = benchmark.stats.stats.median, scale * times[name]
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
    """Record what `measure()` returns as a figure for memory."""

    def run(group, measure, unit, at_most):
        benchmark.group = group
        figure = benchmark.pedantic(measure, rounds=1)
        benchmark.extra_info.update(figure=round(figure, 1), unit=f" {unit}", at_most=at_most)

    return run
