"""Whole processes, as a user's shell would run them."""

import sys
from functools import partial
from pathlib import Path

import answers
import numpy as np
import problems
import pytest
from families import scattered
from optional import Optional
from points import sweep
from problems import FASTGRID, run

rasterio = Optional("rasterio")
Image = Optional("PIL.Image")
data = Optional("skimage.data")

SCRIPTS = Path(__file__).parent / "file_scripts"
NEEDS = {"sites": "cv2", "blur": "cv2", "restore": "diplib", "route": "dijkstra3d"}


def race_stdin(race, tmp_path, problem, at_most):
    path = tmp_path / "cases"
    path.write_text(problem.text())
    race(
        f"fastgrid {problem.command}",
        partial(problems.run_on_file, problem.command, path),
        {"python -c pass": partial(run, sys.executable, "-c", "pass")},
        lambda output, _: problem.is_solved_by(output.split()),
        at_most=at_most,
    )


def time_xm(race, rng, tmp_path):
    race_stdin(race, tmp_path, problems.xm(rng), 3)


def time_xm_from_a_pipe(race, rng, tmp_path):
    path = tmp_path / "cases"
    path.write_text(problems.xm(rng).text())
    piped = partial(run, "sh", "-c", 'cat "$1" | "$0" xm', FASTGRID, path)
    peers = {"from a file": partial(run, "sh", "-c", '"$0" xm < "$1"', FASTGRID, path)}
    race("fastgrid xm, from a pipe", piped, peers, bytes.__eq__, at_most=1.25)


def time_deblur(race, rng, tmp_path):
    race_stdin(race, tmp_path, problems.deblur(rng), 3.5)


@sweep(budget=[3, 30])
def time_reach(race, rng, tmp_path, budget):
    race_stdin(race, tmp_path, problems.reach(rng, [budget]), 1.5)


@sweep(
    lambda command, side: side == 256,
    command=["sites", "blur", "restore", "route"],
    side=[256, 3000],
)
def time_files(race, rng, tmp_path, command, side):
    pytest.importorskip(NEEDS[command])
    source = tmp_path / "in.png"
    out = [tmp_path / "ours.png", tmp_path / "theirs.png"]
    picture = np.pad(data.camera(), (0, max(side - 512, 0)), "symmetric")[:side, :side]
    script = [sys.executable, SCRIPTS / f"{command}.py"]
    if command == "sites":
        source = tmp_path / "in.tif"
        layout = {"crs": "EPSG:32631", "transform": rasterio.Affine(100, 0, 5e5, 0, -100, 5e6)}
        with rasterio.open(source, "w", "GTiff", side, side, 1, dtype="float32", **layout) as file:
            file.write(rng.lognormal(size=(1, side, side)).astype("f4"))
        ours = [source, "--radius", 15]
        theirs = [source, 15]
    elif command == "route":
        obstacles = scattered(0.45, (side, side), rng)
        Image.fromarray(~obstacles).convert("L").save(source)
        goal = f"{side - 1},{side - 1}"
        ours = [source, "--from", "0,0", "--to", goal]
        theirs = [source, "0,0", goal]
    else:
        Image.fromarray(answers.blurred(picture, 3).round().astype("u1")).save(source)
        ours = [source, out[0], "--distance", 3]
        theirs = [source, out[1], 3]

    def agree(our_text, their_text):
        if command == "sites":
            return our_text.splitlines()[1].split()[1:3] == their_text.split()[:2]
        if command == "route":  # the script's float32 costs lose the steps, and at times a removal
            ours = int(our_text.split(b"removals")[1].split()[0])
            fewest = answers.removals(obstacles, (0, 0))[0][-1, -1]
            return ours == fewest and int(their_text.split()[1]) <= fewest + 1
        ours, theirs = (np.asarray(Image.open(path), float) for path in out)
        if command == "blur":
            return abs(ours - theirs).max() <= 1
        return np.std(ours - picture) <= np.std(theirs - picture)

    race(
        f"file commands, {'small' if side == 256 else 'large'} file",
        partial(run, FASTGRID, command, *ours),
        {"a short script": partial(run, *script, *theirs)},
        agree,
        at_most=1.1 if side == 256 else 1,
    )
