"""The three problems at their stated sizes, as calls and as commands."""

import numpy as np
import problems
import pytest

from fastgrid import best_site, deblur, farthest_pair


@pytest.fixture
def command(benchmark, tmp_path):
    def time(problem):
        path = tmp_path / "cases.txt"
        path.write_text(problem.text())
        output = benchmark(problems.run_on_file, problem.command, path)
        assert problem.is_solved_by(output.split())

    return time


@pytest.mark.benchmark(group="xm: best_site, 10 of 500×500")
def time_xm_calls(benchmark, rng):
    problem = problems.xm(rng)
    values = benchmark(lambda: [best_site(*case).value for case in problem.cases])
    assert problem.is_solved_by(values)


@pytest.mark.benchmark(group="xm: the command")
def time_xm_command(command, rng):
    command(problems.xm(rng))


@pytest.mark.benchmark(group="deblur: 10,000 calls, up to 10×10")
def time_deblur_calls(benchmark, rng):
    problem = problems.deblur(rng)
    images = benchmark(lambda: [deblur(*case) for case in problem.cases])
    assert problem.is_solved_by(np.concatenate(images, axis=None))


@pytest.mark.benchmark(group="deblur: the command")
def time_deblur_command(command, rng):
    command(problems.deblur(rng))


@pytest.mark.benchmark(group="reach: farthest_pair, 6 of 30×30")
def time_reach_calls(benchmark, rng):
    problem = problems.reach(rng)
    distances = benchmark(lambda: [farthest_pair(*case).distance for case in problem.cases])
    assert problem.is_solved_by(distances)


@pytest.mark.benchmark(group="reach: the command")
def time_reach_command(command, rng):
    command(problems.reach(rng))
