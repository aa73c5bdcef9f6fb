#!/usr/bin/env bash
# Build and test with each requirement at the oldest version that pyproject.toml allows.
source "$(dirname "$0")/common.sh"

new_env tools
grep --only-matching --extended-regexp '"[A-Za-z]+>=[0-9.]+"' pyproject.toml |
    tr --delete '"' | sed 's/>=/==/' | sort --unique | tee "$scratch/oldest.txt"
pip install --quiet --constraint "$scratch/oldest.txt" setuptools Cython
build_wheel --no-isolation
pip install --quiet --constraint "$scratch/oldest.txt" "$wheel[all]" --group test
pytest --quiet "$@"
