"""What every benchmark shares: the seed, and what a result says of its run."""

import machine
import numpy as np
import pytest


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="for the inputs")
    parser.addoption("--quick", action="store_true", help="a sample of the races, timed briefly")


def pytest_benchmark_update_machine_info(config, machine_info):
    described = machine.describe(machine_info["cpu"])
    machine_info.clear()  # it holds the host's name
    machine_info.update(described, seed=config.getoption("seed"))


def pytest_benchmark_update_commit_info(config, commit_info):
    commit_info["dirty"] |= not machine.runs_this_checkout()


@pytest.fixture
def seed(request):
    return request.config.getoption("seed")


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)
