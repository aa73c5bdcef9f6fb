"""Whole processes, as a user's shell would run them."""

import io
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from families import scattered
from PIL import Image
from points import sweep
from skimage import data

from fastgrid import NotUniqueError, best_site, blur, deblur, farthest_pair

FASTGRID = Path(sys.executable).with_name("fastgrid")
SCRIPTS = Path(__file__).parent / "file_scripts"


def run(*command, stdin=None):
    with open(stdin or __file__) as source:
        return subprocess.run(
            map(str, command), stdin=source, capture_output=True, check=True
        ).stdout


def case_text(header, rows, form):
    text = io.StringIO()
    np.savetxt(text, rows, form, header=" ".join(map(str, header)), comments="")
    return text.getvalue()


def race_stdin(race, tmp_path, command, text, expected, tolerance, at_most):
    (path := tmp_path / "cases").write_text(text)

    def agree(output, _):
        return np.allclose(np.array(output.split(), float), expected, rtol=0, atol=tolerance)

    ours = partial(run, FASTGRID, command, stdin=path)
    peers = {"python -c pass": partial(run, sys.executable, "-c", "pass")}
    race(f"fastgrid {command}", ours, peers, agree, at_most=at_most)


def time_xm(race, rng, tmp_path):
    radii = np.linspace(2, 300, 10).round(1)
    grids = rng.integers(10_001, size=(10, 500, 500)) / 100
    cases = list(zip(grids, radii, strict=True))
    text = "".join(case_text((500, 500, radius), grid, "%.2f") for grid, radius in cases)
    race_stdin(race, tmp_path, "xm", text, [best_site(*case).value for case in cases], 6e-4, 3)


def time_deblur(race, rng, tmp_path):
    texts, expected = [], []
    while len(texts) < 10_000:
        rows, cols = rng.integers(6, 11, size=2)
        distance = rng.integers(1, min(rows, cols) // 2 + 1)
        blurred = blur(rng.integers(101, size=(rows, cols)), distance).round(2)
        try:
            expected.extend(deblur(blurred, distance).flat)
        except NotUniqueError:
            continue
        texts.append(case_text((cols, rows, distance), blurred, "%.2f"))
    race_stdin(race, tmp_path, "deblur", "".join(texts) + "0 0 0\n", expected, 6e-3, 3.5)


@sweep(budget=[3, 30])
def time_reach(race, rng, tmp_path, budget):
    obstacles = scattered(0.6, (30, 30), rng)
    text, expected = case_text((30, 30, budget), obstacles, "%d"), farthest_pair(obstacles, budget)
    race_stdin(race, tmp_path, "reach", text, expected.distance, 1e-9, 1.5)


@sweep(
    lambda command, side: side == 256,
    command=["sites", "blur", "restore", "route"],
    side=[256, 3000],
)
def time_files(race, rng, tmp_path, command, side):
    source, out = tmp_path / "in.png", [tmp_path / "ours.png", tmp_path / "theirs.png"]
    picture = np.pad(data.camera(), (0, max(side - 512, 0)), "symmetric")[:side, :side]
    script = [sys.executable, SCRIPTS / f"{command}.py"]
    if command == "sites":
        source = tmp_path / "in.tif"
        layout = {"crs": "EPSG:32631", "transform": rasterio.Affine(100, 0, 5e5, 0, -100, 5e6)}
        with rasterio.open(source, "w", "GTiff", side, side, 1, dtype="float32", **layout) as file:
            file.write(rng.lognormal(size=(1, side, side)).astype("f4"))
        ours, theirs = [source, "--radius", 15], [source, 15]
    elif command == "route":
        Image.fromarray(~scattered(0.45, (side, side), rng)).convert("L").save(source)
        goal = f"{side - 1},{side - 1}"
        ours, theirs = [source, "--from", "0,0", "--to", goal], [source, "0,0", goal]
    else:
        Image.fromarray(blur(picture, 3).round().astype("u1")).save(source)
        ours, theirs = [source, out[0], "--distance", 3], [source, out[1], 3]

    def agree(our_text, their_text):
        if command == "sites":
            return our_text.splitlines()[1].split()[1:3] == their_text.split()[:2]
        if command == "route":  # the script's float32 costs lose the steps, and at times a removal
            ours = int(our_text.split(b"removals")[1].split()[0])
            return 0 <= int(their_text.split()[1]) - ours <= 1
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
