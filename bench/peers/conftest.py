"""Race fastgrid against its peers, and record their times beside pytest-benchmark's of ours."""

import math
import statistics
import time

import pytest

SLOWER = 1.5  # a peer whose trial call is this many times the best so far is not timed again
SETTLE_SECONDS = 0.1  # BLAS threads spin for about this long after a call


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def warm(function):
    """A result, and the time of a later call: the first may wait for the host to supply pages."""
    first, result = timed(function)
    return timed(function)[0] if first < 1 else first, result


@pytest.fixture
def race(benchmark, request):
    """Time `ours` and the fastest of `peers`, by the median of repeated calls.

    `agree(our result, a peer's result)` must hold. The ratio is to be `at_least` so many times as
    fast as the peer, or to take `at_most` so many times as long; `mean` is a target for the
    group's geometric mean. `scale` multiplies the peer's time.
    """
    seconds = 0.05 if request.config.getoption("quick") else 0.2

    def rounds(trial):
        """0 if the trial was too long to repeat."""
        if trial >= 1:
            return 0
        return min(max(int(seconds / trial), 5 if trial < 0.3 else 3), 2000)

    def half_of_the_times(peer, trial):
        return [timed(peer)[0] for _ in range(math.ceil(rounds(trial) / 2))] or [trial]

    def run(group, ours, peers, agree, *, at_least=None, at_most=None, mean=None, scale=1):
        our_trial, result = warm(ours)
        trials = {}
        for name, peer in peers.items():
            trials[name], expected = warm(peer)
            assert agree(result, expected), f"{name} has another answer"
            del expected
        del result
        rivals = [name for name in peers if trials[name] < SLOWER * min(trials.values())]

        # The peers run before and after us, so that a slow spell of the machine falls on both.
        times = {name: half_of_the_times(peers[name], trials[name]) for name in rivals}
        time.sleep(SETTLE_SECONDS)
        benchmark.group = group
        benchmark.pedantic(ours, rounds=max(rounds(our_trial), 1))
        for name in rivals:
            times[name] += half_of_the_times(peers[name], trials[name])

        peer_seconds, name = min((statistics.median(times[name]), name) for name in rivals)
        benchmark.extra_info.update(
            peer=name,
            peer_seconds=scale * peer_seconds,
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
            figure=figure, unit=f" {unit}", at_most=at_most, at_least=at_least, mean=mean
        )

    return run
