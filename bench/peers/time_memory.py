"""Peak memory, each in a process of its own. Linux only: it reads /proc."""

import subprocess
import sys
from pathlib import Path

import pytest
from points import sweep
from problems import case_text

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

PROBE = """
import re, sys
def status(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
{setup}
open("/proc/self/clear_refs", "w").write("5")  # forget the peak so far
before = status("VmRSS")
result = {call}
print(status("VmHWM") - {base}, file=sys.stderr)
"""
SETUP = "import numpy as np; from fastgrid import *; rng = np.random.default_rng(0); "
BEYOND = "before - getattr(result, 'nbytes', 0)"


def peak(setup, call, base, unit, **options):
    script = PROBE.format(setup=setup, call=call, base=base)
    tests = Path(__file__).parents[2] / "tests"
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tests, capture_output=True, check=True, **options
    )
    return int(run.stderr) / unit


def time_xm_stream(weigh, rng):
    grid = rng.integers(10_001, size=(500, 500)) / 100
    body = case_text((), grid, "%.2f")
    text = "".join(f"500 500 {radius}\n{body}" for radius in rng.uniform(2, 300, 200)).encode()
    setup, call = "from fastgrid.cli import main", "main(['xm'])"
    weigh("memory: fastgrid xm, 200 cases", lambda: peak(setup, call, 0, 1e6, input=text), "MB", 80)


@sweep(
    lambda *point: False,
    call=["disk_sum(grid, R)", "disk_mean(grid, R)", "best_sites(grid, R, 100)"],
    radius=[3, 100],
    dtype=["f4", ">f4"],
)
def time_sites(weigh, call, radius, dtype):
    setup = f"grid = rng.random((10_000, 10_000), 'f4').astype('{dtype}'); R = {radius}; "
    setup += "grid[::9, ::9] = np.nan"
    group = "memory: sites, 10,000×10,000, beyond input and output"
    weigh(group, lambda: peak(SETUP + setup, call, BEYOND, 1e6), "MB", 64)


@sweep(
    lambda *point: False,
    family=["random 0.45", "random 0.95", "solid", "open", "checkerboard", "stripes", "maze"],
    call=[
        "removal_costs(cells, (0, 0))",
        "removal_route(cells, (0, 0), (1999, 1999))",
        "farthest_pair(cells, 1)",
    ],
)
def time_obstacles(weigh, family, call):
    setup = SETUP + f"import families; cells = families.FAMILIES['{family}']((2000, 2000), rng)"
    group, most = ("farthest_pair", 100) if "pair" in call else ("costs and routes", 12)
    weigh(f"memory: {group}", lambda: peak(setup, call, BEYOND, 4e6), "B/cell", most)


@pytest.mark.full
def time_deblur(weigh):
    setup = SETUP + "blurred = blur(rng.random((1080, 1920)), 3)"
    group = "memory: deblur, 1080×1920 at D=3, whole process"
    weigh(group, lambda: peak(setup, "deblur(blurred, 3)", 0, 1e6), "MB", 1000)


@pytest.mark.full
def time_restore(weigh):
    setup = SETUP + "from scipy.ndimage import gaussian_filter as soften; "
    setup += "grey = soften(rng.integers(256, size=(4000, 6000), dtype='u1'), 2); "
    setup += "photograph = np.stack([grey] * 3)"
    call = "restore(photograph, psf=Gaussian(2), channel_axis=0)"
    group = "memory: restore, 24 megapixels in colour, whole process"
    weigh(group, lambda: peak(setup, call, 0, 1e6), "MB", 3000)


@sweep(lambda *point: False, ground=["radius=40", "radius=40, lonlat=(0, 30, 30, 55)"])
def time_cover(weigh, ground):
    setup = SETUP + "grid = rng.lognormal(0, 2, (3000, 3600)).astype('f4'); cover([[1]], 1, 1)"
    call = f"cover(grid, count=30, {ground})"
    weigh("memory: cover", lambda: peak(setup, call, "before", 3000 * 3600), "B/cell", 24)


@sweep(lambda *point: False, decay=["uniform", "inverse"])
def time_globe(weigh, decay):
    setup = SETUP + "grid = rng.random((12_000, 4000), 'f4')"
    call = f"disk_sum(grid, 20, decay='{decay}', lonlat=(0, -50, 33, 50))"
    group = "memory: lonlat, 12,000×4,000, beyond input and output"
    weigh(group, lambda: peak(setup, call, BEYOND, 1e6), "MB", 64)
