#!/usr/bin/env bash
# Fuzz each parser with atheris, for SECONDS_EACH (600), and with ASan on the compiled reader.
source "$(dirname "$0")/common.sh"

need_debian clang libclang-rt-dev
new_env tools
pip install --quiet atheris
FASTGRID_CHECKED=1 CC=clang LDSHARED="clang -shared" CFLAGS="-fsanitize=address,fuzzer-no-link" \
    build_wheel
pip install --quiet "$wheel[all]" --group test

runtime=$(python -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so
export ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc PYTHONPATH="$root/tests"
for parser in ${@:-cases table points geojson movingai ros ascii}; do
    LD_PRELOAD=$runtime python ci/fuzz.py "$parser" "$scratch" \
        -max_total_time="${SECONDS_EACH:-600}" -max_len=400 -verbosity=0 -print_final_stats=1
done
