"""Small files for the commands to read."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose
from PIL import Image
from rasterio.transform import Affine

GRID = np.random.default_rng(0).integers(2, 200, (12, 15)).astype(np.uint8)
UTM = {"crs": "EPSG:32633", "transform": Affine(100, 0, 500_000, 0, -100, 4_000_000)}
ASCII_HEADER = "ncols 3\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 10\nNODATA_value -9999\n"
# The cheapest way from 0,0 to 0,4 removes 2,2.
MAZE = np.array([[0, 1, 1, 1, 0], [0, 1, 1, 1, 0], [0, 0, 1, 0, 0]], np.uint8)
ACROSS = "--from 0,0 --to 0,4"


def save_raster(name, cells, **profile):
    bands = cells.reshape(-1, *cells.shape[-2:])
    count, height, width = bands.shape
    with rasterio.open(
        name, "w", count=count, height=height, width=width, dtype=cells.dtype, **profile
    ) as dataset:
        dataset.write(bands)


def save(name, cells):
    suffix = Path(name).suffix.lower()
    if suffix == ".npy":
        with open(name, "wb") as file:
            np.save(file, cells)
    elif suffix == ".csv":
        np.savetxt(name, cells, "%g", ",")
    elif suffix in (".tif", ".asc"):
        save_raster(name, cells, **UTM)
    else:
        Image.fromarray(cells).save(name)


def load(name):
    with Image.open(name) as image:
        return np.asarray(image)


def assert_sites(records, expected):
    assert_allclose([[site["row"], site["col"], site["value"]] for site in records], expected)


def symlink(name, target):
    """Windows makes one only for a privileged user, and Wine only pretends to."""
    with suppress(OSError):
        os.symlink(target, name)
    if not os.path.islink(name):
        pytest.skip("needs symbolic links")
    return Path(name)
