"""The three problems at their stated sizes: cases, their answers, and the commands' input."""

import io
import shutil
import subprocess
import sysconfig
from typing import NamedTuple

import answers
import numpy as np
import plain
from families import scattered

FASTGRID = shutil.which("fastgrid", path=sysconfig.get_path("scripts")) or "fastgrid"


class Problem(NamedTuple):
    command: str
    cases: list  # each a grid and its parameter
    expected: np.ndarray  # every number that the command prints
    last_place: float

    def text(self):
        form = "%d" if self.command == "reach" else "%.2f"
        order = -1 if self.command == "deblur" else 1  # it gives the width first
        return "".join(
            case_text((*grid.shape[::order], parameter), grid, form)
            for grid, parameter in self.cases
        )

    def is_solved_by(self, numbers):
        """Within half of the last printed place."""
        found = np.array(numbers, float)
        if found.shape != self.expected.shape:
            return False
        return abs(found - self.expected).max() < 0.501 * self.last_place


def case_text(header, rows, form):
    text = io.StringIO()
    np.savetxt(text, rows, form, header=" ".join(map(str, header)), comments="")
    return text.getvalue()


def run(*command, stdin=subprocess.DEVNULL):
    return subprocess.run(map(str, command), stdin=stdin, capture_output=True, check=True).stdout


def run_on_file(command, path):
    with open(path, "rb") as source:
        return run(FASTGRID, command, stdin=source)


def xm(rng):
    """Ten cases of 500×500, with radii up to 300."""
    grids = rng.integers(10_001, size=(10, 500, 500)) / 100
    cases = list(zip(grids, np.linspace(2, 300, 10).round(1), strict=True))
    best = [answers.sums(grid, answers.disk(grid.shape, radius)).max() for grid, radius in cases]
    return Problem("xm", cases, np.array(best), 1e-3)


def deblur(rng):
    """10,000 cases of 6×6 to 10×10, over the shapes that have an inverse."""
    shapes = [(rows, cols) for rows in range(6, 11) for cols in range(6, 11)]
    blurs = [(*shape, d) for shape in shapes for d in range(1, min(shape) // 2 + 1)]
    matrices = {each: plain.blur_matrix(*each) for each in blurs if plain.is_regular(*each)}
    means = {each: matrix / matrix.sum(axis=1, keepdims=True) for each, matrix in matrices.items()}
    inverses = {each: np.linalg.inv(matrix) for each, matrix in means.items()}
    cases = []
    images = []
    for each in map(tuple, rng.choice(list(means), 10_000).tolist()):
        rows, cols, distance = each
        blurred = (means[each] @ rng.integers(101, size=rows * cols)).round(2)
        cases.append((blurred.reshape(rows, cols), distance))
        images.append(inverses[each] @ blurred)
    return Problem("deblur", cases, np.concatenate(images), 1e-2)


def reach(rng, budgets=(0, 1, 3, 10, 20, 30)):
    """A map of 30×30 for each budget."""
    cases = [(scattered(0.6 + budget / 100, (30, 30), rng), budget) for budget in budgets]
    return Problem("reach", cases, np.array([answers.farthest(*case) for case in cases]), 1e-10)
