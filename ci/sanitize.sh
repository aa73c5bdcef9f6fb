#!/usr/bin/env bash
# Run the tests under ASan and UBSan, with Cython's bounds checks on. Needs GCC on Linux.
source "$(dirname "$0")/common.sh"

new_env tools
# Python's own flags include -fwrapv, which would hide signed overflow.
FASTGRID_CHECKED=1 LDFLAGS="-fsanitize=address,undefined" \
    CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-wrapv" build_wheel
pip install --quiet "$wheel[all]" --group test

# Python never frees everything, and SciPy's exceptions need the C++ library loaded early.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    pytest --quiet --capture=sys "$@"
