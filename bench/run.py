"""Time fastgrid at each SIMD level of this CPU, on one thread and on all, and save the result.

Other arguments go to pytest, as in `-k blur`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import compare
import results

from fastgrid._runtime.dispatch import AVAILABLE, LEVEL

HERE = Path(__file__).resolve().parent
SAVED = HERE.parent / ".benchmarks"
# These pin an older BLAS kernel, which would slow the peers.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
THREADS = {
    "one": {"FASTGRID_WORKERS": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
    "all": {},
}


def run_pytest(folder, arguments, **settings):
    """The exit status, and the result if any benchmark ran."""
    environment = {name: value for name, value in os.environ.items() if name not in UNSET}
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "result.json")
        path.touch()
        options = ["-q", "-rfEs", "--benchmark-quiet", f"--benchmark-json={path}", *arguments]
        command = [sys.executable, "-m", "pytest", HERE / folder, *options]
        status = subprocess.call(command, cwd=HERE.parent, env=environment | settings)
        return status, json.loads(path.read_text(encoding="utf-8") or "null")


def time_alone(arguments):
    """Each setting gets a process, as both are read at import. The last describes the machine."""
    benchmarks = []
    for level in AVAILABLE[: AVAILABLE.index(LEVEL) + 1]:
        for threads, settings in THREADS.items():
            param = f"{level}, {'one thread' if threads == 'one' else 'all threads'}"
            print(param, flush=True)
            options = ["--benchmark-max-time=0.2", "--benchmark-min-rounds=3", *arguments]
            status, result = run_pytest("alone", options, FASTGRID_SIMD=level, **settings)
            if status or not result:
                return status, None
            for benchmark in result["benchmarks"]:
                benchmark["name"] += f"[{param}]"
                benchmark["fullname"] += f"[{param}]"
                benchmark["param"] = param
                benchmark["extra_info"] = {"level": level, "threads": threads}
            benchmarks += result["benchmarks"]
    return 0, result | {"benchmarks": benchmarks}


def next_path(name):
    """Numbered as pytest-benchmark numbers its own, so that no result replaces another."""
    taken = [int(path.name[:4]) for path in SAVED.glob("[0-9][0-9][0-9][0-9]_*")]
    return SAVED / f"{max(taken, default=0) + 1:04}_{name}.json"


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--peers", action="store_true", help="race other libraries instead")
    parser.add_argument("--quick", action="store_true", help="a sample of the races, timed briefly")
    parser.add_argument("--seed", type=int, default=0, help="for the inputs")
    parser.add_argument("--out", type=Path, metavar="JSON", help="default: new, in .benchmarks/")
    options, arguments = parser.parse_known_args()
    arguments.append(f"--seed={options.seed}")
    if options.quick:
        arguments.append("--quick")
    # A race with a wrong answer has no figure, and the others are worth keeping.
    status, result = run_pytest("peers", arguments) if options.peers else time_alone(arguments)
    if result:
        name = result["machine_info"]["key"] + ("-peers" if options.peers else "")
        path = options.out or next_path(name)
        results.save(result, path)
        print("", compare.report([results.load(path)]), "", f"Saved {path}", sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
