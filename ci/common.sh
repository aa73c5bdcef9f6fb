# Sourced by the other scripts: a scratch folder, and clean environments in it.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$root"

# new_env NAME: make a virtual environment with a current pip, and put it first on the PATH.
new_env() {
    "${PYTHON:-python3}" -m venv "$scratch/$1"
    PATH="$scratch/$1/bin:$PATH"
    pip install --quiet --upgrade pip
}

# Build from the sdist, so that nothing stale or unlisted in the checkout can play a part.
build_wheel() {
    pip install --quiet build
    python -m build "$@" --outdir "$scratch/dist" "$root" >"$scratch/build.log" 2>&1 ||
        { tail -n 50 "$scratch/build.log"; return 1; }
    wheel=$(echo "$scratch"/dist/*.whl)
}

# check_samples COMMAND...: each stdin sample must give its answer, byte for byte.
check_samples() {
    for sample in "$root"/tests/cases/*.in; do
        name=$(basename "$sample")
        (cd "$scratch" && "$@" "${name%%-*}" <"$sample") | cmp - "${sample%.in}.out"
    done
}

# need_debian PACKAGE...
need_debian() {
    dpkg --status "$@" >/dev/null 2>&1 ||
        { apt-get update --quiet && apt-get install --quiet --yes "$@"; }
}
