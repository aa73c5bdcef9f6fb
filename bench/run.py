"""Run the benchmarks, and save the result for this CPU and SIMD level.

Other arguments go to pytest, as in `-k blur`. A result that lacks points of the one in
bench/results/ leaves that one alone, and is saved under .benchmarks/ with the time in its name.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import compare

HERE = Path(__file__).parent
# These pin an older BLAS kernel, which would slow the peers.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def save(result, is_whole, kept=compare.RESULTS, others=HERE.parent / ".benchmarks"):
    """Write a result with a line to a point, and return its path."""
    key, points = result["machine_info"]["key"], result["benchmarks"]
    path = kept / f"{key}.json"
    is_fuller = path.exists() and compare.load(path).points.keys() - map(compare.key_of, points)
    if is_fuller and not is_whole:
        path = others / f"{key}-{time.strftime('%Y%m%d-%H%M%S')}.json"
    rest = json.dumps({name: part for name, part in result.items() if name != "benchmarks"})
    lines = ",\n".join(map(json.dumps, points))
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'{rest[:-1]},\n"benchmarks": [\n{lines}\n]}}\n')
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--quick", action="store_true", help="a sample of the points, timed briefly"
    )
    parser.add_argument("--seed", default="0", help="for the inputs")
    options, choice = parser.parse_known_args()
    choice += ["--quick"] * options.quick
    with tempfile.TemporaryDirectory() as folder:
        fresh = Path(folder, "result.json")
        fixed = ["-q", "--benchmark-quiet", f"--benchmark-json={fresh}", f"--seed={options.seed}"]
        status = subprocess.call(
            [sys.executable, "-m", "pytest", HERE, *fixed, *choice],
            env={name: value for name, value in os.environ.items() if name not in UNSET},
        )
        # A point whose answer is wrong has no figure. The others are worth keeping.
        if fresh.exists() and fresh.stat().st_size:
            path = save(json.loads(fresh.read_text()), is_whole=not (choice or status))
            print(compare.summary([compare.load(path)]), f"\nSaved {path}", sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
