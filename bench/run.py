"""Run the benchmarks, and save the result for this CPU and SIMD level.

Arguments other than --quick go to pytest, as in `-k blur` or `--seed 7`. Only a whole run
replaces the kept result; any other is saved under .benchmarks/.
"""

import os
import subprocess
import sys
from pathlib import Path

import compare
import machine

HERE = Path(__file__).parent
# These pin an older BLAS kernel, which would slow the peers.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def main(arguments):
    folder = HERE.parent / ".benchmarks" if arguments else compare.RESULTS
    folder.mkdir(exist_ok=True)
    fresh = folder / f"{machine.describe()['key']}.new"
    options = ["-q", "--benchmark-quiet", f"--benchmark-json={fresh}"]
    status = subprocess.call(
        [sys.executable, "-m", "pytest", HERE, *options, *arguments],
        env={name: value for name, value in os.environ.items() if name not in UNSET},
    )
    if status:
        fresh.unlink(missing_ok=True)
        return status
    result = fresh.replace(fresh.with_suffix(".json"))
    print(compare.summary([compare.load(result)]), f"\nSaved {result}", sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
