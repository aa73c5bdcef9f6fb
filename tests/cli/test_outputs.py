"""An output lies where it should, and changes nothing else."""

import os
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import rasterio
from files import GRID, UTM, load, save, save_raster, symlink
from numpy.testing import assert_array_equal
from rasterio.transform import Affine

from fastgrid import cli


@pytest.mark.parametrize(
    "others", ["towns.shp towns.prj", "towns.shp", "towns.SHP towns.PRJ", "towns.dat towns.prj"]
)
@pytest.mark.parametrize("source", ["a.tif", "a.npy"])
def test_another_data_set_keeps_its_prj(refuse, others, source):
    save(source, GRID)
    for name in others.split():
        Path(name).write_text("theirs")
    assert "would share towns." in refuse(f"sites {source} --radius 1 --field towns.asc")


def test_a_name_in_another_case_keeps_its_prj():
    """Whether that is the same stem depends on the file system."""
    save("a.tif", GRID)
    for name in "Towns.shp", "Towns.prj":
        Path(name).write_text("theirs")
    is_shared = Path("towns.prj").exists()
    status = cli.main(["sites", "a.tif", "--radius", "1", "--field", "towns.asc"])
    assert status == (1 if is_shared else 0)
    assert Path("Towns.prj").read_text() == "theirs"


def test_any_name_can_be_printed_to_a_pipe(python):
    Path("a.csv").write_text("x,y,name\n1,1,Ŵaŵa\n2,5,Łódź\n9,3,東京\n", "utf-8")
    result = python("-m", "fastgrid", "within", "a.csv", "--at", "a.csv", "--radius", "2")
    assert "Ŵaŵa" in result.stdout.decode(), result.stderr


def test_a_field_can_be_written_twice_beside_its_input(run):
    save("a.tif", GRID)
    for _ in range(2):
        run("sites a.tif --radius 1 --field a.asc --plot a.png")
    assert "a.prj" in os.listdir()
    assert rasterio.open("a.asc").crs.to_epsg() == 32633


@pytest.mark.parametrize("suffix", [".tif", ".asc"])
@pytest.mark.parametrize("source", ["a.tif", "a.npy"])
@pytest.mark.parametrize("is_linked", [False, True])
def test_old_side_files_never_misplace_a_field(run, suffix, source, is_linked):
    save(source, GRID)
    Path("far").mkdir()
    target = Path("far/old" + suffix)
    save_raster(target, GRID, crs="EPSG:4326", transform=Affine(1, 0, 5, 0, -1, 50))
    link = symlink("link" + suffix, target) if is_linked else target
    if suffix == ".tif":
        for name in target, link:
            name.with_suffix(".tfw").write_text("1\n0\n0\n-1\n5\n50\n")
    run(f"sites {source} --radius 1 --field {link}")
    for name in target, link:
        with rasterio.open(name) as raster:
            assert_array_equal(raster.read(1), GRID)
            if source == "a.tif":
                assert (raster.transform, raster.crs.to_epsg()) == (UTM["transform"], 32633)
            else:
                assert not raster.crs and raster.transform.c == 0


@pytest.mark.parametrize("axes", [(80, 60, 60, -80), (100, 0, 0, 100), (-100, 0, 0, -100)])
def test_an_ascii_grid_cannot_turn(refuse, axes):
    save_raster("a.tif", GRID, crs=UTM["crs"], transform=Affine(*axes[:2], 5e5, *axes[2:], 4e6))
    assert "cannot hold a rotated" in refuse("sites a.tif --radius 1 --field f.asc")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_kill_leaves_nothing(name):
    save("a.npy", GRID)
    script = (
        "import signal, time; from fastgrid import cli; from fastgrid._io import npy;"
        f"signal.signal(signal.{name}, signal.SIG_DFL);"
        f"npy.write = lambda path, _: (path.touch(), signal.raise_signal(signal.{name}));"
        "cli.main('sites a.npy --radius 1 --field f.npy'.split())"
    )
    assert subprocess.run([sys.executable, "-B", "-c", script]).returncode > 128
    assert list(Path().iterdir()) == [Path("a.npy")]


@pytest.mark.parametrize(
    "command",
    ["sites a.npy --radius 2", "route a.npy --budget 9", "restore a.npy b.npy --distance 0"],
)
def test_plots_ignore_the_settings(run, command):
    save("a.npy", np.where(GRID < 99, 0, GRID))
    run(f"{command} --plot usual.png")
    with matplotlib.rc_context({"image.origin": "lower", "font.size": 30, "text.usetex": True}):
        run(f"{command} --plot other.png")
    assert_array_equal(load("usual.png"), load("other.png"))
