#!/usr/bin/env bash
# Build a wheel from the sdist, try it in a clean environment, then lint and test.
# PYTHON picks the interpreter, and CC the compiler.
source "$(dirname "$0")/common.sh"

new_env tools
build_wheel
(
    new_env clean
    pip install --quiet "$wheel"
    check_samples fastgrid
)

pip install --quiet "$wheel[all]" --group test --group lint
ruff check .
ruff format --check .
find src -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi' | xargs cython-lint
mypy
pytest --quiet "$@"
