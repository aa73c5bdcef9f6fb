#!/usr/bin/env bash
# Cross-build for aarch64, and check under emulation that the output bytes match. Debian, x86-64.
source "$(dirname "$0")/common.sh"

need_debian qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross python3-venv python3-dev
PYTHON=/usr/bin/python3 new_env tools
version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')

# Unpack Debian's arm64 Python with an apt state of its own, so the system's is left alone.
arm="$scratch/arm"
mkdir -p "$arm/lists/partial" "$arm/debs"
apt=(apt-get --quiet -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o APT::Sandbox::User="$(id -un)" -o Dir::State::Lists="$arm/lists" -o Dir::Cache="$arm")
"${apt[@]}" update >/dev/null
(cd "$arm/debs" && "${apt[@]}" download "python$version-minimal" \
    "libpython$version-"{minimal,stdlib,dev} libc6 libexpat1 zlib1g >/dev/null)
for deb in "$arm"/debs/*.deb; do dpkg --extract "$deb" "$arm"; done

build_wheel
pip install --quiet "$wheel" setuptools Cython
python ci/same_bytes.py write "$scratch"

tar --extract --file "$scratch"/dist/*.tar.gz --directory "$arm"
(
    cd "$arm"/fastgrid-*
    export CC=aarch64-linux-gnu-gcc
    export LDSHARED="$CC -shared -Wl,--no-warn-search-mismatch"
    export CPPFLAGS="-I$arm/usr/include/python$version -idirafter $arm/usr/include"
    _PYTHON_HOST_PLATFORM=linux-aarch64 SETUPTOOLS_EXT_SUFFIX=.so \
        python setup.py --quiet build --build-lib "$arm/site"
)
emulated=(env PYTHONPATH="$arm/site" qemu-aarch64 -L "$arm" "$arm/usr/bin/python$version" -m fastgrid)
"${emulated[@]}" --version | grep "SIMD baseline"
check_samples "${emulated[@]}"
python ci/same_bytes.py check "$scratch" "${emulated[@]}"
