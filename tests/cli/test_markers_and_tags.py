"""What a file says about its cells means the same to every command, at every depth."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from files import ACROSS, GRID, MAZE, UTM, assert_sites, load, save, save_raster
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp

PEAKS = np.array([[1, 100, 1, 1, 90], [1, 9, 1, 1, 80]])


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "f4", "f8"])
@pytest.mark.parametrize("inside", [True, False])
def test_nodata_a_mask_and_alpha_all_apply(run, dtype, inside):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=inside):
        save_raster("a.tif", np.stack([PEAKS, PEAKS != 90]).astype(dtype), nodata=100, **UTM)
        with rasterio.open("a.tif", "r+") as raster:
            raster.colorinterp = ColorInterp.gray, ColorInterp.alpha
            raster.write_mask(PEAKS != 80)
    assert_sites(run("sites a.tif --radius 1.2 --json"), [(1, 1, 10)])


def test_a_side_file_marks_cells_of_a_plain_tiff(run):
    tifffile.imwrite("a.tif", PEAKS.astype("u1"))
    Path("a.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><NoDataValue>100</NoDataValue></PAMRasterBand>'
        "</PAMDataset>"
    )
    assert_sites(run("sites a.tif --radius 1 --json"), [(0, 4, 90)])


@pytest.mark.parametrize(("dtype", "bits"), [("u1", 8), ("u2", 16), ("u1", 4)])
def test_a_transparent_shade_is_missing(run, dtype, bits):
    save_raster("a.png", np.array([[3, 9, 5]], dtype), nodata=9, nbits=bits)
    assert_sites(run("sites a.png --radius 1 --json"), [(0, 2, 5)])


@pytest.mark.parametrize("tags", [[], [(42113, "s", 0, "7", False)]], ids=["picture", "map"])
def test_pages_are_bands(run, refuse, tags):
    pages = np.arange(1, 4, dtype="u2")[:, None, None] * np.full((6, 7), 300, "u2")
    tifffile.imwrite("a.tif", pages, photometric="minisblack", extratags=tags)
    assert_sites(run("sites a.tif --radius 1 --band 3 --json"), [(0, 0, 900)])
    assert "3 bands" in refuse("sites a.tif --radius 1")
    assert "has 3 " in refuse("route a.tif --budget 1")


@pytest.mark.parametrize("command", ["blur", "restore"])
def test_a_stack_keeps_its_pages_and_its_pixel_size(run, refuse, command):
    stack = np.random.default_rng(0).integers(4096, size=(2, 3, 6, 7), dtype="u2")
    about = {"axes": "TZYX", "unit": "um", "spacing": 0.5}
    tifffile.imwrite("a.tif", stack, imagej=True, resolution=(4, 2), metadata=about)
    run(f"{command} a.tif b.tif --distance 0")
    with tifffile.TiffFile("b.tif") as tiff:
        assert_array_equal(tiff.asarray(), stack)
        assert (tiff.series[0].axes, tiff.pages[0].resolution) == ("TZYX", (4, 2))
        assert (tiff.imagej_metadata["unit"], tiff.imagej_metadata["spacing"]) == ("um", 0.5)
    assert "6 pages" in refuse(f"{command} a.tif b.png --distance 0")


def test_unlike_pages_are_refused_but_a_preview_is_skipped(run, refuse):
    for name, kind in ("a.tif", 0), ("b.tif", 1):
        tifffile.imwrite(name, GRID)
        tifffile.imwrite(name, GRID[::2, ::2], append=True, subfiletype=kind)
    assert "pages differ" in refuse("blur a.tif o.tif --distance 0")
    run("blur b.tif o.tif --distance 0")
    assert_array_equal(tifffile.imread("o.tif"), GRID)


def test_a_lost_page_is_noticed(refuse):
    for _ in range(3):
        tifffile.imwrite("a.tif", GRID, append=True, metadata=None)
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:-450])
    assert "cut off" in refuse("blur a.tif o.tif --distance 0")


@pytest.mark.parametrize("dtype", ["?", "u1", "u2"])
def test_white_is_zero(run, dtype):
    black = 1 if dtype == "?" else np.iinfo(dtype).max
    tifffile.imwrite("a.tif", (MAZE.astype(int) * black).astype(dtype), photometric="miniswhite")
    assert run(f"route a.tif {ACROSS} --json")["removed"] == [[2, 2]]
    run("blur a.tif b.png --distance 0")
    assert_array_equal(load("b.png") == 0, MAZE)


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.bmp"])
def test_a_bit_is_one(run, name):
    save(name, MAZE == 1)
    assert run(f"sites {name} --radius 9 --decay uniform --json")[0]["value"] == MAZE.sum()


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i2", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize("layout", ["contig", "separate"])
def test_colour_keeps_any_depth(run, dtype, layout):
    pixels = (np.dstack([GRID, GRID[::-1], GRID // 3]) // 2).astype(dtype)
    stored = pixels if layout == "contig" else np.moveaxis(pixels, 2, 0)
    options = {"resolution": (40, 20), "resolutionunit": 3, "iccprofile": b"profile"}
    tifffile.imwrite(
        "a.tif", stored, photometric="rgb", planarconfig=layout, compression="lzw", **options
    )
    run("blur a.tif b.tif --distance 0")
    with tifffile.TiffFile("b.tif") as tiff:
        page = tiff.pages[0]
        assert_array_equal(page.asarray(), pixels)
        assert (page.dtype.name, page.photometric.name) == (pixels.dtype.name, "RGB")
        assert (page.resolution, page.resolutionunit, page.iccprofile) == tuple(options.values())


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_float_tiff_turns_as_a_png_does(run, orientation):
    image = Image.fromarray(GRID)
    image.getexif()[274] = orientation
    tifffile.imwrite("a.tif", GRID.astype("f4"), extratags=[(274, "H", 1, orientation, True)])
    run("blur a.tif b.npy --distance 0")
    assert_array_equal(np.load("b.npy"), ImageOps.exif_transpose(image))


def test_unknown_colours_are_refused(refuse):
    tifffile.imwrite("a.tif", np.dstack([GRID] * 3), photometric="cielab")
    assert "CIELAB" in refuse("sites a.tif --radius 1 --band 1")


@pytest.mark.parametrize("alpha", ["png", "unassalpha", "assocalpha"])
def test_hidden_colour_does_not_bleed(run, alpha):
    pixels = np.zeros((8, 8, 4), "u1")
    pixels[2:6, 2:6] = 255
    pixels[3, 3] = 51 if alpha == "assocalpha" else (255, 255, 255, 51)
    name = "a.png" if alpha == "png" else "a.tif"
    if alpha == "png":
        save(name, pixels)
    else:
        tifffile.imwrite(name, pixels, extrasamples=[alpha])
    run(f"blur {name} b.png --distance 2")
    assert (load("b.png")[2:6, 2:6, :3] == 255).all()
    assert_array_equal(load("b.png")[..., 3], pixels[..., 3])


@pytest.mark.parametrize("name", ["a.png", "a.bmp"])
@pytest.mark.parametrize(("threshold", "removed"), [(0, [1, 2]), (0.2, [2]), (0.9, [])])
def test_ros_frees_cells_at_the_threshold_by_luma(run, name, threshold, removed):
    save(name, np.array([[[255, 255, 255], [255, 255, 0], [255, 0, 255]]], "u1"))
    Path("m.yaml").write_text(f"image: {name}\noccupied_thresh: 0.3\nfree_thresh: {threshold}\n")
    assert run("route m.yaml --from 0,0 --to 0,2 --json")["removed"] == [[0, c] for c in removed]
    assert "m.yaml reads it" in run(f"route {name} --from 0,0 --to 0,2")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "01110\n01110\n00100\n"),
        ("a.txt", ".###.\r\n.###.\r\n..#.."),
        ("a.map", "type octile\nwidth 5\nheight 3\nmap\n.@o@g\n.tw@s\n..t.."),
    ],
)
def test_maps_in_characters(run, name, text):
    Path(name).write_text(text)
    assert run(f"route {name} {ACROSS} --json")["removed"] == [[2, 2]]


def test_walls_in_another_zone_are_refused(run, refuse):
    save("a.tif", MAZE)
    save("same.asc", 0 * MAZE)
    save_raster("next.tif", 0 * MAZE, **UTM | {"crs": "EPSG:32634"})
    assert "lies elsewhere" in refuse(f"route a.tif {ACROSS} --walls next.tif")
    assert run(f"route a.tif {ACROSS} --walls same.asc --json")["removed"] == [[2, 2]]


@pytest.mark.parametrize("text", ["S#.#E\n.#.#.\n..#..\n", "..#.g\r\nx#.#.\r\n..#.."])
def test_letters_in_a_text_map_are_free(run, text):
    Path("level.txt").write_text(text)
    assert len(run(f"route level.txt {ACROSS} --json")["removed"]) == 1


@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
def test_a_ros_map_may_be_a_tiff(run, photometric):
    dark = MAZE if photometric == "miniswhite" else 1 - MAZE
    tifffile.imwrite("map.tif", 254 * dark, photometric=photometric)
    Path("map.yaml").write_text("image: map.tif\nfree_thresh: 0.2\n")
    assert run(f"route map.yaml {ACROSS} --json")["removed"] == [[2, 2]]


@pytest.mark.parametrize(("name", "cells"), [("a.bmp", GRID), ("a.pgm", GRID.astype("u2") * 257)])
def test_grey_goes_back_to_its_own_format(run, name, cells):
    Image.fromarray(cells if cells.itemsize == 1 else cells.astype("i4")).save(name)
    run(f"blur {name} out{name} --distance 0")
    assert_array_equal(load(f"out{name}"), cells)


@pytest.mark.parametrize("command", ["blur", "restore"])
def test_control_points_are_not_dropped(refuse, command):
    points = [GroundControlPoint(row, col, 10 + col, 50 - row) for row, col in np.eye(3, 2)]
    save_raster("a.tif", GRID, gcps=points, crs="EPSG:4326")
    assert "would lose its place" in refuse(f"{command} a.tif b.tif --distance 1")


def test_an_unknown_extension_lists_what_the_command_takes(refuse):
    message = refuse("blur a.webp b.png --distance 1")
    assert ".png" in message and ".geojson" not in message and ".yaml" not in message
    message = refuse(f"route a.webp {ACROSS}")
    assert ".yaml" in message and ".geojson" not in message
