"""Stdin cases large enough to reach every kernel, and this machine's answers to them.

usage: same_bytes.py write FOLDER
       same_bytes.py check FOLDER COMMAND...
"""

import subprocess
import sys
from pathlib import Path

import numpy as np


def cases():
    rng = np.random.default_rng(0)
    for radius in 1.5, 4, 9, 40, 300:
        yield "xm", (120, 131, radius), rng.integers(10_000, size=(120, 131)) / 100
    for cols, rows, distance in [(10, 10, 1), (10, 10, 5), (3, 3, 1), (4, 4, 2)] * 50:
        yield "deblur", (cols, rows, distance), rng.integers(10_000, size=(rows, cols)) / 100
    for budget in range(31):
        yield "reach", (30, 30, budget), (rng.random((30, 30)) < 0.8).astype(int)


def main(action, folder, *command):
    if action == "write":
        command = sys.executable, "-m", "fastgrid"
        for name, header, grid in cases():
            with open(Path(folder, f"{name}.in"), "a") as file:
                np.savetxt(file, grid, "%g", header=" ".join(map(str, header)), comments="")
    for name in "xm", "deblur", "reach":
        output = subprocess.check_output([*command, name, Path(folder, f"{name}.in")], cwd=folder)
        expected = Path(folder, f"{name}.out")
        if action == "write":
            expected.write_bytes(output)
        elif output != expected.read_bytes():
            sys.exit(f"fastgrid {name} gave other bytes")
    print(f"{action}: done")


if __name__ == "__main__":
    main(*sys.argv[1:])
