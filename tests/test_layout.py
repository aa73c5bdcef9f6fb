"""Imports point one way, and every public function is documented in full."""

import inspect
import re
from pathlib import Path

import pytest

import fastgrid

SOURCE = Path(__file__).parents[1] / "src" / "fastgrid"
JOBS = {"sites": "_sites", "imaging": "_imaging", "obstacles": "_obstacles"}
BASE = {"_runtime", "_limits", "_earth", "_arguments"}
MAY_IMPORT = {
    "_limits": set(),
    "_earth": set(),
    "_runtime": {"_limits"},
    "_arguments": BASE,
    "_fft": BASE,
    "_convolve": BASE | {"_fft"},
    "_io": BASE,
    "_sites": BASE | {"_convolve", "_fft"},
    "_imaging": BASE | {"_convolve", "_fft"},
    "_obstacles": BASE,
    "_geo": BASE | {"_convolve", "_sites", "_io"},
    "geo": BASE | {"_convolve", "_sites", "_geo"},
    **{facade: BASE | {"_convolve", job} for facade, job in JOBS.items()},
}


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_point_down(part):
    files = [*SOURCE.glob(f"{part}.py"), *SOURCE.glob(f"{part}/**/*.p[xy]*")]
    text = "".join(path.read_text("utf-8") for path in files if path.suffix != ".pyc")
    named = set(
        re.findall(r'(?:from |import |include "|Kernel\(")fastgrid(?:[./]| import )(\w+)', text)
    )
    assert files and named <= MAY_IMPORT[part] | {part}


@pytest.mark.parametrize("name", [name for name in fastgrid.__all__ if name.islower()])
def test_docstrings_are_whole(name):
    function = getattr(fastgrid, name)
    text = inspect.getdoc(function)
    assert {"Parameters", "Returns", "Raises", "Examples"} <= set(re.findall(r"(\w+)\n---", text))
    listed = re.findall(r"\w+", " ".join(re.findall(r"(?m)^([\w, ]+?)(?: : .*)?\n    ", text)))
    assert set(inspect.signature(function).parameters) <= set(listed)
