"""A library that only some races need."""

import pytest


class Optional:
    """Stands for a module. A race that uses it is skipped, by its name, if it is not installed."""

    def __init__(self, name):
        self._name = name

    def __getattr__(self, member):
        if member.startswith("_"):  # pytest looks for such markers as it collects
            raise AttributeError(member)
        found = getattr(pytest.importorskip(self._name), member)
        setattr(self, member, found)
        return found
