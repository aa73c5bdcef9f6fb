"""The commands sites, blur, restore and route, from the file in to the file out."""

import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
import rasterio
from files import ACROSS, ASCII_HEADER, GRID, MAZE, UTM, assert_sites, load, save, save_raster
from numpy.testing import assert_allclose
from PIL import Image
from rasterio.transform import Affine
from scenes import photograph, shake
from scipy import ndimage, signal

import fastgrid
from fastgrid import cli
from fastgrid._io.output import replacing
from fastgrid.cli import _progress


@pytest.mark.parametrize("name", ["a.NPY", "a.csv", "a.tif", "a.asc", "a.PNG", "a.pgm", "a.tiff"])
def test_sites_reads_every_format_with_nodata(run, name):
    save(name, GRID)
    nodata = int(GRID.max())
    expected = fastgrid.best_sites(np.where(np.equal(GRID, nodata), np.nan, GRID), 2.5, 3)
    assert_sites(run(f"sites {name} --radius 2.5 --count 3 --nodata {nodata} --json"), expected)


def test_sites_prints_a_table_with_cell_centres(run):
    save("a.tif", np.array([[1.0, 2], [7, 3]]))
    assert run("sites a.tif --radius 1").splitlines() == [
        "site  row  col  value       x        y  within",
        "   1    1    0      7  500050  3999850       7",
    ]


@pytest.mark.parametrize(
    ("crs", "transform", "cell_size"),
    [
        ("EPSG:32633", Affine(100, 0, 5e5, 0, -50, 0), (50, 100)),
        ("EPSG:32633", Affine(80, 30, 0, 60, -40, 0), (50, 100)),  # rotated
        ("EPSG:2263", Affine(300, 0, 1e6, 0, -300, 2e5), 91.44018),  # US survey feet
        ("EPSG:4326", Affine(0.001, 0, 10, 0, -0.001, 60.006), (111.4123, 55.8000)),
    ],
)
def test_sites_in_metres(run, crs, transform, cell_size):
    save_raster("a.tif", GRID, crs=crs, transform=transform)
    (site,) = run("sites a.tif --radius 0.33km --json")
    (expected,) = fastgrid.best_sites(GRID, 330, 1, cell_size=cell_size)
    assert site["value"] == pytest.approx(expected.value, rel=1e-4)


def test_sites_reads_the_chosen_band_with_its_scale(run, refuse):
    save_raster("a.tif", np.stack([GRID[::-1], GRID]), **UTM)
    with rasterio.open("a.tif", "r+") as dataset:
        dataset.scales, dataset.offsets = (1, 0.1), (0, 5)
    expected = fastgrid.best_sites(GRID * 0.1 + 5, 2, 1)
    assert_sites(run("sites a.tif --radius 2 --band 2 --json"), expected)
    assert "--band" in refuse("sites a.tif --radius 2")
    assert "no band 3" in refuse("sites a.tif --radius 2 --band 3")


def test_sites_reads_the_stored_values_of_a_pgm(run):
    Path("a.pgm").write_text("P2 2 1 1000 7 901\n")
    assert_sites(run("sites a.pgm --radius 1 --json"), [(0, 1, 901)])


@pytest.mark.parametrize("name", ["ok.png", "ok.csv", "ok.tif"])
def test_sites_stand_where_allowed(run, name):
    allowed = np.zeros_like(GRID)
    allowed[3, 4] = 255
    save("a.tif", GRID)
    save(name, allowed)
    (site,) = run(f"sites a.tif --radius 3 --allowed {name} --json")
    assert (site["row"], site["col"]) == (3, 4)


def test_a_mask_must_cover_the_same_cells(refuse):
    save("a.tif", GRID)
    save("small.png", GRID[1:])
    assert "small.png: has 11 x 15" in refuse("sites a.tif --radius 3 --allowed small.png")


@pytest.mark.parametrize("name", ["sum.tif", "sum.asc", "sum.NPY", "sum.csv"])
def test_field_holds_every_sum(run, name):
    cells = np.tile(GRID, (10, 7)).astype(np.float32)
    cells[:6, :6] = -9999
    save_raster("a.tif", cells, nodata=-9999, **UTM)
    run(f"sites a.tif --radius 2 --field {name} --plot a.png")
    if name == "sum.NPY":
        field = np.load(name)
    elif name == "sum.csv":
        field = np.loadtxt(name, delimiter=",")
    else:
        with rasterio.Env(AAIGRID_DATATYPE="Float64"), rasterio.open(name) as dataset:
            assert (dataset.transform, dataset.nodata) == (UTM["transform"], -9999)
            assert dataset.crs.to_epsg() == 32633
            field = dataset.read(1, masked=True).filled(np.nan)
    assert_allclose(field, fastgrid.disk_sum(np.where(cells < 0, np.nan, cells), 2), rtol=1e-12)
    assert load("a.png").ndim == 3


def test_a_sum_equal_to_nodata_is_not_lost(run):
    save_raster("a.tif", np.array([[200, 55, 255, 255]], np.uint8), nodata=255, **UTM)
    run("sites a.tif --radius 2 --decay uniform --field sum.tif")
    with rasterio.open("sum.tif") as dataset:
        assert dataset.read(1, masked=True).tolist() == [[255, 255, 55, None]]


@pytest.mark.parametrize(
    ("suffix", "channels", "dtype"),
    [
        (".png", (), "uint8"),
        (".png", (2,), "uint8"),
        (".png", (3,), "uint8"),
        (".png", (4,), "uint8"),
        (".png", (), "uint16"),
        (".pgm", (), "uint16"),
        (".tiff", (), "int32"),
        (".tiff", (), "float32"),
    ],
)
def test_blur_keeps_mode_depth_and_alpha(run, suffix, channels, dtype):
    top = 255 if dtype == "uint8" else 60_000
    pixels = np.random.default_rng(1).uniform(0, top, (6, 7, *channels)).astype(dtype)
    save("a" + suffix, pixels)
    run(f"blur a{suffix} b{suffix} --distance 2")
    run(f"blur a{suffix} b.npy --distance 2")
    expected = fastgrid.blur(pixels, 2, channel_axis=-1 if channels else None)
    if channels in [(2,), (4,)]:
        weighted = pixels * 1.0 * pixels[..., -1:]
        expected = fastgrid.blur(weighted, 2, channel_axis=-1) / expected[..., -1:]
        expected[..., -1] = pixels[..., -1]
    assert_allclose(np.load("b.npy"), expected)
    assert load("b" + suffix).dtype == load("a" + suffix).dtype
    assert_allclose(load("b" + suffix), expected, atol=0.01 if dtype == "float32" else 0.5)


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.jpg"])
def test_blur_honours_exif_orientation(run, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    options = {"quality": 100} if name == "a.jpg" else {}
    Image.fromarray(GRID).save(name, exif=exif, **options)
    run(f"blur {name} b.png --distance 0")
    assert_allclose(load("b.png").astype(int), np.rot90(GRID, -1), atol=2)


def test_blur_mixes_a_palettes_colours_not_its_indices(run):
    image = Image.fromarray(np.array([[0, 1]], np.uint8))
    image.putpalette([200, 0, 0, 0, 0, 100])
    image.save("a.png")
    run("blur a.png b.png --distance 1")
    assert load("b.png").tolist() == [[[100, 0, 50]] * 2]


def interlaced(png):
    header = png[12:28] + b"\1"
    return png[:12] + header + zlib.crc32(header).to_bytes(4) + png[33:]


def test_depth_is_never_cut_silently(refuse):
    deep = np.stack([GRID] * 3).astype(np.uint16) * 257
    save_raster("rgb.png", deep)
    Path("laced.png").write_bytes(interlaced(Path("rgb.png").read_bytes()))
    Path("rgb.ppm").write_text("P3 # wide\n1 1 1000 5 6 7\n")
    for name in ["rgb.png", "laced.png", "rgb.ppm"]:
        assert "cannot keep its depth" in refuse(f"blur {name} b.tif --distance 1")
    save("grey.png", deep[0])
    save("unit.npy", GRID / 255)
    save("place.tif", GRID)
    assert "b.jpg: cannot hold uint16" in refuse("blur grey.png b.jpg --distance 1")
    assert "0 to 255" in refuse("blur unit.npy b.png --distance 1")
    assert "GeoTIFF" in refuse("blur place.tif b.tif --distance 1")


def test_restore_clips_only_integer_formats(run):
    sharp = np.zeros((32, 32))
    sharp[8:20, 10:24] = 300
    blurred = fastgrid.blur(sharp, 2).clip(0, 255)
    save("a.npy", blurred)
    run("restore a.npy b.npy --distance 2 --noise 0.5")
    run("restore a.npy b.png --distance 2 --noise 0.5 --plot c.png")
    restored = fastgrid.restore(blurred, 2, noise=0.5)
    assert_allclose(np.load("b.npy"), restored, atol=1e-3)
    assert_allclose(load("b.png"), restored.clip(0, 255), atol=0.501)
    assert load("c.png").ndim == 3


@pytest.mark.parametrize("suffix", ["npy", "csv", "tif", "png"])
def test_a_found_shake_can_be_given_again(run, suffix):
    np.save("a.npy", photograph(shake(11))[:128, :128])
    report = run(f"restore a.npy b.npy --save-psf psf.{suffix} --plot c.png")
    assert report.startswith("found Shake(")
    run(f"restore a.npy c.npy {report.partition(' use ')[2]}")
    blurred, found, given = (np.load(f"{name}.npy") for name in "abc")
    assert np.std(given - found) < (0.1 if suffix == "png" else 0.001) * np.std(found - blurred)


def test_a_stack_is_no_psf(refuse):
    np.save("a.npy", photograph(shake(11)))
    page = Image.new("L", (5, 5), 9)
    page.save("psf.tif", save_all=True, append_images=[page, page])
    assert "psf.tif: is a stack of 3 pages" in refuse("restore a.npy b.npy --psf psf.tif")
    assert "is an input" in refuse("restore a.npy b.npy --save-psf a.npy")


def test_restore_finds_a_blur_or_takes_one(run, refuse, rng):
    scene = ndimage.gaussian_filter(rng.random((150, 160)), 0.6) * 255
    line = fastgrid.Motion(9, 30)
    blurred = signal.fftconvolve(scene, line.kernel(), "valid").round()
    save("sharp.png", scene.astype("u1"))
    save("a.png", blurred.astype("u1"))
    save("psf.csv", line.kernel())
    assert "no blur found" in refuse("restore sharp.png b.png")
    option = run("restore a.png b.npy").partition(" use ")[2]
    run(f"restore a.png c.npy {option}")
    assert option.startswith("--motion") and (np.load("b.npy") == np.load("c.npy")).all()
    run("restore a.png d.npy --psf psf.csv")
    assert_allclose(
        np.load("d.npy"), fastgrid.restore(blurred, psf=np.loadtxt("psf.csv", delimiter=","))
    )
    assert "is an input" in refuse("restore a.png psf.csv --psf psf.csv")


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("a.csv", MAZE),
        ("a.npy", MAZE.astype(bool)),
        ("a.tif", MAZE),
        ("a.tiff", 255 - 255 * MAZE),
        ("a.png", MAZE == 0),
        ("a.png", np.dstack([0 * MAZE, 255 * MAZE])),  # black on a transparent ground
        ("a.png", np.dstack([255 - 200 * MAZE] * 3)),
        ("a.pgm", (1 - MAZE.astype(np.uint16)) * 60_000 + 300),
    ],
)
def test_route_reads_every_format(run, name, cells):
    save(name, cells)
    route = run(f"route {name} {ACROSS} --json")
    assert (route["removed"], len(route["cells"]), route["distance"]) == ([[2, 2]], 9, 4)


def test_route_on_a_moving_ai_map(run):
    Path("a.MAP").write_bytes(
        b"type octile\r\nheight 3\r\nwidth 5\r\nmap\r\n.@O@G\r\n.TW@S\r\n..T.."
    )
    assert run(f"route a.MAP {ACROSS} --plot a.png").splitlines() == [
        "from      0,0",
        "to        0,4",
        "distance  4.000",
        "steps     8",
        "length    8.000",
        "removals  1",
        "remove    2,2",
    ]
    assert run("route a.MAP --budget 1 --json")["distance"] == pytest.approx(20**0.5)


@pytest.mark.parametrize(
    ("settings", "removed"),
    [
        ("negate: 0\nfree_thresh: 0.196", [0, 1]),  # 205 is unknown
        ("negate: 0\nfree_thresh: 0.25", [0]),
        ("negate: true\nfree_thresh: 0.25", [1, 2]),
        ("mode: raw\nfree_thresh: 0.25", [1, 2]),
    ],
)
def test_route_on_a_ros_map(run, refuse, settings, removed):
    save("a.png", np.array([[0, 205, 254]], np.uint8))
    Path("a.yaml").write_text(f"image: a.png\noccupied_thresh: 0.65\n{settings}\n")
    assert run("route a.yaml --from 0,0 --to 0,2 --json")["removed"] == [[0, c] for c in removed]
    assert "is an input" in refuse("route a.yaml --budget 0 --plot a.png")


def test_route_goes_around_walls(run, refuse):
    walls = np.zeros_like(MAZE)
    walls[1:, 2] = 1
    save("a.csv", MAZE)
    save("gap.csv", walls)
    assert len(run(f"route a.csv {ACROSS} --walls gap.csv --json --plot a.png")["removed"]) == 3
    assert "walls block" in refuse(f"route a.csv {ACROSS} --walls a.csv")
    assert "a.csv" in refuse("route a.csv --from 0,0 --to 3,0")


def test_route_with_a_budget_and_diagonals(run, refuse):
    save("a.csv", MAZE)
    save("open.csv", 0 * MAZE)
    assert run(f"route a.csv {ACROSS} --budget 3 --json")["length"] == 4
    assert "length    4.828" in run("route open.csv --from 0,0 --to 2,4 --diagonal --plot a.png")
    assert "the least is 1" in refuse(f"route a.csv {ACROSS} --budget 0")
    assert "goal, 0,1, lies on a wall" in refuse("route a.csv --from 0,0 --to 0,1 --walls a.csv")


def test_route_does_not_guess_what_is_an_obstacle(run, refuse):
    save("labels.png", MAZE)
    save("holes.npy", np.where(MAZE, 1, np.nan))
    save_raster("shapes.tif", MAZE, nodata=0, **UTM)
    assert "all its shades are dark" in refuse(f"route labels.png {ACROSS}")
    assert "cell 0,0 has no data" in refuse(f"route holes.npy {ACROSS}")
    assert run(f"route shapes.tif {ACROSS} --json")["removed"] == [[2, 2]]


@pytest.mark.parametrize("name", ["a.npy", "a.tif", "a.asc", "a.png", "a.jpg", "a.pgm"])
@pytest.mark.parametrize("command", ["sites {} --radius 2", "route {} --budget 1"])
def test_missing_cut_off_and_foreign_files_are_named(refuse, name, command):
    command = command.format(name)
    assert f"{name}: No such file" in refuse(command)
    save(name, np.tile(GRID, (4, 4)))
    whole = Path(name).read_bytes()
    for content in [whole[: len(whole) * 3 // 4], b"", b"something else"]:
        Path(name).write_bytes(content)
        assert f"{name}: " in refuse(command)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.asc", ASCII_HEADER + "1 2 3\n4 NA 6\n", "line 8"),
        ("a.asc", ASCII_HEADER + "1 2\n4 5 6\n", "has 5 values"),
        ("a.map", "type octile\nheight 2\nwidth 2\nmap\n..\n.\n", "line 6 has 1 cells"),
        ("a.map", "type octile\nheight 2\nwidth 2\nmap\n..\n.x\n", "line 6: 'x'"),
        ("a.map", "type octile\nheight 999999\nwidth 999999\nmap\n", "limit"),
        ("a.pgm", "P5 99999 99999 255\n", "limit"),
        ("a.yaml", "image: [", "not valid YAML"),
        ("a.yaml", "image: a.pgm", "free_thresh"),
        ("a.csv", "Größe\n1,0\n", "not UTF-8"),
        ("a.xlsx", "", ".csv"),
    ],
)
def test_faults_are_named(refuse, name, content, cause):
    Path(name).write_text(content, encoding="latin-1")
    assert cause in refuse(f"route {name} --budget 1")


def test_pickles_are_not_loaded(refuse):
    np.save("a.npy", np.array([[{}]]))
    assert "not a .npy file of numbers" in refuse("sites a.npy --radius 1")


def test_bands_on_the_first_axis_are_not_taken_for_rows(refuse):
    np.save("a.npy", GRID[None])
    assert "last axis" in refuse("sites a.npy --radius 1 --band 1")


def test_bad_outputs_are_refused(refuse):
    save("a.png", GRID)
    assert "is an input" in refuse("blur a.png ./a.png --distance 1")
    assert "is an input" in refuse("sites a.png --radius 1 --plot a.png")
    assert "folder does not exist" in refuse("blur a.png no/b.png --distance 1")
    assert "both" in refuse("restore a.png b.png --distance 1 --plot b.png")


def test_a_failed_write_keeps_the_old_file():
    old = Path("a.csv")
    old.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(old) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert (list(Path().iterdir()), old.read_text()) == ([old], "old")


@pytest.mark.parametrize("name", ["sum.tif", "sum.asc", "sum.npy", "sum.csv"])
def test_a_full_disk_is_noticed(name):
    pytest.importorskip("resource")
    save("a.tif", np.tile(GRID, (10, 10)))
    script = (
        "import resource, sys; from fastgrid.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000));"
        f"sys.exit(main('sites a.tif --radius 2 --field {name}'.split()))"
    )
    result = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].startswith(f"fastgrid sites: {name}: ")
    assert (result.returncode, list(Path().iterdir())) == (1, [Path("a.tif")])


def test_a_missing_extra_gives_the_install_command(refuse, monkeypatch):
    monkeypatch.delitem(sys.modules, "fastgrid._io.rasters", raising=False)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    assert 'pip install ".[raster]"' in refuse("sites a.asc --radius 1")


@pytest.mark.parametrize(
    "command",
    [
        "sites a.csv --radius 2miles",
        "sites a.csv --radius 2km --spacing 3",
        "blur a.png b.png --distance 1.5",
        "restore a.png b.png --motion 9",
        "restore a.png b.png --defocus 2 --gaussian 1",
        "route a.csv --from 0,0",
        "route a.csv --to 1,1 --budget 2",
    ],
)
def test_wrong_usage_exits_with_2(command):
    with pytest.raises(SystemExit, match="2"):
        sys.exit(cli.main(command.split()))


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(capsys, monkeypatch, terminal):
    monkeypatch.setattr(_progress, "_DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with _progress.Progress("working"):
        time.sleep(0.1)
    assert ("working" in capsys.readouterr().err) == terminal


@pytest.mark.parametrize("name", ["a.npy", "a.tif"])
@pytest.mark.parametrize("marker", [-3.4e38, np.finfo("f4").min])
def test_nodata_at_the_limit_of_float32(run, name, marker):
    save(name, np.array([[marker, 4, 0]], "f4"))
    assert run(f"sites {name} --radius 2 --nodata=-3.4e38 --json")[0]["value"] == 4


def test_a_replaced_field_loses_its_old_companions(run):
    save("a.npy", np.ones((2, 2)))
    for name in "o.asc", "o.prj", "o.asc.aux.xml", "o.asc.ovr", "o.txt":
        Path(name).write_text("old")
    run("sites a.npy --radius 1 --field o.asc")
    assert {path.name for path in Path().iterdir()} == {"a.npy", "o.asc", "o.txt"}


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sites_reads_a_picture_upright(run, name):
    exif = Image.Exif()
    exif[274] = 6  # a quarter turn clockwise
    Image.fromarray(np.array([[0, 0, 9], [0, 0, 0]], "u1")).save(name, exif=exif)
    assert run(f"sites {name} --radius 1 --json") == [{"row": 2, "col": 1, "value": 9, "within": 9}]


def test_a_plot_of_a_huge_disk(run):
    save("a.npy", np.ones((5, 5)))
    run("sites a.npy --radius 1e300 --plot a.png")
    assert Image.open("a.png").width > 100
