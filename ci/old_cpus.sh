#!/usr/bin/env bash
# Check the choice of SIMD level on emulated CPUs without AVX2 and without AVX-512. Debian, x86-64.
source "$(dirname "$0")/common.sh"

need_debian qemu-user
new_env tools
build_wheel
pip install --quiet "$wheel"
python ci/same_bytes.py write "$scratch"

check() {
    emulated=(qemu-x86_64 -cpu "$1" "$scratch/tools/bin/python" -m fastgrid)
    "${emulated[@]}" --version | grep "SIMD $2"
    { FASTGRID_SIMD=$3 "${emulated[@]}" --version 2>&1 || true; } | grep "this CPU has only"
    check_samples "${emulated[@]}"
    python ci/same_bytes.py check "$scratch" "${emulated[@]}"
}
check Nehalem baseline avx2
check max,-avx512f avx2 avx512
