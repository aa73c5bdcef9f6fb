"""The functions of `geo` are documented as fully as the others."""

import inspect
import re

import pytest

from fastgrid import geo
from fastgrid._geo.study import Options


def documented_names(function):
    entries = re.findall(r"(?m)^([\w, *]+?)(?: : .*)?\n    ", inspect.getdoc(function))
    return set(re.findall(r"\w+", " ".join(entries)))


@pytest.mark.parametrize("function", [geo.within, geo.sites, geo.cover])
def test_docstrings_are_whole(function):
    sections = set(re.findall(r"(\w+)\n---", inspect.getdoc(function)))
    assert {"Parameters", "Returns", "Raises", "Examples"} <= sections
    assert set(inspect.signature(function).parameters) <= documented_names(function)


def test_every_option_is_described():
    assert set(Options._fields) <= documented_names(geo.within)
