"""Name the points of a sweep, and say which of them the quick mode runs."""

import itertools

import pytest


def label(value):
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)


def sweep(quick=lambda *point: True, where=lambda *point: True, **axes):
    """Parametrize a benchmark over the product of its axes."""
    return pytest.mark.parametrize(
        list(axes),
        [
            pytest.param(
                *point,
                id=" ".join(
                    f"{name}:{label(value)}" for name, value in zip(axes, point, strict=True)
                ),
                marks=[] if quick(*point) else [pytest.mark.full],
            )
            for point in itertools.product(*axes.values())
            if where(*point)
        ],
    )
