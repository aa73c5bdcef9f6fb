#!/usr/bin/env bash
# Cross-build for Windows with MinGW, and run the tests under Wine. Debian, x86-64, with micromamba.
# With FASTGRID_ONE_LANE=1 it compiles just the branches that MSVC would.
source "$(dirname "$0")/common.sh"

need_debian wine wine64 gcc-mingw-w64-x86-64-win32
new_env tools
pip install --quiet build setuptools Cython
version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')

windows="$scratch/windows"
packages="$windows/Lib/site-packages"
micromamba create --quiet --yes --prefix "$windows" --platform win-64 --channel conda-forge \
    "python=$version"
# pip reads markers for this machine, so two packages that only Windows needs are named here.
pip install --quiet --target "$packages" --platform win_amd64 --only-binary=:all: \
    --group test colorama tzdata --requirement <(python -c '
import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
extras = project["optional-dependencies"]
del extras["all"]
print(*sum(extras.values(), project["dependencies"]), sep="\n")')

python -m build --sdist --outdir "$scratch" "$root" >/dev/null
tar --extract --file "$scratch"/*.tar.gz --directory "$scratch"
(
    cd "$scratch"/fastgrid-*/
    export CC=x86_64-w64-mingw32-gcc
    export LDSHARED="$CC -shared -static-libgcc"
    export CPPFLAGS="-I$windows/include -DMS_WIN64 -D_UCRT"
    _PYTHON_HOST_PLATFORM=mingw_x86_64 SETUPTOOLS_EXT_SUFFIX=.pyd python setup.py --quiet \
        build --build-lib "$packages" \
        build_ext --libraries ucrt --link-objects "$windows/python${version/./}.dll"
)

# Wine's own C library lacks functions that NumPy calls, and Python needs pipes for its streams.
export WINEPREFIX="$scratch/wine" WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b
windows_python() { cat | wine "$windows/python.exe" "$@" 2>&1 | cat; }
wine winecfg -v win10 >/dev/null 2>&1
check_samples windows_python -m fastgrid
windows_python -m pytest --quiet -p no:cacheprovider "$@" </dev/null
wineserver --kill || true
